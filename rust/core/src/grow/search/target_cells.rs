//! Sums a large node's rows by bucket, when there are several targets.
//!
//! All that a row adds lies side by side, as does all that a bucket holds, so a few vector additions
//! move a row into its bucket, however many targets it has.

use fearless_simd::{f64x4, prelude::*};

use super::targets::NodeTargets;
use crate::buffer::Buffer;

/// A row's rise is not a whole number. This covers the rounding in a sum of any number of them.
const RISE_ERROR: f64 = 1e-6;

/// Both lists hold a weight, a count of rows, and then a sum and a rise for each target.
#[derive(Debug, Default)]
pub struct TargetCells {
    rows: Buffer<f64>,
    /// These are zero between uses.
    cells: Buffer<f64>,
    width: usize,
}

impl TargetCells {
    #[inline(always)]
    pub fn start_node(&mut self, targets: &NodeTargets, n_buckets: usize) {
        let (n_rows, weight) = (targets.node.totals.n_rows as usize, targets.node.totals.weight);
        self.width = (2 + 2 * targets.n_targets()).next_multiple_of(4);
        self.rows.grow_to(n_rows * self.width);
        self.cells.grow_to(n_buckets * self.width);
        let (rows, weights) = (&mut self.rows[..n_rows * self.width], &targets.weights[..n_rows]);
        for (row, &weight) in rows.chunks_exact_mut(self.width).zip(weights) {
            (row[0], row[1]) = (weight, 1.0);
        }
        for target in 0..targets.n_targets() {
            let (sums, total) = targets.of_target(target);
            for ((row, &own), &sum) in rows.chunks_exact_mut(self.width).zip(weights).zip(sums) {
                let rise = (sum * weight - own * total).max(0.0) * (1.0 + RISE_ERROR);
                row.as_chunks_mut::<2>().0[1 + target] = [sum, rise];
            }
        }
    }

    /// Adds each of the node's `rows` to its one of `buckets`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, rows: impl Iterator<Item = usize>, buckets: &[i32]) {
        match self.width / 4 {
            2 => self.add_quads(simd, 2, rows, buckets),
            n_quads => self.add_quads(simd, n_quads, rows, buckets),
        }
    }

    #[inline(always)]
    fn add_quads<S: Simd>(
        &mut self,
        simd: S,
        n_quads: usize,
        rows: impl Iterator<Item = usize>,
        buckets: &[i32],
    ) {
        let (terms, cells) = (self.rows.as_chunks::<4>().0, self.cells.as_chunks_mut::<4>().0);
        for (row, &bucket) in rows.zip(buckets) {
            let cell = &mut cells[bucket as u32 as usize * n_quads..][..n_quads];
            for (cell, terms) in cell.iter_mut().zip(&terms[row * n_quads..][..n_quads]) {
                (f64x4::load_array_ref(simd, cell) + f64x4::load_array_ref(simd, terms))
                    .store_array(cell);
            }
        }
    }

    /// The weight and the number of rows of a vector of buckets, from bucket `at` on.
    #[inline(always)]
    pub fn sizes<S: Simd>(&self, simd: S, at: usize) -> [S::f64s; 2] {
        self.pair(simd, at, 0)
    }

    /// One target's sum and rise in the same buckets.
    #[inline(always)]
    pub fn of_target<S: Simd>(&self, simd: S, at: usize, target: usize) -> [S::f64s; 2] {
        self.pair(simd, at, 1 + target)
    }

    #[inline(always)]
    fn pair<S: Simd>(&self, simd: S, at: usize, index: usize) -> [S::f64s; 2] {
        let pairs = self.cells.as_chunks::<2>().0;
        let pair = |lane: usize| pairs[(at + lane) * (self.width / 2) + index];
        [S::f64s::from_fn(simd, |lane| pair(lane)[0]), S::f64s::from_fn(simd, |lane| pair(lane)[1])]
    }

    #[inline(always)]
    pub fn clear(&mut self, n_buckets: usize) {
        self.cells[..n_buckets * self.width].fill(0.0);
    }
}
