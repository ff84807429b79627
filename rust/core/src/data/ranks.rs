//! Ranks, stored by column or by row, and read by one gather that never branches on their width.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::limits::ensure_memory;
use crate::{Monitor, Result, parallel, simd};

pub const CACHE_LINE: usize = 64;

/// Row numbers that are all below a known bound, so that a gather need not check each one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows<'a> {
    ids: &'a [u32],
    bound: usize,
}

impl<'a> Rows<'a> {
    pub fn new(ids: &'a [u32]) -> Self {
        Self {
            ids,
            bound: simd::run!(_ => ids.iter().fold(0, |max, &id| id.max(max))) as usize + 1,
        }
    }

    /// # Safety
    /// Every id is less than `bound`.
    #[inline(always)]
    pub unsafe fn new_unchecked(ids: &'a [u32], bound: usize) -> Self {
        debug_assert!(ids.iter().all(|&id| (id as usize) < bound));
        Self { ids, bound }
    }

    #[inline(always)]
    pub fn ids(self) -> &'a [u32] {
        self.ids
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { ids: &self.ids[range], ..self }
    }
}

/// Where a feature's ranks are: row `r` has some bits of the `u32` at `offset + r * stride`.
#[derive(Clone, Copy, Debug)]
struct Field {
    offset: u32,
    stride: u32,
    shift: u32,
    mask: u32,
    n_rows: u32,
    n_ranks: u32,
    has_missing: bool,
}

/// One feature's ranks. Rank 0 means missing if the feature has missing values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ranks<'a> {
    /// Invariant: for each of the field's rows, its `u32` lies within these bytes.
    bytes: &'a [u8],
    field: &'a Field,
}

impl Ranks<'_> {
    pub fn n_ranks(self) -> u32 {
        self.field.n_ranks
    }

    #[inline(always)]
    pub fn has_missing(self) -> bool {
        self.field.has_missing
    }

    #[inline(always)]
    pub fn get(self, row: u32) -> u32 {
        let Field { offset, stride, shift, mask, .. } = *self.field;
        let word = self.bytes[offset as usize + row as usize * stride as usize..].first_chunk();
        u32::from_le_bytes(*word.expect("the row exists")) >> shift & mask
    }

    /// Writes the rank of each of `rows` to the front of `ranks`.
    #[inline(always)]
    pub fn gather(self, rows: Rows<'_>, ranks: &mut [i32]) {
        let Field { offset, stride, shift, mask, n_rows, .. } = *self.field;
        assert!(rows.bound <= n_rows as usize);
        let first = self.bytes.as_ptr().wrapping_add(offset as usize);
        let rank_of = |row: u32| {
            // SAFETY: `row < rows.bound <= n_rows`, and the invariant on `bytes`.
            let word =
                unsafe { first.add(row as usize * stride as usize).cast::<u32>().read_unaligned() };
            (u32::from_le(word) >> shift & mask) as i32
        };
        let (row_fours, last_rows) = rows.ids.as_chunks::<4>();
        let (rank_fours, last_ranks) = ranks[..rows.ids.len()].as_chunks_mut::<4>();
        for (ranks, rows) in rank_fours.iter_mut().zip(row_fours) {
            for (rank, &row) in ranks.iter_mut().zip(rows) {
                *rank = rank_of(row);
            }
        }
        for (rank, &row) in last_ranks.iter_mut().zip(last_rows) {
            *rank = rank_of(row);
        }
    }
}

/// One feature's ranks in one, two or four bytes each.
#[derive(Clone, Debug)]
pub(crate) struct RankColumn {
    bytes: Box<[u8]>,
    field: Field,
}

impl RankColumn {
    pub fn zeroed(n_rows: usize, n_ranks: u32, has_missing: bool) -> Self {
        let stride = 1 << (u32::from(n_ranks > 1 << 8) + u32::from(n_ranks > 1 << 16));
        let mask = u32::MAX >> (32 - 8 * stride);
        let field = Field {
            offset: 0,
            stride,
            shift: 0,
            mask,
            n_rows: n_rows as u32,
            n_ranks,
            has_missing,
        };
        Self { bytes: vec![0; n_rows * stride as usize + 3].into(), field }
    }

