//! Columns as the trees see them: keys, schemas and rank encoding.

mod dataset;
mod dense;
mod distinct;
mod encode;
pub mod frame;
mod gathered;
mod key;
mod lattice;
mod lists;
mod matrix;
mod numeric_levels;
mod outcomes;
mod packed;
mod ranks;
mod reader;
mod schema;
mod short_key;
mod shortcuts;
mod source;
mod sparse_matrix;
mod watched;
mod weights;

pub use dataset::Dataset;
pub(crate) use dataset::Layout;
pub(crate) use dense::DenseRanks;
pub(crate) use distinct::Descent;
pub use encode::Ranking;
pub(crate) use gathered::Gathered;
pub(crate) use key::float_of;
pub use key::{Key, MISSING, Scale, Threshold, UNSEEN, level_key};
pub(crate) use lists::{Entry, RankLists};
pub use matrix::{Matrix, Number};
pub use numeric_levels::NumericLevels;
pub use outcomes::{Outcomes, Target};
pub use packed::Packed;
pub(crate) use ranks::{ANY_SIZE, RankColumn, Ranks, Rows};
pub(crate) use reader::RankReader;
pub use schema::{Feature, Levels};
pub(crate) use short_key::{
    MASK_KEYS, SHORT_LIMIT, SHORT_MISSING, ShortKey, as_threshold, level_bit, on_float_scale,
    short_keys,
};
pub use source::{Floats, Source, read_in_blocks, suits_sparse};
pub use sparse_matrix::SparseMatrix;
pub use watched::{Sightings, Watched};
pub(crate) use weights::{RelativeWeights, WeightRange};
