//! The search in small nodes, which are most nodes.
//!
//! One such node is too little work to keep a processor busy, so a *round* of nodes of about one
//! size is searched together. Each drawn feature that varies within its node takes one lane of a
//! [`Scanner`]. A node is padded with copies of its first row that weigh nothing.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use super::Found;
use super::constraints::{Constraint, Constraints};
use super::rounding::Rounded;
use super::scan::{
    LaneCuts, Lanes, NodeTable, ROUND_ROWS, RoundTargets, Scanner, channels_of_tree,
};
use super::sort::MAX_LEN;
use super::workspace::{MAX_BATCH, Workspace};
use crate::Result;
use crate::buffer::Buffer;
use crate::grow::criterion::{Channels, FORBIDDEN};
use crate::grow::input::{DenseContext, Response};
use crate::grow::levels::LevelOrders;
use crate::grow::node::{MISSING_RIGHT, PendingNode};
use crate::grow::rows::{COUNT_BITS, COUNT_MASK, NodeRows};
use crate::lanes::{MAX_LANES, load, set_bits, splat, store, to_floats};

/// The most rows in a small node.
pub const SMALL: usize = MAX_LEN;

const _: () = assert!(SMALL <= crate::grow::rows::MOST_PADDING);

/// The most nodes of up to `n_rows` that one round can take.
pub const fn round_size(n_rows: usize) -> usize {
    let n_nodes = ROUND_ROWS / n_rows.next_multiple_of(MAX_LANES) - 1;
    if n_nodes < 32 { n_nodes } else { 32 }
}

/// The search for one node's cut among some of its draws.
#[derive(Clone, Copy, Debug, Default)]
struct Attempt {
    node: PendingNode,
    table: NodeTable,
    /// The draws before these allowed no cut. If there were any, the first cut found now is taken.
    n_failed: usize,
    /// This then has every bit but the sign, which turns a gain into one that none can beat.
    takes_first: i64,
    to_beat: i64,
    n_drawn: usize,
    /// The bits of the best gain so far, which are negative if there is none.
    gain: i64,
    /// The lane with the best cut, while that is one of the latest scan's.
    lane: usize,
    feature: u32,
    last_left: i32,
    missing_right: Option<bool>,
}

#[derive(Debug, Default)]
pub struct SmallSearch {
    /// A key has to hold a rank and a row's index, so a table of very many ranks lowers this.
    pub max_rows: usize,
    /// The number of rows to which the round's nodes are padded for sorting, and for reading.
    len: usize,
    stride: usize,
    attempts: Vec<Attempt>,
    targets: RoundTargets,
    /// The attempt and the feature in each lane that waits for a scan, and their ranks.
    lanes: [(u32, u32); MAX_LANES],
    ranks: Buffer<i32>,
    /// The ranks of each node's best feature so far, placed as its targets are.
    best_ranks: Buffer<i32>,
    scanner: Scanner,
    cuts: LaneCuts,
    lane_constraints: Vec<Option<Constraint>>,
}

impl SmallSearch {
    pub fn start_tree(&mut self, context: &DenseContext<'_>) {
        let (dense, n_targets) = (context.dense, context.training.response.n_targets());
        let most_ranks = dense.most_ranks.next_power_of_two();
        // Features of few values fill so few buckets that the large search overtakes sooner.
        let faster_up_to = if most_ranks <= 32 { 48 } else { SMALL };
        self.max_rows = faster_up_to.min((1 << 31) / most_ranks as usize);
        self.scanner.start_tree(self.max_rows.next_power_of_two());
        self.targets.n_targets = n_targets;
        self.targets.weights.grow_to(ROUND_ROWS);
        self.targets.sums.grow_to(ROUND_ROWS * n_targets.max(1));
        self.targets.totals.grow_to(ROUND_ROWS.max(self.targets.totals_of(ROUND_ROWS).start));
        self.ranks.grow_to(MAX_LANES * SMALL);
        self.best_ranks.grow_to(ROUND_ROWS);
    }

