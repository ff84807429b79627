use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::data::{Feature, Key, Levels, Packed, Scale};
use crate::predict::{Calibration, ClassLink};
use crate::tree::samples::{chain, random_tree};
use crate::tree::{ClassShare, LeafValue, LevelOrder, Rule, Split, Tree, TreeBuilder, Voting};

/// Three ordered features, then one of 3 levels and one of 100.
fn forest(trees: Vec<Tree>, n_classes: u32) -> Forest {
    let levels = |n: u32| {
        Feature::Categorical(Arc::new(Levels::new((0..n).map(|i| format!("é{i}")).collect())))
    };
    let (float, integer) = (Scale::Float, Scale::Integer { origin: -1 << 70 });
    let ordered = [float, float, integer].map(Feature::Ordered);
    let schema = ordered.into_iter().chain([levels(3), levels(100)]).collect();
    let output = match n_classes {
        0 => Output::Value,
        _ => {
            Output::Classes { codes: (0..n_classes).map(|c| 3 * c).collect(), voting: Voting::Soft }
        }
    };
    Forest::new(schema, output, 1.0, trees)
}

/// One tree of every rule, and of every way to write a classifier's leaf.
fn every_kind() -> Forest {
    let mut tree = TreeBuilder::default();
    let thirds = [(0, 1.0 / 3.0), (2, 2.0 / 3.0)].map(|(class, share)| ClassShare { class, share });
    let steps = [
        (0, Rule::Threshold(Scale::Float.key_of_float(-2.5)), 1, 1.0, LeafValue::Pure(1)),
        (1, Rule::Threshold(0), 300, 7.0, LeafValue::Pure(0)),
        (2, Rule::Threshold(Key::MIN + 1), 15, 0.25, LeafValue::Pure(2)),
        (3, Rule::Threshold(Key::MAX), 3, 3.0, LeafValue::Mixed(&thirds)),
        (3, Rule::Mask(0b10100), 2, 2.0, LeafValue::Mixed(&thirds)),
        (4, Rule::Position(40), 16, 6.0, LeafValue::Mixed(&thirds)),
        (4, Rule::Listed { keys: &[2, 3, 101], go_right: true }, 2, 0.7, LeafValue::Mixed(&thirds)),
        (4, Rule::Listed { keys: &[50], go_right: false }, 1, 1e100, LeafValue::Pure(0)),
    ];
    for (feature, rule, n_rows, weight, value) in steps {
        tree.split(Split { feature, rule, missing_right: n_rows % 2 == 0 });
        tree.leaf(n_rows, weight, value);
    }
    tree.leaf(1, 1.0, LeafValue::Pure(0));
    let positions = Packed::new(&(0..102).rev().collect::<Vec<_>>());
    forest(vec![tree.finish(vec![LevelOrder { feature: 4, positions }])], 3)
}

/// A classification tree and a regression tree, for three classes.
fn blended() -> Forest {
    let terms = vec![Term { weight: 0.5, class: None }, Term { weight: -2.0, class: Some(2) }];
    let classes = [1.0, 2.0, 3.0].map(|scale| ClassLink { scale, offset: -scale }).to_vec();
    Forest {
        blend: Some(Blend { intercept: vec![0.1, -0.2, 0.3], terms }),
        calibration: Some(Calibration { slope: 1.5, classes }),
        ..forest(vec![random_tree(1, 9, 3), random_tree(2, 9, 0)], 3)
    }
}

fn file(forest: &Forest) -> Vec<u8> {
    encode("{}", forest, None, &Monitor::default()).unwrap()
}

fn assert_round_trip(forest: &Forest) {
    let model = decode(&file(forest), &Monitor::default()).unwrap();
    assert_eq!(model.description, "{}");
    assert_eq!(model.forest.schema, forest.schema);
    assert_eq!(model.forest.output, forest.output);
    assert_eq!(model.forest.trees, forest.trees);
    assert_eq!(model.forest.blend, forest.blend);
    assert_eq!(model.forest.calibration, forest.calibration);
}

fn refusal(file: &[u8]) -> String {
    decode(file, &Monitor::default()).err().expect("the file is refused").to_string()
}

proptest! {
    #[test]
    fn any_tree_survives(seed: u64, n_classes in 0..5u32) {
        let trees = (0..3).map(|tree| random_tree(seed ^ tree, 30, n_classes)).collect();
        assert_round_trip(&forest(trees, n_classes));
    }
}

#[test]
fn every_kind_of_node_survives() {
    assert_round_trip(&every_kind());
}

#[test]
fn a_blend_and_a_calibration_survive() {
    assert_round_trip(&blended());
    let blend = Some(Blend { intercept: vec![4.0], terms: vec![Term::PLAIN] });
    assert_round_trip(&Forest { blend, ..forest(vec![random_tree(0, 9, 0)], 0) });
}