    /// Stores each (row, rank).
    #[inline(always)]
    pub fn scatter(&mut self, cells: impl Iterator<Item = (usize, u32)>) {
        #[inline(always)]
        fn store<const WIDTH: usize>(bytes: &mut [u8], cells: impl Iterator<Item = (usize, u32)>) {
            let slots = bytes.as_chunks_mut::<WIDTH>().0;
            cells.for_each(|(row, rank)| slots[row].copy_from_slice(&rank.to_le_bytes()[..WIDTH]));
        }
        match self.field.stride {
            1 => store::<1>(&mut self.bytes, cells),
            2 => store::<2>(&mut self.bytes, cells),
            _ => store::<4>(&mut self.bytes, cells),
        }
    }

    #[inline(always)]
    pub fn ranks(&self) -> Ranks<'_> {
        Ranks { bytes: &self.bytes, field: &self.field }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        simd::prefetch_all(&self.bytes);
    }

    pub fn size_in_bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// Every feature's ranks, row after row, in as few bits as each needs. A row that has been
/// fetched for one feature is then in the cache for all others, and for the whole subtree.
#[derive(Debug)]
pub(crate) struct RankRows {
    bytes: Box<[u8]>,
    fields: Vec<Field>,
    /// Each 32 bits of a row that are in use, as if they were a feature.
    words: Vec<Field>,
    stride: usize,
}

