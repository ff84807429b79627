//! Weighs candidates by their out-of-bag votes, and fits the link from a blend to a prediction.

use crate::predict::Calibration;
use crate::{Monitor, Result, parallel};

/// The rows on which candidates are compared.
pub(super) struct Scored {
    /// Their indices in the table.
    pub indices: Vec<usize>,
    pub width: usize,
    /// Row after row.
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    /// Each row's group, or a number of its own. All are below `n_units`.
    pub units: Vec<u32>,
    pub n_units: usize,
    /// What a model that knows nothing would predict.
    pub mean: Vec<f64>,
    /// Each row's class, in a classifier.
    pub labels: Option<Vec<u16>>,
}

/// A candidate's out-of-bag votes, by index in the table.
#[derive(Clone, Copy)]
pub(super) struct Votes<'a> {
    pub all: &'a [f64],
    /// The votes of half its trees, if it is a forest that will get more.
    pub half: Option<&'a [f64]>,
}

pub(super) struct Weights {
    /// Each candidate's share of the blend. They add up to 1.
    pub shares: Vec<f64>,
    /// Each candidate's error on its own, as a multiple of the least of those.
    pub relative_errors: Vec<f64>,
}

/// A regressor multiplies its blend by a slope, and a classifier calibrates it.
pub(super) struct Link {
    pub slope: f64,
    pub calibration: Option<Calibration>,
}

