//! Every cell becomes one 64-bit integer that orders as the cell does, and loses nothing of it.

/// A cell of a feature: an ordered value under a [`Scale`], a level, or [`MISSING`].
pub type Key = i64;

/// Null or NaN, in a feature of any kind.
pub const MISSING: Key = Key::MIN;
/// A level that the feature does not list.
pub const UNSEEN: Key = 1;

/// The key of a feature's `index`th level. Keys start at 2 because, modulo 64, [`MISSING`] is 0 and
/// [`UNSEEN`] is 1. The bits of one word can then say where every key of a small feature goes.
#[inline]
pub const fn level_key(index: usize) -> Key {
    index as Key + 2
}

/// How an ordered feature's values map to keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Floats, and integers small enough that an `f64` holds them and their midpoints.
    Float,
    /// Larger integers, counted from `origin`.
    Integer { origin: i128 },
}

/// A split point in the feature's own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Float(f64),
    Integer(i128),
}

impl Threshold {
    /// This rounds an integer beyond 2^53.
    pub fn as_float(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) => value as f64,
        }
    }
}

impl Scale {
    /// The scale that keeps all integers in `min..=max` apart, if 64 bits can.
    pub fn for_integers(min: i128, max: i128) -> Self {
        const EXACT: i128 = 1 << 52;
        if -EXACT <= min && max <= EXACT || max.abs_diff(min) > u64::MAX.into() {
            return Self::Float;
        }
        let (lowest, highest) = (i128::from(MISSING + 1), i128::from(Key::MAX));
        let origin = if max > highest { max - highest } else { (min - lowest).min(0) };
        Self::Integer { origin }
    }

    #[inline(always)]
    pub fn key_of_float(self, value: f64) -> Key {
        match self {
            _ if value.is_nan() => MISSING,
            Self::Float => {
                // This turns sign and magnitude into two's complement, and merges the two zeros.
                let magnitude = value.abs().to_bits() as Key;
                let sign = value.to_bits() as Key >> 63;
                (magnitude ^ sign) - sign
            }
            Self::Integer { .. } => self.key_of_integer(value.ceil() as i128),
        }
    }

    #[inline(always)]
    pub fn key_of_integer(self, value: i128) -> Key {
        match self {
            Self::Float => self.key_of_float(value as f64),
            Self::Integer { origin } => {
                value.saturating_sub(origin).clamp((MISSING + 1).into(), Key::MAX.into()) as Key
            }
        }
    }

    /// The value that `key` stands for. [`Key::MAX`], above every value, is infinity.
    pub fn value_of(self, key: Key) -> Threshold {
        match self {
            _ if key == Key::MAX => Threshold::Float(f64::INFINITY),
            Self::Float => Threshold::Float(float_of(key)),
            Self::Integer { origin } => Threshold::Integer(origin.saturating_add(key.into())),
        }
    }

    /// The key halfway between two others: at least `below`, and less than `above`.
    #[inline]
    pub fn midpoint(self, below: Key, above: Key) -> Key {
        let middle = match self {
            Self::Float => self.key_of_float(float_of(below) / 2.0 + float_of(above) / 2.0),
            Self::Integer { .. } => ((i128::from(below) + i128::from(above)) >> 1) as Key,
        };
        if (below..above).contains(&middle) { middle } else { below }
    }

    /// The key whose value lies `share / 2^64` of the way between those of two others: at least
    /// `below`, and less than `above` if they differ.
    #[inline(always)]
    pub(crate) fn interpolate(self, below: Key, above: Key, share: u64) -> Key {
        match self {
            Self::Float => self.key_of_float(interpolate(float_of(below), float_of(above), share)),
            Self::Integer { .. } => {
                let step = (u128::from(share) * u128::from(above.abs_diff(below))) >> 64;
                below.wrapping_add_unsigned(step as u64)
            }
        }
    }
}

/// [`Scale::interpolate`] for floats. An infinity counts as the largest finite number, so a cut
/// next to one parts it from the other values.
#[inline(always)]
pub(super) fn interpolate(below: f64, above: f64, share: u64) -> f64 {
    let share = (share >> 11) as f64 / (1u64 << 53) as f64;
    let [low, high] = [below, above].map(|end| end.clamp(f64::MIN, f64::MAX));
    // The difference of the two ends could overflow.
    let value = low * (1.0 - share) + high * share;
    if below <= value && value < above { value } else { below }
}

#[inline(always)]
pub(crate) fn float_of(key: Key) -> f64 {
    f64::from_bits(key.unsigned_abs() | key as u64 & 1 << 63)
}
