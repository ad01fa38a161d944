//! Puts a copy of a callee's blocks in the place of one call.

use cranelift_entity::{EntityRef, EntitySet};
use smallvec::SmallVec;
use varloc_mir::generic::{Boundary, Builder, CallKind, Function, Inst, Op};
use varloc_mir::ir::{
    Align, Attribute, Block, Edge, Immediate, Opcode, Passing, Slot, Traits, Value,
};
use varloc_mir::prepare::{PROTECTORS, is_protected};

use super::exceptions::{self, Pads};
use super::sites::Sites;
use crate::edit::Importer;
use crate::pass::Context;

/// The requests that go with a function's code, wherever it is inlined.
const CONTAGIOUS: [Attribute; 2] = [Attribute::HasAtomics, Attribute::NoJumpTables];

/// Gives the block where the caller goes on. Replacements are left to be applied.
pub fn inline(
    cx: &Context<'_>,
    caller: &mut Function,
    (block, index): (Block, usize),
    callee: &Function,
    sites: &Sites<'_>,
    pads: &mut Pads,
) -> Block {
    let (call, rest, unwind) = cut(caller, block, index);
    let first_slot = caller.frame.slots.len();
    let copies = callee.layout.iter().map(|&block| {
        let mut copy = callee.blocks[block].clone();
        sites.apply(&mut copy);
        (block, copy)
    });
    let body = Importer::new(cx, callee).import(caller, copies);

    let mut b = Builder { from: call.from, ..Builder::new(cx.module, caller, block) };
    let mut objects = unmarked_slots(&mut b, &body, first_slot);
    let mut copied = SmallVec::<[_; 2]>::new();
    let params = std::mem::take(&mut b.function.blocks[body[0]].params);
    for ((param, declared), arg) in
        params.iter().zip(&callee.signature.params).zip(call.arg_values().skip(1))
    {
        let mut passed = b.function.values.resolve(arg);
        if let Passing::Copied { size, align } = declared.passing {
            passed = b.new_slot(size.max(1), align);
            objects.push(passed);
            copied.push([passed, arg, b.constant(b.pointer(), size.into())]);
        }
        b.function.values.replace(param.value, passed);
    }
    objects.iter().for_each(|&it| b.perform(Op::Lifetime { boundary: Boundary::Start }, &[it]));
    // The argument need not be aligned as its copy is.
    copied.iter().for_each(|args| b.perform(Op::copy(Align::BYTE), args));
    let grows_stack = callee.insts().any(|inst| matches!(inst.op, Op::StackAllocate { .. }));
    let saved = grows_stack.then(|| b.emit(Op::StackSave, b.pointer(), &[]));
    b.terminate(Op::Jump, &[], [body[0].into()]);

    for &id in &body {
        let block = &mut b.function.blocks[id];
        for inst in &mut block.insts {
            if let Op::Call { signature, kind: CallKind::Tail } = inst.op {
                inst.op = Op::Call { signature, kind: CallKind::Plain };
            }
        }
        let Some(leave) = block.insts.pop_if(|last| last.op == Op::Return) else { continue };
        (b.block, b.from) = (id, leave.from);
        objects.iter().for_each(|&it| b.perform(Op::Lifetime { boundary: Boundary::End }, &[it]));
        saved.inspect(|&saved| b.perform(Op::StackRestore, &[saved]));
        b.terminate(Op::Jump, &[], [Edge { target: rest, args: leave.arg_values().collect() }]);
    }
    exceptions::adopt_pads(caller, callee, &body, unwind.as_ref());
    unwind.inspect(|edge| pads.connect(cx, caller, callee, &body, edge));
    inherit(caller, callee);
    rest
}

/// Takes the call out, and leaves its block without an end. Gives the block where the caller goes on,
/// which takes the results as parameters, and the edge that an exception took.
fn cut(caller: &mut Function, block: Block, index: usize) -> (Inst, Block, Option<Edge>) {
    let data = &mut caller.blocks[block];
    let (call, rest, unwind) = match data.insts[index].op.is_terminator() {
        true => {
            let edges = std::mem::take(&mut data.edges);
            (data.insts.remove(index), edges[0].target, edges.into_iter().nth(1))
        }
        false => {
            let mut rest = data.split_off(index);
            let call = rest.insts.remove(0);
            let rest = caller.blocks.push(rest);
            caller.layout.push(rest);
            (call, rest, None)
        }
    };
    caller.blocks[rest].params = call.results().into();
    (call, rest, unwind)
}

/// The addresses of the body's slots that have no lifetime of their own. They live for the call.
fn unmarked_slots(b: &mut Builder<'_>, body: &[Block], first: usize) -> SmallVec<[Value; 4]> {
    let (mut used, mut marked) = (EntitySet::<Slot>::new(), EntitySet::new());
    let Function { blocks, values, frame, .. } = &*b.function;
    for inst in body.iter().filter(|_| frame.slots.len() > first).flat_map(|&it| &blocks[it].insts)
    {
        for arg in inst.arg_values() {
            if let Some(Immediate::Slot { slot, .. }) = values.as_immediate(arg) {
                let set =
                    if matches!(inst.op, Op::Lifetime { .. }) { &mut marked } else { &mut used };
                set.insert(Slot::new(slot.index() - first));
            }
        }
    }
    let pointer = b.pointer();
    let address = |slot: Slot| Immediate::Slot { slot: Slot::new(first + slot.index()), offset: 0 };
    let unmarked = used.iter().filter(|&slot| !marked.contains(slot));
    unmarked.map(|slot| b.function.values.immediate(pointer, address(slot))).collect()
}

fn inherit(caller: &mut Function, callee: &Function) {
    CONTAGIOUS.into_iter().filter(|&it| callee.has(it)).for_each(|it| caller.add_attribute(it));
    // A function without a protector may be the one that sets the guard.
    if is_protected(caller) {
        PROTECTORS.into_iter().filter(|&it| callee.has(it)).for_each(|it| caller.add_attribute(it));
    }
    caller.frame.is_probed |= callee.frame.is_probed;
    caller.signature.traits |=
        callee.signature.traits & (Traits::STRICT_FLOATS | Traits::NULL_IS_VALID);
}
