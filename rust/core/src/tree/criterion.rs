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

    /// Whether targets are compared by their ratio, so that a side's sum must not be 0.
    #[inline(always)]
    pub(crate) fn is_rate(self) -> bool {
        self == Self::Poisson
    }

    /// Whether targets may be measured from any origin. One that is near them saves digits.
    #[inline(always)]
    pub(crate) fn ignores_shift(self) -> bool {
        self == Self::SquaredError
    }
}
