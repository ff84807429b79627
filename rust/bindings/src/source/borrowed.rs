//! A [`Source`] together with the owner of the memory that it reads.

use pyo3::prelude::*;
use rfcv_core::data::{NumericLevels, Sightings, Source, Watched};
use rfcv_core::forest::Forest;
use rfcv_core::predict::used_features;

use super::layout::PyLayout;

/// Feature columns, read in place.
#[pyclass(frozen, name = "Source", module = "rfcv._core")]
pub struct PySource {
    /// Borrows from `_owner`, and so comes first, to be dropped first.
    source: Box<dyn Source + Send>,
    _owner: Box<dyn Send + Sync>,
    /// The columns whose type does not suit the layout. They read as missing.
    #[pyo3(get)]
    misfits: Vec<usize>,
    /// `None` if no column has levels.
    sightings: Option<Sightings>,
}

impl PySource {
    /// The view can be read without the GIL.
    pub fn view(&self) -> &dyn Source {
        &*self.source
    }

    pub(super) fn new(
        source: impl Source + Send + 'static,
        owner: impl Send + Sync + 'static,
        layout: &PyLayout,
        misfits: Vec<usize>,
    ) -> Self {
        fn watched(
            source: impl Source + Send + 'static,
        ) -> (Box<dyn Source + Send>, Option<Sightings>) {
            let (source, sightings) = Watched::new(source);
            (Box::new(source), Some(sightings))
        }
        let (source, sightings) = match &layout.numeric_levels {
            Some(marked) => watched(NumericLevels::new(source, marked.clone())),
            None if layout.has_text => watched(source),
            None => (Box::new(source) as _, None),
        };
        Self { source, _owner: Box::new(owner), misfits, sightings }
    }

    /// The columns that `forest` splits on, and in which a level that it lacks has been read.
    pub fn unseen_columns(&self, forest: &Forest) -> Vec<usize> {
        let mut columns: Vec<_> = self.sightings.iter().flat_map(Sightings::columns).collect();
        if !columns.is_empty() {
            let used = used_features(&forest.trees, forest.schema.len());
            columns.retain(|&column| used.binary_search(&(column as u32)).is_ok());
        }
        columns
    }
}
