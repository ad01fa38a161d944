//! Whether one function would catch an exception.
//!
//! A clause that catches everything says little. It may lead to a cleanup, which throws the exception
//! again, and from there to a handler of the same function. So the exception is followed along every
//! path, until a clause names its tag.

use anyhow::Result;
use wasmparser::{Catch, Operator};

use crate::image::{Code, Image};
use crate::machine::wasm::code;

/// A function's control flow. Instructions and blocks are known by their numbers.
pub(super) struct Handlers {
    instructions: Vec<Instruction>,
    blocks: Vec<Block>,
}

struct Instruction {
    pc: u64,
    /// The innermost one around it.
    block: usize,
    flow: Flow,
}

enum Flow {
    Next,
    /// To these blocks' labels.
    Branch(Vec<usize>),
    /// To this block's label, or to the next instruction.
    BranchIf(usize),
    /// Into this block, at either of its arms.
    If(usize),
    Rethrow,
    /// The exception is done with.
    Return,
    /// Another exception, or a trap.
    Never,
}

#[derive(Default)]
struct Block {
    outer: Option<usize>,
    /// Where a branch to it leads. That is set at its `end`, but for a loop.
    label: Option<usize>,
    second_arm: Option<usize>,
    /// Each with the tag that it wants, if any, and the block that it branches to.
    clauses: Vec<(Option<u32>, usize)>,
}

impl Handlers {
    /// The function must be valid.
    pub(super) fn read(image: &Image, function: &Code) -> Result<Handlers> {
        let (mut instructions, mut blocks) = (Vec::new(), vec![Block::default()]);
        let mut open = vec![0];
        for item in
            code::operators(image, function.entry..function.range.end).into_iter_with_offsets()
        {
            let (operator, pc) = item?;
            let target = |depth: u32| open[open.len() - 1 - depth as usize];
            let (block, next) = (target(0), instructions.len() + 1);
            let flow = match &operator {
                Operator::Br { relative_depth } => Flow::Branch(vec![target(*relative_depth)]),
                Operator::BrTable { targets } => {
                    let depths = targets.targets().chain([Ok(targets.default())]);
                    Flow::Branch(depths.map(|it| it.map(target)).collect::<Result<_, _>>()?)
                }
                Operator::BrIf { relative_depth }
                | Operator::BrOnNull { relative_depth }
                | Operator::BrOnNonNull { relative_depth } => {
                    Flow::BranchIf(target(*relative_depth))
                }
                Operator::If { .. } => Flow::If(blocks.len()),
                Operator::Else => Flow::Branch(vec![block]),
                Operator::ThrowRef => Flow::Rethrow,
                Operator::Return
                | Operator::ReturnCall { .. }
                | Operator::ReturnCallIndirect { .. } => Flow::Return,
                Operator::Throw { .. } | Operator::Unreachable => Flow::Never,
                _ => Flow::Next,
            };
            instructions.push(Instruction { pc, block, flow });

            let clause = |clause: &Catch| match *clause {
                Catch::One { tag, label } | Catch::OneRef { tag, label } => {
                    (Some(tag), target(label))
                }
                Catch::All { label } | Catch::AllRef { label } => (None, target(label)),
            };
            let (label, clauses) = match operator {
                Operator::Block { .. } | Operator::If { .. } => (None, Vec::new()),
                Operator::Loop { .. } => (Some(next), Vec::new()),
                Operator::TryTable { try_table } => {
                    (None, try_table.catches.iter().map(clause).collect())
                }
                Operator::Else => {
                    blocks[block].second_arm = Some(next);
                    continue;
                }
                Operator::End => {
                    blocks[block].label.get_or_insert(next);
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            open.push(blocks.len());
            blocks.push(Block { outer: Some(block), label, second_arm: None, clauses });
        }
        Ok(Handlers { instructions, blocks })
    }

    /// Whether an exception that comes out of the instruction with the byte at `pc` may end here.
    pub(super) fn may_catch(&self, pc: u64, tag: u32) -> bool {
        let start = self.instructions.partition_point(|it| it.pc <= pc).saturating_sub(1);
        let label = |&block: &usize| self.blocks[block].label;
        let mut seen = vec![false; self.instructions.len()];
        let mut pending = vec![start];
        while let Some(number) = pending.pop() {
            // Past the last instruction, the function has returned.
            let Some(instruction) = self.instructions.get(number) else { return true };
            if std::mem::replace(&mut seen[number], true) {
                continue;
            }
            match if number == start { &Flow::Rethrow } else { &instruction.flow } {
                Flow::Next => pending.push(number + 1),
                Flow::Branch(blocks) => pending.extend(blocks.iter().filter_map(label)),
                Flow::BranchIf(block) => {
                    pending.extend(label(block).into_iter().chain([number + 1]))
                }
                Flow::If(block) => {
                    let otherwise = self.blocks[*block].second_arm.or(label(block));
                    pending.extend(otherwise.into_iter().chain([number + 1]));
                }
                Flow::Rethrow => match self.clause(instruction.block, tag) {
                    Some((Some(_), _)) => return true,
                    clause => pending.extend(clause.and_then(|(_, block)| label(block))),
                },
                Flow::Return => return true,
                Flow::Never => {}
            }
        }
        false
    }

    /// The clause that takes an exception which is thrown in a block.
    fn clause(&self, block: usize, tag: u32) -> Option<&(Option<u32>, usize)> {
        let around = std::iter::successors(Some(block), |&block| self.blocks[block].outer);
        let mut clauses = around.flat_map(|block| &self.blocks[block].clauses);
        clauses.find(|(wanted, _)| wanted.is_none_or(|wanted| wanted == tag))
    }
}
