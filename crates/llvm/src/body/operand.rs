//! Reads operands, and turns constants into values.

use varloc_mir::generic::{BinaryOp, Op};
use varloc_mir::ir::{Immediate, Symbol, Type, Value, low_bits};

use super::locals::{LocalId, User};
use super::{Lowering, Scalars, Typed};
use crate::error::{Fault, Result};
use crate::syntax::Cursor;
use crate::syntax::constant::{self, Computation, Constant};
use crate::syntax::lanes::leaves;
use crate::syntax::types::{Class, Scalar, Ty, Types};

impl<'a> Lowering<'a, '_> {
    /// Passes flags such as `nsw` and `fast`, which only permit optimisations.
    #[inline]
    pub(super) fn skip_flags(&mut self) {
        while !Types::is_next(&self.text) {
            self.text.word();
        }
    }

    #[inline(always)]
    pub(super) fn local(&mut self, ty: Ty) -> Result<LocalId> {
        self.locals.parse(&mut self.text, ty, &self.types)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Ty) -> Result<Constant<'a>> {
        constant::parse(&mut self.text, &mut self.types, &self.context.globals, ty)
    }

    /// Passes an operand as nine in ten are: a small number, or a numbered value that has been
    /// seen. Gives its name too. Anything else, errors included, is left to the general way.
    #[inline(always)]
    pub(super) fn eat_usual(
        &mut self,
        text: &mut Cursor<'a>,
        scalar: Scalar,
    ) -> Option<(Value, Option<LocalId>)> {
        if text.peek() == b'%' {
            let (id, value) = self.locals.known(text.eat_numbered("%")?, scalar)?;
            return Some((value, Some(id)));
        }
        let (Type::Int(bits @ ..=64), false) = (scalar.ty, scalar.is_pointer) else { return None };
        let number = Immediate::Bits(low_bits(text.eat_numbered("")?.into(), bits.into()));
        Some((self.b.function.values.immediate(scalar.ty, number), None))
    }

    /// Takes such an operand, which is at `text`, for the present instruction.
    #[inline(always)]
    fn usual(&mut self, mut text: Cursor<'a>, scalar: Scalar) -> Option<Value> {
        let user = User::Code(text.offset() as u32);
        let (value, local) = self.eat_usual(&mut text, scalar)?;
        if let Some(local) = local {
            self.locals.note_use(local, self.b.block, user);
        }
        self.text = text;
        Some(value)
    }

    /// The same with its type, which must pass `check`.
    #[inline(always)]
    fn usual_typed(&mut self, check: impl FnOnce(Scalar) -> bool) -> Option<Typed> {
        let mut text = self.text;
        let scalar = self.types.eat_usual(&mut text).filter(|&scalar| check(scalar))?;
        self.usual(text, scalar).map(|value| Typed::scalar(Ty::Scalar(scalar), value))
    }

    /// An operand whose type has been read.
    pub(super) fn operand(&mut self, ty: Ty) -> Result<Typed> {
        if let Ty::Scalar(scalar) = ty
            && let Some(value) = self.usual(self.text, scalar)
        {
            return Ok(Typed::scalar(ty, value));
        }
        self.any_operand(ty)
    }

    #[inline(never)]
    fn any_operand(&mut self, ty: Ty) -> Result<Typed> {
        if self.text.peek() != b'%' {
            let constant = self.constant(ty)?;
            return Ok(self.materialise(&constant, ty));
        }
        let user = User::Code(self.text.offset() as u32);
        let id = self.local(ty)?;
        self.locals.note_use(id, self.b.block, user);
        Ok(match self.locals.values(id, &self.types, self.b.function) {
            &[value] => Typed::scalar(ty, value),
            scalars => Typed { ty, scalars: Scalars::from_slice(scalars) },
        })
    }

    /// A type and an operand.
    pub(super) fn typed(&mut self) -> Result<Typed> {
        if let Some(value) = self.usual_typed(|_| true) {
            return Ok(value);
        }
        let ty = self.types.parse_value(&mut self.text)?;
        self.any_operand(ty)
    }

    /// A type, which must be `expected`, and an operand.
    pub(super) fn typed_as(&mut self, expected: Ty) -> Result<Typed> {
        if let Some(value) = self.usual_typed(|scalar| expected == Ty::Scalar(scalar)) {
            return Ok(value);
        }
        let start = self.text.offset();
        let ty = self.types.parse(&mut self.text)?;
        self.types.check_same(ty, expected, start)?;
        self.any_operand(ty)
    }

    /// A scalar or a vector of this class, with its type.
    pub(super) fn typed_of(&mut self, class: Class) -> Result<Typed> {
        if let Some(value) = self.usual_typed(|scalar| scalar.class() == class) {
            return Ok(value);
        }
        let start = self.text.offset();
        let ty = self.types.parse_value(&mut self.text)?;
        self.check_class(ty, class, start)?;
        self.any_operand(ty)
    }

    #[inline]
    pub(super) fn check_class(&self, ty: Ty, class: Class, offset: usize) -> Result<()> {
        if ty.class() == Some(class) { Ok(()) } else { Err(self.misclassed(ty, class, offset)) }
    }

    #[cold]
    fn misclassed(&self, ty: Ty, class: Class, offset: usize) -> Fault {
        let expected = match class {
            Class::Integer => "an integer",
            Class::Float => "a floating-point number",
            Class::Pointer => "a pointer",
        };
        let found = self.types.shown(ty);
        Fault::malformed(offset, format!("type error: expected {expected}, found {found}"))
    }

    /// One integer of any width.
    pub(super) fn integer(&mut self) -> Result<Value> {
        let start = self.text.offset();
        let value = self.typed_of(Class::Integer)?;
        let scalar = self.b.ty(value.scalars[0]).into();
        self.types.check_same(value.ty, scalar, start).map(|()| value.scalars[0])
    }

    #[inline]
    pub(super) fn address(&mut self) -> Result<Value> {
        Ok(self.typed_as(self.types.pointer())?.scalars[0])
    }

    #[inline]
    pub(super) fn materialise(&mut self, constant: &Constant, ty: Ty) -> Typed {
        match ty {
            Ty::Scalar(scalar) => Typed::scalar(ty, self.scalar_constant(constant, scalar.ty)),
            _ => {
                let types = self.types.scalars(ty);
                let leaves = leaves(constant, ty, &self.types).into_iter().zip(types);
                Typed {
                    ty,
                    scalars: leaves.map(|(leaf, ty)| self.scalar_constant(&leaf, ty)).collect(),
                }
            }
        }
    }

    fn scalar_constant(&mut self, constant: &Constant, ty: Type) -> Value {
        if let Some(value) = self.immediate(constant, ty) {
            return value;
        }
        match constant {
            &Constant::Address { symbol, offset } => {
                let base = match self.is_thread_local(symbol) {
                    true => self.b.emit(Op::ThreadLocalAddress { symbol }, ty, &[]),
                    false => self.b.symbol_address(symbol),
                };
                self.b.binary_with(BinaryOp::Add, base, offset as u64)
            }
            Constant::Computed(computation) => self.compute(computation, ty),
            _ => unreachable!("constants match their types"),
        }
    }

    fn is_thread_local(&self, symbol: Symbol) -> bool {
        self.b.module.symbols[symbol].thread_local.is_some()
    }

    /// The value of a scalar constant that needs no instruction.
    pub(super) fn immediate(&mut self, constant: &Constant, ty: Type) -> Option<Value> {
        Some(match *constant {
            Constant::Zero => self.b.constant(ty, 0),
            Constant::Undefined => self.b.function.values.undefined(ty),
            Constant::Bits(ref limbs) => self.b.function.values.wide_constant(ty, limbs),
            Constant::Address { symbol, offset } if !self.is_thread_local(symbol) => {
                let offset = offset.try_into().ok()?;
                self.b.function.values.immediate(ty, Immediate::Symbol { symbol, offset })
            }
            _ => return None,
        })
    }

    fn compute(&mut self, computation: &Computation, ty: Type) -> Value {
        match computation {
            Computation::Binary(op, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.scalar_constant(operand, ty));
                self.b.binary(*op, a, b)
            }
            Computation::Compare(relation, ty, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.scalar_constant(operand, *ty));
                self.b.compare(*relation, a, b)
            }
            Computation::Select([truth, a, b]) => {
                let truth = self.scalar_constant(truth, Type::I1);
                let [a, b] = [a, b].map(|operand| self.scalar_constant(operand, ty));
                self.b.select(truth, a, b)
            }
            Computation::Resize { from, signed, operand } => {
                let operand = self.scalar_constant(operand, *from);
                self.b.resize(operand, ty, *signed)
            }
        }
    }
}
