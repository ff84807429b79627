//! What a fitted forest has learnt: Shapley values, permutation importance, partial dependence,
//! and the conditional distribution of the target.

mod dependence;
mod detours;
mod importance;
mod left_out_gain;
mod left_out_shuffle;
mod partition;
mod permutation;
mod quantiles;
mod shap;
mod shuffled;
mod standard_error;
mod sums;
mod table;
mod together;

pub use dependence::{grid_rows, individual_dependence, partial_dependence};
pub use importance::{Importance, Measure, out_of_bag_importance};
pub use permutation::{Batch, Permutation, Purpose, Shuffling};
pub use quantiles::Quantiles;
pub use shap::{expected_value, shap_values};
pub use shuffled::{Shuffles, predict_shuffled};
