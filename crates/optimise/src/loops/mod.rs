//! The passes on loops. They run once a function is known to stay, after all inlining.

pub mod hoist;
mod nest;
pub mod rotate;
pub mod schedule;
mod trips;
pub mod unroll;
