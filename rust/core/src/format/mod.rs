//! The model file, which `docs/model-format.md` specifies.
//!
//! Reading checks everything that any other module relies on, so a model that loads is as safe to
//! use as one that was fitted. It takes time and memory in proportion to the file's length.

mod bytes;
mod envelope;
mod leaf;
mod quantiles;
mod schema;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

use bytes::{Reader, Writer, require};
use envelope::unseal;
pub use envelope::{HEADER_LENGTH, VERSION, seal};

use crate::explain::Quantiles;
use crate::forest::Forest;
use crate::limits::{MAX_CLASSES, MAX_TREES, ensure_memory};
use crate::{Monitor, Result, parallel};

/// What a model file holds.
pub struct Model {
    /// The caller's own account of the model: names, labels and parameters.
    pub description: String,
    pub forest: Arc<Forest>,
    pub quantiles: Option<Quantiles>,
}

/// `quantiles` must be those of `forest`.
pub fn encode(
    description: &str,
    forest: &Forest,
    quantiles: Option<&Quantiles>,
    monitor: &Monitor,
) -> Result<Vec<u8>> {
    let in_memory: usize = forest.trees.iter().map(|tree| tree.size_in_bytes()).sum();
    let n_leaf_numbers = quantiles.map_or(0, |data| data.targets().len() * forest.trees.len());
    ensure_memory(2 * (in_memory + 3 * n_leaf_numbers), "save a smaller model")?;

    let mut head = Writer::default();
    head.block(description.as_bytes());
    schema::write(&mut head, &forest.schema);
    head.ascending(forest.classes.iter().copied());
    head.byte(forest.hard_voting.into());
    head.size(forest.trees.len());

    let mut parts = vec![head.0];
    parts.extend(parallel::map_with(&forest.trees, Writer::default, |nodes, tree| {
        monitor.check()?;
        nodes.0.clear();
        tree::write(nodes, tree, &forest.schema);
        let mut part = Writer::default();
        part.block(&nodes.0);
        Ok(part.0)
    })?);
    parts.push(quantiles::write(quantiles, forest.trees.len(), monitor)?);
    Ok(seal(&parts))
}

pub fn decode(file: &[u8], monitor: &Monitor) -> Result<Model> {
    // A fork and a leaf take as little as 4 bytes in a file, and under 32 in memory.
    const GROWTH: usize = 8;
    let mut input = Reader(unseal(file)?);
    ensure_memory(GROWTH * file.len(), "load the model on a larger machine")?;

    let description = input.text()?.to_owned();
    let forest = Arc::new(read_forest(&mut input, monitor)?);
    let quantiles = quantiles::read(&mut input, &forest, monitor)?;
    input.finish()?;
    Ok(Model { description, forest, quantiles })
}

fn read_forest(input: &mut Reader<'_>, monitor: &Monitor) -> Result<Forest> {
    let schema = schema::read(input)?;
    let mut classes = Vec::new();
    input.ascending(MAX_CLASSES, "classes", &mut classes)?;
    let hard_voting = input.below(2, "the kind of voting")? == 1;
    require!(!(hard_voting && classes.is_empty()), "it votes without classes");

    let n_trees = input.count(MAX_TREES, "trees")?;
    require!(n_trees > 0, "it has no trees");
    let blocks = (0..n_trees).map(|_| input.block()).collect::<Result<Vec<_>>>()?;
    let trees = parallel::map(blocks, |block| {
        monitor.check()?;
        tree::read(block, &schema, classes.len())
    })?;
    Ok(Forest { schema, classes, hard_voting, trees })
}
