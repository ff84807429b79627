//! The map from a classifier's votes to its probabilities.

use super::bytes::{Reader, Writer, require};
use super::sections::{CALIBRATION, IfUnknown, Section};
use crate::Result;
use crate::limits::MAX_MAGNITUDE;
use crate::predict::{Calibration, ClassLink};
use crate::tree::Output;

pub(super) fn write(calibration: &Calibration) -> Section {
    let mut out = Writer::default();
    out.float(calibration.slope);
    for class in &calibration.classes {
        out.float(class.scale);
        out.float(class.offset);
    }
    Section { tag: CALIBRATION, if_unknown: IfUnknown::Refuse, content: out.0 }
}

/// The bounds keep every class's score finite, whatever its vote.
pub(super) fn read(content: &[u8], output: &Output) -> Result<Calibration> {
    let input = &mut Reader(content);
    require!(output.classes().is_some(), "it has a calibration but no classes");
    let slope = input.float()?;
    require!((0.0..=MAX_MAGNITUDE).contains(&slope), "the calibration has slope {slope:e}");
    let classes = (0..output.width()).map(|_| {
        let (scale, offset) = (input.float()?, input.float()?);
        require!(scale > 0.0 && scale <= MAX_MAGNITUDE, "the calibration has scale {scale:e}");
        require!(offset.abs() <= MAX_MAGNITUDE, "the calibration has offset {offset:e}");
        Ok(ClassLink { scale, offset })
    });
    let classes = classes.collect::<Result<_>>()?;
    input.finish()?;
    Ok(Calibration { slope, classes })
}
