//! From any control-flow graph to wasm's nested blocks and loops.

pub mod irreducible;
pub mod order;
pub mod stackify;
