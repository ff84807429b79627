/// The impurity that splits reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Criterion {
    Gini,
    /// Shannon entropy, in bits.
    Entropy,
    SquaredError,
    /// Half the Poisson deviance.
    Poisson,
}

impl Criterion {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}
