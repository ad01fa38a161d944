//! Decodes LLVM IR text.

pub mod metadata;
