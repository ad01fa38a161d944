//! Writes WebAssembly and ELF files with DWARF from finished functions.
