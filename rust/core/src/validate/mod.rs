//! Grow trees on these rows, score those rows.

mod cp_errors;
mod folds;
mod votes;

pub use cp_errors::{CpError, CpErrors, choose_subtree};
pub use folds::{Fold, Outcome, Wanted, validate};
