//! Finds the rows that end in another leaf when one of their cells is replaced.
//!
//! All rows go down the tree together. At the first split where a replacement would send a row the
//! other way, a detour begins: a copy of the row that goes on with that cell replaced. Only detours
//! are walked again, so the work does not grow with the number of features.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::partition::{cut, ones, partition};
use crate::data::Key;
use crate::tree::{Child, Tree, routing};
use crate::{Monitor, Result};

/// A row's repeats are the bits of one byte.
pub(super) const MAX_REPEATS: usize = 8;

/// Rows, numbered from 0, with replacements for each cell of some features.
pub(super) trait Replacements {
    fn n_rows(&self) -> usize;

    /// The number of replacements for each cell, which is at most [`MAX_REPEATS`].
    fn n_repeats(&self) -> usize;

    fn replaced_features(&self) -> Range<usize>;

    /// Returns a function from a row to its own key for `feature`.
    fn own(&self, feature: usize) -> impl Fn(usize) -> Key;

    /// Returns a function from a row and a repeat to the key that replaces its own.
    fn replacements(&self, feature: usize) -> impl Fn(usize, usize) -> Key;
}

/// One repeat of one row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case(u32);

impl Case {
    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as usize / MAX_REPEATS
    }

    #[inline(always)]
    pub fn repeat(self) -> usize {
        self.0 as usize % MAX_REPEATS
    }
}

/// With `feature` replaced, `case` ends in `leaf` and not in `own_leaf`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub case: Case,
    pub feature: u32,
    pub leaf: u32,
    pub own_leaf: u32,
}

/// A case that has left its row's path, because `feature` holds `key`.
#[derive(Clone, Copy, Debug)]
struct Detour {
    case: Case,
    feature: u32,
    key: Key,
}

#[derive(Debug, Default)]
pub(super) struct Detours {
    /// Each row's leaf when nothing is replaced.
    pub own_leaves: Vec<u32>,
    pub arrivals: Vec<Arrival>,
    rows: Vec<u32>,
    /// The detours that wait at nodes not yet visited. Those of the next node are on top.
    stack: Vec<Detour>,
    /// For each replaced feature that the tree uses, and each row, a bit for each repeat whose
    /// detour has begun.
    turned: Vec<u8>,
    /// Where each feature starts in `turned`.
    offsets: Vec<usize>,
}

impl Detours {
    /// Fills [`Self::own_leaves`] and [`Self::arrivals`].
    pub fn find(
        &mut self,
        tree: &Tree,
        input: &impl Replacements,
        monitor: &Monitor,
    ) -> Result<()> {
        self.reset(tree, input);
        let mut pending = vec![(tree.root(), 0..input.n_rows(), 0..0)];
        while let Some((node, rows, mut detours)) = pending.pop() {
            let split_node = match node {
                _ if rows.is_empty() && detours.is_empty() => continue,
                Child::Split(split_node) => split_node,
                Child::Leaf(leaf) => {
                    self.arrive(leaf as u32, rows, detours);
                    continue;
                }
            };
            monitor.check()?;
            let split = tree.split(split_node);
            let (rows_left, detours_left) = routing!(tree, split, goes_right => {
                self.divide(input, split.feature, goes_right, rows.clone(), &mut detours)
            });
            let [left_rows, right_rows] = cut(rows, rows_left);
            let [left_detours, right_detours] = cut(detours, detours_left);
            pending.push((tree.child(split_node, false), left_rows, left_detours));
            pending.push((tree.child(split_node, true), right_rows, right_detours));
        }
        for arrival in &mut self.arrivals {
            arrival.own_leaf = self.own_leaves[arrival.case.row()];
        }
        Ok(())
    }

    fn reset(&mut self, tree: &Tree, input: &impl Replacements) {
        let (n_rows, replaced) = (input.n_rows(), input.replaced_features());
        self.own_leaves.resize(n_rows, 0);
        self.arrivals.clear();
        self.rows.clear();
        self.rows.extend(0..n_rows as u32);
        self.turned.clear();
        self.offsets.resize(replaced.end, 0);
        for feature in tree.features().iter().map(|&feature| feature as usize) {
            if replaced.contains(&feature) {
                self.offsets[feature] = self.turned.len();
                self.turned.resize(self.turned.len() + n_rows, 0);
            }
        }
    }

    /// Adds the detours that begin at a split node, and counts the rows and detours that go left.
    #[inline(always)]
    fn divide(
        &mut self,
        input: &impl Replacements,
        feature: usize,
        goes_right: impl Fn(Key) -> bool,
        rows: Range<usize>,
        detours: &mut Range<usize>,
    ) -> (usize, usize) {
        let (own, rows) = (input.own(feature), &mut self.rows[rows]);
        self.stack.truncate(detours.end);
        if input.replaced_features().contains(&feature) {
            let replacements = input.replacements(feature);
            let turned = &mut self.turned[self.offsets[feature]..];
            for block in rows.chunks(64 / MAX_REPEATS) {
                let mut turning = 0;
                for (index, &row) in block.iter().enumerate() {
                    let (row, mut others) = (row as usize, 0);
                    let right = goes_right(own(row));
                    for repeat in 0..input.n_repeats() {
                        others |=
                            u8::from(goes_right(replacements(row, repeat)) != right) << repeat;
                    }
                    turning |= u64::from(others & !turned[row]) << (index * MAX_REPEATS);
                }
                for bit in ones(turning) {
                    let (row, repeat) = (block[bit / MAX_REPEATS] as usize, bit % MAX_REPEATS);
                    turned[row] |= 1 << repeat;
                    let (case, key) =
                        (Case((row * MAX_REPEATS + repeat) as u32), replacements(row, repeat));
                    self.stack.push(Detour { case, feature: feature as u32, key });
                }
            }
            detours.end = self.stack.len();
        }
        let rows_left = partition(rows, |row| goes_right(own(row as usize)));
        let detours_left = partition(&mut self.stack[detours.clone()], |detour| {
            let is_replaced = detour.feature as usize == feature;
            goes_right(select_unpredictable(is_replaced, detour.key, own(detour.case.row())))
        });
        (rows_left, detours_left)
    }

    fn arrive(&mut self, leaf: u32, rows: Range<usize>, detours: Range<usize>) {
        for &row in &self.rows[rows] {
            self.own_leaves[row as usize] = leaf;
        }
        let arrival =
            |&Detour { case, feature, .. }| Arrival { case, feature, leaf, own_leaf: leaf };
        self.arrivals.extend(self.stack[detours].iter().map(arrival));
    }
}
