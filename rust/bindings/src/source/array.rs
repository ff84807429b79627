use numpy::prelude::*;
use numpy::{Element, PyArray2, PyUntypedArray};
use pyo3::prelude::*;
use rfcv_core::data::{Matrix, Number};

use super::borrowed::PySource;
use super::layout::PyLayout;

/// `None` unless `object` can be read in place as the columns of `layout`.
pub fn source(object: &Bound<'_, PyAny>, layout: &PyLayout) -> Option<PySource> {
    // A subclass may mean more than its cells say, as a masked array does.
    let array = object.cast_exact::<PyUntypedArray>().ok()?;
    if !layout.is_all_numbers
        || !matches!(*array.shape(), [_, width] if width == layout.kinds.len())
    {
        return None;
    }
    let dtype = array.dtype();
    match (dtype.kind(), dtype.itemsize()) {
        (b'f', 8) => matrix::<f64>(object, layout),
        (b'f', 4) => matrix::<f32>(object, layout),
        (b'i', 8) => matrix::<i64>(object, layout),
        (b'i', 4) => matrix::<i32>(object, layout),
        (b'i', 2) => matrix::<i16>(object, layout),
        (b'i', 1) => matrix::<i8>(object, layout),
        (b'u', 8) => matrix::<u64>(object, layout),
        (b'u', 4) => matrix::<u32>(object, layout),
        (b'u', 2) => matrix::<u16>(object, layout),
        (b'u', 1) => matrix::<u8>(object, layout),
        _ => None,
    }
}

fn matrix<T: Element + Number + 'static>(
    object: &Bound<'_, PyAny>,
    layout: &PyLayout,
) -> Option<PySource> {
    let array = object.cast::<PyArray2<T>>().ok()?;
    let is_aligned = array.data().is_aligned()
        && array
            .strides()
            .iter()
            .all(|stride| stride.unsigned_abs().is_multiple_of(size_of::<T>()));
    if !is_aligned {
        return None;
    }
    #[allow(unsafe_code)]
    // SAFETY: the cells are aligned, and any bits are a valid `T`. The source holds a reference to
    // the array, so NumPy will neither free nor resize it while the view lives. The view also needs
    // that nobody writes to the array during the call that reads it. rfcv never does, but it
    // releases the GIL and cannot stop another thread, so docs/data.md asks this of the user.
    let cells = unsafe { array.as_raw_array().deref_into_view() };
    Some(PySource::new(Matrix::new(cells), object.clone().unbind(), layout, Vec::new()))
}
