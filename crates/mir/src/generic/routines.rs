//! The functions of libc and of the compiler's run-time library that passes may call.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::{BinaryOp, Inst, Op};
use crate::ir::{Symbols, Type, Values};

/// The wasm tag of C++'s exceptions, which Rust's panics have too.
pub const CXX_TAG: &str = "__cpp_exception";

/// The wasm tag that `longjmp` throws.
pub const LONGJMP_TAG: &str = "__c_longjmp";

const ROUTINES: &str = "\
    memcpy memmove memset __cxa_atexit _Unwind_Resume _Unwind_CallPersonality \
    __multi3 __divti3 __udivti3 __modti3 __umodti3 \
    __addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 __unordtf2 \
    __extendsftf2 __extenddftf2 __trunctfsf2 __trunctfdf2 \
    __fixtfsi __fixtfdi __fixunstfsi __fixunstfdi __floatsitf __floatditf __floatunsitf __floatunditf \
    __fixsfti __fixdfti __fixtfti __fixunssfti __fixunsdfti __fixunstfti \
    __floattisf __floattidf __floattitf __floatuntisf __floatuntidf __floatuntitf \
    fmodf fmod fmodl sqrtl ceill floorl truncl nearbyintl fminimuml fmaximuml \
    roundf round roundl roundevenl rintl \
    __atomic_load __atomic_store __atomic_compare_exchange";

/// Whether passes may call the function of this name. On wasm, none of those throws.
pub fn is_routine(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| ROUTINES.split_whitespace().collect());
    NAMES.contains(name)
}

/// Gives each routine a symbol. Functions are compiled in parallel and cannot add their own, so
/// whoever builds a module calls this last.
pub fn declare_routines(symbols: &mut Symbols) {
    for name in ROUTINES.split_whitespace() {
        symbols.intern(name);
    }
}

/// Whether no target has an instruction for `inst`, because of its types.
pub fn needs_expanding(values: &Values, inst: &Inst) -> bool {
    match inst.op {
        Op::RotateLeft => {
            !matches!(values.ty(inst.result()), Type::I32 | Type::I64 | Type::Vector(_))
        }
        Op::Binary { op: BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem }
        | Op::FloatBinary { .. }
        | Op::FloatUnary { .. }
        | Op::MultiplyAdd
        | Op::FloatCompare { .. }
        | Op::FloatConvert
        | Op::FloatToInt { .. }
        | Op::IntToFloat { .. } => {
            let mut types = inst.operands().iter().map(|x| values.ty(x.value));
            types.any(|ty| ty.bits() > 64 && !ty.is_vector() || ty == Type::F16)
        }
        _ => false,
    }
}