    /// Splits a round of nodes that each have at most `SIZE` rows.
    #[inline(always)]
    pub fn split<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        workspace: &mut Workspace,
        context: &DenseContext<'_>,
        nodes: &[PendingNode],
        found: &mut Vec<Found>,
    ) -> Result<()> {
        let n_rows = nodes.iter().fold(0, |most, node| node.n_rows().max(most));
        self.len = if SIZE <= MAX_LANES { SIZE } else { n_rows.next_multiple_of(8) };
        let stride = if SIZE <= MAX_LANES { SIZE } else { self.len };
        let stride = stride.next_multiple_of(S::i32s::LEN);
        let n_read = stride.min(SIZE);
        self.stride = stride;
        self.attempts.clear();
        let (mut n_lanes, mut first) = (0, 0);
        for &node in nodes {
            workspace.rows.pad(simd, node.range(), n_read);
            if let Some(table) =
                self.prepare::<S, SIZE>(simd, context, &workspace.rows, node, first, n_read)
            {
                self.attempts.push(Attempt {
                    node,
                    table,
                    gain: FORBIDDEN.to_bits() as i64,
                    to_beat: -1,
                    ..Attempt::default()
                });
                let attempt = self.attempts.len() - 1;
                self.fill_lanes::<S, SIZE>(
                    simd,
                    workspace,
                    context,
                    attempt,
                    n_read,
                    &mut n_lanes,
                )?;
                first += stride;
            }
        }
        let mut n_done = 0;
        while n_done < self.attempts.len() {
            let Workspace { rows, levels, targets, .. } = workspace;
            self.scan(
                simd,
                context,
                (rows, &targets.constraints),
                levels,
                std::mem::take(&mut n_lanes),
            );
            for index in std::mem::replace(&mut n_done, self.attempts.len())..n_done {
                let attempt = &self.attempts[index];
                if attempt.gain >= 0 {
                    let &Attempt {
                        node, ref table, gain, feature, last_left, missing_right, ..
                    } = attempt;
                    let ranks = &self.best_ranks[table.first..][..stride];
                    let sides =
                        workspace.rows.partition::<S, SIZE>(simd, node.range(), ranks, last_left);
                    let mut split =
                        workspace.describe(context, node, feature, missing_right, sides);
                    if context.needs_decrease {
                        split.decrease = table.node.decrease(context, f64::from_bits(gain as u64));
                    }
                    found.push((node, split));
                } else if attempt.n_drawn < workspace.features.count() {
                    self.retry::<S, SIZE>(simd, workspace, context, index, n_read, &mut n_lanes)?;
                }
            }
        }
        Ok(())
    }

    /// Starts another attempt at a node whose draws so far allowed no cut.
    #[inline(never)]
    fn retry<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        workspace: &mut Workspace,
        context: &DenseContext<'_>,
        failed: usize,
        n_read: usize,
        n_lanes: &mut usize,
    ) -> Result<()> {
        crate::simd::run!(simd, simd => {
            let failed = self.attempts[failed];
            self.attempts.push(Attempt { n_failed: failed.n_drawn, takes_first: i64::MAX, ..failed });
            workspace.rows.pad(simd, failed.node.range(), n_read);
            let attempt = self.attempts.len() - 1;
            self.fill_lanes::<S, SIZE>(simd, workspace, context, attempt, n_read, n_lanes)
        })
    }

    /// Rounds the padded rows of a node into the targets from index `first` on, unless the target
    /// is constant.
    #[inline(always)]
    fn prepare<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        context: &DenseContext<'_>,
        rows: &NodeRows,
        node: PendingNode,
        first: usize,
        n_read: usize,
    ) -> Option<NodeTable> {
        let (n_rows, stride) = (node.n_rows().min(SIZE), n_read.max(S::i32s::LEN));
        let (tags, rows) = (&rows.tags_from(node.start as usize)[..stride], rows.padded(n_read));
        let own_totals = self.targets.totals_of(first);
        let RoundTargets { weights, sums, totals, .. } = &mut self.targets;
        let weights = &mut weights[first..][..stride];
        let node = Rounded::weigh(simd, context, (rows, tags), n_rows, weights);
        let mut table = NodeTable { node, first, n_channels: 1 };
        let node = &mut table.node;
        if let Response::Several { .. } = context.training.response {
            let (sums, totals) = ((&mut sums[first..], ROUND_ROWS), &mut totals[own_totals]);
            let node =
                node.round_several::<S, SIZE>(simd, context, (rows, weights), sums, totals)?;
            return Some(NodeTable { node, ..table });
        }
        let sums = &mut sums[first..][..stride];
        if let Response::Values(values) = context.training.response {
            return node
                .round_values::<S, SIZE>(
                    simd,
                    context.params.criterion,
                    values,
                    rows,
                    weights,
                    sums,
                )
                .then_some(table);
        }
        if channels_of_tree(context) == Channels::SecondClass {
            (node.sum, node.n_classes) = (weigh_second_class(simd, tags, weights, sums), 2);
        } else {
            let totals = &mut totals[first..][..stride];
            node.n_classes = number_classes(&tags[..n_rows], weights, sums, totals);
            table.n_channels = node.n_classes;
            if node.channels(context.params.criterion) == Channels::SecondClass {
                sums.iter_mut().for_each(|channel| *channel -= 1.0);
                (totals[0], table.n_channels) = (totals[1], 1);
            }
        }
        Some(table)
    }

    /// Draws an attempt's features, and gives a lane to each that varies among the padded rows.
    ///
    /// A first attempt draws `max_features`, and then one more at a time until some feature varies.
    /// A later one has to repeat the earlier draws, so it draws as many again.
    #[inline(always)]
    fn fill_lanes<S: Simd, const SIZE: usize>(
        &mut self,
        simd: S,
        workspace: &mut Workspace,
        context: &DenseContext<'_>,
        attempt: usize,
        n_read: usize,
        n_lanes: &mut usize,
    ) -> Result<()> {
        let Workspace { rows, levels, features, reader, targets, .. } = workspace;
        let Attempt { node, n_failed, .. } = self.attempts[attempt];
        let (dense, stride) = (context.dense, n_read.max(S::i32s::LEN));
        let wanted = context.params.max_features.max(2 * n_failed).min(features.count());
        let ranks = reader.open::<S, SIZE>(simd, dense, rows.padded(n_read), n_read, wanted);
        let (mut rng, mut n_drawn, mut any_varies) = (node.rng, n_failed, false);
        features.draw(0..n_failed, &mut rng);
        while n_drawn < wanted || (!any_varies && n_drawn < features.count()) {
            context.monitor.check()?;
            let draws = n_drawn..n_drawn + wanted.saturating_sub(n_drawn).clamp(1, MAX_BATCH);
            n_drawn = draws.end;
            features.draw(draws.clone(), &mut rng);
            dense.prefetch_columns(features.drawn(draws.clone()), n_read);
            for &feature in features.drawn(draws) {
                let lane = &mut self.ranks[*n_lanes * stride..][..stride];
                let (mut any, mut all) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, -1));
                ranks.read(
                    simd,
                    feature as usize,
                    #[inline(always)]
                    |at, ranks| {
                        store(ranks, lane, at);
                        (any, all) = (any | ranks, all & ranks);
                    },
                );
                let varies = (any.simd_ne(all) | any.simd_ne(any[0])).any_true();
                self.lanes[*n_lanes % MAX_LANES] = (attempt as u32, feature);
                *n_lanes += usize::from(varies);
                any_varies |= varies;
                if *n_lanes == MAX_LANES {
                    self.scan(
                        simd,
                        context,
                        (rows, &targets.constraints),
                        levels,
                        std::mem::take(n_lanes),
                    );
                }
            }
        }
        features.put_back(n_drawn);
        self.attempts[attempt].n_drawn = n_drawn;
        Ok(())
    }

    /// Scores the first `n_lanes`, and offers each one's best cut to its attempt.
    #[inline(never)]
    fn scan<S: Simd>(
        &mut self,
        simd: S,
        context: &DenseContext<'_>,
        (rows, constraints): (&NodeRows, &Constraints),
        levels: &mut LevelOrders,
        n_lanes: usize,
    ) {
        let Self {
            len,
            stride,
            attempts,
            targets,
            lanes,
            ranks,
            best_ranks,
            scanner,
            cuts,
            lane_constraints,
            ..
        } = self;
        let (training, len, stride) = (&context.training, *len, *stride);
        crate::simd::run!(simd, simd => {
            let groups = lanes[..n_lanes].chunks(S::i32s::LEN);
            for (lanes, ranks) in groups.zip(ranks.chunks_exact_mut(S::i32s::LEN * stride)) {
                let (mut may_miss, mut has_levels) = (0, 0);
                let mut tables = [&attempts[lanes[0].0 as usize].table; MAX_LANES];
                for (&(attempt, _), table) in lanes.iter().zip(&mut tables) {
                    *table = &attempts[attempt as usize].table;
                }
                if !training.dataset.is_plain() {
                    for (lane, &(_, feature)) in lanes.iter().enumerate() {
                        may_miss |= u64::from(training.dataset.has_missing(feature as usize)) << lane;
                        has_levels |= u64::from(training.levels[feature as usize].is_some()) << lane;
                    }
                }
                for lane in set_bits(has_levels) {
                    let (attempt, feature) = lanes[lane];
                    levels.refresh(context, feature, rows, attempts[attempt as usize].node.range());
                    levels.replace_keys(simd, feature, &mut ranks[lane * stride..][..stride]);
                }
                lane_constraints.clear();
                if constraints.are_any() {
                    lane_constraints.extend(lanes.iter().map(|&(attempt, feature)| {
                        let Attempt { node, table, .. } = &attempts[attempt as usize];
                        constraints.on(feature, node.start as usize, &table.node)
                    }));
                }
                let given = Lanes { ranks, stride, len, n_lanes: lanes.len(), tables: &tables, may_miss, constraints: lane_constraints };
                scanner.scan(simd, context, targets, &given, cuts);

                // Gains order as their bits do, and integers are chosen without a branch.
                for (lane, (&(attempt, _), gain)) in lanes.iter().zip(&cuts.gains).enumerate() {
                    let (attempt, gain) = (&mut attempts[attempt as usize], gain.to_bits() as i64);
                    attempt.lane = select_unpredictable(gain > attempt.to_beat, lane + 1, attempt.lane);
                    attempt.to_beat = attempt.to_beat.max(gain | attempt.takes_first);
                }
                for attempt in &mut attempts[lanes[0].0 as usize..=lanes[lanes.len() - 1].0 as usize] {
                    let Some(lane) = std::mem::take(&mut attempt.lane).checked_sub(1) else { continue };
                    attempt.gain = cuts.gains[lane].to_bits() as i64;
                    let missing_right = cuts.missing_right >> lane & 1 == 1;
                    attempt.missing_right = (cuts.has_missing >> lane & 1 == 1).then_some(missing_right);
                    (attempt.feature, attempt.last_left) = (lanes[lane].1, cuts.last_left[lane] as i32);
                    let missing = S::i32s::splat(simd, MISSING_RIGHT * i32::from(missing_right));
                    let copies = best_ranks[attempt.table.first..][..stride].chunks_exact_mut(S::i32s::LEN);
                    for (copy, ranks) in copies.zip(ranks[lane * stride..].chunks_exact(S::i32s::LEN)) {
                        let ranks: S::i32s = load(simd, ranks, 0);
                        store(ranks.simd_eq(0).select(missing, ranks), copy, 0);
                    }
                }
            }
        });
    }
}

