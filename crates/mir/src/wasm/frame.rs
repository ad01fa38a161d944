//! `lower-frame`: lays out the slots that the code uses, adds the prologue and epilogues, and
//! addresses each slot from the frame base. That base gets a local of its own for the whole function.
//!
//! ```text
//!                              %base = sub (sp.get), 16
//! %x = load slot0        =>    sp.set %base
//! call @f slot1                %x = load %base
//! return                       call @f (add %base, 4)
//!                              sp.set (add %base, 16)
//!                              return
//! ```
//!
//! An exception skips the epilogues of the functions that it leaves, so each pad puts the stack
//! pointer back.

use cranelift_entity::SecondaryMap;

use super::op::departure;
use super::{Function, Inst, Op};
use crate::Result;
use crate::generic::BinaryOp;
use crate::ir::{
    Align, Attribute, Frame, Immediate, Opcode, Operand, Origin, Packing, Provenance, Slot,
    StackUsage, Type, Value, Values,
};
use crate::pass::Context;

/// The bytes below the stack pointer that a function that makes no calls may use as they are.
const RED_ZONE: u32 = 128;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let (mut calls, mut is_dynamic, mut has_pads) = (false, false, false);
    function.insts().for_each(|inst| {
        calls |= inst.op.is_call()
            || matches!(inst.op, Op::Assembly { assembly } if function.assemblies[assembly].has_code());
        has_pads |= inst.op.is_pad();
        is_dynamic |= matches!(inst.op, Op::SetStackPointer);
    });
    let slots = used_slots(function);
    let pads_restore = has_pads && calls;
    if slots.is_empty() && !is_dynamic && !pads_restore {
        return Ok(());
    }
    let (size, align) = lay_out(&mut function.frame, slots)?;
    let is_realigned = align > Align::STACK;
    let red_zone = if calls || function.has(Attribute::NoRedZone) { 0 } else { RED_ZONE };
    let moves_pointer = is_dynamic || is_realigned || size > red_zone;

    let mut code = Code {
        values: &mut function.values,
        added: Vec::new(),
        at: 0,
        from: Provenance::default(),
    };
    let incoming = code.values.fresh(Type::I32);
    code.add(Op::GetStackPointer, &[incoming], &[]);
    let mut base = code.binary(BinaryOp::Sub, incoming, size);
    if is_realigned {
        base = code.binary(BinaryOp::And, base, align.bytes().wrapping_neg() as u32);
    }
    if moves_pointer {
        code.add(Op::SetStackPointer, &[], &[base]);
    }
    function.frame.base = Some(base.into());
    function.frame.usage = StackUsage { is_dynamic, ..StackUsage::new(size, align) };

    for &block in &function.layout {
        let block = &mut function.blocks[block];
        let departure = departure(&block.insts);
        for (index, inst) in block.insts.iter_mut().enumerate() {
            (code.at, code.from) = (index, Provenance::default());
            fold_address(inst, code.values, &function.frame, base);
            let mut address = |value: &mut Value| code.address(value, &function.frame, base);
            inst.args_mut().iter_mut().for_each(|arg| address(&mut arg.value));
            if index == departure {
                block.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(address);
            }
            if inst.op.leaves_function() && moves_pointer {
                code.from = inst.from;
                let restored =
                    if is_realigned { incoming } else { code.binary(BinaryOp::Add, base, size) };
                code.add(Op::SetStackPointer, &[], &[restored]);
            }
        }
        code.insert_into(&mut block.insts);
    }
    if pads_restore {
        restore_in_pads(function, (!is_dynamic).then_some(base));
    }
    Ok(())
}

