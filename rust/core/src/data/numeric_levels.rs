//! Numbers as the levels of a categorical feature.
//!
//! A number's text depends on its value alone, so 3 and 3.0 are one level.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::key::float_of;
use super::{Feature, Key, Levels, MISSING, Scale, Source, UNSEEN, level_key, read_in_blocks};
use crate::Result;

/// A source, some of whose ordered columns are read as categorical.
pub struct NumericLevels<S> {
    source: S,
    marked: Arc<[bool]>,
    /// The marked columns, in order.
    columns: Vec<usize>,
}

impl<S: Source> NumericLevels<S> {
    /// `marked` says, for each column, whether its numbers are levels.
    pub fn new(source: S, marked: Arc<[bool]>) -> Self {
        assert_eq!(marked.len(), source.n_features());
        let columns = (0..marked.len()).filter(|&column| marked[column]).collect();
        Self { source, marked, columns }
    }
}

impl<S: Source> Source for NumericLevels<S> {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_features(&self) -> usize {
        self.source.n_features()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        let feature = self.source.describe(column)?;
        let (true, &Feature::Ordered(scale)) = (self.marked[column], &feature) else {
            return Ok(feature);
        };
        let mut distinct = HashSet::<Key>::default();
        read_in_blocks(&self.source, column, &feature, |keys| {
            distinct.extend(keys.iter().filter(|&&key| key != MISSING));
        });
        let texts = distinct.into_iter().map(|key| text_of(key, scale)).collect();
        Ok(Feature::Categorical(Arc::new(Levels::new(texts))))
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        let (true, Feature::Categorical(levels)) = (self.marked[column], feature) else {
            return self.source.read(column, feature, first_row, keys);
        };
        let numbers = levels.numbers();
        self.source.read(column, &Feature::Ordered(numbers.scale), first_row, keys);
        for key in keys.iter_mut() {
            *key = numbers.keys.get(key).copied().unwrap_or(UNSEEN);
        }
        if numbers.scale != Scale::Float {
            // An integer scale rounds fractions up, which must not make 2.5 the level 3.
            let mut floats = vec![MISSING; keys.len()];
            self.source.read(column, &Feature::Ordered(Scale::Float), first_row, &mut floats);
            for (key, float) in keys.iter_mut().zip(floats) {
                if float != MISSING && float_of(float).fract() != 0.0 {
                    *key = UNSEEN;
                }
            }
        }
    }

    /// No level has the key 0, so every cell of a marked column counts as stored.
    fn n_stored(&self) -> Option<usize> {
        Some(self.source.n_stored()? + self.columns.len() * self.n_rows())
    }

    fn list_row(&self, schema: &[Feature], row: usize, cells: &mut Vec<(u32, Key)>) {
        let first = cells.len();
        self.source.list_row(schema, row, cells);
        let mut own = cells.split_off(first);
        own.retain(|&(column, _)| !self.marked[column as usize]);
        let key_of = |column: usize| self.key(column, &schema[column], row);
        own.extend(self.columns.iter().map(|&column| (column as u32, key_of(column))));
        own.sort_by_key(|&(column, _)| column);
        cells.extend(own.into_iter().filter(|&(_, key)| key != 0));
    }
}

fn text_of(key: Key, scale: Scale) -> String {
    const WITHIN_I128: f64 = 1e38;
    match (scale, float_of(key)) {
        (Scale::Integer { origin }, _) => origin.saturating_add(key.into()).to_string(),
        (_, value) if value.fract() == 0.0 && value.abs() < WITHIN_I128 => {
            (value as i128).to_string()
        }
        (_, value) => format!("{value:?}"),
    }
}

/// The key of each level that spells a number, by that number's key under `scale`.
#[derive(Debug)]
pub(super) struct NumberKeys {
    scale: Scale,
    keys: HashMap<Key, Key>,
}

impl NumberKeys {
    pub(super) fn new(texts: &[String]) -> Self {
        let integers: Option<Vec<i128>> = texts.iter().map(|text| text.parse().ok()).collect();
        let scale = integers.map_or(Scale::Float, |all| super::Number::scale(all.into_iter()));
        let number = |text: &str| match scale {
            Scale::Float => Some(scale.key_of_float(text.parse().ok()?)),
            Scale::Integer { .. } => Some(scale.key_of_integer(text.parse().ok()?)),
        };
        let levels = texts.iter().enumerate();
        let levels = levels.filter_map(|(index, text)| Some((number(text)?, level_key(index))));
        Self { scale, keys: levels.chain([(MISSING, MISSING)]).collect() }
    }
}
