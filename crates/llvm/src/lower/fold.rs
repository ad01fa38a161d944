//! Folds constant expressions, as far as a linker could follow.

use smallvec::smallvec;
use varloc_mir::generic::{BinaryOp, Comparison};
use varloc_mir::ir::{Symbol, Type, low_bits, sign_extend};

use super::addresses::{Addresses, Input};
use super::layout::{Layouts, Step, Walk};
use super::operators::{binary_op, comparison};
use crate::error::{Fault, Pos, Result};
use crate::model::{
    CastOp, Class, Constant, ConstantId, Constants, Expression, Limbs, Op, Operand, Ty,
};

/// A constant in terms of numbers and symbols.
#[derive(Clone, Debug, PartialEq)]
pub enum Folded {
    Zero,
    Undefined,
    Bits(Limbs),
    Address {
        symbol: Symbol,
        offset: i64,
    },
    /// The parts of an aggregate or the lanes of a vector.
    Parts(Vec<Folded>),
    /// A vector with the same in every lane.
    Splat(Box<Folded>),
    Computed(Box<Computation>),
}

/// An operation on integers or addresses that could not be folded. Types are those of operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Computation {
    Binary(BinaryOp, [Folded; 2]),
    Compare(Comparison, Type, [Folded; 2]),
    Select([Folded; 3]),
    Resize { from: Type, signed: bool, operand: Folded },
}

impl Folded {
    fn integer(ty: Type, value: u64) -> Self {
        Folded::Bits(smallvec![low_bits(value, ty.bits())])
    }

    /// The bits of a number of at most 64.
    pub fn as_bits(&self) -> Option<u64> {
        match self {
            Folded::Zero => Some(0),
            Folded::Bits(limbs) if limbs.len() == 1 => Some(limbs[0]),
            _ => None,
        }
    }

    /// The symbol whose very address this is.
    pub fn as_symbol(&self) -> Option<Symbol> {
        if let Folded::Address { symbol, offset: 0 } = *self { Some(symbol) } else { None }
    }

    fn binary(op: BinaryOp, ty: Type, a: Self, b: Self) -> Self {
        let signed = |operand: &Self| {
            operand.as_bits().filter(|_| ty.bits() <= 64).map(|bits| sign_extend(bits, ty.bits()))
        };
        let integer = |value: i64| Folded::integer(ty, value as u64);
        match (op, &a, signed(&a), signed(&b)) {
            (BinaryOp::Add, _, Some(x), Some(y)) => integer(x.wrapping_add(y)),
            (BinaryOp::Sub, _, Some(x), Some(y)) => integer(x.wrapping_sub(y)),
            (BinaryOp::Mul, _, Some(x), Some(y)) => integer(x.wrapping_mul(y)),
            (BinaryOp::Add, &Folded::Address { symbol, offset }, _, Some(y)) => {
                Folded::Address { symbol, offset: offset.wrapping_add(y) }
            }
            (BinaryOp::Sub, &Folded::Address { symbol, offset }, _, Some(y)) => {
                Folded::Address { symbol, offset: offset.wrapping_sub(y) }
            }
            _ => Folded::Computed(Box::new(Computation::Binary(op, [a, b]))),
        }
    }

    fn resize(self, from: Type, to: Type, signed: bool) -> Self {
        match self.as_bits().filter(|_| from.bits().max(to.bits()) <= 64) {
            _ if from == to || self == Folded::Undefined => self,
            Some(bits) if signed => Folded::integer(to, sign_extend(bits, from.bits()) as u64),
            Some(bits) => Folded::integer(to, bits),
            None => Folded::Computed(Box::new(Computation::Resize { from, signed, operand: self })),
        }
    }
}

/// Folds the constants of a module or of a function.
pub struct Folder<'f, 'a> {
    pub constants: &'f Constants<'a>,
    pub types: &'f Layouts<'a>,
    pub addresses: &'f Addresses,
    pub input: Input<'a>,
}

impl Folder<'_, '_> {
    /// The constant must be a scalar or be small enough for a value. It is used at `pos`.
    pub fn fold(&self, id: ConstantId, pos: Pos) -> Result<Folded> {
        Ok(match self.constants.get(id) {
            Constant::Zero => Folded::Zero,
            Constant::Undef | Constant::Poison => Folded::Undefined,
            Constant::Bits(limbs) => Folded::Bits(limbs.clone()),
            &Constant::Global(global) => {
                let fault = || Fault::malformed(pos, "what LLVM itself provides has no address");
                Folded::Address {
                    symbol: self.addresses.symbol(global).ok_or_else(fault)?,
                    offset: 0,
                }
            }
            &Constant::BlockAddress { function, block } => {
                let number = self.addresses.block_number(self.input, function, block, pos)?;
                Folded::integer(Type::I32, number.into())
            }
            Constant::Data(bytes) => {
                let count = self.types.scalar_count(self.constants.ty(id)) as usize;
                Folded::Parts(numbers(bytes, count).map(|it| Folded::Bits(smallvec![it])).collect())
            }
            Constant::Parts(parts) => Folded::Parts(
                parts.iter().map(|&part| self.fold(part, pos)).collect::<Result<_>>()?,
            ),
            &Constant::Splat(each) => Folded::Splat(Box::new(self.fold(each, pos)?)),
            Constant::Expression(expression) => self.expression(expression, pos)?,
            Constant::Assembly(_) => {
                return Err(Fault::malformed(pos, "inline assembly can only be called"));
            }
        })
    }

    /// The symbol whose very address a constant is.
    pub fn symbol(&self, id: ConstantId, pos: Pos) -> Result<Option<Symbol>> {
        match self.constants.ty(id) {
            Ty::Scalar(_) => self.fold(id, pos).map(|constant| constant.as_symbol()),
            _ => Ok(None),
        }
    }

