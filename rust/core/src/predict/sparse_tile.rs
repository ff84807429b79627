//! A few rows that are mostly zeros, and the walk that visits only their other cells.
//!
//! Trees of such rows are long *chains*: runs of split nodes down which every zero goes. A row
//! stays on its chain for free. At each split node, only the rows that list the node's feature are
//! tested, and those that go the other way start a new chain.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::walk::TILE_ROWS;
use crate::data::{Feature, Key, Source, suits_sparse};
use crate::tree::{Child, Tree, routing};

/// Rows are walked as sparse if at most one cell in so many is not zero.
const SPARSITY: usize = 32;
/// Searching a feature's cells for one row costs about as much as testing this many.
const CELLS_PER_SEARCH: usize = 6;

#[derive(Debug, Default)]
pub(super) struct SparseTile {
    /// Where each feature's cells start and end in `cells`. All but those of `features` are empty.
    spans: Vec<[u32; 2]>,
    features: Vec<u32>,
    /// The row and the key of each cell that is not zero, feature by feature.
    cells: Vec<(u16, Key)>,
    by_row: Vec<(u32, Key)>,
    row_ends: Vec<usize>,
    /// The leaf at the end of each chain.
    ends: Vec<u32>,
    /// The chains that have not been followed: each one's first node, index and members.
    pending: Vec<(Child, u32, Range<usize>)>,
    /// The rows that each chain started with.
    members: Vec<u16>,
}

impl SparseTile {
    /// Whether the source's rows are mostly zeros, and quick to list.
    pub fn suits(source: &dyn Source, schema: &[Feature]) -> bool {
        const SAMPLE: usize = 8;
        let (n_rows, n_features) = (source.n_rows(), schema.len());
        let is_sparse = match source.n_stored() {
            Some(n_stored) => n_stored * SPARSITY <= n_rows * n_features,
            None if n_features < 2 * SPARSITY
                || n_rows < 4 * SAMPLE
                || source.floats(0).is_none() =>
            {
                false
            }
            None => {
                let mut cells = Vec::new();
                (0..SAMPLE).all(|index| {
                    source.list_row(schema, index * n_rows / SAMPLE, &mut cells);
                    cells.len() * SPARSITY <= SAMPLE * n_features
                })
            }
        };
        // A tile counts its cells in 32 bits.
        is_sparse
            && suits_sparse(schema)
            && n_features.min(source.n_stored().unwrap_or(usize::MAX) / TILE_ROWS) < 1 << 22
    }

    pub fn read(&mut self, source: &dyn Source, schema: &[Feature], rows: Range<usize>) {
        self.spans.resize(schema.len(), [0; 2]);
        self.features.drain(..).for_each(|feature| self.spans[feature as usize] = [0; 2]);
        self.by_row.clear();
        self.row_ends.clear();
        for row in rows {
            source.list_row(schema, row, &mut self.by_row);
            self.row_ends.push(self.by_row.len());
        }
        for &(feature, _) in &self.by_row {
            let count = &mut self.spans[feature as usize][1];
            self.features.extend((*count == 0).then_some(feature));
            *count += 1;
        }
        self.features.iter().fold(0, |start, &feature| {
            start + std::mem::replace(&mut self.spans[feature as usize], [start; 2])[1]
        });
        self.cells.resize(self.by_row.len(), (0, 0));
        let mut start = 0;
        for (row, &end) in (0..).zip(&self.row_ends) {
            for &(feature, key) in &self.by_row[std::mem::replace(&mut start, end)..end] {
                let next = &mut self.spans[feature as usize][1];
                self.cells[*next as usize] = (row, key);
                *next += 1;
            }
        }
    }

    /// Writes the leaf that each of `rows`, all distinct, reaches to `leaves[row]`.
    pub fn leaves(&mut self, tree: &Tree, rows: &[u16], leaves: &mut [u32; TILE_ROWS]) {
        // Until the end, `leaves` holds each row's chain.
        let chains = leaves;
        chains.fill(u32::MAX);
        rows.iter().for_each(|&row| chains[usize::from(row)] = 0);
        self.ends.clear();
        self.ends.push(0);
        self.members.clear();
        self.members.extend_from_slice(rows);
        self.pending.push((tree.root(), 0, 0..rows.len()));
        let mut leaving = [0; TILE_ROWS + 1];
        while let Some((mut node, chain, members)) = self.pending.pop() {
            let mut n_rows = members.len();
            while let (Child::Split(index), 1..) = (node, n_rows) {
                let split = tree.split(index);
                let [start, end] = self.spans[split.feature];
                let (cells, mut n_leaving) = (&self.cells[start as usize..end as usize], 0);
                let zero_right = routing!(tree, split, goes_right => {
                    let zero_right = goes_right(0);
                    let mut test = |row: u16, key: Key| {
                        let is_on_chain = chains[usize::from(row) % TILE_ROWS] == chain;
                        leaving[n_leaving] = row;
                        n_leaving += usize::from(is_on_chain & (goes_right(key) != zero_right));
                    };
                    if cells.len() <= CELLS_PER_SEARCH * members.len() {
                        cells.iter().for_each(|&(row, key)| test(row, key));
                    } else {
                        for &row in &self.members[members.clone()] {
                            let found = cells[cells.partition_point(|cell| cell.0 <= row).saturating_sub(1)];
                            test(row, select_unpredictable(found.0 == row, found.1, 0));
                        }
                    }
                    zero_right
                });
                if n_leaving > 0 {
                    let (next, first) = (self.ends.len() as u32, self.members.len());
                    for &row in &leaving[..n_leaving] {
                        chains[usize::from(row) % TILE_ROWS] = next;
                        self.members.push(row);
                    }
                    self.ends.push(0);
                    self.pending.push((
                        tree.child(index, !zero_right),
                        next,
                        first..first + n_leaving,
                    ));
                }
                (node, n_rows) = (tree.child(index, zero_right), n_rows - n_leaving);
            }
            if let Child::Leaf(leaf) = node {
                self.ends[chain as usize] = leaf as u32;
            }
        }
        for row in rows.iter().map(|&row| usize::from(row)) {
            chains[row] = self.ends[chains[row] as usize];
        }
    }
}
