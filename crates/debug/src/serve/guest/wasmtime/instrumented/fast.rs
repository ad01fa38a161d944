//! Writes the instrumented copy of one function.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasm_encoder::{BlockType, BranchHint, Encode};
use wasmparser::BinaryReader;

use super::plan::{Function, Kind, Run};
use super::shadow::{Assembler, Layout, Number, SLOT_BYTES, Slot};
use crate::image::Image;
use crate::machine::wasm::code;

/// The indices of what the copy of the module has added.
#[derive(Clone, Copy)]
pub struct Added {
    pub memory: u32,
    /// The global that points to the next frame.
    pub top: u32,
    /// The function that takes a frame and a run's number, and calls its slow path.
    pub slow: u32,
    pub layout: Layout,
}

/// Says which instruction the code from an offset on stands for.
#[derive(Clone, Copy)]
pub struct Mark {
    pub offset: u32,
    pub instruction: u32,
}

/// A function's copy. All offsets count from its start.
pub struct Body {
    pub bytes: Vec<u8>,
    pub locals: u32,
    pub marks: Vec<Mark>,
    /// These say that slow paths are seldom taken.
    pub hints: Vec<BranchHint>,
}

/// The locals of one run.
#[derive(Default)]
struct Uses {
    /// Those that it reads before it writes them.
    inputs: BTreeSet<u32>,
    written: BTreeSet<u32>,
}

struct Writer<'a> {
    image: &'a Image,
    function: &'a Function,
    added: Added,
    code: Assembler,
    marks: Vec<Mark>,
    hints: Vec<u32>,
    /// The locals that take operands into a run and out of it, by height and type.
    carriers: FxHashMap<(u32, Number), u32>,
    new_locals: Vec<Number>,
    /// The locals that any run takes from an earlier one.
    shared: BTreeSet<u32>,
}

/// `first_run` is how many runs the module has before this function.
pub fn write(image: &Image, function: &Function, first_run: u32, added: Added) -> Result<Body> {
    let uses: Vec<Uses> = function.runs.iter().map(|run| Uses::of(function, run)).collect();
    let mut writer = Writer {
        image,
        function,
        added,
        code: Assembler::new(added.memory, function.local_count()),
        marks: Vec::new(),
        hints: Vec::new(),
        carriers: FxHashMap::default(),
        new_locals: vec![Number::I32],
        shared: uses.iter().flat_map(|uses| &uses.inputs).copied().collect(),
    };
    writer.prologue();
    let mut next = 0;
    for ((run, uses), number) in function.runs.iter().zip(&uses).zip(first_run..) {
        (next..run.instructions.start).for_each(|unreachable| writer.instruction(unreachable));
        writer.run(run, uses, number);
        next = run.instructions.end;
    }
    (next..function.instructions.len()).for_each(|unreachable| writer.instruction(unreachable));
    writer.finish()
}

impl Uses {
    fn of(function: &Function, run: &Run) -> Uses {
        let mut uses = Uses::default();
        for instruction in &function.instructions[run.instructions.clone()] {
            match instruction.kind {
                Kind::LocalGet(local) if !uses.written.contains(&local) => {
                    uses.inputs.insert(local)
                }
                Kind::LocalSet(local) => uses.written.insert(local),
                _ => continue,
            };
        }
        uses
    }
}

