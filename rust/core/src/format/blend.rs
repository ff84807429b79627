//! The intercept and the trees' weights, of a model that is not the mean of its trees.

use super::bytes::{Reader, Writer, require};
use super::sections::{BLEND, IfUnknown, Section};
use crate::Result;
use crate::limits::MAX_MAGNITUDE;
use crate::predict::{Blend, Term};
use crate::tree::Output;

pub(super) fn write(blend: &Blend) -> Section {
    let mut out = Writer::default();
    blend.intercept.iter().for_each(|&start| out.float(start));
    for term in &blend.terms {
        out.float(term.weight);
        out.varint(term.class.map_or(0, |class| u64::from(class) + 1));
    }
    Section { tag: BLEND, if_unknown: IfUnknown::Refuse, content: out.0 }
}

pub(super) fn read(content: &[u8], output: &Output, n_trees: usize) -> Result<Blend> {
    let input = &mut Reader(content);
    let n_classes = output.classes().map_or(0, <[u32]>::len);
    let intercept = (0..output.width()).map(|_| read_number(input, "an intercept"));
    let intercept = intercept.collect::<Result<_>>()?;
    let terms = (0..n_trees).map(|_| {
        let weight = read_number(input, "a tree's weight")?;
        let class = (input.below(n_classes + 1, "a tree's class")? as u32).checked_sub(1);
        Ok(Term { weight, class })
    });
    let terms = terms.collect::<Result<_>>()?;
    input.finish()?;
    Ok(Blend { intercept, terms })
}

/// Within this bound, no sum of votes over all trees and rows can overflow.
fn read_number(input: &mut Reader<'_>, what: &str) -> Result<f64> {
    let number = input.float()?;
    require!(number.abs() <= 2.0 * MAX_MAGNITUDE, "{what} is {number:e}");
    Ok(number)
}
