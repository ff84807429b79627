//! The training targets behind quantile prediction, and the leaf of each in every tree.

use std::sync::Arc;

use super::bytes::{Reader, Writer, invalid};
use crate::data::Packed;
use crate::explain::Quantiles;
use crate::forest::Forest;
use crate::limits::MAX_ROWS;
use crate::{Error, Monitor, Result};

const ABSENT: usize = 0;
const UNWEIGHTED: usize = 1;
const WEIGHTED: usize = 2;

pub(super) fn write(
    quantiles: Option<&Quantiles>,
    n_trees: usize,
    monitor: &Monitor,
) -> Result<Vec<u8>> {
    let mut out = Writer::default();
    let Some(quantiles) = quantiles else {
        out.size(ABSENT);
        return Ok(out.0);
    };
    let (targets, weights) = (quantiles.targets(), quantiles.weights());
    out.size(if weights.is_some() { WEIGHTED } else { UNWEIGHTED });
    out.size(targets.len());
    targets.iter().chain(weights.unwrap_or_default()).for_each(|&value| out.float(value));
    for tree in 0..n_trees {
        monitor.check()?;
        out.packed(&quantiles.leaves(tree));
    }
    Ok(out.0)
}

pub(super) fn read(
    input: &mut Reader<'_>,
    forest: &Arc<Forest>,
    monitor: &Monitor,
) -> Result<Option<Quantiles>> {
    let kind = input.below(WEIGHTED + 1, "the kind of quantile data")?;
    if kind == ABSENT {
        return Ok(None);
    }
    let n_rows = input.count(MAX_ROWS, "training targets")?;
    let mut floats = || (0..n_rows).map(|_| input.float()).collect::<Result<Vec<_>>>();
    let targets = floats()?;
    let weights = (kind == WEIGHTED).then(floats).transpose()?;
    let mut leaves: Vec<Packed> = Vec::new();
    for tree in &forest.trees {
        monitor.check()?;
        leaves.push(input.packed(n_rows, tree.leaves().count(), "a training row's leaf")?);
    }
    match Quantiles::new(Arc::clone(forest), targets, weights, &leaves) {
        Err(Error::Invalid(reason)) => Err(invalid(reason)),
        checked => checked.map(Some),
    }
}
