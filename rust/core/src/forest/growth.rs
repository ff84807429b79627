//! A forest that knows how it was grown, and can grow further.

use std::sync::Arc;

use super::fit::Fitter;
use super::votes::{Scope, Votes};
use super::{Forest, OutOfBag, Params, Sample, TrainingData};
use crate::tree::Tree;
use crate::{Monitor, Result, ensure};

/// A model's trees, with the data, rows and parameters that they were grown from.
///
/// The trees are always the model's first, in order, so tree `i` was grown on bag `i` of the
/// [`Sample`]. A tree's randomness depends only on the seed and on `i`. A forest that is grown in
/// several steps therefore has the same bits as one that is grown at once.
pub struct Growth<'a> {
    data: TrainingData<'a>,
    fitter: Arc<Fitter>,
    params: Params,
    forest: Arc<Forest>,
    /// The out-of-bag votes of the trees that there were when they were last asked for.
    votes: Option<Votes>,
}

impl<'a> Growth<'a> {
    /// Grows all of a model's trees on `rows`, or on every row. A step of progress is a tree.
    pub fn fit(
        data: &TrainingData<'a>,
        rows: Option<&[u32]>,
        params: &Params,
        monitor: &Monitor,
    ) -> Result<Self> {
        let fitter = Arc::new(Fitter::new(data.dataset(), rows, params)?);
        fitter.ensure_can_calibrate(params)?;
        let forest = Arc::new(fitter.forest(params, Vec::new()));
        let mut growth = Self::from_parts(data, fitter, params, forest);
        growth.grow_to(params.n_trees(), monitor)?;
        Ok(growth)
    }

    /// Takes over `forest`, whose trees must be the model's first, as [`Forest::fit`] grew them on
    /// these rows. They may have been pruned since. If the model calibrates, that waits for the
    /// next [`Self::grow_to`], which need add no trees.
    pub fn resume(
        data: &TrainingData<'a>,
        rows: Option<&[u32]>,
        params: &Params,
        forest: Arc<Forest>,
    ) -> Result<Self> {
        let fitter = Fitter::new(data.dataset(), rows, params)?;
        fitter.ensure_grew(&forest, params)?;
        fitter.ensure_can_calibrate(params)?;
        let params = params.with_n_trees(forest.trees.len())?;
        Ok(Self::from_parts(data, Arc::new(fitter), &params, forest))
    }

    pub(crate) fn from_parts(
        data: &TrainingData<'a>,
        fitter: Arc<Fitter>,
        params: &Params,
        forest: Arc<Forest>,
    ) -> Self {
        Self { data: data.clone(), fitter, params: params.clone(), forest, votes: None }
    }

    /// Adds trees until there are `n_trees`, which may be more than the parameters first asked
    /// for. If this fails, the growth stays as it was. A step of progress is a new tree.
    pub fn grow_to(&mut self, n_trees: usize, monitor: &Monitor) -> Result<()> {
        let n_grown = self.forest.trees.len();
        ensure!(n_trees >= n_grown, "the forest already has {n_grown} trees");
        let params = self.params.with_n_trees(n_trees)?;
        let grown = self.fitter.grow(self.data.dataset(), &[&params], n_grown..n_trees, monitor)?;
        let grown: Vec<_> = grown.into_iter().flatten().collect();
        let mut calibration = None;
        if params.calibrates() {
            let votes = self.take_votes(&grown, monitor)?;
            calibration = Some(self.scope().calibration(&votes, monitor)?);
            self.votes = Some(votes);
        }
        let forest = Arc::make_mut(&mut self.forest);
        forest.trees.extend(grown);
        forest.calibration = calibration;
        self.params = params;
        Ok(())
    }

    /// Predicts each training row by the trees that did not draw it. Only the trees that were
    /// added since the last call are walked.
    ///
    /// Returns `None` if no tree can leave a row out, or if a training row is listed twice.
    pub fn out_of_bag(&mut self, monitor: &Monitor) -> Result<Option<OutOfBag>> {
        let votes = self.take_votes(&[], monitor)?;
        let mut figures = self.scope().out_of_bag(&votes);
        self.votes = Some(votes);
        if let (Some(figures), Some(calibration)) = (&mut figures, &self.forest.calibration) {
            calibration.apply_in_parallel(&mut figures.values, monitor)?;
        }
        Ok(figures)
    }

    fn scope(&self) -> Scope<'_> {
        let scope = Scope::new(&self.data, &self.fitter, &[], false).with_out_of_bag(true);
        if self.params.calibrates() { scope.with_calibration() } else { scope }
    }

    /// The votes of the forest's trees, and then of `next_trees`. They are taken out of the growth,
    /// so that a step which is cancelled midway leaves none behind.
    fn take_votes(&mut self, next_trees: &[Tree], monitor: &Monitor) -> Result<Votes> {
        let (earlier, scope) = (self.votes.take(), self.scope());
        let mut votes = earlier.map_or_else(|| scope.new_votes(&self.forest.output), Ok)?;
        for trees in [&self.forest.trees[votes.n_trees()..], next_trees] {
            scope.add(&mut [(&mut votes, trees)], monitor)?;
        }
        Ok(votes)
    }

    pub fn forest(&self) -> &Arc<Forest> {
        &self.forest
    }

    pub fn data(&self) -> &TrainingData<'a> {
        &self.data
    }

    /// The training rows as they were given, or `None` for all rows.
    pub fn rows(&self) -> Option<&[u32]> {
        self.fitter.rows()
    }

    /// The parameters with which one fit gives the trees that there are now.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The rows that the trees drew from, which can draw any tree's bag again.
    pub fn sample(&self) -> &Sample {
        &self.fitter.sample
    }
}
