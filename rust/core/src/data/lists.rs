//! The ranks of a sparse table. Each feature has one *common* rank, and only the cells that have
//! another are listed, both by column and by row.

use super::distinct::Distinct;
use super::{Feature, Key, MISSING, RankColumn, Source, UNSEEN};
use crate::limits::ensure_memory;
use crate::{Monitor, Result, parallel};

const REMEDY: &str = "use fewer rows or columns";

/// A table is sparse if at most one cell in so many has to be listed.
pub(super) const SPARSITY: usize = 32;

/// A listed cell. `index` is its row in a column's list, and its feature in a row's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub rank: u32,
    pub index: u32,
}

#[derive(Debug, Default)]
pub(crate) struct RankLists {
    /// Each column's entries ascend by rank, and each row's by feature.
    by_column: Lists<Entry>,
    by_row: Lists<Entry>,
    common: Vec<u32>,
    /// The key of each rank of each ordered feature.
    keys: Lists<Key>,
}

/// Many short lists in one vector.
#[derive(Debug)]
struct Lists<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy + Default> Lists<T> {
    #[inline(always)]
    fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }

    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len());
    }

    /// Deals out items to `n_lists` lists, in order. `items` is run twice, and passes each item to
    /// its argument after the index of its list.
    fn dealt(n_lists: usize, items: impl Fn(&mut dyn FnMut(u32, T)) -> Result<()>) -> Result<Self> {
        let mut starts = vec![0; n_lists + 2];
        items(&mut |list, _| starts[list as usize + 2] += 1)?;
        (1..starts.len()).for_each(|list| starts[list] += starts[list - 1]);
        ensure_memory(starts[n_lists + 1] * (size_of::<T>() + 2 * size_of::<Entry>()), REMEDY)?;
        let mut dealt = vec![T::default(); starts[n_lists + 1]];
        items(&mut |list, item| {
            let next = &mut starts[list as usize + 1];
            dealt[*next] = item;
            *next += 1;
        })?;
        starts.pop();
        Ok(Self { starts, items: dealt })
    }
}

impl RankLists {
    /// Lists the cells whose key is not 0.
    pub fn of_source(source: &dyn Source, schema: &[Feature], monitor: &Monitor) -> Result<Self> {
        let mut cells = Lists::<(Key, u32)>::dealt(schema.len(), |deal| {
            let mut cells = Vec::new();
            for row in 0..source.n_rows() {
                source.list_row(schema, row, &mut cells);
                cells.drain(..).for_each(|(column, key)| deal(column, (key, row as u32)));
                monitor.check()?;
            }
            Ok(())
        })?;
        let mut rest = &mut cells.items[..];
        let columns =
            cells.starts.windows(2).filter_map(|ends| rest.split_off_mut(..ends[1] - ends[0]));
        let columns: Vec<_> = columns.filter(|column| column.len() > 1).collect();
        parallel::map(columns, |column| {
            column.sort_unstable();
            monitor.check()
        })?;

        let (mut lists, mut keys) = (Self::default(), Vec::new());
        lists.by_column.items.reserve_exact(cells.items.len());
        for (column, feature) in schema.iter().enumerate() {
            let cells = cells.get(column);
            keys.clear();
            let mut common = UNSEEN as u32;
            if let Feature::Ordered(_) = feature {
                // A rank for zero does no harm if no row has it.
                keys.extend(cells.iter().map(|&(key, _)| key));
                keys.dedup();
                common = keys.partition_point(|&key| key < 0) as u32;
                keys.insert(common as usize, 0);
            }
            let mut rank = 0;
            lists.by_column.push(cells.iter().map(|&(key, index)| {
                while keys.get(rank).is_some_and(|&lower| lower < key) {
                    rank += 1;
                }
                Entry { rank: if keys.is_empty() { key.max(0) as u32 } else { rank as u32 }, index }
            }));
            lists.keys.push(keys.iter().copied());
            lists.common.push(common);
        }
        drop(cells);
        lists.with_rows(source.n_rows(), monitor)
    }

    /// Lists the cells of dense columns, or returns `None` if the table is not sparse.
    pub fn of_columns(
        schema: &[Feature],
        columns: &[RankColumn],
        distinct: &[Distinct],
        common: Vec<u32>,
        n_rows: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut lists = Self { common, ..Self::default() };
        let listed = parallel::map(columns.iter().zip(&lists.common), |(column, &common)| {
            let cells =
                (0..n_rows as u32).map(|index| Entry { rank: column.ranks().get(index), index });
            let mut entries: Vec<_> = cells.filter(|entry| entry.rank != common).collect();
            entries.sort_unstable();
            monitor.check().map(|()| entries)
        })?;
        for (((entries, column), distinct), feature) in
            listed.into_iter().zip(columns).zip(distinct).zip(schema)
        {
            lists.by_column.push(entries);
            let n_keys =
                if let Feature::Ordered(_) = feature { column.ranks().n_ranks() } else { 0 };
            lists.keys.push((0..n_keys).map(|rank| distinct.key(rank)));
        }
        lists.with_rows(n_rows, monitor)
    }

    /// Each column's common rank, if a sample of the rows shows that few cells have any other.
    pub fn common_ranks(columns: &[RankColumn], n_rows: usize) -> Option<Vec<u32>> {
        const SAMPLE: usize = 64;
        // In a smaller table, reading every cell costs little.
        if n_rows < 4 * SAMPLE || columns.len() < 2 * SPARSITY {
            return None;
        }
        let mut n_others = 0;
        let common_rank = |column: &RankColumn| {
            let mut sample: [u32; SAMPLE] =
                std::array::from_fn(|index| column.ranks().get((index * n_rows / SAMPLE) as u32));
            let common = *sample.select_nth_unstable(SAMPLE / 2).1;
            n_others += sample.iter().filter(|&&rank| rank != common).count();
            (n_others * SPARSITY <= SAMPLE * columns.len()).then_some(common)
        };
        columns.iter().map(common_rank).collect()
    }

    fn with_rows(mut self, n_rows: usize, monitor: &Monitor) -> Result<Self> {
        self.by_row = Lists::dealt(n_rows, |deal| {
            for feature in 0..self.common.len() {
                for &Entry { rank, index } in self.column(feature) {
                    deal(index, Entry { rank, index: feature as u32 });
                }
            }
            monitor.check()
        })?;
        self.keys.items.shrink_to_fit();
        Ok(self)
    }

    pub fn n_entries(&self) -> usize {
        self.by_row.items.len()
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> &[Entry] {
        self.by_column.get(feature)
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &[Entry] {
        self.by_row.get(row as usize)
    }

    #[inline(always)]
    pub fn common(&self, feature: usize) -> u32 {
        self.common[feature]
    }

    #[inline]
    pub fn rank(&self, feature: usize, row: u32) -> u32 {
        let entries = self.row(row);
        let found = entries.binary_search_by_key(&(feature as u32), |entry| entry.index);
        found.map_or(self.common[feature], |index| entries[index].rank)
    }

    #[inline(always)]
    pub fn key(&self, feature: usize, rank: u32) -> Key {
        self.keys.get(feature)[rank as usize]
    }

    pub fn has_missing(&self, feature: usize) -> bool {
        match self.keys.get(feature).first() {
            Some(&lowest) => lowest == MISSING,
            None => {
                self.common[feature] == 0
                    || self.column(feature).first().is_some_and(|entry| entry.rank == 0)
            }
        }
    }
}
