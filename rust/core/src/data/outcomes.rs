use crate::limits::{MAX_CLASSES, MAX_MAGNITUDE, MAX_ROWS};
use crate::{Result, ensure};

/// What is to be predicted, row by row.
#[derive(Clone, Debug)]
pub enum Target {
    Values(Vec<f64>),
    Classes { codes: Vec<u32>, n_classes: usize },
}

/// Everything about the rows but their features. A row of weight 0 may hold any target.
#[derive(Clone, Debug)]
pub struct Outcomes {
    pub target: Target,
    pub weights: Option<Vec<f64>>,
    pub groups: Option<Vec<u32>>,
}

impl Outcomes {
    pub fn n_rows(&self) -> usize {
        match &self.target {
            Target::Values(values) => values.len(),
            Target::Classes { codes, .. } => codes.len(),
        }
    }

    #[inline]
    pub fn weight(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row as usize])
    }

    pub fn check(&self) -> Result<()> {
        let n_rows = self.n_rows();
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "fitting needs 1 to {MAX_ROWS} rows, not {n_rows}"
        );
        ensure!(
            self.groups.as_ref().is_none_or(|groups| groups.len() == n_rows),
            "groups and y differ in length"
        );
        if let Some(weights) = &self.weights {
            ensure!(weights.len() == n_rows, "sample_weight and y differ in length");
            ensure!(
                weights.iter().all(|weight| (0.0..=MAX_MAGNITUDE).contains(weight)),
                "each sample_weight must be from 0 to {MAX_MAGNITUDE:e}; rescale them"
            );
        }
        let mut weighted = (0..n_rows).filter(|&row| self.weight(row as u32) > 0.0);
        match &self.target {
            Target::Values(values) => {
                ensure!(
                    weighted.all(|row| values[row].abs() <= MAX_MAGNITUDE),
                    "y must be present and at most {MAX_MAGNITUDE:e} in magnitude"
                );
            }
            &Target::Classes { ref codes, n_classes } => {
                ensure!(
                    n_classes <= MAX_CLASSES,
                    "y has {n_classes} classes; the limit is {MAX_CLASSES}"
                );
                ensure!(
                    weighted.all(|row| (codes[row] as usize) < n_classes),
                    "y has an unknown class"
                );
            }
        }
        Ok(())
    }
}
