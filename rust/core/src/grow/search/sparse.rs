//! The search in a sparse table, for nodes of any size and for both splitters.
//!
//! A feature costs only its entries in the node. The rows that have its common rank are never
//! visited: their sums are the node's less those of the entries.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Found;
use super::constraints::LaneConstraints;
use super::entries::NodeEntries;
use super::pair::PairSearch;
use super::random::{cut_rng, position_at, threshold_at};
use super::targets::NodeTargets;
use super::workspace::Workspace;
use crate::Result;
use crate::buffer::Buffer;
use crate::data::{ANY_SIZE, Entry, Feature, Key, RankLists};
use crate::grow::criterion::{FORBIDDEN, Gain, Part, with_gain};
use crate::grow::input::{Response, TreeContext};
use crate::grow::node::{MISSING_RIGHT, PendingNode};
use crate::grow::params::Splitter;
use crate::grow::rows::COUNT_BITS;
use crate::lanes::{MAX_LANES, load, splat};
use crate::rng::Rng;

/// The index of the entry that stands for all the rows with the common rank.
const REST: u32 = u32::MAX;

/// The sums over some rows that every criterion has. Those of the classes are kept apart.
#[derive(Clone, Copy, Debug, Default)]
struct Side {
    weight: f64,
    n_rows: f64,
    sum: f64,
}

/// This many features are drawn at a time.
const BATCH: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
struct SparseCut {
    feature: u32,
    last_left: u32,
    missing_right: Option<bool>,
    drawn_threshold: Key,
}

#[derive(Debug, Default)]
pub struct SparseSearch {
    node_entries: NodeEntries,
    /// One feature's entries in the node, in order, with one for the rest if there are other rows.
    entries: Vec<Entry>,
    /// The index among the node's runs of each class that it has.
    run_of_class: Vec<usize>,
    /// Each run's weight, or each further target's sum, in the rest and left of the current cut.
    rest: Vec<f64>,
    left: Vec<f64>,
    scorer: Scorer,
    candidates: Vec<u32>,
    ranks: Buffer<i32>,
    positions: Vec<u64>,
}

/// Collects cuts until they fill a vector, and keeps the first of the best.
#[derive(Debug, Default)]
struct Scorer {
    sides: [Side; MAX_LANES],
    /// A vector for each of the node's runs, or for each target after the first.
    lefts: Buffer<f64>,
    waiting: [SparseCut; MAX_LANES],
    n_waiting: usize,
    best: SparseCut,
    gain: f64,
}

