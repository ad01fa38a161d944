//! What a frame holds, and where.

use cranelift_entity::SecondaryMap;

use crate::aarch64::assembly;
use crate::aarch64::isa::{Access, Function, HintOp, Inst, Op, Register, Registers};
use crate::ir::{Align, Attribute, Convention, Frame, Packing, Slot, SlotKind, StackUsage};
use crate::machine::Class;
use crate::{Error, Result};

pub struct Layout {
    /// The registers to save, one or two to an instruction, from the lowest address up.
    pub saves: Vec<Save>,
    /// The bytes that those take, a multiple of 16.
    pub saves_size: i32,
    /// The bytes below them, a multiple of 16.
    pub locals_size: i64,
    /// How many of those are for the stack arguments of calls.
    pub outgoing_size: i64,
    pub has_pointer: bool,
    pub is_probed: bool,
    /// The instructions that sign the return address and that check it, if it is signed.
    pub signing: Option<[HintOp; 2]>,
    /// Whether `sp` moves after the prologue.
    pub is_dynamic: bool,
    /// The alignment that the stack lacks and a slot needs.
    pub realignment: Option<Align>,
    pub base: Register,
    addresses: SecondaryMap<Slot, Option<(Register, i64)>>,
}

pub struct Save {
    pub first: Register,
    pub second: Option<Register>,
    pub access: Access,
    pub offset: i32,
}

impl Save {
    fn end(&self) -> i32 {
        self.offset + self.access.bytes() as i32 * if self.second.is_some() { 2 } else { 1 }
    }
}

/// Whether neither `sp` nor `fp` stays at a known distance from the slots.
pub fn needs_base_register(function: &Function) -> bool {
    realignment(&function.frame).is_some() && function.insts().any(|inst| moves_stack(inst.op))
}

fn realignment(frame: &Frame) -> Option<Align> {
    frame.slots.values().map(|slot| slot.align).max().filter(|&align| align > Align::STACK)
}

fn signing(function: &Function, saves_return: bool) -> Option<[HintOp; 2]> {
    let signs = function.has(Attribute::SignsEveryReturn)
        || saves_return && function.has(Attribute::SignsSavedReturn);
    signs.then(|| match function.has(Attribute::KeyB) {
        true => [HintOp::SignWithB, HintOp::AuthenticateWithB],
        false => [HintOp::SignWithA, HintOp::AuthenticateWithA],
    })
}

fn saved_if_written(function: &Function) -> Registers {
    let preserved = Registers::preserved_by(function.signature.convention) | Register::LR;
    let own = preserved - Registers::reserved_in(&function.frame);
    if function.has(Attribute::GeneralRegistersOnly) { own - Registers::FLOAT } else { own }
}

fn check_base_survives(function: &Function) -> Result<()> {
    let written = |inst: &Inst| match inst.op {
        Op::Assembly { assembly } => {
            assembly::clobbers(&function.assemblies[assembly]) | Registers::of(inst.results())
        }
        op => op.clobbers(),
    };
    let culprit = function.insts().find(|inst| written(inst).contains(Register::BASE));
    culprit.map_or(Ok(()), |inst| {
        let construct = "a call or assembly that destroys x19, in a frame that is both over-aligned and of variable size";
        Err(Error::unsupported(construct).at(inst.from.site.expand()))
    })
}

fn moves_stack(op: Op) -> bool {
    matches!(op, Op::StackAllocate { .. } | Op::StackRestore)
}

impl Layout {
    pub fn new(function: &Function) -> Result<Layout> {
        let (mut written, mut read) = (Registers::NONE, Registers::NONE);
        let (own, mut is_dynamic) = (function.signature.convention, false);
        for inst in function.insts() {
            written |= Registers::of(inst.results());
            read |= Registers::of(inst.args());
            is_dynamic |= moves_stack(inst.op);
            match inst.op {
                Op::Call { convention, .. } | Op::CallIndirect { convention, .. } => {
                    written |= Registers::endangered(own, convention) | Register::LR;
                }
                Op::CallDescriptor { .. } => written |= Register::LR,
                Op::Assembly { assembly } => {
                    written |= assembly::clobbers(&function.assemblies[assembly]);
                }
                _ => {}
            }
        }
        let realignment = realignment(&function.frame);
        let base = match (is_dynamic, realignment) {
            (false, _) => Register::SP,
            (true, None) => Register::FP,
            (true, Some(_)) => Register::BASE,
        };
        if base == Register::BASE {
            check_base_survives(function)?;
        }
        let has_pointer = is_dynamic
            || realignment.is_some()
            || function.frame.keeps_pointer
            || read.contains(Register::FP);
        let saves = saves(own, (written | base) & saved_if_written(function), has_pointer);
        let end = saves.last().map_or(0, Save::end);
        let mut layout = Layout {
            signing: signing(function, has_pointer || written.contains(Register::LR)),
            saves,
            saves_size: Align::STACK.round_up(end as u64) as i32,
            locals_size: 0,
            outgoing_size: 0,
            has_pointer,
            is_probed: function.frame.is_probed,
            is_dynamic,
            realignment,
            base,
            addresses: SecondaryMap::new(),
        };
        layout.place_locals(&function.frame)?;
        layout.place_incoming(&function.frame);
        Ok(layout)
    }

