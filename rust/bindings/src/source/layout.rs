use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// What a feature column should hold. Units are in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Text,
    Date,
    Time,
    Datetime {
        unit: u32,
    },
    Duration {
        unit: u32,
    },
    /// The column had no values in training, so whatever it holds now is ignored.
    Empty,
}

pub const MILLISECOND: u32 = 1_000_000;
pub const MICROSECOND: u32 = 1_000;

impl Kind {
    fn parse(name: &str) -> PyResult<Self> {
        Ok(match name {
            "number" => Self::Number,
            "text" => Self::Text,
            "date" => Self::Date,
            "time" => Self::Time,
            "datetime[ms]" => Self::Datetime { unit: MILLISECOND },
            "datetime[us]" => Self::Datetime { unit: MICROSECOND },
            "datetime[ns]" => Self::Datetime { unit: 1 },
            "duration[ms]" => Self::Duration { unit: MILLISECOND },
            "duration[us]" => Self::Duration { unit: MICROSECOND },
            "duration[ns]" => Self::Duration { unit: 1 },
            "empty" => Self::Empty,
            _ => return Err(PyValueError::new_err(format!("unknown kind of column {name:?}"))),
        })
    }
}

/// A fitted schema, parsed once so that no prediction pays for it column by column.
#[pyclass(frozen, name = "Layout", module = "rfcv._core")]
pub struct PyLayout {
    pub(super) kinds: Vec<Kind>,
    /// Which columns' numbers are levels, if any are.
    pub(super) numeric_levels: Option<Arc<[bool]>>,
    pub(super) is_all_numbers: bool,
    pub(super) has_text: bool,
}

#[pymethods]
impl PyLayout {
    #[new]
    fn new(kinds: Vec<Bound<'_, PyAny>>, numeric_levels: Vec<bool>) -> PyResult<Self> {
        if kinds.len() != numeric_levels.len() {
            return Err(PyValueError::new_err("kinds and numeric_levels differ in length"));
        }
        let kinds = kinds.iter().map(|kind| Kind::parse(kind.extract()?));
        let kinds = kinds.collect::<PyResult<Vec<_>>>()?;
        Ok(Self {
            is_all_numbers: kinds.iter().all(|kind| matches!(kind, Kind::Number | Kind::Empty)),
            has_text: kinds.contains(&Kind::Text),
            numeric_levels: numeric_levels.contains(&true).then(|| numeric_levels.into()),
            kinds,
        })
    }
}
