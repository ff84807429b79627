use crate::limits::{MAX_CLASSES, MAX_MAGNITUDE, MAX_ROWS, MAX_TARGETS};
use crate::{Result, ensure};

/// What is to be predicted, row by row.
#[derive(Clone, Debug)]
pub enum Target {
    Values(Vec<f64>),
    Classes {
        codes: Vec<u32>,
        n_classes: usize,
    },
    /// All the rows' values of one target, then of the next. A classifier's are 1 for yes and 0 for no.
    Several {
        values: Vec<f64>,
        n_targets: usize,
    },
}

impl Target {
    /// The values of each target that is a number.
    pub fn columns(&self) -> std::slice::Chunks<'_, f64> {
        match self {
            Self::Values(values) => values.chunks(values.len().max(1)),
            Self::Classes { .. } => [].chunks(1),
            Self::Several { values, n_targets } => {
                values.chunks((values.len() / n_targets.max(&1)).max(1))
            }
        }
    }

    /// The mean squared error of a row's `predictions` of those targets.
    #[inline(always)]
    pub fn squared_error(
        &self,
        row: usize,
        predictions: impl ExactSizeIterator<Item = f64>,
    ) -> f64 {
        let n_targets = predictions.len() as f64;
        let errors =
            self.columns().zip(predictions).map(|(values, prediction)| prediction - values[row]);
        errors.map(|error| error * error).sum::<f64>() / n_targets
    }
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
            Target::Several { .. } => self.target.columns().next().map_or(0, <[f64]>::len),
        }
    }

    #[inline]
    pub fn weight(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row as usize])
    }

    /// Whether all the numbers to predict, in rows that have weight, pass `test`.
    pub fn all_values(&self, test: impl Fn(f64) -> bool) -> bool {
        let passes = |(row, &value)| test(value) || self.weight(row) == 0.0;
        self.target.columns().all(|values| (0..).zip(values).all(passes))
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
            Target::Values(_) => {}
            Target::Several { values, n_targets } => {
                ensure!(
                    (2..=MAX_TARGETS).contains(n_targets) && values.len() == n_targets * n_rows,
                    "y must have from 2 to {MAX_TARGETS} targets, each with a value for every row"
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
        ensure!(
            self.all_values(|value| value.abs() <= MAX_MAGNITUDE),
            "y must be present and at most {MAX_MAGNITUDE:e} in magnitude"
        );
        Ok(())
    }
}
