//! Random tables with every kind of column that the kernels treat differently.

use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rfcv_core::Monitor;
use rfcv_core::data::{Dataset, Matrix, Outcomes, Target};
use rfcv_core::forest::{Forest, MaxFeatures, Params, Settings, Size, TrainingData};
use rfcv_core::rng::Rng;
use rfcv_core::tree::Criterion;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub n_rows: usize,
    pub n_features: usize,
    pub criterion: Criterion,
    pub n_classes: usize,
    pub weighted: bool,
    pub min_samples_leaf: usize,
}

pub fn cases() -> impl Strategy<Value = Case> {
    let n_rows = prop_oneof![2..20usize, 60..90usize, 190..215usize, 70..700usize, 1000..3000usize];
    let criteria = prop::sample::select(&[
        Criterion::Gini,
        Criterion::Entropy,
        Criterion::SquaredError,
        Criterion::Poisson,
    ]);
    let n_classes = prop::sample::select(&[2, 2, 3, 12]);
    let min_samples_leaf = prop::sample::select(&[1, 1, 3, 40]);
    (any::<u64>(), n_rows, 1..12usize, criteria, n_classes, any::<bool>(), min_samples_leaf)
        .prop_map(|(seed, n_rows, n_features, criterion, n_classes, weighted, min_samples_leaf)| {
            Case { seed, n_rows, n_features, criterion, n_classes, weighted, min_samples_leaf }
        })
}

pub struct Table {
    pub x: Array2<f64>,
    pub dataset: Dataset,
}

impl Table {
    #[allow(dead_code, reason = "not every test predicts")]
    pub fn source(&self) -> Matrix<'_, f64> {
        Matrix::new(self.x.view())
    }

    #[allow(dead_code, reason = "not every test keeps a growth")]
    pub fn training_data(&self) -> TrainingData<'_> {
        TrainingData::new(self.source(), self.dataset.outcomes().clone(), &Monitor::default())
            .unwrap()
    }

    pub fn fit(&self, params: &Params) -> Forest {
        Forest::fit(&self.dataset, None, params, 0..params.n_trees(), &Monitor::default()).unwrap()
    }
}

impl Case {
    pub fn settings(&self, n_trees: usize) -> Settings {
        Settings {
            min_samples_leaf: Size::Count(self.min_samples_leaf),
            max_features: MaxFeatures::Size(Size::Share(1.0)),
            seed: self.seed,
            ..Settings::forest(self.criterion, n_trees)
        }
    }

    pub fn table(&self) -> Table {
        let mut rng = Rng::new(self.seed);
        let mut x = Array2::zeros((self.n_rows, self.n_features));
        for mut column in x.columns_mut() {
            let n_values = [2, 5, 40, 300, 1_000_000][rng.below(5)];
            let [missing, lowest, middle] =
                [(); 3].map(|()| [0.0, 0.0, 0.0, 0.1, 0.7][rng.below(5)]);
            column.map_inplace(|cell| {
                *cell = match rng.below(n_values) as f64 {
                    _ if rng.unit() < missing => f64::NAN,
                    _ if rng.unit() < lowest => 0.0,
                    _ if rng.unit() < middle => 0.5,
                    value => value / n_values as f64,
                }
            });
        }
        let noise = [0.05, 0.5, 5.0][rng.below(3)];
        let signal = x
            .rows()
            .into_iter()
            .map(|row| (7.0 * row[0].min(1.0)).sin().abs() + noise * rng.unit().powi(3));
        let target = match self.criterion {
            Criterion::SquaredError => Target::Values(signal.collect()),
            Criterion::Poisson => {
                Target::Values(signal.map(|value| (3.0 * value).floor()).collect())
            }
            Criterion::Gini | Criterion::Entropy => Target::Classes {
                codes: signal
                    .map(|value| (value * self.n_classes as f64) as u32 % self.n_classes as u32)
                    .collect(),
                n_classes: self.n_classes,
            },
        };
        let weights =
            self.weighted.then(|| (0..self.n_rows).map(|_| 0.1 + 3.0 * rng.unit()).collect());
        let outcomes = Outcomes { target, weights, groups: None };
        let dataset = Dataset::new(&Matrix::new(x.view()), outcomes, &Monitor::default()).unwrap();
        Table { x, dataset }
    }
}
