//! Facts about a function that several passes need. None of these changes anything.

mod cfg;
mod dominators;
mod frequencies;
mod groups;
mod lifetimes;
mod lines;
mod loops;
mod partition;
mod regions;
mod scoped;
mod sharing;
mod ssa;
mod uses;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use frequencies::frequencies;
pub use groups::Groups;
pub use lifetimes::{Lifetime, Lifetimes, last_inst, lifetimes};
pub use lines::Line;
pub use loops::Loops;
pub use partition::Partition;
pub use scoped::Scoped;
pub use sharing::{Pool, REPEATED, Webs, classes, is_crowded, passed};
pub use ssa::{Accesses, Join, Variable};
pub use uses::{Use, User, Uses};
