//! One seed gives these very models and predictions on every machine.
//!
//! A change that is meant to alter fitted models updates the hashes, and says so in the changelog.

use std::sync::Arc;

use ndarray::Array2;
use rfcv_core::data::{
    Dataset, Feature, Key, Levels, MISSING, Matrix, Outcomes, Source, Target, level_key,
};
use rfcv_core::forest::{Bagging, Ensemble, Forest, Growth, Settings, Splitter, TrainingData};
use rfcv_core::rng::Rng;
use rfcv_core::tree::{Criterion, Monotonic};
use rfcv_core::{Monitor, Result, auto, format, simd};

const N_ROWS: usize = 1500;
const N_VALUES: [usize; 6] = [1_000_000, 300, 5, 2, 7, 90];
const FIRST_CATEGORICAL: usize = 4;

/// For each criterion and number of classes: the hash without weights, and with them.
const FROZEN: [(Criterion, usize, [u64; 2]); 5] = [
    (Criterion::Gini, 2, [0xc485_5ae0_a817_eb80, 0x1420_a7d0_1514_7d87]),
    (Criterion::Gini, 5, [0x4488_af8c_b0e5_c38c, 0x4a45_3688_86ef_94cd]),
    (Criterion::Entropy, 2, [0x2e55_80d4_e562_f316, 0xacf5_3def_b5d9_3319]),
    (Criterion::Entropy, 5, [0xb306_81bd_b043_45c0, 0x8add_f902_0db2_9443]),
    (Criterion::SquaredError, 0, [0xf292_e17b_f162_d894, 0x154e_4a7e_509d_5811]),
];

/// The same for a lone tree with random cuts, and extra trees.
const FROZEN_RANDOM: [(Criterion, usize, [u64; 2]); 5] = [
    (Criterion::Gini, 2, [0x2e9c_e4dc_e344_96d0, 0xa93d_d7a1_e3da_1e05]),
    (Criterion::Gini, 5, [0x0eb1_deb9_cd4d_be76, 0x4735_b8c3_0917_a964]),
    (Criterion::Entropy, 2, [0x4b67_8cc8_3f7b_6797, 0x8b68_3c78_965b_c587]),
    (Criterion::Entropy, 5, [0x85c2_226f_f11a_56eb, 0x23ca_06e9_d720_a8b0]),
    (Criterion::SquaredError, 0, [0x0fcc_cebb_e8fb_558c, 0xd807_4b25_222a_5093]),
];

/// For `family_hash`, with each splitter.
const FROZEN_FAMILY: [u64; 2] = [0xc9f5_ee7a_87c8_2bb3, 0x3625_c65d_5948_c4e4];

/// Whole numbers, of which the last columns are read as levels. Odd columns have missing values.
struct Table(Array2<f64>);

impl Table {
    fn new(rng: &mut Rng) -> Self {
        Self(Array2::from_shape_fn((N_ROWS, N_VALUES.len()), |(_, column)| {
            let missing = column % 2 == 1 && rng.below(10) == 0;
            if missing { f64::NAN } else { rng.below(N_VALUES[column]) as f64 }
        }))
    }

    /// Uses only arithmetic that IEEE 754 rounds alike everywhere.
    fn target(&self, n_classes: usize, rng: &mut Rng) -> Target {
        let signal = self.0.rows().into_iter().map(|row| {
            let shares = row.iter().zip(N_VALUES).map(|(cell, n)| cell.max(0.0) / n as f64);
            shares.sum::<f64>() + rng.unit()
        });
        match n_classes {
            0 => Target::Values(signal.collect()),
            _ => Target::Classes {
                codes: signal.map(|value| value as u32 % n_classes as u32).collect(),
                n_classes,
            },
        }
    }
}

impl Source for Table {
    fn n_rows(&self) -> usize {
        self.0.nrows()
    }

    fn n_features(&self) -> usize {
        self.0.ncols()
    }

