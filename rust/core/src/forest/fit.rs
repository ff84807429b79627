//! Grows the trees of one model, or of several models that share their growth.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Bag, Forest, Params, Sample, Task};
use crate::data::{Dataset, Feature, Levels, Target, level_key};
use crate::grow::{Grower, Response, StoppingRule, TrainingSet, TreeParams};
use crate::limits::{ensure_memory, ensure_memory_for_trees};
use crate::tree::{Monotonic, Output, Tree};
use crate::{Monitor, Result, ensure, parallel};

#[cfg(test)]
thread_local! {
    /// The trees that this thread has grown, by which tests see whether a growth was shared.
    pub(crate) static N_TREES_GROWN: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// What the models that are grown on one set of a dataset's rows have in common.
#[derive(Debug)]
pub(crate) struct Fitter {
    /// The training rows as they were given, or `None` for all rows.
    rows: Option<Vec<u32>>,
    pub sample: Sample,
    /// The dataset's schema without the levels that no training row has.
    pub schema: Arc<[Feature]>,
    /// The features that have a value in some training row. Growth ignores the others.
    features: Vec<u32>,
    /// For each categorical feature, the dataset's keys of the levels in `schema`.
    levels: Vec<Option<Vec<u32>>>,
    monotonic: Vec<Monotonic>,
    /// The number of targets that are numbers.
    n_targets: usize,
}

impl Fitter {
    pub fn new(dataset: &Dataset, rows: Option<&[u32]>, params: &Params) -> Result<Self> {
        params.ensure_suit(dataset)?;
        let sample = Sample::new(dataset.outcomes(), rows, params)?;
        let mut schema = dataset.schema().to_vec();
        let mut levels = vec![None; schema.len()];
        let features = schema.iter_mut().zip(&mut levels).zip(0..dataset.schema().len());
        let categorical =
            features.filter(|((feature, _), _)| matches!(feature, Feature::Categorical(_)));
        parallel::map(categorical, |((feature, levels), column)| {
            let Feature::Categorical(all) = feature else { return Ok(()) };
            let mut present = vec![false; all.n_keys()];
            let ranks = dataset.ranks(column, false);
            sample.rows().iter().for_each(|&row| present[ranks(row) as usize] = true);
            let kept =
                (level_key(0) as u32..).zip(all.texts()).filter(|&(key, _)| present[key as usize]);
            let keys = levels.insert(kept.clone().map(|(key, _)| key).collect::<Vec<_>>());
            if keys.len() < all.texts().len() {
                *all = Arc::new(Levels::new(kept.map(|(_, text)| text.clone()).collect()));
            }
            Ok(())
        })?;
        let has_value = |&feature: &u32| {
            let ranks = dataset.ranks(feature as usize, false);
            !dataset.has_missing(feature as usize)
                || sample.rows().iter().any(|&row| ranks(row) != 0)
        };
        let features = (0..schema.len() as u32).filter(has_value).collect();
        let rows = rows.map(<[u32]>::to_vec);
        let schema = if levels.iter().all(Option::is_none) {
            Arc::clone(dataset.schema())
        } else {
            schema.into()
        };
        let n_targets = dataset.outcomes().target.columns().len();
        Ok(Self {
            n_targets,
            rows,
            sample,
            schema,
            features,
            levels,
            monotonic: params.monotonic_cst.clone(),
        })
    }

    /// The number of features that trees can draw.
    pub fn n_features(&self) -> usize {
        self.features.len()
    }

    pub fn training_set<'a>(&'a self, dataset: &'a Dataset) -> TrainingSet<'a> {
        let response = match &dataset.outcomes().target {
            Target::Values(values) => Response::Values(values),
            &Target::Several { ref values, n_targets } => Response::Several { values, n_targets },
            Target::Classes { .. } => Response::Classes {
                labels: self.sample.labels(),
                n_classes: self.sample.classes().len(),
            },
        };
        TrainingSet {
            dataset,
            rows: self.sample.rows(),
            response,
            weights: self.sample.weights().multiples(),
            features: &self.features,
            levels: &self.levels,
            monotonic: &self.monotonic,
        }
    }

    /// Grows the trees whose indices are in `trees`, and returns them for each of `models`.
    ///
    /// The models must share their growth. Each tree is grown once, as far as any of them needs,
    /// and then cut short and pruned for each. A model gets no tree beyond its own number of trees.
    /// A step of progress is one tree of one model.
    pub fn grow(
        &self,
        dataset: &Dataset,
        models: &[&Params],
        trees: Range<usize>,
        monitor: &Monitor,
    ) -> Result<Vec<Vec<Tree>>> {
        const REMEDY: &str = "lower n_estimators or max_depth, or raise min_samples_leaf";
        let n_rows = self.sample.rows().len();
        let tree_params = |params: &Params| params.tree_params(n_rows, self.features.len());
        let (training, shared) = (self.training_set(dataset), tree_params(models[0]));
        let scratch_bytes = Grower::scratch_bytes(&training, shared.max_features)
            * parallel::n_threads().min(trees.len());
        ensure_memory(scratch_bytes, "use fewer rows, or lower n_jobs")?;

        let n_trees = trees.len() * models.len();
        ensure_memory(n_trees * size_of::<Tree>(), REMEDY)?;
        let mut forests: Vec<_> = models
            .iter()
            .map(|params| Vec::with_capacity(trees.len().min(params.n_trees())))
            .collect();
        let estimated = AtomicBool::new(false);
        let grown =
            parallel::map_with(trees.clone(), <(Grower, Bag)>::default, |(grower, bag), tree| {
                let members = || models.iter().filter(|params| tree < params.n_trees());
                let rules: Vec<_> = members().map(|params| tree_params(params).stopping).collect();
                let Some(stopping) = rules.iter().copied().reduce(StoppingRule::union) else {
                    return Ok(Vec::new());
                };
                self.sample.draw(tree, bag);
                grower.has_spare_threads = trees.len() < parallel::n_threads();
                let (params, rng) =
                    (TreeParams { stopping, ..shared }, self.sample.growth_rng(tree));
                let mut cuts = grower.grow(&training, &params, bag.draw(), rng, &rules, monitor)?;
                #[cfg(test)]
                N_TREES_GROWN.set(N_TREES_GROWN.get() + 1);
                for (cut, params) in cuts.iter_mut().zip(members()) {
                    if !self.monotonic.is_empty() {
                        cut.make_monotonic(&self.monotonic);
                    }
                    if let Some(pruning) = params.pruning() {
                        *cut = cut.pruned(pruning, params.criterion);
                    }
                }
                // The first tree to finish shows how much memory they will all take.
                if !estimated.swap(true, Relaxed) {
                    let bytes: usize = cuts.iter().map(Tree::size_in_bytes).sum();
                    let bytes = (bytes + bytes / 4).saturating_mul(trees.len());
                    ensure_memory_for_trees(n_trees, bytes, REMEDY)?;
                }
                monitor.advance(cuts.len());
                Ok(cuts)
            })?;
        for (tree, cuts) in trees.zip(grown) {
            let members =
                forests.iter_mut().zip(models).filter(|(_, params)| tree < params.n_trees());
            members.zip(cuts).for_each(|((forest, _), cut)| forest.push(cut));
        }
        Ok(forests)
    }

    pub fn rows(&self) -> Option<&[u32]> {
        self.rows.as_deref()
    }

    pub fn output(&self, params: &Params) -> Output {
        match Task::of_criterion(params.criterion) {
            _ if self.n_targets > 1 => Output::Several(self.n_targets),
            Task::Regression => Output::Value,
            Task::Classification => Output::Classes {
                codes: self.sample.classes().to_vec(),
                voting: params.ensemble.bagging().voting,
            },
        }
    }

    /// Checks that a model which calibrates will have out-of-bag rows to do it on.
    pub fn ensure_can_calibrate(&self, params: &Params) -> Result<()> {
        // Class weights alone leave rows out too, but never those of the heaviest class.
        let (bagging, n_rows) = (params.ensemble.bagging(), self.sample.rows().len());
        let draws_fewer =
            bagging.max_samples.is_some_and(|size| size.of(n_rows, f64::floor) < n_rows);
        ensure!(
            !bagging.calibrate
                || ((bagging.bootstrap || draws_fewer) && self.sample.leaves_rows_out()),
            "calibrate=True needs rows of each class that some trees do not draw, but this draw leaves none out; \
             it takes bootstrap=True or a max_samples below the number of rows, and more than one row or group"
        );
        Ok(())
    }

    /// Checks, as far as a forest shows it, that its trees are this model's and these rows'.
    pub fn ensure_grew(&self, forest: &Forest, params: &Params) -> Result<()> {
        ensure!(
            forest.output == self.output(params)
                && forest.schema == self.schema
                && forest.blend.is_none(),
            "the forest was fitted on other rows"
        );
        let n_trees = forest.trees.len();
        ensure!((1..=params.n_trees()).contains(&n_trees), "the model has no trees 0..{n_trees}");
        Ok(())
    }

    pub fn forest(&self, params: &Params, trees: Vec<Tree>) -> Forest {
        Forest::new(
            Arc::clone(&self.schema),
            self.output(params),
            self.sample.weights().unit,
            trees,
        )
    }
}

impl Forest {
    /// Grows a range of the model's trees on `rows`, or on every row. Ranges can be grown apart and
    /// joined by [`Self::concat`]. They are never calibrated, which takes all the trees. A step of progress is a tree.
    pub fn fit(
        dataset: &Dataset,
        rows: Option<&[u32]>,
        params: &Params,
        trees: Range<usize>,
        monitor: &Monitor,
    ) -> Result<Self> {
        ensure!(
            !trees.is_empty() && trees.end <= params.n_trees(),
            "the model has no trees {trees:?}"
        );
        let fitter = Fitter::new(dataset, rows, params)?;
        fitter.ensure_can_calibrate(params)?;
        let trees = fitter.grow(dataset, &[params], trees, monitor)?.swap_remove(0);
        Ok(fitter.forest(params, trees))
    }
}
