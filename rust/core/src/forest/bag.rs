//! The rows that one tree draws, at a cost that follows the number of draws.

use std::ops::Range;

use crate::grow::Draw;
use crate::rng::Rng;

/// The drawn items are listed if at most one in so many is drawn.
const FEW: usize = 16;

/// How often one tree drew each of a [`Sample`](super::Sample)'s rows. A bag can be drawn again,
/// from the same sample.
#[derive(Debug, Default)]
pub struct Bag {
    pub(super) rows: Counts,
    pub(super) groups: Counts,
}

impl Bag {
    pub(crate) fn draw(&self) -> Draw<'_> {
        Draw {
            counts: &self.rows.counts,
            indices: self.rows.is_listed.then_some(&self.rows.listed),
        }
    }
}

/// How often each of some items was drawn.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub counts: Vec<u32>,
    /// If `is_listed`, these are the items that were drawn, in order.
    listed: Vec<u32>,
    is_listed: bool,
    /// Between draws without replacement, each item's own index.
    order: Vec<u32>,
}

impl Counts {
    /// Draws the given number of times from each range of `n_items`.
    pub fn draw(
        &mut self,
        n_items: usize,
        strata: &[(Range<usize>, usize)],
        with_replacement: bool,
        rng: &mut Rng,
    ) {
        if self.is_listed {
            self.listed.drain(..).for_each(|item| self.counts[item as usize] = 0);
        } else {
            self.counts.clear();
        }
        self.counts.resize(n_items, 0);
        self.is_listed = FEW * strata.iter().map(|(_, n_draws)| n_draws).sum::<usize>() <= n_items;
        for &(Range { start, end }, n_draws) in strata {
            let counts = &mut self.counts[start..end];
            if !with_replacement && n_draws == counts.len() {
                counts.fill(1);
                self.listed.extend((start as u32..end as u32).filter(|_| self.is_listed));
            } else if !with_replacement {
                self.order.extend(self.order.len() as u32..counts.len() as u32);
                let order = &mut self.order[..counts.len()];
                rng.choose(order, n_draws);
                // Only the places of the drawn items, and the first places, have been disturbed.
                for place in 0..n_draws {
                    let item = std::mem::replace(&mut order[place], place as u32);
                    if item as usize >= n_draws {
                        order[item as usize] = item;
                    }
                    counts[item as usize] = 1;
                    self.listed.extend(self.is_listed.then_some(start as u32 + item));
                }
            } else if self.is_listed {
                for _ in 0..n_draws {
                    let item = rng.below(counts.len());
                    counts[item] += 1;
                    self.listed.push((start + item) as u32);
                }
            } else {
                let mut local = *rng;
                (0..n_draws).for_each(|_| counts[local.below(counts.len())] += 1);
                *rng = local;
            }
        }
        self.listed.sort_unstable();
        self.listed.dedup();
    }
}
