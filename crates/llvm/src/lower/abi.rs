//! Turns LLVM's parameters and results into the scalars of a [`Signature`].

use varloc_mir::ir::{Align, Architecture, Extension, Parameter, Passing, Signature, Type};

use super::attributes::ValueAttributes;
use super::layout::{Layouts, scalar_type};
use super::prototype::Prototype;
use crate::error::{Fault, Pos, Result};
use crate::model::{Class, Scalar, Shape, Ty};

/// How a vector or a `half` travels in AArch64's vector registers.
#[derive(Clone, Copy)]
pub struct Packing {
    /// The room that each lane takes, which may be more than it needs.
    pub lane_bits: u32,
    /// `F32`, `F64` or `F128`.
    pub register: Type,
}

impl Packing {
    /// None where each lane is passed as a scalar. This follows LLVM's legalising of vector types:
    /// it adds lanes up to a power of two, then widens integer lanes up to 64 bits in all. If added
    /// lanes, or lanes of an odd width, don't make one register, each lane goes on its own.
    pub fn of(ty: Ty, architecture: Architecture) -> Option<Packing> {
        let lane = ty.lane().filter(|_| architecture == Architecture::Aarch64)?;
        let (is_half, bits) = (lane == Scalar::Half, scalar_type(lane, architecture).bits());
        let lone_half = is_half.then_some(Packing { lane_bits: 32, register: Type::F32 });
        let Ty::Vector(_, lanes) = ty else { return lone_half };
        let slots = u32::from(lanes).next_power_of_two();
        let natural = bits.next_power_of_two().max(8);
        let has_registers = match natural == bits {
            true => lanes.is_power_of_two() || matches!(slots * natural, 64 | 128),
            false => lanes > 1 && lanes.is_power_of_two() && slots * natural <= 128,
        };
        if natural > 64 || !has_registers {
            // One lane of 64 bits is a vector in its own right.
            let lone_word = Packing { lane_bits: 64, register: Type::F64 };
            return lone_half
                .or((scalar_type(lane, architecture) == Type::I64).then_some(lone_word));
        }
        let is_widened = lanes > 1 && lane.class() == Class::Integer;
        let lane_bits = if is_widened { natural.max(64 / slots) } else { natural };
        let register = if slots * lane_bits <= 64 { Type::F64 } else { Type::F128 };
        Some(Packing { lane_bits, register })
    }

    /// How many registers a `ty` takes.
    pub fn registers(self, ty: Ty) -> usize {
        ty.lanes().div_ceil((self.register.bits() / self.lane_bits) as usize)
    }
}

/// Whether `ty` is a scalar that every target passes as it is.
#[inline]
pub fn is_plain(ty: Ty) -> bool {
    matches!(ty, Ty::Scalar(scalar) if scalar != Scalar::Half)
}

/// Halves take a register each, but on the stack they would lie closer than a signature can say.
fn check_halves(types: &Layouts, ty: Ty, all: &[Parameter], pos: Pos) -> Result<()> {
    let is_lone = |member| {
        Packing::of(member, types.target.architecture).is_some_and(|it| it.register == Type::F32)
    };
    let has_halves = !matches!(ty, Ty::Scalar(_))
        && types.members(ty).iter().any(|&(member, _)| is_lone(member));
    if has_halves && all.iter().filter(|scalar| scalar.ty.is_float()).count() > 8 {
        return Err(Fault::unsupported(
            pos,
            "more of `half` in one value than the registers can hold",
        ));
    }
    Ok(())
}

/// The signature of a function itself, as opposed to one of its calls.
pub fn signature(prototype: &Prototype, types: &Layouts) -> Result<Signature> {
    let mut signature = Signature::default();
    for formal in &prototype.parameters {
        types.check_value(formal.ty, formal.pos)?;
        add_parameter(&mut signature, types, formal.ty, &formal.attributes, formal.pos)?;
    }
    signature.fixed = prototype.is_variadic.then_some(signature.params.len() as u32);
    let result = &prototype.result;
    set_result(&mut signature, types, result.ty, &result.attributes, result.pos)?;
    Ok(signature)
}

/// Call this after the parameters have been added.
pub fn set_result(
    signature: &mut Signature,
    types: &Layouts,
    ty: Ty,
    attributes: &ValueAttributes,
    pos: Pos,
) -> Result<()> {
    if ty == Ty::Void {
        return Ok(());
    }
    types.check_value(ty, pos)?;
    if is_demoted(types, ty) {
        let pointer = Type::pointer(types.target.architecture);
        signature.params.insert(0, Parameter { passing: Passing::ResultAddress, ..pointer.into() });
        signature.fixed = signature.fixed.map(|fixed| fixed + 1);
    } else {
        add_scalars(&mut signature.results, types, ty, attributes.extension);
    }
    Ok(())
}

