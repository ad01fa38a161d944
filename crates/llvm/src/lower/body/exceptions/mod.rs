//! Exception handling: `invoke`, landing pads, and the table of what each pad is entered for.
//! `funclets` has the instructions that wasm uses in place of landing pads.

mod funclets;

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::generic::{CallKind, Function, Inst, Op};
use varloc_mir::ir::{Block, Clause, ExceptionTable, Exceptions, Symbol, Type, Value};

use super::call::CallSite;
use super::{Lowering, Typed};
use crate::error::{Fault, Pos, Result};
use crate::lower::fold::{Folded, leaves};
use crate::lower::promises::routine_signature;
use crate::model::{Operand, Ty};
pub use funclets::declare_wasm_runtime;

/// The intrinsics of exception handling.
#[derive(Clone, Copy, Debug)]
pub enum Exceptional {
    TypeNumber,
    Payload,
    Selector,
    Throw,
    Rethrow,
}

#[derive(Default)]
pub struct Handlers {
    type_numbers: FxHashMap<Option<Symbol>, u32>,
    action_numbers: FxHashMap<Vec<Clause>, u32>,
    /// Where each instruction that unwinds to a pad is, by the block that it ends.
    unwinders: FxHashMap<Block, Pos>,
    /// The blocks that end with an `invoke` of `setjmp`, which never throws.
    pub(super) setjmps: FxHashSet<Block>,
}

impl Lowering<'_, '_> {
    fn table(&mut self) -> Result<&mut ExceptionTable> {
        let fault = || Fault::malformed(self.pos, "this needs a function with a `personality`");
        self.b.function.exceptions.as_deref_mut().ok_or_else(fault)
    }

    /// The number of the type that `descriptor` points to.
    fn type_number(&mut self, descriptor: &Folded) -> Result<u32> {
        let symbol = descriptor.as_symbol();
        if symbol.is_none() && *descriptor != Folded::Zero {
            return Err(self.malformed("the type of an exception must be a global or null"));
        }
        let next = self.table()?.types.len() as u32 + 1;
        let number = *self.handlers.type_numbers.entry(symbol).or_insert(next);
        self.table()?.types.extend((number == next).then_some(symbol));
        Ok(number)
    }

    /// The number of the type whose descriptor an operand points to.
    fn caught_type(&mut self, descriptor: &Operand) -> Result<u32> {
        self.types.check_same(descriptor.ty, Ty::POINTER, descriptor.pos)?;
        self.type_number(&self.constant(descriptor)?)
    }

    fn action(&mut self, clauses: Vec<Clause>) -> Result<u32> {
        let next = self.table()?.actions.len() as u32;
        let number = *self.handlers.action_numbers.entry(clauses.clone()).or_insert(next);
        self.table()?.actions.extend((number == next).then_some(clauses));
        Ok(number)
    }

    /// Gives the present block its last edge, which leads to a pad.
    fn unwind_to(&mut self, pad: &Operand) {
        let pad = self.destination(pad);
        self.link(pad);
        self.handlers.unwinders.insert(self.b.block, self.pos);
    }

    /// Gives edges to the `invoke` that has just been built, and returns its normal destination.
    /// What is built next goes on the way there.
    pub(super) fn end_with_invoke(&mut self, [normal, pad]: &[Operand; 2]) -> Block {
        let (destination, returned) = (self.destination(normal), self.link_new());
        self.unwind_to(pad);
        self.continue_in(returned);
        destination
    }

    /// Builds the instruction that makes the present block a pad.
    fn start_pad(&mut self, op: Op, results: &[Value]) -> Result<()> {
        self.table()?;
        let function = &self.b.function;
        if self.head == function.entry() || !function.blocks[self.head].insts.is_empty() {
            return Err(
                self.malformed("only phis may come before a pad, and it cannot be the entry")
            );
        }
        self.b.push(Inst::new(op, results, &[] as &[Value], self.b.from));
        Ok(())
    }

    pub(super) fn landing_pad(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        cleanup: Option<Clause>,
    ) -> Result<Typed> {
        let types = [self.b.pointer(), Type::I32];
        if self.types.value_types(ty)[..] != types {
            return Err(self.unsupported("a `landingpad` of any type but `{ ptr, i32 }`"));
        }
        let clauses = operands.iter().map(|operand| self.clause(operand));
        let clauses = clauses.chain(cleanup.map(Ok)).collect::<Result<Vec<_>>>()?;
        if self.has_wasm_cleanups() {
            return Ok(Typed { ty, members: self.cleanup_landing(&clauses)?[..].into() });
        }
        let action = self.action(clauses)?;
        let results = types.map(|ty| self.b.function.values.fresh(ty));
        self.start_pad(Op::LandingPad { action }, &results)?;
        Ok(Typed { ty, members: results[..].into() })
    }

