//! Tells the passes of MIR's `prepare` what they need to know of a function.

use rustc_hash::FxHashSet;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Attribute, Content, Instrument, InstrumentPoint, Symbols, Traits};
use varloc_mir::prepare::can_instrument_with;
use varloc_source::{Program, ScopeId, ScopeKind};

use super::Context;
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::function_attributes::FunctionAttributes;
use crate::model::{Shape, Ty, Types};

/// The least size of a buffer that `ssp` protects, unless the function names another.
pub const BUFFER_BYTES: u64 = 8;

/// The symbol that the value of an attribute names.
pub fn routine_name(value: &str) -> &str {
    // That byte tells LLVM not to mangle the name.
    value.trim_start_matches('\x01')
}

/// The calls that a function's attributes ask for. Each routine gets a symbol.
pub fn instruments(
    attributes: &FunctionAttributes,
    symbols: &mut Symbols,
    pos: Pos,
) -> Result<Vec<Instrument>> {
    let wanted = [
        (InstrumentPoint::EntryAfterInlining, &attributes.on_entry_inlined),
        (InstrumentPoint::Entry, &attributes.on_entry),
        (InstrumentPoint::Exit, &attributes.on_exit),
        (InstrumentPoint::ExitAfterInlining, &attributes.on_exit_inlined),
    ];
    let mut instruments = Vec::new();
    // A call would destroy the registers that a naked function's assembly expects.
    for (point, value) in wanted.into_iter().filter(|_| !attributes.is_naked) {
        let Some(name) = value.as_deref().filter(|it| !it.is_empty()).map(routine_name) else {
            continue;
        };
        if !can_instrument_with(name) {
            let construct = format!("instrumenting with {}", quoted(name.as_bytes()));
            return Err(Fault::unsupported(pos, construct));
        }
        instruments.push(Instrument { point, routine: symbols.intern(name) });
    }
    Ok(instruments)
}

/// What a slot for `count` objects of type `ty` holds, by the rules of LLVM's stack protector.
pub fn content(types: &Types, ty: Ty, count: u64, buffer_bytes: u64) -> Content {
    let mut content = match (ty, count) {
        (Ty::Scalar(_), 1) => return Content::Scalar,
        (_, 1) => Content::Other,
        _ if count >= buffer_bytes => return Content::Buffer,
        _ => Content::Array,
    };
    let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
    while let Some(ty) = pending.pop() {
        match types.shape(ty) {
            Some(&Shape::Array { element: Ty::I8, count }) if count >= buffer_bytes => {
                return Content::Buffer;
            }
            Some(Shape::Array { .. }) => content = Content::Array,
            Some(Shape::Struct { fields, .. }) if seen.insert(ty) => pending.extend(fields),
            _ => {}
        }
    }
    content
}

/// Asks for `hide-stale-memory`, if LLVM's optimiser may have deleted some of the function's stores.
pub fn note_stale_memory(function: &mut Function, source: &Program, context: &Context) {
    let unit = function.subprogram.and_then(|subprogram| optimised_unit(source, subprogram));
    // `clang -Og`, which is known by its `llvm.fake.use`, does not delete dead stores.
    if !context.options.is_unoptimised
        && !function.signature.traits.contains(Traits::NO_OPTIMISING)
        && unit.is_some_and(|unit| !context.unoptimised_units.contains(unit))
        && !function.insts().any(|inst| inst.op == Op::Keep)
    {
        function.add_attribute(Attribute::MayLackStores);
    }
}

/// The compile unit of a function, if it claims to be optimised.
pub fn optimised_unit(source: &Program, subprogram: ScopeId) -> Option<ScopeId> {
    let ScopeKind::Subprogram(subprogram) = &source.scopes[subprogram].kind else { return None };
    let claims = |&unit: &ScopeId| matches!(&source.scopes[unit].kind, ScopeKind::Unit(unit) if unit.is_optimised);
    subprogram.unit.filter(claims)
}
