//! What several of the optimiser's passes need to know. None of these changes anything.

mod addresses;
mod memory;
mod references;
mod summary;
mod tags;

pub use addresses::{Addresses, Base, Object};
pub use memory::{Location, Memory, Point};
pub use references::{for_each_reference, references, symbols_in};
pub use summary::{Summaries, Summary, cold_blocks, cost, direct_callee, is_exact};
