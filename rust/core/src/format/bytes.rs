//! Numbers and texts as bytes. Reading never trusts a length.

use std::fmt::Display;

use crate::data::Packed;
use crate::{Error, Result};

/// The error for a file whose checksums hold but whose content cannot be a model.
pub(super) fn invalid(what: impl Display) -> Error {
    Error::Invalid(format!("the file does not hold a valid model: {what}"))
}

/// The error for a file that a later release wrote. `what` is the part that this one cannot read.
pub(super) fn newer(what: impl Display) -> Error {
    Error::Invalid(format!(
        "the model file is from a newer rfcv: {what}, which this release does not know; upgrade rfcv"
    ))
}

/// Returns the [`invalid`] error with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($what:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::format::bytes::invalid(format_args!($($what)+)));
        }
    };
}
pub(super) use require;

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Unsigned LEB128.
    pub fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    pub fn size(&mut self, size: usize) {
        self.varint(size as u64);
    }

    pub fn float(&mut self, value: f64) {
        self.raw(&value.to_le_bytes());
    }

    /// Bytes after their length.
    pub fn block(&mut self, bytes: &[u8]) {
        self.size(bytes.len());
        self.raw(bytes);
    }

    /// Numbers whose count the reader knows.
    pub fn packed(&mut self, values: &Packed) {
        (0..values.len()).for_each(|index| self.varint(values.get(index).into()));
    }

    /// Numbers in strictly ascending order: their count, then how many each one skips.
    pub fn ascending(&mut self, values: impl ExactSizeIterator<Item = u32>) {
        self.size(values.len());
        let mut least = 0;
        for value in values {
            self.varint((value - least).into());
            least = value + 1;
        }
    }
}

pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn raw(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| invalid("a part ends too soon"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.raw(N)?.try_into().expect("N bytes were taken"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.raw(1)?[0])
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(invalid("a number is too long"))
    }

    /// A number less than `bound`.
    #[inline]
    pub fn below(&mut self, bound: usize, what: &str) -> Result<usize> {
        let value = self.varint()?;
        require!(value < bound as u64, "{what} is {value}, but must be below {bound}");
        Ok(value as usize)
    }

    /// A count of items that follow. Each takes a byte at least, which bounds any allocation.
    pub fn count(&mut self, limit: usize, what: &str) -> Result<usize> {
        let count = self.varint()?;
        require!(count <= limit.min(self.0.len()) as u64, "it lists too many {what} ({count})");
        Ok(count as usize)
    }

    pub fn block(&mut self) -> Result<&'a [u8]> {
        let length = self.count(usize::MAX, "bytes")?;
        self.raw(length)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.block()?).map_err(|_| invalid("a text is not UTF-8"))
    }

    /// `count` numbers, each less than `bound`.
    pub fn packed(&mut self, count: usize, bound: usize, what: &str) -> Result<Packed> {
        let values = (0..count).map(|_| Ok(self.below(bound, what)? as u32));
        Ok(Packed::new(&values.collect::<Result<Vec<_>>>()?))
    }

    /// Replaces `values` with numbers in strictly ascending order, all less than `bound`.
    pub fn ascending(&mut self, bound: usize, what: &str, values: &mut Vec<u32>) -> Result<()> {
        values.clear();
        let mut least = 0;
        for _ in 0..self.count(bound, what)? {
            let value = least + self.varint()?;
            require!(value < bound as u64, "one of the {what} is {value}, not below {bound}");
            values.push(value as u32);
            least = value + 1;
        }
        Ok(())
    }

    /// Passes over `bytes` if they come next, and says whether they did.
    pub fn skip(&mut self, bytes: &[u8]) -> bool {
        self.0.strip_prefix(bytes).map(|rest| self.0 = rest).is_some()
    }

    pub fn finish(&self) -> Result<()> {
        require!(self.0.is_empty(), "a part has {} bytes too many", self.0.len());
        Ok(())
    }
}
