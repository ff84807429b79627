//! Grows one tree from a [`TrainingSet`], without recursion.
//!
//! - `branch` decides which node is split next, and `shared` hands branches to several threads.
//! - `search` finds a node's best cut, or the best of some random ones, and partitions its rows.
//! - `criterion` gives each cut its gain.
//! - `levels` orders the levels of a categorical feature, so that it is searched like a number.
//! - `pack` turns the grown nodes into a stored tree, and `leaf` computes the leaves' values.
//!
//! A node's random numbers depend only on its path from the root, and no other state passes
//! between nodes. The order in which nodes are split therefore changes nothing.

mod branch;
mod criterion;
mod fixed_point;
mod grower;
mod input;
mod leaf;
mod levels;
mod node;
mod pack;
mod params;
mod rows;
mod search;
mod shared;

pub(crate) use grower::Grower;
pub(crate) use input::{Draw, Response, TrainingSet};
pub use params::Splitter;
pub(crate) use params::{LevelOrdering, StoppingRule, TreeParams};
