//! The changes that several of the optimiser's passes make, each of which keeps records true.

mod duplicate;
mod import;
mod symbols;

pub use duplicate::{can_be_copied, start_copying};
pub use import::{Importer, compact};
pub use symbols::{forget_symbols, named_by};
