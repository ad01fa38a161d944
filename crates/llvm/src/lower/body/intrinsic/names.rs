//! The intrinsics that varloc knows, by name.

use varloc_mir::generic::{
    BinaryOp, BitsOp, Boundary, Comparison, FloatBinaryOp, FloatUnaryOp, Op,
};
use varloc_mir::intrinsics;
use varloc_mir::ir::Architecture;

use super::library::{self, Routine};
use super::{Intrinsic, Lanewise, Machine, Neon, OnVectors, Spacing, Strict, System};
use crate::lower::body::exceptions::Exceptional;
use crate::lower::body::references::Referential;

impl Intrinsic {
    /// `name` is what follows `llvm.`, with or without the types of an overload.
    pub fn named(name: &str, architecture: Architecture) -> Option<Self> {
        let (name, types) = name.split_at(without_types(name).len());
        if let Some(name) = name.strip_prefix("experimental.constrained.") {
            return Strict::named(name, Self::portable(name)).map(Intrinsic::Strict);
        }
        let own = match architecture {
            Architecture::Wasm32 => name.strip_prefix("wasm.").and_then(Self::of_wasm),
            _ => Self::of_aarch64(name, types),
        };
        own.or_else(|| Self::portable(name)).or_else(|| {
            let row = intrinsics::Intrinsic::overloads(name).next()?;
            (row.architecture() == architecture).then(|| Intrinsic::Tabled(row.name()))
        })
    }

    fn of_wasm(name: &str) -> Option<Self> {
        Some(match name {
            "memory.size" => Intrinsic::OnMemory(Op::MemorySize, 0),
            "memory.grow" => Intrinsic::OnMemory(Op::MemoryGrow, 1),
            "get.exception" => Intrinsic::Exception(Exceptional::Payload),
            "get.ehselector" => Intrinsic::Exception(Exceptional::Selector),
            "throw" => Intrinsic::Exception(Exceptional::Throw),
            "rethrow" => Intrinsic::Exception(Exceptional::Rethrow),
            "shuffle" => Intrinsic::ShuffleBytes,
            "trunc.signed" => Intrinsic::TrappingToInt { signed: true },
            "trunc.unsigned" => Intrinsic::TrappingToInt { signed: false },
            "trunc.saturate.signed" => Intrinsic::SaturatingToInt { signed: true },
            "trunc.saturate.unsigned" => Intrinsic::SaturatingToInt { signed: false },
            _ => Intrinsic::Reference(Referential::named(name)?),
        })
    }

    fn of_aarch64(name: &str, types: &str) -> Option<Self> {
        match name.strip_prefix("aarch64.neon.") {
            Some(name) => Neon::named(name).map(Intrinsic::Neon),
            None => System::named(name, types)
                .map(Intrinsic::System)
                .or_else(|| Machine::of_aarch64(name).map(Intrinsic::Machine)),
        }
    }

