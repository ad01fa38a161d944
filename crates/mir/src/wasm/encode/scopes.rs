//! The scopes that are open, and the instructions that open, close and name them.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{BlockType, Catch, InstructionSink, ValType};

use crate::ir::Block;
use crate::{Error, Result};

const CAUGHT: BlockType = BlockType::Result(ValType::EXNREF);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// A `block`, out of which branches go here.
    Block(Block),
    Loop(Block),
    /// A `block` that ends with an exception on the stack: at this pad, or else to throw it to the
    /// caller.
    Landing(Option<Block>),
    /// A `try_table` that leads to such a block.
    Table(Option<Block>),
    /// A legacy `try`, with this pad as its `catch`.
    Try(Block),
    /// A legacy `try` that delegates to the one of this pad, or else to the caller.
    Delegate(Option<Block>),
}

impl Scope {
    fn label(self) -> Option<Block> {
        match self {
            Scope::Block(block) | Scope::Loop(block) | Scope::Try(block) => Some(block),
            Scope::Landing(pad) => pad,
            Scope::Table(_) | Scope::Delegate(_) => None,
        }
    }
}

#[derive(Default)]
pub struct Scopes {
    /// Outermost first.
    open: Vec<Scope>,
    /// The index in `open` of the latest to name each block.
    labels: SecondaryMap<Block, usize>,
}

impl Scopes {
    pub fn innermost(&self) -> Option<Scope> {
        self.open.last().copied()
    }

    pub fn has_callers_landing(&self) -> bool {
        self.open.first() == Some(&Scope::Landing(None))
    }

    pub fn open(&mut self, scope: Scope, sink: &mut InstructionSink<'_>) -> Result<()> {
        match scope {
            Scope::Block(_) => sink.block(BlockType::Empty),
            Scope::Loop(_) => sink.loop_(BlockType::Empty),
            Scope::Landing(_) => sink.block(CAUGHT),
            Scope::Table(pad) => {
                // The caller's landing is the outermost scope.
                let label = pad.map_or(Ok(self.open.len() as u32 - 1), |pad| self.depth(pad))?;
                sink.try_table(BlockType::Empty, [Catch::AllRef { label }])
            }
            Scope::Try(_) | Scope::Delegate(_) => sink.try_(BlockType::Empty),
        };
        scope.label().into_iter().for_each(|label| self.labels[label] = self.open.len());
        self.open.push(scope);
        Ok(())
    }

    pub fn close(&mut self, sink: &mut InstructionSink<'_>) -> Result<()> {
        match self.open.pop().ok_or_else(|| Error::invalid("an `end` closes no scope"))? {
            Scope::Landing(Some(_)) => sink.unreachable().end(),
            Scope::Landing(None) => sink.unreachable().end().throw_ref(),
            Scope::Delegate(Some(pad)) => sink.delegate(self.depth(pad)?),
            Scope::Delegate(None) => sink.delegate(self.open.len() as u32),
            _ => sink.end(),
        };
        Ok(())
    }

    /// How many scopes lie inside the one that names `target`.
    pub fn depth(&self, target: Block) -> Result<u32> {
        match self.open.get(self.labels[target]) {
            Some(scope) if scope.label() == Some(target) => {
                Ok((self.open.len() - 1 - self.labels[target]) as u32)
            }
            _ => Err(Error::invalid("no scope leads to the target of a branch")),
        }
    }
}
