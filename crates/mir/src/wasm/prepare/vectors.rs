//! Which vectors wasm has, and how it passes them.

use crate::Result;
use crate::generic::{Function, Op};
use crate::ir::{Feature, Module, Parameter, Type};
use crate::legalise::vectors::{self, Packing, VariableArguments, VectorAbi, VectorUnit};
use crate::pass::{Context, Options};
use crate::wasm::select::simd_operation;
use crate::wasm::simd::V128;

/// Without SIMD128, each lane is passed on its own.
pub fn abi(module: &Module) -> VectorAbi {
    VectorAbi {
        packing: if module.has_feature(Feature::Simd128) { packing } else { |_| None },
        float_registers: usize::MAX,
        variable_arguments: VariableArguments::InBuffer,
        returns_directly: |options: &Options, results: &[Parameter]| {
            options.multivalue || results.len() <= 1
        },
    }
}

/// The C ABI only has vectors of 16 bytes, so for the others this does what llc does. It adds lanes
/// up to a power of two, and widens lanes of an odd width until they fill one `v128`.
fn packing(ty: Type) -> Option<Packing> {
    let (lane, lanes) = (ty.lane(), ty.lanes() as u32);
    let lane_bits = if matches!(lane, Type::Int(8 | 16 | 32 | 64) | Type::F32 | Type::F64) {
        let fits = lanes.is_power_of_two() || lanes.next_power_of_two() * lane.bits() == 128;
        fits.then_some(lane.bits())
    } else {
        let fits = matches!(lanes, 2 | 4 | 8 | 16) && ty.bits() < 128 && !lane.is_float();
        fits.then_some(128 / lanes)
    };
    Some(Packing { lane_bits: lane_bits.filter(|_| ty.is_vector())?, register: V128 })
}

pub fn split(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    vectors::split(cx, function, cx.module.has_feature(Feature::Simd128).then_some(&Simd128))
}

struct Simd128;

impl VectorUnit for Simd128 {
    fn narrowest(&self) -> u32 {
        128
    }

    fn has(&self, op: Op, from: Type, to: Type) -> bool {
        op == Op::Select || simd_operation(op, from, to).is_some()
    }
}
