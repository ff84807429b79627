use std::ops::Range;

use proptest::prelude::*;

use super::{Bucket, Entropy, Gain, NodeTotals, Part, Poisson, Squares};
use crate::lanes::splat;
use crate::simd::run;

/// A node with one channel: each row's weight and its sum, in the order of some feature.
struct Node(Vec<[f64; 2]>);

impl Node {
    fn left_of(&self, cut: usize) -> [f64; 2] {
        [0, 1].map(|column| self.0[..cut].iter().map(|row| row[column]).sum())
    }

    fn totals(&self) -> (NodeTotals, f64) {
        let [weight, total] = self.left_of(self.0.len());
        (NodeTotals { weight, min_weight: 1.0, ..NodeTotals::default() }, total)
    }

    fn gain(&self, gain: impl Gain, cut: usize) -> f64 {
        let ((node, total), [weight, left]) = (self.totals(), self.left_of(cut));
        run!(simd => {
            let weight = Part::of(simd, splat(simd, weight), node.weight);
            gain.of_terms(gain.term(simd, Part::of(simd, splat(simd, left), total), weight), weight)[0]
        })
    }

    fn rise(&self, rows: Range<usize>) -> f64 {
        let (node, total) = self.totals();
        self.0[rows].iter().map(|[weight, sum]| (sum * node.weight - weight * total).max(0.0)).sum()
    }

    fn bound(&self, gain: impl Gain, rows: Range<usize>) -> f64 {
        let (node, total) = self.totals();
        let edges = [rows.start, rows.end].map(|cut| self.left_of(cut));
        let rise = self.rise(rows);
        run!(simd => {
            let [weights, lefts] = [0, 1].map(|column| edges.map(|edge| splat(simd, edge[column])));
            let bucket = Bucket { weights, lefts, rise: splat(simd, rise) };
            let term = gain.term_bound(simd, &node, total, bucket);
            gain.bound(simd, &node, term, [weights[0] + 1.0, weights[1] - 1.0])[0]
        })
    }

    fn is_bounded(&self, gain: impl Gain, rows: Range<usize>) -> bool {
        let bound = self.bound(gain, rows.clone());
        rows.skip(1).all(|cut| self.gain(gain, cut) <= bound)
    }
}

/// These are the numbers of "A worked bucket" in `docs/split-search.md`.
#[test]
fn the_worked_bucket_of_the_manual() {
    let node = Node([0, 1, 0, 1, 2, 1, 8, 7, 6, 8, 7, 7].map(|y| [1.0, f64::from(y)]).to_vec());
    let tenths = |value: f64| (value * 10.0).round() / 10.0;
    let gains = [4, 5, 6, 7, 8].map(|cut| tenths(node.gain(Squares, cut)));
    assert_eq!(gains, [882.0, 1053.3, 1444.0, 925.7, 648.0]);
    assert_eq!(node.rise(4..8), 84.0);
    assert_eq!(tenths(node.bound(Squares, 4..8)), 1485.3);
    assert_eq!(tenths(Squares.decrease(&node.totals().0, 1444.0, 1.0)), 120.3);
}

proptest! {
    /// The weights are large enough for products of sums to be rounded.
    #[test]
    fn no_cut_inside_a_bucket_exceeds_its_bound(
        rows in prop::collection::vec((1..1u64 << 42, 0..8u8), 12),
        start in 0..6usize,
        len in 2..=6usize,
    ) {
        let node = |target: fn(u8) -> u8| {
            let row = |&(weight, y): &(u64, u8)| [weight as f64, weight as f64 * f64::from(target(y))];
            Node(rows.iter().map(row).collect())
        };
        let (values, classes) = (node(|y| y), node(|y| y % 2));
        prop_assert!(values.is_bounded(Squares, start..start + len));
        prop_assert!(values.is_bounded(Poisson, start..start + len) || values.totals().1 == 0.0);
        prop_assert!(classes.is_bounded(Squares, start..start + len));
        prop_assert!(classes.is_bounded(Entropy, start..start + len));
    }
}
