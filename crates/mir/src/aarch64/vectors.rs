//! How AArch64 passes vectors and `f16`s. AAPCS64 only has vectors of 8 and 16 bytes, so for the
//! others this does what llc does.

use super::convention::{ARGUMENT_REGISTERS, Locations};
use crate::ir::{Architecture, Parameter, Signature, Type};
use crate::legalise::legal_signature;
use crate::legalise::vectors::{Packing, VariableArguments, VectorAbi};
use crate::pass::Options;

pub const ABI: VectorAbi = VectorAbi {
    packing,
    float_registers: ARGUMENT_REGISTERS as usize,
    variable_arguments: VariableArguments::LikeFixed,
    returns_directly,
};

/// llc adds lanes up to a power of two, and then widens integer lanes up to 64 bits in all. If added
/// lanes, or lanes of an odd width, don't make one register, each lane goes on its own.
fn packing(ty: Type) -> Option<Packing> {
    let (lane, lanes) = (ty.lane(), ty.lanes() as u32);
    let slots = lanes.next_power_of_two();
    let natural = lane.bits().next_power_of_two().max(8);
    let fills_registers = match natural == lane.bits() {
        true => lanes.is_power_of_two() || matches!(slots * natural, 64 | 128),
        false => lanes > 1 && lanes.is_power_of_two() && slots * natural <= 128,
    };
    if !ty.is_vector() || natural > 64 || !fills_registers {
        return match lane {
            Type::F16 => Some(Packing { lane_bits: 32, register: Type::F32 }),
            // One lane of 64 bits is a vector in its own right.
            Type::I64 if ty.is_vector() => Some(Packing { lane_bits: 64, register: Type::F64 }),
            _ => None,
        };
    }
    let is_widened = lanes > 1 && !lane.is_float();
    let lane_bits = if is_widened { natural.max(64 / slots) } else { natural };
    let register = if slots * lane_bits <= 64 { Type::F64 } else { Type::F128 };
    Some(Packing { lane_bits, register })
}

fn returns_directly(_: &Options, results: &[Parameter]) -> bool {
    let signature = Signature { results: results.into(), ..Signature::default() };
    Locations::of_results(&legal_signature(signature, Architecture::Aarch64).results).is_ok()
}
