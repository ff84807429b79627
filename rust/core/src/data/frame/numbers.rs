use super::{Cells, Chunk};
use crate::data::{Feature, Key, MISSING, Number, Scale, UNSEEN};

impl<T: Number> Cells for &[T] {
    fn n_rows(&self) -> usize {
        self.len()
    }

    fn describe(chunks: &[Chunk<'_, Self>]) -> Feature {
        let values = chunks.iter().flat_map(|chunk| chunk.valid_rows().map(|row| chunk.cells[row]));
        Feature::Ordered(T::scale(values))
    }

    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let &Feature::Ordered(scale) = feature else { return keys.fill(UNSEEN) };
        T::write_keys(&self[first_row..], scale, keys);
    }
}

/// Times or durations that arrive in another unit than their feature's.
pub struct Ticks<'a> {
    pub counts: &'a [i64],
    /// The unit of `counts`, in nanoseconds.
    pub tick: u32,
    /// The feature's unit, in nanoseconds.
    pub unit: u32,
}

impl Ticks<'_> {
    /// The whole units in a count, and the nanoseconds left over.
    fn convert(&self, count: i64) -> (i128, i64) {
        if self.tick >= self.unit {
            return (i128::from(count) * i128::from(self.tick / self.unit), 0);
        }
        let per_unit = i64::from(self.unit / self.tick);
        (count.div_euclid(per_unit).into(), count.rem_euclid(per_unit) * i64::from(self.tick))
    }
}

impl Cells for Ticks<'_> {
    fn n_rows(&self) -> usize {
        self.counts.len()
    }

    fn describe(chunks: &[Chunk<'_, Self>]) -> Feature {
        Feature::Ordered(i128::scale(chunks.iter().flat_map(|chunk| {
            chunk.valid_rows().map(|row| chunk.cells.convert(chunk.cells.counts[row]).0)
        })))
    }

    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let &Feature::Ordered(scale) = feature else { return keys.fill(UNSEEN) };
        for (key, &count) in keys.iter_mut().zip(&self.counts[first_row..]) {
            *key = match (self.convert(count), scale) {
                ((whole, 0), _) => scale.key_of_integer(whole),
                ((whole, _), Scale::Integer { .. }) => scale.key_of_integer(whole + 1),
                ((whole, rest), Scale::Float) => {
                    scale.key_of_float(whole as f64 + rest as f64 / f64::from(self.unit))
                }
            };
        }
    }
}

/// A number of cells that are all missing.
pub struct Nulls(pub usize);

impl Cells for Nulls {
    fn n_rows(&self) -> usize {
        self.0
    }

    fn describe(_: &[Chunk<'_, Self>]) -> Feature {
        Feature::Ordered(Scale::Float)
    }

    fn read(&self, _: &Feature, _: usize, keys: &mut [Key]) {
        keys.fill(MISSING);
    }
}
