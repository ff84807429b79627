//! Takes rows down fitted trees, and turns the leaves that they reach into predictions.
//!
//! - [`Traversal`] is the one loop over rows and trees. Prediction, out-of-bag scoring,
//!   validation and quantiles all learn from it which leaf each row reaches.
//! - [`Voter`] and [`Aggregation`] say what a leaf adds to a row's sums, and how those sums
//!   become the model's votes: their mean, or a weighted [`Blend`].
//! - A [`Calibration`] turns a classifier's votes into probabilities. Without one, the votes are
//!   the prediction.
//! - [`Predictor`] puts these together for a whole model.
//!
//! Only the private modules `tile`, `sparse_tile`, `walk` and `one_row` know how rows and trees are
//! laid out in memory while they are walked, so a different layout changes no caller.

mod blend;
mod calibration;
mod one_row;
mod predictor;
mod row_set;
mod sparse_tile;
mod tile;
mod traversal;
mod votes;
mod walk;
mod walker;

pub use blend::{Blend, Term};
pub use calibration::Calibration;
pub(crate) use calibration::ClassLink;
pub use predictor::Predictor;
pub(crate) use row_set::RowSet;
pub use traversal::used_features;
pub(crate) use traversal::{Block, Reached, Selection, Traversal, check_width};
pub use votes::{Aggregation, Voter};
pub use walk::TILE_ROWS;
pub(crate) use walker::Walker;
