//! What stepping and backtraces need to know of a module's instructions.

use std::ops::Range;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use wasmparser::types::Types;
use wasmparser::{
    BinaryReader, FuncToValidate, FuncValidator, Operator, OperatorsReader, Parser, ValidPayload,
    ValidatorResources, WasmFeatures,
};

use crate::image::{Code, Image};
use crate::machine::{Flow, IMPORTED, Instruction};

/// The bytes in a range of code.
pub fn bytes(image: &Image, code: Range<u64>) -> &[u8] {
    &image.bytes[(code.start + image.code_offset) as usize..(code.end + image.code_offset) as usize]
}

/// Reads the instructions in a range of code.
pub fn operators(image: &Image, code: Range<u64>) -> OperatorsReader<'_> {
    OperatorsReader::new(BinaryReader::new(bytes(image, code.clone()), code.start))
}

/// Follows the types of a function's operands, instruction by instruction.
pub type Validator = FuncValidator<ValidatorResources>;

/// A module that is valid, but for the bodies of its functions.
pub struct Bodies {
    /// The types of all that it has.
    pub types: Types,
    /// By the function's address.
    pending: FxHashMap<u64, FuncToValidate<ValidatorResources>>,
}

impl Bodies {
    /// Validates the rest.
    pub fn validate(image: &Image) -> Result<Bodies> {
        let mut validator = wasmparser::Validator::new_with_features(WasmFeatures::all());
        let mut pending = FxHashMap::default();
        for payload in Parser::new(0).parse_all(&image.bytes) {
            match validator.payload(&payload?)? {
                ValidPayload::Func(function, body) => {
                    pending.insert(body.range().start - image.code_offset, function);
                }
                ValidPayload::End(types) => return Ok(Bodies { types, pending }),
                ValidPayload::Ok | ValidPayload::Parser(_) => {}
            }
        }
        anyhow::bail!("the module has no end")
    }

    /// A validator that has seen none of a function yet.
    pub fn validator(&self, function: &Code) -> Validator {
        let FuncToValidate { ref resources, index, ty, features } =
            self.pending[&function.range.start];
        FuncToValidate { resources: resources.clone(), index, ty, features }
            .into_validator(Default::default())
    }
}

/// Shows a validator the declarations of a function's locals.
pub fn read_locals(image: &Image, function: &Code, validator: &mut Validator) -> Result<()> {
    let Code { range, entry, .. } = function;
    let mut reader =
        BinaryReader::new(bytes(image, range.start..*entry), image.code_offset + range.start);
    Ok(validator.read_locals(&mut reader)?)
}

/// The instructions of the function that holds `pc`, in order.
pub fn instructions(image: &Image, pc: u64) -> Result<Vec<Instruction>> {
    let code = image.function_at(pc).with_context(|| format!("no function is at {pc:#x}"))?;
    let mut reader = operators(image, code.entry..code.range.end);
    let call = |index, tail| {
        let entry = image.function_with_index(index).map_or(IMPORTED, |callee| callee.entry);
        Flow::Call { direct: Some(entry), tail }
    };
    let mut instructions = Vec::new();
    let mut nesting = 0;
    while !reader.eof() {
        let pc = reader.original_position();
        let flow = match reader.read()? {
            Operator::Call { function_index } => call(function_index, false),
            Operator::ReturnCall { function_index } => call(function_index, true),
            Operator::CallIndirect { .. } => Flow::Call { direct: None, tail: false },
            Operator::ReturnCallIndirect { .. } => Flow::Call { direct: None, tail: true },
            Operator::Throw { .. } | Operator::ThrowRef => Flow::Throw,
            Operator::Return => Flow::Return,
            Operator::Br { relative_depth } if relative_depth == nesting => Flow::Return,
            Operator::End if nesting == 0 => Flow::Return,
            Operator::End => {
                nesting -= 1;
                Flow::Within
            }
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::TryTable { .. } => {
                nesting += 1;
                Flow::Within
            }
            _ => Flow::Within,
        };
        let is_way_in = instructions
            .last()
            .is_none_or(|last: &Instruction| matches!(last.flow, Flow::Call { .. }));
        instructions.push(Instruction { pc, next: reader.original_position(), flow, is_way_in });
    }
    Ok(instructions)
}

