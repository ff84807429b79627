//! Exact CART trees, random forests and cross-validation.
//!
//! Modules depend only on those above them in this list: `data`, `resample`, `metrics`, `tree`,
//! `grow`, `predict`, `forest`, `explain`, `validate`, `format`.
//!
//! Work is parallel when called inside a [`rayon::ThreadPool`], and sequential otherwise. The
//! results are the same bits either way, and at every instruction level.

pub mod data;
mod error;
pub mod explain;
pub mod forest;
pub mod format;
mod grow;
pub mod limits;
pub mod metrics;
mod monitor;
pub mod parallel;
pub mod predict;
pub mod resample;
pub mod rng;
pub mod simd;
pub mod tree;
pub mod validate;

pub use error::{Error, Result};
pub use monitor::{Monitor, Runner};
