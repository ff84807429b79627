use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::numeric_levels::NumberKeys;
use super::shortcuts::Shortcuts;
use super::{Key, Scale, UNSEEN, level_key};

/// What kind of column a feature is, and so what its keys mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    Ordered(Scale),
    Categorical(Arc<Levels>),
}

/// The distinct texts of a categorical feature, in byte order.
#[derive(Debug)]
pub struct Levels {
    texts: Vec<String>,
    keys: HashMap<Box<[u8]>, Key>,
    shortcuts: OnceLock<Option<Shortcuts>>,
    numbers: OnceLock<NumberKeys>,
}

impl Levels {
    pub fn new(mut texts: Vec<String>) -> Self {
        texts.sort_unstable();
        texts.dedup();
        let keys = texts.iter().enumerate();
        let keys = keys.map(|(index, text)| (text.as_bytes().into(), level_key(index))).collect();
        Self { texts, keys, shortcuts: OnceLock::new(), numbers: OnceLock::new() }
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// One more than the largest key of a level.
    pub fn n_keys(&self) -> usize {
        level_key(self.texts.len()) as usize
    }

    #[inline]
    pub fn key_of(&self, text: impl AsRef<[u8]>) -> Key {
        self.keys.get(text.as_ref()).copied().unwrap_or(UNSEEN)
    }

    pub(super) fn shortcuts(&self) -> Option<&Shortcuts> {
        self.shortcuts.get_or_init(|| Shortcuts::new(&self.texts)).as_ref()
    }

    pub(super) fn numbers(&self) -> &NumberKeys {
        self.numbers.get_or_init(|| NumberKeys::new(&self.texts))
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}