impl SparseSearch {
    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        self.node_entries.start_tree(context.training.dataset, &context.drawn.rows);
        if let Response::Classes { n_classes, .. } = context.training.response {
            self.run_of_class.resize(n_classes, 0);
        }
    }

    /// Draws features as every search does, and splits the node at their best cut.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        workspace: &mut Workspace,
        context: &TreeContext<'_>,
        lists: &RankLists,
        node: PendingNode,
        found: &mut Vec<Found>,
    ) -> Result<()> {
        let (range, len) = (node.range(), node.n_rows().next_multiple_of(MAX_LANES));
        let ids = workspace.rows.ids(range.clone()).ids();
        // Without this test, a node of equal rows would draw nearly every feature.
        if ids.iter().all(|&row| lists.row(row) == lists.row(ids[0]))
            || !workspace.targets.prepare::<S, ANY_SIZE>(
                simd,
                context,
                &mut workspace.rows,
                range.clone(),
                len,
            )
        {
            return Ok(());
        }
        let is_pair = node.n_rows() == 2 && PairSearch::suits(context);
        let wanted = if is_pair { 1 } else { context.params.max_features };
        self.start_node(workspace, lists, node, wanted);
        let (mut rng, mut cut_draws, mut n_drawn) = (node.rng, cut_rng(node.rng), 0);
        while self.node_entries.may_have_more()
            && (n_drawn < wanted
                || (self.scorer.gain == FORBIDDEN && n_drawn < workspace.features.count()))
        {
            context.monitor.check()?;
            let is_retry = n_drawn >= wanted;
            if workspace.features.takes_all()
                && self.node_entries.list_features(&mut self.candidates)
            {
                n_drawn = workspace.features.count();
            } else {
                // Drawing too many does no harm, unless the cut's share depends on their number.
                let n_more = match is_retry {
                    false => wanted - n_drawn,
                    true if is_pair && context.params.splitter == Splitter::Random => 1,
                    true => (n_drawn / 2 + 8).min(workspace.features.count() - n_drawn),
                };
                let draws = n_drawn..n_drawn + n_more.min(BATCH);
                n_drawn = draws.end;
                workspace.features.draw(draws.clone(), &mut rng);
                self.node_entries.screen(
                    lists,
                    workspace.features.drawn(draws),
                    &mut self.candidates,
                );
            }
            for candidate in 0..self.candidates.len() {
                let feature = self.candidates[candidate];
                let n_listed =
                    self.node_entries.read(lists, feature as usize, &mut self.entries[1..]);
                if n_listed > 0 {
                    cut_draws = if is_pair { cut_rng(rng) } else { cut_draws };
                    let listed = self.complete(workspace, context, lists, node, feature, n_listed);
                    self.offer_cuts(
                        simd,
                        workspace,
                        context,
                        node,
                        (feature, listed),
                        &mut cut_draws,
                    );
                }
                if is_retry {
                    self.scorer.score(simd, &workspace.targets);
                    if self.scorer.gain > FORBIDDEN {
                        break;
                    }
                }
            }
            if n_drawn >= wanted {
                self.scorer.score(simd, &workspace.targets);
            }
        }
        workspace.features.put_back(n_drawn);
        self.scorer.score(simd, &workspace.targets);
        if self.scorer.gain == FORBIDDEN {
            return Ok(());
        }

        let SparseCut { feature, last_left, missing_right, drawn_threshold } = self.scorer.best;
        let rank_of = |rank: u32| match workspace.levels.position(feature, rank) {
            0 if missing_right == Some(true) => MISSING_RIGHT,
            position => position as i32,
        };
        self.ranks.grow_to(len);
        self.ranks[..len].fill(rank_of(lists.common(feature as usize)));
        let n_listed = self.node_entries.read(lists, feature as usize, &mut self.entries);
        for &Entry { rank, index } in &self.entries[..n_listed] {
            self.ranks[index as usize] = rank_of(rank);
        }
        let sides =
            workspace.rows.partition::<S, ANY_SIZE>(simd, range, &self.ranks, last_left as i32);
        let mut split = workspace.describe(context, node, feature, missing_right, sides);
        split.drawn_threshold = drawn_threshold;
        if context.needs_decrease {
            split.decrease = workspace.targets.node.decrease(context, self.scorer.gain);
        }
        found.push((node, split));
        Ok(())
    }

    #[inline(always)]
    fn start_node(
        &mut self,
        workspace: &Workspace,
        lists: &RankLists,
        node: PendingNode,
        wanted: usize,
    ) {
        let Workspace { rows, targets, .. } = workspace;
        self.node_entries.start_node(lists, rows.ids(node.range()).ids(), wanted);
        self.entries.resize(self.entries.len().max(node.n_rows() + 2), Entry::default());
        let tags = rows.tags_from(node.start as usize);
        for (index, run) in targets.runs.iter().enumerate() {
            self.run_of_class[(tags[run.start] >> COUNT_BITS) as usize] = index;
        }
        let n_channels = targets.runs.len() + targets.n_targets() - 1;
        self.left.resize(n_channels, 0.0);
        self.rest.resize(n_channels, 0.0);
        self.scorer.lefts.grow_to(n_channels * MAX_LANES);
        (self.scorer.gain, self.scorer.n_waiting) = (FORBIDDEN, 0);
    }

    /// Adds an entry for the rest to a feature's `n_listed` entries, which start at index 1, and
    /// orders any levels. Returns where the entries then are.
    #[inline(always)]
    fn complete(
        &mut self,
        workspace: &mut Workspace,
        context: &TreeContext<'_>,
        lists: &RankLists,
        node: PendingNode,
        feature: u32,
        n_listed: usize,
    ) -> Range<usize> {
        let (entries, common) = (&mut self.entries[..=n_listed], lists.common(feature as usize));
        let first = usize::from(n_listed == node.n_rows());
        if first == 0 {
            let mut at = 0;
            while at < n_listed && entries[at + 1].rank < common {
                entries[at] = entries[at + 1];
                at += 1;
            }
            entries[at] = Entry { rank: common, index: REST };
        }
        if context.training.levels[feature as usize].is_some() {
            let (Workspace { rows, levels, .. }, entries) = (workspace, &mut entries[first..]);
            levels.refresh(context, feature, rows, node.range());
            entries.iter_mut().for_each(|entry| entry.rank = levels.position(feature, entry.rank));
            entries.sort_unstable_by_key(|entry| entry.rank);
        }
        first..n_listed + 1
    }

    /// Offers the scorer every cut between a feature's `listed` entries, or one drawn cut.
    #[inline(always)]
    fn offer_cuts<S: Simd>(
        &mut self,
        simd: S,
        workspace: &Workspace,
        context: &TreeContext<'_>,
        node: PendingNode,
        (feature, listed): (u32, Range<usize>),
        cut_draws: &mut Rng,
    ) {
        let Self { entries, run_of_class, rest, left, scorer, .. } = self;
        let (entries, targets) = (&entries[listed], &workspace.targets);
        let len = entries.len();
        if entries[0].rank == entries[len - 1].rank {
            return;
        }
        let tags = workspace.rows.tags_from(node.start as usize);
        let (weights, sums, rest, left) =
            (&targets.weights[..], &targets.sums[..], &mut rest[..], &mut left[..]);
        let add = |side: &mut Side, by_run: &mut [f64], row: usize, sign: f64| {
            let weight = sign * weights[row];
            (side.weight, side.n_rows) = (side.weight + weight, side.n_rows + sign);
            if targets.runs.is_empty() {
                side.sum += sign * sums[row];
                (1..)
                    .zip(by_run)
                    .for_each(|(target, sum)| *sum += sign * targets.of_target(target).0[row]);
            } else {
                by_run[run_of_class[(tags[row] >> COUNT_BITS) as usize]] += weight;
            }
        };
        let totals = &targets.node.totals;
        let mut rest_side =
            Side { weight: totals.weight, n_rows: totals.n_rows, sum: targets.node.sum };
        (1..targets.n_targets()).for_each(|target| rest[target - 1] = targets.of_target(target).1);
        rest.iter_mut().zip(&targets.runs).for_each(|(rest, run)| *rest = run.weight);
        for entry in entries.iter().filter(|entry| entry.index != REST) {
            add(&mut rest_side, rest, entry.index as usize, -1.0);
        }

        let has_missing = context.training.dataset.has_missing(feature as usize);
        let n_missing =
            if has_missing { entries.partition_point(|entry| entry.rank == 0) } else { 0 };
        let (mut drawn, mut drawn_threshold) = (None, 0);
        if context.params.splitter == Splitter::Random {
            let present = &entries[n_missing..];
            let span = [present[0].rank, entries[len - 1].rank].map(u32::cast_signed);
            let (dataset, share) = (context.training.dataset, cut_draws.next_u64());
            drawn_threshold = threshold_at(dataset, feature, span, share);
            drawn = Some(match dataset.schema()[feature as usize] {
                Feature::Ordered(_) => {
                    let is_left = |entry: &Entry| {
                        dataset.key_of_rank(feature as usize, entry.rank) <= drawn_threshold
                    };
                    present[present.partition_point(is_left) - 1].rank
                }
                Feature::Categorical(_) => {
                    let ranks: Vec<_> = present.iter().map(|entry| entry.rank as i32).collect();
                    position_at(&ranks, span, share, &mut self.positions) as u32
                }
            });
        }
        // Missing rows are tried on the right first, so that a tie sends them there.
        let sides: &[_] = if n_missing > 0 { &[Some(true), Some(false)] } else { &[None] };
        for &missing_right in sides {
            let entries = &entries[if missing_right == Some(true) { n_missing } else { 0 }..];
            let mut side = Side::default();
            left.fill(0.0);
            for (at, &Entry { rank, index }) in entries.iter().enumerate() {
                match index {
                    REST => {
                        left.iter_mut().zip(&*rest).for_each(|(left, rest)| *left += rest);
                        side.weight += rest_side.weight;
                        side.n_rows += rest_side.n_rows;
                        side.sum += rest_side.sum;
                    }
                    row => add(&mut side, left, row as usize, 1.0),
                }
                let is_cut = entries
                    .get(at + 1)
                    .map_or(missing_right == Some(true), |next| next.rank != rank);
                // Only the first pass parts the missing rows from all others.
                let is_repeat = rank == 0 && missing_right == Some(false);
                if is_cut && !is_repeat && drawn.is_none_or(|drawn| drawn == rank) {
                    let cut =
                        SparseCut { feature, last_left: rank, missing_right, drawn_threshold };
                    scorer.offer(simd, targets, side, left, cut);
                }
            }
        }
    }
}

