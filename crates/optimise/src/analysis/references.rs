//! Which symbols each function names: the call graph, with taking an address counted as a call.

use cranelift_entity::SecondaryMap;

use varloc_mir::generic::Function;
use varloc_mir::ir::{Immediate, Symbol};

pub fn references(functions: &[Function]) -> SecondaryMap<Symbol, Vec<Symbol>> {
    let mut references = SecondaryMap::<Symbol, Vec<Symbol>>::new();
    for function in functions {
        let named = &mut references[function.symbol];
        function.for_each_use(|value| {
            if let Some(Immediate::Symbol { symbol, .. }) = function.values.as_immediate(value) {
                named.push(symbol);
            }
        });
        if let Some(table) = &function.exceptions {
            named.push(table.personality);
            named.extend(table.types.iter().flatten());
        }
        named.sort_unstable();
        named.dedup();
    }
    references
}
