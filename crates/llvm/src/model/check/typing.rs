//! The types that each operation takes, and the type that it gives.

use crate::error::{Fault, Pos, Result};
use crate::model::{
    Body, Call, CallKind, CastOp, Class, Constant, Constants, Op, Operand, Scalar, Shape, Span, Ty,
    Types, UpdateOp, Value,
};

/// Checks one instruction or constant expression, which is at `pos`.
struct Checker<'c, 'a> {
    types: &'c Types<'a>,
    constants: &'c Constants<'a>,
    pos: Pos,
}

/// The type of an instruction's result, in a function that returns a `returned`.
#[inline]
pub fn instruction_type(
    body: &mut Body,
    op: Op,
    operands: Span,
    returned: Ty,
    pos: Pos,
) -> Result<Ty> {
    let operands = &body.operands[operands.range()];
    let checker = Checker { types: &body.tables.types, constants: &body.tables.constants, pos };
    match op {
        Op::Call(call) => checker.call(&body.calls[call], operands),
        Op::Return => checker.ret(operands, returned),
        Op::CmpXchg { .. } => {
            let fields = vec![checker.compare_exchange(operands)?, Ty::I1];
            Ok(body.tables.types.intern(Shape::Struct { fields, is_packed: false }, pos))
        }
        _ => checker.operation(op, operands),
    }
}

/// Checks that `constant` is a `ty`.
pub fn constant_type(
    types: &Types,
    constants: &Constants,
    constant: &Constant,
    ty: Ty,
    pos: Pos,
) -> Result<()> {
    if ty != Ty::Token {
        types.check_sized(ty, pos)?;
    }
    let number_bits = |ty| match ty {
        Ty::Scalar(scalar) => scalar.bits(),
        _ => None,
    };
    let part = |index| types.part(ty, index).or(ty.lane().map(Ty::Scalar));
    let is_right = match constant {
        Constant::Zero | Constant::Undef | Constant::Poison => true,
        Constant::Bits(limbs) => number_bits(ty).is_some_and(|bits| {
            limbs.len() == bits.div_ceil(64) as usize
                && limbs[limbs.len() - 1] >> 1 >> ((bits - 1) % 64) == 0
        }),
        Constant::Global(_) | Constant::BlockAddress { .. } | Constant::Assembly(_) => {
            ty == Ty::POINTER
        }
        Constant::Data(bytes) => {
            let element = match (ty, types.shape(ty)) {
                (Ty::Vector(lane, _), _) => lane.bits(),
                (_, Some(&Shape::Array { element, .. })) => number_bits(element),
                _ => None,
            };
            let each = element.filter(|bits| matches!(bits, 8 | 16 | 32 | 64)).map(|bits| bits / 8);
            let length = each.zip(types.part_count(ty)).and_then(|(a, b)| b.checked_mul(a.into()));
            length == Some(bytes.len() as u64)
        }
        Constant::Parts(parts) => {
            types.part_count(ty) == Some(parts.len() as u64)
                && (0..).zip(parts).all(|(index, &id)| part(index) == Some(constants.ty(id)))
        }
        Constant::Splat(each) => {
            matches!(ty, Ty::Vector(lane, _) if Ty::Scalar(lane) == constants.ty(*each))
        }
        Constant::Expression(expression) => {
            for operand in &expression.operands {
                let id = operand.as_constant().ok_or_else(|| not_constant(operand))?;
                types.check_same(constants.ty(id), operand.ty, operand.pos)?;
            }
            let checker = Checker { types, constants, pos };
            let found = checker.operation(expression.op, &expression.operands)?;
            return types.check_same(found, ty, pos);
        }
    };
    let fault = || Fault::malformed(pos, format!("type error: this is no {}", types.shown(ty)));
    is_right.then_some(()).ok_or_else(fault)
}

/// Checks that `ty` is a scalar or a vector of this class.
#[inline]
pub fn expect_class(types: &Types, ty: Ty, class: Class, pos: Pos) -> Result<()> {
    #[cold]
    fn misclassed(types: &Types, ty: Ty, class: Class, pos: Pos) -> Fault {
        let expected = match class {
            Class::Integer => "an integer",
            Class::Float => "a floating-point number",
            Class::Pointer => "a pointer",
            Class::Reference => "a reference",
        };
        Fault::malformed(pos, format!("type error: expected {expected}, found {}", types.shown(ty)))
    }
    if ty.class() == Some(class) { Ok(()) } else { Err(misclassed(types, ty, class, pos)) }
}

#[cold]
fn not_constant(operand: &Operand) -> Fault {
    Fault::malformed(operand.pos, "this must be a constant")
}

