//! Cuts a function into runs, and chooses the places that its shadow frame holds.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use wasmparser::{BlockType, Operator};

use super::shadow::{Number, SLOT_BYTES, Slot};
use crate::dwarf;
use crate::image::{Code, Image};
use crate::machine::Place;
use crate::machine::wasm::code::{self, Validator};

/// What the copy of an instruction needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A `block` at the start of a run.
    Opening,
    LocalGet(u32),
    /// `local.set` or `local.tee`.
    LocalSet(u32),
    GlobalGet(u32),
    GlobalSet(u32),
    /// Takes some numbers and gives at most one, and means the same in any module with this memory.
    Plain {
        operands: u32,
    },
    /// All the rest end a run. This one is a `br_if` that passes no values.
    BranchIf(u32),
    Call,
    TailCall,
    Other,
}

impl Kind {
    pub fn ends_run(self) -> bool {
        matches!(self, Kind::BranchIf(_) | Kind::Call | Kind::TailCall | Kind::Other)
    }
}

pub struct Instruction {
    pub pc: u32,
    pub kind: Kind,
    /// The top of the operand stack before it, as an index of [`Function::operands`].
    top: u32,
    /// Whether it pushes exactly one value.
    has_one_result: bool,
}

/// A value on the operand stack, from its push to its pop. The first stands for the empty stack.
#[derive(Clone, Copy, Default)]
pub struct Operand {
    below: u32,
    /// One more than its index on the stack.
    pub height: u32,
    ty: Option<Number>,
    /// Whether it is stored in the frame when it is pushed, since the DWARF names it.
    pub is_kept: bool,
    /// Only the sole result of an instruction can be.
    can_be_kept: bool,
}

/// Instructions that run one after another. Only the last may branch, call or touch a reference.
pub struct Run {
    pub instructions: Range<usize>,
    /// How many operands lie below all that it touches.
    pub base: u32,
}

pub struct Function {
    pub instructions: Vec<Instruction>,
    /// In order. Code that can't be reached is in none.
    pub runs: Vec<Run>,
    pub code: Range<u32>,
    pub parameters: u32,
    locals: Vec<Option<Number>>,
    operands: Vec<Operand>,
    /// The offsets in the frame, by the place's index.
    pub framed_locals: BTreeMap<u32, u32>,
    framed_operands: BTreeMap<u32, u32>,
    pub frame_bytes: u32,
}

impl Function {
    /// Validates a function. `described` is all that the DWARF has for its code.
    pub fn plan(
        image: &Image,
        code: &Code,
        mut validator: Validator,
        described: &[dwarf::Function],
    ) -> Result<Function> {
        let parameters = validator.len_locals();
        code::read_locals(image, code, &mut validator)?;
        let local = |index| validator.get_local_type(index).and_then(Number::of);
        let mut function = Function {
            instructions: Vec::new(),
            runs: Vec::new(),
            code: code.range.start as u32..code.range.end as u32,
            parameters,
            locals: (0..validator.len_locals()).map(local).collect(),
            operands: vec![Operand::default()],
            framed_locals: BTreeMap::new(),
            framed_operands: BTreeMap::new(),
            frame_bytes: 0,
        };
        function.cut(image, code, &mut validator)?;
        described.iter().for_each(|described| function.keep_places(described));
        function.lay_out_frame();
        Ok(function)
    }

