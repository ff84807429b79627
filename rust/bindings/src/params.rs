//! Keyword arguments to checked [`Params`].

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyTuple};
use rfcv_core::forest::{ClassWeight, MaxFeatures, Params, Settings, Size};
use rfcv_core::tree::{Criterion, Voting};

use crate::run::to_py_err;

#[pyclass(frozen, name = "Params", module = "rfcv._core")]
pub struct PyParams(pub Params, Py<PyDict>);

#[pymethods]
impl PyParams {
    #[new]
    #[pyo3(signature = (**arguments))]
    fn new(py: Python<'_>, arguments: Option<Bound<'_, PyDict>>) -> PyResult<Self> {
        let arguments = arguments.unwrap_or_else(|| PyDict::new(py));
        let mut settings = Settings::tree(Criterion::Gini);
        for (name, value) in arguments.iter().filter(|(_, value)| !value.is_none()) {
            set(&mut settings, name.extract()?, &value)?;
        }
        Ok(Self(settings.check().map_err(to_py_err)?, arguments.unbind()))
    }

    #[getter]
    fn cp(&self) -> Option<f64> {
        self.0.cp
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.0.seed
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        Ok((PyTuple::empty(py), self.1.bind(py).copy()?))
    }
}

pub fn criterion_named(name: &str) -> PyResult<Criterion> {
    match name {
        "gini" => Ok(Criterion::Gini),
        "entropy" => Ok(Criterion::Entropy),
        "squared_error" => Ok(Criterion::SquaredError),
        _ => Err(PyValueError::new_err(format!("criterion cannot be {name:?}"))),
    }
}

fn set(settings: &mut Settings, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    match (name, value.extract::<&str>().ok()) {
        ("criterion", Some(name)) => settings.criterion = criterion_named(name)?,
        ("max_features", Some("sqrt")) => settings.max_features = MaxFeatures::Sqrt,
        ("max_features", Some("log2")) => settings.max_features = MaxFeatures::Log2,
        ("class_weight", Some("balanced")) => settings.class_weight = Some(ClassWeight::Balanced),
        (_, Some(text)) => return Err(PyValueError::new_err(format!("{name} cannot be {text:?}"))),
        ("max_depth", _) => settings.max_depth = Some(count(value)?),
        ("min_samples_split", _) => settings.min_samples_split = size(value)?,
        ("min_samples_leaf", _) => settings.min_samples_leaf = size(value)?,
        ("max_leaf_nodes", _) => settings.max_leaf_nodes = Some(count(value)?),
        ("min_impurity_decrease", _) => settings.min_impurity_decrease = value.extract()?,
        ("min_weight_fraction_leaf", _) => settings.min_weight_fraction_leaf = value.extract()?,
        ("max_features", _) => settings.max_features = MaxFeatures::Size(size(value)?),
        ("ccp_alpha", _) => settings.ccp_alpha = value.extract()?,
        ("cp", _) => settings.cp = Some(value.extract()?),
        ("class_weight", _) => settings.class_weight = Some(ClassWeight::Each(value.extract()?)),
        ("n_estimators", _) => settings.n_estimators = Some(count(value)?),
        ("bootstrap", _) => settings.bootstrap = value.extract()?,
        ("max_samples", _) => settings.max_samples = Some(size(value)?),
        ("hard_voting", _) => {
            settings.voting = if value.extract()? { Voting::Hard } else { Voting::Soft }
        }
        ("seed", _) => settings.seed = value.extract()?,
        _ => return Err(PyTypeError::new_err(format!("{name} cannot be {value}"))),
    }
    Ok(())
}

/// Saturates, so that the core's range check names the parameter whatever the integer.
fn count(value: &Bound<'_, PyAny>) -> PyResult<usize> {
    let integer = value.call_method0("__index__")?;
    integer.extract().or_else(|_| Ok(if integer.lt(0)? { 0 } else { usize::MAX }))
}

fn size(value: &Bound<'_, PyAny>) -> PyResult<Size> {
    Ok(if value.is_instance_of::<PyFloat>() {
        Size::Share(value.extract()?)
    } else {
        Size::Count(count(value)?)
    })
}
