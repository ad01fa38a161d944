//! `leave-ssa`: copies each edge's arguments to those locals of its target's parameters that do not
//! hold them already. The parameters and arguments stay, as names for value tracking.
//!
//! All of an edge's copies are one instruction, which goes through the operand stack and so can swap
//! locals with no spare one. A branch's edge gets a block of its own only if it has copies. That of a
//! call gets a pad, which makes them and throws again, so they cost nothing unless it throws.
//!
//! ```text
//! br_if %c -> a(%x), b         br_if %c -> e, b
//!                        =>    e: %x@local2 = copy %x@local5
//! a(%p@local2): ...               br -> a(%x)
//! ```

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::fresh::FreshLocals;
use super::push_immediate;
use crate::Result;
use crate::ir::{Block, Operand, Place, Provenance, Type, Value};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut places = function.value_map();
    for block in function.layout.iter().map(|&block| &function.blocks[block]) {
        let mut note = |defined: &Operand| places[defined.value] = defined.place;
        block.params.iter().for_each(&mut note);
        block.insts.iter().for_each(|inst| inst.results().iter().for_each(&mut note));
    }
    let mut copies = Vec::new();
    // All the new pads share one local for their exceptions.
    let mut relayed = None;
    let mut layout = Vec::with_capacity(function.layout.len());
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        layout.push(block);
        for edge in 0..function.blocks[block].edges.len() {
            if !function.blocks[block].edges[edge].args.is_empty() {
                add_copies(function, &places, block, edge, &mut copies);
            }
            if copies.is_empty() {
                continue;
            }
            cx.count("edges with copies", 1);
            let home = match is_unconditional(function, block) {
                true => block,
                false => function.split_edge(block, edge),
            };
            if home != block {
                layout.push(home);
                if function.blocks[block].unwind_edge() == Some(edge) {
                    function.blocks[home].insts = relay(cx, function, home, &mut relayed)?;
                }
            }
            let insts = &mut function.blocks[home].insts;
            copies.extend(insts.pop());
            insts.append(&mut copies);
        }
    }
    function.layout = layout;
    function.bypass_forwarding_blocks();
    Ok(())
}

/// Whether the block's only edge is sure to be taken, and copies cannot disturb its terminator.
fn is_unconditional(function: &Function, block: Block) -> bool {
    let block = &function.blocks[block];
    match block.insts.last().map(|last| last.op) {
        Some(Op::Rethrow { .. }) => {
            block.edges[0].args.iter().all(|&arg| function.values.ty(arg) != Type::Exception)
        }
        op => matches!(op, Some(Op::Jump)),
    }
}

/// The code of a pad that only passes its exception on, through `local`.
fn relay(
    cx: &Context<'_>,
    function: &mut Function,
    pad: Block,
    local: &mut Option<Place>,
) -> Result<Vec<Inst>> {
    let from = Provenance::default();
    if cx.options.legacy_exceptions {
        return Ok(vec![
            Inst::bare(Op::Catch, from),
            Inst::bare(Op::Rethrow { caught: Some(pad) }, from),
        ]);
    }
    if local.is_none() {
        *local = Some(FreshLocals::new(function).take(Type::Exception)?);
    }
    let exception = Operand { value: function.values.fresh(Type::Exception), place: *local };
    Ok(vec![
        Inst::new(Op::Catch, &[exception], &[] as &[Value], from),
        Inst::consuming(Op::Rethrow { caught: None }, &[exception], from),
    ])
}

fn add_copies(
    function: &mut Function,
    places: &SecondaryMap<Value, Option<Place>>,
    block: Block,
    edge: usize,
    insts: &mut Vec<Inst>,
) {
    let edge = &function.blocks[block].edges[edge];
    let (mut sources, mut targets) =
        (SmallVec::<[Operand; 4]>::new(), SmallVec::<[Operand; 4]>::new());
    for (&arg, param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
        let is_undefined = function.values.is_undefined(arg);
        if is_undefined || param.place.is_none() || param.place == places[arg] {
            continue;
        }
        let push = push_immediate(&mut function.values, arg, sources.len() as u32);
        let source = match &push {
            Some(push) => push.results()[0],
            None => Operand { value: arg, place: places[arg] },
        };
        sources.push(source);
        targets.push(Operand { place: param.place, ..source });
        insts.extend(push);
    }
    if !sources.is_empty() {
        insts.push(Inst::new(Op::Copy, &targets, &sources, Provenance::default()));
    }
}
