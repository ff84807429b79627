//! The kind of output, which says what a leaf holds and how the leaves make a prediction.

use super::bytes::{Reader, Writer, newer, require};
use crate::Result;
use crate::forest::Forest;
use crate::limits::MAX_CLASSES;

const REGRESSION: u64 = 0;
const CLASSIFICATION: u64 = 1;

pub(super) enum Output {
    Regression,
    Classification { classes: Vec<u32>, hard_voting: bool },
}

impl Output {
    pub fn of(forest: &Forest) -> Self {
        if forest.classes.is_empty() {
            return Self::Regression;
        }
        Self::Classification { classes: forest.classes.clone(), hard_voting: forest.hard_voting }
    }

    pub fn write(&self, out: &mut Writer) {
        let mut details = Writer::default();
        out.varint(match self {
            Self::Regression => REGRESSION,
            Self::Classification { classes, hard_voting } => {
                details.ascending(classes.iter().copied());
                details.byte((*hard_voting).into());
                CLASSIFICATION
            }
        });
        out.block(&details.0);
    }

    pub fn read(input: &mut Reader<'_>) -> Result<Self> {
        let (tag, mut details) = (input.varint()?, Reader(input.block()?));
        let output = match tag {
            REGRESSION => Self::Regression,
            CLASSIFICATION => Self::read_classification(&mut details)?,
            _ => return Err(newer(format_args!("its output is of kind {tag}"))),
        };
        details.finish()?;
        Ok(output)
    }

    /// Version 1 has no tag. It writes regression as a soft vote among no classes.
    pub fn read_untagged(input: &mut Reader<'_>) -> Result<Self> {
        if input.skip(&[0, 0]) { Ok(Self::Regression) } else { Self::read_classification(input) }
    }

    fn read_classification(input: &mut Reader<'_>) -> Result<Self> {
        let mut classes = Vec::new();
        input.ascending(MAX_CLASSES, "classes", &mut classes)?;
        require!(!classes.is_empty(), "it votes without classes");
        let hard_voting = input.below(2, "the kind of voting")? == 1;
        Ok(Self::Classification { classes, hard_voting })
    }
}
