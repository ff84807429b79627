//! Finds the entries that a sparse table lists for one node's rows, one feature after another.

use crate::data::{Dataset, Entry, RankLists};
use crate::lanes::set_bits;
use crate::simd::prefetch;

/// Marks the end of a chain, a feature that has none, and a row that is in no node.
const NONE: u32 = u32::MAX;

/// A large node filters each drawn feature's column. A small node's rows have fewer entries than
/// those columns, so it reads its rows instead, and chains their entries by feature.
#[derive(Debug, Default)]
pub struct NodeEntries {
    by_row: bool,
    /// A row's index in the last node that filtered columns, plus that node's `offset`.
    places: Vec<u32>,
    offset: u32,
    /// Whether the tree has a row more than once. If so, `copies` leads from each index in the
    /// node to the previous one of the same row.
    may_repeat: bool,
    copies: Vec<u32>,
    n_rows: u32,
    /// For each feature, its last link. Each link has an entry, and the link before it.
    lasts: Vec<u32>,
    links: Vec<(Entry, u32)>,
    /// The first `n_chained` of these features have a chain, and `n_unread` have not been read.
    chained: Vec<u32>,
    n_chained: usize,
    n_unread: usize,
}

impl NodeEntries {
    pub fn start_tree(&mut self, dataset: &Dataset, rows: &[u32]) {
        self.places.resize(dataset.n_rows(), NONE);
        self.lasts.resize(dataset.schema().len(), NONE);
        self.chained.resize(self.lasts.len() + 1, 0);
        // No place is ever this, and `NONE` is as good as any that is stale.
        const SEEN: u32 = NONE - 1;
        let places = &mut self.places[..];
        self.may_repeat =
            rows.iter().any(|&row| std::mem::replace(&mut places[row as usize], SEEN) == SEEN);
        rows.iter().for_each(|&row| places[row as usize] = NONE);
    }

    /// Prepares to read about `n_features` of the node that has these rows.
    #[inline(always)]
    pub fn start_node(&mut self, lists: &RankLists, rows: &[u32], n_features: usize) {
        /// Chaining an entry costs about as much as filtering this many.
        const CHAINING: f64 = 5.0;
        for &feature in &self.chained[..std::mem::take(&mut self.n_chained)] {
            self.lasts[feature as usize] = NONE;
        }
        let share_of_rows = rows.len() as f64 / self.places.len() as f64;
        let share_of_features = n_features as f64 / self.lasts.len() as f64;
        self.by_row = lists.n_entries() < NONE as usize
            && (CHAINING * share_of_rows < share_of_features || rows.len() <= 16);
        if self.by_row {
            self.links.clear();
            let mut n_chained = 0;
            for (index, &row) in (0..).zip(rows) {
                for &Entry { rank, index: feature } in lists.row(row) {
                    let last = std::mem::replace(
                        &mut self.lasts[feature as usize],
                        self.links.len() as u32,
                    );
                    self.links.push((Entry { rank, index }, last));
                    self.chained[n_chained] = feature;
                    n_chained += usize::from(last == NONE);
                }
            }
            (self.n_chained, self.n_unread) = (n_chained, n_chained);
            return;
        }
        self.offset += std::mem::replace(&mut self.n_rows, rows.len() as u32);
        if self.offset > NONE / 2 {
            self.places.fill(NONE);
            self.offset = 0;
        }
        let (places, offset, n_rows) = (&mut self.places[..], self.offset, self.n_rows);
        if self.may_repeat {
            let previous = (offset..).zip(rows).map(|(place, &row)| {
                let index =
                    std::mem::replace(&mut places[row as usize], place).wrapping_sub(offset);
                if index < n_rows { index } else { NONE }
            });
            self.copies.clear();
            self.copies.extend(previous);
        } else {
            (offset..).zip(rows).for_each(|(place, &row)| places[row as usize] = place);
        }
    }

    /// False if every feature that has not been read is known to have no entry in the node.
    #[inline(always)]
    pub fn may_have_more(&self) -> bool {
        !self.by_row || self.n_unread > 0
    }

    /// Makes `features` hold all that have an entry in the node, in order, if those are known.
    pub fn list_features(&self, features: &mut Vec<u32>) -> bool {
        if self.by_row {
            features.clear();
            features.extend_from_slice(&self.chained[..self.n_chained]);
            features.sort_unstable();
        }
        self.by_row
    }

    /// Makes `kept` hold those of `features` that may have an entry in the node. This takes no
    /// branch, and starts to fetch what reading them needs.
    #[inline(always)]
    pub fn screen(&self, lists: &RankLists, features: &[u32], kept: &mut Vec<u32>) {
        kept.clear();
        for features in features.chunks(64) {
            let mut may_have = 0;
            for (index, &feature) in features.iter().enumerate() {
                may_have |= u64::from(if self.by_row {
                    self.lasts[feature as usize] != NONE
                } else {
                    let column = lists.column(feature as usize);
                    prefetch(column.as_ptr());
                    !column.is_empty()
                }) << index;
            }
            kept.extend(set_bits(may_have).map(|index| features[index]));
        }
    }

    /// Writes a feature's entries to the front of `entries`, with each row's index in the node, in
    /// the order of their ranks. Returns their number.
    #[inline(always)]
    pub fn read(&mut self, lists: &RankLists, feature: usize, entries: &mut [Entry]) -> usize {
        let mut len = 0;
        if self.by_row {
            let mut link = self.lasts[feature];
            if link != NONE {
                while link != NONE {
                    (entries[len], link) = self.links[link as usize];
                    len += 1;
                }
                entries[..len].sort_unstable_by_key(|entry| entry.rank);
                self.n_unread = self.n_unread.saturating_sub(1);
            }
            return len;
        }
        let (places, offset, n_rows) = (&self.places[..], self.offset, self.n_rows);
        let placed = lists.column(feature).iter().map(|&Entry { rank, index: row }| Entry {
            rank,
            index: places[row as usize].wrapping_sub(offset),
        });
        if self.may_repeat {
            for mut entry in placed {
                while entry.index < n_rows {
                    (entries[len], len) = (entry, len + 1);
                    entry.index = self.copies[entry.index as usize];
                }
            }
        } else {
            for entry in placed {
                entries[len] = entry;
                len += usize::from(entry.index < n_rows);
            }
        }
        len
    }
}