    /// An array is a filter, and anything else is a type to catch.
    fn clause(&mut self, operand: &Operand) -> Result<Clause> {
        if self.types.shape(operand.ty).is_none() {
            return self.caught_type(operand).map(Clause::Catch);
        }
        let allowed = leaves(&self.constant(operand)?, operand.ty, &self.types);
        let numbers = allowed.iter().map(|descriptor| self.type_number(descriptor));
        numbers.collect::<Result<_>>().map(Clause::Filter)
    }

    pub(super) fn resume(&mut self, landed: &Operand) -> Result<Typed> {
        let (landed, pointer) = (self.operand(landed)?, self.b.pointer());
        let Some(&exception) = landed.members.first().filter(|&&it| self.b.ty(it) == pointer)
        else {
            return Err(self.malformed("type error: this is not what a `landingpad` gives"));
        };
        if self.has_wasm_cleanups() {
            return self.terminate(Op::Throw { tag: self.tag()? }, &[exception], []);
        }
        let routine = self.b.routine("_Unwind_Resume");
        self.b.call(routine, routine_signature(&[pointer], &[]), CallKind::Plain, &[exception]);
        self.terminate(Op::Unreachable, &[], [])
    }

    /// A call of one of the intrinsics.
    pub(super) fn exceptional(&mut self, which: Exceptional, site: &CallSite) -> Result<Typed> {
        let (ty, value) = match (which, site.arguments) {
            (Exceptional::Throw, _) => return self.throw(site),
            (Exceptional::Rethrow, _) => return self.rethrow(site),
            _ if site.destinations.is_some() => {
                return Err(self.malformed("this intrinsic cannot be invoked"));
            }
            (Exceptional::Payload, [pad]) => (Ty::POINTER, self.token(pad)?.payload),
            (Exceptional::Selector, [pad]) => (Ty::I32, self.token(pad)?.selector),
            (Exceptional::TypeNumber, [descriptor]) => {
                let number = self.caught_type(descriptor)?;
                (Ty::I32, self.b.constant(Type::I32, number.into()))
            }
            _ => return Err(self.malformed("type error: this intrinsic takes one argument")),
        };
        self.funclet(site).map(|_| Typed::single(ty, value))
    }

    /// Checks that exceptions, and nothing else, lead to pads.
    ///
    /// A wasm function has landing pads only if it was compiled without `-fwasm-exceptions`. Nothing
    /// throws in such a program unless Emscripten does, so as with llc its invokes are plain calls.
    pub(super) fn settle_pads(&mut self) -> Result<()> {
        if self.b.function.exceptions.is_none() && self.handlers.unwinders.is_empty() {
            return Ok(());
        }
        let never_lands = self.b.module.target().exceptions == Exceptions::Instructions
            && !self.b.module.directives.has_emscripten_exceptions;
        let Function { layout, blocks, .. } = &mut *self.b.function;
        for &id in layout.iter() {
            let (block, pos) = (&blocks[id], self.handlers.unwinders.get(&id).copied());
            let fault = |message| Err(Fault::malformed(pos.unwrap_or(self.pos), message));
            for (index, target) in block.successors().enumerate() {
                match (block.unwind_edge() == Some(index), blocks[target].is_pad()) {
                    (true, false) => return fault("this unwinds to a block that is no pad"),
                    (false, true) => return fault("a branch of this function leads to a pad"),
                    _ => {}
                }
            }
            let is_setjmp = self.handlers.setjmps.contains(&id);
            let is_landing = |pad: Block| blocks[pad].insts[0].op != Op::Catch;
            if is_setjmp || never_lands && block.pad().is_some_and(is_landing) {
                let block = &mut blocks[id];
                let Some(Inst { op: Op::Call { kind, .. }, from, .. }) = block.insts.last_mut()
                else {
                    return fault("this cannot unwind to a `landingpad`");
                };
                *kind = if is_setjmp { CallKind::ReturnsTwice } else { CallKind::Plain };
                let jump = Inst::bare(Op::Jump, from.moved());
                block.insts.push(jump);
                block.edges.truncate(1);
            }
        }
        Ok(())
    }
}
