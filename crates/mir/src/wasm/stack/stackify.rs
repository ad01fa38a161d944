//! `reg-stackify`, LLVM's `RegStackify`: leaves values on the operand stack, between a definition
//! and a use in the same block, so that they need no local. There are three ways:
//!
//! - A constant is *recomputed* at each use. At `-O0` only this is done.
//! - A definition with one use is *moved* down to it.
//! - One with several uses is moved down to the first, behind a *tee* that keeps it for the others.
//!
//! Of several results, the first few may stay on the stack if one instruction takes them in order.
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

struct Stackifier<'a> {
    cx: &'a Context<'a>,
    values: &'a mut Values,
    /// How many uses each value has in the whole function.
    uses: SecondaryMap<Value, u32>,
    /// For each value, how many of its uses in this block are still to be placed.
    unplaced_uses: SecondaryMap<Value, u32>,
    /// The index in `waiting` of each value's definition, if that is in this block.
    definitions: SecondaryMap<Value, u32>,
    /// The block's instructions in their old order, with gaps for those that have moved.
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
    let mut uses = function.use_counts();
    if let Some(base) = function.frame.base {
        // Debuggers are one more user of the frame base.
        uses[base.value] += 1;
    }
    let count = function.values.count();
    let mut stackifier = Stackifier {
        cx,
        values: &mut function.values,
        uses,
        unplaced_uses: SecondaryMap::with_capacity(count),
        definitions: SecondaryMap::with_capacity(count),
        waiting: Vec::new(),
        writers: Vec::new(),
        accessors: Vec::new(),
        placed: Vec::new(),
        pending: Vec::new(),
    };
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        stackifier.rebuild(insts);
        forget_false_positions(insts);
    }
    Ok(())
}

impl Stackifier<'_> {
    fn rebuild(&mut self, insts: &mut Vec<Inst>) {
        self.writers.clear();
        self.accessors.clear();
        for (index, inst) in insts.drain(..).enumerate() {
            inst.arg_values().for_each(|arg| self.unplaced_uses[arg] += 1);
            inst.result_values().for_each(|result| self.definitions[result] = index as u32);
            let effect = inst.op.side_effect();
            self.accessors.extend((effect != SideEffect::None).then_some(index));
            self.writers.extend((effect == SideEffect::Writes).then_some(index));
            self.waiting.push(Some(inst));
        }
        while let Some(root) = self.waiting.pop() {
            root.into_iter().for_each(|root| self.place(root));
            while let Some((user, index)) = self.pending.pop() {
                self.visit(user, index);
            }
        }
        insts.extend(self.placed.drain(..).rev());
    }

    fn place(&mut self, inst: Inst) {
        if inst.op.reads_locals() {
            inst.arg_values().for_each(|arg| self.unplaced_uses[arg] -= 1);
        } else {
            self.pending.extend((0..inst.args().len()).map(|index| (self.placed.len(), index)));
        }
        self.placed.push(inst);
    }

    /// Puts one argument on the stack, if there is a way.
    fn visit(&mut self, user: usize, index: usize) {
        let (value, depth) = (self.placed[user].arg(index), self.pending.len() as u32);
        self.unplaced_uses[value] -= 1;
        if let Some(push) = push_immediate(self.values, value, depth) {
            self.placed[user].args_mut()[index] = push.results()[0];
            return self.placed.push(push);
        }
        let Some((mut definition, stacked)) = self.take_definition(user, index) else { return };

        if self.uses[value] > 1 {
            self.cx.count("values teed", 1);
            let [before, after] =
                [(); 2].map(|()| Operand::at(self.values.copy(value), Place::Stack(depth)));
            self.placed[user].args_mut()[index] = after;
            self.placed.push(Inst::new(
                Op::Tee,
                &[after, value.into()],
                &[before],
                definition.from,
            ));
            definition.results_mut()[0] = before;
        } else {
            self.pending.truncate(self.pending.len() + 1 - stacked);
            let args = &mut self.placed[user].args_mut()[index + 1 - stacked..=index];
            for (depth, (arg, result)) in
                (self.pending.len() as u32..).zip(args.iter_mut().zip(definition.results_mut()))
            {
                self.unplaced_uses[arg.value] = 0;
                arg.place = Some(Place::Stack(depth));
                *result = *arg;
            }
        }
        self.place(definition);
    }

    /// Takes the definition of an argument, if it may move to just before all that is placed. Also
    /// gives how many of its results then stay on the stack, this argument being the last of them.
    fn take_definition(&mut self, user: usize, index: usize) -> Option<(Inst, usize)> {
        if self.cx.options.level == Level::Fast {
            return None;
        }
        let args = &self.placed[user].args()[..=index];
        let at = self.definitions[args[index].value] as usize;
        let definition = self.waiting.get(at)?.as_ref().filter(|it| !it.op.is_pad())?;
        let stacked =
            1 + definition.result_values().position(|result| result == args[index].value)?;
        let (on_stack, in_locals) = definition.results().split_at(stacked);
        let fits = match definition.results() {
            [only] => self.unplaced_uses[only.value] == 0,
            _ => {
                args.ends_with(on_stack)
                    && on_stack.iter().all(|result| self.uses[result.value] == 1)
                    && in_locals.iter().all(|result| self.unplaced_uses[result.value] == 0)
            }
        };
        let obstacles = match definition.op.side_effect() {
            SideEffect::None => &mut Vec::new(),
            SideEffect::Reads => &mut self.writers,
            SideEffect::Writes => &mut self.accessors,
        };
        while obstacles
            .pop_if(|&mut last| self.waiting.get(last).is_none_or(Option::is_none))
            .is_some()
        {}
        if !fits || obstacles.last().is_some_and(|&last| last > at) {
            return None;
        }
        Some((self.waiting[at].take()?, stacked))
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
