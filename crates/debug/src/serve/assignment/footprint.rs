//! What a function's code does with memory, as far as that shows without running it.

use std::ops::Range;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use wasmparser::Operator;

use crate::image::{Code, Image};
use crate::machine::wasm::access::{Access, Extent};
use crate::machine::wasm::code::{self, Validator};

/// What an address is counted from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Zero,
    Frame,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// The address goes somewhere that isn't followed, so anything may use it.
    Escape,
    /// With the index of the callee, if that is known.
    Call(Option<u32>),
}

/// One thing that an instruction does.
pub struct Touch {
    pub kind: Kind,
    /// The least pc at which it may have been done already.
    pub since: u64,
    /// None if they could be any.
    pub bytes: Option<(Base, Range<u64>)>,
}

/// A value that may be an address, if it is known.
type Value = Option<(Base, u64)>;

#[derive(Default)]
struct Scan {
    touches: Vec<Touch>,
    since: u64,
    stack: Vec<Value>,
    /// Each with how many joins had been passed when it was set. After the next, it may be anything.
    locals: FxHashMap<u32, (Value, u32)>,
    joins: u32,
}

/// `frame` is the local that points to the function's frame.
pub fn find(
    image: &Image,
    function: &Code,
    mut validator: Validator,
    frame: Option<u32>,
) -> Result<Vec<Touch>> {
    code::read_locals(image, function, &mut validator)?;
    let mut operators = code::operators(image, function.entry..function.range.end);
    let mut scan = Scan::default();
    // The start of the outermost loop that is open, and how many blocks are open inside it.
    let mut open_loop = None;
    while !operators.eof() {
        let (operator, pc) = operators.read_with_offset()?;
        let (_, results) = operator.operator_arity(&validator).context("unknown instruction")?;
        validator.op(image.code_offset + pc, &operator)?;
        let nesting = validator.control_stack_height();
        open_loop = open_loop.filter(|&(_, inside)| nesting >= inside);
        if let Operator::Loop { .. } = operator {
            open_loop.get_or_insert((pc, nesting));
        }
        scan.since = open_loop.map_or(operators.original_position(), |(start, _)| start);

        let height = validator.operand_stack_height() as usize;
        let kept = height.saturating_sub(results as usize).min(scan.stack.len());
        let mut operands = scan.stack.split_off(kept);
        operands.reverse();
        let result = scan.instruction(&operator, operands, frame);
        scan.stack.extend(result.filter(|_| results == 1).map(Some));
        scan.stack.resize(height, None);
    }
    Ok(scan.touches)
}

impl Scan {
    /// Takes the operands from the top, and returns the result.
    fn instruction(
        &mut self,
        operator: &Operator<'_>,
        mut operands: Vec<Value>,
        frame: Option<u32>,
    ) -> Value {
        match (operator, &operands[..]) {
            (&Operator::I32Const { value }, _) => {
                return Some((Base::Zero, value.cast_unsigned().into()));
            }
            (
                &(Operator::LocalGet { local_index }
                | Operator::LocalSet { local_index }
                | Operator::LocalTee { local_index }),
                _,
            ) if Some(local_index) == frame => return Some((Base::Frame, 0)),
            (
                &(Operator::LocalSet { local_index } | Operator::LocalTee { local_index }),
                &[value],
            ) => {
                self.locals.insert(local_index, (value, self.joins));
                return value;
            }
            (Operator::LocalGet { local_index }, _) => match self.locals.get(local_index) {
                Some(&(value, joins)) if joins == self.joins => return value,
                Some(&(value, _)) => operands.push(value),
                None => {}
            },
            (
                Operator::I32Add | Operator::I32Or,
                &([Some((Base::Zero, one)), Some((Base::Frame, other))]
                | [Some((Base::Frame, one)), Some((Base::Zero, other))]),
            ) => return Some((Base::Frame, (one + other) & u64::from(u32::MAX))),
            // That is how the stack pointer moves.
            (Operator::GlobalSet { .. } | Operator::Drop, _) => return None,
            (Operator::End | Operator::Else | Operator::Loop { .. }, _) => self.joins += 1,
            (&(Operator::Call { function_index } | Operator::ReturnCall { function_index }), _) => {
                self.touch(Kind::Call(Some(function_index)), None)
            }
            (
                Operator::CallIndirect { .. }
                | Operator::CallRef { .. }
                | Operator::ReturnCallIndirect { .. }
                | Operator::ReturnCallRef { .. },
                _,
            ) => self.touch(Kind::Call(None), None),
            _ => {}
        }
        if let Some(access) = Access::of(operator) {
            for (kind, extent) in [(Kind::Read, access.read), (Kind::Write, access.written)] {
                extent.inspect(|&extent| self.touch(kind, bytes(extent, &operands)));
            }
            for extent in [access.read, access.written].into_iter().flatten() {
                operands.get_mut(extent.depth as usize).map(Option::take);
            }
        }
        for (base, address) in operands.into_iter().flatten() {
            self.touch(Kind::Escape, Some((base, address..address + 1)));
        }
        None
    }

    fn touch(&mut self, kind: Kind, bytes: Option<(Base, Range<u64>)>) {
        self.touches.push(Touch { kind, since: self.since, bytes });
    }
}

fn bytes(extent: Extent, operands: &[Value]) -> Option<(Base, Range<u64>)> {
    let (base, address) = (*operands.get(extent.depth as usize)?)?;
    let given = || operands[0].filter(|&(base, _)| base == Base::Zero).map(|(_, length)| length);
    let start = address.saturating_add(extent.offset);
    Some((base, start..start.saturating_add(extent.length.or_else(given).unwrap_or(u64::MAX))))
}
