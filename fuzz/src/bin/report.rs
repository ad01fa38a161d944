//! Reads a wasm or ELF file, and reports on it.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| varloc_fuzz::report(file));
