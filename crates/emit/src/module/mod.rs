//! A whole file's functions and data, and what each symbol names among them.

pub(crate) mod contents;
pub(crate) mod definitions;
pub(crate) mod function;
