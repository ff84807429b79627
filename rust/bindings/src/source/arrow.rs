//! Arrow's C stream interface, as slices.
//!
//! `arrow-array` supplies the C structs and releases them. Its own importer is not used: it
//! allocates several times per column, which costs more than a small prediction, and refuses
//! polars' 128-bit integers.
//!
//! Everything unsafe here rests on one invariant: the exporter follows the Arrow C data
//! interface, so that an array's buffers are those its format prescribes, at least `offset +
//! length` items long, and unchanged until the array is released.
#![allow(unsafe_code)]

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rfcv_core::data::frame::{Bits, Chunk, Texts, View};

/// All the batches of a frame, or all the chunks of a Series.
pub struct Stream {
    schema: FFI_ArrowSchema,
    batches: Vec<FFI_ArrowArray>,
}

impl Stream {
    pub fn import(exporter: &Bound<'_, PyAny>) -> PyResult<Self> {
        let capsule = exporter.call_method0(intern!(exporter.py(), "__arrow_c_stream__"))?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of that name holds a stream, which its consumer may move out.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let failed = || PyValueError::new_err("X could not be exported as Arrow columns");
        let (get_schema, get_next) =
            stream.get_schema().zip(stream.get_next()).ok_or_else(failed)?;

        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the callback gets the stream that it came from, and an empty struct to fill.
        if unsafe { get_schema(&raw mut stream, &raw mut schema) } != 0 {
            return Err(failed());
        }
        let mut batches = Vec::new();
        loop {
            let mut batch = FFI_ArrowArray::empty();
            // SAFETY: as above.
            if unsafe { get_next(&raw mut stream, &raw mut batch) } != 0 {
                return Err(failed());
            }
            if batch.is_released() {
                return Ok(Self { schema, batches });
            }
            batches.push(batch);
        }
    }

    /// A Struct Series cannot be told from a frame, so the caller must wrap it in one.
    fn is_frame(&self) -> bool {
        self.schema.format() == "+s"
    }

    pub fn n_columns(&self) -> usize {
        if self.is_frame() { self.schema.children().count() } else { 1 }
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        let is_frame = self.is_frame();
        (0..self.n_columns()).map(move |index| Field {
            schema: if is_frame { self.schema.child(index) } else { &self.schema },
            batches: &self.batches,
            child: is_frame.then_some(index),
        })
    }

    /// Returns the arrays, which keep the buffers alive.
    pub fn into_batches(self) -> Vec<FFI_ArrowArray> {
        self.batches
    }
}

/// One column of a stream.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    schema: &'a FFI_ArrowSchema,
    batches: &'a [FFI_ArrowArray],
    child: Option<usize>,
}

impl<'a> Field<'a> {
    pub fn format(self) -> &'a str {
        self.schema.format()
    }

    pub fn is_dictionary(self) -> bool {
        self.schema.dictionary().is_some()
    }

    fn arrays(self) -> impl Iterator<Item = Array<'a>> {
        self.batches.iter().map(move |batch| Array {
            schema: self.schema,
            array: self.child.map_or(batch, |index| batch.child(index)),
        })
    }

    pub fn n_rows(self) -> usize {
        self.arrays().map(|array| array.array.len()).sum()
    }

    /// Reads each chunk with `cells`, and adds its validity bits. `None` if any cannot be read.
    pub fn chunks<C>(self, cells: impl Fn(Array<'a>) -> Option<C>) -> Option<Vec<Chunk<'a, C>>> {
        let mut chunks = Vec::with_capacity(self.batches.len());
        for array in self.arrays() {
            let cells = cells(array)?;
            let valid = if array.array.null_count_opt() == Some(0) { None } else { array.bits(0) };
            chunks.push(Chunk { cells, valid });
        }
        Some(chunks)
    }
}

/// A type that an Arrow buffer can be read as, without conversion.
///
/// # Safety
///
/// Every bit pattern must be a valid value of the type. In an array of any of [`Self::FORMATS`],
/// the second buffer must hold one item of this type's size for each row.
pub unsafe trait Plain: Copy {
    /// The prefixes of the Arrow format strings whose second buffer holds this type.
    const FORMATS: &[&str];
}

macro_rules! plain {
    ($($item:ty: $formats:expr),*) => {$(
        // SAFETY: the types below are numbers and bytes, each listed with formats of its own size.
        unsafe impl Plain for $item {
            const FORMATS: &[&str] = &$formats;
        }
    )*};
}
plain!(i8: ["c"], u8: ["C"], i16: ["s"], u16: ["S"], i32: ["i", "tdD"], u32: ["I"], u64: ["L"]);
plain!(i64: ["l", "ts", "tD", "ttn"], i128: ["_pli128"], f32: ["f"], f64: ["g"], View: ["vu"]);

/// One chunk of a column. Each reader gives `None` unless the format is its own.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    schema: &'a FFI_ArrowSchema,
    array: &'a FFI_ArrowArray,
}

impl<'a> Array<'a> {
    /// # Safety
    ///
    /// By the array's format, buffer `index` must hold at least `len` items of type `T`.
    unsafe fn buffer<T: Plain>(self, index: usize, len: usize) -> Option<&'a [T]> {
        if len == 0 {
            return Some(&[]);
        }
        let start = self.array.buffer(index).cast::<T>();
        let is_readable = !start.is_null() && start.is_aligned();
        // SAFETY: the caller vouches for the length, and the buffer lives as long as the array.
        is_readable.then(|| unsafe { std::slice::from_raw_parts(start, len) })
    }

    /// Only for the validity buffer, and a Boolean array's values.
    fn bits(self, index: usize) -> Option<Bits<'a>> {
        let (offset, len) = (self.array.offset(), self.array.len());
        // SAFETY: both hold a bit per row.
        let bytes = unsafe { self.buffer(index, (offset + len).div_ceil(8)) }?;
        Some(Bits::new(bytes, offset, len))
    }

    pub fn booleans(self) -> Option<Bits<'a>> {
        if self.schema.format() == "b" { self.bits(1) } else { None }
    }

    pub fn values<T: Plain>(self) -> Option<&'a [T]> {
        let format = self.schema.format();
        if !T::FORMATS.iter().any(|start| format.starts_with(start)) {
            return None;
        }
        let offset = self.array.offset();
        // SAFETY: under these formats the second buffer holds a `T` per row.
        Some(&unsafe { self.buffer(1, offset + self.array.len()) }?[offset..])
    }

    pub fn texts(self) -> Option<Texts<'a>> {
        let views = self.values()?;
        let last = self.array.num_buffers() - 1;
        // SAFETY: after its views, a view array has its data buffers, and last their sizes.
        let sizes: &[i64] = unsafe { self.buffer(last, last.saturating_sub(2)) }?;
        // SAFETY: each data buffer is as long as its size says.
        let data = |(index, &size)| unsafe { self.buffer(index, size as usize) };
        Some(Texts { views, buffers: (2..).zip(sizes).map(data).collect::<Option<_>>()? })
    }

    pub fn dictionary(self) -> Option<Self> {
        Some(Self { schema: self.schema.dictionary()?, array: self.array.dictionary()? })
    }
}
