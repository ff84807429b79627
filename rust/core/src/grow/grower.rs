//! Grows one tree after another, from a bag to the stored tree.

use super::branch::BranchGrower;
use super::input::{Draw, DrawnRows, Response, TrainingSet, TreeContext};
use super::pack::Packer;
use super::params::{StoppingRule, TreeParams};
use super::search::NodeSplitter;
use super::shared::{MIN_SHARED_ROWS, grow_shared};
use crate::rng::Rng;
use crate::tree::Tree;
use crate::{Monitor, Result};

/// Grows one tree after another, reusing its memory.
#[derive(Debug, Default)]
pub(crate) struct Grower {
    /// Whether there are threads to spare, with which a large tree can be shared.
    pub has_spare_threads: bool,
    drawn: DrawnRows,
    branch: BranchGrower,
    packer: Packer,
}

impl Grower {
    /// Roughly the most memory that growing a tree takes.
    pub fn scratch_bytes(training: &TrainingSet<'_>, max_features: usize) -> usize {
        const PER_ROW: usize = 256;
        let histograms = match training.response {
            Response::Values(_) => 0,
            Response::Several { n_targets, .. } => {
                n_targets
                    * (40 * training.rows.len() + NodeSplitter::bytes_per_target(max_features))
            }
            Response::Classes { n_classes, .. } => {
                n_classes * NodeSplitter::bytes_per_class(max_features)
            }
        };
        training.rows.len() * PER_ROW + histograms
    }

    /// Grows a tree, and returns it cut back to each of `rules`. None of those may allow more than
    /// `params.stopping` does.
    pub fn grow(
        &mut self,
        training: &TrainingSet<'_>,
        params: &TreeParams,
        draw: Draw<'_>,
        rng: Rng,
        rules: &[StoppingRule],
        monitor: &Monitor,
    ) -> Result<Vec<Tree>> {
        let Self { has_spare_threads, drawn, branch, packer } = self;
        drawn.set(training, draw);
        let context = &TreeContext::new(*training, *params, drawn, rng, monitor);
        // With a budget of leaves, each split depends on all the others, and with constraints on those above it.
        let are_apart = params.max_leaves.is_none() && training.monotonic.is_empty();
        if *has_spare_threads && drawn.rows.len() > MIN_SHARED_ROWS && are_apart {
            let (mut rows, mut tags) = (drawn.rows.clone(), drawn.tags.clone());
            let levels = grow_shared(context, &mut rows, &mut tags, &mut branch.grown)?;
            return packer.pack(context, (&rows, &tags), &levels, &branch.grown, rules, true);
        }
        branch.splitter.start_tree(context);
        let root = branch.start(context, &drawn.rows, &drawn.tags, 0, context.root_rng());
        branch.grow(context, root)?;
        let rows = branch.splitter.rows();
        let rows = (rows.ids(root.range()).ids(), &rows.tags_from(0)[root.range()]);
        packer.pack(context, rows, branch.splitter.levels(), &branch.grown, rules, false)
    }
}