    fn portable(name: &str) -> Option<Self> {
        let overflow = |op, signed| Intrinsic::Overflow { op, signed };
        Some(match name {
            "lifetime.start" => Intrinsic::Lifetime(Boundary::Start),
            "lifetime.end" => Intrinsic::Lifetime(Boundary::End),
            "invariant.start"
            | "invariant.end"
            | "assume"
            | "experimental.noalias.scope.decl"
            | "prefetch"
            | "eh.unwind.init"
            | "donothing"
            | "sideeffect"
            | "var.annotation"
            | "codeview.annotation"
            | "va_end" => Intrinsic::Ignored,
            "expect" => Intrinsic::Expect,
            "expect.with.probability"
            | "annotation"
            | "ptr.annotation"
            | "ssa.copy"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "arithmetic.fence"
            | "threadlocal.address" => Intrinsic::Identity,
            "is.constant" => Intrinsic::IsConstant,
            "allow.runtime.check" | "allow.ubsan.check" => Intrinsic::Constant(1),
            // A target that has no such register always rounds to the nearest, and counts nothing.
            "get.rounding" | "flt.rounds" => Intrinsic::Constant(1),
            "readcyclecounter" | "readsteadycounter" => Intrinsic::Constant(0),
            "objectsize" => Intrinsic::ObjectSize,
            "sadd.with.overflow" => overflow(BinaryOp::Add, true),
            "uadd.with.overflow" => overflow(BinaryOp::Add, false),
            "ssub.with.overflow" => overflow(BinaryOp::Sub, true),
            "usub.with.overflow" => overflow(BinaryOp::Sub, false),
            "smul.with.overflow" => overflow(BinaryOp::Mul, true),
            "umul.with.overflow" => overflow(BinaryOp::Mul, false),
            "scmp" => Intrinsic::ThreeWay { signed: true },
            "ucmp" => Intrinsic::ThreeWay { signed: false },
            "fptosi.sat" => Intrinsic::SaturatingToInt { signed: true },
            "fptoui.sat" => Intrinsic::SaturatingToInt { signed: false },
            "experimental.cttz.elts" => Intrinsic::LeadingZeroLanes,
            "masked.load" => Intrinsic::MaskedLoad(Spacing::Fixed),
            "masked.gather" => Intrinsic::MaskedLoad(Spacing::Scattered),
            "masked.expandload" => Intrinsic::MaskedLoad(Spacing::Compressed),
            "masked.store" => Intrinsic::MaskedStore(Spacing::Fixed),
            "masked.scatter" => Intrinsic::MaskedStore(Spacing::Scattered),
            "masked.compressstore" => Intrinsic::MaskedStore(Spacing::Compressed),
            "is.fpclass" => Intrinsic::IsClass,
            "lround" | "llround" => Intrinsic::RoundToInt(FloatUnaryOp::Round),
            "lrint" | "llrint" => Intrinsic::RoundToInt(FloatUnaryOp::RoundExactly),
            "powi" => Intrinsic::Library(Routine::Power),
            "ldexp" => Intrinsic::Library(Routine::Scale),
            "frexp" => Intrinsic::Library(Routine::Frexp),
            "modf" => Intrinsic::Library(Routine::Modf),
            "sincos" => Intrinsic::Library(Routine::SineCosine),
            "ptrmask" => Intrinsic::PointerMask,
            "load.relative" => Intrinsic::LoadRelative,
            "memcpy" => Intrinsic::MemoryCopy { overlapping: false, inline: false },
            "memcpy.inline" => Intrinsic::MemoryCopy { overlapping: false, inline: true },
            "memmove" => Intrinsic::MemoryCopy { overlapping: true, inline: false },
            "memset" => Intrinsic::MemoryFill { inline: false },
            "memset.inline" => Intrinsic::MemoryFill { inline: true },
            "va_copy" => Intrinsic::VaCopy,
            "va_start" => Intrinsic::Perform(Op::VaStart, 1),
            "stackrestore" => Intrinsic::Perform(Op::StackRestore, 1),
            "trap" | "ubsantrap" => Intrinsic::Trap { resumable: false },
            "debugtrap" => Intrinsic::Trap { resumable: true },
            "stacksave" | "stackaddress" => Intrinsic::Address(Op::StackSave),
            "thread.pointer" => Intrinsic::Address(Op::ThreadPointer),
            "frameaddress" => Intrinsic::Machine(Machine::FrameAddress),
            "returnaddress" => Intrinsic::Machine(Machine::ReturnAddress),
            // What `stacksave` gives is taken for the last object of variable size, as LLVM takes it.
            "get.dynamic.area.offset" => Intrinsic::Constant(0),
            "eh.typeid.for" => Intrinsic::Exception(Exceptional::TypeNumber),
            "fake.use" => Intrinsic::Keep,
            _ => match name.strip_prefix("vector.reduce.") {
                Some(op) => Intrinsic::Reduce(Lanewise::combining(op)?),
                None => match OnVectors::named(name) {
                    Some(which) => Intrinsic::OnVectors(which),
                    None => Intrinsic::Lanewise(lanewise(name)?),
                },
            },
        })
    }
}

