//! The search in a sparse table, for nodes of any size and for both splitters.
//!
//! A feature costs only its entries in the node. The rows that have its common rank are never
//! visited: their sums are the node's less those of the entries.

use fearless_simd::prelude::*;

use super::Found;
use super::entries::NodeEntries;
use super::pair::PairSearch;
use super::random::{cut_rng, position_at, threshold_at};
use super::targets::NodeTargets;
use super::workspace::Workspace;
use crate::Result;
use crate::buffer::Buffer;
use crate::data::{ANY_SIZE, Entry, Feature, Key, RankLists};
use crate::grow::criterion::{Channels, FORBIDDEN, Gain, Part, with_gain};
use crate::grow::input::{Response, TreeContext};
use crate::grow::node::{MISSING_RIGHT, PendingNode};
use crate::grow::params::Splitter;
use crate::grow::rows::COUNT_BITS;
use crate::lanes::{MAX_LANES, load, splat};
use crate::rng::Rng;

/// The index of the entry that stands for all the rows with the common rank.
const REST: u32 = u32::MAX;

// A side's sums are its weight, its number of rows, and then one for each channel.
const WEIGHT: usize = 0;
const COUNT: usize = 1;
const CHANNELS: usize = 2;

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
    /// The index in a side's sums of each class that the node has.
    sum_of_class: Vec<usize>,
    /// The sums of the node, of the rest, and of the rows left of the current cut.
    whole: Vec<f64>,
    rest: Vec<f64>,
    left: Vec<f64>,
    scorer: Scorer,
    ranks: Buffer<i32>,
    positions: Vec<u64>,
}

/// Collects cuts until they fill a vector, and keeps the first of the best.
#[derive(Debug, Default)]
struct Scorer {
    /// A vector for each of a side's sums.
    lefts: Buffer<f64>,
    waiting: [SparseCut; MAX_LANES],
    n_waiting: usize,
    best: SparseCut,
    gain: f64,
}

