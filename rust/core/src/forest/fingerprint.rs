//! A checksum of training data, by which a later fit can tell that it was given the same.

use super::TrainingData;
use crate::data::{Target, suits_sparse};
use crate::{Monitor, Result, parallel};

impl TrainingData<'_> {
    /// It covers every cell, target, weight and group, and is the same for every container.
    pub fn fingerprint(&self, monitor: &Monitor) -> Result<u32> {
        const ROWS_PER_JOB: usize = 1024;
        let (source, schema) = (self.source(), self.dataset().schema());
        let outcomes = self.dataset().outcomes();
        let jobs = parallel::chunks(0..source.n_rows(), ROWS_PER_JOB);
        let parts = parallel::map(jobs, |rows| {
            let (mut checksum, mut cells, mut bytes) =
                (crc32fast::Hasher::new(), Vec::new(), Vec::new());
            for row in rows {
                monitor.check()?;
                if suits_sparse(schema) {
                    source.list_row(schema, row, &mut cells);
                } else {
                    cells.extend(
                        (0..)
                            .zip(schema.iter())
                            .map(|(at, feature)| (at, source.key(at as usize, feature, row))),
                    );
                }
                let class = match &outcomes.target {
                    Target::Classes { codes, .. } => codes[row].into(),
                    Target::Values(_) | Target::Several { .. } => 0,
                };
                let values = outcomes.target.columns().map(|values| values[row].to_bits());
                let group = outcomes.groups.as_ref().map_or(u64::MAX, |groups| groups[row].into());
                let listed = cells.drain(..).flat_map(|(column, key)| [column.into(), key as u64]);
                bytes.clear();
                let words = [class, outcomes.weight(row as u32).to_bits(), group]
                    .into_iter()
                    .chain(values)
                    .chain(listed);
                words.for_each(|word| bytes.extend(word.to_le_bytes()));
                checksum.update(&bytes);
            }
            Ok(checksum.finalize().to_le_bytes())
        })?;
        Ok(crc32fast::hash(parts.as_flattened()))
    }
}
