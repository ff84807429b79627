//! The table that models are fitted to, in the two forms that a fit reads.

use std::sync::Arc;

use crate::data::{Dataset, Outcomes, Ranking, Source};
use crate::{Monitor, Result};

/// A [`Source`], or a handle that keeps one alive.
pub trait AsSource: Send + Sync {
    fn as_source(&self) -> &dyn Source;
}

impl<S: Source + Send> AsSource for S {
    fn as_source(&self) -> &dyn Source {
        self
    }
}

/// An encoded dataset, with the source that it was encoded from. Clones share both.
///
/// Trees are grown on the dataset's ranks. Rows are predicted from the source, since reading a
/// cell again is faster than looking up the value of its rank.
#[derive(Clone)]
pub struct TrainingData<'a> {
    dataset: Arc<Dataset>,
    source: Arc<dyn AsSource + 'a>,
}

impl<'a> TrainingData<'a> {
    /// Encodes the source's columns, once for any number of fits on any of its rows.
    pub fn new(source: impl AsSource + 'a, outcomes: Outcomes, monitor: &Monitor) -> Result<Self> {
        Self::ranked(source, outcomes, Ranking::Dense, monitor)
    }

    pub fn ranked(
        source: impl AsSource + 'a,
        outcomes: Outcomes,
        ranking: Ranking,
        monitor: &Monitor,
    ) -> Result<Self> {
        let dataset = Dataset::ranked(source.as_source(), outcomes, ranking, monitor)?;
        Ok(Self { dataset: Arc::new(dataset), source: Arc::new(source) })
    }

    /// Returns the same columns with other outcomes, without encoding them again.
    pub fn with_outcomes(&self, outcomes: Outcomes) -> Result<Self> {
        let dataset = Arc::new(self.dataset.with_outcomes(outcomes)?);
        Ok(Self { dataset, source: Arc::clone(&self.source) })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    pub fn source(&self) -> &dyn Source {
        (*self.source).as_source()
    }
}
