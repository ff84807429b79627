//! Finds the rows that end in another leaf when one of their cells is replaced.
//!
//! All rows go down the tree together. A row is walked again only from the first fork at which a
//! replacement turns it off its own path, so the work does not grow with the number of features.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::route::{cut, partition, routing};
use crate::data::Key;
use crate::tree::{Child, Tree};
use crate::{Monitor, Result};

/// Rows, numbered from 0, with a replacement for each cell of some features.
pub(super) trait Cells {
    fn n_rows(&self) -> usize;

    fn replaced_features(&self) -> Range<usize>;

    /// A feature's keys, by row.
    fn own(&self, feature: usize) -> impl Fn(usize) -> Key;

    fn replacements(&self, feature: usize) -> impl Fn(usize) -> Key;
}

/// With `feature` replaced, `row` ends in `leaf`, which is not its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub row: u32,
    pub feature: u32,
    pub leaf: u32,
}

/// A row that has left its own path, because `feature` holds `key`.
#[derive(Clone, Copy, Debug, Default)]
struct Detour {
    row: u32,
    feature: u32,
    key: Key,
}

#[derive(Debug, Default)]
pub(super) struct Detours {
    /// By row, its leaf when nothing is replaced.
    pub own_leaves: Vec<u32>,
    pub arrivals: Vec<Arrival>,
    rows: Vec<u32>,
    /// The detours of the nodes yet to visit, those of the next one last.
    stack: Vec<Detour>,
    /// By replaced feature of the tree and row, whether it has its detour already.
    turned: Vec<bool>,
    /// By feature, where it starts in `turned`.
    offsets: Vec<usize>,
}

impl Detours {
    /// Fills [`Self::own_leaves`] and [`Self::arrivals`].
    pub fn find(&mut self, tree: &Tree, cells: &impl Cells, monitor: &Monitor) -> Result<()> {
        self.reset(tree, cells);
        let mut pending = vec![(tree.root(), 0..cells.n_rows(), 0..0)];
        while let Some((node, rows, mut detours)) = pending.pop() {
            let fork = match node {
                _ if rows.is_empty() && detours.is_empty() => continue,
                Child::Fork(fork) => fork,
                Child::Leaf(leaf) => {
                    self.arrive(leaf as u32, rows, detours);
                    continue;
                }
            };
            monitor.check()?;
            let split = tree.split(fork);
            let (rows_left, detours_left) = routing!(tree, split, goes_right => {
                self.divide(cells, split.feature, goes_right, rows.clone(), &mut detours)
            });
            let [left_rows, right_rows] = cut(rows, rows_left);
            let [left_detours, right_detours] = cut(detours, detours_left);
            pending.push((tree.child(fork, false), left_rows, left_detours));
            pending.push((tree.child(fork, true), right_rows, right_detours));
        }
        Ok(())
    }

    fn reset(&mut self, tree: &Tree, cells: &impl Cells) {
        let (n_rows, replaced) = (cells.n_rows(), cells.replaced_features());
        self.own_leaves.resize(n_rows, 0);
        self.arrivals.clear();
        self.rows.clear();
        self.rows.extend(0..n_rows as u32);
        self.turned.clear();
        self.offsets.resize(replaced.end, 0);
        for feature in tree.features().iter().map(|&feature| feature as usize) {
            if replaced.contains(&feature) {
                self.offsets[feature] = self.turned.len();
                self.turned.resize(self.turned.len() + n_rows, false);
            }
        }
    }

    /// Adds the detours that begin at a fork, and counts the rows and the detours that go left.
    #[inline(always)]
    fn divide(
        &mut self,
        cells: &impl Cells,
        feature: usize,
        goes_right: impl Fn(Key) -> bool,
        rows: Range<usize>,
        detours: &mut Range<usize>,
    ) -> (usize, usize) {
        let (own, rows) = (cells.own(feature), &mut self.rows[rows]);
        let rows_left = if cells.replaced_features().contains(&feature) {
            if self.stack.len() < detours.end + rows.len() {
                self.stack.resize(detours.end + rows.len(), Detour::default());
            }
            let replacements = cells.replacements(feature);
            let (stack, turned) = (&mut self.stack[..], &mut self.turned[self.offsets[feature]..]);
            partition(rows, |row| {
                let (right, key) = (goes_right(own(row as usize)), replacements(row as usize));
                let turns = (goes_right(key) != right) & !turned[row as usize];
                turned[row as usize] |= turns;
                stack[detours.end] = Detour { row, feature: feature as u32, key };
                detours.end += usize::from(turns);
                right
            })
        } else {
            partition(rows, |row| goes_right(own(row as usize)))
        };
        let detours_left = partition(&mut self.stack[detours.clone()], |detour| {
            let is_replaced = detour.feature as usize == feature;
            goes_right(select_unpredictable(is_replaced, detour.key, own(detour.row as usize)))
        });
        (rows_left, detours_left)
    }

    fn arrive(&mut self, leaf: u32, rows: Range<usize>, detours: Range<usize>) {
        for &row in &self.rows[rows] {
            self.own_leaves[row as usize] = leaf;
        }
        let arrival = |&Detour { row, feature, .. }| Arrival { row, feature, leaf };
        self.arrivals.extend(self.stack[detours].iter().map(arrival));
    }
}