/// Sets the stack pointer at the start of each pad: to its `fixed` value, or to what it was at the call.
fn restore_in_pads(function: &mut Function, fixed: Option<Value>) {
    let Function { layout, blocks, values, .. } = function;
    for &block in layout.iter() {
        let block = &mut blocks[block];
        if let (None, Some(edge)) = (fixed, block.unwind_edge()) {
            let pointer = values.fresh(Type::I32);
            let get =
                Inst::new(Op::GetStackPointer, &[pointer], &[] as &[Value], Provenance::default());
            block.insts.insert(departure(&block.insts), get);
            block.edges[edge].args.push(pointer);
        }
        if block.is_pad() {
            let pointer = fixed.unwrap_or_else(|| values.fresh(Type::I32));
            block.params.extend(fixed.is_none().then(|| Operand::from(pointer)));
            let set = Inst::consuming(Op::SetStackPointer, &[pointer], Provenance::default());
            block.insts.insert(1, set);
        }
    }
}

fn used_slots(function: &Function) -> Vec<Slot> {
    if function.frame.slots.is_empty() {
        return Vec::new();
    }
    let mut is_used = SecondaryMap::<Slot, bool>::new();
    function.for_each_use(|value| {
        if let Some(Immediate::Slot { slot, .. }) = function.values.as_immediate(value) {
            is_used[slot] = true;
        }
    });
    function.frame.slots.keys().filter(|&slot| is_used[slot]).collect()
}

/// Gives the size and alignment of the whole.
fn lay_out(frame: &mut Frame, mut slots: Vec<Slot>) -> Result<(u32, Align)> {
    frame.sort(&mut slots);
    let Packing { offsets, size } = frame.pack(&slots, 0)?;
    offsets.into_iter().for_each(|(slot, offset)| frame.slots[slot].offset = Some(offset as i32));
    Ok((size, slots.iter().map(|&slot| frame.slots[slot].align).fold(Align::STACK, Align::max)))
}

/// The distance of `value` from the frame base, if it is an address in a slot.
fn frame_offset(values: &Values, frame: &Frame, value: Value) -> Option<i32> {
    let Immediate::Slot { slot, offset } = values.as_immediate(value)? else { return None };
    Some(frame.slots[slot].offset?.wrapping_add(offset))
}

fn fold_address(inst: &mut Inst, values: &Values, frame: &Frame, base: Value) {
    let address = inst.args().first().and_then(|arg| frame_offset(values, frame, arg.value));
    if let Op::Load { offset, .. }
    | Op::Store { offset, .. }
    | Op::LoadLane { offset, .. }
    | Op::StoreLane { offset, .. } = &mut inst.op
        && let Some(distance @ 0..) = address
        && let Some(total) = offset.checked_add_signed(distance)
    {
        *offset = total;
        inst.args_mut()[0].value = base;
    }
}

/// The new instructions of a block, each with the index of the old one that it goes before.
struct Code<'a> {
    values: &'a mut Values,
    added: Vec<(usize, Inst)>,
    at: usize,
    from: Provenance,
}

impl Code<'_> {
    fn add(&mut self, op: Op, results: &[Value], args: &[Value]) {
        self.added.push((self.at, Inst::new(op, results, args, self.from)));
    }

    fn binary(&mut self, op: BinaryOp, x: Value, constant: u32) -> Value {
        if constant == 0 {
            return x;
        }
        let (result, y) =
            (self.values.fresh(Type::I32), self.values.constant(Type::I32, constant.into()));
        self.add(Op::Binary { op }, &[result], &[x, y]);
        result
    }

    /// Computes `value` from the base, if it is an address in a slot.
    fn address(&mut self, value: &mut Value, frame: &Frame, base: Value) {
        let Some(offset) = frame_offset(self.values, frame, *value) else { return };
        let address = self.binary(BinaryOp::Add, base, offset as u32);
        if address != base {
            self.values.set_origin(address, Origin::Copy(*value));
        }
        *value = address;
    }

    fn insert_into(&mut self, insts: &mut Vec<Inst>) {
        if self.added.is_empty() {
            return;
        }
        let merged = Vec::with_capacity(insts.len() + self.added.len());
        let (mut old, mut done) = (std::mem::replace(insts, merged).into_iter(), 0);
        for (at, inst) in self.added.drain(..) {
            insts.extend(old.by_ref().take(at - done));
            insts.push(inst);
            done = at;
        }
        insts.extend(old);
    }
}
