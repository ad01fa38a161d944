//! The wasm type of a function, under the C ABI of WebAssembly/tool-conventions.

use super::simd;
use crate::ir::{Architecture, Parameter, Signature, Type};
use crate::legalise::registers;
use crate::pass::Context;

/// Whether the caller passes, before all else, an address for the results.
///
/// A lone wide scalar is returned so even under the multivalue ABI, because the run-time library's
/// routines were built that way.
pub fn returns_in_memory(cx: &Context<'_>, signature: &Signature) -> bool {
    match signature.results[..] {
        [] => false,
        [result] => result.ty.bits() > 64 && !result.ty.is_vector(),
        _ => !cx.options.multivalue,
    }
}

/// The signature of only plain scalars that `lower-calls` gives a function or a call.
pub fn lowered(cx: &Context<'_>, signature: &Signature) -> Signature {
    let (params, results) = (parameters(cx, signature).collect(), results(cx, signature).into());
    Signature { params, results, ..Signature::default() }
}

/// The types of the parameters that a function declared with `signature` ends up with.
pub fn parameter_types<'a>(
    cx: &Context<'_>,
    signature: &'a Signature,
) -> impl Iterator<Item = Type> + use<'a> {
    legal(parameters(cx, signature))
}

/// The same for its results.
pub fn result_types<'a>(
    cx: &Context<'_>,
    signature: &'a Signature,
) -> impl Iterator<Item = Type> + use<'a> {
    legal(results(cx, signature).iter().copied())
}

/// Whether a function declared with `signature` takes and returns just these types.
pub fn matches(
    cx: &Context<'_>,
    signature: &Signature,
    args: impl Iterator<Item = Type>,
    results: impl Iterator<Item = Type>,
) -> bool {
    args.eq(parameter_types(cx, signature)) && results.eq(result_types(cx, signature))
}

pub fn wasm_type(cx: &Context<'_>, signature: &Signature) -> varloc_emit::Signature {
    varloc_emit::Signature {
        parameters: parameter_types(cx, signature).map(Into::into).collect(),
        results: result_types(cx, signature).map(Into::into).collect(),
    }
}

fn parameters<'a>(
    cx: &Context<'_>,
    signature: &'a Signature,
) -> impl Iterator<Item = Parameter> + use<'a> {
    let pointer = |is_needed: bool| is_needed.then(|| Parameter::from(Type::I32)).into_iter();
    let fixed = signature.fixed.map_or(signature.params.len(), |fixed| fixed as usize);
    let own = signature.params[..fixed].iter();
    pointer(returns_in_memory(cx, signature))
        .chain(own.map(|&param| Parameter { extension: param.extension, ..param.ty.into() }))
        .chain(pointer(signature.fixed.is_some()))
}

fn results<'a>(cx: &Context<'_>, signature: &'a Signature) -> &'a [Parameter] {
    if returns_in_memory(cx, signature) { &[] } else { &signature.results }
}

fn legal(scalars: impl Iterator<Item = Parameter>) -> impl Iterator<Item = Type> {
    scalars.flat_map(|scalar| {
        let (ty, count) = registers(scalar.ty, Architecture::Wasm32);
        std::iter::repeat_n(simd::selected(ty), count as usize)
    })
}
