//! The rules for `f32` and `f64`. Each gives exactly the result that the operation would.

use varloc_mir::generic::{FloatBinaryOp, FloatUnaryOp, Op};
use varloc_mir::ir::{Traits, Type, Value};

use super::graph::{Graph, Node};

impl Graph<'_> {
    pub(super) fn float(&mut self, Node { op, ty, flags, args: [a, b, _] }: Node) -> Option<Value> {
        if self.function.signature.traits.contains(Traits::STRICT_FLOATS) {
            return None;
        }
        let number = match op {
            Op::FloatBinary { op } => match (op, self.as_float(a), self.as_float(b)?) {
                // A double has enough digits that rounding it again gives the right float.
                (FloatBinaryOp::Add, Some(x), y) => x + y,
                (FloatBinaryOp::Sub, Some(x), y) => x - y,
                (FloatBinaryOp::Mul, Some(x), y) => x * y,
                (FloatBinaryOp::Div, Some(x), y) => x / y,
                (FloatBinaryOp::Div, None, y) if is_modest_power_of_two(y) => {
                    let reciprocal = self.float_constant(ty, 1.0 / y)?;
                    let op = Op::FloatBinary { op: FloatBinaryOp::Mul };
                    return Some(self.make(op, ty, flags, &[a, reciprocal]));
                }
                _ => return None,
            },
            Op::FloatUnary { op: FloatUnaryOp::Neg } => -self.as_float(a)?,
            Op::FloatUnary { op: FloatUnaryOp::Abs } => self.as_float(a)?.abs(),
            Op::FloatConvert => self.as_float(a)?,
            Op::IntToFloat { signed } => {
                let values = &self.function.values;
                let integer = match signed {
                    true => values.as_signed_constant(a)?,
                    false => values.as_constant(a)?.try_into().ok()?,
                };
                (integer.unsigned_abs() < 1 << f64::MANTISSA_DIGITS).then_some(integer as f64)?
            }
            Op::FloatToInt { .. } => {
                // Every type that holds it at all holds it alike.
                let whole =
                    self.as_float(a).filter(|it| (0.0..2e9).contains(it) && ty.bits() >= 32)?;
                return Some(self.constant(ty, whole as u64));
            }
            _ => return None,
        };
        self.float_constant(ty, number)
    }

    /// None for a NaN, whose bits the target decides.
    fn as_float(&self, value: Value) -> Option<f64> {
        let bits = self.function.values.as_constant(value)?;
        let number = match self.ty(value) {
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F64 => f64::from_bits(bits),
            _ => return None,
        };
        (!number.is_nan()).then_some(number)
    }

    fn float_constant(&mut self, ty: Type, number: f64) -> Option<Value> {
        let bits = match ty {
            _ if number.is_nan() => return None,
            Type::F32 => (number as f32).to_bits().into(),
            Type::F64 => number.to_bits(),
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }
}

/// Whether its reciprocal is exact, even as an `f32`.
fn is_modest_power_of_two(number: f64) -> bool {
    let has_no_fraction = number.to_bits() << (64 - Type::F64.fraction_bits()) == 0;
    has_no_fraction && (1e-30..1e30).contains(&number.abs())
}
