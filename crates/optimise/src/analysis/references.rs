//! Which symbols each function names: the call graph, with taking an address counted as a call.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Immediate, Symbol, Value, Values};

/// For each function, once for each time that its code names a symbol.
pub fn references(functions: &[Function]) -> SecondaryMap<Symbol, Vec<Symbol>> {
    let of_function = |function: &Function| {
        let mut named = Vec::new();
        for_each_reference(function, |symbol| named.push(symbol));
        (function.symbol, named)
    };
    functions.par_iter().map(of_function).collect::<Vec<_>>().into_iter().collect()
}

/// The symbols whose addresses a value is, or has in its lanes.
pub fn symbols_in(values: &Values, value: Value) -> impl Iterator<Item = Symbol> {
    let value = values.resolve(value);
    let lanes = values.lanes(value).unwrap_or_default().iter().copied();
    lanes.chain([value]).filter_map(|part| match values.as_immediate(part)? {
        Immediate::Symbol { symbol, .. } => Some(symbol),
        _ => None,
    })
}

pub fn for_each_reference(function: &Function, mut visit: impl FnMut(Symbol)) {
    let mut visit_value = |value| symbols_in(&function.values, value).for_each(&mut visit);
    let mut thread_locals = Vec::new();
    for block in function.layout.iter().map(|&block| &function.blocks[block]) {
        for inst in &block.insts {
            inst.arg_values().for_each(&mut visit_value);
            if let Op::ThreadLocalAddress { symbol } = inst.op {
                thread_locals.push(symbol);
            }
        }
        block.edges.iter().for_each(|edge| edge.args.iter().copied().for_each(&mut visit_value));
    }
    thread_locals.into_iter().for_each(&mut visit);
    function.instruments.iter().for_each(|instrument| visit(instrument.routine));
    if let Some(table) = &function.exceptions {
        table.types.iter().flatten().copied().chain([table.personality]).for_each(visit);
    }
}
