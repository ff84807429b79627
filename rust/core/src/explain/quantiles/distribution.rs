//! Weights over the training rows, read off in order without sorting.

use std::mem::take;

use crate::explain::partition::ones;

/// A mass for each training row. Most are zero, so two levels of bits record which are not.
#[derive(Debug)]
pub(super) struct Distribution {
    masses: Vec<f64>,
    /// A bit for each mass.
    fine: Vec<u64>,
    /// A bit for each word of `fine`.
    coarse: Vec<u64>,
}

impl Distribution {
    pub fn new(len: usize) -> Self {
        let n_words = len.div_ceil(64);
        Self {
            masses: vec![0.0; len],
            fine: vec![0; n_words],
            coarse: vec![0; n_words.div_ceil(64)],
        }
    }

    #[inline(always)]
    pub fn add(&mut self, rank: usize, mass: f64) {
        self.masses[rank] += mass;
        self.fine[rank / 64] |= 1 << (rank % 64);
        self.coarse[rank / 4096] |= 1 << (rank / 64 % 64);
    }

    /// Visits each rank that was added to, in ascending order, and leaves all of them at zero.
    #[inline(always)]
    pub fn drain(&mut self, mut visit: impl FnMut(usize, f64)) {
        for (block, words) in self.coarse.iter_mut().enumerate() {
            for word in ones(take(words)).map(|bit| block * 64 + bit) {
                for rank in ones(take(&mut self.fine[word])).map(|bit| word * 64 + bit) {
                    visit(rank, take(&mut self.masses[rank]));
                }
            }
        }
    }
}
