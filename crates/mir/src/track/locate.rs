//! Describes a binding by the places that hold its values now.
//!
//! A value that is nowhere is recomputed: *forwards* from those it was derived from, or *backwards*
//! from one that was derived from it by a step that can be undone.
//!
//! ```text
//! %b = add %a, 4        %b is gone: it is %a + 4.        %a is gone: it is %b - 4.
//! ```

use cranelift_entity::SecondaryMap;
use varloc_emit::{Address, Base, Location, Operand, Origin};
use varloc_source::{BinaryOp, Expression, Operation};

use super::Code;
use super::assignments::Binding;
use super::cursor::Cursor;
use super::names::{Name, Names};
use crate::ir::{Derivation, Immediate, Place, Slot, Value, low_bits};

/// The most steps by which a value is recomputed.
const MAX_STEPS: u32 = 3;

/// The most operands that a binding may have, so that each of its leaves can have a number.
const MAX_OPERANDS: usize = u8::MAX as usize >> MAX_STEPS;

/// What one search found and looked at. It is reused from one search to the next.
#[derive(Default)]
pub struct Findings {
    operations: Vec<Operation>,
    operands: Vec<Operand>,
    /// The places that the location reads.
    pub reads: Vec<varloc_history::Place>,
    /// The names whose whereabouts decided the outcome.
    pub consulted: Vec<Name>,
    /// Whether the existence of the frame did.
    pub consulted_frame: bool,
    /// Whether the location relies on the caller, which is the last resort.
    pub asks_caller: bool,
}

pub struct Locator<'a, Op> {
    pub code: &'a Code<'a, Op>,
    pub names: &'a Names<'a>,
    pub cursor: &'a Cursor,
    /// The register that each parameter with an entry value arrived in.
    pub arrivals: &'a SecondaryMap<Name, Option<u8>>,
    pub found: &'a mut Findings,
}

pub fn history_place(place: Place) -> varloc_history::Place {
    match place {
        Place::Register(register) => varloc_history::Place::Register(register.into()),
        Place::Slot(slot) => varloc_history::Place::Slot(slot.as_u32()),
        Place::Local(local) => varloc_history::Place::Local(local),
        Place::Stack(depth) => varloc_history::Place::Stack(depth),
    }
}

