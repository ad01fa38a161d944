//! The intrinsics that are calls of libm, or of the compiler's run-time library.

use varloc_mir::generic::{Builder, CallKind, Comparison, Op};
use varloc_mir::ir::{Align, Attribute, Symbols, Type, Value};

use super::{Intrinsic, Lanewise, Strict};
use crate::lower::promises::routine_signature;

/// The functions whose types are not all the same float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// `x` to the power of an integer.
    Power,
    /// `x` times two to the power of an integer.
    Scale,
    Frexp,
    Modf,
    SineCosine,
}

const UNARY: [&str; 15] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "exp2", "exp10",
    "log", "log2", "log10",
];

/// The intrinsic of this name, if it is the libm function of the same name.
pub fn lanewise(name: &str) -> Option<Lanewise> {
    let by_arity = [&UNARY[..], &["pow", "atan2"], &["fma"]];
    by_arity.into_iter().zip(1..).find_map(|(names, arity)| {
        names.iter().find(|&&known| known == name).map(|&name| Lanewise::Library { name, arity })
    })
}

/// The name of a function's version for `ty`.
fn version(name: &str, ty: Type) -> String {
    let suffixes = if name == "__powi" { ["sf2", "df2", "tf2"] } else { ["f", "", "l"] };
    name.to_owned() + suffixes[ty.bits().ilog2() as usize - 5]
}

impl Routine {
    fn names(&self) -> &[&'static str] {
        match self {
            Routine::Power => &["__powi"],
            Routine::Scale => &["ldexp"],
            Routine::Frexp => &["frexp"],
            Routine::Modf => &["modf"],
            Routine::SineCosine => &["sin", "cos"],
        }
    }
}

/// Gives a symbol to each function that one of a module's `intrinsics` may call.
pub fn declare_library(intrinsics: &[Intrinsic], symbols: &mut Symbols) {
    for intrinsic in intrinsics {
        let names = match intrinsic {
            Intrinsic::Lanewise(Lanewise::Library { name, .. })
            | Intrinsic::Strict(Strict::Lanewise(Lanewise::Library { name, .. })) => {
                std::slice::from_ref(name)
            }
            Intrinsic::Library(routine) | Intrinsic::Strict(Strict::Exponent(routine)) => {
                routine.names()
            }
            Intrinsic::Machine(op) => {
                op.declare_routines(symbols);
                continue;
            }
            _ => continue,
        };
        for name in names {
            for ty in [Type::F32, Type::F64, Type::F128] {
                symbols.intern(&version(name, ty));
            }
        }
    }
}

/// No library has functions of `half`, so those of a wider type stand in.
fn call(b: &mut Builder, name: &str, result: Type, args: &[Value]) -> Value {
    if b.ty(args[0]) != Type::F16 {
        let callee = b.routine(&version(name, b.ty(args[0])));
        let params: Vec<_> = args.iter().map(|&arg| b.ty(arg)).collect();
        return b.call(callee, routine_signature(&params, &[result]), CallKind::Plain, args)[0];
    }
    let wide = if name == "fma" { Type::F64 } else { Type::F32 };
    let widened = |ty| if ty == Type::F16 { wide } else { ty };
    let args: Vec<_> = args.iter().map(|&arg| convert(b, arg, widened(b.ty(arg)))).collect();
    let returned = call(b, name, widened(result), &args);
    convert(b, returned, result)
}

fn convert(b: &mut Builder, x: Value, ty: Type) -> Value {
    if b.ty(x) == ty { x } else { b.emit(Op::FloatConvert, ty, &[x]) }
}

pub fn apply(b: &mut Builder, name: &str, args: &[Value]) -> Value {
    let ty = b.ty(args[0]);
    let has_instruction = match ty.lane() {
        Type::F16 => b.function.has(Attribute::HalfArithmetic),
        Type::F32 | Type::F64 => b.module.target().has_fused_multiply_add,
        _ => false,
    };
    if name == "fma" && has_instruction {
        return b.emit(Op::MultiplyAdd, ty, args);
    }
    b.lane_by_lane(args, |b, args| call(b, name, ty.lane(), args))
}

pub fn remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    apply(b, "fmod", &[x, y])
}

/// The functions take an `int`, so a wider exponent is clamped to one.
pub fn with_exponent(b: &mut Builder, routine: Routine, x: Value, mut exponent: Value) -> Value {
    if b.ty(exponent).bits() > 32 {
        for (relation, bound) in [(Comparison::Slt, i32::MAX), (Comparison::Sgt, i32::MIN)] {
            let bound = b.constant(Type::I32, bound as u64);
            let bound = b.resize(bound, b.ty(exponent), true);
            exponent = Lanewise::Extreme(relation).apply(b, &[exponent, bound]);
        }
    }
    let exponent = b.resize(exponent, Type::I32, true);
    call(b, routine.names()[0], b.ty(x), &[x, exponent])
}

/// `frexp` and `modf` give their second result through a pointer.
pub fn two_results(b: &mut Builder, routine: Routine, x: Value) -> (Value, Value) {
    let second = match routine {
        Routine::Frexp => Type::I32,
        Routine::Modf => b.ty(x).max(Type::F32),
        _ => return (apply(b, "sin", &[x]), apply(b, "cos", &[x])),
    };
    let address = b.new_slot(second.bytes(), Align::of(second));
    let first = call(b, routine.names()[0], b.ty(x), &[x, address]);
    let loaded = b.load(second, address, Align::of(second));
    (first, if second.is_float() { convert(b, loaded, b.ty(x)) } else { loaded })
}
