/// The impurity that splits reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Gini,
    /// Shannon entropy, in bits.
    Entropy,
    SquaredError,
}

impl Criterion {
    pub const ALL: [Self; 3] = [Self::Gini, Self::Entropy, Self::SquaredError];
}
