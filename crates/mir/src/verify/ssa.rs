//! Static single assignment: each value has one definition, which dominates its uses.
//!
//! Records are exempt. One may name a value that is computed later, or never.

use cranelift_entity::SecondaryMap;

use super::{Fault, Spot};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, Opcode, Operand, Value};

pub fn verify<Op: Opcode>(function: &Function<Op>) -> Result<(), Fault> {
    let definitions = definitions(function)?;
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    for &id in cfg.order() {
        let block = &function.blocks[id];
        let args = block.insts.iter().enumerate().flat_map(|(index, inst)| {
            inst.args().iter().filter_map(move |arg| Some((index, arg.name()?)))
        });
        let last = block.insts.len() - 1;
        let passed = block.edges.iter().flat_map(|edge| &edge.args).map(|&arg| (last, arg));
        for (index, value) in args.chain(passed) {
            Spot::Inst(id, index).check(|| {
                let Some((home, first_user)) = definitions[value] else {
                    require!(function.values.is_immediate(value), "an argument has no definition");
                    return Ok(());
                };
                let dominates = match home == id {
                    true => first_user <= index,
                    false => dominators.dominates(home, id),
                };
                require!(dominates, "an argument is not defined on every path to here");
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// Each value's block, and the index of the first instruction there that may use it.
type Definitions = SecondaryMap<Value, Option<(Block, usize)>>;

fn definitions<Op: Opcode>(function: &Function<Op>) -> Result<Definitions, Fault> {
    let mut definitions = Definitions::with_capacity(function.values.count());
    for &id in &function.layout {
        let mut define = |operands: &[Operand], home| {
            for value in operands.iter().filter_map(|operand| operand.name()) {
                let earlier = definitions[value].replace(home);
                require!(earlier.is_none(), "a value is defined for the second time");
            }
            Ok(())
        };
        let block = &function.blocks[id];
        Spot::Block(id).check(|| define(&block.params, (id, 0)))?;
        for (index, inst) in block.insts.iter().enumerate() {
            // The results of an `invoke` exist only once it has returned.
            let returned = block.successors().next().filter(|_| inst.op.is_terminator());
            let home = returned.map_or((id, index + 1), |next| (next, 0));
            Spot::Inst(id, index).check(|| define(inst.results(), home))?;
        }
    }
    Ok(definitions)
}