    fn operand(&self, operand: &Operand) -> Result<Folded> {
        let id = operand.as_constant().expect("the model has checked the operands");
        self.fold(id, operand.pos)
    }

    /// An operand that must be an integer or a pointer, with its width.
    fn integral(&self, operand: &Operand) -> Result<(Type, Folded)> {
        Ok((self.width(operand.ty, operand.pos)?, self.operand(operand)?))
    }

    fn width(&self, ty: Ty, pos: Pos) -> Result<Type> {
        match ty {
            Ty::Scalar(scalar) if scalar.class() != Class::Float => Ok(self.types.scalar(scalar)),
            _ => Err(Fault::unsupported(pos, "a constant expression on floats or vectors")),
        }
    }

    fn expression(&self, expression: &Expression, pos: Pos) -> Result<Folded> {
        let computed = |computation| Folded::Computed(Box::new(computation));
        Ok(match (expression.op, &expression.operands[..]) {
            (Op::Binary(op), [a, b]) => {
                let (width, a) = self.integral(a)?;
                Folded::binary(binary_op(op), width, a, self.operand(b)?)
            }
            (Op::Compare(predicate), [a, b]) => {
                let (width, a) = self.integral(a)?;
                computed(Computation::Compare(comparison(predicate), width, [a, self.operand(b)?]))
            }
            (Op::Select, [truth, a, b]) => {
                let a = self.integral(a)?.1;
                computed(Computation::Select([self.operand(truth)?, a, self.operand(b)?]))
            }
            (Op::Cast(op, to), [operand]) => self.cast(op, operand, to)?,
            (Op::GetElementPtr { source }, [base, indices @ ..]) => {
                self.element_address(source, base, indices)?
            }
            _ => return Err(Fault::unsupported(pos, "this kind of constant expression")),
        })
    }

    fn cast(&self, op: CastOp, operand: &Operand, to: Ty) -> Result<Folded> {
        let value = self.operand(operand)?;
        let is_numeric = op == CastOp::Bitcast && to.class() != Some(Class::Pointer);
        if let Some(bits) =
            is_numeric.then(|| reinterpret(&value, operand.ty, to, self.types)).flatten()
        {
            return Ok(bits);
        }
        let (from, to) = (self.width(operand.ty, operand.pos)?, self.width(to, operand.pos)?);
        Ok(value.resize(from, to, op == CastOp::SExt))
    }

    fn element_address(&self, source: Ty, base: &Operand, indices: &[Operand]) -> Result<Folded> {
        let (width, mut address) = self.integral(base)?;
        let (mut walk, mut unfolded) = (Walk::new(source), 0);
        for operand in indices {
            let (from, index) = self.integral(operand)?;
            let distance = match walk.step(self.types, index.as_bits(), operand.pos)? {
                Step::Field(offset) => Folded::integer(width, offset),
                Step::Scaled(size) => {
                    let index = index.resize(from, width, true);
                    Folded::binary(BinaryOp::Mul, width, index, Folded::integer(width, size))
                }
            };
            address = Folded::binary(BinaryOp::Add, width, address, distance);
            unfolded += u32::from(matches!(address, Folded::Computed(_)));
            if unfolded > 4 {
                let construct = "this many symbolic indices in a constant";
                return Err(Fault::unsupported(operand.pos, construct));
            }
        }
        Ok(address)
    }
}

/// The `count` numbers that [`Constant::Data`] holds.
pub fn numbers(bytes: &[u8], count: usize) -> impl Iterator<Item = u64> {
    let number =
        |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    bytes.chunks(bytes.len().checked_div(count).unwrap_or(1)).map(number)
}

/// One constant for each scalar of a `ty`, counting each lane of its vectors.
pub fn leaves(constant: &Folded, ty: Ty, types: &Layouts) -> Vec<Folded> {
    match constant {
        Folded::Parts(lanes) if ty.lane().is_some() => lanes.clone(),
        Folded::Parts(parts) => {
            let typed = parts.iter().zip((0..).map_while(|index| types.part(ty, index)));
            typed.flat_map(|(constant, part)| leaves(constant, part.ty, types)).collect()
        }
        Folded::Splat(each) => vec![(**each).clone(); ty.lanes()],
        uniform => vec![uniform.clone(); types.scalar_count(ty) as usize],
    }
}

/// The same bits as another scalar or vector of numbers. None if they are not all known.
fn reinterpret(constant: &Folded, from: Ty, to: Ty, types: &Layouts) -> Option<Folded> {
    let (old, new) = (types.lane(from)?.bits() as usize, types.lane(to)?.bits() as usize);
    // Each use of a short `splat` must not cost much more than its text.
    if old * from.lanes() > 4096 {
        return None;
    }
    let mut lanes: Vec<Limbs> = vec![smallvec![0; new.div_ceil(64)]; to.lanes()];
    for (index, leaf) in leaves(constant, from, types).iter().enumerate() {
        let limbs = match leaf {
            Folded::Bits(limbs) => limbs,
            Folded::Zero | Folded::Undefined => continue,
            _ => return None,
        };
        let is_set =
            |bit: &usize| limbs.get(bit / 64).is_some_and(|limb| limb >> (bit % 64) & 1 == 1);
        for bit in (0..old).filter(is_set).map(|bit| index * old + bit) {
            lanes[bit / new][bit % new / 64] |= 1 << (bit % new % 64);
        }
    }
    let mut lanes = lanes.into_iter().map(Folded::Bits);
    if let Ty::Scalar(_) = to { lanes.next() } else { Some(Folded::Parts(lanes.collect())) }
}
