//! How wasm without SIMD passes vectors: lane by lane.

use crate::legalise::vectors::{VariableArguments, VectorAbi};

pub const ABI: VectorAbi = VectorAbi {
    packing: |_| None,
    float_registers: usize::MAX,
    variable_arguments: VariableArguments::InBuffer,
    returns_directly: |options, results| options.multivalue || results.len() <= 1,
};