/// The instruction that runs after the one at `pc`, unless that depends on the program's state.
pub fn successor(image: &Image, pc: u64) -> Option<u64> {
    let end = image.function_at(pc)?.range.end;
    let mut operators = operators(image, pc..end);
    let operator = operators.read().ok()?;
    let next = operators.original_position();
    match operator {
        Operator::Call { function_index } => {
            Some(image.function_with_index(function_index).map_or(next, |callee| callee.entry))
        }
        Operator::CallIndirect { .. }
        | Operator::CallRef { .. }
        | Operator::Throw { .. }
        | Operator::ThrowRef => None,
        _ => (next < end && !is_branch(&operator)).then_some(next),
    }
}

/// Whether only an exception or the program's end can keep a function from running through some code.
pub fn is_straight(image: &Image, code: Range<u64>) -> bool {
    let is_ahead = image.function_at(code.start).is_some_and(|it| code.end < it.range.end);
    is_ahead
        && !code.is_empty()
        && operators(image, code).into_iter().all(|it| it.is_ok_and(|it| !is_branch(&it)))
}

fn is_branch(operator: &Operator<'_>) -> bool {
    matches!(
        operator,
        Operator::If { .. }
            | Operator::Else
            | Operator::Br { .. }
            | Operator::BrIf { .. }
            | Operator::BrTable { .. }
            | Operator::BrOnNull { .. }
            | Operator::BrOnNonNull { .. }
            | Operator::BrOnCast { .. }
            | Operator::BrOnCastFail { .. }
            | Operator::Return
            | Operator::ReturnCall { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::ReturnCallRef { .. }
    )
}

struct Call {
    code: Range<u64>,
    /// Whether it is in a `try_table` that catches something.
    is_guarded: bool,
}

/// Every call that returns, in order of address.
#[derive(Default)]
pub struct Calls(Vec<Call>);

impl Calls {
    /// Reads all of a module's code.
    pub fn find(image: &Image) -> Result<Calls> {
        let mut calls = Vec::new();
        for function in image.functions() {
            let mut operators = operators(image, function.entry..function.range.end);
            // For each open block, whether it or one around it catches.
            let mut guarded = Vec::new();
            while !operators.eof() {
                let (operator, start) = operators.read_with_offset()?;
                let is_guarded = guarded.last() == Some(&true);
                match operator {
                    Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                        guarded.push(is_guarded)
                    }
                    Operator::TryTable { try_table } => {
                        guarded.push(is_guarded || !try_table.catches.is_empty())
                    }
                    Operator::End => _ = guarded.pop(),
                    Operator::Call { .. }
                    | Operator::CallIndirect { .. }
                    | Operator::CallRef { .. } => {
                        calls.push(Call { code: start..operators.original_position(), is_guarded })
                    }
                    _ => {}
                }
            }
        }
        Ok(Calls(calls))
    }

    /// The bytes of each.
    pub fn iter(&self) -> impl Iterator<Item = &Range<u64>> {
        self.0.iter().map(|call| &call.code)
    }

    /// A caller's return address. wasmtime gives that, except that it gives a guarded call itself.
    pub fn return_address(&self, pc: u64) -> u64 {
        match self.0.binary_search_by_key(&pc, |call| call.code.start).map(|index| &self.0[index]) {
            Ok(call) if call.is_guarded => call.code.end,
            _ => pc,
        }
    }

    /// The return address of the call that starts at `pc`.
    pub fn end_of(&self, pc: u64) -> Option<u64> {
        let index = self.0.binary_search_by_key(&pc, |call| call.code.start).ok()?;
        Some(self.0[index].code.end)
    }

    /// Whether the last byte of any call is in a range, which is where a caller is looked up.
    pub fn any_end_in(&self, range: &Range<u64>) -> bool {
        let first = self.0.partition_point(|call| call.code.end <= range.start);
        self.0.get(first).is_some_and(|call| call.code.end <= range.end)
    }
}
