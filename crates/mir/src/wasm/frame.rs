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
use crate::generic::BinaryOp;
use crate::ir::{
    Align, Frame, Immediate, Opcode, Operand, Origin, Provenance, Slot, SlotKind, Type, Value,
    Values,
};
use crate::pass::Context;
use crate::{Error, Result};

/// The bytes below the stack pointer that a function that makes no calls may use as they are.
const RED_ZONE: u32 = 128;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let (mut calls, mut is_dynamic, mut has_pads) = (false, false, false);
    for inst in function.insts() {
        calls |= inst.op.is_call();
        has_pads |= inst.op.is_pad();
        is_dynamic |= inst.op == Op::SetStackPointer;
    }
    let slots = used_slots(function);
    let pads_restore = has_pads && calls;
    if slots.is_empty() && !is_dynamic && !pads_restore {
        return Ok(());
    }
    let (size, align) = lay_out(&mut function.frame, slots)?;
    let is_realigned = align > Align::STACK;
    let moves_pointer = calls && size > 0 || is_dynamic || is_realigned || size > RED_ZONE;

    let mut code =
        Code { values: &mut function.values, insts: Vec::new(), from: Provenance::default() };
    let incoming = code.values.fresh(Type::I32);
    code.insts.push(Inst::new(Op::GetStackPointer, &[incoming], &[] as &[Value], code.from));
    let mut base = code.binary(BinaryOp::Sub, incoming, size);
    if is_realigned {
        base = code.binary(BinaryOp::And, base, align.bytes().wrapping_neg() as u32);
    }
    if moves_pointer {
        code.set_stack_pointer(base);
    }
    function.frame.base = Some(base.into());

    for &block in &function.layout {
        let block = &mut function.blocks[block];
        code.insts.reserve(block.insts.len());
        let departure = departure(&block.insts);
        for (index, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
            code.from = inst.from;
            fold_address(&mut inst, code.values, &function.frame, base);
            let edges = block.edges.iter_mut().filter(|_| index == departure);
            let passed: Vec<&mut Value> = edges.flat_map(|edge| &mut edge.args).collect();
            for value in inst.args_mut().iter_mut().map(|arg| &mut arg.value).chain(passed) {
                if let Some(offset) = frame_offset(code.values, &function.frame, *value) {
                    *value = code.address(*value, base, offset);
                }
            }
            if inst.op.leaves_function() && moves_pointer {
                let restored =
                    if is_realigned { incoming } else { code.binary(BinaryOp::Add, base, size) };
                code.set_stack_pointer(restored);
            }
            code.insts.push(inst);
        }
        block.insts = std::mem::take(&mut code.insts);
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

/// The slots that the code names, smallest first, since small offsets take fewer bytes.
/// A guard comes last.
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
    let mut slots: Vec<Slot> = function.frame.slots.keys().filter(|&slot| is_used[slot]).collect();
    slots.sort_by_key(|&slot| {
        let slot = function.frame.slots[slot];
        (slot.kind == SlotKind::Guard, slot.size)
    });
    slots
}

/// Gives the size and alignment of the whole.
fn lay_out(frame: &mut Frame, slots: Vec<Slot>) -> Result<(u32, Align)> {
    let too_large = |_| Error::limit("a stack frame of over 2 GiB");
    let (mut end, mut align) = (0, Align::STACK);
    for slot in slots {
        let slot = &mut frame.slots[slot];
        let offset = slot.align.round_up(end);
        slot.offset = Some(i32::try_from(offset).map_err(too_large)?);
        // Even empty objects have different addresses.
        (end, align) = (offset + u64::from(slot.size.max(1)), align.max(slot.align));
    }
    Ok((i32::try_from(Align::STACK.round_up(end)).map_err(too_large)? as u32, align))
}

/// The distance of `value` from the frame base, if it is an address in a slot.
fn frame_offset(values: &Values, frame: &Frame, value: Value) -> Option<i32> {
    let Immediate::Slot { slot, offset } = values.as_immediate(value)? else { return None };
    Some(frame.slots[slot].offset?.wrapping_add(offset))
}

fn fold_address(inst: &mut Inst, values: &Values, frame: &Frame, base: Value) {
    let address = inst.args().first().and_then(|arg| frame_offset(values, frame, arg.value));
    if let Op::Load { offset, .. } | Op::Store { offset, .. } = &mut inst.op
        && let Some(distance @ 0..) = address
        && let Some(total) = offset.checked_add_signed(distance)
    {
        *offset = total;
        inst.args_mut()[0].value = base;
    }
}

/// The new instructions of a block.
struct Code<'a> {
    values: &'a mut Values,
    insts: Vec<Inst>,
    from: Provenance,
}

impl Code<'_> {
    fn binary(&mut self, op: BinaryOp, x: Value, constant: u32) -> Value {
        if constant == 0 {
            return x;
        }
        let (result, y) =
            (self.values.fresh(Type::I32), self.values.constant(Type::I32, constant.into()));
        self.insts.push(Inst::new(Op::Binary { op }, &[result], &[x, y], self.from));
        result
    }

    /// Computes `immediate`, which is `offset` from the base.
    fn address(&mut self, immediate: Value, base: Value, offset: i32) -> Value {
        let from = std::mem::take(&mut self.from);
        let address = self.binary(BinaryOp::Add, base, offset as u32);
        if address != base {
            self.values.set_origin(address, Origin::Copy(immediate));
        }
        self.from = from;
        address
    }

    fn set_stack_pointer(&mut self, value: Value) {
        self.insts.push(Inst::consuming(Op::SetStackPointer, &[value], self.from));
    }
}
