//! `tidy-copies`: removes the moves, spills, reloads and constants that allocation need not have
//! left, since the allocator knows a value in only one register at a time.
//!
//! A walk forwards knows what each integer register equals. It drops what changes nothing, and lets
//! instructions read the source of a move. Then a walk backwards drops the copies that nothing reads.
//!
//! ```text
//! _@x2 = copy _@x20
//! %1@x0 = ldr %0@x2    =>    %1@x0 = ldr %0@x20
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::isa::{Access, Function, Inst, Op, Register, Registers};
use super::writer::nameless;
use crate::Result;
use crate::analysis::Cfg;
use crate::ir::{Block, BlockData, Operand, Place, Slot};
use crate::pass::{Context, Level};

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    // Inline assembly is rare, and ties and clobbers its registers in ways of its own.
    if context.options.level != Level::Fast && function.assemblies.is_empty() {
        let cfg = Cfg::new(function);
        remove_repeated(function, &cfg);
        remove_unread(function, &cfg);
    }
    Ok(())
}

/// Something that a register can be known to equal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Register(Register),
    Slot(Slot),
    /// By its number among the function's.
    Constant(u32),
}

/// For each integer register that is `known`, what it equals. That is never one that is known itself.
#[derive(Clone, Copy)]
struct Equalities {
    known: Registers,
    sources: [Source; 32],
}

impl Equalities {
    const NONE: Equalities =
        Equalities { known: Registers::NONE, sources: [Source::Constant(0); 32] };

    fn source(&self, register: Register) -> Source {
        match self.known.contains(register) {
            true => self.sources[usize::from(register.index())],
            false => Source::Register(register),
        }
    }

    fn holders(&self, source: Source) -> Registers {
        self.known.iter().filter(|&register| self.source(register) == source).collect()
    }

    fn set(&mut self, registers: Registers, source: Source) {
        registers.iter().for_each(|register| self.sources[usize::from(register.index())] = source);
        self.known |= registers;
    }

    fn overwrite(&mut self, written: Registers) {
        let is_stale = |&register: &Register| match self.source(register) {
            Source::Register(other) => written.contains(other),
            Source::Slot(_) | Source::Constant(_) => false,
        };
        self.known =
            self.known - written - self.known.iter().filter(is_stale).collect::<Registers>();
    }

    fn meet(&mut self, other: &Equalities) {
        let agrees = |&register: &Register| self.source(register) == other.source(register);
        self.known = self.known.iter().filter(agrees).collect();
    }

    /// Follows a copy, and says whether it changes anything.
    fn copy(&mut self, to: Source, from: Source) -> bool {
        let resolve =
            |side| if let Source::Register(register) = side { self.source(register) } else { side };
        let source = resolve(from);
        // Equal constants may be different values, and tracking follows one only through its copies.
        let is_constant = matches!((from, source), (Source::Register(_), Source::Constant(_)));
        if to == from || resolve(to) == source && !is_constant {
            return false;
        }
        match (to, from) {
            (Source::Register(to), _) => {
                self.overwrite(to.into());
                self.set(to.into(), source);
            }
            (slot, Source::Register(from)) => {
                self.known = self.known - self.holders(slot);
                let root = if let Source::Register(root) = source { root } else { from };
                let others = if is_constant { Registers::NONE } else { self.holders(source) };
                self.set(others | root, slot);
            }
            _ => {}
        }
        true
    }
}

/// The place of `operand`, if it is one that [`Equalities`] follows.
fn followed(operand: Operand) -> Option<Source> {
    match operand.place? {
        Place::Slot(slot) => Some(Source::Slot(slot)),
        _ => {
            let general = (Registers::ALLOCATABLE - Registers::FLOAT) | Register::SCRATCH;
            Register::of(operand)
                .filter(|&register| general.contains(register))
                .map(Source::Register)
        }
    }
}

fn remove_repeated(function: &mut Function, cfg: &Cfg) {
    let mut constants = FxHashMap::default();
    let mut entering = function.block_map::<Option<Box<Equalities>>>();
    for &block in cfg.order() {
        let is_in_cycle = cfg.backward_predecessors(block).next().is_some();
        let mut state = entering[block]
            .take()
            .filter(|_| !is_in_cycle)
            .map_or(Equalities::NONE, |state| *state);
        let block = &mut function.blocks[block];
        block.insts.retain_mut(|inst| {
            let number = |key| {
                let next = constants.len() as u32;
                *constants.entry(key).or_insert(next)
            };
            simplify(inst, &mut state, number)
        });
        for next in block.successors() {
            entering[next].get_or_insert_with(|| Box::new(state)).meet(&state);
        }
    }
}

