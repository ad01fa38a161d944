//! The changes to a function's blocks that keep its records and its source order true.
//!
//! A record takes effect after the instruction with a certain [position](crate::ir::Position), and
//! names values. So a pass may delete or replace single instructions as it likes. But one that
//! copies code, or moves it from block to block, must use these methods of
//! [`Function`](crate::ir::Function).
//!
//! | Edit | What it keeps true |
//! |---|---|
//! | split, merge, splice | each record stays between the same two instructions |
//! | move | the instruction gives up its position, so no record follows it |
//! | duplicate | a copied record names the copied values, and no later record names a stale one |
//! | delete | records stay, and name values that tracking may compute again |

mod delete;
mod duplicate;
mod edges;
mod positions;
mod rename;
mod splice;
mod ssa;

pub use duplicate::{Duplicates, OverBudget};