/// Whether a result of this type becomes a first parameter, which points to where it is stored.
///
/// A target does that by itself for most results that it cannot return directly. But it stores one
/// scalar after another, and LLVM packs lanes that are not whole bytes, or that travel widened.
#[inline]
pub fn is_demoted(types: &Layouts, ty: Ty) -> bool {
    if matches!(ty, Ty::Void | Ty::Scalar(_))
        || !types.members(ty).iter().any(|&(member, _)| is_spread_out(types, member))
    {
        return false;
    }
    let mut results = Vec::new();
    add_scalars(&mut results, types, ty, Extension::None);
    let (floats, words) =
        results.iter().fold((0, 0), |(floats, words): (u32, u32), result| match result.ty {
            Type::Int(bits @ 65..) => {
                (floats, words.next_multiple_of(2) + u32::from(bits).div_ceil(64))
            }
            Type::Int(_) => (floats, words + 1),
            _ => (floats + 1, words),
        });
    match types.target.architecture.description().has_registers {
        false => results.len() > 1 && !types.target.has_multivalue,
        true => floats.max(words) > 8,
    }
}

/// Where a variable argument starts in wasm's buffer of them.
pub fn variable_alignment(types: &Layouts, ty: Ty) -> Align {
    match ty {
        // C has always aligned these so, and LLVM corrects an old data layout that doesn't.
        Ty::Scalar(Scalar::Int(65..)) => Align::STACK,
        _ => types.layout(ty).map_or(Align::BYTE, |layout| layout.align).max(Align::of(Type::I32)),
    }
}

/// Fails if `ty` would be passed as a `v128`, since the module has wasm's SIMD.
pub fn check_without_simd(types: &Layouts, ty: Ty, pos: Pos) -> Result<()> {
    if ty == Ty::Void || !types.members(ty).iter().any(|(it, _)| matches!(it, Ty::Vector(..))) {
        return Ok(());
    }
    let construct = format!("passing {} under `simd128` (clang's -msimd128)", types.shown(ty));
    Err(Fault::unsupported(pos, construct))
}

/// Whether the scalars that pass a vector or a `half` take more room than it does in memory.
fn is_spread_out(types: &Layouts, member: Ty) -> bool {
    let (Some(lane), Some(layout)) = (types.lane(member), types.layout(member)) else {
        return false;
    };
    match Packing::of(member, types.target.architecture) {
        Some(packing) => {
            let bytes = packing.registers(member) as u64 * u64::from(packing.register.bytes());
            packing.lane_bits != lane.bits() || bytes > layout.size
        }
        None => member.lanes() > 1 && !lane.bits().is_multiple_of(8),
    }
}

pub fn add_parameter(
    signature: &mut Signature,
    types: &Layouts,
    ty: Ty,
    attributes: &ValueAttributes,
    pos: Pos,
) -> Result<()> {
    let first = signature.params.len();
    add_scalars(&mut signature.params, types, ty, attributes.extension);
    let scalars = &mut signature.params[first..];
    scalars.iter_mut().for_each(|scalar| scalar.offset = 0);
    let passing = match attributes.copied {
        Some((size, natural)) => {
            let align = attributes.stack_align.or(attributes.align).unwrap_or(natural);
            Passing::Copied { size, align }
        }
        None if attributes.is_result_address => Passing::ResultAddress,
        None => group(types, ty, scalars, attributes.stack_align).unwrap_or(Passing::Direct),
    };
    if matches!(passing, Passing::Copied { .. } | Passing::ResultAddress) && ty != Ty::POINTER {
        return Err(Fault::malformed(pos, "only a pointer can be `byval` or `sret`"));
    }
    if let Some(first) = scalars.first_mut() {
        first.passing = passing;
    }
    check_halves(types, ty, &signature.params, pos)
}

/// AArch64 keeps together the elements of an array that all have one type.
fn group(types: &Layouts, ty: Ty, scalars: &[Parameter], align: Option<Align>) -> Option<Passing> {
    let Shape::Array { .. } = types.shape(ty)? else { return None };
    let first = scalars.first()?.ty;
    let is_group = types.target.architecture == Architecture::Aarch64
        && !matches!(first, Type::Int(65..))
        && scalars.iter().all(|scalar| scalar.ty == first);
    let align = align.unwrap_or(Align::of(first));
    is_group.then_some(Passing::Group { count: scalars.len() as u16, align })
}

fn add_scalars(scalars: &mut Vec<Parameter>, types: &Layouts, ty: Ty, extension: Extension) {
    let scalar = |ty: Type, offset| {
        let extension = if ty.is_float() { Extension::None } else { extension };
        Parameter { extension, offset, ..ty.into() }
    };
    if let Some(plain) = types.lane(ty).filter(|_| is_plain(ty)) {
        return scalars.push(scalar(plain, 0));
    }
    for (member, offset) in types.members(ty) {
        let (ty, count) = match (Packing::of(member, types.target.architecture), types.lane(member))
        {
            (Some(packing), _) => (packing.register, packing.registers(member)),
            (None, Some(lane)) => (lane, member.lanes()),
            (None, None) => continue,
        };
        let offsets = (offset as u32..).step_by(ty.bytes() as usize).take(count);
        scalars.extend(offsets.map(|offset| scalar(ty, offset)));
    }
}