    fn cut(&mut self, image: &Image, code: &Code, validator: &mut Validator) -> Result<()> {
        let mut operators = code::operators(image, code.entry..code.range.end);
        let (mut top, mut open) = (0, None::<Run>);
        while !operators.eof() {
            let (operator, pc) = operators.read_with_offset()?;
            let is_reachable = validator.get_control_frame(0).is_some_and(|it| !it.unreachable);
            let arity = operator.operator_arity(&*validator);
            validator.op(image.code_offset + pc, &operator)?;
            let (operands, results) = arity.context("an instruction has an unknown type")?;
            let (before, number) = (top, self.instructions.len());
            top = self.follow(top, results, validator);

            let are_numbers =
                |top, count| self.stack(top).take(count as usize).all(|it| it.ty.is_some());
            let has_numbers = are_numbers(before, operands) && are_numbers(top, results);
            let is_at_start = open.is_none()
                || self.instructions.last().is_some_and(|it| it.kind == Kind::Opening);
            let kind = match operator {
                _ if !is_reachable => Kind::Other,
                Operator::Block { blockty: BlockType::Empty } if is_at_start => Kind::Opening,
                _ => classify(&operator, operands)
                    .filter(|kind| has_numbers || kind.ends_run())
                    .unwrap_or(Kind::Other),
            };
            self.instructions.push(Instruction {
                pc: pc as u32,
                kind,
                top: before,
                has_one_result: results == 1,
            });
            if is_reachable {
                let height = self.operands[before as usize].height;
                let run = open.get_or_insert(Run { instructions: number..number, base: height });
                run.instructions.end += 1;
                // A watchpoint needs the operands of `memory.init`.
                if !kind.ends_run() || matches!(operator, Operator::MemoryInit { .. }) {
                    run.base = run.base.min(height - operands);
                }
                self.runs.extend(open.take_if(|_| kind.ends_run()));
            }
        }
        Ok(operators.finish()?)
    }

    /// The top of the stack after the instruction that the validator has just seen.
    fn follow(&mut self, mut top: u32, results: u32, validator: &Validator) -> u32 {
        let after = validator.operand_stack_height();
        while self.operands[top as usize].height > after.saturating_sub(results) {
            top = self.operands[top as usize].below;
        }
        for height in self.operands[top as usize].height + 1..=after {
            let ty = validator
                .get_operand_type((after - height) as usize)
                .flatten()
                .and_then(Number::of);
            let can_be_kept = results == 1 && height == after && ty.is_some();
            self.operands.push(Operand { below: top, height, ty, is_kept: false, can_be_kept });
            top = self.operands.len() as u32 - 1;
        }
        top
    }

    fn keep_places(&mut self, described: &dwarf::Function) {
        for (range, expression) in described.locations().flat_map(dwarf::Location::entries) {
            for place in expression.places() {
                match place {
                    Place::Local(index) if self.local(index).is_some() => {
                        self.framed_locals.insert(index, 0);
                    }
                    Place::Operand(index) => self.keep_operand(index, range),
                    _ => {}
                }
            }
        }
    }

    fn keep_operand(&mut self, index: u32, code: &Range<u64>) {
        let after = |pc| self.instructions.partition_point(|it| u64::from(it.pc) <= pc);
        // A range may start within an instruction, for the sake of a call's callee.
        let first = after(code.start).saturating_sub(1);
        for number in first..after(code.end.saturating_sub(1)) {
            let mut top = self.instructions[number].top as usize;
            while self.operands[top].height > index.saturating_add(1) {
                top = self.operands[top].below as usize;
            }
            let operand = &mut self.operands[top];
            if operand.can_be_kept && operand.height - 1 == index {
                operand.is_kept = true;
                self.framed_operands.insert(index, 0);
            }
        }
    }

    fn lay_out_frame(&mut self) {
        for (&index, offset) in &mut self.framed_locals {
            *offset = self.frame_bytes;
            self.frame_bytes += self.locals[index as usize].map_or(0, Number::bytes);
        }
        for offset in self.framed_operands.values_mut() {
            *offset = self.frame_bytes;
            self.frame_bytes += SLOT_BYTES;
        }
        self.frame_bytes = self.frame_bytes.next_multiple_of(SLOT_BYTES);
    }

    fn stack(&self, top: u32) -> impl Iterator<Item = Operand> {
        let below = |operand: &Operand| Some(self.operands[operand.below as usize]);
        std::iter::successors(Some(self.operands[top as usize]), below)
            .take_while(|it| it.height > 0)
    }

    /// The operand stack before an instruction, from the top.
    pub fn stack_before(&self, instruction: usize) -> impl Iterator<Item = Operand> {
        self.stack(self.instructions[instruction].top)
    }

