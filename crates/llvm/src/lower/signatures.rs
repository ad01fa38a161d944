//! Turns LLVM's parameters and results into those of a [`Signature`], which has one for each member
//! of an aggregate. Passes on MIR decide where they go.

use varloc_mir::ir::{Align, Convention, Extension, Parameter, Passing, Signature, Type};

use super::attributes::ValueAttributes;
use super::function_attributes::FunctionAttributes;
use super::layout::Layouts;
use super::prototype::Prototype;
use crate::error::{Fault, Pos, Result};
use crate::model::{self, Scalar, Shape, Ty};

/// The signature of a function itself, as opposed to one of its calls.
pub fn of_function(
    prototype: &Prototype,
    attributes: &FunctionAttributes,
    types: &Layouts,
) -> Result<Signature> {
    let &FunctionAttributes { traits, effects, .. } = attributes;
    let convention = convention(prototype.convention, types);
    let mut signature = Signature { convention, traits, effects, ..Signature::default() };
    for formal in &prototype.parameters {
        types.check_value(formal.ty, formal.pos)?;
        add_parameter(&mut signature, types, formal.ty, &formal.attributes, formal.pos)?;
    }
    signature.fixed = prototype.is_variadic.then_some(signature.params.len() as u32);
    let result = &prototype.result;
    set_result(&mut signature, types, result.ty, &result.attributes, result.pos)?;
    Ok(signature)
}

pub fn convention(convention: model::Convention, types: &Layouts) -> Convention {
    match convention {
        _ if !types.target.architecture.description().has_registers => Convention::Standard,
        model::Convention::C | model::Convention::Fast | model::Convention::Cold => {
            Convention::Standard
        }
        model::Convention::PreserveMost => Convention::PreserveMost,
        model::Convention::PreserveAll => Convention::PreserveAll,
        model::Convention::PreserveNone => Convention::PreserveNone,
        model::Convention::Vector => Convention::Vector,
    }
}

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
    add_members(&mut signature.results, types, ty, attributes.extension);
    if let Some(first) = signature.results.first_mut() {
        first.facts = attributes.facts(ty);
    }
    Ok(())
}

/// Where a variable argument starts in wasm's buffer of them.
pub fn variable_alignment(types: &Layouts, ty: Ty) -> Align {
    match ty {
        // C has always aligned these so, and LLVM corrects an old data layout that doesn't.
        Ty::Scalar(Scalar::Int(65..)) => Align::STACK,
        _ => types.layout(ty).map_or(Align::BYTE, |layout| layout.align).max(Align::of(Type::I32)),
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
    add_members(&mut signature.params, types, ty, attributes.extension);
    let members = &mut signature.params[first..];
    members.iter_mut().for_each(|member| member.offset = 0);
    let passing = match attributes.copied {
        Some((size, natural)) => {
            let align = attributes.stack_align.or(attributes.align).unwrap_or(natural);
            Passing::Copied { size, align }
        }
        None if attributes.is_result_address => Passing::ResultAddress,
        None => group(types, ty, members, attributes.stack_align).unwrap_or(Passing::Direct),
    };
    if matches!(passing, Passing::Copied { .. } | Passing::ResultAddress) && ty != Ty::POINTER {
        return Err(Fault::malformed(pos, "only a pointer can be `byval` or `sret`"));
    }
    if let Some(first) = members.first_mut() {
        (first.passing, first.facts) = (passing, attributes.facts(ty));
    }
    Ok(())
}

/// A calling convention may keep together the elements of an array that all have one type.
fn group(types: &Layouts, ty: Ty, members: &[Parameter], align: Option<Align>) -> Option<Passing> {
    let Shape::Array { .. } = types.shape(ty)? else { return None };
    let first = members.first()?.ty;
    let is_group = !matches!(first, Type::Int(65..)) && members.iter().all(|it| it.ty == first);
    // `lower-vector-abi` knows how vectors are aligned when they are passed.
    let align = align.unwrap_or(if first.is_vector() { Align::BYTE } else { Align::of(first) });
    is_group.then_some(Passing::Group { count: members.len() as u16, align })
}

#[inline]
fn add_members(members: &mut Vec<Parameter>, types: &Layouts, ty: Ty, extension: Extension) {
    let member = |(ty, offset): (Type, u64)| {
        let extension = if ty.lane().is_float() { Extension::None } else { extension };
        Parameter { extension, offset: offset as u32, ..ty.into() }
    };
    match types.member(ty) {
        Some(only) => members.push(member((only, 0))),
        None => members.extend(types.members(ty).into_iter().map(member)),
    }
}