fn lanewise(name: &str) -> Option<Lanewise> {
    let saturating = |op, signed| Lanewise::Saturating { op, signed };
    Some(match name {
        "smin" => Lanewise::Extreme(Comparison::Slt),
        "smax" => Lanewise::Extreme(Comparison::Sgt),
        "umin" => Lanewise::Extreme(Comparison::Ult),
        "umax" => Lanewise::Extreme(Comparison::Ugt),
        "abs" => Lanewise::Absolute,
        "ctlz" => Lanewise::Bits(BitsOp::LeadingZeros),
        "cttz" => Lanewise::Bits(BitsOp::TrailingZeros),
        "ctpop" => Lanewise::Bits(BitsOp::CountOnes),
        "bswap" => Lanewise::Bits(BitsOp::SwapBytes),
        "bitreverse" => Lanewise::Bits(BitsOp::Reverse),
        "sadd.sat" => saturating(BinaryOp::Add, true),
        "uadd.sat" => saturating(BinaryOp::Add, false),
        "ssub.sat" => saturating(BinaryOp::Sub, true),
        "usub.sat" => saturating(BinaryOp::Sub, false),
        "sshl.sat" => saturating(BinaryOp::Shl, true),
        "ushl.sat" => saturating(BinaryOp::Shl, false),
        "fshl" => Lanewise::Funnel { is_left: true },
        "fshr" => Lanewise::Funnel { is_left: false },
        "fabs" => Lanewise::FloatUnary(FloatUnaryOp::Abs),
        "sqrt" => Lanewise::FloatUnary(FloatUnaryOp::Sqrt),
        "ceil" => Lanewise::FloatUnary(FloatUnaryOp::Ceil),
        "floor" => Lanewise::FloatUnary(FloatUnaryOp::Floor),
        "trunc" => Lanewise::FloatUnary(FloatUnaryOp::Trunc),
        "round" => Lanewise::FloatUnary(FloatUnaryOp::Round),
        "rint" => Lanewise::FloatUnary(FloatUnaryOp::RoundExactly),
        "nearbyint" => Lanewise::FloatUnary(FloatUnaryOp::RoundQuietly),
        "roundeven" => Lanewise::FloatUnary(FloatUnaryOp::Nearest),
        "copysign" => Lanewise::FloatBinary(FloatBinaryOp::CopySign),
        "minimum" => Lanewise::FloatBinary(FloatBinaryOp::Minimum),
        "maximum" => Lanewise::FloatBinary(FloatBinaryOp::Maximum),
        "minnum" | "minimumnum" => Lanewise::IgnoringNan(FloatBinaryOp::Minimum),
        "maxnum" | "maximumnum" => Lanewise::IgnoringNan(FloatBinaryOp::Maximum),
        "fmuladd" => Lanewise::MultiplyAdd,
        "canonicalize" => Lanewise::Canonical,
        _ => library::lanewise(name)?,
    })
}

/// Cuts a name at its first part that spells a type, such as `i32`, `p0` or `v4f32`.
fn without_types(name: &str) -> &str {
    let is_type = |rest: &str| match rest.as_bytes() {
        // The name of one of wasm's has `i8x16` and `i7x16` in it.
        [b'i', _, b'x', ..] => false,
        [b'i' | b'f' | b'p' | b'v' | b'a', b'0'..=b'9', ..] => true,
        _ => ["bf16", "nxv", "sl_", "s_"].iter().any(|prefix| rest.starts_with(prefix)),
    };
    name.match_indices('.')
        .find(|&(dot, _)| is_type(&name[dot + 1..]))
        .map_or(name, |(dot, _)| &name[..dot])
}
