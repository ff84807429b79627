//! The features: a scale or a list of levels for each.

use std::sync::Arc;

use super::bytes::{Reader, Writer, invalid, require};
use crate::Result;
use crate::data::{Feature, Levels, Scale};
use crate::limits::{MAX_FEATURES, MAX_LEVELS};

const FLOAT: u8 = 0;
const INTEGER: u8 = 1;
const CATEGORICAL: u8 = 2;

pub(super) fn write(out: &mut Writer, schema: &[Feature]) {
    out.size(schema.len());
    for feature in schema {
        match feature {
            Feature::Ordered(Scale::Float) => out.byte(FLOAT),
            Feature::Ordered(Scale::Integer { origin }) => {
                out.byte(INTEGER);
                out.raw(&origin.to_le_bytes());
            }
            Feature::Categorical(levels) => {
                out.byte(CATEGORICAL);
                out.size(levels.texts().len());
                levels.texts().iter().for_each(|text| out.block(text.as_bytes()));
            }
        }
    }
}

pub(super) fn read(input: &mut Reader<'_>) -> Result<Arc<[Feature]>> {
    let n_features = input.count(MAX_FEATURES, "features")?;
    require!(n_features > 0, "it has no features");
    (0..n_features).map(|_| read_feature(input)).collect()
}

fn read_feature(input: &mut Reader<'_>) -> Result<Feature> {
    match input.byte()? {
        FLOAT => Ok(Feature::Ordered(Scale::Float)),
        INTEGER => {
            Ok(Feature::Ordered(Scale::Integer { origin: i128::from_le_bytes(input.array()?) }))
        }
        CATEGORICAL => {
            let mut texts: Vec<String> = Vec::new();
            for _ in 0..input.count(MAX_LEVELS, "levels")? {
                let text = input.text()?;
                let ascends = texts.last().is_none_or(|last| last.as_str() < text);
                require!(ascends, "a feature's levels are out of order");
                texts.push(text.to_owned());
            }
            Ok(Feature::Categorical(Arc::new(Levels::new(texts))))
        }
        kind => Err(invalid(format_args!("a feature is of unknown kind {kind}"))),
    }
}
