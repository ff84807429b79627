//! One CART tree: its nodes, its leaves and its pruning.

mod builder;
mod compact;
mod criterion;
mod importance;
mod leaves;
mod monotonic;
mod nodes;
mod output;
mod prune;
mod route;
#[cfg(test)]
pub(crate) mod samples;
mod stored;
mod summary;

pub use builder::TreeBuilder;
pub(crate) use compact::{Compact, ShortOrder, takes_masks};
pub use criterion::Criterion;
pub(crate) use importance::{impurity_importance, weighted_importance};
pub(crate) use leaves::LeavesBuilder;
pub use leaves::{ClassShare, LeafValue, Leaves};
pub(crate) use monotonic::Bounds;
pub use monotonic::Monotonic;
pub use nodes::{Node, NodeSplit, NodeTable, Test};
pub use output::{Output, Voting};
pub(crate) use prune::ROUNDING;
pub use prune::{Complexities, Pruning, Subtree};
pub(crate) use route::routing;
pub(crate) use stored::SplitNode;
pub use stored::{Child, LevelOrder, Rule, Split, Tree};
pub use summary::{ClassWeight, Summary, Targets};
