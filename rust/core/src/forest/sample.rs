//! A model's training rows, and how often each tree draws each of them.
//!
//! Everything here follows from the training rows of positive weight alone, so a fold's model is
//! the model of a table that holds only those rows.

use std::ops::Range;

use foldhash::HashMap;

use super::Bag;
use super::params::{Bagging, ClassWeight, ClassWeighting, Params, Task};
use super::row_set::listed;
use crate::data::{Outcomes, RelativeWeights, Target};
use crate::rng::Rng;
use crate::{Result, ensure};

/// Class weights leave at least one class this many draws. Otherwise, balancing against one tiny
/// class would leave each tree almost no rows.
const MIN_CLASS_DRAW: f64 = 30.0;

/// The rows that a model's trees draw from, and the rule by which they draw.
#[derive(Debug)]
pub struct Sample {
    /// The rows that can be drawn, in class order.
    rows: Vec<u32>,
    /// The class of each of `rows`, as an index into `classes`.
    labels: Vec<u16>,
    classes: Vec<u32>,
    /// The sample weights. In a lone tree they are multiplied by the class weights.
    weights: RelativeWeights,
    scheme: Scheme,
    n_table_rows: usize,
    with_replacement: bool,
    rng: Rng,
}

/// How a tree draws its bag.
#[derive(Debug)]
enum Scheme {
    /// Each range of the rows is a stratum, and comes with the number of draws from it.
    Rows(Vec<(Range<usize>, usize)>),
    /// Whole groups are drawn `n_draws` times. Each drawn row is then kept with its class's chance.
    Groups { groups: Vec<u32>, n_groups: usize, n_draws: usize, chances: Vec<f64> },
}

impl Sample {
    /// `training` lists the rows to train on, or is `None` for all.
    pub fn new(outcomes: &Outcomes, training: Option<&[u32]>, params: &Params) -> Result<Self> {
        let n_rows = outcomes.n_rows();
        let in_range = training.is_none_or(|rows| rows.iter().all(|&row| (row as usize) < n_rows));
        ensure!(in_range, "a training row is beyond the table's {n_rows} rows");
        let (codes, n_codes) = match &outcomes.target {
            Target::Classes { codes, n_classes } => (Some(codes), *n_classes),
            Target::Values(_) | Target::Several { .. } => (None, 1),
        };
        ensure!(
            Task::of_target(&outcomes.target) == Task::of_criterion(params.criterion)
                || matches!(outcomes.target, Target::Several { .. }),
            "the criterion does not suit the target"
        );
        let code_of = |row: u32| codes.map_or(0, |codes| codes[row as usize] as usize);

        let mut by_class = vec![Vec::new(); n_codes];
        for row in listed(training, n_rows).filter(|&row| outcomes.weight(row) > 0.0) {
            by_class[code_of(row)].push(row);
        }
        let classes: Vec<u32> =
            (0..n_codes as u32).filter(|&code| !by_class[code as usize].is_empty()).collect();
        ensure!(
            !classes.is_empty(),
            "every training row has sample_weight zero; at least one must be positive"
        );
        by_class.retain(|rows| !rows.is_empty());
        let mut weights = RelativeWeights::of(outcomes, by_class.iter().flatten().copied());

        let class_weights = match &params.class_weight {
            None => None,
            Some(ClassWeight::Each(weights)) => {
                ensure!(
                    weights.len() == n_codes,
                    "class_weight needs one weight for each of {n_codes} classes"
                );
                Some(classes.iter().map(|&code| weights[code as usize]).collect::<Vec<_>>())
            }
            Some(ClassWeight::Balanced) => {
                let mass = |rows: &Vec<u32>| rows.iter().map(|&row| weights.of_row(row)).sum();
                let masses: Vec<f64> = by_class.iter().map(mass).collect();
                let fair = masses.iter().sum::<f64>() / masses.len() as f64;
                Some(masses.iter().map(|mass| (fair / mass).min(f64::MAX)).collect())
            }
        };
        if let Some(weights) = &class_weights {
            ensure!(
                weights.iter().any(|&weight| weight > 0.0),
                "class_weight is zero for every class in the training rows"
            );
        }
        let (row_factors, draw_factors) = match params.ensemble.class_weighting() {
            ClassWeighting::ScalesWeights => (class_weights, None),
            ClassWeighting::ScalesDraws => (None, class_weights),
        };
        if let Some(class_weights) = &row_factors {
            for (rows, class_weight) in by_class.iter_mut().zip(class_weights) {
                rows.retain(|_| *class_weight > 0.0);
            }
            let products = by_class.iter().zip(class_weights).flat_map(|(rows, class_weight)| {
                let (rows, weights) = (rows.iter().copied(), &weights);
                // A product that vanished would leave a row with no weight in the tree.
                rows.map(move |row| {
                    (row, (weights.of_row(row) * class_weight).max(f64::MIN_POSITIVE))
                })
            });
            let products = RelativeWeights::new(n_rows, products);
            weights = products.in_units_of(weights.unit);
        }

        let sizes: Vec<usize> = by_class.iter().map(Vec::len).collect();
        let rows = by_class.concat();
        // Equal class weights favour no class, so they leave the plain bootstrap.
        let chances = draw_factors
            .filter(|weights| weights.iter().any(|&weight| weight != weights[0]))
            .map(|weights| draw_chances(&weights, &sizes));
        let groups = outcomes.groups.as_deref().filter(|_| params.ensemble.draws_groups());
        let bagging = params.ensemble.bagging();
        Ok(Self {
            scheme: Scheme::new(bagging, &rows, &sizes, groups, chances)?,
            labels: (0..)
                .zip(&sizes)
                .flat_map(|(label, &size)| std::iter::repeat_n(label, size))
                .collect(),
            classes: if codes.is_some() { classes } else { Vec::new() },
            rows,
            weights,
            n_table_rows: n_rows,
            with_replacement: bagging.bootstrap,
            rng: Rng::new(params.seed),
        })
    }

