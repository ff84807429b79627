//! Some rows of a source, read once.

use super::{Feature, Key, Source, read_in_blocks};
use crate::limits::ensure_memory;
use crate::{Monitor, Result, parallel};

/// The keys of some rows, column by column. Reading them again costs only a copy, whatever the
/// source had to do for them, such as looking up text.
///
/// The keys are in the terms of one schema, so it serves only models with that schema.
pub(crate) struct Gathered<'a> {
    schema: &'a [Feature],
    n_rows: usize,
    columns: Vec<Vec<Key>>,
}

impl<'a> Gathered<'a> {
    pub fn new(
        source: &dyn Source,
        schema: &'a [Feature],
        rows: &[u32],
        monitor: &Monitor,
    ) -> Result<Self> {
        ensure_memory(rows.len() * schema.len() * size_of::<Key>(), "use fewer rows or columns")?;
        let columns =
            parallel::map_with(schema.iter().enumerate(), Vec::new, |all, (column, feature)| {
                monitor.check()?;
                all.clear();
                read_in_blocks(source, column, feature, |keys| all.extend_from_slice(keys));
                Ok(rows.iter().map(|&row| all[row as usize]).collect())
            })?;
        Ok(Self { schema, n_rows: rows.len(), columns })
    }
}

impl Source for Gathered<'_> {
    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn n_features(&self) -> usize {
        self.schema.len()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        Ok(self.schema[column].clone())
    }

    fn read(&self, column: usize, _: &Feature, first_row: usize, keys: &mut [Key]) {
        keys.copy_from_slice(&self.columns[column][first_row..][..keys.len()]);
    }
}
