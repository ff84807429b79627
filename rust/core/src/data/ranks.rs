//! Ranks, stored by column or by row, and read by one gather that never branches on their width.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::{i32x4, prelude::*};

use crate::lanes::{load, store, transpose};
use crate::limits::ensure_memory;
use crate::{Monitor, Result, parallel, simd};

pub const CACHE_LINE: usize = 64;
/// Packed rows are read this many bytes at a time, which is four words.
const QUAD: usize = 16;

/// The `SIZE` of a kernel that takes any number of rows, padded to whole vectors. A kernel of a
/// smaller `SIZE` takes exactly so many, and repeats them in any further lanes.
pub const ANY_SIZE: usize = usize::MAX;

/// Row numbers that are all below a known bound, so that a gather need not check each one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows<'a> {
    ids: &'a [u32],
    bound: usize,
}

impl<'a> Rows<'a> {
    #[cfg(test)]
    pub fn new(ids: &'a [u32]) -> Self {
        Self { ids, bound: ids.iter().max().map_or(0, |&max| max as usize + 1) }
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

    /// The rows for one vector of `lanes`, from index `at` on.
    #[inline(always)]
    fn lanes<const SIZE: usize>(self, at: usize, lanes: usize) -> impl Fn(usize) -> usize {
        let ids = &self.ids[at..at + lanes.min(SIZE)];
        move |lane| ids[lane % SIZE] as usize
    }

    /// The elements of `values` for one vector of rows, from index `at` on.
    #[inline(always)]
    pub fn pick<S: Simd, const SIZE: usize>(self, simd: S, values: &[f64], at: usize) -> S::f64s {
        assert!(self.bound <= values.len());
        let row = self.lanes::<SIZE>(at, S::f64s::LEN);
        // SAFETY: the row is below `bound`.
        S::f64s::from_fn(simd, |lane| unsafe { *values.get_unchecked(row(lane)) })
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

    /// Passes each vector of the ranks of `rows` to `visit`, after the index of its first row.
    #[inline(always)]
    pub fn gather<S: Simd, const SIZE: usize>(
        self,
        simd: S,
        rows: Rows<'_>,
        mut visit: impl FnMut(usize, S::i32s),
    ) {
        let Field { offset, stride, shift, mask, n_rows, .. } = *self.field;
        assert!(rows.bound <= n_rows as usize);
        let first = self.bytes.as_ptr().wrapping_add(offset as usize);
        for at in (0..rows.ids.len()).step_by(S::i32s::LEN) {
            let row = rows.lanes::<SIZE>(at, S::i32s::LEN);
            // SAFETY: the row is below `rows.bound <= n_rows`, and the invariant on `bytes`.
            let words = S::u32s::from_fn(simd, |lane| unsafe {
                u32::from_le(first.add(row(lane) * stride as usize).cast::<u32>().read_unaligned())
            });
            visit(at, (words >> shift & mask).cast_signed());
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
    /// Invariant: `n_quads` times [`QUAD`] bytes follow the start of every row.
    bytes: Box<[u8]>,
    fields: Vec<Field>,
    bits: Vec<Bits>,
    n_quads: usize,
    stride: usize,
}

/// Where a feature's rank lies among a row's words. It may reach into the word after `word`.
#[derive(Clone, Copy, Debug)]
struct Bits {
    word: u32,
    /// How far the first word is shifted down, and the next one up.
    shifts: [u32; 2],
    mask: u32,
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
        let mut bytes: Box<[u8]> = vec![0; n_rows * stride + CACHE_LINE + QUAD].into();
        let aligned = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let field = |(column, &(start, width)): (&RankColumn, &(usize, usize))| {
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
        let fields: Vec<Field> = columns.iter().zip(&bit_spans).map(field).collect();
        let bits = bit_spans.iter().zip(&fields).map(|(&(start, _), field)| {
            let down = start as u32 % 32;
            // No rank has 32 bits, so a shift by 31 leaves nothing within the mask.
            Bits { word: start as u32 / 32, shifts: [down, 31.min(32 - down)], mask: field.mask }
        });
        let bits = bits.collect();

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
        Ok(Some(Self { bytes, fields, bits, n_quads: n_bits.div_ceil(8 * QUAD), stride }))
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

    /// The number of reads that [`Self::gather_words`] takes for each row.
    #[inline(always)]
    pub fn n_quads(&self) -> usize {
        self.n_quads
    }

    /// The number of lists in the buffer that [`Self::gather_words`] fills. The last is spare.
    #[inline(always)]
    pub fn n_lists(&self) -> usize {
        4 * self.n_quads + 1
    }

    /// Lists the first word of each of `rows`, then the second of each, and so on. Each list starts
    /// `pitch` elements of `words` after the one before.
    #[inline(always)]
    pub fn gather_words<S: Simd, const SIZE: usize>(
        &self,
        simd: S,
        rows: Rows<'_>,
        words: &mut [i32],
        pitch: usize,
    ) {
        assert!(rows.bound <= self.fields[0].n_rows as usize);
        let (start, stride) = (self.fields[0].offset as usize, self.stride);
        if stride == size_of::<u32>() {
            let field = &Field { shift: 0, mask: u32::MAX, ..self.fields[0] };
            let whole_rows = Ranks { bytes: &self.bytes, field };
            return whole_rows.gather::<S, SIZE>(
                simd,
                rows,
                #[inline(always)]
                |at, word| store(word, words, at),
            );
        }
        for quad in 0..self.n_quads {
            let first = self.bytes.as_ptr().wrapping_add(start + quad * QUAD);
            let lists = &mut words[4 * quad * pitch..][..4 * pitch];
            for at in (0..rows.ids.len()).step_by(S::i32s::LEN) {
                let row = rows.lanes::<SIZE>(at, S::i32s::LEN);
                let vectors = transpose(
                    simd,
                    #[inline(always)]
                    |lane| {
                        let offset = row(lane) * stride;
                        // SAFETY: the row is below `rows.bound <= n_rows`, and the invariant on `bytes`.
                        let quad = unsafe { first.add(offset).cast::<[i32; 4]>().read_unaligned() };
                        i32x4::load_array(simd, quad)
                    },
                );
                for (list, vector) in vectors.into_iter().enumerate() {
                    let vector =
                        if cfg!(target_endian = "big") { vector.swap_bytes() } else { vector };
                    store(vector, lists, list * pitch + at);
                }
            }
        }
    }

    /// Does what [`Ranks::gather`] does, for the first `len` rows whose words were gathered.
    #[inline(always)]
    pub fn unpack<S: Simd>(
        &self,
        simd: S,
        feature: usize,
        (words, pitch): (&[i32], usize),
        len: usize,
        mut visit: impl FnMut(usize, S::i32s),
    ) {
        let Bits { word, shifts: [down, up], mask } = self.bits[feature];
        let (lows, highs) = words[word as usize * pitch..][..2 * pitch].split_at(pitch);
        for at in (0..len).step_by(S::i32s::LEN) {
            let (low, high): (S::i32s, S::i32s) = (load(simd, lows, at), load(simd, highs, at));
            let ranks = (low.cast_unsigned() >> down | high.cast_unsigned() << up) & mask;
            visit(at, ranks.cast_signed());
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
            let ids: Vec<u32> = (0..32).map(|index| 99 - index * 33 % 100).collect();
            let rows = Rows::new(&ids);
            let mut words = vec![-1; 32 * by_row.n_lists()];
            simd::run!(simd => by_row.gather_words::<_, ANY_SIZE>(simd, rows, &mut words, 32));
            for (feature, &width) in widths.iter().enumerate() {
                let expected: Vec<_> = ids.iter().map(|&row| stored(width, row) as i32).collect();
                let mut found = [0; 32];
                simd::run!(simd => by_row.unpack(simd, feature, (&words, 32), 32, |at, ranks| store(ranks, &mut found, at)));
                prop_assert_eq!(&found[..], &expected);
                for ranks in [columns[feature].ranks(), by_row.ranks(feature)] {
                    let mut found = [0; 32];
                    simd::run!(simd => ranks.gather::<_, ANY_SIZE>(simd, rows, |at, ranks| store(ranks, &mut found, at)));
                    prop_assert_eq!(&found[..], &expected);
                    prop_assert_eq!(ranks.get(99), stored(width, 99));
                }
            }
        }
    }
}
