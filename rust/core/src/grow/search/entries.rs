//! Finds the entries that a sparse table lists for one node's rows, one feature after another.

use crate::data::{Entry, RankLists};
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
    n_rows: u32,
    /// For each feature, its last link. Each link has an entry, and the link before it.
    lasts: Vec<u32>,
    links: Vec<(Entry, u32)>,
    /// The features that have a chain, and the number of those that have not been read.
    chained: Vec<u32>,
    n_unread: usize,
}

impl NodeEntries {
    pub fn start_tree(&mut self, n_rows: usize, n_features: usize) {
        self.places.resize(n_rows, NONE);
        self.lasts.resize(n_features, NONE);
    }

    /// Prepares to read about `n_features` of the node that has these rows.
    #[inline(always)]
    pub fn start_node(&mut self, lists: &RankLists, rows: &[u32], n_features: usize) {
        /// Chaining an entry costs about as much as filtering this many.
        const CHAINING: f64 = 4.0;
        self.chained.drain(..).for_each(|feature| self.lasts[feature as usize] = NONE);
        let share_of_rows = rows.len() as f64 / self.places.len() as f64;
        let share_of_features = n_features as f64 / self.lasts.len() as f64;
        self.by_row = lists.n_entries() < NONE as usize
            && (CHAINING * share_of_rows < share_of_features || rows.len() <= 16);
        if self.by_row {
            self.links.clear();
            self.n_unread = 0;
            for (index, &row) in (0..).zip(rows) {
                for &Entry { rank, index: feature } in lists.row(row) {
                    let last = std::mem::replace(
                        &mut self.lasts[feature as usize],
                        self.links.len() as u32,
                    );
                    self.links.push((Entry { rank, index }, last));
                    self.chained.push(feature);
                    self.n_unread += usize::from(last == NONE);
                }
            }
            return;
        }
        self.offset += std::mem::replace(&mut self.n_rows, rows.len() as u32);
        if self.offset > NONE / 2 {
            self.places.fill(NONE);
            self.offset = 0;
        }
        let places = &mut self.places[..];
        (self.offset..).zip(rows).for_each(|(place, &row)| places[row as usize] = place);
    }

    /// False if every feature that has not been read is known to have no entry in the node.
    #[inline(always)]
    pub fn may_have_more(&self) -> bool {
        !self.by_row || self.n_unread > 0
    }

    /// Writes those of `features` that may have an entry in the node to the front of `kept`, and
    /// returns their number. This takes no branch, and starts to fetch what reading them needs.
    #[inline(always)]
    pub fn screen(&self, lists: &RankLists, features: &[u32], kept: &mut [u32]) -> usize {
        let mut n_kept = 0;
        for &feature in features {
            kept[n_kept] = feature;
            n_kept += usize::from(if self.by_row {
                self.lasts[feature as usize] != NONE
            } else {
                let column = lists.column(feature as usize);
                prefetch(column.as_ptr());
                !column.is_empty()
            });
        }
        n_kept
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
        for &Entry { rank, index: row } in lists.column(feature) {
            let index = places[row as usize].wrapping_sub(offset);
            entries[len] = Entry { rank, index };
            len += usize::from(index < n_rows);
        }
        len
    }
}