    fn describe(&self, column: usize) -> Result<Feature> {
        if column < FIRST_CATEGORICAL {
            return Matrix::new(self.0.view()).describe(column);
        }
        let texts = (0..N_VALUES[column]).map(|level| format!("{level:02}")).collect();
        Ok(Feature::Categorical(Arc::new(Levels::new(texts))))
    }

    fn read(&self, column: usize, feature: &Feature, first_row: usize, keys: &mut [Key]) {
        if column < FIRST_CATEGORICAL {
            return Matrix::new(self.0.view()).read(column, feature, first_row, keys);
        }
        for (key, cell) in keys.iter_mut().zip(self.0.column(column).iter().skip(first_row)) {
            *key = if cell.is_nan() { MISSING } else { level_key(*cell as usize) };
        }
    }
}

/// FNV-1a of a lone tree's and a forest's files, and of their predictions for new rows.
fn hash(splitter: Splitter, criterion: Criterion, n_classes: usize, weighted: bool) -> Result<u64> {
    let (mut rng, monitor) = (Rng::new(1), Monitor::default());
    let (table, new_rows) = (Table::new(&mut rng), Table::new(&mut rng));
    let target = table.target(n_classes, &mut rng);
    let weights = weighted.then(|| (0..N_ROWS).map(|_| 0.1 + 3.0 * rng.unit()).collect());
    let dataset = Dataset::new(&table, Outcomes { target, weights, groups: None }, &monitor)?;
    let mut bytes = Vec::new();
    let ensemble = match splitter {
        Splitter::Best => Settings::forest(criterion, 4),
        Splitter::Random => Settings::extra_trees(criterion, 4),
    };
    for settings in [Settings { splitter, ..Settings::tree(criterion) }, ensemble] {
        let params = settings.check()?;
        let forest = Forest::fit(&dataset, None, &params, 0..params.n_trees(), &monitor)?;
        bytes.extend(format::encode("", &forest, None, &monitor)?);
        bytes.extend(forest.predict(&new_rows, &monitor)?.into_iter().flat_map(f64::to_le_bytes));
    }
    Ok(fnv(bytes))
}

/// The hash of the files of forests of counts, with constraints, and of several targets.
fn family_hash(splitter: Splitter) -> Result<u64> {
    let (mut rng, monitor) = (Rng::new(1), Monitor::default());
    let table = Table::new(&mut rng);
    let weights: Vec<f64> = (0..N_ROWS).map(|_| 0.1 + 3.0 * rng.unit()).collect();
    let [one, other, classes] = [0, 0, 2].map(|n_classes| table.target(n_classes, &mut rng));
    let several = |of: fn(f64) -> f64| {
        let values = one.columns().chain(other.columns()).flatten().map(|&value| of(value));
        Target::Several { values: values.collect(), n_targets: 2 }
    };
    let mut monotonic = vec![Monotonic::Free; N_VALUES.len()];
    (monotonic[1], monotonic[2]) = (Monotonic::Increasing, Monotonic::Decreasing);
    let mut bytes = Vec::new();
    for (criterion, target, monotonic_cst) in [
        (Criterion::Poisson, one.clone(), monotonic.clone()),
        (Criterion::Gini, classes, monotonic),
        (Criterion::SquaredError, several(|value| value), Vec::new()),
        (Criterion::Entropy, several(|value| value.floor() % 2.0), Vec::new()),
    ] {
        let outcomes = Outcomes { target, weights: Some(weights.clone()), groups: None };
        let params =
            Settings { splitter, monotonic_cst, ..Settings::forest(criterion, 3) }.check()?;
        let forest =
            Forest::fit(&Dataset::new(&table, outcomes, &monitor)?, None, &params, 0..3, &monitor)?;
        bytes.extend(format::encode("", &forest, None, &monitor)?);
    }
    Ok(fnv(bytes))
}

