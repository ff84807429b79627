use super::*;
use crate::rng::Rng;

fn fit(votes: &[f64], labels: &[u16], weights: Option<&[f64]>) -> Calibration {
    let n_classes = votes.len() / labels.len();
    Calibration::fit(votes, labels, weights, n_classes, &Monitor::default()).unwrap()
}

fn applied(calibration: &Calibration, votes: &[f64]) -> Vec<f64> {
    let mut votes = votes.to_vec();
    calibration.apply(&mut votes);
    votes
}

/// Rows of two classes, in which the second has the `chance` that follows from its vote.
fn rows(n_rows: usize, chance: impl Fn(f64) -> f64) -> (Vec<f64>, Vec<u16>) {
    let mut rng = Rng::new(0);
    let seconds: Vec<f64> = (0..n_rows).map(|_| rng.unit()).collect();
    let labels = seconds.iter().map(|&vote| u16::from(rng.unit() < chance(vote))).collect();
    (seconds.iter().flat_map(|&vote| [1.0 - vote, vote]).collect(), labels)
}

#[test]
fn a_subsample_of_many_rows_recovers_the_true_chances() {
    let chance = |vote: f64| vote.powi(2) / (vote.powi(2) + (1.0 - vote).powi(2));
    let (votes, labels) = rows(100_000, chance);
    let calibration = fit(&votes, &labels, None);
    for vote in [0.05, 0.3, 0.5, 0.8] {
        assert!((applied(&calibration, &[1.0 - vote, vote])[1] - chance(vote)).abs() < 0.01);
    }
}

#[test]
fn votes_that_mislead_give_the_shares() {
    let (votes, labels) = rows(2000, |vote| 0.3 - 0.2 * vote);
    let share = labels.iter().map(|&label| f64::from(label)).sum::<f64>() / 2000.0;
    let calibration = fit(&votes, &labels, None);
    assert_eq!(calibration.slope, 0.0);
    assert!((applied(&calibration, &[0.1, 0.9])[1] - share).abs() < 1e-3);
}

#[test]
fn rows_without_votes_keep_their_class_as_common_as_it_is() {
    for n_voted in [0, 100] {
        let labels: Vec<u16> = (0..1000).map(|row| u16::from(row >= 700)).collect();
        let mut votes = vec![0.5; 2000];
        votes[2 * (700 + n_voted)..].fill(f64::NAN);
        let found = applied(&fit(&votes, &labels, None), &[0.5, 0.5, f64::NAN, f64::NAN]);
        assert!((found[1] - 0.3).abs() < 0.01 && found[2].is_nan() && found[3].is_nan());
    }
}

#[test]
fn a_higher_vote_raises_the_probability_even_below_zero() {
    let (votes, labels) = rows(500, |vote| vote);
    let calibration = fit(&votes, &labels, None);
    let chances = [-1e9, -2.0, -1.0, -1e-3, 0.0, 1e-3, 1.0, 2.0]
        .map(|vote| applied(&calibration, &[0.5, vote])[1]);
    assert!(chances[0] > 0.0 && chances.is_sorted_by(|low, high| low < high), "{chances:?}");
}

#[test]
fn any_finite_votes_and_weights_give_probabilities() {
    let extremes = [f64::MIN, -1e100, -1.0, 0.0, 5e-324, 0.5, 1e100, f64::MAX];
    let mut rng = Rng::new(0);
    for n_rows in 1..200 {
        let votes: Vec<f64> = (0..3 * n_rows).map(|_| extremes[rng.below(8)]).collect();
        let labels: Vec<u16> = (0..n_rows).map(|_| rng.below(3) as u16).collect();
        let weights: Vec<f64> = (0..n_rows).map(|_| extremes[4 + rng.below(3)]).collect();
        for row in applied(&fit(&votes, &labels, Some(&weights)), &votes).chunks(3) {
            assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-15, "{row:?}");
        }
    }
}

#[test]
fn only_the_ratios_of_weights_matter() {
    let (votes, labels) = rows(300, |vote| vote * vote);
    let counts = |unit: f64| (0..300).map(|row| f64::from(row % 4) * unit).collect::<Vec<_>>();
    for unit in [1e-200, 0.1, 7e90] {
        assert_eq!(
            fit(&votes, &labels, Some(&counts(unit))),
            fit(&votes, &labels, Some(&counts(1.0)))
        );
        assert_eq!(fit(&votes, &labels, Some(&[unit; 300])), fit(&votes, &labels, None));
    }
}
