//! Grows models on some rows and scores them on others. A plain fit is the case with no others.

mod cp_errors;
mod folds;

pub use cp_errors::{CpError, choose_subtree, cp_errors};
pub use folds::{Fold, Outcome, Wanted, fit, growth_families, resume};
