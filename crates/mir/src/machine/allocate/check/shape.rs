//! Matches the allocated function with its input, and checks each instruction's constraints.
//!
//! The allocator may add and drop copies and rematerialisations, and may put blocks of those on
//! edges. All else must stay, in order, with the same values.

use rustc_hash::FxHashMap;

use super::{Rule, Violation};
use crate::ir::{Block, Edge, Function, Inst, Operand, Place, Value};
use crate::machine::{Class, MachineOp, Register, Registers, Role};

struct Matcher<'a, Op> {
    before: &'a Function<Op>,
    after: &'a Function<Op>,
    allocatable: Registers,
    /// The operation that gives each value which can be rematerialised.
    constants: FxHashMap<Value, Op>,
}

pub fn check<Op: MachineOp>(
    before: &Function<Op>,
    after: &Function<Op>,
    allocatable: Registers,
) -> Result<(), Violation> {
    let constants = before.insts().filter_map(|inst| Some((constant(inst)?, inst.op))).collect();
    let matcher = Matcher { before, after, allocatable, constants };
    after.layout.iter().try_for_each(|&block| matcher.block(block))
}

/// The value that `inst` makes from nothing.
fn constant<Op: MachineOp>(inst: &Inst<Op>) -> Option<Value> {
    let [result] = inst.operands() else { return None };
    result.name().filter(|_| inst.op.role() == Role::Rematerialisable)
}

fn require(holds: bool, rule: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(rule) }
}

impl<Op: MachineOp> Matcher<'_, Op> {
    fn block(&self, block: Block) -> Result<(), Violation> {
        let (old, new) = (self.before.blocks.get(block), &self.after.blocks[block]);
        let old_insts = old.iter().flat_map(|old| &old.insts);
        let mut expected = old_insts.filter(|inst| !self.may_go(inst)).peekable();
        for (index, inst) in new.insts.iter().enumerate() {
            let checked = match expected.next_if(|old| self.is_same(old, inst)) {
                Some(old) => self.constraints(old, inst),
                None if old.is_none() && inst.op == Op::JUMP => Ok(()),
                None => self.addition(inst),
            };
            checked.map_err(|rule| Violation { rule, block, index })?;
        }
        let has_its_edges = old.is_none_or(|old| {
            old.params == new.params
                && old.edges.len() == new.edges.len()
                && old.edges.iter().zip(&new.edges).all(|(old, new)| self.leads_alike(old, new))
        });
        require(expected.next().is_none() && has_its_edges, Rule::Changed)
            .map_err(|rule| Violation { rule, block, index: new.insts.len() - 1 })
    }

    /// Whether an instruction of the input has no effect but on where values are.
    fn may_go(&self, inst: &Inst<Op>) -> bool {
        let resolve = |operand: Operand| operand.name().map(|it| self.after.values.resolve(it));
        match (inst.op.role(), inst.operands()) {
            (Role::Copy { .. }, &[to, from]) => {
                let is_stored = matches!(to.place, Some(Place::Slot(_)));
                !is_stored && resolve(to).is_some() && resolve(to) == resolve(from)
            }
            (role, _) => role == Role::Keep || constant(inst).is_some(),
        }
    }

    fn is_same(&self, old: &Inst<Op>, new: &Inst<Op>) -> bool {
        let is_alike = |(old, new): (&Operand, &Operand)| match (old.name(), new.name()) {
            (Some(old), Some(new)) => self.after.values.resolve(old) == new,
            _ => old.place == new.place,
        };
        old.op == new.op
            && (old.results().len(), old.args().len()) == (new.results().len(), new.args().len())
            && old.operands().iter().zip(new.operands()).all(is_alike)
    }

    fn leads_alike(&self, old: &Edge, new: &Edge) -> bool {
        let is_added = !self.before.blocks.is_valid(new.target);
        let last = if is_added { &self.after.blocks[new.target].edges[0] } else { new };
        let args = old.args.iter().map(|&arg| self.after.values.resolve(arg));
        last.target == old.target && args.eq(last.args.iter().copied())
    }

    fn addition(&self, inst: &Inst<Op>) -> Result<(), Rule> {
        let is_harmless = match inst.op.role() {
            Role::Keep => true,
            Role::Copy { .. } => inst.results().iter().all(|result| result.name().is_none()),
            _ => constant(inst).is_some_and(|value| self.constants.get(&value) == Some(&inst.op)),
        };
        require(is_harmless, Rule::Changed)?;
        let allowed = self.allocatable | Registers::from_iter(Op::REGISTERS.scratch);
        require((Registers::of(inst.results()) - allowed).is_empty(), Rule::Forbidden)
    }

    fn constraints(&self, old: &Inst<Op>, new: &Inst<Op>) -> Result<(), Rule> {
        for (old, new) in old.operands().iter().zip(new.operands()) {
            if old.place.is_some() {
                require(old.place == new.place, Rule::Fixed)?;
                continue;
            }
            let allowed =
                self.allocatable & Class::of(self.before.values.ty(old.value)).registers();
            require(Register::of(*new).is_some_and(|it| allowed.contains(it)), Rule::Forbidden)?;
        }
        let (mut written, is_early) = (Registers::NONE, old.op.is_early_clobber());
        for (index, (wanted, result)) in old.results().iter().zip(new.results()).enumerate() {
            let Some(register) = Register::of(*result) else { continue };
            require(!written.contains(register), Rule::Overlap)?;
            written |= register;

            let tied = Op::tied_argument(self.after, new, index);
            require(tied.is_none_or(|arg| new.args()[arg].place == result.place), Rule::Tied)?;
            for (arg, (old, new)) in old.args().iter().zip(new.args()).enumerate() {
                let is_meant = tied == Some(arg) || old.place.is_some() && wanted.place.is_some();
                let is_too_early = is_early && new.place == result.place;
                require(is_meant || !is_too_early, Rule::Overlap)?;
            }
        }
        Ok(())
    }
}