    /// The rows that can be drawn: the training rows of positive weight, in class order.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The index into [`Self::classes`] of each of [`Self::rows`].
    pub fn labels(&self) -> &[u16] {
        &self.labels
    }

    /// The codes of the classes that have weight. A numeric target has none.
    pub fn classes(&self) -> &[u32] {
        &self.classes
    }

    /// The group of each of [`Self::rows`], numbered from 0, and how many groups there are. It is
    /// `None` unless whole groups are drawn.
    pub(crate) fn groups(&self) -> Option<(&[u32], usize)> {
        match &self.scheme {
            Scheme::Rows(_) => None,
            Scheme::Groups { groups, n_groups, .. } => Some((groups, *n_groups)),
        }
    }

    pub(crate) fn weights(&self) -> &RelativeWeights {
        &self.weights
    }

    /// Whether out-of-bag figures exist. They do not if a training row is listed twice, since it
    /// could be in a bag and out of it at once.
    pub fn has_out_of_bag(&self) -> bool {
        let mut seen = vec![false; self.n_table_rows];
        self.leaves_rows_out()
            && self.rows.iter().all(|&row| !std::mem::replace(&mut seen[row as usize], true))
    }

    /// Whether a tree can leave a row out of its bag.
    pub(super) fn leaves_rows_out(&self) -> bool {
        let partial =
            |n_draws: usize, size: usize| n_draws < size || (self.with_replacement && size > 1);
        match &self.scheme {
            Scheme::Rows(strata) => {
                strata.iter().any(|(rows, n_draws)| partial(*n_draws, rows.len()))
            }
            Scheme::Groups { n_groups, n_draws, .. } => partial(*n_draws, *n_groups),
        }
    }

    /// Whether `bag` holds neither the row at `index` of [`Self::rows`], nor any row of its group.
    #[inline(always)]
    pub fn is_out_of_bag(&self, bag: &Bag, index: usize) -> bool {
        match &self.scheme {
            Scheme::Rows(_) => bag.rows.counts[index] == 0,
            Scheme::Groups { groups, .. } => bag.groups.counts[groups[index] as usize] == 0,
        }
    }

    /// The randomness of a tree's growth, which is independent of its draw.
    pub(super) fn growth_rng(&self, tree: usize) -> Rng {
        self.rng.stream(tree as u64).stream(1)
    }

