//! Each kernel on an input that spends its time there, at every instruction level.
//! Run with `cargo bench -p rfcv-core`.

use divan::{Bencher, counter::ItemsCount};
use ndarray::Array2;
use rfcv_core::data::{Dataset, Matrix, Outcomes, Target};
use rfcv_core::forest::{Forest, MaxFeatures, Settings, Size};
use rfcv_core::rng::Rng;
use rfcv_core::tree::Criterion;
use rfcv_core::{Monitor, simd};

const N_FEATURES: usize = 8;

fn main() {
    divan::main();
}

fn levels() -> impl Iterator<Item = &'static str> {
    simd::available().iter().map(|&(name, _)| name)
}

fn cells(n_rows: usize, n_values: usize) -> Array2<f32> {
    let mut rng = Rng::new(0);
    Array2::from_shape_simple_fn((n_rows, N_FEATURES), || rng.below(n_values) as f32)
}

/// Noisy targets, so that trees are deep. No classes is regression.
fn encode(x: &Array2<f32>, n_classes: usize) -> Dataset {
    let mut rng = Rng::new(1);
    let values = x.column(0).into_iter().map(|&cell| f64::from(cell) / 1e6 + rng.unit());
    let target = match n_classes {
        0 => Target::Values(values.collect()),
        _ => Target::Classes {
            codes: values.map(|value| (value / 2.0 * n_classes as f64) as u32).collect(),
            n_classes,
        },
    };
    let outcomes = Outcomes { target, weights: None, groups: None };
    Dataset::new(&Matrix::new(x.view()), outcomes, &Monitor::default()).unwrap()
}

fn fit(dataset: &Dataset, n_classes: usize, n_trees: usize, max_depth: Option<usize>) -> Forest {
    let criterion = if n_classes == 0 { Criterion::SquaredError } else { Criterion::Gini };
    let max_features = MaxFeatures::Size(Size::Count(N_FEATURES / 2));
    let params = Settings { max_depth, max_features, ..Settings::forest(criterion, n_trees) }
        .check()
        .unwrap();
    Forest::fit(dataset, None, &params, 0..n_trees, &Monitor::default()).unwrap()
}

#[divan::bench(args = [100, 1_000_000])]
fn rank_encoding(bencher: Bencher, n_values: usize) {
    let x = cells(50_000, n_values);
    bencher.counter(ItemsCount::new(x.len())).bench(|| encode(&x, 0));
}

/// Whole trees of 200 rows, of which about 128 are drawn.
#[divan::bench(consts = [0, 2, 10], args = levels())]
fn small_nodes<const N_CLASSES: usize>(bencher: Bencher, level: &str) {
    simd::choose(level).unwrap();
    let dataset = encode(&cells(200, 1_000_000), N_CLASSES);
    bencher.bench(|| fit(&dataset, N_CLASSES, 200, None));
}

#[divan::bench(consts = [0, 2, 10], args = levels())]
fn large_nodes<const N_CLASSES: usize>(bencher: Bencher, level: &str) {
    simd::choose(level).unwrap();
    let dataset = encode(&cells(50_000, 1_000_000), N_CLASSES);
    bencher.bench(|| fit(&dataset, N_CLASSES, 2, Some(6)));
}

#[divan::bench(args = [1, 10_000])]
fn walk(bencher: Bencher, n_rows: usize) {
    let forest = fit(&encode(&cells(10_000, 1_000_000), 0), 0, 50, None);
    let x = cells(n_rows, 999_983);
    bencher
        .counter(ItemsCount::new(n_rows))
        .bench(|| forest.predict(&Matrix::new(x.view()), &Monitor::default()));
}
