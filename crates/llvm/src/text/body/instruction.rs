//! The syntax of each instruction but calls. Each function here pushes its instruction's operands,
//! and gives its operation.

use super::BodyParser;
use crate::error::{Pos, Result, quoted};
use crate::model::{
    Alignment, Atomicity, CallKind, CastOp, Flags, FloatOp, Op, Operand, SyncScope, Ty, Value,
};
use crate::text::keywords;
use crate::text::types::default_address_space;

impl BodyParser<'_> {
    /// Reads from the opcode of the statement at `pos` to its attachments. None if the statement is
    /// a call that stands for a debug record.
    #[inline(always)]
    pub(super) fn operation(&mut self, pos: Pos) -> Result<Option<(Op, Flags)>> {
        let start = self.text;
        let opcode = self.text.word();
        let kind = match opcode {
            b"load" | b"store" => return self.load_or_store(opcode).map(Some),
            b"br" => return Ok(Some((self.branch()?, Flags::empty()))),
            b"call" => CallKind::Plain,
            b"invoke" => CallKind::Invoke,
            b"callbr" => CallKind::Branch(1),
            b"tail" => CallKind::Tail,
            b"musttail" => CallKind::MustTail,
            b"notail" => CallKind::NoTail,
            _ => {
                let flags = keywords::flags(&mut self.text);
                return match self.other_operation(opcode)? {
                    Some(op) => Ok(Some((op, flags))),
                    None if opcode == b"addrspacecast" => {
                        Err(start.unsupported(format!("the instruction {}", quoted(opcode))))
                    }
                    None if opcode.is_empty() || self.text.peek() == b':' => {
                        Err(start.expected("an instruction, as the block has no terminator yet"))
                    }
                    None => Err(start.error(format!("unknown instruction {}", quoted(opcode)))),
                };
            }
        };
        self.call(kind, pos)
    }

    /// Reads what follows the flags. None for an unknown opcode.
    fn other_operation(&mut self, opcode: &[u8]) -> Result<Option<Op>> {
        Ok(Some(match opcode {
            b"getelementptr" => self.element_address()?,
            b"phi" => self.phi()?,
            b"icmp" => {
                let predicate = keywords::int_predicate(&mut self.text)?;
                self.two_alike(Op::Compare(predicate))?
            }
            b"fcmp" => {
                let predicate = keywords::float_predicate(&mut self.text)?;
                self.two_alike(Op::FloatCompare(predicate))?
            }
            b"fadd" => self.two_alike(Op::Float(FloatOp::Add))?,
            b"fsub" => self.two_alike(Op::Float(FloatOp::Sub))?,
            b"fmul" => self.two_alike(Op::Float(FloatOp::Mul))?,
            b"fdiv" => self.two_alike(Op::Float(FloatOp::Div))?,
            b"frem" => self.two_alike(Op::Float(FloatOp::Rem))?,
            b"fneg" => self.typed_list(1, Op::Negate)?,
            b"freeze" => self.typed_list(1, Op::Freeze)?,
            b"select" => self.typed_list(3, Op::Select)?,
            b"extractelement" => self.typed_list(2, Op::ExtractElement)?,
            b"insertelement" => self.typed_list(3, Op::InsertElement)?,
            b"shufflevector" => self.typed_list(3, Op::ShuffleVector)?,
            b"extractvalue" => self.typed_list(1, Op::ExtractValue).and_then(|op| self.path(op))?,
            b"insertvalue" => self.typed_list(2, Op::InsertValue).and_then(|op| self.path(op))?,
            b"alloca" => self.alloca()?,
            b"atomicrmw" => self.atomic_update()?,
            b"cmpxchg" => self.compare_exchange()?,
            b"fence" => Op::Fence(self.atomicity()?),
            b"va_arg" => self.variable_argument()?,
            b"ret" => self.ret()?,
            b"switch" => self.switch()?,
            b"indirectbr" => self.indirect_branch()?,
            b"unreachable" => Op::Unreachable,
            b"landingpad" => self.landing_pad()?,
            b"resume" => self.typed_list(1, Op::Resume)?,
            b"catchswitch" => self.catch_switch()?,
            b"catchpad" => self.pad(Op::CatchPad)?,
            b"cleanuppad" => self.pad(Op::CleanupPad)?,
            b"catchret" => self.catch_return()?,
            b"cleanupret" => self.cleanup_return()?,
            _ => match (keywords::binary_op(opcode), keywords::cast_op(opcode)) {
                (Some(op), _) => self.two_alike(Op::Binary(op))?,
                (_, Some(op)) => self.cast(op)?,
                _ => return Ok(None),
            },
        }))
    }

    /// `i32 %a, %b`
    fn two_alike(&mut self, op: Op) -> Result<Op> {
        let ty = self.typed()?;
        self.text.expect(b',')?;
        self.untyped(ty).map(|()| op)
    }

    /// Reads this many operands, each with its type.
    fn typed_list(&mut self, count: usize, op: Op) -> Result<Op> {
        self.typed()?;
        (1..count).try_for_each(|_| self.next_typed().map(drop)).map(|()| op)
    }

    /// `, 1, 0`
    fn path(&mut self, op: Op) -> Result<Op> {
        self.text.expect(b',')?;
        loop {
            let (pos, index) = (self.text.pos(), self.text.number()?);
            self.builder.operand(Operand::new(Ty::Void, Value::Index(index), pos))?;
            if !self.text.eat_operand_comma() {
                return Ok(op);
            }
        }
    }

    fn cast(&mut self, op: CastOp) -> Result<Op> {
        self.typed()?;
        self.text.expect_word("to")?;
        Ok(Op::Cast(op, self.parser().value_type()?))
    }

    fn phi(&mut self) -> Result<Op> {
        let ty = self.parser().value_type()?;
        let mut has_more = self.text.peek() == b'[';
        while has_more {
            self.text.expect(b'[')?;
            self.untyped(ty)?;
            self.text.expect(b',')?;
            self.block_name()?;
            self.text.expect(b']')?;
            has_more = self.text.eat_operand_comma();
        }
        Ok(Op::Phi(ty))
    }

    fn element_address(&mut self) -> Result<Op> {
        let source = self.parser().ty()?;
        self.next_typed()?;
        while self.text.eat_operand_comma() {
            self.typed()?;
        }
        Ok(Op::GetElementPtr { source })
    }

    fn alloca(&mut self) -> Result<Op> {
        if matches!(self.text.peek_word(), b"inalloca" | b"swifterror") {
            return Err(self.text.unsupported("this kind of `alloca`"));
        }
        let (ty, mut align) = (self.parser().sized_type()?, None);
        while self.text.eat_operand_comma() {
            match self.text.peek_word() {
                b"addrspace" => default_address_space(&mut self.text)?,
                _ if self.text.eat_word("align") => {
                    align = Some(keywords::alignment(&mut self.text)?)
                }
                _ => drop(self.typed()?),
            }
        }
        Ok(Op::Alloca { ty, align })
    }

    fn load_or_store(&mut self, opcode: &[u8]) -> Result<(Op, Flags)> {
        let is_atomic = self.text.eat_word("atomic");
        let flags = if self.text.eat_word("volatile") { Flags::VOLATILE } else { Flags::empty() };
        let is_load = opcode == b"load";
        let ty = if is_load { self.parser().value_type()? } else { self.typed()? };
        self.next_typed()?;
        let atomicity = is_atomic.then(|| self.atomicity()).transpose()?;
        let align = self.alignment()?;
        let op = if is_load {
            Op::Load { ty, align, atomicity }
        } else {
            Op::Store { align, atomicity }
        };
        Ok((op, flags))
    }

    /// An optional `, align N`.
    #[inline]
    fn alignment(&mut self) -> Result<Option<Alignment>> {
        let mut ahead = self.text;
        if let Some(bytes) = ahead.eat_numbered(", align ").filter(|bytes| bytes.is_power_of_two())
        {
            self.text = ahead;
            return Alignment::new(bytes.into(), ahead.pos()).map(Some);
        }
        if !self.text.eat_operand_comma() {
            return Ok(None);
        }
        self.text.expect_word("align")?;
        keywords::alignment(&mut self.text).map(Some)
    }

    /// `syncscope("…") acquire`
    fn atomicity(&mut self) -> Result<Atomicity> {
        let mut scope = SyncScope::System;
        if self.text.eat_word("syncscope") {
            self.text.expect(b'(')?;
            scope = match self.text.string()? {
                b"" => SyncScope::System,
                b"singlethread" => SyncScope::SingleThread,
                _ => SyncScope::Other,
            };
            self.text.expect(b')')?;
        }
        Ok(Atomicity { ordering: keywords::ordering(&mut self.text)?, scope })
    }

    fn atomic_update(&mut self) -> Result<Op> {
        let op = keywords::update_op(&mut self.text)?;
        self.typed()?;
        self.next_typed()?;
        let atomicity = self.atomicity()?;
        Ok(Op::AtomicRmw { op, align: self.alignment()?, atomicity })
    }

    fn compare_exchange(&mut self) -> Result<Op> {
        self.typed()?;
        self.next_typed()?;
        self.next_typed()?;
        let (success, failure) = (self.atomicity()?, keywords::ordering(&mut self.text)?);
        Ok(Op::CmpXchg { align: self.alignment()?, success, failure })
    }

    fn variable_argument(&mut self) -> Result<Op> {
        self.typed()?;
        self.text.expect(b',')?;
        self.parser().value_type().map(Op::VaArg)
    }

    fn ret(&mut self) -> Result<Op> {
        let (pos, ty) = (self.text.pos(), self.parser().ty()?);
        self.builder.body().tables.types.check_same(ty, self.result, pos)?;
        if ty != Ty::Void {
            self.value(ty, Default::default(), pos)?;
        }
        Ok(Op::Return)
    }

    fn branch(&mut self) -> Result<Op> {
        if self.text.peek() == b'l' {
            return self.target().map(|()| Op::Jump);
        }
        self.typed()?;
        self.text.expect(b',')?;
        self.target()?;
        self.text.expect(b',')?;
        self.target().map(|()| Op::Branch)
    }

    fn switch(&mut self) -> Result<Op> {
        self.typed()?;
        self.text.expect(b',')?;
        self.target()?;
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            self.typed()?;
            self.text.expect(b',')?;
            self.target()?;
        }
        Ok(Op::Switch)
    }

    fn indirect_branch(&mut self) -> Result<Op> {
        self.typed()?;
        self.text.expect(b',')?;
        self.bracketed(Self::target).map(|()| Op::IndirectBranch)
    }

    /// `[item, item]`
    fn bracketed(&mut self, item: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        self.text.expect(b'[')?;
        let mut is_first = true;
        while self.text.next_item(b']', std::mem::take(&mut is_first))? {
            item(self)?;
        }
        Ok(())
    }

    fn landing_pad(&mut self) -> Result<Op> {
        let (ty, is_cleanup) = (self.parser().value_type()?, self.text.eat_word("cleanup"));
        while self.text.eat_word("catch") || self.text.eat_word("filter") {
            self.typed()?;
        }
        Ok(Op::LandingPad { ty, is_cleanup })
    }

    /// A word such as `within`, and the pad that follows it.
    fn token_after(&mut self, word: &str) -> Result<()> {
        self.text.expect_word(word)?;
        self.untyped(Ty::Token)
    }

    /// `unwind to caller` or `unwind label %pad`. True for the second.
    fn unwinding(&mut self) -> Result<bool> {
        self.text.expect_word("unwind")?;
        match self.text.eat_word("to") {
            true => self.text.expect_word("caller").map(|()| false),
            false => self.target().map(|()| true),
        }
    }

    fn catch_switch(&mut self) -> Result<Op> {
        self.token_after("within")?;
        self.bracketed(Self::target)?;
        Ok(Op::CatchSwitch { has_unwind: self.unwinding()? })
    }

    fn pad(&mut self, op: Op) -> Result<Op> {
        self.token_after("within")?;
        self.bracketed(|this| this.typed().map(drop)).map(|()| op)
    }

    fn catch_return(&mut self) -> Result<Op> {
        self.token_after("from")?;
        self.text.expect_word("to")?;
        self.target().map(|()| Op::CatchReturn)
    }

    fn cleanup_return(&mut self) -> Result<Op> {
        self.token_after("from")?;
        self.unwinding().map(|_| Op::CleanupReturn)
    }
}