/// Writes the weight of each row of class 1 to `sums`, and 0 for the others. Returns their total.
#[inline(always)]
fn weigh_second_class<S: Simd>(simd: S, tags: &[u32], weights: &[f64], sums: &mut [f64]) -> f64 {
    let (lanes, mut totals) = (S::u32s::LEN, [splat(simd, 0.0); 2]);
    let rows = tags.chunks_exact(lanes).zip(weights.chunks_exact(lanes));
    for ((tags, weights), sums) in rows.zip(sums.chunks_exact_mut(lanes)) {
        let classes = (load::<S, S::u32s>(simd, tags, 0) >> COUNT_BITS).cast_signed();
        for (half, total) in totals.iter_mut().enumerate() {
            let at = half * S::f64s::LEN;
            let sum = to_floats(simd, classes, half) * load::<S, S::f64s>(simd, weights, at);
            *total += sum;
            store(sum, sums, at);
        }
    }
    (totals[0] + totals[1]).reduce_sum()
}

/// Writes the index of each row's class among those in `tags` to `indices`, and the weight of each
/// class to `totals`. Returns the number of classes.
#[inline(always)]
fn number_classes(tags: &[u32], weights: &[f64], indices: &mut [f64], totals: &mut [f64]) -> usize {
    let (mut class, mut previous, mut so_far) = (0, tags[0], 0.0);
    for ((&tag, weight), index) in tags.iter().zip(weights).zip(indices) {
        class += usize::from(tag ^ previous > COUNT_MASK);
        (previous, so_far) = (tag, so_far + weight);
        (*index, totals[class]) = (f64::from(class as i32), so_far);
    }
    totals[..=class]
        .iter_mut()
        .fold(0.0, |before, total| std::mem::replace(total, *total - before));
    class + 1
}
