//! varloc's reader of LLVM IR text (internal).
