//! The kind of output, which says what a leaf holds and how the leaves make a prediction.

use super::bytes::{Reader, Writer, newer, require};
use crate::Result;
use crate::limits::{MAX_CLASSES, MAX_TARGETS};
use crate::tree::{Output, Voting};

const REGRESSION: u64 = 0;
const CLASSIFICATION: u64 = 1;
const SEVERAL: u64 = 2;

pub(super) fn write(out: &mut Writer, output: &Output) {
    let mut details = Writer::default();
    out.varint(match output {
        Output::Value => REGRESSION,
        Output::Several(n_targets) => {
            details.varint(*n_targets as u64);
            SEVERAL
        }
        Output::Classes { codes, voting } => {
            details.ascending(codes.iter().copied());
            details.byte(match voting {
                Voting::Soft => 0,
                Voting::Hard => 1,
            });
            CLASSIFICATION
        }
    });
    out.block(&details.0);
}

pub(super) fn read(input: &mut Reader<'_>) -> Result<Output> {
    let (tag, mut details) = (input.varint()?, Reader(input.block()?));
    let output = match tag {
        REGRESSION => Output::Value,
        CLASSIFICATION => read_classes(&mut details)?,
        SEVERAL => {
            let n_targets = details.below(MAX_TARGETS + 1, "the number of targets")?;
            require!(n_targets >= 2, "it has several targets, but fewer than two");
            Output::Several(n_targets)
        }
        _ => return Err(newer(format_args!("its output is of kind {tag}"))),
    };
    details.finish()?;
    Ok(output)
}

/// Version 1 has no tag. It writes regression as a soft vote among no classes.
pub(super) fn read_untagged(input: &mut Reader<'_>) -> Result<Output> {
    if input.skip(&[0, 0]) { Ok(Output::Value) } else { read_classes(input) }
}

fn read_classes(input: &mut Reader<'_>) -> Result<Output> {
    let mut codes = Vec::new();
    input.ascending(MAX_CLASSES, "classes", &mut codes)?;
    require!(!codes.is_empty(), "it votes without classes");
    let is_hard = input.below(2, "the kind of voting")? == 1;
    Ok(Output::Classes { codes, voting: if is_hard { Voting::Hard } else { Voting::Soft } })
}
