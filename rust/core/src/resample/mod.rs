//! Ways of holding rows out. Each divides the rows into numbered *parts*: the folds, or the two
//! sides of a hold-out. Any number of splits then costs one integer a row, and [`select`] lists the
//! rows of a split when it is needed.
//!
//! The results depend on the order of class and group codes, but not on their values: dropping
//! all rows of a class or a group needs no renumbering.

mod folds;
mod grouped;
mod holdout;
mod parts;
mod strata;

pub use folds::{k_fold, stratified_k_fold};
pub use grouped::{group_holdout, group_k_fold};
pub use holdout::holdout;
pub use parts::{Selection, counts, has_shared_group, select};
pub use strata::quantile_bins;

use crate::rng::Rng;

/// Returns the generator for one repeat. It is independent of any model's with the same seed.
pub fn repeat_rng(seed: u64, repeat: u64) -> Rng {
    Rng::new(seed).stream(u64::from_le_bytes(*b"resample")).stream(repeat)
}
