use std::sync::Arc;

use foldhash::HashMap;

use super::{Key, Scale, UNSEEN, level_key};

/// What kind of column a feature is, and so what its keys mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    Ordered(Scale),
    Categorical(Arc<Levels>),
}

/// The distinct texts of a categorical feature, in byte order.
#[derive(Debug, PartialEq)]
pub struct Levels {
    texts: Vec<String>,
    keys: HashMap<String, Key>,
}

impl Levels {
    pub fn new(mut texts: Vec<String>) -> Self {
        texts.sort_unstable();
        texts.dedup();
        let keys = texts
            .iter()
            .enumerate()
            .map(|(index, text)| (text.clone(), level_key(index)))
            .collect();
        Self { texts, keys }
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// One more than the largest key of a level.
    pub fn n_keys(&self) -> usize {
        level_key(self.texts.len()) as usize
    }

    #[inline]
    pub fn key_of(&self, text: &str) -> Key {
        self.keys.get(text).copied().unwrap_or(UNSEEN)
    }
}
