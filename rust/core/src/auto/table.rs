//! The training rows as every candidate sees them.

use super::blending::{Scored, Votes};
use super::recipe::Effort;
use crate::data::{Gathered, Target};
use crate::forest::{Fitter, Params, Settings, Task, TrainingData};
use crate::rng::Rng;
use crate::{Monitor, Result};

/// The training rows of positive weight. An *index* here is a position in [`Self::rows`].
///
/// A numeric target is restated as its distance from `origin` in units of `scale`, so that no sum
/// of squares overflows or vanishes. A class is restated as a 1 among 0s.
pub(super) struct Table<'a, 'job> {
    pub data: &'job TrainingData<'a>,
    /// The parameters of the plain forest, which the fitter was made for.
    pub params: Params,
    pub fitter: Fitter,
    pub seed: u64,
    /// The number of outputs.
    pub width: usize,
    pub origin: f64,
    pub scale: f64,
    /// The restated target of each row, if it is a number.
    values: Vec<f64>,
    /// The rows' weights, with a mean of 1.
    pub weights: Vec<f64>,
    /// A *unit* is a group, or a row if there are no groups. This holds the number of each row's
    /// unit. The numbers are random, except that without groups each class has a run of them.
    units: Vec<u32>,
    n_units: usize,
}

impl<'a, 'job> Table<'a, 'job> {
    pub fn new(data: &'job TrainingData<'a>, rows: Option<&[u32]>, seed: u64) -> Result<Self> {
        let outcomes = data.dataset().outcomes();
        crate::ensure!(
            outcomes.target.columns().len() <= 1,
            "an auto forest chooses its blend for one target; fit one for each"
        );
        let criterion = Task::of_target(&outcomes.target).default_criterion();
        let params = Settings::forest(criterion, 1).check()?;
        let fitter = Fitter::new(data.dataset(), rows, &params)?;
        let (sample, rows) = (&fitter.sample, fitter.sample.rows());

        let mut weights: Vec<f64> = rows.iter().map(|&row| sample.weights().of_row(row)).collect();
        let mean_weight = weights.iter().sum::<f64>() / rows.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean_weight);

        let (mut origin, mut scale, mut values) = (0.0, 1.0, Vec::new());
        if let Target::Values(all) = &outcomes.target {
            values.extend(rows.iter().map(|&row| all[row as usize]));
            // Measured from one of the values, a constant target has no spread at all.
            let offsets =
                values.iter().zip(&weights).map(|(value, weight)| (value - values[0]) * weight);
            origin = values[0] + offsets.sum::<f64>() / rows.len() as f64;
            scale = values.iter().fold(0.0, |largest, value| (value - origin).abs().max(largest));
            values.iter_mut().for_each(|value| *value = (*value - origin) / scale);
        }

