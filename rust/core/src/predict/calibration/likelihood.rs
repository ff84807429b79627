//! The log loss of a calibration, with its derivatives in the parameters `a`, `b` and `ln ε`.
//!
//! Logarithms and exponentials are most of the cost. Votes are therefore rounded, and each
//! distinct vote for a class, called a *cell*, is evaluated once for all the rows that have it.

use foldhash::HashMap;

use super::newton::{Expansion, Point, Prior};
use super::rows::Rows;
use super::{Calibration, ClassLink};

/// The pull on `a`, `b` and `ln ε`, toward the values that change the votes least.
pub(super) const PRIORS: [Prior; 3] = [
    Prior { mean: 1.0, deviation: 1.0, lowest: 0.0, highest: 100.0 },
    Prior { mean: 1.0, deviation: 1.0, lowest: -100.0, highest: 100.0 },
    Prior { mean: -5.0, deviation: 2.0, lowest: -20.0, highest: 5.0 },
];

pub(super) struct Likelihood<'a> {
    rows: &'a Rows<'a>,
    log_shares: Vec<f64>,
    cells: Vec<Cell>,
    /// For each row and class, an index into `cells`.
    cells_of_rows: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    class: usize,
    vote: f64,
    /// The weight of the rows that have this vote for their own class.
    observed: f64,
    /// The weight that the calibration expects there. This and the rest follow the parameters.
    expected: f64,
    score: f64,
    /// The exponential of the score.
    odds: f64,
    /// The score's derivative in each parameter.
    slopes: Point,
}

impl<'a> Likelihood<'a> {
    pub fn new(rows: &'a Rows<'a>) -> Self {
        let (mut cells, mut indices) = (Vec::new(), HashMap::default());
        let mut cells_of_rows = Vec::with_capacity(rows.kept.len() * rows.shares.len());
        for row in &rows.kept {
            for (class, vote) in row.votes.iter().copied().map(rounded).enumerate() {
                let index = *indices.entry((class, vote.to_bits())).or_insert_with(|| {
                    cells.push(Cell { class, vote, ..Cell::default() });
                    cells.len() as u32 - 1
                });
                cells_of_rows.push(index);
                if class == row.label {
                    cells[index as usize].observed += row.weight;
                }
            }
        }
        let log_shares = rows.shares.iter().copied().map(libm::log).collect();
        Self { rows, log_shares, cells, cells_of_rows }
    }

    pub fn calibration(&self, [slope, power, log_epsilon]: Point) -> Calibration {
        let per_share = 2.0 * libm::exp(log_epsilon) * self.log_shares.len() as f64;
        let link = |(share, log_share): (&f64, &f64)| ClassLink {
            scale: 1.0 / (per_share * share),
            offset: power * log_share,
        };
        let classes = self.rows.shares.iter().zip(&self.log_shares).map(link).collect();
        Calibration { slope, classes }
    }

    /// The loss and its gradient. The curvature is Fisher's information, which is never negative.
    pub fn expand(&mut self, at: Point) -> Expansion {
        self.score_cells(at);
        let mut sum = Expansion::default();
        let cells_of_rows = self.cells_of_rows.chunks_exact(self.log_shares.len());
        for (row, indices) in self.rows.kept.iter().zip(cells_of_rows) {
            let (mut total, mut slopes) = (0.0, Point::default());
            for cell in indices.iter().map(|&index| &self.cells[index as usize]) {
                total += cell.odds;
                slopes
                    .iter_mut()
                    .zip(cell.slopes)
                    .for_each(|(sum, slope)| *sum += cell.odds * slope);
            }
            let per_odds = 1.0 / total;
            for &index in indices {
                let cell = &mut self.cells[index as usize];
                cell.expected += row.weight * (cell.odds * per_odds);
            }
            sum.value += row.weight * libm::log(total);
            sum.add_curvature(-row.weight, slopes.map(|slope| slope * per_odds));
        }
        for &Cell { observed, expected, score, slopes, .. } in &self.cells {
            sum.value -= observed * score;
            sum.add_gradient(expected - observed, slopes);
            sum.add_curvature(expected, slopes);
        }
        sum
    }

    fn score_cells(&mut self, at: Point) {
        let Calibration { slope, classes } = self.calibration(at);
        for cell in &mut self.cells {
            let link = classes[cell.class];
            let scaled = link.scaled(cell.vote);
            let root = (1.0 + scaled * scaled).sqrt();
            let asinh = libm::log(scaled.abs() + root).copysign(scaled);
            cell.score = slope * asinh + link.offset;
            cell.odds = libm::exp(cell.score);
            cell.slopes = [asinh, self.log_shares[cell.class], -slope * scaled / root];
            cell.expected = 0.0;
        }
    }
}

/// Rounds a vote to within 0.4% of itself, and brings in any that is too large to square.
fn rounded(vote: f64) -> f64 {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 8;
    const LARGEST: f64 = 1e6;
    let bits = vote.clamp(-LARGEST, LARGEST).to_bits() + (1 << (DROPPED_BITS - 1));
    f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS)
}
