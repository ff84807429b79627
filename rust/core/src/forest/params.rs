//! A model's settings, as users give them, and their checks.

use crate::data::Ranking;
use crate::data::Target;
use crate::grow::{LevelOrdering, Splitter, StoppingRule, TreeParams};
use crate::limits::MAX_TREES;
use crate::tree::{Criterion, Monotonic, Pruning, Voting};
use crate::{Result, ensure};

/// What kind of target a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Classification,
    Regression,
}

impl Task {
    pub fn of_criterion(criterion: Criterion) -> Self {
        match criterion {
            Criterion::Gini | Criterion::Entropy => Self::Classification,
            Criterion::SquaredError | Criterion::Poisson => Self::Regression,
        }
    }

    pub fn of_target(target: &Target) -> Self {
        match target {
            Target::Classes { .. } => Self::Classification,
            Target::Values(_) | Target::Several { .. } => Self::Regression,
        }
    }

    pub fn default_criterion(self) -> Criterion {
        match self {
            Self::Classification => Criterion::Gini,
            Self::Regression => Criterion::SquaredError,
        }
    }
}

/// A number of rows or features, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Count(usize),
    Share(f64),
}

/// How many features each node draws as candidates for its split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxFeatures {
    Sqrt,
    Log2,
    Size(Size),
}

impl MaxFeatures {
    pub const ALL: Self = Self::Size(Size::Share(1.0));
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    /// Every class gets the same total weight.
    Balanced,
    /// The weight of each class, by its code.
    Each(Vec<f64>),
}

/// Whether a model is one CART tree or a forest. A forest of one tree is still a forest: the
/// methods of this type list the ways in which the two differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ensemble {
    LoneTree,
    Forest(Bagging),
}

/// How a forest's trees draw their rows, and how they vote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bagging {
    pub n_estimators: usize,
    pub bootstrap: bool,
    pub max_samples: Option<Size>,
    pub voting: Voting,
    /// Whether a classifier's votes are mapped to probabilities that fit its out-of-bag rows.
    pub calibrate: bool,
}

/// How `class_weight` takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ClassWeighting {
    /// Each row's weight is multiplied by its class's.
    ScalesWeights,
    /// The rows of a light class are drawn less often.
    ScalesDraws,
}

impl Bagging {
    /// In Breiman's bagging, each tree draws as many rows as there are, with replacement.
    pub fn bootstrap(n_estimators: usize) -> Self {
        Self {
            n_estimators,
            bootstrap: true,
            max_samples: None,
            voting: Voting::Soft,
            calibrate: false,
        }
    }
}

impl Ensemble {
    /// A lone tree takes each row once.
    pub fn bagging(self) -> Bagging {
        match self {
            Self::LoneTree => Bagging { bootstrap: false, ..Bagging::bootstrap(1) },
            Self::Forest(bagging) => bagging,
        }
    }

    /// A lone tree orders a feature's levels at each node, as CART does. That overfits in a
    /// forest, whose trees each order them once.
    fn level_ordering(self) -> LevelOrdering {
        match self {
            Self::LoneTree => LevelOrdering::PerNode,
            Self::Forest(_) => LevelOrdering::PerTree,
        }
    }

    /// Weights barely change a tree whose leaves are pure, so a forest changes its draw instead.
    pub(super) fn class_weighting(self) -> ClassWeighting {
        match self {
            Self::LoneTree => ClassWeighting::ScalesWeights,
            Self::Forest(_) => ClassWeighting::ScalesDraws,
        }
    }

    /// A forest draws whole groups, so that a row is out of bag only if its whole group is.
    pub(super) fn draws_groups(self) -> bool {
        match self {
            Self::LoneTree => false,
            Self::Forest(_) => true,
        }
    }

    /// A lone tree stays as it is.
    fn with_n_estimators(self, n_estimators: usize) -> Self {
        match self {
            Self::LoneTree => self,
            Self::Forest(bagging) => Self::Forest(Bagging { n_estimators, ..bagging }),
        }
    }
}

/// A model's settings before they are checked. The names and meanings are scikit-learn's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub criterion: Criterion,
    pub splitter: Splitter,
    pub max_depth: Option<usize>,
    pub min_samples_split: Size,
    pub min_samples_leaf: Size,
    pub max_leaf_nodes: Option<usize>,
    pub min_impurity_decrease: f64,
    pub min_weight_fraction_leaf: f64,
    pub max_features: MaxFeatures,
    pub ccp_alpha: f64,
    /// rpart's complexity parameter.
    pub cp: Option<f64>,
    pub class_weight: Option<ClassWeight>,
    /// An entry for each feature, or none.
    pub monotonic_cst: Vec<Monotonic>,
    pub ensemble: Ensemble,
    pub seed: u64,
}

