//! The passes on loops. They run once a function is known to stay, after all inlining.

pub mod hoist;
mod nest;
pub mod rotate;
mod trips;
pub mod unroll;