impl Checker<'_, '_> {
    /// The type of the result of anything but a call, a return or a `cmpxchg`.
    fn operation(&self, op: Op, operands: &[Operand]) -> Result<Ty> {
        match (op, operands) {
            (Op::Binary(_), [left, right]) => self.same(right, self.of(left, Class::Integer)?),
            (Op::Float(_), [left, right]) => self.same(right, self.of(left, Class::Float)?),
            (Op::Negate, [value]) => self.of(value, Class::Float),
            (Op::Compare(_), [left, right]) => {
                if left.ty.class() != Some(Class::Pointer) {
                    self.of(left, Class::Integer)?;
                }
                Ok(self.same(right, left.ty)?.with_lane(Scalar::I1))
            }
            (Op::FloatCompare(_), [left, right]) => {
                Ok(self.same(right, self.of(left, Class::Float)?)?.with_lane(Scalar::I1))
            }
            (Op::Select, [condition, left, right]) => {
                let ty = self.same(right, self.value(left)?)?;
                if condition.ty != Ty::I1 {
                    self.same(condition, ty.with_lane(Scalar::I1))?;
                }
                Ok(ty)
            }
            (Op::Freeze, [value]) => self.value(value),
            (Op::Cast(op, to), [value]) => self.cast(op, self.value(value)?, to),
            (Op::Phi(ty), inputs) if inputs.len().is_multiple_of(2) => {
                for input in inputs.chunks_exact(2) {
                    self.same(&input[0], ty)?;
                    self.same(&input[1], Ty::Label)?;
                }
                self.result(ty)
            }
            (Op::Load { ty, .. } | Op::VaArg(ty), [address]) => {
                self.same(address, Ty::POINTER).and_then(|_| self.result(ty))
            }
            (Op::Store { .. }, [value, address]) => {
                self.value(value).and_then(|_| self.same(address, Ty::POINTER)).map(|_| Ty::Void)
            }
            (Op::Alloca { ty, .. }, count @ ([] | [_])) => {
                self.types.check_sized(ty, self.pos)?;
                count.iter().try_for_each(|count| self.integer(count)).map(|()| Ty::POINTER)
            }
            (Op::GetElementPtr { source }, [base, indices @ ..]) => {
                self.element_address(source, base, indices)
            }
            (Op::AtomicRmw { op, .. }, [address, value]) => {
                self.same(address, Ty::POINTER)?;
                update_class(op).map_or_else(|| self.value(value), |class| self.of(value, class))
            }
            (Op::Fence(_), []) => Ok(Ty::Void),
            (Op::ExtractValue, [whole, path @ ..]) => self.part(self.value(whole)?, path),
            (Op::InsertValue, [whole, part, path @ ..]) => {
                self.same(part, self.part(self.value(whole)?, path)?).map(|_| whole.ty)
            }
            (Op::ExtractElement, [vector, index]) => {
                self.lane(vector).and_then(|lane| self.integer(index).map(|()| Ty::Scalar(lane)))
            }
            (Op::InsertElement, [vector, lane, index]) => {
                self.same(lane, Ty::Scalar(self.lane(vector)?))?;
                self.integer(index).map(|()| vector.ty)
            }
            (Op::ShuffleVector, [first, second, mask]) => {
                let lane = self.lane(first)?;
                self.same(second, first.ty)?;
                self.lane(mask)?;
                self.same(mask, mask.ty.with_lane(Scalar::Int(32)))?;
                mask.as_constant()
                    .map(|_| mask.ty.with_lane(lane))
                    .ok_or_else(|| not_constant(mask))
            }
            _ => self.control(op, operands),
        }
    }

    /// The same for branches and the handling of exceptions.
    fn control(&self, op: Op, operands: &[Operand]) -> Result<Ty> {
        match (op, operands) {
            (Op::Unreachable, []) => Ok(Ty::Void),
            (Op::Jump, [_]) => self.targets(operands),
            (Op::Branch, [condition, _, _]) => {
                self.same(condition, Ty::I1).and_then(|_| self.targets(&operands[1..]))
            }
            (Op::Switch, [value, default, cases @ ..]) if cases.len().is_multiple_of(2) => {
                self.integer(value)?;
                self.target(default)?;
                self.cases(value.ty, cases)
            }
            (Op::IndirectBranch, [address, targets @ ..]) => {
                self.same(address, Ty::POINTER).and_then(|_| self.targets(targets))
            }
            (Op::LandingPad { ty, .. }, clauses) => {
                self.constant_values(clauses).and_then(|()| self.result(ty))
            }
            (Op::Resume, [exception]) => self.value(exception).map(|_| Ty::Void),
            (Op::CatchSwitch { has_unwind }, [parent, targets @ ..])
                if targets.len() > has_unwind.into() =>
            {
                self.targets(targets).and_then(|_| self.same(parent, Ty::Token))
            }
            (Op::CatchPad | Op::CleanupPad, [parent, arguments @ ..]) => {
                self.constant_values(arguments).and_then(|()| self.same(parent, Ty::Token))
            }
            (Op::CatchReturn, [pad, _]) | (Op::CleanupReturn, [pad] | [pad, _]) => {
                self.same(pad, Ty::Token).and_then(|_| self.targets(&operands[1..]))
            }
            _ => Err(self.miscounted()),
        }
    }

