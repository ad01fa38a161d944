//! Wasm's pads, which LLVM writes as funclets.
//!
//! Every pad catches every exception. A `catchswitch` then passes on those that are not C++'s, and a
//! `catchpad` asks the personality routine which of its types fits, since no unwinder has done so.
//!
//! ```text
//! %s = catchswitch [label %h]         %e = catch
//!          unwind label %outer   =>   %p = payload %e
//!                                     branch %p != 0 -> h, foreign
//!                                 foreign:
//!                                     rethrow %e -> outer
//! ```

use varloc_mir::generic::{CXX_TAG, CallKind, Comparison, Op};
use varloc_mir::ir::{
    Align, Architecture, Clause, Definition, Exceptions, Module, Symbol, Type, Value,
};

use super::Exceptional;
use crate::error::{Fault, Result};
use crate::lower::body::call::{Arguments, CallSite};
use crate::lower::body::{Lowering, Typed};
use crate::lower::promises::routine_signature;
use crate::model::{self, Operand, Ty};

/// The only personality routine that has these pads.
const PERSONALITY: &str = "__gxx_wasm_personality_v0";

/// The three words through which a pad and the personality routine talk: the pad's action, its
/// function's table, and the selector that results.
const CONTEXT: &str = "__wasm_lpad_context";

/// Declares what the pads and throws of a wasm module refer to, given the module's intrinsics.
pub fn declare_wasm_runtime(
    mut intrinsics: impl Iterator<Item = Exceptional>,
    module: &mut Module,
) {
    let has_tables = module.target().exceptions == Exceptions::Tables;
    let symbols = &mut module.symbols;
    let throws = intrinsics.any(|it| matches!(it, Exceptional::Throw));
    if has_tables || !throws && symbols.find(PERSONALITY).is_none() {
        return;
    }
    for (name, definition) in [(CXX_TAG, Definition::Tag), (CONTEXT, Definition::Data(None))] {
        if symbols.find(name).is_none() {
            let symbol = symbols.intern(name);
            symbols[symbol].definition = definition;
        }
    }
}

/// What the token of a pad stands for.
#[derive(Clone, Copy)]
pub struct Token {
    exception: Value,
    pub payload: Value,
    pub selector: Value,
}

impl From<Token> for Typed {
    fn from(Token { exception, payload, selector }: Token) -> Self {
        Typed { ty: Ty::Token, members: [exception, payload, selector][..].into() }
    }
}

impl Lowering<'_, '_> {
    pub(in crate::lower::body) fn has_wasm_pads(&self) -> bool {
        self.b.function.exceptions.is_some() && self.b.module.symbols.find(CXX_TAG).is_some()
    }

    fn tag(&self) -> Result<Symbol> {
        let symbols = &self.b.module.symbols;
        let tag = symbols.find(CXX_TAG).filter(|&tag| symbols[tag].definition == Definition::Tag);
        tag.ok_or_else(|| match self.b.module.architecture {
            Architecture::Wasm32 => self.unsupported(format!("a pad without `{PERSONALITY}`")),
            _ => self.unsupported("the exception handling of Windows or wasm, on this target"),
        })
    }

    /// The pad that an operand names.
    pub(in crate::lower::body) fn token(&mut self, pad: &Operand) -> Result<Token> {
        self.tag()?;
        if !matches!((pad.ty, pad.value), (Ty::Token, model::Value::Local(_))) {
            return Err(Fault::malformed(pad.pos, "expected the name of a pad"));
        }
        let members = self.operand(pad)?.members;
        Ok(Token { exception: members[0], payload: members[1], selector: members[2] })
    }

    /// The pad that a call's bundle says it is in.
    #[inline]
    pub(in crate::lower::body) fn funclet(&mut self, site: &CallSite) -> Result<Option<Token>> {
        match (&site.call.bundles[..], site.bundled) {
            ([], _) => Ok(None),
            ([bundle], [pad]) if *bundle.tag == *b"funclet" => self.token(pad).map(Some),
            ([first, ..], _) => {
                Err(Fault::unsupported(first.pos, "operand bundles other than `funclet`"))
            }
        }
    }

    /// Starts a pad within `parent`. Its edges say all that nesting does.
    fn catch(&mut self, parent: &Operand) -> Result<Token> {
        let tag = self.tag()?;
        if parent.as_constant().is_none() {
            self.token(parent)?;
        }
        let exception = self.b.function.values.fresh(Type::Exception);
        self.start_pad(Op::Catch, &[exception])?;
        let payload = self.b.emit(Op::Payload { tag }, Type::I32, &[exception]);
        Ok(Token { exception, payload, selector: self.b.constant(Type::I32, 0) })
    }

