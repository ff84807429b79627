//! A direct-mapped cache in front of a feature's levels.
//!
//! A hash map spends most of a lookup on branches that depend on the text's length. Here any text
//! of up to 32 bytes is four words, so a hit takes one multiplication and no such branch.

use super::{Key, UNSEEN, level_key};

/// Arrow's string view: a 32-bit length, then either up to [`MAX_INLINE`] bytes of text padded
/// with zeros, or the first 4 bytes, a buffer's number and an offset into it.
pub type View = [u8; 16];

pub(super) const MAX_INLINE: usize = 12;
const MAX_LEN: usize = 32;
const MAX_LEVELS: usize = 4096;

/// Identifies a text of up to [`MAX_LEN`] bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signature {
    words: [u64; 4],
    len: usize,
}

impl Signature {
    /// `bytes` are the view if the text is inline, and else the text.
    #[inline(always)]
    pub(super) fn new(bytes: &[u8], len: usize) -> Self {
        let end = bytes.len();
        let word = |start: usize| u64::from_le_bytes(bytes[start..start + 8].try_into().unwrap());
        Self { words: [word(0), word(end.min(16) - 8), word(end.max(16) - 16), word(end - 8)], len }
    }

    fn of_text(text: &[u8]) -> Self {
        if text.len() > MAX_INLINE {
            return Self::new(text, text.len());
        }
        let mut view = View::default();
        view[0] = text.len() as u8;
        view[4..][..text.len()].copy_from_slice(text);
        Self::new(&view, text.len())
    }

    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        let differences = self.words.iter().zip(other.words).map(|(own, other)| own ^ other);
        differences.fold((self.len ^ other.len) as u64, |all, bits| all | bits) == 0
    }

    #[inline(always)]
    fn slot(&self, multiplier: u64, shift: u32) -> usize {
        let [a, b, c, d] = self.words;
        let folded = a.wrapping_add(b.rotate_left(17)) ^ c.rotate_left(29) ^ d.rotate_left(43);
        (folded.wrapping_mul(multiplier) >> shift) as usize
    }
}

#[derive(Debug)]
pub(super) struct Shortcuts {
    multiplier: u64,
    shift: u32,
    /// Each slot holds an index into `entries`. The first entry matches no text.
    slots: Vec<u16>,
    entries: Vec<(Signature, Key)>,
}

impl Shortcuts {
    /// `None` if there are too many levels for a cache to pay.
    pub(super) fn new(texts: &[String]) -> Option<Self> {
        const SLOTS_PER_LEVEL: usize = 16;
        const ATTEMPTS: u32 = 8;
        if texts.len() > MAX_LEVELS {
            return None;
        }
        let mut entries = vec![(Signature { words: [0; 4], len: usize::MAX }, UNSEEN)];
        // A null cell reads as an empty text, which should not need the slower hash map.
        if texts.first().is_none_or(|first| !first.is_empty()) {
            entries.push((Signature::of_text(b""), UNSEEN));
        }
        for (index, text) in texts.iter().enumerate().filter(|(_, text)| text.len() <= MAX_LEN) {
            entries.push((Signature::of_text(text.as_bytes()), level_key(index)));
        }
        let n_slots = (entries.len() * SLOTS_PER_LEVEL).next_power_of_two();
        let shift = u64::BITS - n_slots.ilog2();
        let fill = |attempt: u32| {
            let multiplier = 0x9e37_79b9_7f4a_7c15_u64.wrapping_pow(attempt + 1);
            let mut slots = vec![0; n_slots];
            for (position, (signature, _)) in (0..).zip(&entries).skip(1) {
                slots[signature.slot(multiplier, shift)] = position;
            }
            (multiplier, slots)
        };
        let n_vacant = |slots: &[u16]| slots.iter().filter(|&&position| position == 0).count();
        let (multiplier, slots) =
            (0..ATTEMPTS).map(fill).min_by_key(|(_, slots)| n_vacant(slots))?;
        Some(Self { multiplier, shift, slots, entries })
    }

    /// Returns `None` if the text is too long, is not a level, or shares its slot with a level that
    /// took it.
    #[inline(always)]
    pub(super) fn key_of(&self, signature: Signature) -> Option<Key> {
        let position = self.slots[signature.slot(self.multiplier, self.shift)];
        let (known, key) = &self.entries[usize::from(position)];
        known.equals(&signature).then_some(*key)
    }
}
