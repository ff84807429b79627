//! Which candidates are tried, and how much is spent on each.
//!
//! The numbers were chosen on half of the tables in `benches/accuracy_tables.py`. Results change
//! little near them. None may depend on the number of threads.

use super::table::Table;
use crate::Result;
use crate::forest::{MaxFeatures, Params, Settings, Size, Splitter, Task};

/// One way to grow trees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub method: Method,
    pub splitter: Splitter,
    pub max_features: usize,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Bagging,
    Boosting { learning_rate: f64 },
}

/// How much is spent on each candidate in one stage.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// The trees of a forest before it has earned a weight.
    pub n_trial_trees: usize,
    /// The trees of a forest that has the whole weight.
    pub n_final_trees: usize,
    pub n_folds: usize,
    /// Each chain leaves out one of the first folds. Only those folds are scored.
    pub n_chains: usize,
    max_trees_per_chain: usize,
}

impl Effort {
    /// A small table is its own race, and every fold of it is scored.
    pub const SMALL: Self = Self {
        n_trial_trees: 40,
        n_final_trees: 300,
        n_folds: 5,
        n_chains: 5,
        max_trees_per_chain: 800,
    };

    /// The race on a subsample only has to rank the candidates.
    pub const RACE: Self = Self {
        n_trial_trees: 16,
        n_final_trees: 16,
        n_folds: 3,
        n_chains: 1,
        max_trees_per_chain: 150,
    };

    /// On a large table, one fold of a few thousand rows is enough to score on. If the groups are
    /// few, or a class is rare, it takes more chains to leave out enough of them.
    pub fn of_large(table: &Table<'_, '_>) -> Self {
        const ENOUGH_TO_SCORE: usize = 100;
        const MAX_CHAINS: usize = 4;
        let n_folds = (table.n_rows() / 4000).clamp(8, 20);
        let n_chains = (ENOUGH_TO_SCORE * n_folds).div_ceil(table.n_informative());
        let (n_folds, n_chains) =
            if n_chains > MAX_CHAINS { (MAX_CHAINS, MAX_CHAINS) } else { (n_folds, n_chains) };
        Self { n_trial_trees: 10, n_final_trees: 100, n_folds, n_chains, max_trees_per_chain: 750 }
    }

    /// A round grows a tree for each of `n_outputs`, so many outputs get fewer rounds.
    pub fn max_rounds(self, n_outputs: usize) -> usize {
        (self.max_trees_per_chain as f64 / (n_outputs as f64).sqrt()) as usize
    }
}

/// The number of rows to race on, if that is not all of them.
pub(super) fn race_rows(n_rows: usize) -> Option<usize> {
    (n_rows > 8000).then(|| (n_rows / 10).clamp(4000, 20_000))
}

/// The share of a chain's training rows on which each of its trees looks for splits.
pub(super) fn share_drawn(n_rows: usize) -> f64 {
    // A few rows are all drawn, so that no draw is empty.
    if n_rows < 64 { 1.0 } else { (50.0 / (n_rows as f64).sqrt()).min(0.7) }
}

/// Breiman's forest, with the defaults of rfcv's.
pub(super) fn plain_forest(table: &Table<'_, '_>) -> Candidate {
    let tree = table.params.tree_params(table.n_rows(), table.fitter.n_features());
    Candidate {
        method: Method::Bagging,
        splitter: Splitter::Best,
        max_features: tree.max_features.max(1),
        max_depth: None,
        min_samples_leaf: 1,
    }
}

pub(super) fn candidates(table: &Table<'_, '_>) -> Vec<Candidate> {
    /// Boosting takes a tree for each class in every round, which is too slow beyond this many.
    const MAX_BOOSTED_CLASSES: usize = 32;
    // Past 64 features, the number drawn grows only as the square root.
    let n_features = table.fitter.n_features() as f64;
    let n_drawn =
        |share: f64| ((share * n_features.min(8.0 * n_features.sqrt())).round() as usize).max(1);
    let bagged = |splitter, share, min_samples_leaf| Candidate {
        method: Method::Bagging,
        splitter,
        max_features: n_drawn(share),
        max_depth: None,
        min_samples_leaf,
    };
    let boosted = |splitter, share, depth, learning_rate| Candidate {
        method: Method::Boosting { learning_rate },
        max_depth: Some(depth),
        ..bagged(splitter, share, 3)
    };
    let mut candidates = if table.width <= MAX_BOOSTED_CLASSES {
        vec![
            boosted(Splitter::Best, 0.3, 5, 0.06),
            boosted(Splitter::Random, 0.5, 6, 0.09),
            boosted(Splitter::Best, 0.33, 2, 0.12),
        ]
    } else {
        vec![bagged(Splitter::Best, 0.5, 10)]
    };
    candidates.extend([
        bagged(Splitter::Best, 0.7, 2),
        bagged(Splitter::Random, 0.6, 1),
        plain_forest(table),
    ]);
    candidates
}

/// The indices of the candidates that go on from a race on a subsample, given their errors in it.
///
/// The best forest and the best boosted candidate go on even if they lost, since more rows can
/// turn the order of the two kinds around. A second boosted one goes on if it came close.
pub(super) fn finalists(candidates: &[Candidate], relative_errors: &[f64]) -> Vec<usize> {
    const CLOSE: f64 = 1.4;
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by(|&a, &b| relative_errors[a].total_cmp(&relative_errors[b]));
    let (forests, boosted): (Vec<_>, Vec<_>) =
        order.into_iter().partition(|&index| candidates[index].method == Method::Bagging);
    let second = boosted.get(1).filter(|&&index| relative_errors[index] < CLOSE);
    [boosted.first(), second, forests.first()].into_iter().flatten().copied().collect()
}

impl Candidate {
    pub(super) fn params(self, task: Task, n_trees: usize, seed: u64) -> Result<Params> {
        Settings {
            splitter: self.splitter,
            max_features: MaxFeatures::Size(Size::Count(self.max_features)),
            max_depth: self.max_depth,
            min_samples_leaf: Size::Count(self.min_samples_leaf),
            seed,
            ..Settings::forest(task.default_criterion(), n_trees)
        }
        .check()
    }

    /// The candidate for a table that has `ratio` times the rows of a race, in which it took
    /// `n_rounds`. More rows bear deeper trees, and need more rounds. The learning rate is set
    /// so that about the rounds allowed are needed.
    pub(super) fn scaled_up(self, ratio: f64, n_rounds: usize, effort: Effort) -> Self {
        let Method::Boosting { learning_rate } = self.method else { return self };
        let n_rounds_needed = n_rounds as f64 * ratio.sqrt();
        let rate_factor = (n_rounds_needed / effort.max_trees_per_chain as f64).clamp(0.4, 2.0);
        let extra_depth = ((1.3 * libm::log2(ratio)) as usize).min(4);
        Self {
            method: Method::Boosting { learning_rate: learning_rate * rate_factor },
            max_depth: self.max_depth.map(|depth| depth + extra_depth),
            min_samples_leaf: 10,
            ..self
        }
    }
}
