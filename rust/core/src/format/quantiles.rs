//! The training targets behind quantile prediction, and the leaf of each in every tree.

use std::sync::Arc;

use super::bytes::{Reader, Writer, invalid};
use super::sections::{IfUnknown, QUANTILES, Section};
use super::{TO_LOAD, TO_SAVE};
use crate::explain::Quantiles;
use crate::forest::Forest;
use crate::limits::{MAX_ROWS, ensure_memory};
use crate::{Error, Monitor, Result};

const UNWEIGHTED: u8 = 1;
const WEIGHTED: u8 = 2;

pub(super) fn write(quantiles: &Quantiles, forest: &Forest, monitor: &Monitor) -> Result<Section> {
    let (targets, weights) = (quantiles.targets(), quantiles.weights());
    let varint_length = |number: usize| number.ilog2() as usize / 7 + 1;
    let leaves: usize = forest.trees.iter().map(|tree| varint_length(tree.leaves().count())).sum();
    let most_bytes = (targets.len() + 1) * (leaves + 2 * size_of::<f64>());
    ensure_memory(most_bytes + 2 * size_of::<u32>() * targets.len(), TO_SAVE)?;

    let mut out = Writer(Vec::with_capacity(most_bytes));
    out.byte(if weights.is_some() { WEIGHTED } else { UNWEIGHTED });
    out.size(targets.len());
    targets.iter().chain(weights.unwrap_or_default()).for_each(|&value| out.float(value));
    for tree in 0..forest.trees.len() {
        monitor.check()?;
        out.packed(&quantiles.leaves(tree));
    }
    Ok(Section { tag: QUANTILES, if_unknown: IfUnknown::Skip, content: out.0 })
}

pub(super) fn read(content: &[u8], forest: &Arc<Forest>, monitor: &Monitor) -> Result<Quantiles> {
    let mut input = Reader(content);
    let is_weighted = match input.byte()? {
        UNWEIGHTED => false,
        WEIGHTED => true,
        kind => return Err(invalid(format_args!("its quantile data is of unknown kind {kind}"))),
    };
    let n_rows = input.count(MAX_ROWS, "training targets")?;
    let n_cells = n_rows.saturating_mul(forest.trees.len()).min(content.len());
    Quantiles::ensure_memory(forest, n_cells, TO_LOAD)?;

    let mut floats = || (0..n_rows).map(|_| input.float()).collect::<Result<Vec<_>>>();
    let targets = floats()?;
    let weights = is_weighted.then(floats).transpose()?;
    let mut leaves = Vec::with_capacity(forest.trees.len());
    for tree in &forest.trees {
        monitor.check()?;
        leaves.push(input.packed(n_rows, tree.leaves().count(), "a training row's leaf")?);
    }
    input.finish()?;
    Quantiles::new(Arc::clone(forest), targets, weights, &leaves).map_err(|error| match error {
        Error::Invalid(reason) => invalid(reason),
        other => other,
    })
}
