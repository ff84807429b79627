//! What shapes one tree.

/// The impurity that splits reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Gini,
    /// In bits.
    Entropy,
    SquaredError,
}
