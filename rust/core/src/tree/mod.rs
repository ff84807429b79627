//! One CART tree: its parameters, its growth and its stored form.

mod builder;
mod leaves;
mod params;
mod stored;

pub use builder::TreeBuilder;
pub use leaves::{ClassShare, LeafValue, Leaves};
pub use params::Criterion;
pub use stored::{Child, LevelOrder, Rule, Split, Tree};