impl SparseSearch {
    pub fn start_tree(&mut self, context: &TreeContext<'_>) {
        let dataset = context.training.dataset;
        self.node_entries.start_tree(dataset.n_rows(), dataset.schema().len());
        if let Response::Classes { n_classes, .. } = context.training.response {
            self.sum_of_class.resize(n_classes, 0);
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
            let draws = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, 256);
            n_drawn = draws.end;
            workspace.features.draw(draws.clone(), &mut rng);
            for draw in draws {
                let feature = workspace.features.drawn(draw..draw + 1)[0];
                let n_listed = self.node_entries.read(lists, feature as usize, &mut self.entries);
                if n_listed > 0 {
                    cut_draws = if is_pair { cut_rng(rng) } else { cut_draws };
                    let len = self.complete(workspace, context, lists, node, feature, n_listed);
                    self.offer_cuts(simd, workspace, context, node, (feature, len), &mut cut_draws);
                }
            }
            if n_drawn >= wanted {
                self.scorer.score(simd, &workspace.targets, &self.whole);
            }
        }
        workspace.features.put_back(n_drawn);
        self.scorer.score(simd, &workspace.targets, &self.whole);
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
            split.decrease =
                workspace.targets.node.decrease(context.params.criterion, self.scorer.gain);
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
        self.entries.resize(self.entries.len().max(node.n_rows() + 1), Entry::default());
        self.whole.clear();
        self.whole.extend([targets.node.totals.weight, targets.node.totals.n_rows]);
        if targets.channels() == Channels::Target {
            self.whole.push(targets.node.sum);
        } else {
            let tags = rows.tags_from(node.start as usize);
            for run in &targets.runs {
                self.sum_of_class[(tags[run.start] >> COUNT_BITS) as usize] = self.whole.len();
                self.whole.push(run.weight);
            }
        }
        self.left.resize(self.whole.len(), 0.0);
        self.scorer.lefts.grow_to(self.whole.len() * MAX_LANES);
        (self.scorer.gain, self.scorer.n_waiting) = (FORBIDDEN, 0);
    }

    /// Adds an entry for the rest to a feature's `n_listed` entries, and orders any levels. Returns
    /// the number of entries.
    #[inline(always)]
    fn complete(
        &mut self,
        workspace: &mut Workspace,
        context: &TreeContext<'_>,
        lists: &RankLists,
        node: PendingNode,
        feature: u32,
        n_listed: usize,
    ) -> usize {
        let (entries, common) = (&mut self.entries[..], lists.common(feature as usize));
        let len = n_listed + usize::from(n_listed < node.n_rows());
        if len > n_listed {
            let mut at = n_listed;
            while at > 0 && entries[at - 1].rank > common {
                entries[at] = entries[at - 1];
                at -= 1;
            }
            entries[at] = Entry { rank: common, index: REST };
        }
        if context.training.levels[feature as usize].is_some() {
            let Workspace { rows, levels, .. } = workspace;
            levels.refresh(context, feature, rows, node.range());
            entries[..len]
                .iter_mut()
                .for_each(|entry| entry.rank = levels.position(feature, entry.rank));
            entries[..len].sort_unstable_by_key(|entry| entry.rank);
        }
        len
    }

    /// Offers the scorer every cut between a feature's first `len` entries, or one drawn cut.
    #[inline(always)]
    fn offer_cuts<S: Simd>(
        &mut self,
        simd: S,
        workspace: &Workspace,
        context: &TreeContext<'_>,
        node: PendingNode,
        (feature, len): (u32, usize),
        cut_draws: &mut Rng,
    ) {
        let Self { entries, sum_of_class, whole, rest, left, scorer, .. } = self;
        let (entries, targets) = (&entries[..len], &workspace.targets);
        if entries[0].rank == entries[len - 1].rank {
            return;
        }
        let (tags, is_regression) =
            (workspace.rows.tags_from(node.start as usize), targets.channels() == Channels::Target);
        let add = |sums: &mut [f64], row: usize, sign: f64| {
            let weight = targets.weights[row];
            let (channel, sum) = match is_regression {
                true => (CHANNELS, targets.sums[row]),
                false => (sum_of_class[(tags[row] >> COUNT_BITS) as usize], weight),
            };
            sums[WEIGHT] += sign * weight;
            sums[COUNT] += sign;
            sums[channel] += sign * sum;
        };
        rest.clone_from(whole);
        for entry in entries.iter().filter(|entry| entry.index != REST) {
            add(rest, entry.index as usize, -1.0);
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
            left.fill(0.0);
            for (at, &Entry { rank, index }) in entries.iter().enumerate() {
                match index {
                    REST => left.iter_mut().zip(&*rest).for_each(|(left, rest)| *left += rest),
                    row => add(left, row as usize, 1.0),
                }
                let is_cut = entries
                    .get(at + 1)
                    .map_or(missing_right == Some(true), |next| next.rank != rank);
                if is_cut && drawn.is_none_or(|drawn| drawn == rank) {
                    let cut =
                        SparseCut { feature, last_left: rank, missing_right, drawn_threshold };
                    scorer.offer(simd, targets, whole, left, cut);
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
        whole: &[f64],
        left: &[f64],
        cut: SparseCut,
    ) {
        let lane = self.n_waiting % S::f64s::LEN;
        for (vector, &sum) in self.lefts.chunks_exact_mut(S::f64s::LEN).zip(left) {
            vector[lane] = sum;
        }
        (self.waiting[lane], self.n_waiting) = (cut, lane + 1);
        if self.n_waiting == S::f64s::LEN {
            self.score(simd, targets, whole);
        }
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, targets: &NodeTargets, whole: &[f64]) {
        if self.n_waiting == 0 {
            return;
        }
        let (node, lanes) = (&targets.node, S::f64s::LEN);
        let weight = Part::of(simd, load(simd, &self.lefts, WEIGHT * lanes), whole[WEIGHT]);
        let gains = with_gain!(targets.criterion, node.n_classes, (gain, channels) => {
            let (first, mut terms) = (CHANNELS + usize::from(channels == Channels::SecondClass), splat(simd, 0.0));
            for (left, &whole) in self.lefts[first * lanes..].chunks_exact(lanes).zip(&whole[first..]) {
                terms += gain.term(simd, Part::of(simd, load(simd, left, 0), whole), weight);
            }
            gain.of_terms(terms, weight)
        });
        let gains = node.totals.if_allowed(
            simd,
            gains,
            weight.left,
            load(simd, &self.lefts, COUNT * lanes),
        );
        for (&gain, &cut) in
            gains.as_slice().iter().zip(&self.waiting[..std::mem::take(&mut self.n_waiting)])
        {
            if gain > self.gain {
                (self.gain, self.best) = (gain, cut);
            }
        }
    }
}
