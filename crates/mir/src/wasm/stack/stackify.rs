//! `reg-stackify`, LLVM's `RegStackify`: leaves values on the operand stack, between a definition
//! and a use in the same block, so that they need no local. There are three ways:
//!
//! - A constant is *recomputed* at each use.
//! - A definition with one use is *moved* down to it.
//! - One with several uses is moved down to the first, behind a *tee* that keeps it for the others.
//!
//! Of several results, the first few may stay on the stack if one instruction takes them in order.
//!
//! At `-O0` nothing changes places, and what value tracking could not compute again keeps a local.
//!
//! ```text
//! %a = load %p                 %t@stack0 = load %p
//! %b = add %a, 1         =>    %s@stack0, %a = local.tee %t@stack0
//! store %q, %a                 ...
//! ```
//!
//! Each block is rebuilt from its end, in one walk: an instruction is placed, and then the trees of
//! its arguments from right to left. So a definition can move exactly when all its other uses are
//! placed, and nothing that it may not pass is still waiting.

use cranelift_entity::SecondaryMap;

use super::push_immediate;
use crate::Result;
use crate::ir::{Opcode, Operand, Place, Provenance, SideEffect, Value, Values};
use crate::pass::{Context, Level};
use crate::wasm::{Function, Inst, Op};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// How many uses the value has in the whole function.
    total: u32,
    /// How many of those in this block are still to be placed.
    unplaced: u32,
    /// The index in `waiting` of its definition, if that is in this block.
    definition: u32,
}

struct Stackifier<'a> {
    cx: &'a Context<'a>,
    values: &'a mut Values,
    usages: SecondaryMap<Value, Usage>,
    is_fast: bool,
    /// Whether a definition has moved past another instruction of the block.
    has_reordered: bool,
    /// The block's instructions in their old order, with gaps for those that have moved. The
    /// last is never a gap.
    waiting: Vec<Option<Inst>>,
    /// The indices in `waiting` of the instructions that write, and of those that read or write.
    writers: Vec<usize>,
    accessors: Vec<usize>,
    /// The new order, from the end.
    placed: Vec<Inst>,
    /// The arguments still to visit, as an index in `placed` and one in its arguments. The operand
    /// stack has just this shape when the last of them has been pushed.
    pending: Vec<(usize, usize)>,
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut usages = function.value_map::<Usage>();
    function.for_each_use(|value| usages[value].total += 1);
    if let Some(base) = function.frame.base {
        // Debuggers are one more user of the frame base.
        usages[base.value].total += 1;
    }
    let mut stackifier = Stackifier {
        cx,
        values: &mut function.values,
        usages,
        is_fast: cx.options.level == Level::Fast,
        has_reordered: false,
        waiting: Vec::new(),
        writers: Vec::new(),
        accessors: Vec::new(),
        placed: Vec::new(),
        pending: Vec::new(),
    };
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        stackifier.rebuild(insts);
        if std::mem::take(&mut stackifier.has_reordered) {
            forget_false_positions(insts);
        }
    }
    Ok(())
}