    /// Ends the block by unwinding to another `pad`, or else to the caller.
    fn pass_on(&mut self, token: Token, pad: Option<&Operand>) -> Result<Typed> {
        self.terminate(Op::Rethrow, &[token.exception], [])?;
        pad.into_iter().for_each(|pad| self.unwind_to(pad));
        Ok(Typed::void())
    }

    /// `operands` are the parent and the handlers.
    pub(in crate::lower::body) fn catch_switch(
        &mut self,
        operands: &[Operand],
        unwind: Option<&Operand>,
    ) -> Result<Typed> {
        let token = self.catch(&operands[0])?;
        let [_, handler] = operands else {
            return Err(self.unsupported("a `catchswitch` with several handlers"));
        };
        let handler = self.destination(handler);
        let is_known = self.b.compare_with(Comparison::Ne, token.payload, 0);
        self.terminate(Op::Branch, &[is_known], [handler])?;
        let foreign = self.link_new();
        self.continue_in(foreign);
        self.pass_on(token, unwind).map(|_| token.into())
    }

    pub(in crate::lower::body) fn catch_pad(&mut self, operands: &[Operand]) -> Result<Typed> {
        let mut token = self.token(&operands[0])?;
        let numbers = operands[1..].iter().map(|descriptor| self.caught_type(descriptor));
        let numbers: Vec<_> = numbers.collect::<Result<_>>()?;
        token.selector = match numbers[..] {
            [only] if self.table()?.types[only as usize - 1].is_none() => {
                self.b.constant(Type::I32, only.into())
            }
            _ => {
                let action = self.action(numbers.into_iter().map(Clause::Catch).collect())?;
                self.ask_personality(action, token.payload)
            }
        };
        Ok(token.into())
    }

    /// Gives the selector for an exception, under this action of the function's table.
    fn ask_personality(&mut self, action: u32, payload: Value) -> Value {
        let (b, align) = (&mut self.b, Align::of(Type::I32));
        let context = b.routine(CONTEXT);
        let [action_word, table_word, selector_word] = [0, 4, 8].map(|at| b.field(context, at));
        let action = b.constant(Type::I32, action.into());
        b.store(action_word, action, align);
        let table = b.emit(Op::ExceptionTable, Type::I32, &[]);
        b.store(table_word, table, align);
        let routine = b.routine("_Unwind_CallPersonality");
        b.call(
            routine,
            routine_signature(&[Type::I32], &[Type::I32]),
            CallKind::NoUnwind,
            &[payload],
        );
        b.load(Type::I32, selector_word, align)
    }

    pub(in crate::lower::body) fn cleanup_pad(&mut self, operands: &[Operand]) -> Result<Typed> {
        let [parent] = operands else {
            return Err(self.unsupported("a `cleanuppad` with arguments"));
        };
        self.catch(parent).map(Typed::from)
    }

    pub(in crate::lower::body) fn cleanup_return(&mut self, operands: &[Operand]) -> Result<Typed> {
        let token = self.token(&operands[0])?;
        self.pass_on(token, operands.get(1))
    }

    /// `llvm.wasm.throw`
    pub(super) fn throw(&mut self, site: &CallSite) -> Result<Typed> {
        let (tag, mut arguments) = (self.tag()?, Arguments::new());
        self.arguments(site, &mut arguments)?;
        self.funclet(site)?;
        let [number, pointer] = &arguments[..] else {
            return Err(self.malformed("type error: a throw takes a tag and a pointer"));
        };
        self.types.check_same(pointer.value.ty, Ty::POINTER, pointer.pos)?;
        if number.value.members.first().and_then(|&it| self.b.as_constant(it)) != Some(0) {
            return Err(self.unsupported("a throw with any tag but C++'s"));
        }
        self.end_with_throw(Op::Throw { tag }, pointer.value.members[0], site)
    }

    /// `llvm.wasm.rethrow`
    pub(super) fn rethrow(&mut self, site: &CallSite) -> Result<Typed> {
        let token = self.funclet(site)?;
        let token = token.ok_or_else(|| self.malformed("a rethrow needs a `funclet` bundle"))?;
        self.end_with_throw(Op::Rethrow, token.exception, site)
    }

    /// The IR goes on as if the call could return, in a block that nothing reaches.
    fn end_with_throw(&mut self, op: Op, thrown: Value, site: &CallSite) -> Result<Typed> {
        self.b.perform(op, &[thrown]);
        let unreached = self.b.function.new_block();
        let Some([normal, pad]) = site.destinations else {
            self.continue_in(unreached);
            return Ok(Typed::void());
        };
        let destination = self.destination(normal);
        self.unwind_to(pad);
        self.continue_in(unreached);
        self.terminate(Op::Jump, &[], [destination])
    }
}
