//! Damped Newton steps on a log loss of three bounded parameters, each with a normal prior.

use std::array::from_fn;

use crate::{Monitor, Result};

const N: usize = 3;
const MAX_STEPS: usize = 50;
const MAX_HALVINGS: usize = 20;
/// A step that promises less than this is not taken. Chance alone moves the loss by about 1.
const TOLERANCE: f64 = 0.005;

pub(super) type Point = [f64; N];

pub(super) struct Prior {
    pub mean: f64,
    pub deviation: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// A function near one point, to second order.
#[derive(Default)]
pub(super) struct Expansion {
    pub value: f64,
    gradient: Point,
    curvature: [Point; N],
}

impl Expansion {
    pub fn add_gradient(&mut self, weight: f64, slopes: Point) {
        self.gradient.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += weight * slope);
    }

    /// Adds `weight` times the outer product of `slopes` with itself.
    #[inline]
    pub fn add_curvature(&mut self, weight: f64, slopes: Point) {
        for (sums, first) in self.curvature.iter_mut().zip(slopes) {
            sums.iter_mut().zip(slopes).for_each(|(sum, second)| *sum += weight * first * second);
        }
    }

    fn with_priors(mut self, priors: &[Prior; N], at: Point) -> Self {
        for (index, prior) in priors.iter().enumerate() {
            let (gap, precision) =
                (at[index] - prior.mean, 1.0 / (prior.deviation * prior.deviation));
            self.value += precision * gap * gap / 2.0;
            self.gradient[index] += precision * gap;
            self.curvature[index][index] += precision;
        }
        self
    }

    /// The step to the lowest point that moves only the free parameters. The priors make the
    /// curvature positive definite, so the elimination needs no pivoting.
    fn step(&self, is_free: [bool; N]) -> Point {
        let (mut matrix, mut step) = (self.curvature, self.gradient.map(|slope| -slope));
        let free = || (0..N).filter(|&index| is_free[index]);
        for pivot in free() {
            for row in free().filter(|&row| row != pivot) {
                let factor = matrix[row][pivot] / matrix[pivot][pivot];
                matrix[row] =
                    from_fn(|column| matrix[row][column] - factor * matrix[pivot][column]);
                step[row] -= factor * step[pivot];
            }
        }
        from_fn(|index| if is_free[index] { step[index] / matrix[index][index] } else { 0.0 })
    }
}

/// Starts from the priors' means, and moves only to points where the loss is finite and lower.
pub(super) fn minimise(
    priors: &[Prior; N],
    mut loss: impl FnMut(Point) -> Expansion,
    monitor: &Monitor,
) -> Result<Point> {
    let mut expand = |at| monitor.check().map(|()| loss(at).with_priors(priors, at));
    let mut at = from_fn(|index| priors[index].mean);
    let mut here = expand(at)?;
    'steps: for _ in 0..MAX_STEPS {
        // A parameter stays at a bound for as long as the gradient presses it there.
        let mut step = here.step(from_fn(|index| {
            let Prior { lowest, highest, .. } = priors[index];
            at[index] != if here.gradient[index] > 0.0 { lowest } else { highest }
        }));
        let promised = -step.iter().zip(here.gradient).map(|(by, slope)| by * slope).sum::<f64>();
        if promised / 2.0 < TOLERANCE {
            break;
        }
        for _ in 0..MAX_HALVINGS {
            let next = from_fn(|index| {
                (at[index] + step[index]).clamp(priors[index].lowest, priors[index].highest)
            });
            let there = expand(next)?;
            if there.value.is_finite() && there.value < here.value {
                (at, here) = (next, there);
                continue 'steps;
            }
            step = step.map(|by| by / 2.0);
        }
        break;
    }
    Ok(at)
}
