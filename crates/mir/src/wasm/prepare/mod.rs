//! The passes on generic MIR that only wasm needs.

pub mod calls;
pub mod emscripten;
mod jumps;
pub mod missing;
pub mod setjmp;
pub mod tail_calls;
pub mod threads;
pub mod vectors;
