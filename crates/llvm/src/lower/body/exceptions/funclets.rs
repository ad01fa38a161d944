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

use varloc_mir::generic::{CXX_TAG, CallKind, Comparison, LONGJMP_TAG, Op};
use varloc_mir::ir::{
    Align, Architecture, Clause, Definition, Exceptions, Module, Symbol, SymbolData, Type, Value,
};

use super::Exceptional;
use crate::error::{Fault, Result};
use crate::lower::body::call::{Arguments, CallSite};
use crate::lower::body::{FunctionDefinition, Lowering, Typed};
use crate::lower::promises::routine_signature;
use crate::model::{self, Operand, Ty};

/// The only personality routine that has these pads.
const PERSONALITY: &str = "__gxx_wasm_personality_v0";

/// The one that clang names for C's cleanups, whose landing pads become such pads.
const C_PERSONALITY: &str = "__gcc_personality_v0";

/// The three words through which a pad and the personality routine talk: the pad's action, its
/// function's table, and the selector that results.
const CONTEXT: &str = "__wasm_lpad_context";

/// Declares what the pads and throws of a wasm module refer to, given the module's intrinsics.
pub fn declare_wasm_runtime(
    mut intrinsics: impl Iterator<Item = Exceptional>,
    definitions: &[FunctionDefinition],
    module: &mut Module,
) {
    let has_tables = module.target().exceptions == Exceptions::Tables;
    let symbols = &mut module.symbols;
    let throws = intrinsics.any(|it| matches!(it, Exceptional::Throw));
    let has_cleanups = symbols.find(C_PERSONALITY).is_some()
        && definitions.iter().any(|it| it.features.has_wasm_exceptions);
    if has_tables || !throws && !has_cleanups && symbols.find(PERSONALITY).is_none() {
        return;
    }
    let longjmp = throws.then_some((LONGJMP_TAG, Definition::Tag));
    let needed = [(CXX_TAG, Definition::Tag), (CONTEXT, Definition::Data(None))];
    for (name, definition) in needed.into_iter().chain(longjmp) {
        symbols.declare(SymbolData { name: name.into(), definition, ..SymbolData::default() });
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

    /// Whether the function is one of C's whose landing pads catch wasm's exceptions.
    pub(super) fn has_wasm_cleanups(&self) -> bool {
        let personality = self.b.function.exceptions.as_ref().map(|table| table.personality);
        self.definition.features.has_wasm_exceptions
            && !self.b.module.directives.has_emscripten_exceptions
            && personality.is_some_and(|it| self.b.module.symbols[it].name == C_PERSONALITY)
    }

    /// Starts such a pad, and gives the exception's address and the selector. The code keeps that
    /// address in memory, where no `exnref` can go. So any exception but C++'s passes the pad by.
    pub(super) fn cleanup_landing(&mut self, clauses: &[Clause]) -> Result<[Value; 2]> {
        let selector = match *clauses {
            [Clause::Cleanup] => 0,
            [Clause::Catch(number), ..] if self.table()?.types[number as usize - 1].is_none() => {
                number
            }
            _ => return Err(self.unsupported("a `landingpad` of C's that chooses among types")),
        };
        let token = self.catch_any()?;
        let is_known = self.b.compare_with(Comparison::Ne, token.payload, 0);
        let (known, foreign) = (self.b.function.new_block(), self.b.function.new_block());
        self.b.terminate(Op::Branch, &[is_known], [known.into(), foreign.into()]);
        self.continue_in(foreign);
        self.b.terminate(Op::Rethrow, &[token.exception], []);
        self.continue_in(known);
        Ok([token.payload, self.b.constant(Type::I32, selector.into())])
    }

    pub(super) fn tag(&self) -> Result<Symbol> {
        self.tag_named(CXX_TAG)
    }

    fn tag_named(&self, name: &str) -> Result<Symbol> {
        let symbols = &self.b.module.symbols;
        let tag = symbols.find(name).filter(|&tag| symbols[tag].definition == Definition::Tag);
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
        if parent.as_constant().is_none() {
            self.token(parent)?;
        }
        self.catch_any()
    }

    fn catch_any(&mut self) -> Result<Token> {
        let tag = self.tag()?;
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
        let mut arguments = Arguments::new();
        self.arguments(site, &mut arguments)?;
        self.funclet(site)?;
        let [number, pointer] = &arguments[..] else {
            return Err(self.malformed("type error: a throw takes a tag and a pointer"));
        };
        self.types.check_same(pointer.value.ty, Ty::POINTER, pointer.pos)?;
        let tag = match number.value.members.first().and_then(|&it| self.b.as_constant(it)) {
            Some(0) => self.tag()?,
            Some(1) => self.tag_named(LONGJMP_TAG)?,
            _ => return Err(self.unsupported("a throw with any tag but C++'s or `longjmp`'s")),
        };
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