impl<Op> Locator<'_, Op> {
    pub fn locate(&mut self, binding: &Binding) -> Option<Location> {
        self.found.consulted.clear();
        (self.found.consulted_frame, self.found.asks_caller) = (false, false);
        self.search(binding).or_else(|| {
            self.found.consulted.iter().find(|&&name| self.arrivals[name].is_some())?;
            self.found.asks_caller = true;
            self.search(binding)
        })
    }

    fn search(&mut self, binding: &Binding) -> Option<Location> {
        self.undo((0, 0, 0));
        // Most variables are simply a value that is somewhere.
        if let (true, &[(name, bits)]) =
            (binding.expression == Expression::VALUE, &binding.operands[..])
            && let Some(origin) = self.origin(name, bits)
        {
            return Some(Location::value(origin, bits));
        }
        for &operation in binding.expression.operations() {
            match operation {
                Operation::Operand(index) => {
                    let (name, bits) = binding.operands[usize::from(index)];
                    self.push(
                        name,
                        bits,
                        if binding.operands.len() > MAX_OPERANDS { 0 } else { MAX_STEPS },
                    )?;
                }
                other => self.found.operations.push(other),
            }
        }
        let expression = match self.found.operations == binding.expression.operations() {
            true => binding.expression.clone(),
            false => Expression::new(&self.found.operations, binding.expression.yields()),
        };
        Some(Location::new(expression, self.found.operands.iter().copied()))
    }

    fn mark(&self) -> (usize, usize, usize) {
        (self.found.operations.len(), self.found.operands.len(), self.found.reads.len())
    }

    fn undo(&mut self, (operations, operands, reads): (usize, usize, usize)) {
        self.found.operations.truncate(operations);
        self.found.operands.truncate(operands);
        self.found.reads.truncate(reads);
    }

    /// Runs `search`, and leaves no trace of it in the location if it fails.
    fn attempt(&mut self, search: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let mark = self.mark();
        search(self).or_else(|| {
            self.undo(mark);
            None
        })
    }

    /// Adds operations that push the low `bits` bits of `name`.
    fn push(&mut self, name: Name, bits: u32, steps: u32) -> Option<()> {
        if let Some(origin) = self.origin(name, bits) {
            let operand = Operand { origin, bits };
            let operands = &mut self.found.operands;
            let index = operands.iter().position(|&known| known == operand).unwrap_or_else(|| {
                operands.push(operand);
                operands.len() - 1
            });
            self.found.operations.push(Operation::Operand(index.try_into().ok()?));
            return Some(());
        }
        let (entry, steps) = (&self.names.entries[name], steps.checked_sub(1)?);
        let derivation = entry.value.and_then(|value| self.names.derivation(value));
        derivation
            .and_then(|derivation| {
                self.attempt(|this| this.forwards(derivation, entry.ty.bits(), bits, steps))
            })
            .or_else(|| {
                entry
                    .consequences
                    .iter()
                    .find_map(|&later| self.attempt(|this| this.backwards(later, bits)))
            })
    }

    fn push_value(&mut self, value: Value, bits: u32, steps: u32) -> Option<()> {
        self.push(self.names.find(value)?, bits, steps)
    }

    /// Pushes the low `bits` bits of the result of `derivation`, which is `width` bits wide.
    fn forwards(
        &mut self,
        derivation: Derivation,
        width: u32,
        bits: u32,
        steps: u32,
    ) -> Option<()> {
        use BinaryOp::{Add, And, Mul, Or, Sub, Xor};
        let Derivation { operation, left, right } = derivation;
        let own_bits = self.names.values.ty(left).bits();
        // How much of the operands it takes, and how wide that makes the result.
        let (taken, given) = match operation {
            Operation::Binary(Add | Sub | Mul | And | Or | Xor) => (bits, bits),
            Operation::Binary(_) => (width, width),
            Operation::Compare(_) => (own_bits, 1),
            Operation::SignExtend(low) if u32::from(low) < width => {
                (bits.min(low.into()), bits.min(low.into()))
            }
            _ => (bits.min(own_bits), bits.min(own_bits)),
        };
        self.push_value(left, taken, steps)?;
        if let Some(right) = right {
            self.push_value(right, taken, steps)?;
            self.found.operations.push(operation);
        }
        self.found.operations.extend(match operation {
            _ if given == bits => None,
            _ if given > bits => Some(Operation::Truncate(bits as u8)),
            Operation::SignExtend(_) => Some(Operation::SignExtend(bits as u8)),
            _ => Some(Operation::ZeroExtend(bits as u8)),
        });
        Some(())
    }

    /// Pushes the low `bits` bits of the left operand of `later`, by undoing its operation.
    fn backwards(&mut self, later: Value, bits: u32) -> Option<()> {
        let Derivation { operation, left, right } = self.names.derivation(later)?;
        (bits <= self.names.values.ty(left).bits()).then_some(())?;
        self.push_value(later, bits, 0)?;
        if let (Operation::Binary(op), Some(right)) = (operation, right) {
            self.push_value(right, bits, 0)?;
            self.found.operations.push(Operation::Binary(match op {
                BinaryOp::Add => BinaryOp::Sub,
                BinaryOp::Sub => BinaryOp::Add,
                its_own_inverse => its_own_inverse,
            }));
        }
        Some(())
    }

    /// Where `name` itself can be read, if anywhere.
    fn origin(&mut self, name: Name, bits: u32) -> Option<Origin> {
        let entry = &self.names.entries[name];
        let place = match self.names.immediate(name) {
            Some(Immediate::Bits(_) | Immediate::Lanes { .. }) if entry.ty.is_vector() => {
                return self.names.values.vector_bits(entry.value?).map(Origin::Constant);
            }
            Some(Immediate::Bits(constant)) => {
                return Some(Origin::Constant(low_bits(constant, bits).into()));
            }
            Some(Immediate::Wide { .. }) => {
                let &[low, high] = self.names.values.limbs(entry.value?)? else { return None };
                return Some(Origin::Constant(u128::from(high) << 64 | u128::from(low)));
            }
            // In an executable that moves, lldb can use a symbol's address only to read memory there.
            Some(Immediate::Symbol { .. })
                if let Some(place @ Place::Register(_)) = self.consult(name) =>
            {
                place
            }
            Some(Immediate::Symbol { symbol, offset }) => {
                return Some(Origin::Symbol(Address {
                    symbol: symbol.into(),
                    addend: offset.into(),
                }));
            }
            Some(Immediate::Slot { slot, offset }) => {
                return Some(Origin::Address(
                    Base::Frame,
                    self.frame_offset(slot)? + i64::from(offset),
                ));
            }
            Some(Immediate::Undefined | Immediate::Lanes { .. }) => return None,
            None => match (self.consult(name), self.arrivals[name]) {
                (None, Some(register)) if self.found.asks_caller => {
                    return Some(Origin::EntryValue((self.code.dwarf_register)(register)));
                }
                (place, _) => place?,
            },
        };
        let origin = match place {
            Place::Register(register) => Origin::Register((self.code.dwarf_register)(register)),
            Place::Slot(slot) => Origin::Memory(Base::Frame, self.frame_offset(slot)?),
            Place::Local(local) => Origin::Local(local, entry.ty.into()),
            Place::Stack(depth) => Origin::Stack(depth, entry.ty.into()),
        };
        self.found.reads.push(history_place(place));
        Some(origin)
    }

    fn consult(&mut self, name: Name) -> Option<Place> {
        self.found.consulted.push(name);
        self.cursor.place_of(name)
    }

    fn frame_offset(&mut self, slot: Slot) -> Option<i64> {
        self.found.consulted_frame = true;
        let offset =
            self.code.function.frame.slots[slot].offset.filter(|_| self.cursor.has_frame())?;
        self.found.reads.push(varloc_history::Place::Frame);
        Some(offset.into())
    }
}
