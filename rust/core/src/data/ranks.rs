//! A column of small integers that growth gathers from, at any width without a branch.
#![allow(unsafe_code)]

/// Row numbers that are all below a known bound, so that a gather need not check each one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows<'a> {
    ids: &'a [u32],
    bound: usize,
}

impl<'a> Rows<'a> {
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
}

/// One rank per row, in one, two or four bytes. Rank 0 means missing if `has_missing`.
#[derive(Clone, Debug)]
pub(crate) struct Ranks {
    /// Invariant: holds `(n_rows << log_width) + 3` bytes, so any row can be read as a `u32`.
    bytes: Box<[u8]>,
    n_rows: usize,
    log_width: u32,
    mask: u32,
    pub n_ranks: u32,
    pub has_missing: bool,
}

impl Ranks {
    pub fn zeroed(n_rows: usize, n_ranks: u32, has_missing: bool) -> Self {
        let log_width = u32::from(n_ranks > 1 << 8) + u32::from(n_ranks > 1 << 16);
        let mask = u32::MAX >> (32 - (8 << log_width));
        Self {
            bytes: vec![0; (n_rows << log_width) + 3].into(),
            n_rows,
            log_width,
            mask,
            n_ranks,
            has_missing,
        }
    }

    /// Stores each (row, rank).
    #[inline(always)]
    pub fn scatter(&mut self, cells: impl Iterator<Item = (usize, u32)>) {
        #[inline(always)]
        fn store<const WIDTH: usize>(bytes: &mut [u8], cells: impl Iterator<Item = (usize, u32)>) {
            let slots = bytes.as_chunks_mut::<WIDTH>().0;
            cells.for_each(|(row, rank)| slots[row].copy_from_slice(&rank.to_le_bytes()[..WIDTH]));
        }
        match self.log_width {
            0 => store::<1>(&mut self.bytes, cells),
            1 => store::<2>(&mut self.bytes, cells),
            _ => store::<4>(&mut self.bytes, cells),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: u32) -> u32 {
        let word =
            self.bytes[(row as usize) << self.log_width..].first_chunk().expect("the row exists");
        u32::from_le_bytes(*word) & self.mask
    }

    /// Writes the rank of each of `rows` to the front of `ranks`.
    #[inline(always)]
    pub fn gather(&self, rows: Rows<'_>, ranks: &mut [i32]) {
        assert!(rows.bound <= self.n_rows);
        let (bytes, log_width, mask) = (self.bytes.as_ptr(), self.log_width, self.mask);
        for (rank, &row) in ranks[..rows.ids.len()].iter_mut().zip(rows.ids) {
            // SAFETY: `row < rows.bound <= n_rows`, so by the invariant four bytes follow the offset.
            let word =
                unsafe { bytes.add((row as usize) << log_width).cast::<u32>().read_unaligned() };
            *rank = (u32::from_le(word) & mask) as i32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathers_what_was_stored_at_every_width() {
        for n_ranks in [2, 256, 257, 65_536, 65_537] {
            let stored: Vec<u32> = (0..100).map(|row| n_ranks - 1 - row * 7919 % n_ranks).collect();
            let mut column = Ranks::zeroed(stored.len(), n_ranks, false);
            column.scatter(stored.iter().copied().enumerate());
            let ids = [99, 0, 50, 99, 1];
            let mut gathered = [0; 5];
            // SAFETY: every id above is less than 100.
            column.gather(unsafe { Rows::new_unchecked(&ids, 100) }, &mut gathered);
            assert_eq!(gathered, ids.map(|row| stored[row as usize] as i32));
            assert_eq!(column.get(99), stored[99]);
        }
    }
}
