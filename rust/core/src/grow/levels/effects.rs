//! The order that one tree of a forest gives to a feature's levels.
//!
//! An order by the levels' mean targets would let a column of noise win splits by memorising the
//! training rows. So the levels' effects are taken to be normal around 0, and the tree orders the
//! levels by one draw from the posterior of their effects. A drawn effect fits the training rows
//! no better than the true one would.

use super::sums::LevelTotals;
use crate::rng::Rng;

/// The keys that have a position of their own, in order, with `None` where all others stand.
/// `sum_of_squares` is the weighted sum of the squared target over the rows of `levels`.
pub fn draw_order(levels: &[LevelTotals], sum_of_squares: f64, mut rng: Rng) -> Vec<Option<u32>> {
    let mut order = Vec::with_capacity(levels.len() + 1);
    if let Some(model) = RandomEffects::fit(levels, sum_of_squares) {
        let chance_to_hide = chance_to_hide(levels);
        order.push((0.0, None));
        for level in levels {
            if level.n_rows > 1 || rng.unit() >= chance_to_hide {
                order.push((model.draw(level, &mut rng), Some(level.key)));
            }
        }
    } else {
        order.push((rng.unit(), None));
        for level in levels {
            if rng.unit() < chance_to_interact(level) {
                order.push((rng.unit(), Some(level.key)));
            }
        }
    }
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.into_iter().map(|(_, key)| key).collect()
}

/// The chance that a level keeps a position, a random one, where levels show no effect.
///
/// Such a level may still matter together with another feature, but that takes many rows to learn.
/// A leaf for a level of few rows would only hold their noise.
fn chance_to_interact(level: &LevelTotals) -> f64 {
    const ROWS_FOR_AN_EVEN_CHANCE: f64 = 10.0;
    let others = f64::from(level.n_rows - 1);
    others / (others + ROWS_FOR_AN_EVEN_CHANCE)
}

/// The chance that a level of one row is treated as unseen, where levels show an effect.
///
/// Even a true effect is of no use to a row whose level is new, so the tree needs training rows
/// that stand for such rows. The share of rows that are alone in their level estimates how many
/// of them there will be (Good and Turing). Its square hides nearly all of a column of names, and
/// nearly none of a column whose levels repeat.
fn chance_to_hide(levels: &[LevelTotals]) -> f64 {
    let n_rows: u32 = levels.iter().map(|level| level.n_rows).sum();
    let n_alone = levels.iter().filter(|level| level.n_rows == 1).count();
    let share = n_alone as f64 / f64::from(n_rows);
    share * share
}

/// A row's target as the sum of an overall mean, its level's effect and its own noise.
#[derive(Clone, Copy, Debug)]
struct RandomEffects {
    mean: f64,
    effect_variance: f64,
    noise_variance: f64,
}

impl RandomEffects {
    /// The estimate of the noise starts from so many rows that vary as the whole target does.
    /// Otherwise a few repeats that happen to agree would show that there is no noise at all.
    const PRIOR_ROWS: f64 = 4.0;

    /// A weighted one-way analysis of variance. Returns `None` unless it shows that the levels
    /// differ, which it cannot if there is only one level or if none repeats.
    fn fit(levels: &[LevelTotals], sum_of_squares: f64) -> Option<Self> {
        let weight: f64 = levels.iter().map(|level| level.weight).sum();
        let mean = levels.iter().map(|level| level.sum).sum::<f64>() / weight;
        let variance = sum_of_squares / weight - mean * mean;

        // The variance splits into a part between levels and a part within them. In expectation,
        //   between = effect_variance * effect_between + noise_variance * noise_between,
        //   within = noise_variance * noise_within.
        let (mut between, mut effect_between, mut noise_between) = (0.0, 0.0, 0.0);
        let (mut noise_within, mut per_row) = (0.0, 0.0);
        for level in levels {
            let (share, step) = (level.weight / weight, level.mean() - mean);
            let noise = level.noise_in_mean();
            between += share * step * step;
            effect_between += share * (1.0 - share);
            noise_between += share * (1.0 - share) * noise;
            noise_within += share * (1.0 - noise);
            per_row += share * share * noise;
        }
        let (within, prior) = ((variance - between).max(0.0), Self::PRIOR_ROWS * per_row);
        let noise_variance = (within + prior * variance) / (noise_within + prior);

        // Only what exceeds the noise's part by a standard error counts as an effect. This is the
        // standard error of the F ratio; `noise_* / per_row` are its degrees of freedom.
        let error = (2.0 * per_row / noise_within + 2.0 * per_row / noise_between).sqrt();
        let excess = between - noise_variance * noise_between * (1.0 + error);
        let effect_variance = excess / effect_between;
        let is_shown = effect_variance > 0.0 && effect_variance.is_finite();
        is_shown.then_some(Self { mean, effect_variance, noise_variance })
    }

    /// Draws a level's effect from its posterior.
    fn draw(&self, level: &LevelTotals, rng: &mut Rng) -> f64 {
        let error_variance = self.noise_variance * level.noise_in_mean();
        let reliability = self.effect_variance / (self.effect_variance + error_variance);
        let spread = (reliability * error_variance).sqrt();
        reliability * (level.mean() - self.mean) + spread * rng.bell()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Levels of `n_rows` each, with effects of variance 4 and noise of variance 1.
    fn simulate(n_rows: u32, weight_of: fn(&mut Rng) -> f64) -> (Vec<LevelTotals>, f64) {
        let (mut rng, mut sum_of_squares) = (Rng::new(0), 0.0);
        let mut levels: Vec<_> =
            (0..20_000).map(|key| LevelTotals { key, n_rows, ..LevelTotals::default() }).collect();
        for level in &mut levels {
            let effect = 2.0 * rng.bell();
            for _ in 0..n_rows {
                let (weight, target) = (weight_of(&mut rng), 7.0 + effect + rng.bell());
                level.weight += weight;
                level.squared_weights += weight * weight;
                level.sum += weight * target;
                sum_of_squares += weight * target * target;
            }
        }
        (levels, sum_of_squares)
    }

    #[test]
    fn the_variances_are_recovered_under_any_weights() {
        let weights: [fn(&mut Rng) -> f64; 2] = [|_| 1.0, |rng| 0.01 + rng.unit().powi(3)];
        for weight_of in weights {
            let (levels, sum_of_squares) = simulate(3, weight_of);
            let model = RandomEffects::fit(&levels, sum_of_squares).unwrap();
            assert!((model.mean - 7.0).abs() < 0.1, "{model:?}");
            assert!((model.effect_variance - 4.0).abs() < 0.2, "{model:?}");
            assert!((model.noise_variance - 1.0).abs() < 0.05, "{model:?}");
        }
    }

    #[test]
    fn levels_that_never_repeat_are_all_unseen() {
        let (levels, sum_of_squares) = simulate(1, |rng| 0.01 + rng.unit());
        assert!(RandomEffects::fit(&levels, sum_of_squares).is_none());
        assert_eq!(draw_order(&levels, sum_of_squares, Rng::new(0)), [None]);
    }
}
