//! Columns as the trees see them: keys, schemas and rank encoding.

mod dataset;
mod distinct;
mod encode;
pub mod frame;
mod gathered;
mod key;
mod matrix;
mod numeric_levels;
mod outcomes;
mod packed;
mod ranks;
mod schema;
mod shortcuts;
mod source;
mod watched;
mod weights;

pub use dataset::Dataset;
pub(crate) use distinct::Descent;
pub(crate) use gathered::Gathered;
pub(crate) use key::float_of;
pub use key::{Key, MISSING, Scale, Threshold, UNSEEN, level_key};
pub use matrix::{Matrix, Number};
pub use numeric_levels::NumericLevels;
pub use outcomes::{Outcomes, Target};
pub use packed::Packed;
pub(crate) use packed::unpack;
pub(crate) use ranks::{RankColumn, Ranks, Rows};
pub use schema::{Feature, Levels};
pub use source::{Floats, Source, read_in_blocks};
pub use watched::{Sightings, Watched};
pub(crate) use weights::{RelativeWeights, WeightRange};
