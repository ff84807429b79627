/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The input or a parameter is at fault. The message names it, and the remedy.
    #[error("{0}")]
    Invalid(String),
    #[error("this job needs about {:.1} GB of memory, more than is available; {remedy}", *bytes as f64 / 1e9)]
    OutOfMemory { bytes: usize, remedy: String },
    #[error("the job was cancelled")]
    Cancelled,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
