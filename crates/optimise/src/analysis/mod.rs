//! What several of the optimiser's passes need to know. None of these changes anything.

mod references;

pub use references::references;
