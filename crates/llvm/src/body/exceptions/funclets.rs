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
    Align, Architecture, Clause, Definition, Module, Signature, Symbol, Type, Value,
};

use super::Exceptional;
use crate::body::call::Arguments;
use crate::body::{Intrinsic, Lowering, Typed};
use crate::error::Result;
use crate::syntax::types::Ty;

/// The only personality routine that has these pads.
const PERSONALITY: &str = "__gxx_wasm_personality_v0";

/// The three words through which a pad and the personality routine talk: the pad's action, its
/// function's table, and the selector that results.
const CONTEXT: &str = "__wasm_lpad_context";

/// Declares what the pads and throws of a wasm module refer to.
pub fn declare_wasm_runtime(intrinsics: &[Intrinsic], module: &mut Module) {
    let symbols = &mut module.symbols;
    let throws = intrinsics.iter().any(|it| matches!(it, Intrinsic::Exception(Exceptional::Throw)));
    if module.architecture != Architecture::Wasm32 || !throws && symbols.find(PERSONALITY).is_none()
    {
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

impl Lowering<'_, '_> {
    pub(in crate::body) fn has_wasm_pads(&self) -> bool {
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

    fn token_type(&mut self) -> Result<Ty> {
        let caught = self.types.pair(Type::Exception.into(), Type::I32.into(), self.start)?;
        self.types.pair(caught, Type::I32.into(), self.start)
    }

    /// Reads `%name`.
    fn token(&mut self) -> Result<Token> {
        self.tag()?;
        if self.text.peek() != b'%' {
            return Err(self.text.expected("the name of a pad"));
        }
        let ty = self.token_type()?;
        let scalars = self.operand(ty)?.scalars;
        Ok(Token { exception: scalars[0], payload: scalars[1], selector: scalars[2] })
    }

    fn typed_token(&mut self, Token { exception, payload, selector }: Token) -> Result<Typed> {
        Ok(Typed { ty: self.token_type()?, scalars: [exception, payload, selector][..].into() })
    }

    pub(super) fn token_argument(&mut self) -> Result<Token> {
        self.text.expect_word("token")?;
        self.token()
    }

    /// Reads the operand bundles of a call, and gives the pad that they say it is in.
    pub(in crate::body) fn funclet(&mut self) -> Result<Option<Token>> {
        let start = self.text;
        if !self.text.eat(b'[') {
            return Ok(None);
        }
        if self.text.string()? != b"funclet" {
            return Err(start.unsupported("operand bundles other than `funclet`"));
        }
        self.text.expect(b'(')?;
        let token = self.token_argument()?;
        self.text.expect(b')')?;
        self.text.expect(b']').map(|()| Some(token))
    }

    /// Reads from the closing bracket of a call.
    pub(super) fn end_arguments(&mut self) -> Result<Option<Token>> {
        self.text.expect(b')')?;
        self.call_attributes()?;
        self.funclet()
    }

    /// Reads `within PARENT`, and starts a pad. Its edges say all that nesting does.
    fn catch(&mut self) -> Result<Token> {
        let tag = self.tag()?;
        self.text.expect_word("within")?;
        if !self.text.eat_word("none") {
            self.token()?;
        }
        let exception = self.b.function.values.fresh(Type::Exception);
        self.start_pad(Op::Catch, &[exception])?;
        let payload = self.b.emit(Op::Payload { tag }, Type::I32, &[exception]);
        Ok(Token { exception, payload, selector: self.b.constant(Type::I32, 0) })
    }

    /// Reads `unwind to caller` or `unwind label %pad`, and ends the block by going there.
    fn pass_on(&mut self, token: Token) -> Result<Typed> {
        self.terminate(Op::Rethrow, &[token.exception], [])?;
        self.text.expect_word("unwind")?;
        match self.text.eat_word("to") {
            true => self.text.expect_word("caller")?,
            false => self.unwind_to_pad()?,
        }
        Ok(Typed::void())
    }

    pub(in crate::body) fn catch_switch(&mut self) -> Result<Typed> {
        let token = self.catch()?;
        self.text.expect(b'[')?;
        let handler = self.destination()?;
        if !self.text.eat(b']') {
            return Err(self.unsupported("a `catchswitch` with several handlers"));
        }
        let is_known = self.b.compare_with(Comparison::Ne, token.payload, 0);
        self.terminate(Op::Branch, &[is_known], [handler])?;
        let foreign = self.link_new();
        self.continue_in(foreign);
        self.pass_on(token)?;
        // The token is defined for both ways on.
        self.b.block = self.head;
        self.typed_token(token)
    }

    pub(in crate::body) fn catch_pad(&mut self) -> Result<Typed> {
        self.text.expect_word("within")?;
        let mut token = self.token()?;
        self.text.expect(b'[')?;
        let mut numbers = Vec::new();
        while self.text.next_item(b']', numbers.is_empty())? {
            numbers.push(self.caught_type()?);
        }
        token.selector = match numbers[..] {
            [only] if self.table()?.types[only as usize - 1].is_none() => {
                self.b.constant(Type::I32, only.into())
            }
            _ => {
                let action = self.action(numbers.into_iter().map(Clause::Catch).collect())?;
                self.ask_personality(action, token.payload)
            }
        };
        self.typed_token(token)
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
        b.call(routine, Signature::of(&[Type::I32], &[Type::I32]), CallKind::NoUnwind, &[payload]);
        b.load(Type::I32, selector_word, align)
    }

    pub(in crate::body) fn catch_return(&mut self) -> Result<Typed> {
        self.text.expect_word("from")?;
        self.token()?;
        self.text.expect_word("to")?;
        let destination = self.destination()?;
        self.terminate(Op::Jump, &[], [destination])
    }

    pub(in crate::body) fn cleanup_pad(&mut self) -> Result<Typed> {
        let token = self.catch()?;
        self.text.expect(b'[')?;
        self.text.expect(b']')?;
        self.typed_token(token)
    }

    pub(in crate::body) fn cleanup_return(&mut self) -> Result<Typed> {
        self.text.expect_word("from")?;
        let token = self.token()?;
        self.pass_on(token)
    }

    /// Reads the rest of a call of `llvm.wasm.throw`.
    pub(super) fn throw(&mut self, is_invoke: bool) -> Result<Typed> {
        let (tag, mut arguments) = (self.tag()?, Arguments::new());
        self.arguments(&mut arguments)?;
        self.call_attributes()?;
        self.funclet()?;
        let [number, pointer] = &arguments[..] else {
            return Err(self.malformed("type error: a throw takes a tag and a pointer"));
        };
        self.types.check_same(pointer.value.ty, self.types.pointer(), pointer.offset)?;
        if number.value.scalars.first().and_then(|&it| self.b.as_constant(it)) != Some(0) {
            return Err(self.unsupported("a throw with any tag but C++'s"));
        }
        self.end_with_throw(Op::Throw { tag }, pointer.value.scalars[0], is_invoke)
    }

    /// Reads the rest of a call of `llvm.wasm.rethrow`.
    pub(super) fn rethrow(&mut self, is_invoke: bool) -> Result<Typed> {
        self.text.expect(b'(')?;
        let token = self.end_arguments()?;
        let token = token.ok_or_else(|| self.malformed("a rethrow needs a `funclet` bundle"))?;
        self.end_with_throw(Op::Rethrow, token.exception, is_invoke)
    }

    /// The IR goes on as if the call could return, in a block that nothing reaches.
    fn end_with_throw(&mut self, op: Op, thrown: Value, is_invoke: bool) -> Result<Typed> {
        self.b.perform(op, &[thrown]);
        let unreached = self.b.function.new_block();
        if !is_invoke {
            self.continue_in(unreached);
            return Ok(Typed::void());
        }
        self.text.expect_word("to")?;
        let destination = self.destination()?;
        self.text.expect_word("unwind")?;
        self.unwind_to_pad()?;
        self.continue_in(unreached);
        self.terminate(Op::Jump, &[], [destination])
    }
}
