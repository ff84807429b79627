//! The parts that only some models have. Each has a tag and a length, so a reader can pass over
//! one that it does not know.

use super::bytes::{Reader, Writer, newer, require};
use crate::Result;

/// The tag of the data behind quantile prediction.
pub(super) const QUANTILES: u64 = 0;
/// The tag of the unit that the leaves' weights are counted in.
pub(super) const WEIGHT_UNIT: u64 = 1;
/// The tag of the intercept and the trees' weights.
pub(super) const BLEND: u64 = 2;
/// The tag of the map from votes to probabilities.
pub(super) const CALIBRATION: u64 = 3;

/// What a reader does with a section whose tag it does not know.
#[derive(Clone, Copy)]
pub(super) enum IfUnknown {
    /// The model predicts the same without the section.
    Skip = 0,
    Refuse = 1,
}

pub(super) struct Section {
    pub tag: u64,
    pub if_unknown: IfUnknown,
    pub content: Vec<u8>,
}

/// Appends `sections`, which are in ascending order of tag, to the `parts` of a body.
pub(super) fn write(parts: &mut Vec<Vec<u8>>, sections: Vec<Section>) {
    let mut count = Writer::default();
    count.size(sections.len());
    parts.push(count.0);
    for Section { tag, if_unknown, content } in sections {
        let mut head = Writer::default();
        head.varint(tag);
        head.byte(if_unknown as u8);
        head.size(content.len());
        parts.extend([head.0, content]);
    }
}

/// The content of each section that this release knows.
#[derive(Default)]
pub(super) struct Sections<'a> {
    pub quantiles: Option<&'a [u8]>,
    pub weight_unit: Option<&'a [u8]>,
    pub blend: Option<&'a [u8]>,
    pub calibration: Option<&'a [u8]>,
}

impl<'a> Sections<'a> {
    pub fn read(input: &mut Reader<'a>) -> Result<Self> {
        let (mut sections, mut previous) = (Self::default(), None);
        for _ in 0..input.count(usize::MAX, "sections")? {
            let tag = input.varint()?;
            require!(previous < Some(tag), "section {tag} is repeated or out of order");
            previous = Some(tag);
            let is_required = input.below(2, "a section's flag")? == IfUnknown::Refuse as usize;
            let content = input.block()?;
            match tag {
                QUANTILES => sections.quantiles = Some(content),
                WEIGHT_UNIT => sections.weight_unit = Some(content),
                BLEND => sections.blend = Some(content),
                CALIBRATION => sections.calibration = Some(content),
                _ if is_required => return Err(newer(format_args!("it needs section {tag}"))),
                _ => {}
            }
        }
        Ok(sections)
    }

    /// Version 1 has no tags. It ends with a zero byte, or with the quantile data.
    pub fn read_untagged(input: &mut Reader<'a>) -> Self {
        Self {
            quantiles: (!input.skip(&[0])).then(|| std::mem::take(&mut input.0)),
            ..Self::default()
        }
    }
}
