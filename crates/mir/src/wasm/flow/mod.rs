//! From any control-flow graph to wasm's nested blocks and loops.

mod cycles;
pub mod irreducible;
pub mod order;
pub mod stackify;
