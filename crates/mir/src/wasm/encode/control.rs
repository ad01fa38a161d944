//! Scopes, terminators, and what deals with exceptions.

use smallvec::SmallVec;
use varloc_emit::WasmField;
use wasm_encoder::{BlockType, Catch, InstructionSink, ValType};

use super::scopes::Scope;
use super::{Encoder, HOLE, HOLE_BYTES};
use crate::ir::{Block, Opcode, Place, Symbol};
use crate::wasm::flow::stackify::may_fall_through;
use crate::wasm::{Inst, Op};
use crate::{Error, Result};

impl Encoder<'_> {
    /// A `try_table` can only branch, so one that delegates to the caller needs a place to go.
    pub(super) fn start_function(&mut self) -> Result<()> {
        let delegates = |inst: &Inst| matches!(inst.op, Op::Delegate { pad: None });
        if self.is_legacy || !self.function.insts().any(delegates) {
            return Ok(());
        }
        self.open(Scope::Landing(None))
    }

    /// Closes the scopes that are open after the last instruction.
    pub(super) fn end_function(&mut self) -> Result<()> {
        while self.scopes.innermost().is_some() {
            self.close()?;
        }
        // Validation takes the end of a scope to be reachable, with no results on the stack.
        self.sink().unreachable().end();
        Ok(())
    }

    fn open(&mut self, scope: Scope) -> Result<()> {
        self.scopes.open(scope, &mut InstructionSink::new(&mut self.bytes))
    }

    fn close(&mut self) -> Result<()> {
        self.scopes.close(&mut InstructionSink::new(&mut self.bytes))
    }

    pub(super) fn mark(&mut self, marker: Op, block: Block) -> Result<()> {
        match (marker, self.is_legacy) {
            (Op::Block { exit }, false) if self.function.blocks[exit].is_pad() => {
                self.open(Scope::Landing(Some(exit)))
            }
            (Op::Block { exit }, _) => self.open(Scope::Block(exit)),
            (Op::Loop, _) => self.open(Scope::Loop(block)),
            (Op::Try { pad }, false) => self.open(Scope::Table(Some(pad))),
            (Op::Try { pad }, true) => self.open(Scope::Try(pad)),
            (Op::Delegate { pad }, false) => self.open(Scope::Table(pad)),
            (Op::Delegate { pad }, true) => self.open(Scope::Delegate(pad)),
            // The block that has just ended has left the exception on the stack.
            (Op::Catch, false) => Ok(()),
            (Op::Catch, true) if self.scopes.innermost() == Some(Scope::Try(block)) => {
                self.sink().catch_all();
                Ok(())
            }
            (Op::Catch, true) => Err(Error::invalid("a `catch` does not follow its `try`")),
            _ => self.close(),
        }
    }

    /// No instruction looks into an exception, so this throws it at a handler for the tag.
    pub(super) fn payload(&mut self, inst: &Inst, tag: Symbol) -> Result<()> {
        let (pointer, empty) = (BlockType::Result(ValType::I32), BlockType::Empty);
        match (inst.op.caught(), inst.args().first().and_then(|arg| arg.place)) {
            (Some(pad), _) => {
                let depth = self.scopes.depth(pad)?;
                self.sink().try_(pointer).rethrow(depth + 1).catch(HOLE);
                self.relocate(0, WasmField::Tag(tag.into()));
                self.sink().catch_all();
            }
            (None, Some(Place::Local(exception))) => {
                let handlers = [Catch::One { tag: HOLE, label: 1 }, Catch::All { label: 0 }];
                self.sink().block(pointer).block(empty).try_table(empty, handlers);
                let after_tag = 3;
                self.relocate_at(
                    self.bytes.len() - after_tag - HOLE_BYTES,
                    WasmField::Tag(tag.into()),
                );
                self.sink().local_get(exception).throw_ref().end().end();
            }
            _ => return Err(Error::invalid("a `payload` has no exception")),
        }
        self.sink().i32_const(0).end();
        Ok(())
    }

    pub(super) fn terminate(&mut self, op: Op, block: Block, next: Option<Block>) -> Result<()> {
        let data = &self.function.blocks[block];
        let mut depths = SmallVec::<[u32; 2]>::new();
        for (edge, target) in data.successors().enumerate() {
            let is_branch = match op.unwind_edge() == Some(edge) {
                true => op == Op::Rethrow { caught: None },
                false => Some(target) != next || !may_fall_through(data, edge),
            };
            if is_branch {
                depths.push(self.scopes.depth(target)?);
            }
        }
        let ends_plainly = next.is_none() && self.scopes.innermost().is_none();
        match (op, &depths[..]) {
            (Op::Jump | Op::JumpOrUnwind | Op::ReturnCall { .. } | Op::ReturnCallIndirect, []) => {}
            (Op::Return, []) if ends_plainly => {}
            (Op::Jump | Op::JumpOrUnwind | Op::Rethrow { .. }, &[depth]) => {
                _ = self.sink().br(depth)
            }
            (Op::BranchIf, &[depth]) => _ = self.sink().br_if(depth),
            (Op::BranchTable, [default, cases @ ..]) => {
                _ = self.sink().br_table(cases.iter().copied(), *default)
            }
            (Op::Throw { tag }, []) => {
                self.sink().throw(HOLE);
                self.relocate(0, WasmField::Tag(tag.into()));
            }
            (Op::Rethrow { caught: None }, []) => _ = self.sink().throw_ref(),
            (Op::Rethrow { caught: Some(pad) }, []) => {
                let depth = self.scopes.depth(pad)?;
                self.sink().rethrow(depth);
            }
            (Op::Return, []) => _ = self.sink().return_(),
            (Op::Unreachable, []) => _ = self.sink().unreachable(),
            _ => return Err(Error::invalid("a `br_if` does not fall through to the next block")),
        }
        if ends_plainly {
            self.sink().end();
        } else if next.is_none() && !self.scopes.has_callers_landing() {
            self.end_function()?;
        }
        Ok(())
    }
}
