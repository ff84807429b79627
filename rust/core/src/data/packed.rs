/// Unsigned integers, stored in the narrowest type that holds the largest.
#[derive(Clone, Debug, PartialEq)]
pub enum Packed {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

/// Evaluates `$body` with `$values` bound to the vector inside a [`Packed`], whatever its type.
macro_rules! unpack {
    ($packed:expr, $values:ident => $body:expr) => {
        match $packed {
            $crate::data::Packed::U8($values) => $body,
            $crate::data::Packed::U16($values) => $body,
            $crate::data::Packed::U32($values) => $body,
        }
    };
}

impl Packed {
    pub fn new(values: &[u32]) -> Self {
        match values.iter().fold(0, |bits, value| bits | value) {
            0..=0xff => Self::U8(values.iter().map(|&value| value as u8).collect()),
            0x100..=0xffff => Self::U16(values.iter().map(|&value| value as u16).collect()),
            _ => Self::U32(values.to_vec()),
        }
    }

    pub fn len(&self) -> usize {
        unpack!(self, values => values.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u32 {
        match self {
            Self::U8(values) => values[index].into(),
            Self::U16(values) => values[index].into(),
            Self::U32(values) => values[index],
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        unpack!(self, values => size_of_val(values.as_slice()))
    }
}
