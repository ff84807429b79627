//! The model file, which `docs/model-format.md` specifies.
//!
//! Reading checks everything that any other module relies on, so a model that loads is as safe to
//! use as one that was fitted. It takes time and memory in proportion to the file's length.

mod blend;
mod bytes;
mod calibration;
mod envelope;
mod leaf;
mod output;
mod quantiles;
mod schema;
mod sections;
#[cfg(test)]
mod tests;
mod tree;
mod weight_unit;

use std::sync::Arc;

use bytes::{Reader, Writer, require};
use envelope::unseal;
pub use envelope::{HEADER_LENGTH, VERSION, check_header, seal};
use sections::Sections;

use crate::data::Feature;
use crate::explain::Quantiles;
use crate::forest::Forest;
use crate::limits::{MAX_TREES, ensure_memory, ensure_memory_for_trees};
use crate::predict::{Blend, Term};
use crate::tree::{Output, Tree};
use crate::{Monitor, Result, parallel};

const TO_SAVE: &str = "free some memory, or save a smaller model";
const TO_LOAD: &str = "load the model on a larger machine";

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
    let mut head = Writer::default();
    head.block(description.as_bytes());
    output::write(&mut head, &forest.output);
    let mut parts = vec![head.0];

    let quantiles = quantiles.map(|data| quantiles::write(data, forest, monitor)).transpose()?;
    let present = [
        quantiles,
        weight_unit::write(forest.weight_unit),
        forest.blend.as_ref().map(blend::write),
        forest.calibration.as_ref().map(calibration::write),
    ];
    sections::write(&mut parts, present.into_iter().flatten().collect());

    let mut features = Writer::default();
    schema::write(&mut features, &forest.schema);
    parts.push(features.0);
    write_trees(&mut parts, forest, monitor)?;

    ensure_memory(parts.iter().map(Vec::len).sum(), TO_SAVE)?;
    Ok(seal(VERSION, &parts))
}

pub fn decode(file: &[u8], monitor: &Monitor) -> Result<Model> {
    let (version, body) = unseal(file)?;
    let input = &mut Reader(body);
    let description = input.text()?;
    let (output, sections, schema, blocks);
    if version == 1 {
        schema = schema::read(input)?;
        output = output::read_untagged(input)?;
        blocks = tree_blocks(input)?;
        sections = Sections::read_untagged(input);
    } else {
        // The tags come first, so that a newer file is known as such before the rest is read.
        output = output::read(input)?;
        sections = Sections::read(input)?;
        schema = schema::read(input)?;
        blocks = tree_blocks(input)?;
    }
    input.finish()?;

    let blend =
        sections.blend.map(|content| blend::read(content, &output, blocks.len())).transpose()?;
    let calibration =
        sections.calibration.map(|content| calibration::read(content, &output)).transpose()?;
    require!(
        blend.is_none() || calibration.is_some() || output == Output::Value,
        "it blends classes without a calibration"
    );
    let trees = read_trees(&blocks, &schema, &output, blend.as_ref(), monitor)?;
    let weight_unit = sections.weight_unit.map_or(Ok(1.0), weight_unit::read)?;
    let forest = Arc::new(Forest { schema, output, weight_unit, trees, blend, calibration });
    let quantiles =
        sections.quantiles.map(|content| quantiles::read(content, &forest, monitor)).transpose()?;
    ensure_memory(description.len(), TO_LOAD)?;
    Ok(Model { description: description.to_owned(), forest, quantiles })
}

fn write_trees(parts: &mut Vec<Vec<u8>>, forest: &Forest, monitor: &Monitor) -> Result<()> {
    let mut count = Writer::default();
    count.size(forest.trees.len());
    parts.push(count.0);
    let most_bytes = |tree: &Tree| 2 * tree.size_in_bytes();
    extend_in_batches(parts, &forest.trees, most_bytes, TO_SAVE, |_, tree| {
        monitor.check()?;
        let (mut nodes, mut block) = (Writer::default(), Writer::default());
        tree::write(&mut nodes, tree, &forest.schema);
        block.block(&nodes.0);
        Ok(block.0)
    })
}

fn tree_blocks<'a>(input: &mut Reader<'a>) -> Result<Vec<&'a [u8]>> {
    let n_trees = input.count(MAX_TREES, "trees")?;
    require!(n_trees > 0, "it has no trees");
    ensure_memory(2 * n_trees * size_of::<&[u8]>(), TO_LOAD)?;
    (0..n_trees).map(|_| input.block()).collect()
}

fn read_trees(
    blocks: &[&[u8]],
    schema: &[Feature],
    output: &Output,
    blend: Option<&Blend>,
    monitor: &Monitor,
) -> Result<Vec<Tree>> {
    // A split node and a leaf take as little as 4 bytes in a file, and under 32 in memory.
    let most_bytes = |block: &&[u8]| 8 * block.len();
    let mut trees = Vec::new();
    extend_in_batches(&mut trees, blocks, most_bytes, TO_LOAD, |index, block| {
        monitor.check()?;
        let term = blend.map_or(Term::PLAIN, |blend| blend.terms[index]);
        tree::read(block, schema, term.output_within(output))
    })?;
    Ok(trees)
}

/// Converts `trees` in parallel, and checks memory before each batch. `most_bytes` is a loose
/// bound, so asking for all the trees at once would refuse models that fit.
fn extend_in_batches<T: Sync, U: Send>(
    converted: &mut Vec<U>,
    trees: &[T],
    most_bytes: impl Fn(&T) -> usize,
    remedy: &str,
    convert: impl Fn(usize, &T) -> Result<U> + Sync,
) -> Result<()> {
    const N_BATCHES: usize = 16;
    ensure_memory(trees.len() * size_of::<U>(), remedy)?;
    converted.reserve_exact(trees.len());
    let size = (trees.len() / N_BATCHES).max(8 * parallel::n_threads());
    for (first, batch) in (0..).step_by(size).zip(trees.chunks(size)) {
        ensure_memory_for_trees(batch.len(), batch.iter().map(&most_bytes).sum(), remedy)?;
        let numbered = (first..).zip(batch);
        converted.extend(parallel::map(numbered, |(index, tree)| convert(index, tree))?);
    }
    Ok(())
}
