//! Takes all rows down one tree, on the calling thread.

use super::tile::{ALL_ROWS, Tile};
use super::walk::{TILE_ROWS, Walks};
use crate::data::{Feature, Source};
use crate::tree::Tree;
use crate::{Monitor, Result};

/// Boosting needs each tree's leaves before it can grow the next, so it cannot share a
/// [`Traversal`](super::Traversal) among trees. This keeps one tile from tree to tree instead.
#[derive(Debug, Default)]
pub(crate) struct Walker(Tile, Box<Walks>);

impl Walker {
    /// Writes the leaf of each of the source's rows to `leaves`.
    pub fn find_leaves(
        &mut self,
        source: &dyn Source,
        schema: &[Feature],
        tree: &Tree,
        leaves: &mut [u32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (tile_rows, mut reached) = (Tile::rows_for(schema.len()), [0; TILE_ROWS]);
        for (start, leaves) in (0..).step_by(tile_rows).zip(leaves.chunks_mut(tile_rows)) {
            monitor.check()?;
            self.0.read(source, schema, tree.features(), start..start + leaves.len());
            self.0.leaves(
                (source, schema),
                tree,
                &ALL_ROWS[..leaves.len()],
                &mut self.1,
                &mut reached,
            );
            leaves.copy_from_slice(&reached[..leaves.len()]);
        }
        Ok(())
    }
}
