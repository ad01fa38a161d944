//! Calls of functions that have the attribute `error` or `warning`.
//!
//! Programs use these to assert that the optimiser removes a call. So they are looked for once the
//! module stage is over, and only one that can still be reached counts.

use cranelift_entity::EntitySet;

use crate::generic::{Function, Inst, Op};
use crate::ir::{Block, Definition, FunctionSymbol, Immediate, Module, Symbol};
use crate::{Error, Result};

/// Whether any function of `module` has either attribute.
pub fn may_complain(module: &Module) -> bool {
    module.symbols.iter().any(|(_, data)| {
        matches!(&data.definition, Definition::Function(function)
            if function.call_error.is_some() || function.call_warning.is_some())
    })
}

/// Fails with the first error, or else gives the warnings.
pub fn complaints(module: &Module, function: &Function) -> Result<Vec<String>> {
    let is_live = live_blocks(function);
    let blocks = function.layout.iter().filter(|&&block| is_live.contains(block));
    let mut warnings = Vec::new();
    for inst in blocks.flat_map(|&block| &function.blocks[block].insts) {
        let Some((symbol, callee)) = callee(module, function, inst) else { continue };
        let message = |attribute: &str, text: &str| {
            let place = inst.from.site.expand().and_then(|site| module.source_line(site));
            let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
            let name = &module.symbols[symbol].name;
            format!("call of `{name}`{place}, which has the attribute `{attribute}`: {text}")
        };
        if let Some(text) = &callee.call_error {
            return Err(Error::invalid(message("error", text)));
        }
        if let Some(text) = &callee.call_warning {
            let caller = &module.symbols[function.symbol].name;
            warnings.push(format!("{} (in function `{caller}`)", message("warning", text)));
        }
    }
    Ok(warnings)
}

fn callee<'m>(
    module: &'m Module,
    function: &Function,
    inst: &Inst,
) -> Option<(Symbol, &'m FunctionSymbol)> {
    if let Op::Call { .. } = inst.op
        && let Some(Immediate::Symbol { symbol, .. }) = function.values.as_immediate(inst.arg(0))
        && let Definition::Function(callee) = &module.symbols[symbol].definition
    {
        return Some((symbol, callee));
    }
    None
}

/// Without an optimiser, `__builtin_object_size` and its like leave branches on constants.
fn live_blocks(function: &Function) -> EntitySet<Block> {
    let (mut is_live, mut pending) = (EntitySet::new(), vec![function.entry()]);
    while let Some(block) = pending.pop() {
        if !is_live.insert(block) {
            continue;
        }
        let block = &function.blocks[block];
        let branch = block.insts.last().filter(|last| last.op == Op::Branch);
        match branch.and_then(|branch| function.values.as_constant(branch.arg(0))) {
            Some(truth) => pending.push(block.edges[usize::from(truth == 0)].target),
            None => pending.extend(block.successors()),
        }
    }
    is_live
}
