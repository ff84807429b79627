//! Folds of single rows, whose sizes differ by at most one.

use std::iter::repeat_n;

use super::strata::Blocks;
use crate::rng::Rng;
use crate::{Result, ensure};

/// Each row's fold. Without `rng` the folds are consecutive runs, the longer ones first.
pub fn k_fold(n_rows: usize, n_folds: usize, rng: Option<Rng>) -> Result<Vec<u32>> {
    ensure_folds(n_folds, n_rows, "rows")?;
    let mut folds = Vec::with_capacity(n_rows);
    for fold in 0..n_folds {
        let size = n_rows / n_folds + usize::from(fold < n_rows % n_folds);
        folds.extend(repeat_n(fold as u32, size));
    }
    if let Some(mut rng) = rng {
        rng.shuffle(&mut folds);
    }
    Ok(folds)
}

/// Each row's fold, such that each stratum's counts differ by at most one as well.
pub fn stratified_k_fold(strata: &[u32], n_folds: usize, rng: Option<Rng>) -> Result<Vec<u32>> {
    ensure_folds(n_folds, strata.len(), "rows")?;
    let mut blocks = Blocks::new(strata, n_folds)?;
    if rng.is_none() && blocks.smallest_stratum() >= n_folds {
        // If every stratum has a row for each fold, any order of strata is balanced. Taking them in
        // order of appearance gives scikit-learn's folds.
        blocks.order_by_appearance();
    }
    Ok(blocks.deal((0..n_folds as u32).cycle().take(strata.len()).collect(), rng))
}

pub(super) fn ensure_folds(n_folds: usize, n_units: usize, units: &str) -> Result<()> {
    ensure!(n_folds >= 2, "cross-validation needs at least 2 folds, not {n_folds}");
    ensure!(
        n_units >= 2,
        "cannot make {n_folds} folds: that needs at least {n_folds} {units}, and there are \
         {n_units}"
    );
    ensure!(
        n_folds <= n_units,
        "cannot make {n_folds} folds from {n_units} {units}; ask for at most {n_units} folds"
    );
    Ok(())
}
