//! Turns a classifier's votes into probabilities that match how often each class occurs.
//!
//! Let `v` be a class's vote, `π` its share of the rows, and `K` the number of classes. Then
//!
//! ```text
//! q = (v + √(v² + 4e²)) / 2, where e = ε K π
//! p = softmax(a ln(q / π) + b ln π)
//! ```
//!
//! `q` is a smooth positive part: it is near `v` for a large vote, `e` at 0, and still rises with
//! `v` below 0. The slope `a` sharpens or flattens the votes. The power `b` restores the classes'
//! shares where the trees drew the classes at other rates. With `a = b = 1` and a small `ε` little
//! changes, and with `a = 0` and `b = 1` every row gets the shares.
//!
//! As `ln q = ln e + asinh(v / 2e)`, a class's score is `a asinh(v / 2e) + b ln π`, apart from a
//! constant that the softmax ignores. That form loses no digits when `v` is negative.

mod likelihood;
mod newton;
mod rows;
#[cfg(test)]
mod tests;

use self::likelihood::Likelihood;
use self::rows::Rows;
use crate::{Monitor, Result, ensure, parallel};

/// Maps votes to `softmax(slope × asinh(scale × vote) + offset)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    /// This is at least 0, so a higher vote never lowers a class's probability.
    pub(crate) slope: f64,
    pub(crate) classes: Vec<ClassLink>,
}

/// The part of a [`Calibration`] that belongs to one class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClassLink {
    pub scale: f64,
    pub offset: f64,
}

impl Calibration {
    /// Minimises the weighted log loss, with a weak pull toward leaving the votes as they are.
    ///
    /// `votes` has `n_classes` numbers for each row, from trees that did not train on that row. A
    /// row whose votes are NaN, since no tree left it out, counts only toward its class's weight.
    pub fn fit(
        votes: &[f64],
        labels: &[u16],
        weights: Option<&[f64]>,
        n_classes: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        ensure!(
            votes.len() == labels.len() * n_classes
                && labels.iter().all(|&label| usize::from(label) < n_classes)
                && weights.is_none_or(|weights| weights.len() == labels.len()),
            "each row must have one vote for each of {n_classes} classes, one of them as its label, and one weight"
        );
        let rows = Rows::new(votes, labels, weights, n_classes)?;
        let mut likelihood = Likelihood::new(&rows);
        let best = newton::minimise(&likelihood::PRIORS, |at| likelihood.expand(at), monitor)?;
        Ok(likelihood.calibration(best))
    }

    pub fn slope(&self) -> f64 {
        self.slope
    }

    /// Yields each class's scale and offset.
    pub fn scales_and_offsets(&self) -> impl Iterator<Item = (f64, f64)> {
        self.classes.iter().map(|class| (class.scale, class.offset))
    }

    /// Moves every row's scores toward those of the classes' `shares`. A `trust` of 1 changes
    /// nothing, and with 0 every row gets the shares.
    pub(crate) fn shrink(&mut self, trust: f64, shares: &[f64]) {
        self.slope *= trust;
        for (class, &share) in self.classes.iter_mut().zip(shares) {
            let prior = libm::log(share.max(f64::MIN_POSITIVE));
            class.offset = trust * class.offset + (1.0 - trust) * prior;
        }
    }

    /// Replaces the votes of some rows with probabilities. Any finite votes will do, and a row of
    /// NaN stays so.
    pub fn apply(&self, votes: &mut [f64]) {
        for row in votes.chunks_exact_mut(self.classes.len()) {
            for (vote, class) in row.iter_mut().zip(&self.classes) {
                *vote = self.slope * libm::asinh(class.scaled(*vote)) + class.offset;
            }
            let highest = row.iter().copied().fold(f64::MIN, f64::max);
            row.iter_mut().for_each(|score| *score = libm::exp(*score - highest));
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|odds| *odds /= total);
        }
    }

    /// As [`Self::apply`], on all threads.
    pub(crate) fn apply_in_parallel(&self, votes: &mut [f64], monitor: &Monitor) -> Result<()> {
        const VOTES_PER_JOB: usize = 1 << 11;
        let parts = votes.chunks_mut(VOTES_PER_JOB.next_multiple_of(self.classes.len()));
        parallel::map(parts, |part| monitor.check().map(|()| self.apply(part))).map(drop)
    }
}

impl ClassLink {
    fn scaled(self, vote: f64) -> f64 {
        (self.scale * vote).clamp(f64::MIN, f64::MAX)
    }
}
