//! Splits that keep each group whole. Exact balance is a packing problem, so they are greedy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::counts;
use super::folds::ensure_folds;
use super::holdout::ensure_both_sides;
use crate::limits::ensure_memory;
use crate::rng::Rng;
use crate::{Result, ensure};

/// Each row's fold. No fold is empty, and without strata their sizes differ by at most the
/// largest group's.
pub fn group_k_fold(
    groups: &[u32],
    strata: Option<&[u32]>,
    n_folds: usize,
    rng: Option<Rng>,
) -> Result<Vec<u32>> {
    let sizes = counts(groups)?;
    ensure_folds(n_folds, present(&sizes).count(), "groups")?;
    let mut fold_of_group = vec![0; sizes.len()];
    if let Some(strata) = strata {
        let makeup = Makeup::new(groups, &sizes, strata)?;
        let n_cells = makeup.totals.len().saturating_mul(n_folds);
        ensure_memory(n_cells.saturating_mul(size_of::<f64>()), "use fewer folds or strata")?;
        // The share of each stratum that each fold has so far, stratum by stratum.
        let mut held = vec![0.0; n_cells];
        let (mut loads, mut overlaps) = (vec![0; n_folds], vec![0.0; n_folds]);
        let bulk = |group| makeup.shares(group).map(|(_, share)| share).fold(0.0, f64::max);
        for group in largest_first(&sizes, bulk, rng) {
            // The group goes to the fold that holds least of its strata, which adds least to the
            // sum of squared shares. The smaller fold wins a tie, so empty folds fill first.
            overlaps.fill(0.0);
            for (stratum, share) in makeup.shares(group) {
                for (overlap, held) in overlaps.iter_mut().zip(&held[stratum * n_folds..]) {
                    *overlap += share * held;
                }
            }
            let fold = (0..n_folds)
                .min_by(|&a, &b| overlaps[a].total_cmp(&overlaps[b]).then(loads[a].cmp(&loads[b])))
                .expect("there are folds");
            for (stratum, share) in makeup.shares(group) {
                held[stratum * n_folds + fold] += share;
            }
            loads[fold] += sizes[group];
            fold_of_group[group] = fold as u32;
        }
    } else {
        let mut loads: BinaryHeap<_> = (0..n_folds as u32).map(|fold| Reverse((0, fold))).collect();
        for group in largest_first(&sizes, |group| f64::from(sizes[group]), rng) {
            let mut lightest = loads.peek_mut().expect("there are folds");
            let Reverse((load, fold)) = &mut *lightest;
            *load += sizes[group];
            fold_of_group[group] = *fold;
        }
    }
    Ok(groups.iter().map(|&group| fold_of_group[group as usize]).collect())
}

/// Marks the rows of some random groups with 1 and the others with 0. It aims for `n_drawn` rows
/// and for the same share of each stratum. Each side gets at least one group.
pub fn group_holdout(
    groups: &[u32],
    strata: Option<&[u32]>,
    n_drawn: usize,
    mut rng: Rng,
) -> Result<Vec<u32>> {
    ensure_both_sides(n_drawn, groups.len())?;
    let sizes = counts(groups)?;
    let mut order: Vec<_> = present(&sizes).collect();
    ensure!(order.len() >= 2, "holding out whole groups needs at least 2 groups, and there is 1");
    rng.shuffle(&mut order);
    let makeup = match strata {
        Some(strata) => Makeup::new(groups, &sizes, strata)?,
        None => Makeup::unstratified(&sizes),
    };
    let mut lacking = vec![n_drawn as f64 / groups.len() as f64; makeup.totals.len()];
    // `lacking` is the share of each stratum that is still to be drawn. A group's gain is how much
    // drawing it would lower the sum of their squares.
    let gain = |group: usize, lacking: &[f64]| -> f64 {
        makeup.shares(group).map(|(stratum, share)| share * (2.0 * lacking[stratum] - share)).sum()
    };
    let mut marks = vec![0; sizes.len()];
    let mut n_left = order.len();
    for &group in &order {
        if n_left > 1 && gain(group, &lacking) > 0.0 {
            makeup.shares(group).for_each(|(stratum, share)| lacking[stratum] -= share);
            marks[group] = 1;
            n_left -= 1;
        }
    }
    if n_left == order.len() {
        let nearest =
            order.iter().max_by(|&&a, &&b| gain(a, &lacking).total_cmp(&gain(b, &lacking)));
        marks[*nearest.expect("there are groups")] = 1;
    }
    Ok(groups.iter().map(|&group| marks[group as usize]).collect())
}

fn present(sizes: &[u32]) -> impl Iterator<Item = usize> {
    (0..sizes.len()).filter(|&group| sizes[group] > 0)
}

/// Orders the groups by `bulk`, largest first, which leaves the small ones to even things out. With
/// an `rng`, each bulk is multiplied by 0.5 to 1.5, so that repeats differ.
fn largest_first(
    sizes: &[u32],
    bulk: impl Fn(usize) -> f64,
    mut rng: Option<Rng>,
) -> impl Iterator<Item = usize> {
    let mut jitter = || rng.as_mut().map_or(1.0, |rng| 0.5 + rng.unit());
    // The bits of positive floats order as they do.
    let mut order: Vec<_> =
        present(sizes).map(|group| ((bulk(group) * jitter()).to_bits(), group)).collect();
    order.sort_unstable();
    order.into_iter().rev().map(|(_, group)| group)
}

/// How many rows each group has of each stratum that it has any of.
struct Makeup {
    /// Where each group's entries start, and where the last one's end.
    starts: Vec<u32>,
    /// A stratum and a count.
    entries: Vec<(u32, u32)>,
    totals: Vec<u32>,
}

impl Makeup {
    fn new(groups: &[u32], sizes: &[u32], strata: &[u32]) -> Result<Self> {
        ensure!(strata.len() == groups.len(), "there must be one stratum for each row");
        let advance = |next: &mut u32, &size: &u32| Some(std::mem::replace(next, *next + size));
        let mut cursors: Vec<u32> = sizes.iter().scan(0, advance).collect();
        let mut by_group = vec![0; groups.len()];
        for (&group, &stratum) in groups.iter().zip(strata) {
            by_group[cursors[group as usize] as usize] = stratum;
            cursors[group as usize] += 1;
        }
        let totals = counts(strata)?;
        let (mut starts, mut entries) = (vec![0], Vec::new());
        let mut tally = vec![0; totals.len()];
        for (&end, &size) in cursors.iter().zip(sizes) {
            let first = entries.len();
            for &stratum in &by_group[(end - size) as usize..end as usize] {
                if tally[stratum as usize] == 0 {
                    entries.push((stratum, 0));
                }
                tally[stratum as usize] += 1;
            }
            for (stratum, count) in &mut entries[first..] {
                *count = std::mem::take(&mut tally[*stratum as usize]);
            }
            starts.push(entries.len() as u32);
        }
        Ok(Self { starts, entries, totals })
    }

    fn unstratified(sizes: &[u32]) -> Self {
        Self {
            starts: (0..=sizes.len() as u32).collect(),
            entries: sizes.iter().map(|&size| (0, size)).collect(),
            totals: vec![sizes.iter().sum()],
        }
    }

    /// The group's share of each of its strata.
    fn shares(&self, group: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = &self.entries[self.starts[group] as usize..self.starts[group + 1] as usize];
        entries.iter().map(|&(stratum, count)| {
            (stratum as usize, f64::from(count) / f64::from(self.totals[stratum as usize]))
        })
    }
}
