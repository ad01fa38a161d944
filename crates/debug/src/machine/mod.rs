//! The machines that run programs.

pub mod wasm;
