//! `llvm.experimental.constrained.*`: arithmetic that depends on the rounding mode, and whose
//! exceptions the program may look at.
//!
//! Each becomes the plain operation, with its operands and its result pinned. So no pass can fold it,
//! share it, move it or delete it, and none needs to know why. A target that has neither modes nor
//! exceptions needs no pins.
//!
//! ```text
//! %q = constrained.fdiv %a, %b    =>    %q = pin (fdiv (pin %a), (pin %b))
//! ```

use varloc_mir::generic::{Builder, FloatBinaryOp, FloatUnaryOp, Op};
use varloc_mir::ir::{Attribute, Type, Value};

use super::library::{self, Routine};
use super::{Call, Intrinsic, Lanewise, float};
use crate::error::Result;
use crate::lower::body::arithmetic::compare_floats;
use crate::lower::body::call::CallSite;
use crate::lower::body::cast::convert;
use crate::lower::body::{Lowering, Members, Typed, bfloat};
use crate::model::{self, Class, FloatPredicate, Scalar, Ty, expect_class};

#[derive(Clone, Copy, Debug)]
pub enum Strict {
    Lanewise(Lanewise),
    /// Its second operand is an integer.
    Exponent(Routine),
    RoundToInt(FloatUnaryOp),
    Convert(Op),
    /// One that `signals` raises the invalid-operation exception for a quiet NaN too.
    Compare {
        signals: bool,
    },
}

impl Strict {
    /// `plain` is the intrinsic that has this name without the constraint, if there is one.
    pub fn named(name: &str, plain: Option<Intrinsic>) -> Option<Self> {
        let binary = |op| Strict::Lanewise(Lanewise::FloatBinary(op));
        Some(match name {
            "fadd" => binary(FloatBinaryOp::Add),
            "fsub" => binary(FloatBinaryOp::Sub),
            "fmul" => binary(FloatBinaryOp::Mul),
            "fdiv" => binary(FloatBinaryOp::Div),
            "frem" => Strict::Lanewise(Lanewise::Library { name: "fmod", arity: 2 }),
            "fptrunc" | "fpext" => Strict::Convert(Op::FloatConvert),
            "fptosi" | "fptoui" => Strict::Convert(Op::FloatToInt { signed: name == "fptosi" }),
            "sitofp" | "uitofp" => Strict::Convert(Op::IntToFloat { signed: name == "sitofp" }),
            "fcmp" | "fcmps" => Strict::Compare { signals: name == "fcmps" },
            _ => match plain? {
                Intrinsic::Lanewise(op) if op.class() == Class::Float => Strict::Lanewise(op),
                Intrinsic::Library(routine @ (Routine::Power | Routine::Scale)) => {
                    Strict::Exponent(routine)
                }
                Intrinsic::RoundToInt(op) => Strict::RoundToInt(op),
                _ => return None,
            },
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn strict(&mut self, op: Strict, call: &Call, site: &CallSite) -> Result<Typed> {
        let (from, to) = (self.argument(call, 0)?.value.ty, call.result);
        let operands = self.strict_operands(op, call)?;
        let predicate = match op {
            Strict::Compare { .. } => self.predicate(site)?,
            _ => FloatPredicate::False,
        };
        let is_pinned = self.b.module.target().has_rounding_modes;
        // Integer code rounds to these, and always to the nearest.
        let ignores_mode = match to.lane() {
            Some(Scalar::Half) => {
                self.b.function.has(Attribute::NoSimd) || from.lane() == Some(Scalar::Fp128)
            }
            lane => lane == Some(Scalar::Bfloat),
        };
        if is_pinned && ignores_mode {
            let construct =
                format!("strict floating point that rounds to {}", self.types.shown(to));
            return Err(self.unsupported(construct));
        }
        // The last argument says what the program expects of exceptions.
        let may_signal = is_pinned
            && self.text_argument(site.arguments.last()).as_deref() != Some(b"fpexcept.ignore");
        let lane = self.types.value_types(to)[0].lane();
        let pin = |b: &mut Builder, x| if is_pinned { b.emit(Op::Pin, b.ty(x), &[x]) } else { x };
        let result = self.b.lane_by_lane(&operands, |b, lanes| {
            let args: Members = lanes.iter().map(|&lane| pin(b, lane)).collect();
            let result = match op {
                Strict::Lanewise(op) => op.apply_as(b, from, &args),
                Strict::Convert(op) => convert(b, op, args[0], [from, to], lane),
                Strict::Exponent(routine) => {
                    let x = bfloat::unpacked(b, args[0], from);
                    let result = library::with_exponent(b, routine, x, args[1]);
                    bfloat::packed(b, result, to)
                }
                Strict::RoundToInt(op) => {
                    let x = bfloat::unpacked(b, args[0], from);
                    float::round_to_int(b, op, lane, x)
                }
                Strict::Compare { signals } => {
                    let [x, y] = [args[0], args[1]].map(|it| bfloat::unpacked(b, it, from));
                    if signals && may_signal {
                        signal_nan(b, x, y);
                    }
                    compare_floats(b, predicate, x, y)
                }
            };
            pin(b, result)
        });
        Ok(Typed::single(to, result))
    }

    /// The arguments that are values, once they and the result have been found to have their types.
    fn strict_operands(&self, op: Strict, call: &Call) -> Result<Members> {
        let (source, target) = match op {
            Strict::Convert(Op::IntToFloat { .. }) => (Class::Integer, Class::Float),
            Strict::Convert(Op::FloatToInt { .. })
            | Strict::RoundToInt(_)
            | Strict::Compare { .. } => (Class::Float, Class::Integer),
            _ => (Class::Float, Class::Float),
        };
        let ty = self.argument_of(call, 0, source)?.ty;
        expect_class(&self.types, call.result, target, self.pos)?;
        let (count, result) = match op {
            Strict::Lanewise(op) => (op.arity(), ty),
            Strict::Exponent(_) => (1, ty),
            Strict::Compare { .. } => (2, ty.with_lane(Scalar::I1)),
            _ => (1, call.result.lane().map_or(Ty::Void, |lane| ty.with_lane(lane))),
        };
        self.types.check_same(call.result, result, self.pos)?;
        let operand = |index| Ok(self.argument_as(call, index, ty)?.members[0]);
        let mut operands: Members = (0..count).map(operand).collect::<Result<_>>()?;
        if let Strict::Exponent(_) = op {
            operands.push(self.exponent_argument(call, ty)?);
        }
        Ok(operands)
    }

    fn predicate(&self, site: &CallSite) -> Result<FloatPredicate> {
        let word = self.text_argument(site.arguments.get(2));
        word.and_then(|word| FloatPredicate::named(&word))
            .ok_or_else(|| self.malformed("the third argument must name a comparison"))
    }

    fn text_argument(
        &self,
        argument: Option<&model::Operand>,
    ) -> Option<std::borrow::Cow<'_, [u8]>> {
        let model::Value::Metadata(at) = argument?.value else { return None };
        self.input.decoder.metadata().text(at)
    }
}

fn signal_nan(b: &mut Builder, x: Value, y: Value) {
    match b.ty(x) {
        Type::F16 => {
            let wide = [x, y].map(|it| b.emit(Op::FloatConvert, Type::F32, &[it]));
            b.perform(Op::SignalNan, &wide);
        }
        // The library's test for order signals.
        Type::F128 => {
            let is_less = compare_floats(b, FloatPredicate::Olt, x, y);
            b.emit(Op::Pin, Type::I1, &[is_less]);
        }
        _ => b.perform(Op::SignalNan, &[x, y]),
    }
}
