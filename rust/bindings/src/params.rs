//! Turns an estimator's parameters, as the user gave them, into checked [`Params`].
//!
//! Types are checked here, and ranges in the core.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString, PyTuple, PyType};
use rfcv_core::data::Ranking;
use rfcv_core::forest::{
    Bagging, ClassWeight, Ensemble, MaxFeatures, Params, Settings, Size, Splitter, Task,
};
use rfcv_core::tree::{Criterion, Monotonic, Voting};

use crate::run::to_py_err;

/// Every name that a criterion goes by. The first is its canonical name.
fn names_of(criterion: Criterion) -> &'static [&'static str] {
    match criterion {
        Criterion::Gini => &["gini"],
        Criterion::Entropy => &["entropy", "log_loss"],
        Criterion::SquaredError => &["squared_error"],
        Criterion::Poisson => &["poisson"],
    }
}

fn criteria_for(task: Task) -> impl Iterator<Item = Criterion> {
    Criterion::ALL.iter().copied().filter(move |&criterion| Task::of_criterion(criterion) == task)
}

pub fn criterion_named(name: &str) -> PyResult<Criterion> {
    let found =
        Criterion::ALL.iter().copied().find(|&criterion| names_of(criterion).contains(&name));
    found.ok_or_else(|| PyValueError::new_err(format!("criterion cannot be {name:?}")))
}

#[pyfunction]
pub fn criteria(task: Bound<'_, PyAny>) -> PyResult<Vec<&'static str>> {
    let task = Argument { name: "task", value: task }.task()?;
    Ok(criteria_for(task).map(|criterion| names_of(criterion)[0]).collect())
}

#[pyclass(frozen, name = "Params", module = "rfcv._core")]
pub struct PyParams {
    pub params: Params,
    /// Pickling passes these to the constructor again.
    arguments: Py<PyDict>,
}

#[pymethods]
impl PyParams {
    #[new]
    #[pyo3(signature = (**arguments))]
    fn new(py: Python<'_>, arguments: Option<Bound<'_, PyDict>>) -> PyResult<Self> {
        let arguments = arguments.unwrap_or_else(|| PyDict::new(py));
        let settings = Unread(arguments.copy()?).into_settings()?;
        Ok(Self { params: settings.check().map_err(to_py_err)?, arguments: arguments.unbind() })
    }

    #[getter]
    fn criterion(&self) -> &'static str {
        names_of(self.params.criterion)[0]
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.params.n_trees()
    }

    #[getter]
    fn suits_spaced_ranks(&self) -> bool {
        self.params.ranking() == Ranking::Spaced
    }

    #[getter]
    fn cp(&self) -> Option<f64> {
        self.params.cp
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.params.seed
    }

    fn has_same_trees_as(&self, other: &Self) -> bool {
        self.params.has_same_trees_as(&other.params)
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        Ok((PyTuple::empty(py), self.arguments.bind(py).copy()?))
    }
}

/// The keyword arguments that have not been read yet.
struct Unread<'py>(Bound<'py, PyDict>);

impl<'py> Unread<'py> {
    /// The struct expressions here name every field, so a new setting does not compile until it
    /// is read.
    fn into_settings(self) -> PyResult<Settings> {
        let task = self.required("task")?.task()?;
        let criterion =
            self.read("criterion", task.default_criterion(), |given| given.criterion(task))?;
        let models =
            [("tree", Settings::tree(criterion)), ("forest", Settings::forest(criterion, 100))];
        let default = self.required("model")?.choice(models)?;
        let splitters = [("best", Splitter::Best), ("random", Splitter::Random)];
        let settings = Settings {
            criterion,
            splitter: self.read("splitter", default.splitter, |given| given.choice(splitters))?,
            max_depth: self
                .read("max_depth", default.max_depth, |given| given.or_none(Argument::count))?,
            min_samples_split: self.read(
                "min_samples_split",
                default.min_samples_split,
                Argument::size,
            )?,
            min_samples_leaf: self.read(
                "min_samples_leaf",
                default.min_samples_leaf,
                Argument::size,
            )?,
            max_leaf_nodes: self.read("max_leaf_nodes", default.max_leaf_nodes, |given| {
                given.or_none(Argument::count)
            })?,
            min_impurity_decrease: self.read(
                "min_impurity_decrease",
                default.min_impurity_decrease,
                Argument::number,
            )?,
            min_weight_fraction_leaf: self.read(
                "min_weight_fraction_leaf",
                default.min_weight_fraction_leaf,
                Argument::number,
            )?,
            max_features: self.read(
                "max_features",
                default.max_features,
                Argument::max_features,
            )?,
            ccp_alpha: self.read("ccp_alpha", default.ccp_alpha, Argument::number)?,
            cp: self.read("cp", default.cp, |given| given.or_none(Argument::number))?,
            class_weight: self.read("class_weight", default.class_weight, |given| {
                given.or_none(Argument::class_weight)
            })?,
            monotonic_cst: self.read(
                "monotonic_cst",
                default.monotonic_cst,
                Argument::monotonic,
            )?,
            ensemble: match default.ensemble {
                Ensemble::LoneTree => Ensemble::LoneTree,
                Ensemble::Forest(default) => Ensemble::Forest(self.bagging(default)?),
            },
            seed: self.read("seed", default.seed, |given| given.value.extract())?,
        };
        match self.0.iter().next() {
            Some((name, _)) => {
                Err(PyTypeError::new_err(format!("this model has no parameter {name:?}")))
            }
            None => Ok(settings),
        }
    }

