//! The wasm type of a function, under the C ABI of WebAssembly/tool-conventions.

use varloc_emit::ValueType;

use crate::ir::{Architecture, Parameter, Passing, Signature, Type};
use crate::legalise::legal_signature;
use crate::pass::Context;

/// Whether the caller passes, before all else, an address for the results.
///
/// A lone wide scalar is returned so even under the multivalue ABI, because the run-time library's
/// routines were built that way.
pub fn returns_in_memory(cx: &Context<'_>, signature: &Signature) -> bool {
    match signature.results[..] {
        [] => false,
        [result] => result.ty.bits() > 64,
        _ => !cx.options.multivalue,
    }
}

/// The signature of only plain scalars that `lower-calls` gives a function or a call.
pub fn lowered(cx: &Context<'_>, signature: &Signature) -> Signature {
    let is_in_memory = returns_in_memory(cx, signature);
    let pointer = |is_needed: bool| is_needed.then(|| Parameter::from(Type::I32));
    let fixed = signature.fixed.map_or(signature.params.len(), |fixed| fixed as usize);
    let own = signature.params[..fixed]
        .iter()
        .map(|&param| Parameter { passing: Passing::Direct, ..param });
    Signature {
        params: pointer(is_in_memory)
            .into_iter()
            .chain(own)
            .chain(pointer(signature.fixed.is_some()))
            .collect(),
        results: if is_in_memory { Vec::new() } else { signature.results.clone() },
        fixed: None,
    }
}

/// The signature, of wasm's own types, that a function declared with `signature` ends up with.
pub fn legal(cx: &Context<'_>, signature: &Signature) -> Signature {
    legal_signature(lowered(cx, signature), Architecture::Wasm32)
}

pub fn wasm_type(cx: &Context<'_>, signature: &Signature) -> varloc_emit::Signature {
    let Signature { params, results, .. } = legal(cx, signature);
    let types = |list: Vec<Parameter>| -> Vec<ValueType> {
        list.iter().map(|param| param.ty.into()).collect()
    };
    varloc_emit::Signature { parameters: types(params), results: types(results) }
}
