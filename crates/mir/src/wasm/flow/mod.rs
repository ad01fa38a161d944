//! From any control-flow graph to wasm's nested blocks and loops.

mod cycles;
pub mod irreducible;
pub mod mismatches;
pub mod order;
mod peel;
pub mod rethrows;
mod scopes;
pub mod stackify;
mod tables;
