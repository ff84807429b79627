//! Exact CART trees, random forests and cross-validation.
//!
//! Modules depend only on those above them in this list: `data`, `resample`, `metrics`, `tree`,
//! `grow`, `predict`, `forest`, `auto`, `explain`, `validate`, `format`, `export`.
//!
//! Work is parallel when called inside a [`rayon::ThreadPool`], and sequential otherwise. The
//! results are the same bits either way, and at every instruction level.
//!
//! # Example
//!
//! Fit a forest to six rows, read its out-of-bag error, and classify two new rows.
//!
//! ```
//! use ndarray::array;
//! use rfcv_core::Monitor;
//! use rfcv_core::data::{Matrix, Outcomes, Target};
//! use rfcv_core::forest::{Growth, Settings, TrainingData};
//! use rfcv_core::tree::Criterion;
//!
//! let x = array![[1.0, 0.2], [1.5, 0.1], [2.0, 0.4], [6.0, 2.1], [6.5, f64::NAN], [7.0, 2.5]];
//! let target = Target::Classes { codes: vec![0, 0, 0, 1, 1, 1], n_classes: 2 };
//! let outcomes = Outcomes { target, weights: None, groups: None };
//!
//! // Another thread can follow a job's progress through its monitor, or cancel it.
//! let monitor = Monitor::default();
//! let data = TrainingData::new(Matrix::new(x.view()), outcomes, &monitor)?;
//! let params = Settings { seed: 7, ..Settings::forest(Criterion::Gini, 100) }.check()?;
//! let mut growth = Growth::fit(&data, None, &params, &monitor)?;
//!
//! let out_of_bag = growth.out_of_bag(&monitor)?.expect("a bootstrap leaves rows out");
//! assert!(out_of_bag.curve[99] < 0.2);
//!
//! // Each row gets a probability for each class.
//! let new_rows = array![[1.2, 0.3], [6.8, 2.2]];
//! let probabilities = growth.forest().predict(&Matrix::new(new_rows.view()), &monitor)?;
//! assert!(probabilities[0] > 0.9 && probabilities[3] > 0.9);
//! # Ok::<(), rfcv_core::Error>(())
//! ```

pub mod auto;
mod buffer;
pub mod data;
mod error;
pub mod explain;
pub mod export;
pub mod forest;
pub mod format;
mod grow;
mod lanes;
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
pub use monitor::Monitor;