impl Writer<'_> {
    /// Takes the next frame, and gives it the parameters and the other locals' zeros.
    fn prologue(&mut self) {
        let function = self.function;
        self.code.sink().global_get(self.added.top).local_set(function.local_count());
        let mut zeroed = 0;
        for &local in function.framed_locals.keys() {
            let Some(slot) = function.local(local) else { continue };
            if local < function.parameters {
                self.code.store_local(slot, local);
            } else if slot.offset + slot.ty.bytes() > zeroed {
                let wide = Slot::in_frame(Number::V128, slot.offset);
                self.code.store(wide, |code| _ = code.sink().v128_const(0));
                zeroed = slot.offset + SLOT_BYTES;
            }
        }
    }

    fn run(&mut self, run: &Run, uses: &Uses, number: u32) {
        let function = self.function;
        let is_opening = |&it: &usize| function.instructions[it].kind == Kind::Opening;
        let openings = run.instructions.clone().take_while(is_opening);
        let first = run.instructions.start + openings.inspect(|&it| self.instruction(it)).count();
        let last = run.instructions.end - 1;
        let (inputs, outputs) = (self.carried(first, run.base), self.carried(last, run.base));
        // Each path gets its own copy of a branch, so that the test stays next to its comparison.
        let branch = match function.instructions[last].kind {
            Kind::BranchIf(depth) if outputs.len() == 1 => Some(depth + 1),
            _ => None,
        };
        let leave = |code: &mut Assembler| match branch {
            Some(depth) => _ = code.sink().br_if(depth),
            None => outputs.iter().for_each(|&(_, carrier)| _ = code.sink().local_set(carrier)),
        };

        self.mark(first);
        inputs.iter().for_each(|&(_, carrier)| _ = self.code.sink().local_set(carrier));
        self.code.test(self.added.layout.flags + number);
        self.hints.push(self.code.bytes.len() as u32);
        self.code.sink().if_(BlockType::Empty);
        inputs.iter().for_each(|&(slot, carrier)| self.code.store_local(slot, carrier));
        self.call_slow_path(uses, number);
        outputs.iter().rev().for_each(|&(slot, _)| self.code.load(slot));
        leave(&mut self.code);
        if first < last {
            self.code.sink().else_();
            inputs.iter().rev().for_each(|&(_, carrier)| _ = self.code.sink().local_get(carrier));
            (first..last).for_each(|instruction| self.instruction(instruction));
            leave(&mut self.code);
        }
        self.code.sink().end();
        if branch.is_none() {
            outputs.iter().rev().for_each(|&(_, carrier)| _ = self.code.sink().local_get(carrier));
            self.instruction(last);
        }
    }

    fn call_slow_path(&mut self, uses: &Uses, number: u32) {
        let slot = |&local: &u32| Some((self.function.local(local)?, local));
        for (slot, local) in uses.inputs.iter().filter_map(slot).filter(|(it, _)| !it.is_in_frame) {
            self.code.store_local(slot, local);
        }
        self.code.push_frame();
        self.code.sink().i32_const(number.cast_signed()).call(self.added.slow);
        for (slot, local) in
            uses.written.iter().filter(|it| self.shared.contains(it)).filter_map(slot)
        {
            self.code.load(slot);
            self.code.sink().local_set(local);
        }
    }

    /// Copies an instruction, and keeps the frame up to date.
    fn instruction(&mut self, number: usize) {
        let function = self.function;
        let kind = function.instructions[number].kind;
        self.mark(number);
        if let Kind::Call | Kind::TailCall = kind {
            let kept = if kind == Kind::Call { function.frame_bytes } else { 0 };
            self.code.push_frame();
            self.code.sink().i32_const(kept.cast_signed()).i32_add().global_set(self.added.top);
        }
        self.code.bytes.extend(code::bytes(self.image, function.extent(number)));
        if let Kind::LocalSet(local) = kind
            && let Some(slot) = function.local(local).filter(|slot| slot.is_in_frame)
        {
            self.code.store_local(slot, local);
        }
        if let Some(result) = function.result(number).filter(|result| result.is_kept)
            && let Some(slot) = function.operand(result)
        {
            let carrier = self.carrier(result.height, slot.ty);
            self.code.sink().local_tee(carrier);
            self.code.store_local(slot, carrier);
        }
    }

    /// The operands above `base` before an instruction, from the top, each with its carrier.
    fn carried(&mut self, instruction: usize, base: u32) -> Vec<(Slot, u32)> {
        let function = self.function;
        let operands = function.stack_before(instruction).take_while(|it| it.height > base);
        let slots = operands.filter_map(|it| Some((function.operand(it)?, it.height)));
        slots.map(|(slot, height)| (slot, self.carrier(height, slot.ty))).collect()
    }

    fn carrier(&mut self, height: u32, ty: Number) -> u32 {
        *self.carriers.entry((height, ty)).or_insert_with(|| {
            self.new_locals.push(ty);
            self.function.local_count() + self.new_locals.len() as u32 - 1
        })
    }

    fn mark(&mut self, instruction: usize) {
        self.marks
            .push(Mark { offset: self.code.bytes.len() as u32, instruction: instruction as u32 });
    }

    /// Puts the declarations of locals in front.
    fn finish(mut self) -> Result<Body> {
        let function = self.function;
        let declarations =
            code::bytes(self.image, function.code.start.into()..function.extent(0).start);
        let mut reader = BinaryReader::new(declarations, 0);
        let mut bytes = Vec::new();
        (reader.read_var_u32()? + self.new_locals.len() as u32).encode(&mut bytes);
        bytes.extend(&declarations[reader.current_position()..]);
        for ty in &self.new_locals {
            1_u32.encode(&mut bytes);
            ty.encoded().encode(&mut bytes);
        }
        let start = bytes.len() as u32;
        bytes.extend(self.code.bytes);
        self.marks.iter_mut().for_each(|mark| mark.offset += start);
        let hint = |offset| BranchHint { branch_func_offset: start + offset, branch_hint_value: 0 };
        let (locals, hints) = (
            function.local_count() + self.new_locals.len() as u32,
            self.hints.into_iter().map(hint).collect(),
        );
        Ok(Body { bytes, locals, marks: self.marks, hints })
    }
}
