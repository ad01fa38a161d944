//! Facts about a function that several passes need. None of these changes anything.

mod cfg;
mod dominators;
mod loops;
mod partition;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use loops::Loops;
pub use partition::Partition;
