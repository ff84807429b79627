//! The sample weight that the leaves' weights are multiples of.

use super::bytes::{Reader, Writer, require};
use super::sections::{IfUnknown, Section, WEIGHT_UNIT};
use crate::Result;

/// A unit of 1 needs no section.
pub(super) fn write(unit: f64) -> Option<Section> {
    let mut out = Writer::default();
    out.float(unit);
    (unit != 1.0).then_some(Section {
        tag: WEIGHT_UNIT,
        if_unknown: IfUnknown::Skip,
        content: out.0,
    })
}

pub(super) fn read(content: &[u8]) -> Result<f64> {
    let input = &mut Reader(content);
    let unit = input.float()?;
    input.finish()?;
    require!(unit > 0.0 && unit.is_finite(), "the unit of weight is {unit:e}");
    Ok(unit)
}