impl Scorer {
    #[inline(always)]
    fn offer<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        side: Side,
        by_run: &[f64],
        cut: SparseCut,
    ) {
        let lane = self.n_waiting % S::f64s::LEN;
        for (vector, &sum) in self.lefts.chunks_exact_mut(S::f64s::LEN).zip(by_run) {
            vector[lane] = sum;
        }
        (self.sides[lane], self.waiting[lane], self.n_waiting) = (side, cut, lane + 1);
        if self.n_waiting == S::f64s::LEN {
            self.score(simd, targets);
        }
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, targets: &NodeTargets) {
        if self.n_waiting == 0 {
            return;
        }
        let (node, sides) = (&targets.node, &self.sides);
        let weight =
            Part::of(simd, S::f64s::from_fn(simd, |lane| sides[lane].weight), node.totals.weight);
        let mut sum = S::f64s::from_fn(simd, |lane| sides[lane].sum);
        let gains = with_gain!(targets.criterion, node.n_classes, (gain, channels) => {
            let mut terms = splat(simd, 0.0);
            if channels == Channels::Target {
                terms = gain.term(simd, Part::of(simd, sum, node.sum), weight);
                for target in 1..targets.n_targets() {
                    let left = load(simd, &self.lefts, (target - 1) * S::f64s::LEN);
                    terms += gain.term(simd, Part::of(simd, left, targets.of_target(target).1), weight);
                }
            }
            let runs = self.lefts.chunks_exact(S::f64s::LEN).zip(&targets.runs);
            for (left, run) in runs.skip(usize::from(channels == Channels::SecondClass)) {
                sum = load(simd, left, 0);
                terms += gain.term(simd, Part::of(simd, sum, run.weight), weight);
            }
            gain.of_terms(terms, weight)
        });
        let n_rows = S::f64s::from_fn(simd, |lane| sides[lane].n_rows);
        let mut gains = node.totals.if_allowed(simd, gains, weight.left, n_rows);
        if targets.constraints.are_any() {
            let of_lane = |lane: usize| targets.constraint_on(self.waiting[lane].feature);
            let constraints = LaneConstraints::new(simd, targets.constrained_totals(simd), of_lane);
            gains = constraints.allow(sum, weight.left).select(gains, splat(simd, FORBIDDEN));
        }
        let waiting = &self.waiting[..std::mem::take(&mut self.n_waiting)];
        if gains.simd_gt(self.gain).any_true() {
            for (&gain, &cut) in gains.as_slice().iter().zip(waiting) {
                if gain > self.gain {
                    (self.gain, self.best) = (gain, cut);
                }
            }
        }
    }
}
