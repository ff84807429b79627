//! Gauss-Legendre quadrature on the unit interval.

use std::borrow::Cow;
use std::f64::consts::PI;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub at: f64,
    pub weight: f64,
}

/// The `n` points that integrate every polynomial of degree below `2 * n` exactly.
pub(super) fn points(n: usize) -> Cow<'static, [Point]> {
    static COMMON: [OnceLock<Vec<Point>>; 32] = [const { OnceLock::new() }; 32];
    let compute = || (0..n).map(|index| point(n, index)).collect::<Vec<_>>();
    COMMON.get(n).map_or_else(|| compute().into(), |rule| rule.get_or_init(compute).into())
}

/// Finds a root of the `n`th Legendre polynomial by Newton's method.
fn point(n: usize, index: usize) -> Point {
    // The first guess is within 0.011 of the root, and each step doubles the correct digits.
    const STEPS: usize = 5;
    let mut root = libm::cos(PI * (index as f64 + 0.75) / (n as f64 + 0.5));
    for _ in 0..STEPS {
        let (value, slope) = legendre(n, root);
        root -= value / slope;
    }
    let (_, slope) = legendre(n, root);
    Point { at: (1.0 - root) / 2.0, weight: 1.0 / ((1.0 - root) * (1.0 + root) * slope * slope) }
}

/// The `n`th Legendre polynomial and its derivative.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let (mut previous, mut value) = (1.0, x);
    for degree in (2..=n).map(|degree| degree as f64) {
        let next = ((2.0 * degree - 1.0) * x * value - (degree - 1.0) * previous) / degree;
        (previous, value) = (value, next);
    }
    (value, n as f64 * (previous - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::points;

    #[test]
    fn integrates_every_power_up_to_its_degree() {
        for n in (1..40).chain([100, 500]) {
            let rule = points(n);
            for power in 0..2 * n as i32 {
                let integral: f64 = rule.iter().map(|p| p.weight * p.at.powi(power)).sum();
                let error = integral - 1.0 / f64::from(power + 1);
                assert!(error.abs() < 1e-14, "{n} points, power {power}: {error}");
            }
        }
    }
}
