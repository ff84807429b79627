use ndarray::{ArrayView2, Axis};

use super::{Feature, Floats, Key, Scale, Source, UNSEEN};
use crate::{Result, simd};

/// A primitive that a cell can be.
pub trait Number: Copy + Default + PartialEq + Send + Sync {
    /// The scale that keeps all of `values` apart.
    fn scale(values: impl Iterator<Item = Self>) -> Scale;

    fn key(self, scale: Scale) -> Key;

    fn as_floats(_: &[Self]) -> Option<Floats<'_>> {
        None
    }

    /// Converts a run of cells, with vector instructions.
    fn write_keys(values: &[Self], scale: Scale, keys: &mut [Key]) {
        let cells = keys.iter_mut().zip(values);
        match scale {
            Scale::Float => simd::run!(_ => for (key, value) in cells {
                *key = value.key(Scale::Float);
            }),
            Scale::Integer { .. } => cells.for_each(|(key, value)| *key = value.key(scale)),
        }
    }
}

macro_rules! numbers_that_a_float_holds {
    ($($number:ty $(=> $floats:path)?),*) => {$(
        impl Number for $number {
            $(fn as_floats(values: &[Self]) -> Option<Floats<'_>> {
                Some($floats(values))
            })?

            fn scale(_: impl Iterator<Item = Self>) -> Scale {
                Scale::Float
            }

            #[inline(always)]
            fn key(self, scale: Scale) -> Key {
                scale.key_of_float(self.into())
            }
        }
    )*};
}
numbers_that_a_float_holds!(bool, u8, i8, u16, i16, u32, i32, f32 => Floats::F32, f64 => Floats::F64);

macro_rules! wide_integers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            fn scale(values: impl Iterator<Item = Self>) -> Scale {
                let ranges = values.map(|value| (value, value));
                let (min, max) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0));
                Scale::for_integers(min.into(), max.into())
            }

            #[inline(always)]
            fn key(self, scale: Scale) -> Key {
                match scale {
                    Scale::Float => scale.key_of_float(self as f64),
                    Scale::Integer { .. } => scale.key_of_integer(self.into()),
                }
            }
        }
    )*};
}
wide_integers!(u64, i64, i128);

/// A two-dimensional array, of any order or stride, as ordered columns.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T>(ArrayView2<'a, T>);

impl<'a, T: Number> Matrix<'a, T> {
    pub fn new(cells: ArrayView2<'a, T>) -> Self {
        Self(cells)
    }
}

impl<T: Number> Source for Matrix<'_, T> {
    fn n_rows(&self) -> usize {
        self.0.nrows()
    }

    fn n_features(&self) -> usize {
        self.0.ncols()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        Ok(Feature::Ordered(T::scale(self.0.column(column).iter().copied())))
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        const RUN: usize = 256;
        let &Feature::Ordered(scale) = feature else { return keys.fill(UNSEEN) };
        let cells = self.0.column(column).split_at(Axis(0), first_row).1;
        if let Some(cells) = cells.as_slice() {
            return T::write_keys(cells, scale, keys);
        }
        let mut run = [T::default(); RUN];
        for (start, keys) in (0..).step_by(RUN).zip(keys.chunks_mut(RUN)) {
            for (offset, cell) in run[..keys.len()].iter_mut().enumerate() {
                *cell = cells[start + offset];
            }
            T::write_keys(&run, scale, keys);
        }
    }

    #[inline(always)]
    fn key(&self, column: usize, feature: &Feature, row: usize) -> Key {
        match *feature {
            Feature::Ordered(Scale::Float) => self.0[[row, column]].key(Scale::Float),
            Feature::Ordered(scale) => self.0[[row, column]].key(scale),
            Feature::Categorical(_) => UNSEEN,
        }
    }

    fn floats(&self, row: usize) -> Option<Floats<'_>> {
        T::as_floats(self.0.row(row).to_slice()?)
    }

    fn list_row(&self, schema: &[Feature], row: usize, cells: &mut Vec<(u32, Key)>) {
        const RUN: usize = 16;
        let values = self.0.row(row);
        for start in (0..schema.len()).step_by(RUN) {
            let run = values.as_slice().and_then(|values| values[start..].first_chunk::<RUN>());
            if run.is_none_or(|run| {
                run.iter().fold(false, |any, &value| any | (value != T::default()))
            }) {
                for column in (start..schema.len().min(start + RUN))
                    .filter(|&column| values[column] != T::default())
                {
                    let key = self.key(column, &schema[column], row);
                    cells.extend((key != 0).then_some((column as u32, key)));
                }
            }
        }
    }

    fn read_row(&self, schema: &[Feature], row: usize, keys: &mut [Key]) {
        match self.0.row(row).as_slice() {
            Some(cells) => {
                T::write_keys(cells, Scale::Float, keys);
                let others = schema
                    .iter()
                    .enumerate()
                    .filter(|(_, feature)| !matches!(feature, Feature::Ordered(Scale::Float)));
                others.for_each(|(column, feature)| keys[column] = self.key(column, feature, row));
            }
            None => (0..)
                .zip(keys)
                .for_each(|(column, key)| *key = self.key(column, &schema[column], row)),
        }
    }
}
