//! Reads LLVM IR, and takes it through the pipeline.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|text: &[u8]| varloc_fuzz::compile(text, varloc::Language::LlvmIr));

fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    varloc_fuzz::mutate_text(&mut buffer[..room], size, seed)
        .unwrap_or_else(|| fuzzer_mutate(buffer, size, room))
});
