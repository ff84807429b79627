//! Columns as the trees see them: keys, schemas and rank encoding.

mod key;
mod matrix;
mod packed;
mod schema;
mod source;

pub(crate) use key::float_of;
pub use key::{Key, MISSING, Scale, Threshold, UNSEEN, level_key};
pub use matrix::{Matrix, Number};
pub use packed::Packed;
pub use schema::{Feature, Levels};
pub use source::Source;
