//! `rfcv._core`: conversion, GIL release, signals and error mapping. No algorithms.

mod auto;
mod cores;
mod dataset;
mod explain;
mod export;
mod fit;
mod forest;
mod format;
mod metrics;
mod model_file;
mod nodes;
mod params;
mod pruning;
mod resample;
mod run;
mod source;

use pyo3::prelude::*;
use rfcv_core::limits;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(cores::usable_cores, module)?)?;
    auto::register(module)?;
    explain::register(module)?;
    export::register(module)?;
    fit::register(module)?;
    metrics::register(module)?;
    resample::register(module)?;
    format::register(module)?;
    nodes::register(module)?;
    pruning::register(module)?;
    module.add_class::<source::PyLayout>()?;
    module.add_class::<source::PySource>()?;
    module.add("MAX_ROWS", limits::MAX_ROWS)?;
    module.add("MAX_FEATURES", limits::MAX_FEATURES)?;
    module.add("MAX_TARGETS", limits::MAX_TARGETS)?;
    module.add("MAX_CLASSES", limits::MAX_CLASSES)?;
    module.add("MAX_LEVELS", limits::MAX_LEVELS)?;
    module.add("MAX_TREES", limits::MAX_TREES)?;
    module.add("MAX_MAGNITUDE", limits::MAX_MAGNITUDE)?;
    module.add_class::<dataset::PyDataset>()?;
    module.add_class::<params::PyParams>()?;
    module.add_class::<forest::PyForest>()?;
    module.add_function(wrap_pyfunction!(dataset::draw_rows, module)?)?;
    module.add_function(wrap_pyfunction!(run::ensure_memory, module)?)?;
    module.add_function(wrap_pyfunction!(run::instruction_levels, module)?)?;
    module.add_class::<run::SharedPool>()?;
    module.add_function(wrap_pyfunction!(run::call_interruptibly, module)?)?;
    module.add_function(wrap_pyfunction!(run::use_instruction_level, module)?)?;
    module.add_function(wrap_pyfunction!(params::criteria, module)?)?;
    Ok(())
}
