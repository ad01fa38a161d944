//! An LLVM module, whatever its encoding.

pub mod metadata;
