//! Which symbols each function names: the call graph, with taking an address counted as a call.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Immediate, Symbol, Value};

/// For each function, once for each time that its code names a symbol.
pub fn references(functions: &[Function]) -> SecondaryMap<Symbol, Vec<Symbol>> {
    let of_function = |function: &Function| {
        let mut named = Vec::new();
        for_each_reference(function, |symbol| named.push(symbol));
        (function.symbol, named)
    };
    functions.par_iter().map(of_function).collect::<Vec<_>>().into_iter().collect()
}

fn for_each_reference(function: &Function, mut visit: impl FnMut(Symbol)) {
    let values = &function.values;
    let symbol = |value: Value| match values.as_immediate(value) {
        Some(Immediate::Symbol { symbol, .. }) => Some(symbol),
        _ => None,
    };
    function.for_each_use(|value| match values.lanes(value) {
        Some(lanes) => lanes.iter().copied().filter_map(symbol).for_each(&mut visit),
        None => symbol(value).into_iter().for_each(&mut visit),
    });
    for inst in function.insts() {
        if let Op::ThreadLocalAddress { symbol } = inst.op {
            visit(symbol);
        }
    }
    function.instruments.iter().for_each(|instrument| visit(instrument.routine));
    if let Some(table) = &function.exceptions {
        table.types.iter().flatten().copied().chain([table.personality]).for_each(visit);
    }
}