    /// The one value that an instruction pushes for a later one.
    pub fn result(&self, instruction: usize) -> Option<Operand> {
        let next = self.instructions.get(instruction + 1)?;
        self.stack(next.top).next().filter(|_| self.instructions[instruction].has_one_result)
    }

    /// An instruction's code.
    pub fn extent(&self, instruction: usize) -> Range<u64> {
        let end = self.instructions.get(instruction + 1).map_or(self.code.end, |next| next.pc);
        self.instructions[instruction].pc.into()..end.into()
    }

    /// The number of the run that has an instruction at `pc`.
    pub fn run_at(&self, pc: u64) -> Option<usize> {
        let number = self.instructions.binary_search_by_key(&pc, |it| it.pc.into()).ok()?;
        let run = self.runs.partition_point(|run| run.instructions.end <= number);
        self.runs.get(run)?.instructions.contains(&number).then_some(run)
    }

    pub fn local_count(&self) -> u32 {
        self.locals.len() as u32
    }

    pub fn max_height(&self) -> u32 {
        self.operands.iter().map(|operand| operand.height).max().unwrap_or(0)
    }

    /// None unless it is a number.
    pub fn local(&self, index: u32) -> Option<Slot> {
        let ty = (*self.locals.get(index as usize)?)?;
        let offset = self.framed_locals.get(&index);
        Some(offset.map_or(Slot::scratch_local(ty, index), |&offset| Slot::in_frame(ty, offset)))
    }

    /// None unless it is a number.
    pub fn operand(&self, operand: Operand) -> Option<Slot> {
        let (ty, index) = (operand.ty?, operand.height - 1);
        let offset = self.framed_operands.get(&index);
        Some(offset.map_or(Slot::scratch_operand(ty, index), |&offset| Slot::in_frame(ty, offset)))
    }
}

fn classify(operator: &Operator<'_>, operands: u32) -> Option<Kind> {
    let plain = Kind::Plain { operands };
    Some(match *operator {
        Operator::LocalGet { local_index } => Kind::LocalGet(local_index),
        Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
            Kind::LocalSet(local_index)
        }
        Operator::GlobalGet { global_index } => Kind::GlobalGet(global_index),
        Operator::GlobalSet { global_index } => Kind::GlobalSet(global_index),
        Operator::BrIf { relative_depth } if operands == 1 => Kind::BranchIf(relative_depth),
        Operator::Call { .. } | Operator::CallIndirect { .. } | Operator::CallRef { .. } => {
            Kind::Call
        }
        Operator::ReturnCall { .. }
        | Operator::ReturnCallIndirect { .. }
        | Operator::ReturnCallRef { .. } => Kind::TailCall,
        Operator::Unreachable
        | Operator::Block { .. }
        | Operator::Loop { .. }
        | Operator::If { .. }
        | Operator::Else
        | Operator::End
        | Operator::Br { .. }
        | Operator::BrIf { .. }
        | Operator::BrTable { .. }
        | Operator::Return => return None,
        Operator::MemoryCopy { .. } | Operator::MemoryFill { .. } => plain,
        _ => is_of_plain_proposal(operator).then_some(plain)?,
    })
}

macro_rules! define_is_of_plain_proposal {
    (@plain mvp) => { true };
    (@plain sign_extension) => { true };
    (@plain saturating_float_to_int) => { true };
    (@plain simd) => { true };
    (@plain relaxed_simd) => { true };
    (@plain threads) => { true };
    (@plain $other:ident) => { false };
    ($(@$proposal:ident $op:ident $({ $($field:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        /// These proposals have no tables, segments or references.
        fn is_of_plain_proposal(operator: &Operator<'_>) -> bool {
            match operator {
                $(Operator::$op { .. } => define_is_of_plain_proposal!(@plain $proposal),)*
                _ => false,
            }
        }
    };
}
wasmparser::for_each_operator!(define_is_of_plain_proposal);