    #[cold]
    fn miscounted(&self) -> Fault {
        Fault::malformed(self.pos, "this operation cannot have these operands")
    }

    #[inline(always)]
    fn same(&self, operand: &Operand, expected: Ty) -> Result<Ty> {
        self.types.check_same(operand.ty, expected, operand.pos).map(|()| expected)
    }

    #[inline(always)]
    fn of(&self, operand: &Operand, class: Class) -> Result<Ty> {
        expect_class(self.types, operand.ty, class, operand.pos).map(|()| operand.ty)
    }

    #[inline(always)]
    fn value(&self, operand: &Operand) -> Result<Ty> {
        self.types.check_value(operand.ty, operand.pos).map(|()| operand.ty)
    }

    #[inline(always)]
    fn result(&self, ty: Ty) -> Result<Ty> {
        self.types.check_value(ty, self.pos).map(|()| ty)
    }

    /// Checks for one integer of any width.
    fn integer(&self, operand: &Operand) -> Result<()> {
        let lane = self.of(operand, Class::Integer)?.lane();
        lane.iter().try_for_each(|&lane| self.same(operand, Ty::Scalar(lane)).map(drop))
    }

    fn lane(&self, vector: &Operand) -> Result<Scalar> {
        let Ty::Vector(lane, _) = vector.ty else {
            let found = self.types.shown(vector.ty);
            return Err(Fault::malformed(vector.pos, format!("expected a vector, found {found}")));
        };
        Ok(lane)
    }

    fn constant_values(&self, operands: &[Operand]) -> Result<()> {
        operands.iter().try_for_each(|operand| {
            self.value(operand)?;
            operand.as_constant().map(drop).ok_or_else(|| not_constant(operand))
        })
    }

    #[inline]
    fn target(&self, operand: &Operand) -> Result<()> {
        self.same(operand, Ty::Label).map(drop)
    }

    /// Checks the blocks that end a terminator, which has no result.
    #[inline]
    fn targets(&self, operands: &[Operand]) -> Result<Ty> {
        operands.iter().try_for_each(|target| self.target(target)).map(|()| Ty::Void)
    }

    fn cases(&self, ty: Ty, cases: &[Operand]) -> Result<Ty> {
        let mut numbers = Vec::with_capacity(cases.len() / 2);
        for case in cases.chunks_exact(2) {
            self.same(&case[0], ty)?;
            self.target(&case[1])?;
            numbers.push(match case[0].as_constant().map(|id| self.constants.get(id)) {
                Some(Constant::Zero) => Some(&[][..]),
                Some(Constant::Bits(limbs)) => Some(&limbs[..]),
                _ => None,
            });
        }
        numbers.sort_unstable();
        if numbers.first() == Some(&None) || numbers.windows(2).any(|two| two[0] == two[1]) {
            let message = "the cases of a `switch` must be different constants";
            return Err(Fault::malformed(self.pos, message));
        }
        Ok(Ty::Void)
    }

    fn ret(&self, operands: &[Operand], returned: Ty) -> Result<Ty> {
        match operands {
            [] => self.types.check_same(Ty::Void, returned, self.pos),
            [value] => self.same(value, returned).and_then(|_| self.value(value)).map(drop),
            _ => Err(self.miscounted()),
        }
        .map(|()| Ty::Void)
    }

    fn call(&self, call: &Call, operands: &[Operand]) -> Result<Ty> {
        let bundled: u64 = call.bundles.iter().map(|bundle| u64::from(bundle.operand_count)).sum();
        let values = 1 + u64::from(call.argument_count) + bundled;
        let targets =
            if call.kind == CallKind::Invoke { 2 } else { call.kind.branch_count() as u64 };
        if operands.len() as u64 != values + targets {
            return Err(self.miscounted());
        }
        if call.fixed.is_some_and(|fixed| fixed > call.argument_count) {
            return Err(Fault::malformed(self.pos, "type error: this call has too few arguments"));
        }
        let (values, targets) = operands.split_at(values as usize);
        if values[0].ty != Ty::FUNCREF {
            self.same(&values[0], Ty::POINTER)?;
        }
        for argument in values[1..].iter().filter(|it| !matches!(it.ty, Ty::Metadata | Ty::Token)) {
            self.value(argument)?;
        }
        self.targets(targets)?;
        if matches!(call.result, Ty::Void | Ty::Token) {
            Ok(call.result)
        } else {
            self.result(call.result)
        }
    }