impl Stackifier<'_> {
    fn rebuild(&mut self, insts: &mut Vec<Inst>) {
        self.writers.clear();
        self.accessors.clear();
        for (index, inst) in insts.drain(..).enumerate() {
            inst.arg_values().for_each(|arg| self.usages[arg].unplaced += 1);
            inst.result_values().for_each(|result| self.usages[result].definition = index as u32);
            if !self.is_fast {
                let effect = inst.op.side_effect();
                self.accessors.extend((effect != SideEffect::None).then_some(index));
                self.writers.extend((effect == SideEffect::Writes).then_some(index));
            }
            self.waiting.push(Some(inst));
        }
        while let Some(root) = self.waiting.len().checked_sub(1).and_then(|at| self.take(at)) {
            self.place(root);
            while let Some((user, index)) = self.pending.pop() {
                self.visit(user, index);
            }
        }
        self.placed.reverse();
        insts.append(&mut self.placed);
    }

    fn place(&mut self, inst: Inst) {
        if inst.op.reads_locals() {
            inst.arg_values().for_each(|arg| self.usages[arg].unplaced -= 1);
        } else {
            (0..inst.args().len()).for_each(|index| self.pending.push((self.placed.len(), index)));
        }
        self.placed.push(inst);
    }

    /// Puts one argument on the stack, if there is a way.
    fn visit(&mut self, user: usize, index: usize) {
        let (value, depth) = (self.placed[user].arg(index), self.pending.len() as u32);
        self.usages[value].unplaced -= 1;
        if let Some(push) = push_immediate(self.values, value, depth) {
            self.placed[user].args_mut()[index] = push.results()[0];
            return self.placed.push(push);
        }
        let Some((mut definition, stacked)) = self.take_definition(user, index) else { return };

        if self.usages[value].total > 1 {
            self.cx.count("values teed", 1);
            let mut copy = || Operand::at(self.values.copy(value), Place::Stack(depth));
            let (before, after) = (copy(), copy());
            self.placed[user].args_mut()[index] = after;
            let tee = Inst::new(Op::Tee, &[after, value.into()], &[before], definition.from);
            self.placed.push(tee);
            definition.results_mut()[0] = before;
        } else {
            self.pending.truncate(self.pending.len() + 1 - stacked);
            let args = &mut self.placed[user].args_mut()[index + 1 - stacked..=index];
            for (depth, (arg, result)) in
                (self.pending.len() as u32..).zip(args.iter_mut().zip(definition.results_mut()))
            {
                self.usages[arg.value].unplaced = 0;
                arg.place = Some(Place::Stack(depth));
                *result = *arg;
            }
        }
        self.place(definition);
    }

    /// Takes the definition of an argument, if it may move to just before all that is placed. Also
    /// gives how many of its results then stay on the stack, this argument being the last of them.
    fn take_definition(&mut self, user: usize, index: usize) -> Option<(Inst, usize)> {
        let args = &self.placed[user].args()[..=index];
        let (value, usage) = (args[index].value, self.usages[args[index].value]);
        let at = usage.definition as usize;
        let moves = at + 1 < self.waiting.len();
        if usage.unplaced > 0 || moves && self.is_fast {
            return None;
        }
        let definition = self.waiting.get(at)?.as_ref().filter(|it| !it.op.is_pad())?;
        let stacked = 1 + definition.result_values().position(|result| result == value)?;
        let (on_stack, in_locals) = definition.results().split_at(stacked);
        let fits = definition.results().len() == 1
            || args.ends_with(on_stack)
                && on_stack.iter().all(|result| self.usages[result.value].total == 1)
                && in_locals.iter().all(|result| self.usages[result.value].unplaced == 0);
        let effect = definition.op.side_effect();
        let would_be_lost = usage.total == 1 && effect != SideEffect::None;
        if !fits || self.is_fast && would_be_lost || moves && self.is_held_back(at, effect) {
            return None;
        }
        self.has_reordered |= moves;
        Some((self.take(at)?, stacked))
    }

    /// Whether something that the instruction at `at` may not pass is waiting after it.
    fn is_held_back(&mut self, at: usize, effect: SideEffect) -> bool {
        let obstacles = match effect {
            SideEffect::None | SideEffect::MayTrap => return false,
            SideEffect::Reads => &mut self.writers,
            SideEffect::Writes => &mut self.accessors,
        };
        let has_gone = |index: &mut usize| self.waiting.get(*index).is_none_or(Option::is_none);
        while obstacles.pop_if(has_gone).is_some() {}
        obstacles.last().is_some_and(|&last| last > at)
    }

    fn take(&mut self, at: usize) -> Option<Inst> {
        let inst = self.waiting[at].take();
        while self.waiting.last().is_some_and(Option::is_none) {
            self.waiting.pop();
        }
        inst
    }
}

/// Takes the position from each instruction that is no longer in source order. Those that write
/// always are, so one that now precedes a writer that it used to follow has been hoisted. That also
/// loses its line, at which a debugger would stop too early.
fn forget_false_positions(insts: &mut [Inst]) {
    let mut limit = None;
    for inst in insts.iter_mut().rev().filter(|inst| inst.from.position.is_some()) {
        if inst.op.side_effect() == SideEffect::Writes {
            limit = inst.from.position;
        } else if limit.is_some() && inst.from.position > limit {
            inst.from = Provenance::default();
        }
    }
    let mut latest = None;
    for inst in insts {
        if inst.from.position < latest {
            inst.from = inst.from.moved();
        }
        latest = latest.max(inst.from.position);
    }
}
