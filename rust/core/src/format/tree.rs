//! A tree: its level orders, then its nodes in preorder. No link is stored, so none can be wrong.

use super::bytes::{Reader, Writer, invalid, require};
use super::leaf::{self, LeafReader};
use crate::Result;
use crate::data::{Feature, Key, MISSING, Scale, Threshold};
use crate::tree::{Child, LevelOrder, Output, Rule, Split, Tree, TreeBuilder};

/// This bit is set in the first byte of a split node, and clear in that of a leaf.
const SPLIT_NODE: u8 = 1;
const MISSING_RIGHT: u8 = 2;
/// The rest of a split node's first byte gives its rule. Numbers up to 8 mean a threshold, and say
/// how many of its high bytes follow. The other bytes are 0, as most are in the midpoint of two
/// round values.
const RULE_SHIFT: u8 = 2;
const POSITION: u8 = 9;
const MASK: u8 = 10;
const LISTED_LEFT: u8 = 11;
const LISTED_RIGHT: u8 = 12;

/// One mask has room for this many keys.
const MASK_KEYS: usize = 64;

pub(super) fn write(out: &mut Writer, tree: &Tree, schema: &[Feature]) {
    out.ascending(tree.orders().iter().map(|order| order.feature as u32));
    tree.orders().iter().for_each(|order| out.packed(&order.positions));
    for (node, _) in tree.preorder() {
        match node {
            Child::Split(split_node) => write_split(out, tree.split(split_node), schema),
            Child::Leaf(leaf) => leaf::write(out, tree.leaves(), leaf),
        }
    }
}

fn write_split(out: &mut Writer, split: Split<'_>, schema: &[Feature]) {
    let rule = match split.rule {
        Rule::Threshold(key) => 8 - key.trailing_zeros() as u8 / 8,
        Rule::Position(_) => POSITION,
        Rule::Mask(_) => MASK,
        Rule::Listed { go_right: false, .. } => LISTED_LEFT,
        Rule::Listed { go_right: true, .. } => LISTED_RIGHT,
    };
    out.byte(rule << RULE_SHIFT | (u8::from(split.missing_right) * MISSING_RIGHT) | SPLIT_NODE);
    out.size(split.feature);
    match split.rule {
        Rule::Threshold(key) => out.raw(&key.to_le_bytes()[8 - usize::from(rule)..]),
        Rule::Position(position) => out.varint(position.into()),
        Rule::Mask(mask) => {
            out.raw(&mask.to_le_bytes()[..n_keys(&schema[split.feature]).div_ceil(8)]);
        }
        Rule::Listed { keys, .. } => out.ascending(keys.iter().copied()),
    }
}

/// The number of keys of a categorical feature, or 0 for an ordered one.
fn n_keys(feature: &Feature) -> usize {
    match feature {
        Feature::Categorical(levels) => levels.n_keys(),
        Feature::Ordered(_) => 0,
    }
}

pub(super) fn read(bytes: &[u8], schema: &[Feature], output: &Output) -> Result<Tree> {
    let mut input = Reader(bytes);
    let orders = read_orders(&mut input, schema)?;
    let mut builder = TreeBuilder::default();
    let mut leaves = LeafReader::new(output);
    let mut keys = Vec::new();
    while !builder.is_complete() {
        require!(!input.0.is_empty(), "a tree has a node without children");
        let head = input.byte()?;
        if head & SPLIT_NODE == 0 {
            leaves.read(&mut input, head, &mut builder)?;
        } else {
            builder.split(read_split(&mut input, head, schema, &orders, &mut keys)?);
        }
    }
    require!(input.0.is_empty(), "a tree has a node without a parent");
    Ok(builder.finish(orders))
}

fn read_orders(input: &mut Reader<'_>, schema: &[Feature]) -> Result<Vec<LevelOrder>> {
    let mut features = Vec::new();
    input.ascending(schema.len(), "features with a level order", &mut features)?;
    let read_order = |feature: u32| {
        let feature = feature as usize;
        let n_keys = n_keys(&schema[feature]);
        require!(n_keys > 0, "feature {feature} has a level order but no levels");
        let positions = input.packed(n_keys, n_keys + 1, "a level's position")?;
        Ok(LevelOrder { feature, positions })
    };
    features.into_iter().map(read_order).collect()
}

fn read_split<'a>(
    input: &mut Reader<'_>,
    head: u8,
    schema: &[Feature],
    orders: &[LevelOrder],
    keys: &'a mut Vec<u32>,
) -> Result<Split<'a>> {
    let feature = input.below(schema.len(), "a node's feature index")?;
    let n_keys = n_keys(&schema[feature]);
    // The fast walk sees only the positions of a feature that has an order, never its keys.
    let has_order = orders.binary_search_by_key(&feature, |order| order.feature).is_ok();
    let rule = match head >> RULE_SHIFT {
        length @ 0..=8 => {
            let mut bytes = [0; 8];
            bytes[8 - usize::from(length)..].copy_from_slice(input.raw(length.into())?);
            let key = Key::from_le_bytes(bytes);
            require!(is_threshold(key, &schema[feature]), "feature {feature} has a bad threshold");
            Rule::Threshold(key)
        }
        POSITION if has_order => {
            Rule::Position(input.below(n_keys + 1, "a node's position")? as u32)
        }
        MASK if !has_order && (1..=MASK_KEYS).contains(&n_keys) => {
            let (mut bytes, length) = ([0; 8], n_keys.div_ceil(8));
            bytes[..length].copy_from_slice(input.raw(length)?);
            Rule::Mask(u64::from_le_bytes(bytes))
        }
        rule @ (LISTED_LEFT | LISTED_RIGHT) if n_keys > 0 => {
            input.ascending(n_keys, "listed levels", keys)?;
            Rule::Listed { keys, go_right: rule == LISTED_RIGHT }
        }
        rule => return Err(invalid(format_args!("rule {rule} cannot split feature {feature}"))),
    };
    Ok(Split { feature, rule, missing_right: head & MISSING_RIGHT != 0 })
}

fn is_threshold(key: Key, feature: &Feature) -> bool {
    match feature {
        _ if key == MISSING => false,
        Feature::Categorical(_) => key == Key::MAX,
        Feature::Ordered(Scale::Integer { .. }) => true,
        Feature::Ordered(scale) => {
            !matches!(scale.value_of(key), Threshold::Float(value) if value.is_nan())
        }
    }
}