    /// The rows that a tree drew, ascending, each as often as it was drawn.
    pub fn drawn_rows(&self, tree: usize) -> Vec<u32> {
        let mut bag = Bag::default();
        self.draw(tree, &mut bag);
        let copies = self
            .rows
            .iter()
            .zip(bag.rows.counts)
            .flat_map(|(&row, count)| std::iter::repeat_n(row, count as usize));
        let mut rows: Vec<u32> = copies.collect();
        rows.sort_unstable();
        rows
    }

    /// Draws a tree's bag. It depends only on the seed and the tree's index, so bags are not stored.
    pub fn draw(&self, tree: usize, bag: &mut Bag) {
        let mut rng = self.rng.stream(tree as u64).stream(0);
        match &self.scheme {
            Scheme::Rows(strata) => {
                bag.rows.draw(self.rows.len(), strata, self.with_replacement, &mut rng)
            }
            Scheme::Groups { groups, n_groups, n_draws, chances } => {
                bag.groups.draw(
                    *n_groups,
                    &[(0..*n_groups, *n_draws)],
                    self.with_replacement,
                    &mut rng,
                );
                bag.rows.counts.resize(self.rows.len(), 0);
                // Growth counts a tree's draws in 31 bits, which one huge group could exceed.
                let most = i32::MAX as u32 / self.rows.len() as u32;
                let drawn = groups.iter().map(|&group| bag.groups.counts[group as usize].min(most));
                for ((count, drawn), &label) in
                    bag.rows.counts.iter_mut().zip(drawn.clone()).zip(&self.labels)
                {
                    let chance = chances[usize::from(label)];
                    *count = if chance < 1.0 {
                        (0..drawn).filter(|_| rng.unit() < chance).count() as u32
                    } else {
                        drawn
                    };
                }
                if bag.rows.counts.iter().all(|&count| count == 0) {
                    bag.rows.counts.iter_mut().zip(drawn).for_each(|(count, drawn)| *count = drawn);
                }
            }
        }
    }
}

impl Scheme {
    fn new(
        bagging: Bagging,
        rows: &[u32],
        sizes: &[usize],
        groups: Option<&[u32]>,
        chances: Option<Vec<f64>>,
    ) -> Result<Self> {
        let n_draws =
            bagging.max_samples.map_or(rows.len(), |size| size.of(rows.len(), f64::floor));
        ensure!(
            n_draws <= rows.len(),
            "max_samples is {n_draws} but there are {} training rows; lower it, or give a share",
            rows.len()
        );
        let share_of =
            |size: f64| ((size * n_draws as f64 / rows.len() as f64).round() as usize).max(1);
        Ok(match (groups, chances) {
            (None, None) => Self::Rows(vec![(0..rows.len(), n_draws)]),
            (None, Some(chances)) => {
                let mut end = 0;
                let strata = sizes.iter().zip(chances).map(|(&size, chance)| {
                    end += size;
                    (end - size..end, if chance > 0.0 { share_of(size as f64 * chance) } else { 0 })
                });
                Self::Rows(strata.collect())
            }
            (Some(groups), chances) => {
                // Groups are numbered by first appearance, which no other row of the table affects.
                let mut numbers = HashMap::default();
                let mut number = |&row: &u32| {
                    let next = numbers.len() as u32;
                    *numbers.entry(groups[row as usize]).or_insert(next)
                };
                let groups = rows.iter().map(&mut number).collect();
                let chances = chances.unwrap_or_else(|| vec![1.0; sizes.len()]);
                Self::Groups {
                    groups,
                    n_groups: numbers.len(),
                    n_draws: share_of(numbers.len() as f64),
                    chances,
                }
            }
        })
    }
}

/// Returns the expected number of draws of one row of each class. It is in proportion to the
/// class's weight, and never above 1.
fn draw_chances(weights: &[f64], sizes: &[usize]) -> Vec<f64> {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let largest_draw = weights
        .iter()
        .zip(sizes)
        .map(|(weight, &size)| weight / heaviest * size as f64)
        .fold(0.0, f64::max);
    let floor = (MIN_CLASS_DRAW / largest_draw).max(1.0);
    weights.iter().map(|weight| (weight / heaviest * floor).min(1.0)).collect()
}
