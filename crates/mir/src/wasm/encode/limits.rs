//! What V8 and wasmtime accept of one function. Locals are counted where they are given out.

use varloc_emit::{Reference, WasmField};

use crate::wasm::Function;
use crate::{Error, Result};

const MAX_BYTES: usize = 7_654_321;
const MAX_PARAMETERS: usize = 1000;
const MAX_RESULTS: usize = 1000;

pub fn check(function: &Function, code: &varloc_emit::Function) -> Result<()> {
    require(code.code.len(), MAX_BYTES, "bytes of wasm code")?;
    require(function.signature.params.len(), MAX_PARAMETERS, "wasm parameters")?;
    require(function.signature.results.len(), MAX_RESULTS, "wasm results")?;
    for relocation in &code.relocations {
        if let Reference::Wasm(WasmField::Callee(_, call) | WasmField::Type(call)) =
            &relocation.reference
        {
            require(call.parameters.len(), MAX_PARAMETERS, "wasm arguments in one call")?;
            require(call.results.len(), MAX_RESULTS, "wasm results of one call")?;
        }
    }
    Ok(())
}

fn require(count: usize, most: usize, what: &str) -> Result<()> {
    match count <= most {
        true => Ok(()),
        false => Err(Error::limit(format!("{count} {what}, where engines allow {most}"))),
    }
}