/// [`Settings`] that have been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Params(Settings);

impl Settings {
    /// One fully grown tree.
    pub fn tree(criterion: Criterion) -> Self {
        Self {
            criterion,
            splitter: Splitter::Best,
            max_depth: None,
            min_samples_split: Size::Count(2),
            min_samples_leaf: Size::Count(1),
            max_leaf_nodes: None,
            min_impurity_decrease: 0.0,
            min_weight_fraction_leaf: 0.0,
            max_features: MaxFeatures::ALL,
            ccp_alpha: 0.0,
            cp: None,
            class_weight: None,
            monotonic_cst: Vec::new(),
            ensemble: Ensemble::LoneTree,
            seed: 0,
        }
    }

    /// Breiman's random forest.
    pub fn forest(criterion: Criterion, n_estimators: usize) -> Self {
        let max_features = match Task::of_criterion(criterion) {
            Task::Classification => MaxFeatures::Sqrt,
            Task::Regression => MaxFeatures::Size(Size::Share(1.0 / 3.0)),
        };
        let ensemble = Ensemble::Forest(Bagging::bootstrap(n_estimators));
        Self { ensemble, max_features, ..Self::tree(criterion) }
    }

    /// The extremely randomised trees of Geurts, Ernst and Wehenkel. Each tree takes every row.
    pub fn extra_trees(criterion: Criterion, n_estimators: usize) -> Self {
        let max_features = match Task::of_criterion(criterion) {
            Task::Classification => MaxFeatures::Sqrt,
            Task::Regression => MaxFeatures::ALL,
        };
        let ensemble =
            Ensemble::Forest(Bagging { bootstrap: false, ..Bagging::bootstrap(n_estimators) });
        Self { splitter: Splitter::Random, ensemble, max_features, ..Self::tree(criterion) }
    }

    pub fn check(self) -> Result<Params> {
        let bagging = self.ensemble.bagging();
        self.min_samples_split.check("min_samples_split", 2)?;
        self.min_samples_leaf.check("min_samples_leaf", 1)?;
        bagging.max_samples.map_or(Ok(()), |size| size.check("max_samples", 1))?;
        if let MaxFeatures::Size(size) = self.max_features {
            size.check("max_features", 1)?;
        }
        ensure!(self.max_depth != Some(0), "max_depth must be at least 1, or None for no limit");
        ensure!(
            self.max_leaf_nodes.is_none_or(|leaves| leaves >= 2),
            "max_leaf_nodes must be at least 2, or None for no limit"
        );
        ensure!(
            (1..=MAX_TREES).contains(&bagging.n_estimators),
            "n_estimators must be from 1 to {MAX_TREES}"
        );
        ensure!(
            !bagging.calibrate || Task::of_criterion(self.criterion) == Task::Classification,
            "calibrate is for classifiers only"
        );
        let fraction = self.min_weight_fraction_leaf;
        ensure!(
            (0.0..=0.5).contains(&fraction),
            "min_weight_fraction_leaf must be from 0 to 0.5, not {fraction}"
        );
        let costs = [
            ("min_impurity_decrease", self.min_impurity_decrease),
            ("ccp_alpha", self.ccp_alpha),
            ("cp", self.cp.unwrap_or(0.0)),
        ];
        for (name, cost) in costs {
            ensure!(
                cost >= 0.0 && cost.is_finite(),
                "{name} must be finite and at least 0, not {cost}"
            );
        }
        ensure!(
            self.cp.is_none() || self.ccp_alpha == 0.0,
            "cp and ccp_alpha are two ways to prune; set only one"
        );
        if let Some(ClassWeight::Each(weights)) = &self.class_weight {
            let usable = |&weight: &f64| weight == 0.0 || (1e-30..=1e30).contains(&weight);
            ensure!(
                weights.iter().all(usable),
                "each class_weight must be 0 or between 1e-30 and 1e30"
            );
        }
        Ok(Params(self))
    }
}

impl Size {
    fn check(self, name: &str, least: usize) -> Result<()> {
        match self {
            Self::Count(count) => {
                ensure!(count >= least, "{name} must be at least {least}, or a share as a float");
            }
            Self::Share(share) => {
                ensure!(
                    share > 0.0 && share <= 1.0,
                    "{name} as a float is a share, above 0 and at most 1, not {share}; give a count as an int"
                );
            }
        }
        Ok(())
    }

