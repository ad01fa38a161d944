//! The passes on generic MIR that only wasm needs.

pub mod calls;
pub mod missing;
pub mod tail_calls;
pub mod threads;
pub mod vectors;