        let mut rng = Rng::new(seed).stream(u64::MAX);
        let (units, n_units) = match sample.groups() {
            None => (shuffled_within_classes(sample.labels(), &mut rng), rows.len()),
            Some((groups, n_groups)) => {
                let order = shuffled_within_classes(&vec![0; n_groups], &mut rng);
                (groups.iter().map(|&group| order[group as usize]).collect(), n_groups)
            }
        };
        let width = fitter.output(&params).width();
        Ok(Self {
            data,
            params,
            fitter,
            seed,
            width,
            origin,
            scale,
            values,
            weights,
            units,
            n_units,
        })
    }

    pub fn rows(&self) -> &[u32] {
        self.fitter.sample.rows()
    }

    pub fn n_rows(&self) -> usize {
        self.rows().len()
    }

    pub fn task(&self) -> Task {
        Task::of_criterion(self.params.criterion)
    }

    /// Whether the squared error is spread over enough rows, or groups, to choose by.
    ///
    /// If an outlier, a heavy weight or one large group makes most of it, every choice would serve
    /// that one alone, and the model would ignore the other rows.
    pub fn allows_choice(&self) -> bool {
        const MIN_EFFECTIVE_UNITS: f64 = 5.0;
        let mean = self.mean_target(0..self.n_rows());
        let (mut weights, mut errors) = (vec![0.0; self.n_units], vec![0.0; self.n_units]);
        let squares: f64 = mean.iter().map(|share| share * share).sum();
        for (index, (&unit, &weight)) in self.units.iter().zip(&self.weights).enumerate() {
            let error = match self.values.get(index) {
                Some(value) => value * value,
                None => 1.0 + squares - 2.0 * mean[usize::from(self.fitter.sample.labels()[index])],
            };
            weights[unit as usize] += weight;
            errors[unit as usize] += weight * error;
        }
        self.can_be_scored()
            && [weights, errors].iter().all(|parts| effective_count(parts) > MIN_EFFECTIVE_UNITS)
    }

    /// Whether there are features, rows that can be left out, and targets that differ.
    pub fn can_be_scored(&self) -> bool {
        let varies = match self.task() {
            Task::Regression => self.scale > 0.0,
            Task::Classification => self.width > 1,
        };
        varies && self.n_units > 1 && self.fitter.n_features() > 0
    }

    /// How many separate pieces of evidence there are: the groups or rows, but no more than the
    /// rows outside the largest class.
    pub fn n_informative(&self) -> usize {
        let classes = self.fitter.sample.labels().chunk_by(|a, b| a == b).map(<[u16]>::len);
        match self.task() {
            Task::Regression => self.n_units,
            Task::Classification => self.n_units.min(self.n_rows() - classes.max().unwrap_or(0)),
        }
    }

    /// One output of the restated target of the row at `index`.
    #[inline(always)]
    pub fn target(&self, index: usize, output: usize) -> f64 {
        match self.values.get(index) {
            Some(&value) => value,
            None => f64::from(usize::from(self.fitter.sample.labels()[index]) == output),
        }
    }

    /// The weighted mean of each output over the rows at `indices`.
    pub fn mean_target(&self, indices: impl Iterator<Item = usize> + Clone) -> Vec<f64> {
        let total: f64 = indices.clone().map(|index| self.weights[index]).sum();
        let sum = |output| {
            indices
                .clone()
                .map(|index| self.weights[index] * self.target(index, output))
                .sum::<f64>()
        };
        (0..self.width).map(|output| if total > 0.0 { sum(output) / total } else { 0.0 }).collect()
    }

    /// The rows' features, by index, for walking many trees one at a time.
    pub fn keys(&self, monitor: &Monitor) -> Result<Gathered<'_>> {
        Gathered::new(self.data.source(), &self.fitter.schema, self.rows(), monitor)
    }

    /// Deals the groups, or the rows of each class, into at most `n_folds` folds.
    pub fn folds(&self, n_folds: usize) -> Vec<u8> {
        self.units.iter().map(|&unit| (unit as usize % n_folds) as u8).collect()
    }

    /// The number of chains in a boosted candidate. Chain `i` leaves out fold `i`.
    pub fn n_chains(&self, effort: Effort) -> usize {
        effort.n_chains.min(self.n_units)
    }

    /// The indices of the rows that some chain leaves out.
    pub fn left_out(&self, effort: Effort) -> Vec<usize> {
        let folds = self.folds(effort.n_folds);
        (0..self.n_rows()).filter(|&index| usize::from(folds[index]) < effort.n_chains).collect()
    }

    /// The rows that all of `votes` are known for.
    pub fn scored(&self, effort: Effort, votes: &[Votes<'_>]) -> Scored {
        let mut indices = self.left_out(effort);
        indices.retain(|&index| votes.iter().all(|votes| !votes.all[index * self.width].is_nan()));
        let outputs =
            |&index: &usize| (0..self.width).map(move |output| self.target(index, output));
        Scored {
            width: self.width,
            targets: indices.iter().flat_map(outputs).collect(),
            weights: indices.iter().map(|&index| self.weights[index]).collect(),
            units: indices.iter().map(|&index| self.units[index]).collect(),
            n_units: self.n_units,
            mean: self.mean_target(0..self.n_rows()),
            labels: match self.task() {
                Task::Regression => None,
                Task::Classification => {
                    Some(indices.iter().map(|&index| self.fitter.sample.labels()[index]).collect())
                }
            },
            indices,
        }
    }

    /// About `n_rows` of the rows, with the same share of each class.
    pub fn subsample(&self, n_rows: usize) -> Vec<u32> {
        let mut rng = Rng::new(self.seed).stream(u64::MAX - 1);
        let order = shuffled_within_classes(self.fitter.sample.labels(), &mut rng);
        let is_kept = |position: u32| position as usize * n_rows % self.n_rows() < n_rows;
        let kept = self.rows().iter().zip(order).filter(|&(_, position)| is_kept(position));
        kept.map(|(&row, _)| row).collect()
    }
}

/// Kish's effective number: how many equal parts would be as concentrated as these.
fn effective_count(parts: &[f64]) -> f64 {
    let total: f64 = parts.iter().sum();
    1.0 / parts.iter().map(|part| (part / total) * (part / total)).sum::<f64>()
}

/// A random position for each item, among those of the run of equal labels that it is in.
fn shuffled_within_classes(labels: &[u16], rng: &mut Rng) -> Vec<u32> {
    let mut positions: Vec<u32> = (0..labels.len() as u32).collect();
    let mut start = 0;
    for run in labels.chunk_by(|a, b| a == b) {
        rng.shuffle(&mut positions[start..start + run.len()]);
        start += run.len();
    }
    positions
}
