//! Grows models on some rows and scores them on others. A plain fit is the case with no others.

mod auto;
mod cp_errors;
mod folds;

pub use auto::fit_auto;
pub use cp_errors::{CpBatch, CpError, CpErrors, choose_subtree};
pub use folds::{Fold, Outcome, Wanted, fit, growth_families, resume};