/// Follows `inst`, improves it if it can, and says whether it is still needed.
fn simplify(inst: &mut Inst, state: &mut Equalities, number: impl FnOnce(u64) -> u32) -> bool {
    match (inst.op, inst.operands()) {
        (Op::Copy { access: Access::X }, &[result, arg]) if result.name().is_none() => {
            if let (Some(to), Some(from)) = (followed(result), followed(arg)) {
                // A register is quicker than a slot, and the first of a chain lets the others die.
                let better = match from {
                    Source::Register(register) => Some(state.source(register)),
                    slot => state.holders(slot).iter().next().map(Source::Register),
                };
                if let Some(Source::Register(register)) = better {
                    inst.args_mut()[0].place = Some(register.place());
                }
                return state.copy(to, from);
            }
        }
        // Only a value's type changes, as from a scalar to the first lane of a vector.
        (Op::Copy { access }, &[result, arg]) if access.is_float() && result.place == arg.place => {
            inst.op = Op::Rename;
        }
        (Op::Constant { bits, .. }, &[result]) => {
            if let Some(to) = followed(result) {
                if !state.copy(to, Source::Constant(number(bits))) {
                    // The name must still be given, for an edge may pass it on.
                    *inst =
                        Inst::new(Op::Rename, &[result], &[nameless(result)], inst.from.moved());
                }
                return true;
            }
        }
        _ if inst.op.has_free_arguments() => {
            for arg in inst.args_mut() {
                if let Some(Source::Register(source)) = Register::of(*arg).map(|x| state.source(x))
                    && source != Register::SCRATCH
                {
                    arg.place = Some(source.place());
                }
            }
        }
        _ => {}
    }
    if let Some(slot @ Source::Slot(_)) =
        inst.results().first().and_then(|&result| followed(result))
    {
        state.known = state.known - state.holders(slot);
    }
    if let Op::StoreSlot { slot, .. } = inst.op {
        state.known = state.known - state.holders(Source::Slot(slot));
    }
    // Pseudo-instructions may use the scratch register.
    state.overwrite(Registers::of(inst.results()) | inst.op.clobbers() | Register::SCRATCH);
    true
}

fn remove_unread(function: &mut Function, cfg: &Cfg) {
    let mut live_in = function.block_map::<Registers>();
    let live_out = |live_in: &SecondaryMap<Block, Registers>, block: &BlockData<Op>| {
        block.successors().fold(Registers::NONE, |live, next| live | live_in[next])
    };
    // What each block reads before it writes it, and what it writes.
    let summary = |&block: &Block| {
        function.blocks[block].insts.iter().rev().fold(
            (Registers::NONE, Registers::NONE),
            |(read, written), inst| {
                (
                    live_before(inst, read),
                    written | Registers::of(inst.results()) | inst.op.clobbers(),
                )
            },
        )
    };
    let summaries: Vec<_> = cfg.order().iter().map(summary).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (&block, &(read, written)) in cfg.order().iter().zip(&summaries).rev() {
            let live = read | (live_out(&live_in, &function.blocks[block]) - written);
            has_changed |= std::mem::replace(&mut live_in[block], live) != live;
        }
    }
    let mut is_needed = Vec::new();
    for &block in cfg.order() {
        let block = &mut function.blocks[block];
        let mut live = live_out(&live_in, block);
        for inst in block.insts.iter().rev() {
            let is_unread = matches!((inst.op, inst.results()), (Op::Copy { .. }, &[result])
                if inst.from.position.is_none() && result.name().is_none()
                    && Register::of(result).is_some_and(|register| !live.contains(register)));
            live = if is_unread { live } else { live_before(inst, live) };
            is_needed.push(!is_unread);
        }
        block.insts.retain(|_| is_needed.pop() == Some(true));
    }
}

fn live_before(inst: &Inst, live: Registers) -> Registers {
    (live - Registers::of(inst.results()) - inst.op.clobbers()) | Registers::of(inst.args())
}
