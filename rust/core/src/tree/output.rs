//! What a model predicts, which also says what its leaves hold.

/// The kind of prediction that a model's trees make together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// One number: the mean of the trees' leaves.
    Value,
    /// A number for each of so many targets. For one that is yes or no, it is the probability of yes.
    Several(usize),
    /// A probability for each class that the training rows have.
    Classes {
        /// The target's code for each class, ascending. Leaves name a class by its index here.
        codes: Vec<u32>,
        voting: Voting,
    },
}

/// How a leaf that holds several classes votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voting {
    /// The leaf divides its vote among its classes, by their weight.
    Soft,
    /// The leaf gives its whole vote to its majority class.
    Hard,
}

impl Output {
    /// The number of values predicted for each row.
    pub fn width(&self) -> usize {
        match self {
            Self::Value => 1,
            Self::Several(n_targets) => *n_targets,
            Self::Classes { codes, .. } => codes.len(),
        }
    }

    /// The target's code for each output, if the outputs are classes.
    pub fn classes(&self) -> Option<&[u32]> {
        match self {
            Self::Value | Self::Several(_) => None,
            Self::Classes { codes, .. } => Some(codes),
        }
    }

    /// How the leaves vote. A leaf that holds a value adds it as it is, like a soft vote.
    pub fn voting(&self) -> Voting {
        match self {
            Self::Value | Self::Several(_) => Voting::Soft,
            Self::Classes { voting, .. } => *voting,
        }
    }
}
