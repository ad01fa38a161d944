//! WebAssembly in wasmtime.

pub mod host;
