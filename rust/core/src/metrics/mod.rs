//! Scores of predictions against the truth, and intervals for their means over folds.
//!
//! A metric parses from the name of its variant in snake case, which is its name in Python.

mod classification;
mod confusion;
mod interval;
mod loss;
mod ranking;
mod regression;
mod weights;

pub use classification::{Classified, LabelMetric, Metric, Probabilities, Threshold, majority};
pub use confusion::{Cell, confusion_cells};
pub use interval::{Estimate, Interval};
pub use loss::{ProbabilityLoss, ValueLoss, no_information_error_rate};
pub use ranking::{Cut, threshold_curve};
pub(crate) use regression::poisson_divergence;
pub use regression::{Regressed, ValueMetric};
pub use weights::Weights;

/// A metric's value, or why it has none.
pub type Score = Result<f64, Undefined>;

/// Why a metric has no value on some rows. It displays as a clause about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("there are no rows to score")]
    NoRows,
    #[error("the rows hold only one class")]
    OneClass,
    #[error("a class has no rows")]
    AbsentClass,
    #[error("the positive class has no rows")]
    NoPositives,
    #[error("no row is predicted to be of the positive class")]
    NoPredictedPositives,
    #[error("no class is named as the positive one")]
    NoPositiveClass,
    #[error("the model gives no probabilities")]
    NoProbabilities,
    #[error("there is only one row")]
    OneRow,
    #[error("the target is constant")]
    ConstantTarget,
    #[error("the target is 0 in some rows")]
    ZeroTarget,
    #[error("a target or a prediction is negative, or 0 is predicted for a positive target")]
    NotARate,
    #[error("some predictions are missing or infinite")]
    NotFinite,
}
