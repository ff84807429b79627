//! `rfcv._core`: conversion, GIL release, signals and error mapping. No algorithms.

mod cores;
mod metrics;
mod resample;
mod run;
mod source;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(cores::usable_cores, module)?)?;
    metrics::register(module)?;
    resample::register(module)?;
    module.add_class::<source::PyLayout>()?;
    module.add_class::<source::PySource>()?;
    Ok(())
}