/// Picks candidates one at a time, with replacement, each time the one that most lowers the error
/// of the picks' mean (Caruana and others, 2004). That overfits less than least squares would.
pub(super) fn weigh(scored: &Scored, votes: &[Votes<'_>], monitor: &Monitor) -> Result<Weights> {
    const N_PICKS: usize = 12;
    /// The share of a forest's noise that is gone once it has all its trees, and they all vote.
    const PASSING_NOISE: f64 = 0.7;
    // A candidate is judged as it would predict alone. Many a forest is good only once calibrated.
    let alone = parallel::map(votes, |votes| {
        let mut all = scored.select(votes.all);
        let link = scored.fit_link(&all, monitor)?;
        link.apply(&mut all);
        // The votes of a forest's few trial trees are noisy in a way that its final ones are not.
        let noise = votes.half.map_or(0.0, |half| {
            let mut half = scored.select(half);
            link.apply(&mut half);
            let mut gaps = difference(&half, &all);
            gaps.iter_mut().filter(|gap| gap.is_nan()).for_each(|gap| *gap = 0.0);
            PASSING_NOISE * scored.dot(&gaps, &gaps)
        });
        Ok((difference(&all, &scored.targets), noise))
    })?;
    // The error of a blend with shares s is the sum over i and j of s[i] s[j] products[i][j].
    let mut products = parallel::map(&alone, |(left, _)| {
        Ok(alone.iter().map(|(right, _)| scored.dot(left, right)).collect::<Vec<_>>())
    })?;
    for (index, (_, noise)) in alone.iter().enumerate() {
        products[index][index] -= noise.min(products[index][index] / 2.0);
    }

    let n = votes.len();
    let (mut counts, mut total) = (vec![0.0; n], 0.0);
    let (mut least, mut shares) = (f64::INFINITY, Vec::new());
    for n_picked in (1..=N_PICKS).map(|count| count as f64) {
        let rise = |pick: usize| {
            let with_picked: f64 =
                products[pick].iter().zip(&counts).map(|(product, count)| product * count).sum();
            2.0 * with_picked + products[pick][pick]
        };
        let pick =
            (0..n).min_by(|&a, &b| rise(a).total_cmp(&rise(b))).expect("there is a candidate");
        total += rise(pick);
        counts[pick] += 1.0;
        if total / (n_picked * n_picked) < least {
            least = total / (n_picked * n_picked);
            shares = counts.iter().map(|count| count / n_picked).collect();
        }
    }
    // The small constant keeps the ratios finite if some candidate makes no error at all.
    let errors = (0..n).map(|index| products[index][index] + f64::EPSILON);
    let least = errors.clone().fold(f64::INFINITY, f64::min);
    Ok(Weights { shares, relative_errors: errors.map(|error| error / least).collect() })
}

/// The link for the blend with those shares. It falls back toward the mean as far as chance could
/// explain the blend's fit, so that a model of pure noise predicts nearly a constant.
pub(super) fn link(
    scored: &Scored,
    votes: &[Votes<'_>],
    shares: &[f64],
    monitor: &Monitor,
) -> Result<Link> {
    let mut blend = vec![0.0; scored.targets.len()];
    for (votes, share) in votes.iter().zip(shares) {
        blend.iter_mut().zip(scored.select(votes.all)).for_each(|(sum, vote)| *sum += share * vote);
    }
    let mut link = scored.fit_link(&blend, monitor)?;
    link.apply(&mut blend);
    let trust = scored.trust_in(&blend);
    match &mut link.calibration {
        Some(calibration) => calibration.shrink(trust, &scored.mean),
        None => link.slope *= trust,
    }
    Ok(link)
}

impl Scored {
    fn select(&self, votes: &[f64]) -> Vec<f64> {
        self.indices
            .iter()
            .flat_map(|&index| &votes[index * self.width..][..self.width])
            .copied()
            .collect()
    }

    /// The weighted sum of products over all rows and outputs.
    fn dot(&self, left: &[f64], right: &[f64]) -> f64 {
        let rows = left.chunks(self.width).zip(right.chunks(self.width)).zip(&self.weights);
        rows.map(|((left, right), weight)| {
            weight * left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>()
        })
        .sum()
    }

    fn fit_link(&self, votes: &[f64], monitor: &Monitor) -> Result<Link> {
        let Some(labels) = &self.labels else { return Ok(self.fit_line(votes)) };
        let calibration =
            Calibration::fit(votes, labels, Some(&self.weights), self.width, monitor)?;
        Ok(Link { slope: 1.0, calibration: Some(calibration) })
    }

    /// The least-squares slope about the table's mean, which is 0 in its units.
    fn fit_line(&self, votes: &[f64]) -> Link {
        /// Votes that were picked for their fit to noise barely vary, and would get a steep slope.
        const STEEPEST: f64 = 1.25;
        let (cross, spread) = (self.dot(votes, &self.targets), self.dot(votes, votes));
        let slope = if cross > 0.0 { (cross / spread).min(STEEPEST) } else { 0.0 };
        Link { slope, calibration: None }
    }

    /// James and Stein's factor, at most 1, for the covariance of predictions and targets.
    ///
    /// Its variance is summed by group, so that near-copies of a row count as one piece of evidence.
    fn trust_in(&self, predictions: &[f64]) -> f64 {
        /// The blend is the best of several tries, so chance explains more than one variance.
        const VARIANCES_BY_CHANCE: f64 = 2.0;
        /// A little trust costs no accuracy, and keeps the order of the predictions.
        const LEAST: f64 = 0.05;
        let (mut covariance, mut by_unit) = (0.0, vec![0.0; self.n_units]);
        let rows = predictions.chunks(self.width).zip(self.targets.chunks(self.width));
        for (((predicted, target), weight), &unit) in rows.zip(&self.weights).zip(&self.units) {
            for ((predicted, target), mean) in predicted.iter().zip(target).zip(&self.mean) {
                covariance += weight * (predicted - mean) * (target - mean);
                by_unit[unit as usize] += weight * (predicted - mean) * (target - predicted);
            }
        }
        if covariance <= 0.0 {
            return LEAST;
        }
        let relative_variance: f64 =
            by_unit.iter().map(|sum| (sum / covariance) * (sum / covariance)).sum();
        (1.0 - VARIANCES_BY_CHANCE * relative_variance).max(LEAST)
    }
}

impl Link {
    fn apply(&self, votes: &mut [f64]) {
        match &self.calibration {
            Some(calibration) => calibration.apply(votes),
            None => votes.iter_mut().for_each(|vote| *vote *= self.slope),
        }
    }
}

fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}
