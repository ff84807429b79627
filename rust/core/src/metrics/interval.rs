//! The uncertainty of a mean over folds whose training sets overlap.

use super::Weights;
use super::regression::moments;

/// The mean of some scores, with what can be said of its spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// The sample standard deviation, given two scores or more.
    pub std: Option<f64>,
    pub interval: Option<Interval>,
}

/// Nadeau and Bengio's corrected 95% interval, and its two-sided test against a mean of 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub p_value: f64,
}

impl Estimate {
    /// `test_ratio` is the number of test rows over that of training rows; without it there is
    /// no interval. Without scores there is no estimate.
    pub fn new(scores: &[f64], test_ratio: Option<f64>) -> Option<Self> {
        let (mean, variance) = moments(scores, Weights::new(None, scores.len()).ok()?);
        let count = scores.len() as f64;
        let freedom = scores.len().checked_sub(1)? as f64;
        let std = (freedom > 0.0).then(|| (variance * count / freedom).sqrt());
        let interval = std.zip(test_ratio).map(|(std, ratio)| {
            let error = std * (1.0 / count + ratio).sqrt();
            let margin = error * critical_value(0.05, freedom);
            let p_value = if mean == 0.0 { 1.0 } else { two_sided_tail(mean / error, freedom) };
            Interval { low: mean - margin, high: mean + margin, p_value }
        });
        Some(Self { mean, std, interval })
    }
}

/// The chance that Student's t lies further from 0 than `t`.
fn two_sided_tail(t: f64, freedom: f64) -> f64 {
    let (a, b) = (freedom / 2.0, 0.5);
    let (x, rest) = (1.0 / (1.0 + t * t / freedom), 1.0 / (1.0 + freedom / (t * t)));
    let log_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
    let front = libm::exp(a * libm::log(x) + b * libm::log(rest) - log_beta);
    // The regularised incomplete beta function, from the side where its fraction converges.
    if x < (a + 1.0) / (a + b + 2.0) {
        front / (a * beta_fraction(a, b, x))
    } else {
        1.0 - front / (b * beta_fraction(b, a, rest))
    }
}

/// The continued fraction of the incomplete beta function, by Lentz's method.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    const MOST_TERMS: u32 = 1000;
    let (mut value, mut upper, mut lower) = (1.0, 1.0, 0.0);
    for index in 1..MOST_TERMS {
        let (m, span) = (f64::from(index / 2), a + f64::from(index));
        let factors = if index % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) };
        let term = factors * x / ((span - 1.0) * span);
        upper = 1.0 + term / upper;
        lower = 1.0 / (1.0 + term * lower);
        value *= upper * lower;
        if (upper * lower - 1.0).abs() <= f64::EPSILON {
            break;
        }
    }
    value
}

/// The `t` whose two-sided tail is `chance`, by bisection.
fn critical_value(chance: f64, freedom: f64) -> f64 {
    // One degree of freedom has the heaviest tail, which stays below 1 / t.
    let (mut low, mut high) = (0.0, 1.0 / chance);
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = f64::midpoint(low, high);
        if two_sided_tail(middle, freedom) > chance { low = middle } else { high = middle }
    }
    high
}
