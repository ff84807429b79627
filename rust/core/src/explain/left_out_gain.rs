//! How well a tree's splits hold on the rows that it did not draw.
//!
//! A split's gain is `w_left × w_right / w × (mean_left - mean_right)²`, which is positive even for
//! noise. Here the weights and one of the two differences come from the left-out rows instead. The
//! expectation is then 0 for a feature that says nothing of the target within the node. No row is
//! altered, so unlike a shuffle this holds however the features are related to each other.
//! The idea is that of Zhou and Hooker's unbiased feature importance.

use super::importance::{LeftOut, Tally};
use crate::data::Target;
use crate::tree::{Child, Summary};
use crate::{Monitor, Result};

/// The sum of those gains, for each feature that the tree splits on.
pub(super) fn gains<'a>(left_out: &LeftOut<'a>, monitor: &Monitor) -> Result<Tally<'a>> {
    let (tree, mut tally) = (left_out.voter.tree, left_out.new_tally());
    // Leaves are numbered from left to right, so the rows of every node are a range of these.
    let mut reached = Vec::with_capacity(left_out.rows.len());
    for &row in &left_out.rows {
        monitor.check()?;
        tally.count(left_out.share_of(row), &[row]);
        reached.push((tree.walk(tree.root(), |feature| left_out.keys(feature)(row)), row));
    }
    reached.sort_unstable();

    let (mut starts, mut end, mut leanings) = (Vec::new(), 0, Vec::new());
    tree.summarise(|node, _, children| match (node, children) {
        (Child::Split(index), Some(children)) => {
            let middle = starts.pop().expect("the right child came last");
            let start = *starts.last().expect("the left child came before it");
            let (rows, n_left) = (&reached[start..end], middle - start);
            if n_left == 0 || n_left == rows.len() {
                return;
            }
            leanings.clear();
            leanings.extend(
                rows.iter()
                    .map(|&(_, row)| (left_out.share_of(row), leaning(left_out, row, children))),
            );
            let weight_of = |rows: &[(f64, f64)]| rows.iter().map(|(share, _)| share).sum::<f64>();
            let weight = weight_of(&leanings);
            let mean = leanings.iter().map(|(share, own)| share / weight * own).sum::<f64>();
            let left_share = weight_of(&leanings[..n_left]) / weight;
            let feature = tally.index_of(tree.split(index).feature as u32);
            for (at, (&(_, row), (share, own))) in rows.iter().zip(&leanings).enumerate() {
                let side = f64::from(at < n_left) - left_share;
                tally.add(feature, share * side * (own - mean), &[row]);
            }
        }
        (Child::Leaf(leaf), _) => {
            starts.push(end);
            end += reached[end..].iter().take_while(|&&(own, _)| own == leaf).count();
        }
        (Child::Split(_), None) => unreachable!("a split node comes with its children"),
    });
    Ok(tally)
}

/// A row's target times the amount by which the left child's training mean exceeds the right's.
fn leaning(left_out: &LeftOut<'_>, row: u32, [left, right]: [&Summary; 2]) -> f64 {
    let target = &left_out.dataset.outcomes().target;
    if let (Target::Classes { codes, .. }, Some(classes)) =
        (target, left_out.forest.output.classes())
    {
        let class = classes.partition_point(|&code| code < codes[row as usize]) as u32;
        return left.weight_of(class) / left.weight - right.weight_of(class) / right.weight;
    }
    // Measuring from one child's mean keeps the digits of a target that is far from 0.
    let targets = target.columns().zip(left.means().iter().zip(right.means()));
    let products =
        targets.map(|(values, (left, right))| (values[row as usize] - right) * (left - right));
    products.sum::<f64>() / left.means().len() as f64
}
