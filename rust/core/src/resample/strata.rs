//! Spreads each stratum evenly over the parts. A stratum is a class, or a rank of a continuous
//! column. Either way, the codes are in the order of the values.

use super::counts;
use crate::Result;
use crate::rng::Rng;

/// Divides the rows into blocks by stratum. The caller lists one part number for each row, evenly
/// mixed. Each entry of that list is a *slot*, and each block takes the next run of slots.
///
/// Neighbouring strata too small to be balanced alone share a block, within which the slots are
/// shuffled. That stratifies a continuous column by rank, and still leaves room for chance.
pub(super) struct Blocks<'a> {
    strata: &'a [u32],
    block_of_stratum: Vec<u32>,
    sizes: Vec<u32>,
    smallest_stratum: u32,
}

impl<'a> Blocks<'a> {
    /// A block of several strata has at most `capacity` rows.
    pub fn new(strata: &'a [u32], capacity: usize) -> Result<Self> {
        let mut block_of_stratum = counts(strata)?;
        let mut sizes: Vec<u32> = Vec::new();
        let mut smallest_stratum = u32::MAX;
        for entry in block_of_stratum.iter_mut().filter(|count| **count > 0) {
            smallest_stratum = smallest_stratum.min(*entry);
            match sizes.last_mut() {
                Some(size) if (*size + *entry) as usize <= capacity => *size += *entry,
                _ => sizes.push(*entry),
            }
            *entry = sizes.len() as u32 - 1;
        }
        Ok(Self { strata, block_of_stratum, sizes, smallest_stratum })
    }

    pub fn smallest_stratum(&self) -> usize {
        self.smallest_stratum as usize
    }

    /// Puts the blocks in the order of their first rows.
    pub fn order_by_appearance(&mut self) {
        let mut renumbered = vec![None; self.sizes.len()];
        let mut sizes = Vec::with_capacity(self.sizes.len());
        for &stratum in self.strata {
            let block = self.block_of_stratum[stratum as usize] as usize;
            renumbered[block].get_or_insert_with(|| {
                sizes.push(self.sizes[block]);
                sizes.len() as u32 - 1
            });
        }
        for block in &mut self.block_of_stratum {
            *block = renumbered.get(*block as usize).copied().flatten().unwrap_or(0);
        }
        self.sizes = sizes;
    }

    /// Returns each row's part. A block's rows take the part numbers in its run of `slots`,
    /// shuffled if there is an `rng`, and otherwise in ascending order.
    pub fn deal(&self, mut slots: Vec<u32>, mut rng: Option<Rng>) -> Vec<u32> {
        let mut cursors = Vec::with_capacity(self.sizes.len());
        let mut start = 0;
        for &size in &self.sizes {
            let block = &mut slots[start as usize..][..size as usize];
            match &mut rng {
                Some(rng) => rng.shuffle(block),
                None => block.sort_unstable(),
            }
            cursors.push(start);
            start += size;
        }
        let next = |&stratum: &u32| {
            let cursor = &mut cursors[self.block_of_stratum[stratum as usize] as usize];
            *cursor += 1;
            slots[*cursor as usize - 1]
        };
        self.strata.iter().map(next).collect()
    }
}

/// Each row's bin, of at most `n_bins` that hold about as many rows each. Equal ranks share one.
pub fn quantile_bins(ranks: &[u32], n_bins: u32) -> Result<Vec<u32>> {
    let mut bins = counts(ranks)?;
    let mut below = 0;
    for entry in &mut bins {
        let count = u64::from(*entry);
        *entry = ((below + count / 2) * u64::from(n_bins) / ranks.len() as u64) as u32;
        below += count;
    }
    Ok(ranks.iter().map(|&rank| bins[rank as usize]).collect())
}