    /// Returns the size as a count. A share of `whole` is rounded by `round`, and is at least 1.
    pub(super) fn of(self, whole: usize, round: fn(f64) -> f64) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => (round(share * whole as f64) as usize).max(1),
        }
    }
}

impl std::ops::Deref for Params {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.0
    }
}

impl Params {
    pub fn n_trees(&self) -> usize {
        self.ensemble.bagging().n_estimators
    }

    /// The encoding on which these trees are grown soonest, counting the time to encode.
    pub fn ranking(&self) -> Ranking {
        // One stump searches each column at most once, which does not repay sorting it.
        let is_one_stump = self.max_depth == Some(1) && self.n_trees() == 1;
        if self.splitter == Splitter::Random || is_one_stump {
            Ranking::Spaced
        } else {
            Ranking::Dense
        }
    }

    pub fn calibrates(&self) -> bool {
        self.ensemble.bagging().calibrate
    }

    /// The same model with another number of trees.
    pub fn with_n_trees(&self, n_trees: usize) -> Result<Self> {
        let ensemble = self.ensemble.with_n_estimators(n_trees);
        ensure!(
            ensemble.bagging().n_estimators == n_trees,
            "a lone tree cannot be {n_trees} trees"
        );
        Settings { ensemble, ..self.0.clone() }.check()
    }

    pub(crate) fn pruning(&self) -> Option<Pruning> {
        self.cp
            .map(Pruning::Cp)
            .or((self.ccp_alpha > 0.0).then_some(Pruning::CcpAlpha(self.ccp_alpha)))
    }

    pub(crate) fn tree_params(&self, n_rows: usize, n_features: usize) -> TreeParams {
        let min_rows_leaf = self.min_samples_leaf.of(n_rows, f64::ceil);
        let max_features = match self.max_features {
            MaxFeatures::Sqrt => n_features.isqrt(),
            MaxFeatures::Log2 => n_features.max(1).ilog2() as usize,
            MaxFeatures::Size(size) => size.of(n_features, f64::floor),
        };
        TreeParams {
            criterion: self.criterion,
            splitter: self.splitter,
            level_ordering: self.ensemble.level_ordering(),
            max_features: max_features.max(1).min(n_features),
            stopping: StoppingRule {
                max_depth: self.max_depth.unwrap_or(usize::MAX),
                min_rows_split: self
                    .min_samples_split
                    .of(n_rows, f64::ceil)
                    .max(min_rows_leaf.saturating_mul(2)),
            },
            min_rows_leaf,
            max_leaves: self.max_leaf_nodes,
            min_weight_leaf: self.min_weight_fraction_leaf,
            min_decrease: self.min_impurity_decrease,
        }
    }

    /// Whether the two models differ at most in their number of trees, and in `calibrate`.
    pub fn has_same_trees_as(&self, other: &Self) -> bool {
        let Bagging { n_estimators, calibrate, .. } = self.ensemble.bagging();
        let ensemble = match other.ensemble {
            Ensemble::LoneTree => Ensemble::LoneTree,
            Ensemble::Forest(bagging) => {
                Ensemble::Forest(Bagging { n_estimators, calibrate, ..bagging })
            }
        };
        self.0 == Settings { ensemble, ..other.0.clone() }
    }

    /// Whether one growth yields both models' trees, by cutting short, pruning or stopping early.
    pub(crate) fn shares_growth_with(&self, other: &Self) -> bool {
        self.growth_key() == other.growth_key()
    }

    /// The settings on which two models must agree to share a growth. The patterns name every
    /// field, so a new setting does not compile until it is put in the key or left out.
    fn growth_key(&self) -> impl PartialEq {
        let Settings {
            criterion,
            splitter,
            max_depth,
            min_samples_split,
            min_samples_leaf,
            max_leaf_nodes,
            min_impurity_decrease,
            min_weight_fraction_leaf,
            max_features,
            // Each model prunes its own copy of a grown tree.
            ccp_alpha: _,
            cp: _,
            class_weight,
            monotonic_cst,
            ensemble,
            seed,
        } = &self.0;
        let draw = match ensemble {
            Ensemble::LoneTree => None,
            Ensemble::Forest(Bagging {
                bootstrap,
                max_samples,
                n_estimators: _,
                voting: _,
                calibrate: _,
            }) => Some((bootstrap, max_samples)),
        };
        // These two only cut a tree short. Under a budget of leaves, though, stopping one node
        // lets another split.
        let extent = max_leaf_nodes.map(|budget| (budget, max_depth, min_samples_split));
        let limits = (min_samples_leaf, min_impurity_decrease, min_weight_fraction_leaf);
        (criterion, splitter, max_features, extent, limits, class_weight, monotonic_cst, draw, seed)
    }
}
