//! `leave-ssa`: copies each edge's arguments to those locals of its target's parameters that do not
//! hold them already. The parameters and arguments stay, as names for value tracking.
//!
//! All of an edge's copies are one instruction, which goes through the operand stack and so can swap
//! locals with no spare one. A branch's edge gets a block of its own only if it has copies.
//!
//! ```text
//! br_if %c -> a(%x), b         br_if %c -> e, b
//!                        =>    e: %x@local2 = copy %x@local5
//! a(%p@local2): ...               br -> a(%x)
//! ```

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::push_immediate;
use crate::Result;
use crate::ir::{Block, Immediate, Operand, Place, Provenance, Value};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut places = SecondaryMap::with_capacity(function.values.count());
    for block in function.layout.iter().map(|&block| &function.blocks[block]) {
        for defined in block.params.iter().chain(block.insts.iter().flat_map(Inst::results)) {
            places[defined.value] = defined.place;
        }
    }
    for block in std::mem::take(&mut function.layout) {
        function.layout.push(block);
        for edge in 0..function.blocks[block].edges.len() {
            let copies = copies(function, &places, block, edge);
            if copies.is_empty() {
                continue;
            }
            cx.count("edges with copies", 1);
            let is_jump =
                function.blocks[block].insts.last().is_some_and(|inst| inst.op == Op::Jump);
            let home = if is_jump { block } else { function.split_edge(block, edge) };
            function.layout.extend((!is_jump).then_some(home));
            let insts = &mut function.blocks[home].insts;
            insts.splice(insts.len() - 1..insts.len() - 1, copies);
        }
    }
    function.bypass_forwarding_blocks();
    Ok(())
}

fn copies(
    function: &mut Function,
    places: &SecondaryMap<Value, Option<Place>>,
    block: Block,
    edge: usize,
) -> Vec<Inst> {
    let edge = &function.blocks[block].edges[edge];
    let mut insts = Vec::new();
    let (mut sources, mut targets) =
        (SmallVec::<[Operand; 4]>::new(), SmallVec::<[Operand; 4]>::new());
    for (&arg, param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
        let is_undefined = function.values.as_immediate(arg) == Some(Immediate::Undefined);
        if is_undefined || param.place.is_none() || param.place == places[arg] {
            continue;
        }
        let push = push_immediate(&mut function.values, arg, sources.len() as u32);
        sources.push(
            push.as_ref()
                .map_or(Operand { value: arg, place: places[arg] }, |push| push.results()[0]),
        );
        targets.push(Operand { value: sources[sources.len() - 1].value, place: param.place });
        insts.extend(push);
    }
    if !sources.is_empty() {
        insts.push(Inst::new(Op::Copy, &targets, &sources, Provenance::default()));
    }
    insts
}
