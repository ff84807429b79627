//! The rows that a calibration is fitted to: all of a few, or a weighted subsample of many.

use crate::data::RelativeWeights;
use crate::metrics::majority;
use crate::{Result, ensure};

/// Three parameters need no more rows than about this many.
const MAX_ROWS: usize = 1 << 14;
/// With many classes, fewer rows are kept, so that they have about this many votes.
const MAX_VOTES: usize = 1 << 18;
/// A class counts as at least this share of the weight, so that its logarithm stays moderate.
const LEAST_SHARE: f64 = 1e-12;

pub(super) struct Rows<'a> {
    /// Each class's share of the weight of all rows, whether or not they are kept.
    pub shares: Vec<f64>,
    pub kept: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub votes: &'a [f64],
    pub label: usize,
    /// The weights add up to the number of equal rows that would hold as much evidence.
    pub weight: f64,
}

impl Row<'_> {
    fn has_votes(&self) -> bool {
        self.votes.iter().all(|vote| vote.is_finite())
    }
}

impl<'a> Rows<'a> {
    pub fn new(
        votes: &'a [f64],
        labels: &[u16],
        weights: Option<&[f64]>,
        n_classes: usize,
    ) -> Result<Self> {
        let weights = weights.map_or_else(|| Ok(vec![1.0; labels.len()]), relative_to_heaviest)?;
        ensure!(weights.iter().any(|&weight| weight > 0.0), "a calibration needs a row to fit");
        let rows = votes.chunks_exact(n_classes).zip(labels).zip(weights);
        let rows = rows.map(|((votes, &label), weight)| Row { votes, label: label.into(), weight });
        let mut kept: Vec<_> = rows.filter(|row| row.weight > 0.0).collect();
        let shares = shares(&kept, n_classes);
        // No tree that left out a class's only row knows that class. Such a row would suggest that
        // the votes are worse than those of the whole forest are.
        let mut sizes = vec![0usize; n_classes];
        kept.iter().for_each(|row| sizes[row.label] += 1);
        kept.retain(|row| sizes[row.label] > 1);
        if !kept.iter().all(Row::has_votes) {
            kept = with_votes(&kept, n_classes);
        }

        // This is Kish's effective number of rows, for each unit of weight.
        let total: f64 = kept.iter().map(|row| row.weight).sum();
        let squares: f64 = kept.iter().map(|row| row.weight * row.weight).sum();
        let per_weight = total / squares.max(f64::MIN_POSITIVE);
        kept.iter_mut().for_each(|row| row.weight *= per_weight);

        let most = MAX_ROWS.min(MAX_VOTES / n_classes);
        if kept.len() > most {
            kept = thinned(&kept, n_classes, most);
        }
        Ok(Self { shares, kept })
    }
}

fn relative_to_heaviest(weights: &[f64]) -> Result<Vec<f64>> {
    ensure!(
        weights.iter().all(|&weight| weight >= 0.0 && weight.is_finite()),
        "each weight must be finite and at least 0"
    );
    let positive = (0..).zip(weights.iter().copied()).filter(|&(_, weight)| weight > 0.0);
    let relative = RelativeWeights::new(weights.len(), positive.clone());
    let heaviest = positive.clone().map(|(row, _)| relative.of_row(row)).fold(0.0, f64::max);
    let mut scaled = vec![0.0; weights.len()];
    positive.for_each(|(row, _)| scaled[row as usize] = relative.of_row(row) / heaviest);
    Ok(scaled)
}

/// The weight of each class.
fn masses(rows: &[Row<'_>], n_classes: usize) -> Vec<f64> {
    let mut masses = vec![0.0; n_classes];
    rows.iter().for_each(|row| masses[row.label] += row.weight);
    masses
}

/// Leaves out the rows that have no votes, but keeps the weight of every class.
///
/// A class that is drawn heavily is left out of fewer bags, and would otherwise look rarer than it
/// is. If none of its rows has votes, nothing shows that the trees can find it. Those rows then
/// take the votes of other classes' rows.
fn with_votes<'a>(rows: &[Row<'a>], n_classes: usize) -> Vec<Row<'a>> {
    let mut kept: Vec<_> = rows.iter().copied().filter(Row::has_votes).collect();
    let (all, voted) = (masses(rows, n_classes), masses(&kept, n_classes));
    kept.iter_mut().for_each(|row| row.weight = row.weight / voted[row.label] * all[row.label]);
    let unvoted: Vec<_> = rows.iter().filter(|row| voted[row.label] == 0.0).collect();
    let lenders = kept.iter().step_by((kept.len() / unvoted.len().max(1)).max(1)).cycle();
    let borrowed =
        unvoted.iter().zip(lenders).map(|(&row, lender)| Row { votes: lender.votes, ..*row });
    kept.extend(borrowed.collect::<Vec<_>>());
    kept
}

/// A class that has no row counts as half of an average one.
fn shares(rows: &[Row<'_>], n_classes: usize) -> Vec<f64> {
    let masses = masses(rows, n_classes);
    let total: f64 = masses.iter().sum();
    let share = |mass: f64| if mass > 0.0 { mass / total } else { 0.5 / rows.len() as f64 };
    masses.into_iter().map(|mass| share(mass).max(LEAST_SHARE)).collect()
}

/// Keeps about `most` rows, each of which takes on the weight of those passed over before it.
///
/// Each class's rightly and wrongly voted rows are thinned apart. Rare classes and rare mistakes,
/// which say the most about the fit, are then kept whole.
fn thinned<'a>(rows: &[Row<'a>], n_classes: usize, most: usize) -> Vec<Row<'a>> {
    let mut strata = vec![Vec::new(); 2 * n_classes];
    for row in rows {
        let is_right = majority(row.votes.iter().copied()) == row.label;
        strata[2 * row.label + usize::from(is_right)].push(row);
    }
    let per_stratum = most.div_ceil(strata.len()) as f64;
    let mut kept = Vec::new();
    for stratum in strata {
        let step = stratum.iter().map(|row| row.weight).sum::<f64>() / per_stratum;
        let mut carried = 0.0;
        for (index, &row) in stratum.iter().enumerate() {
            carried += row.weight;
            if carried >= step || index + 1 == stratum.len() {
                kept.push(Row { weight: std::mem::take(&mut carried), ..*row });
            }
        }
    }
    kept
}
