//! Pairs the instructions of a function with those that wasm-bindgen wrote for it.

use std::mem::discriminant;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::Operator;

use crate::image::{Code, Image};
use crate::machine::wasm::code::operators;
use crate::serve::guest::node::structure::{closes, divides, leaves, opens};

/// With its address.
type Instruction<'a> = (Operator<'a>, u64);

/// Each pair has the old address or index, then the new.
#[derive(Default)]
pub struct Match {
    pub addresses: Vec<(u64, u64)>,
    pub locals: FxHashMap<u32, u32>,
    pub globals: Vec<(u32, u32)>,
    pub callees: Vec<(u32, u32)>,
}

/// A function's instructions without those that wasm-bindgen may drop or add: `nop`, code that can't
/// be reached, and an `else` with nothing in it.
pub fn read<'a>(image: &'a Image, code: &Code) -> Result<Vec<Instruction<'a>>> {
    let mut kept: Vec<Instruction<'_>> = Vec::new();
    // In code that can't be reached, the number of blocks that it has opened.
    let mut dead_blocks = None;
    for instruction in operators(image, code.entry..code.range.end).into_iter_with_offsets() {
        let (operator, pc) = instruction?;
        match &mut dead_blocks {
            Some(0) if closes(&operator) || divides(&operator) => {}
            Some(count) => {
                *count += i32::from(opens(&operator)) - i32::from(closes(&operator));
                continue;
            }
            None if operator == Operator::Nop => continue,
            None => {}
        }
        if operator == Operator::End {
            kept.pop_if(|(last, _)| *last == Operator::Else);
        }
        dead_blocks = leaves(&operator).then_some(0);
        kept.push((operator, pc));
    }
    Ok(kept)
}

/// Pairs all of both functions.
pub fn compare(
    old: &[Instruction<'_>],
    new: &[Instruction<'_>],
    is_import: &dyn Fn(u32) -> bool,
) -> Option<Match> {
    let (found, rest) = match_start(old, new, is_import)?;
    rest.is_empty().then_some(found)
}

/// Pairs all of the old function, where the new one may have more code before and after it.
pub fn find_within(
    old: &[Instruction<'_>],
    new: &[Instruction<'_>],
    is_import: &dyn Fn(u32) -> bool,
) -> Option<Match> {
    let ((old_end, old), (new_end, new)) = old.split_last().zip(new.split_last())?;
    let (mut found, _) = (0..=new.len()).find_map(|at| match_start(old, &new[at..], is_import))?;
    found.addresses.push((old_end.1, new_end.1));
    Some(found)
}

/// Also returns the new instructions that are left.
fn match_start<'n, 'a>(
    old: &[Instruction<'_>],
    mut new: &'n [Instruction<'a>],
    is_import: &dyn Fn(u32) -> bool,
) -> Option<(Match, &'n [Instruction<'a>])> {
    use Operator::*;

    let mut found = Match::default();
    for (before, pc) in old {
        let (after, new_pc) = new.first()?;
        found.addresses.push((*pc, *new_pc));
        let mut length = 1;
        match (before, after) {
            (LocalGet { local_index: from }, LocalGet { local_index: to })
            | (LocalSet { local_index: from }, LocalSet { local_index: to })
            | (LocalTee { local_index: from }, LocalTee { local_index: to }) => {
                if found.locals.insert(*from, *to).is_some_and(|earlier| earlier != *to) {
                    return None;
                }
            }
            (GlobalGet { global_index: from }, GlobalGet { global_index: to })
            | (GlobalSet { global_index: from }, GlobalSet { global_index: to }) => {
                found.globals.push((*from, *to));
            }
            (Call { function_index: from }, Call { function_index: to })
            | (ReturnCall { function_index: from }, ReturnCall { function_index: to }) => {
                found.callees.push((*from, *to));
            }
            (Call { function_index }, _) if is_import(*function_index) => {
                length = intrinsic_length(new)?;
            }
            _ if is_alike(before, after) => {}
            _ => return None,
        }
        new = &new[length..];
    }
    Some((found, new))
}

/// The number of instructions that took the place of a call of one of wasm-bindgen's intrinsics.
fn intrinsic_length(code: &[Instruction<'_>]) -> Option<usize> {
    use Operator::*;

    match code {
        [(I32Const { .. }, _), ..] => Some(1),
        [(RefNull { .. }, _), (TableSet { .. }, _), ..] => Some(2),
        [(LocalSet { .. }, _), _, _, (TableGrow { .. }, _), ..] => Some(4),
        _ => None,
    }
}

/// Whether two instructions are the same, but for their indices into the module's lists.
fn is_alike(old: &Operator<'_>, new: &Operator<'_>) -> bool {
    use Operator::*;

    match (old, new) {
        (BrTable { targets: old }, BrTable { targets: new }) => {
            old.default() == new.default() && old.targets().flatten().eq(new.targets().flatten())
        }
        (
            Block { .. }
            | Loop { .. }
            | If { .. }
            | Try { .. }
            | TryTable { .. }
            | Catch { .. }
            | Throw { .. }
            | CallIndirect { .. }
            | ReturnCallIndirect { .. }
            | RefFunc { .. }
            | MemoryInit { .. }
            | DataDrop { .. }
            | TableGet { .. }
            | TableSet { .. }
            | TableSize { .. }
            | TableGrow { .. }
            | TableFill { .. }
            | TableCopy { .. }
            | TableInit { .. }
            | ElemDrop { .. },
            _,
        ) => discriminant(old) == discriminant(new),
        _ => old == new,
    }
}