impl RankRows {
    /// `None` if a row would take more than `max_stride` bytes.
    pub fn new(
        columns: &[RankColumn],
        max_stride: usize,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let mut n_bits = 0;
        let mut allot_bits = |column: &RankColumn| {
            let width = (32 - (column.field.n_ranks - 1).leading_zeros()).max(1) as usize;
            let start =
                if n_bits % 8 + width > 32 { usize::next_multiple_of(n_bits, 8) } else { n_bits };
            n_bits = start + width;
            (start, width)
        };
        let bit_spans: Vec<_> = columns.iter().map(&mut allot_bits).collect();
        let stride = match n_bits.div_ceil(8).max(4) {
            bytes if bytes > max_stride => return Ok(None),
            bytes @ ..=CACHE_LINE => bytes.next_power_of_two(),
            bytes => bytes,
        };
        let n_rows = columns[0].field.n_rows as usize;
        ensure_memory(n_rows * stride, "use fewer rows or columns")?;
        let mut bytes: Box<[u8]> = vec![0; n_rows * stride + CACHE_LINE + 3].into();
        let aligned = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let field = |(column, (start, width)): (&RankColumn, (usize, usize))| {
            // No word reaches past its row, into another cache line or another thread's block.
            let offset = (start / 8).min(stride - 4);
            let (shift, mask) = ((start - 8 * offset) as u32, u32::MAX >> (32 - width));
            Field {
                offset: (aligned + offset) as u32,
                stride: stride as u32,
                shift,
                mask,
                ..column.field
            }
        };
        let fields: Vec<Field> = columns.iter().zip(bit_spans).map(field).collect();
        // The last word of the last row may reach into the three spare bytes.
        let word = |index: usize| Field {
            offset: (aligned + 4 * index) as u32,
            shift: 0,
            mask: u32::MAX,
            ..fields[0]
        };
        let words = (0..n_bits.div_ceil(32)).map(word).collect();

        let block_rows = ((1 << 15) / stride).max(CACHE_LINE);
        let blocks = bytes[aligned..][..n_rows * stride].chunks_mut(block_rows * stride);
        parallel::map((0..n_rows as u32).step_by(block_rows).zip(blocks), |(first_row, block)| {
            for (column, field) in columns.iter().zip(&fields) {
                let (ranks, offset) = (column.ranks(), field.offset as usize - aligned);
                for (row, cells) in (first_row..).zip(block.chunks_exact_mut(stride)) {
                    let word =
                        cells[offset..].first_chunk_mut().expect("the word lies within the row");
                    *word =
                        (u32::from_le_bytes(*word) | ranks.get(row) << field.shift).to_le_bytes();
                }
            }
            monitor.check()
        })?;
        Ok(Some(Self { bytes, fields, words, stride }))
    }

    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        let first = self.bytes.as_ptr().wrapping_add(self.fields[0].offset as usize);
        rows.iter().for_each(|&row| simd::prefetch(first.wrapping_add(row as usize * self.stride)));
    }

    /// The bytes in a row.
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn ranks(&self, feature: usize) -> Ranks<'_> {
        Ranks { bytes: &self.bytes, field: &self.fields[feature] }
    }

    /// The number of 32-bit words that hold a row's ranks.
    #[inline(always)]
    pub fn n_words(&self) -> usize {
        self.words.len()
    }

    /// Writes each word of `rows` to the front of its own block of `blocks`.
    #[inline(always)]
    pub fn gather_words<const BLOCK: usize>(&self, rows: Rows<'_>, blocks: &mut [[i32; BLOCK]]) {
        for (field, block) in self.words.iter().zip(blocks) {
            Ranks { bytes: &self.bytes, field }.gather(rows, block);
        }
    }

    /// Fills the vectors that hold the first `len` of `ranks` with one feature of the rows in
    /// `blocks`, which has one block more than [`Self::gather_words`] wrote.
    #[inline(always)]
    pub fn unpack<S: Simd, const BLOCK: usize>(
        &self,
        simd: S,
        feature: usize,
        blocks: &[[i32; BLOCK]],
        len: usize,
        ranks: &mut [i32],
    ) {
        let Field { offset, shift, mask, .. } = self.fields[feature];
        let bit = 8 * (offset - self.words[0].offset) + shift;
        let (blocks, shift, lanes) = (&blocks[bit as usize / 32..][..2], bit % 32, S::i32s::LEN);
        for at in (0..len).step_by(lanes) {
            let low = S::i32s::from_slice(simd, &blocks[0][at..at + lanes]).cast_unsigned();
            let high = S::i32s::from_slice(simd, &blocks[1][at..at + lanes]).cast_unsigned();
            let unpacked = (low >> shift | high << 1 << (31 - shift)) & mask;
            unpacked.cast_signed().store_slice(&mut ranks[at..at + lanes]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_way_gathers_what_was_stored(widths in prop::collection::vec(0..30u32, 1..40)) {
            let stored = |width: u32, row: u32| (row + 1).wrapping_mul(0x9e37_79b9) % (1 << width);
            let column = |&width: &u32| {
                let mut column = RankColumn::zeroed(100, 1 << width, false);
                column.scatter((0..100).map(|row| (row as usize, stored(width, row))));
                column
            };
            let columns: Vec<_> = widths.iter().map(column).collect();
            let by_row = RankRows::new(&columns, usize::MAX, &Monitor::default()).unwrap().unwrap();
            let ids = [99, 0, 50, 99, 1];
            let mut blocks = vec![[-1; 16]; by_row.n_words() + 1];
            by_row.gather_words(Rows::new(&ids), &mut blocks);
            for (feature, &width) in widths.iter().enumerate() {
                let mut unpacked = [0; 16];
                simd::run!(simd => by_row.unpack(simd, feature, &blocks, 5, &mut unpacked));
                prop_assert_eq!(&unpacked[..5], ids.map(|row| stored(width, row) as i32));
                for ranks in [columns[feature].ranks(), by_row.ranks(feature)] {
                    let mut gathered = [0; 5];
                    ranks.gather(Rows::new(&ids), &mut gathered);
                    prop_assert_eq!(gathered, ids.map(|row| stored(width, row) as i32));
                    prop_assert_eq!(ranks.get(99), stored(width, 99));
                }
            }
        }
    }
}