    fn bagging(&self, default: Bagging) -> PyResult<Bagging> {
        let votings = [("soft", Voting::Soft), ("hard", Voting::Hard)];
        Ok(Bagging {
            n_estimators: self.read("n_estimators", default.n_estimators, Argument::count)?,
            bootstrap: self.read("bootstrap", default.bootstrap, Argument::flag)?,
            max_samples: self
                .read("max_samples", default.max_samples, |given| given.or_none(Argument::size))?,
            voting: self.read("voting", default.voting, |given| given.choice(votings))?,
            calibrate: self.read("calibrate", default.calibrate, Argument::flag)?,
        })
    }

    fn read<T>(
        &self,
        name: &'static str,
        default: T,
        convert: impl FnOnce(&Argument<'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        self.take(name)?.as_ref().map_or(Ok(default), convert)
    }

    fn required(&self, name: &'static str) -> PyResult<Argument<'py>> {
        self.take(name)?.ok_or_else(|| PyTypeError::new_err(format!("{name} must be given")))
    }

    fn take(&self, name: &'static str) -> PyResult<Option<Argument<'py>>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        Ok(Some(Argument { name, value }))
    }
}

/// One keyword argument. Each method reads it as one type, or says what it should have been.
struct Argument<'py> {
    name: &'static str,
    value: Bound<'py, PyAny>,
}

impl Argument<'_> {
    fn or_none<T>(&self, convert: fn(&Self) -> PyResult<T>) -> PyResult<Option<T>> {
        if self.value.is_none() { Ok(None) } else { convert(self).map(Some) }
    }

    /// An integer beyond `usize` saturates, so that the core's range check names the parameter.
    fn count(&self) -> PyResult<usize> {
        if !self.is_integer()? {
            return Err(PyTypeError::new_err(self.must_be("an integer")));
        }
        self.value.extract().or_else(|_| Ok(if self.value.lt(0)? { 0 } else { usize::MAX }))
    }

    fn number(&self) -> PyResult<f64> {
        if !(self.is_float()? || self.is_integer()?) {
            return Err(PyTypeError::new_err(self.must_be("a number")));
        }
        self.value.extract()
    }

    fn size(&self) -> PyResult<Size> {
        if self.is_integer()? {
            self.count().map(Size::Count)
        } else if self.is_float()? {
            self.value.extract().map(Size::Share)
        } else {
            Err(PyTypeError::new_err(self.must_be("a count (int) or a share (float)")))
        }
    }

    /// PyO3 takes Python's and NumPy's Booleans, and nothing else.
    fn flag(&self) -> PyResult<bool> {
        self.value.extract().map_err(|_| PyTypeError::new_err(self.must_be("True or False")))
    }

    fn choice<T>(&self, options: impl IntoIterator<Item = (&'static str, T)>) -> PyResult<T> {
        let (given, mut names) = (self.value.extract::<&str>().ok(), Vec::new());
        for (name, option) in options {
            if given == Some(name) {
                return Ok(option);
            }
            names.push(format!("'{name}'"));
        }
        Err(PyValueError::new_err(self.must_be(&names.join(" or "))))
    }

    fn task(&self) -> PyResult<Task> {
        self.choice([("classification", Task::Classification), ("regression", Task::Regression)])
    }

    fn criterion(&self, task: Task) -> PyResult<Criterion> {
        let by_name = |criterion| names_of(criterion).iter().map(move |&name| (name, criterion));
        self.choice(criteria_for(task).flat_map(by_name))
    }

    fn max_features(&self) -> PyResult<MaxFeatures> {
        if !self.value.is_instance_of::<PyString>() {
            return Ok(self.or_none(Self::size)?.map_or(MaxFeatures::ALL, MaxFeatures::Size));
        }
        self.choice([("sqrt", MaxFeatures::Sqrt), ("log2", MaxFeatures::Log2)]).map_err(|_| {
            PyValueError::new_err(self.must_be("'sqrt', 'log2', a count, a share or None"))
        })
    }

    fn class_weight(&self) -> PyResult<ClassWeight> {
        if self.value.is_instance_of::<PyString>() {
            self.choice([("balanced", ClassWeight::Balanced)])
        } else {
            self.value.extract().map(ClassWeight::Each)
        }
    }

    fn monotonic(&self) -> PyResult<Vec<Monotonic>> {
        let of_sign = |sign: i8| match sign {
            ..0 => Monotonic::Decreasing,
            0 => Monotonic::Free,
            1.. => Monotonic::Increasing,
        };
        Ok(self.value.extract::<Vec<i8>>()?.into_iter().map(of_sign).collect())
    }

    fn is_integer(&self) -> PyResult<bool> {
        static INTEGER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let value = &self.value;
        Ok((value.is_instance_of::<PyInt>() && !value.is_instance_of::<PyBool>())
            || value.is_instance(INTEGER.import(value.py(), "numpy", "integer")?)?)
    }

    fn is_float(&self) -> PyResult<bool> {
        static FLOATING: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let value = &self.value;
        Ok(value.is_instance_of::<PyFloat>()
            || value.is_instance(FLOATING.import(value.py(), "numpy", "floating")?)?)
    }

    fn must_be(&self, expected: &str) -> String {
        format!("{} must be {expected}, not {:?}", self.name, self.value)
    }
}
