//! A few rows that are mostly zeros, and the walk that visits only their other cells.
//!
//! Trees of such rows have long *spines*: runs of split nodes down which every zero goes. A set of
//! rows follows a spine for free. At each split node, only those that list the node's feature are
//! tested, and those that go the other way leave as a new set.

use std::ops::Range;

use super::walk::TILE_ROWS;
use crate::data::{Feature, Floats, Key, Source, suits_sparse};
use crate::lanes::set_bits;
use crate::simd;
use crate::tree::{Child, Tree, routing};

/// Rows are walked as sparse if at most one cell in so many is not zero.
const SPARSITY: usize = 32;
/// A dense table must also have this many features, or reading all its cells is faster.
const MANY_FEATURES: usize = 2048;
/// A feature with more cells than this is also kept as a [`Column`].
const FEW_CELLS: usize = 4;
const WORDS: usize = TILE_ROWS / 64;

/// A bit for each row of the tile.
type Set = [u64; WORDS];

/// The rows that list a feature, and how many of them come before each word.
#[derive(Debug, Default)]
struct Column {
    rows: Set,
    before: [u16; WORDS],
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    /// Where a feature's cells start and end in `cells`, and its index in `columns` if it has one.
    start: u32,
    end: u32,
    column: u32,
}

#[derive(Debug, Default)]
pub(super) struct SparseTile {
    /// One span for each feature. All but those of `features` are empty.
    spans: Vec<Span>,
    features: Vec<u32>,
    /// The row and the key of each cell that is not zero, feature by feature.
    cells: Vec<(u16, Key)>,
    columns: Vec<Column>,
    by_row: Vec<(u32, Key)>,
    row_ends: Vec<usize>,
    /// The sets that wait at the start of a spine, each with its number of rows.
    pending: Vec<(Child, Set, u32)>,
}

impl SparseTile {
    /// Whether the source's rows are mostly zeros, and quick to list.
    pub fn suits(source: &dyn Source, schema: &[Feature]) -> bool {
        let (n_rows, n_features) = (source.n_rows(), schema.len());
        let is_sparse = match source.n_stored() {
            Some(n_stored) => n_stored * SPARSITY <= n_rows * n_features,
            None => n_features >= MANY_FEATURES && n_rows >= 32 && seems_sparse(source),
        };
        // A tile counts its cells in 32 bits.
        let most_cells = (n_features * TILE_ROWS).min(source.n_stored().unwrap_or(usize::MAX));
        is_sparse && most_cells <= u32::MAX as usize && suits_sparse(schema)
    }

    pub fn read(&mut self, source: &dyn Source, schema: &[Feature], rows: Range<usize>) {
        self.spans.resize(schema.len(), Span::default());
        self.features.drain(..).for_each(|feature| self.spans[feature as usize] = Span::default());
        self.by_row.clear();
        self.row_ends.clear();
        self.columns.clear();
        for row in rows {
            source.list_row(schema, row, &mut self.by_row);
            self.row_ends.push(self.by_row.len());
        }
        for &(feature, _) in &self.by_row {
            let count = &mut self.spans[feature as usize].end;
            self.features.extend((*count == 0).then_some(feature));
            *count += 1;
        }
        self.features.iter().fold(0, |start, &feature| {
            let empty = Span { start, end: start, column: 0 };
            start + std::mem::replace(&mut self.spans[feature as usize], empty).end
        });
        self.cells.resize(self.by_row.len(), (0, 0));
        let mut start = 0;
        for (row, &end) in (0..).zip(&self.row_ends) {
            for &(feature, key) in &self.by_row[std::mem::replace(&mut start, end)..end] {
                let next = &mut self.spans[feature as usize].end;
                self.cells[*next as usize] = (row, key);
                *next += 1;
            }
        }
        for &feature in &self.features {
            let span = &mut self.spans[feature as usize];
            let cells = &self.cells[span.start as usize..span.end as usize];
            if cells.len() > FEW_CELLS {
                let mut column =
                    Column { rows: set_of(cells.iter().map(|&(row, _)| row)), ..Column::default() };
                for word in 1..WORDS {
                    column.before[word] =
                        column.before[word - 1] + column.rows[word - 1].count_ones() as u16;
                }
                span.column = self.columns.len() as u32;
                self.columns.push(column);
            }
        }
    }

