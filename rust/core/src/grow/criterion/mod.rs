//! The gain by which cuts are ranked under each criterion, and the bounds on it.
//!
//! A *channel* is a quantity that is summed over rows: the weighted target in regression, or the
//! weight of one class. A cut is described by its left weight and by its left sum in each channel.
//! These are whole numbers below 2^53, so the order of addition cannot change them, and a cut has
//! the same gain at every instruction level. `docs/split-search.md` derives the formulas.

mod entropy;
mod gain;
mod poisson;
mod squares;

pub use entropy::{Entropy, YesOrNo};
pub use gain::{Bucket, FORBIDDEN, Gain, NodeTotals, Part};
pub use poisson::Poisson;
pub use squares::Squares;

/// The channels over which a node's gain is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// Each weighted target is a channel.
    Target,
    /// The node has two classes whose terms are equal, so only the second is scored.
    SecondClass,
    /// Each class in the node is a channel.
    EachClass,
}

/// `with_gain!(criterion, n_classes, (gain, channels) => body)` evaluates `body` with the [`Gain`]
/// and the [`Channels`] of a node that holds `n_classes` classes, or 0 if its targets are numbers.
///
/// It is a macro so that `body` is compiled once for each arm, with both values known, and no
/// kernel branches on them.
macro_rules! with_gain {
    ($criterion:expr, $n_classes:expr, $names:pat => $body:expr) => {{
        use $crate::grow::criterion::{Channels, Entropy, Poisson, Squares, YesOrNo};
        use $crate::tree::Criterion;
        match ($criterion, $n_classes) {
            (Criterion::SquaredError, _) | (Criterion::Gini, 0) => {
                let $names = (Squares, Channels::Target);
                $body
            }
            (Criterion::Poisson, _) => {
                let $names = (Poisson, Channels::Target);
                $body
            }
            (Criterion::Gini, 2) => {
                let $names = (Squares, Channels::SecondClass);
                $body
            }
            (Criterion::Gini, _) => {
                let $names = (Squares, Channels::EachClass);
                $body
            }
            (Criterion::Entropy, 0) => {
                let $names = (YesOrNo, Channels::Target);
                $body
            }
            (Criterion::Entropy, _) => {
                let $names = (Entropy, Channels::EachClass);
                $body
            }
        }
    }};
}
pub(super) use with_gain;

#[cfg(test)]
mod tests;
