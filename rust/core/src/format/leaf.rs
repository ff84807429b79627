//! A leaf. Its first byte says which of its figures can be written short, or left out.

use super::bytes::{Reader, Writer, require};
use crate::Result;
use crate::limits::{MAX_MAGNITUDE, MAX_ROWS};
use crate::tree::{ClassShare, LeafValue, Leaves, Output, TreeBuilder};

/// The weight is a float; otherwise it is whole, and so is each class's part of it.
const REAL: u8 = 2;
/// The weight is left out, since it equals the number of rows.
const UNWEIGHTED: u8 = 4;
/// The variance is not 0, or there are several classes.
const IMPURE: u8 = 8;
/// The high bits hold the number of rows, or 0 if that follows.
const ROWS_SHIFT: u8 = 4;

/// Sample weights times class weights, summed over rows, stay below this.
const MAX_WEIGHT: f64 = MAX_MAGNITUDE * MAX_MAGNITUDE * MAX_ROWS as f64;
/// Twice the largest target, to leave room for rounding.
const MAX_MEAN: f64 = 2.0 * MAX_MAGNITUDE;

pub(super) fn write(out: &mut Writer, leaves: &Leaves, leaf: usize) {
    let (n_rows, weight, value) = (leaves.n_rows(leaf), leaves.weight(leaf), leaves.value(leaf));
    let count = |class: &ClassShare| (class.share * weight).round();
    let (impure, whole_parts) = match value {
        LeafValue::Mean { variance, .. } | LeafValue::Means { variance, .. } => {
            (variance != 0.0, true)
        }
        LeafValue::Pure(_) => (false, true),
        LeafValue::Mixed(shares) => {
            (true, shares.iter().all(|class| count(class) / weight == class.share))
        }
    };
    let real = !whole_parts || f64::from(weight as u32) != weight;
    let unweighted = weight == f64::from(n_rows);
    let few_rows = if n_rows < 16 { n_rows as u8 } else { 0 };
    let flag = |set: bool, flag: u8| u8::from(set) * flag;
    out.byte(
        few_rows << ROWS_SHIFT
            | flag(impure, IMPURE)
            | flag(unweighted, UNWEIGHTED)
            | flag(real, REAL),
    );

    if few_rows == 0 {
        out.varint(n_rows.into());
    }
    let write_number = |out: &mut Writer, float: f64, whole: f64| {
        if real { out.float(float) } else { out.varint(whole as u64) }
    };
    if !unweighted {
        write_number(out, weight, weight);
    }
    match value {
        LeafValue::Mean { mean, variance } => write_means(out, &[mean], variance),
        LeafValue::Means { means, variance } => write_means(out, means, variance),
        LeafValue::Pure(class) => out.varint(class.into()),
        LeafValue::Mixed(shares) => {
            out.ascending(shares.iter().map(|class| class.class));
            shares.iter().for_each(|class| write_number(out, class.share, count(class)));
        }
    }
}

fn write_means(out: &mut Writer, means: &[f64], variance: f64) {
    means.iter().for_each(|&mean| out.float(mean));
    if variance != 0.0 {
        out.float(variance);
    }
}

/// Reads the leaves of one tree.
pub(super) struct LeafReader<'a> {
    output: &'a Output,
    rows_so_far: usize,
    means: Vec<f64>,
    classes: Vec<u32>,
    shares: Vec<ClassShare>,
}

impl<'a> LeafReader<'a> {
    pub fn new(output: &'a Output) -> Self {
        Self { output, rows_so_far: 0, means: Vec::new(), classes: Vec::new(), shares: Vec::new() }
    }

    pub fn read(&mut self, input: &mut Reader<'_>, head: u8, tree: &mut TreeBuilder) -> Result<()> {
        let n_rows = match head >> ROWS_SHIFT {
            0 => input.below(MAX_ROWS + 1, "a leaf's number of rows")?,
            few => few.into(),
        };
        self.rows_so_far += n_rows;
        require!(n_rows > 0, "a leaf has no rows");
        require!(self.rows_so_far <= MAX_ROWS, "a tree has over {MAX_ROWS} rows");

        let real = head & REAL != 0;
        let weight = match (head & UNWEIGHTED != 0, real) {
            (true, _) => n_rows as f64,
            (false, true) => input.float()?,
            (false, false) => input.varint()? as f64,
        };
        require!(weight > 0.0 && weight <= MAX_WEIGHT, "a leaf has weight {weight:e}");

        let value = match (self.output, head & IMPURE != 0) {
            (Output::Value | Output::Several(_), impure) => self.read_means(input, impure)?,
            (Output::Classes { codes: classes, .. }, false) => {
                LeafValue::Pure(input.below(classes.len(), "a leaf's class")? as u32)
            }
            (Output::Classes { codes: classes, .. }, true) => {
                self.read_shares(input, classes.len(), (!real).then_some(weight))?
            }
        };
        tree.leaf(n_rows as u32, weight, value);
        Ok(())
    }

    fn read_means(&mut self, input: &mut Reader<'_>, impure: bool) -> Result<LeafValue<'_>> {
        self.means.clear();
        for _ in 0..self.output.width() {
            let mean = input.float()?;
            require!(mean.abs() <= MAX_MEAN, "a leaf has mean {mean:e}");
            self.means.push(mean);
        }
        let variance = if impure { input.float()? } else { 0.0 };
        require!(
            (0.0..=MAX_MEAN * MAX_MEAN).contains(&variance),
            "a leaf has variance {variance:e}"
        );
        Ok(match self.means[..] {
            [mean] => LeafValue::Mean { mean, variance },
            ref means => LeafValue::Means { means, variance },
        })
    }

    /// Shares come as floats, or as counts out of a whole weight.
    fn read_shares(
        &mut self,
        input: &mut Reader<'_>,
        n_classes: usize,
        whole: Option<f64>,
    ) -> Result<LeafValue<'_>> {
        input.ascending(n_classes, "classes of a leaf", &mut self.classes)?;
        require!(self.classes.len() >= 2, "a mixed leaf has fewer than two classes");
        self.shares.clear();
        for &class in &self.classes {
            let share = match whole {
                Some(weight) => input.varint()? as f64 / weight,
                None => input.float()?,
            };
            require!(share >= 0.0, "a class has a share of {share:e}");
            self.shares.push(ClassShare { class, share });
        }
        let total: f64 = self.shares.iter().map(|class| class.share).sum();
        require!((total - 1.0).abs() < 1e-9, "a leaf's class shares add up to {total}");
        Ok(LeafValue::Mixed(&self.shares))
    }
}