    /// Puts the slots that are likely to be used most within the shortest reach of the base.
    fn place_locals(&mut self, frame: &Frame) -> Result<()> {
        let own = frame.slots.keys().filter(|&slot| frame.slots[slot].offset.is_none());
        let is_kind = |slot: Slot, kind| frame.slots[slot].kind == kind;
        let (outgoing, mut locals): (Vec<_>, Vec<_>) =
            own.partition(|&slot| is_kind(slot, SlotKind::Outgoing));
        outgoing.iter().for_each(|&slot| self.addresses[slot] = Some((Register::SP, 0)));
        let largest = outgoing.iter().map(|&slot| frame.slots[slot].size).max();
        self.outgoing_size = frame.pack(&[], largest.unwrap_or(0))?.size.into();

        frame.sort(&mut locals);
        let has_guard = locals.last().is_some_and(|&slot| is_kind(slot, SlotKind::Guard));
        if self.base == Register::FP && !has_guard {
            locals.reverse();
        }
        let Packing { offsets, size } = frame.pack(&locals, self.outgoing_size as u32)?;
        self.locals_size = size.into();
        let bottom = if self.base == Register::FP { -self.locals_size } else { 0 };
        for (slot, offset) in offsets {
            self.addresses[slot] = Some((self.base, bottom + i64::from(offset)));
        }
        Ok(())
    }

    /// The slots that have an offset already are in the caller's frame, that far above the CFA.
    fn place_incoming(&mut self, frame: &Frame) {
        let above_pointer = i64::from(self.saves_size);
        let (base, cfa) = match self.is_dynamic || self.realignment.is_some() {
            true => (Register::FP, above_pointer),
            false => (Register::SP, above_pointer + self.locals_size),
        };
        for (slot, data) in &frame.slots {
            if let Some(offset) = data.offset {
                self.addresses[slot] = Some((base, cfa + i64::from(offset)));
            }
        }
    }

    pub fn address(&self, slot: Slot) -> (Register, i64) {
        self.addresses[slot].expect("every slot has been placed")
    }

    /// Whether debug information can say where `slot` is.
    pub fn is_described(&self, slot: Slot) -> bool {
        self.address(slot).0 == self.base
    }

    pub fn publish(&self, frame: &mut Frame) {
        frame.base = Some(self.base.into());
        let bytes = self.saves_size as u32 + self.locals_size as u32;
        let usage = StackUsage::new(bytes, self.realignment.unwrap_or(Align::STACK));
        frame.usage = StackUsage { is_dynamic: self.is_dynamic, ..usage };
        for (slot, data) in &mut frame.slots {
            data.offset =
                i32::try_from(self.address(slot).1).ok().filter(|_| self.is_described(slot));
        }
    }
}

fn saves(convention: Convention, mut registers: Registers, has_pointer: bool) -> Vec<Save> {
    let mut saves = Vec::new();
    if has_pointer {
        saves.push(Save {
            first: Register::FP,
            second: Some(Register::LR),
            access: Access::X,
            offset: 0,
        });
        registers = registers - Register::FP - Register::LR;
    }
    let whole = Registers::wholly_preserved_by(convention);
    let kinds = [
        (Class::Integer.registers(), Access::X),
        (Registers::FLOAT - whole, Access::D),
        (whole, Access::Q),
    ];
    for (kind, access) in kinds {
        let mut members = (registers & kind).iter();
        while let Some(first) = members.next() {
            let end = saves.last().map_or(0, Save::end) as u32;
            let offset = end.next_multiple_of(access.bytes()) as i32;
            saves.push(Save { first, second: members.next(), access, offset });
        }
    }
    saves
}
