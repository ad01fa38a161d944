//! Reads LLVM bitcode, and takes it through the pipeline.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|file: &[u8]| varloc_fuzz::compile(file, varloc::Language::LlvmIr));

fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    // A change of length spoils all the blocks around it, so most turns keep the length.
    match seed % 8 {
        0 => fuzzer_mutate(buffer, size, room),
        _ => {
            varloc_fuzz::flip_bits(&mut buffer[..size.min(room)], seed);
            size.min(room)
        }
    }
});
