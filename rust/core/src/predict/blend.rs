//! A weighted sum of trees, in place of their mean.

use crate::tree::Output;

/// Makes a row's votes the intercept plus the sum of each tree's vote times its weight.
///
/// A classifier's blended votes can lie outside 0 to 1, and need not sum to 1. It therefore needs a
/// [`Calibration`](super::Calibration) to turn them into probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Blend {
    /// One number for each output.
    pub intercept: Vec<f64>,
    /// One term for each tree.
    pub terms: Vec<Term>,
}

/// How one tree enters a [`Blend`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub weight: f64,
    /// With a class, the tree is a regression tree within a classifier. Its leaves' means are added
    /// to the output with this index. If there are just two, they are also taken from the other.
    pub class: Option<u32>,
}

impl Term {
    /// The term of a tree in a model that has no blend.
    pub const PLAIN: Self = Self { weight: 1.0, class: None };

    /// What the tree would predict alone, given what its model predicts.
    pub fn output_within(self, model: &Output) -> &Output {
        if self.class.is_some() { &Output::Value } else { model }
    }
}