#[test]
fn a_blend_that_could_not_predict_is_refused() {
    let changed = |change: &dyn Fn(&mut Blend)| {
        let mut forest = blended();
        change(forest.blend.as_mut().unwrap());
        refusal(&file(&forest))
    };
    for number in [f64::NAN, f64::INFINITY, -1e300] {
        assert!(changed(&|blend| blend.intercept[1] = number).contains("intercept"));
        assert!(changed(&|blend| blend.terms[1].weight = number).contains("weight"));
    }
    assert!(changed(&|blend| blend.terms[1].class = Some(3)).contains("class"));
    assert!(changed(&|blend| blend.terms.truncate(1)).contains("ends too soon"));
    assert!(changed(&|blend| blend.terms.push(Term::PLAIN)).contains("too many"));
    assert!(refusal(&file(&Forest { calibration: None, ..blended() })).contains("without a calib"));
}

#[test]
fn a_calibration_that_could_not_predict_is_refused() {
    let changed = |change: &dyn Fn(&mut Calibration)| {
        let mut forest = blended();
        change(forest.calibration.as_mut().unwrap());
        refusal(&file(&forest))
    };
    for number in [f64::NAN, f64::INFINITY, -1e300] {
        assert!(changed(&|link| link.slope = number).contains("slope"));
        assert!(changed(&|link| link.classes[2].scale = number).contains("scale"));
        assert!(changed(&|link| link.classes[2].offset = number).contains("offset"));
    }
    assert!(changed(&|link| link.classes.truncate(2)).contains("ends too soon"));
    let regressor = forest(vec![random_tree(0, 9, 0)], 0);
    let regressor = Forest { calibration: blended().calibration, ..regressor };
    assert!(refusal(&file(&regressor)).contains("no classes"));
}

#[test]
fn a_deep_chain_survives() {
    assert_round_trip(&forest(vec![chain(200_000)], 2));
}

#[test]
fn every_prefix_is_cut_short() {
    let file = file(&every_kind());
    for length in 0..file.len() {
        assert!(refusal(&file[..length]).contains("cut short"), "at {length}");
    }
}

#[test]
fn every_flipped_bit_is_damage() {
    let file = file(&every_kind());
    for bit in 0..8 * file.len() {
        let mut flipped = file.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        let expected = if bit < 64 { "not an rfcv model" } else { "damaged" };
        assert!(refusal(&flipped).contains(expected), "at bit {bit}");
    }
}

#[test]
fn a_body_cut_short_is_invalid_under_a_good_checksum() {
    let file = file(&every_kind());
    let (version, body) = unseal(&file).unwrap();
    for length in 0..body.len() {
        assert!(refusal(&seal(version, &[&body[..length]])).contains("not hold a valid model"));
    }
}

#[test]
fn what_the_builder_allows_but_no_fit_gives_is_refused() {
    let stump = |feature, rule, n_rows, weight, value, n_classes| {
        let mut tree = TreeBuilder::default();
        tree.split(Split { feature, rule, missing_right: false });
        (0..2).for_each(|_| tree.leaf(n_rows, weight, value));
        refusal(&file(&forest(vec![tree.finish(Vec::new())], n_classes)))
    };
    let split = |feature, rule| stump(feature, rule, 1, 1.0, LeafValue::Pure(0), 2);
    assert!(split(5, Rule::Threshold(0)).contains("feature index is 5"));
    assert!(split(0, Rule::Threshold(Key::MIN)).contains("bad threshold"));
    assert!(split(0, Rule::Threshold(Key::MAX - 1)).contains("bad threshold"));
    assert!(split(3, Rule::Threshold(2)).contains("bad threshold"));
    assert!(split(0, Rule::Mask(4)).contains("cannot split feature 0"));
    assert!(split(4, Rule::Position(1)).contains("cannot split feature 4"));
    assert!(split(0, Rule::Listed { keys: &[2], go_right: true }).contains("cannot split"));
    assert!(split(3, Rule::Listed { keys: &[5], go_right: true }).contains("listed levels"));

    let leaf = |n_rows, weight, value, n_classes| {
        stump(0, Rule::Threshold(0), n_rows, weight, value, n_classes)
    };
    assert!(leaf(0, 1.0, LeafValue::Pure(0), 2).contains("no rows"));
    assert!(leaf(400_000_000, 1.0, LeafValue::Pure(0), 2).contains("rows"));
    assert!(leaf(1, 1.0, LeafValue::Pure(2), 2).contains("class is 2"));
    for weight in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(leaf(1, weight, LeafValue::Pure(0), 2).contains("weight"));
    }
    let shares = [0, 1].map(|class| ClassShare { class, share: 0.7 });
    assert!(leaf(1, 1.0, LeafValue::Mixed(&shares), 2).contains("add up to"));
    assert!(leaf(1, 1.0, LeafValue::Mean { mean: f64::NAN, variance: 0.0 }, 0).contains("mean"));
    assert!(leaf(1, 1.0, LeafValue::Mean { mean: 0.0, variance: -1.0 }, 0).contains("variance"));
}
