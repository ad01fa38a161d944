//! Splits each `br_table` that has more cases than V8 accepts.
//!
//! ```text
//!                                          br_table %n -> rest, a, b
//! br_table %n -> other, a, b, c, d   =>    rest: br_table (sub %n, 2) -> other, c, d
//! ```

use crate::generic::BinaryOp;
use crate::ir::Type;
use crate::wasm::{Function, Inst, Op};

const MAX_CASES: usize = 65_520;

/// The new blocks go to the end of the layout.
pub fn split(function: &mut Function) {
    for index in 0..function.layout.len() {
        let mut block = function.layout[index];
        if function.blocks[block].edges.len() <= 1 + MAX_CASES {
            continue;
        }
        let cases = function.blocks[block].edges.drain(1..).collect::<Vec<_>>();
        for (number, part) in cases.chunks(MAX_CASES).enumerate() {
            if number > 0 {
                let rest = function.new_block();
                let Function { layout, blocks, values, .. } = function;
                let table = &blocks[block].insts[blocks[block].insts.len() - 1];
                let (from, lowered) = (table.from.moved(), values.fresh(Type::I32));
                let args = [table.arg(0), values.constant(Type::I32, MAX_CASES as u64)];
                blocks[rest].insts = vec![
                    Inst::new(Op::Binary { op: BinaryOp::Sub }, &[lowered], &args, from),
                    Inst::consuming(Op::BranchTable, &[lowered], from),
                ];
                let default = std::mem::replace(&mut blocks[block].edges[0], rest.into());
                blocks[rest].edges.push(default);
                layout.push(rest);
                block = rest;
            }
            function.blocks[block].edges.extend(part.iter().cloned());
        }
    }
}
