use std::hint::select_unpredictable;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::{Cells, Chunk};
use crate::data::shortcuts::{MAX_INLINE, Signature, View};
use crate::data::{Feature, Key, Levels, MISSING};

/// A chunk of strings in Arrow's string view layout.
pub struct Texts<'a> {
    pub views: &'a [View],
    pub buffers: Vec<&'a [u8]>,
}

/// A view's length, buffer and offset. The last two mean nothing if the text is inline.
#[inline(always)]
fn fields(view: &View) -> [usize; 3] {
    [0, 2, 3].map(|index| u32::from_le_bytes(view.as_chunks().0[index]) as usize)
}

impl<'a> Texts<'a> {
    /// The view of a null cell may point anywhere. It then reads as an empty text.
    fn bytes(&self, view: &'a View) -> &'a [u8] {
        let [len, buffer, offset] = fields(view);
        if len <= MAX_INLINE {
            return &view[4..4 + len];
        }
        let bytes = self.buffers.get(buffer).and_then(|buffer| buffer.get(offset..offset + len));
        bytes.unwrap_or_default()
    }

    fn get(&self, row: usize) -> &'a [u8] {
        self.bytes(&self.views[row])
    }

    /// This does not branch on whether the text is inline, which in many columns is unpredictable.
    #[inline(always)]
    fn signature(&self, view: &View) -> Option<Signature> {
        let [len, buffer, offset] = fields(view);
        let is_inline = len <= MAX_INLINE;
        let buffer = *self.buffers.get(select_unpredictable(is_inline, 0, buffer))?;
        let buffer = select_unpredictable(is_inline, view.as_slice(), buffer);
        let start = select_unpredictable(is_inline, 0, offset);
        let bytes = buffer.get(start..start + select_unpredictable(is_inline, view.len(), len))?;
        Some(Signature::new(bytes, len))
    }

    fn write_keys(&self, levels: &Levels, first_row: usize, keys: &mut [Key]) {
        let cells = keys.iter_mut().zip(&self.views[first_row..]);
        let look_up = |view| self.look_up(levels, view);
        match levels.shortcuts() {
            None => cells.for_each(|(key, view)| *key = look_up(view)),
            Some(shortcuts) if self.buffers.is_empty() => cells.for_each(|(key, view)| {
                let signature = Signature::new(view, fields(view)[0]);
                *key = shortcuts.key_of(signature).unwrap_or_else(|| look_up(view));
            }),
            Some(shortcuts) => cells.for_each(|(key, view)| {
                let hit = self.signature(view).and_then(|signature| shortcuts.key_of(signature));
                *key = hit.unwrap_or_else(|| look_up(view));
            }),
        }
    }

    #[inline(never)]
    fn look_up(&self, levels: &Levels, view: &'a View) -> Key {
        levels.key_of(self.bytes(view))
    }
}

fn levels_of<'a>(texts: impl Iterator<Item = &'a [u8]>) -> Feature {
    // `collect` would reserve room for every row, though few texts are distinct.
    let mut distinct = HashSet::default();
    texts.for_each(|text| _ = distinct.insert(text));
    let texts = distinct.into_iter().map(|text| String::from_utf8_lossy(text).into_owned());
    Feature::Categorical(Arc::new(Levels::new(texts.collect())))
}

impl Cells for Texts<'_> {
    fn n_rows(&self) -> usize {
        self.views.len()
    }

    fn describe(chunks: &[Chunk<'_, Self>]) -> Feature {
        levels_of(
            chunks.iter().flat_map(|chunk| chunk.valid_rows().map(|row| chunk.cells.get(row))),
        )
    }

    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let Feature::Categorical(levels) = feature else { return keys.fill(MISSING) };
        self.write_keys(levels, first_row, keys);
    }
}

/// Strings, as codes into a list of texts, which may hold some that no row uses.
pub struct Dictionary<'a, T> {
    codes: &'a [T],
    texts: Texts<'a>,
    /// The key of each text is cached here, with the levels that it was first looked up in.
    translation: OnceLock<(Arc<Levels>, Vec<Key>)>,
}

impl<'a, T: Copy + Into<u32>> Dictionary<'a, T> {
    pub fn new(codes: &'a [T], texts: Texts<'a>) -> Self {
        Self { codes, texts, translation: OnceLock::new() }
    }

    fn translation(&self, levels: &Arc<Levels>) -> Option<&[Key]> {
        if self.texts.n_rows() > self.codes.len() {
            return None;
        }
        let (known, keys) = self.translation.get_or_init(|| {
            let mut keys = vec![MISSING; self.texts.n_rows()];
            self.texts.write_keys(levels, 0, &mut keys);
            (Arc::clone(levels), keys)
        });
        Arc::ptr_eq(known, levels).then_some(keys)
    }

    fn text(&self, code: T) -> &'a [u8] {
        self.texts.views.get(code.into() as usize).map_or(&[], |view| self.texts.bytes(view))
    }
}

impl<T: Copy + Into<u32> + Sync> Cells for Dictionary<'_, T> {
    fn n_rows(&self) -> usize {
        self.codes.len()
    }

    fn describe(chunks: &[Chunk<'_, Self>]) -> Feature {
        levels_of(chunks.iter().flat_map(|chunk| {
            let mut is_new = vec![true; chunk.cells.texts.n_rows()];
            let codes = chunk.valid_rows().map(|row| chunk.cells.codes[row]);
            codes
                .filter(move |&code| {
                    is_new.get_mut(code.into() as usize).is_some_and(std::mem::take)
                })
                .map(|code| chunk.cells.text(code))
        }))
    }

    fn read(&self, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let Feature::Categorical(levels) = feature else { return keys.fill(MISSING) };
        let cells = keys.iter_mut().zip(&self.codes[first_row..]);
        match self.translation(levels) {
            Some(translation) => cells.for_each(|(key, &code)| {
                *key = translation.get(code.into() as usize).copied().unwrap_or(MISSING);
            }),
            None => cells.for_each(|(key, &code)| *key = levels.key_of(self.text(code))),
        }
    }
}
