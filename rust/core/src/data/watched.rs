//! Notices levels that a model does not list, as a by-product of reading them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Feature, Key, Source, UNSEEN};
use crate::Result;

/// For each column of a [`Watched`] source, whether an unseen level has been read from it.
#[derive(Clone, Debug)]
pub struct Sightings(Arc<[AtomicBool]>);

impl Sightings {
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&column| self.0[column].load(Relaxed))
    }
}

/// A source that records where it gave the key [`UNSEEN`]. Checking keys that are already in the
/// cache costs almost nothing, whereas a pass of its own would look every text up twice.
pub struct Watched<S> {
    source: S,
    sightings: Sightings,
}

impl<S: Source> Watched<S> {
    pub fn new(source: S) -> (Self, Sightings) {
        let sightings = Sightings((0..source.n_features()).map(|_| false.into()).collect());
        (Self { source, sightings: sightings.clone() }, sightings)
    }
}

impl<S: Source> Source for Watched<S> {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_features(&self) -> usize {
        self.source.n_features()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        self.source.describe(column)
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        self.source.read(column, feature, first_row, keys);
        let sighted = &self.sightings.0[column];
        if matches!(feature, Feature::Categorical(_))
            && !sighted.load(Relaxed)
            && keys.contains(&UNSEEN)
        {
            sighted.store(true, Relaxed);
        }
    }

    fn n_stored(&self) -> Option<usize> {
        self.source.n_stored()
    }

    fn list_row(&self, schema: &[Feature], row: usize, cells: &mut Vec<(u32, Key)>) {
        let first = cells.len();
        self.source.list_row(schema, row, cells);
        for &(column, key) in &cells[first..] {
            if key == UNSEEN && matches!(schema[column as usize], Feature::Categorical(_)) {
                self.sightings.0[column as usize].store(true, Relaxed);
            }
        }
    }
}