    /// Writes the leaf that each of `rows`, all distinct, reaches to `leaves[row]`.
    pub fn leaves(&mut self, tree: &Tree, rows: &[u16], leaves: &mut [u32; TILE_ROWS]) {
        self.pending.push((tree.root(), set_of(rows.iter().copied()), rows.len() as u32));
        simd::run!(_ => while let Some((mut node, mut set, mut n_rows)) = self.pending.pop() {
            while let Child::Split(index) = node {
                let split = tree.split(index);
                let (mut leaving, mut n_leaving) = ([0; WORDS], 0);
                let zero_right = routing!(tree, split, goes_right => {
                    let zero_right = goes_right(0);
                    self.for_each_listed(split.feature, &set, #[inline(always)] |row, key| {
                        let leaves = goes_right(key) != zero_right;
                        leaving[row / 64 % WORDS] |= u64::from(leaves) << (row % 64);
                        n_leaving += u32::from(leaves);
                    });
                    zero_right
                });
                node = tree.child(index, zero_right != (n_leaving == n_rows));
                if 0 < n_leaving && n_leaving < n_rows {
                    set.iter_mut().zip(leaving).for_each(|(word, leaving)| *word ^= leaving);
                    self.pending.push((tree.child(index, !zero_right), leaving, n_leaving));
                    n_rows -= n_leaving;
                }
            }
            if let Child::Leaf(leaf) = node {
                for_each_member(&set, |row| leaves[row] = leaf as u32);
            }
        });
    }

    /// Passes each row of `set` that lists a feature to `visit`, with its key.
    #[inline(always)]
    fn for_each_listed(&self, feature: usize, set: &Set, mut visit: impl FnMut(usize, Key)) {
        let Span { start, end, column } = self.spans[feature];
        let cells = &self.cells[start as usize..end as usize];
        if cells.len() <= FEW_CELLS {
            for &(row, key) in cells {
                if set[usize::from(row) / 64 % WORDS] >> (row % 64) & 1 == 1 {
                    visit(row.into(), key);
                }
            }
            return;
        }
        let Column { rows, before } = &self.columns[column as usize];
        let mut listed = *set;
        listed.iter_mut().zip(rows).for_each(|(word, rows)| *word &= rows);
        for_each_member(
            &listed,
            #[inline(always)]
            |row| {
                let n_lower = (rows[row / 64] & ((1 << (row % 64)) - 1)).count_ones();
                visit(row, cells[usize::from(before[row / 64]) + n_lower as usize].1);
            },
        );
    }
}

/// Whether a dense table is stored in rows of floats, and some cells spread over it are mostly zero.
fn seems_sparse(source: &dyn Source) -> bool {
    const SAMPLE: usize = 32 * SPARSITY;
    let is_filled = |&index: &usize| {
        let row = index % 32 * source.n_rows() / 32;
        let column = index * source.n_features() / SAMPLE;
        match source.floats(row) {
            Some(Floats::F32(cells)) => cells[column] != 0.0,
            Some(Floats::F64(cells)) => cells[column] != 0.0,
            None => true,
        }
    };
    (0..SAMPLE).filter(is_filled).nth(SAMPLE / SPARSITY).is_none()
}

fn set_of(rows: impl Iterator<Item = u16>) -> Set {
    let mut set = [0; WORDS];
    rows.for_each(|row| set[usize::from(row) / 64] |= 1 << (row % 64));
    set
}

/// Most words of most sets are empty, so this first finds the others without a branch.
#[inline(always)]
fn for_each_member(set: &Set, mut visit: impl FnMut(usize)) {
    let mut filled = 0;
    for (word, &bits) in set.iter().enumerate() {
        filled |= u64::from(bits != 0) << word;
    }
    for word in set_bits(filled) {
        for bit in set_bits(set[word % WORDS]) {
            visit(word % WORDS * 64 + bit);
        }
    }
}
