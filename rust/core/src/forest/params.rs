//! A model's settings, as users give them, and their checks.

use crate::limits::MAX_TREES;
use crate::tree::{Criterion, Extent, Growth, Pruning};
use crate::{Result, ensure};

/// A number of rows or features, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    Count(usize),
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxFeatures {
    Sqrt,
    Log2,
    Size(Size),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    Balanced,
    /// By class code.
    Each(Vec<f64>),
}

/// Settings before they are checked. The names and meanings are scikit-learn's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub criterion: Criterion,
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
    /// `None` is a lone tree.
    pub n_estimators: Option<usize>,
    pub bootstrap: bool,
    pub max_samples: Option<Size>,
    pub hard_voting: bool,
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
            max_depth: None,
            min_samples_split: Size::Count(2),
            min_samples_leaf: Size::Count(1),
            max_leaf_nodes: None,
            min_impurity_decrease: 0.0,
            min_weight_fraction_leaf: 0.0,
            max_features: MaxFeatures::Size(Size::Share(1.0)),
            ccp_alpha: 0.0,
            cp: None,
            class_weight: None,
            n_estimators: None,
            bootstrap: false,
            max_samples: None,
            hard_voting: false,
            seed: 0,
        }
    }

    /// Breiman's random forest.
    pub fn forest(criterion: Criterion, n_estimators: usize) -> Self {
        let max_features = match criterion {
            Criterion::SquaredError => MaxFeatures::Size(Size::Share(1.0 / 3.0)),
            Criterion::Gini | Criterion::Entropy => MaxFeatures::Sqrt,
        };
        Self {
            n_estimators: Some(n_estimators),
            bootstrap: true,
            max_features,
            ..Self::tree(criterion)
        }
    }

    pub fn check(self) -> Result<Params> {
        self.min_samples_split.check("min_samples_split", 2)?;
        self.min_samples_leaf.check("min_samples_leaf", 1)?;
        self.max_samples.map_or(Ok(()), |size| size.check("max_samples", 1))?;
        if let MaxFeatures::Size(size) = self.max_features {
            size.check("max_features", 1)?;
        }
        ensure!(self.max_depth != Some(0), "max_depth must be at least 1, or None for no limit");
        ensure!(
            self.max_leaf_nodes.is_none_or(|leaves| leaves >= 2),
            "max_leaf_nodes must be at least 2, or None for no limit"
        );
        ensure!(
            (1..=MAX_TREES).contains(&self.n_estimators.unwrap_or(1)),
            "n_estimators must be from 1 to {MAX_TREES}"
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
        self.n_estimators.unwrap_or(1)
    }

    pub(crate) fn pruning(&self) -> Option<Pruning> {
        self.cp
            .map(Pruning::Cp)
            .or((self.ccp_alpha > 0.0).then_some(Pruning::CcpAlpha(self.ccp_alpha)))
    }

    pub(crate) fn growth(&self, n_rows: usize, n_features: usize) -> Growth {
        let min_rows_leaf = self.min_samples_leaf.of(n_rows, f64::ceil);
        let max_features = match self.max_features {
            MaxFeatures::Sqrt => n_features.isqrt(),
            MaxFeatures::Log2 => n_features.max(1).ilog2() as usize,
            MaxFeatures::Size(size) => size.of(n_features, f64::floor),
        };
        Growth {
            criterion: self.criterion,
            max_features: max_features.max(1).min(n_features),
            extent: Extent {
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

    /// Whether the two models differ at most in their number of trees.
    pub(crate) fn has_same_trees_as(&self, other: &Self) -> bool {
        self.0
            == Settings {
                n_estimators: other.n_estimators.and(self.n_estimators),
                ..other.0.clone()
            }
    }

    /// Whether one growth yields both models' trees, by cutting short, pruning or stopping early.
    pub(crate) fn shares_growth_with(&self, other: &Self) -> bool {
        let essentials = |Self(settings): &Self| {
            let mut settings =
                Settings { ccp_alpha: 0.0, cp: None, hard_voting: false, ..settings.clone() };
            settings.n_estimators = settings.n_estimators.map(|_| 1);
            // Under a budget of leaves, stopping one node lets another split.
            if settings.max_leaf_nodes.is_none() {
                (settings.max_depth, settings.min_samples_split) = (None, Size::Count(2));
            }
            settings
        };
        essentials(self) == essentials(other)
    }
}
