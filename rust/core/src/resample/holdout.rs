//! A random hold-out of rows, with no regard to groups.

use super::strata::Blocks;
use crate::rng::Rng;
use crate::{Result, ensure};

/// Marks `n_drawn` random rows with 1 and the others with 0. Each stratum gives its share of
/// them, rounded up or down.
pub fn holdout(
    n_rows: usize,
    n_drawn: usize,
    strata: Option<&[u32]>,
    mut rng: Rng,
) -> Result<Vec<u32>> {
    ensure_both_sides(n_drawn, n_rows)?;
    let Some(strata) = strata else {
        let mut wanted = n_drawn;
        let draw = |left: usize| {
            let drawn = rng.below(left + 1) < wanted;
            wanted -= usize::from(drawn);
            u32::from(drawn)
        };
        return Ok((0..n_rows).rev().map(draw).collect());
    };
    ensure!(strata.len() == n_rows, "there must be one stratum for each row");
    // The 1s are evenly spaced from a random start, so the run of slots that a stratum takes holds
    // its share of them.
    let mut owed = rng.below(n_rows);
    let mark = |_| {
        owed += n_drawn;
        let due = owed >= n_rows;
        owed -= if due { n_rows } else { 0 };
        u32::from(due)
    };
    let slots = (0..n_rows).map(mark).collect();
    let spacing = n_rows / n_drawn.min(n_rows - n_drawn);
    Ok(Blocks::new(strata, spacing)?.deal(slots, Some(rng)))
}

pub(super) fn ensure_both_sides(n_drawn: usize, n_rows: usize) -> Result<()> {
    ensure!(
        (1..n_rows).contains(&n_drawn),
        "holding out {n_drawn} of {n_rows} rows leaves one side empty; change test_size"
    );
    Ok(())
}