    /// The type that is exchanged.
    fn compare_exchange(&self, operands: &[Operand]) -> Result<Ty> {
        let [address, expected, new] = operands else { return Err(self.miscounted()) };
        self.same(address, Ty::POINTER)?;
        if expected.ty.class() == Some(Class::Float) {
            let message = "type error: `cmpxchg` takes integers or pointers";
            return Err(Fault::malformed(self.pos, message));
        }
        self.same(new, self.value(expected)?)
    }

    fn cast(&self, op: CastOp, from: Ty, to: Ty) -> Result<Ty> {
        if is_valid_cast(op, from, self.result(to)?) {
            return Ok(to);
        }
        let (op, from, to) = (op.name(), self.types.shown(from), self.types.shown(to));
        Err(Fault::malformed(self.pos, format!("type error: `{op}` cannot turn {from} into {to}")))
    }

    /// The type that the indices of an `extractvalue` or an `insertvalue` lead to.
    fn part(&self, whole: Ty, path: &[Operand]) -> Result<Ty> {
        if path.is_empty() {
            return Err(self.miscounted());
        }
        path.iter().try_fold(whole, |ty, index| {
            let Value::Index(number) = index.value else { return Err(self.miscounted()) };
            let part = self.types.part(ty, number.into());
            part.ok_or_else(|| self.types.lacks(ty, "such part", index.pos))
        })
    }

    fn element_address(&self, source: Ty, base: &Operand, indices: &[Operand]) -> Result<Ty> {
        let (mut result, mut element) = (self.of(base, Class::Pointer)?, source);
        for (number, index) in indices.iter().enumerate() {
            match (result, self.of(index, Class::Integer)?) {
                (Ty::Scalar(pointer), Ty::Vector(_, lanes)) => result = Ty::Vector(pointer, lanes),
                (Ty::Vector(_, lanes), Ty::Vector(_, own)) if own != lanes => {
                    let message = "type error: the numbers of lanes differ";
                    return Err(Fault::malformed(index.pos, message));
                }
                _ => {}
            }
            element = match (element, self.types.shape(element)) {
                _ if number == 0 => self.types.check_sized(source, index.pos).map(|()| source)?,
                (Ty::Vector(lane, _), _) => Ty::Scalar(lane),
                (_, Some(&Shape::Array { element, .. })) => element,
                (ty, _) => {
                    let field = self.field_number(index).and_then(|it| self.types.part(ty, it));
                    field.ok_or_else(|| self.types.lacks(ty, "such field", index.pos))?
                }
            };
        }
        Ok(result)
    }

    /// A constant, or a vector with the same constant in every lane.
    fn field_number(&self, index: &Operand) -> Option<u64> {
        let constants = self.constants;
        let id = index.as_constant()?;
        match constants.get(id) {
            Constant::Splat(each) => constants.as_bits(*each),
            Constant::Parts(lanes) if lanes.iter().all(|&it| constants.are_equal(it, lanes[0])) => {
                constants.as_bits(lanes[0])
            }
            Constant::Data(bytes) => {
                let first = &bytes[..bytes.len() / index.ty.lanes()];
                let number = first.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
                bytes.chunks(first.len()).all(|lane| lane == first).then_some(number)
            }
            _ => constants.as_bits(id),
        }
    }
}

/// None if the operation takes any scalar.
fn update_class(op: UpdateOp) -> Option<Class> {
    use UpdateOp::{Exchange, FAdd, FMax, FMaximum, FMin, FMinimum, FSub};
    match op {
        Exchange => None,
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => Some(Class::Float),
        _ => Some(Class::Integer),
    }
}

fn is_valid_cast(op: CastOp, from: Ty, to: Ty) -> bool {
    use Class::{Float, Integer, Pointer};
    let (Some(old), Some(new)) = (from.lane(), to.lane()) else { return false };
    match (op, old.class(), new.class()) {
        (CastOp::Bitcast, Pointer, Pointer) => from.lanes() == to.lanes(),
        (CastOp::Bitcast, ..) => {
            let total = |lane: Scalar, ty: Ty| lane.bits().map(|bits| bits as usize * ty.lanes());
            total(old, from) == total(new, to)
        }
        _ if from.with_lane(new) != to => false,
        (CastOp::Trunc, Integer, Integer) | (CastOp::FpTrunc, Float, Float) => {
            old.bits() > new.bits()
        }
        (CastOp::ZExt | CastOp::SExt, Integer, Integer) | (CastOp::FpExt, Float, Float) => {
            old.bits() < new.bits()
        }
        (CastOp::PtrToInt | CastOp::PtrToAddr, Pointer, Integer)
        | (CastOp::IntToPtr, Integer, Pointer)
        | (CastOp::FpToSi | CastOp::FpToUi, Float, Integer)
        | (CastOp::SiToFp | CastOp::UiToFp, Integer, Float) => true,
        _ => false,
    }
}