fn fnv(bytes: Vec<u8>) -> u64 {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// The hash of a calibrated forest's file, and of its predictions for new rows.
fn calibrated_hash(n_classes: usize, weighted: bool) -> Result<u64> {
    let (mut rng, monitor) = (Rng::new(1), Monitor::default());
    let (table, new_rows) = (Table::new(&mut rng), Table::new(&mut rng));
    let target = table.target(n_classes, &mut rng);
    let weights = weighted.then(|| (0..N_ROWS).map(|_| 0.1 + 3.0 * rng.unit()).collect());
    let data = TrainingData::new(table, Outcomes { target, weights, groups: None }, &monitor)?;
    let ensemble = Ensemble::Forest(Bagging { calibrate: true, ..Bagging::bootstrap(8) });
    let params = Settings { ensemble, ..Settings::forest(Criterion::Gini, 8) }.check()?;
    let growth = Growth::fit(&data, None, &params, &monitor)?;
    let mut bytes = format::encode("", growth.forest(), None, &monitor)?;
    bytes.extend(
        growth.forest().predict(&new_rows, &monitor)?.into_iter().flat_map(f64::to_le_bytes),
    );
    Ok(fnv(bytes))
}

/// The hash of an auto forest's file, and of its predictions for new rows.
fn auto_hash(n_classes: usize, has_weights_and_groups: bool) -> Result<u64> {
    let (mut rng, monitor) = (Rng::new(1), Monitor::default());
    let (table, new_rows) = (Table::new(&mut rng), Table::new(&mut rng));
    let mut outcomes =
        Outcomes { target: table.target(n_classes, &mut rng), weights: None, groups: None };
    if has_weights_and_groups {
        outcomes.weights = Some((0..N_ROWS).map(|_| 0.1 + 3.0 * rng.unit()).collect());
        outcomes.groups = Some((0..N_ROWS).map(|_| rng.below(100) as u32).collect());
    }
    let data = TrainingData::new(table, outcomes, &monitor)?;
    let rows: Vec<u32> = (0..400).collect();
    let forest = auto::fit(&data, Some(&rows), 0, &monitor)?.forest;
    assert_eq!(monitor.done(), auto::N_STEPS as u64);
    let mut bytes = format::encode("", &forest, None, &monitor)?;
    bytes.extend(forest.predict(&new_rows, &monitor)?.into_iter().flat_map(f64::to_le_bytes));
    Ok(fnv(bytes))
}

#[test]
fn auto_forests_are_frozen() {
    const FROZEN: [u64; 2] = [0x15c9_c8b7_9618_9f87, 0x7234_3a57_c1e6_56b8];
    for &(level, _) in simd::available() {
        simd::choose(level).unwrap();
        let found = [auto_hash(0, true).unwrap(), auto_hash(3, false).unwrap()];
        assert!(found == FROZEN, "{level} gives {found:#018x?}");
    }
}

#[test]
fn calibrated_models_are_frozen() {
    const FROZEN: [u64; 2] = [0x78ec_3cd1_8840_64dc, 0x9e4c_2114_39f9_fbe4];
    let hashes = || [calibrated_hash(2, false).unwrap(), calibrated_hash(5, true).unwrap()];
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for found in [hashes(), pool.install(hashes)] {
        assert!(found == FROZEN, "found {found:#018x?}");
    }
}

#[test]
fn models_and_predictions_are_frozen() {
    for &(level, _) in simd::available() {
        simd::choose(level).unwrap();
        for (splitter, frozen) in [(Splitter::Best, FROZEN), (Splitter::Random, FROZEN_RANDOM)] {
            let found = frozen.map(|(criterion, n_classes, _)| {
                [false, true]
                    .map(|weighted| hash(splitter, criterion, n_classes, weighted).unwrap())
            });
            assert!(
                found == frozen.map(|(.., hashes)| hashes),
                "{splitter:?} at {level} gives {found:#018x?}"
            );
        }
        let found =
            [Splitter::Best, Splitter::Random].map(|splitter| family_hash(splitter).unwrap());
        assert!(found == FROZEN_FAMILY, "the family at {level} gives {found:#018x?}");
        println!("{} at level {level}: the same bits", std::env::consts::ARCH);
    }
}
