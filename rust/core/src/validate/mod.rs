//! Grow trees on these rows, score those rows.

mod folds;
mod votes;

pub use folds::{Fold, Outcome, Wanted, validate};
