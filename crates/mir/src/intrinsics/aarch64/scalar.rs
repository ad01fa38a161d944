//! The intrinsics that are one instruction outside the vector unit, most of them from `arm_acle.h`.

use crate::intrinsics::row::Effect::{Hints, Other};
use crate::intrinsics::row::Kind::{Address, Own};
use crate::intrinsics::row::Placement::{Float, General, Tied, ZeroFlag};
use crate::intrinsics::row::{Form, Kind, Placement, Row};
use crate::ir::Type;

const W: Kind = Kind::Is(Type::I32);
const X: Kind = Kind::Is(Type::I64);

/// The fields that the architecture's manual calls `Rd` (or `Rt`), `Rn`, `Rm` (or `Rs`) and `Rt2`.
const D: Placement = General(0);
const N: Placement = General(5);
const M: Placement = General(16);
const T2: Placement = General(10);

const INTEGERS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64];
const REGISTERS: &[Type] = &[Type::I32, Type::I64];
const FLOATS: &[Type] = &[Type::F32, Type::F64];

const fn below<const LIMIT: u64>(ty: Type) -> Kind {
    Kind::Constant(ty, |_| 0..LIMIT)
}

const fn at<const SHIFT: u32>() -> Placement {
    Placement::Constant(|_, constant| constant << SHIFT)
}

fn access_size(ty: Type) -> u32 {
    ty.bytes().ilog2() << 30
}

/// The field `ftype`.
pub(super) fn precision(ty: Type) -> u32 {
    match ty.lane() {
        Type::F16 => 3 << 22,
        Type::F64 => 1 << 22,
        _ => 0,
    }
}

const CRC: Form = Form::pure(&[W], &[W, W]).placed(&[D, N, M]);
const CRC_X: Form = Form::pure(&[W], &[W, X]).placed(&[D, N, M]);
const COUNT: Form = Form::pure(&[W], &[W]).placed(&[D, N]);
const COUNT_X: Form = Form::pure(&[W], &[X]).placed(&[D, N]);
const DIVIDE: Form =
    Form::pure(&[Own], &[Own, Own]).placed(&[D, N, M]).sized(|ty| (ty.bits() / 64) << 31);
const ROUND: Form = Form::pure(&[Own], &[Own]).placed(&[Float(0), Float(5)]).sized(precision);
/// It sets the flags.
const JAVASCRIPT: Form = Form::new(Other, &[W], &[Kind::Is(Type::F64)]).placed(&[D, Float(5)]);

const BARE: Form = Form::new(Other, &[], &[]);
const BARRIER: Form = Form::new(Other, &[], &[below::<16>(Type::I32)]).placed(&[at::<8>()]);
const HINT: Form = Form::new(Other, &[], &[below::<128>(Type::I32)]).placed(&[at::<5>()]);
const EXCEPTION: Form = Form::new(Other, &[], &[below::<65536>(Type::I32)]).placed(&[at::<5>()]);
const GET: Form = Form::new(Other, &[X], &[]).placed(&[D]);
const SET: Form = Form::new(Other, &[], &[X]).placed(&[D]);
const SYSTEM_REGISTER: Kind = below::<32768>(Type::I32);
const READ: Form = Form::new(Other, &[X], &[SYSTEM_REGISTER]).placed(&[D, at::<5>()]);
const WRITE: Form = Form::new(Other, &[], &[SYSTEM_REGISTER, X]).placed(&[at::<5>(), D]);
const RANDOM: Form = Form::new(Other, &[X, Kind::Is(Type::I1)], &[]).placed(&[D, ZeroFlag]);
const PREFETCH: Form =
    Form::new(Hints, &[], &[Address, below::<32>(Type::I32)]).placed(&[N, at::<0>()]);

/// The overload of an exclusive access is the type in memory.
const LOAD: Form = Form::new(Other, &[X], &[Address]).placed(&[D, N]).sized(access_size);
const STORE: Form = Form::new(Other, &[W], &[X, Address]).placed(&[M, D, N]).sized(access_size);
const LOAD_PAIR: Form = Form::new(Other, &[X, X], &[Address]).placed(&[D, T2, N]);
const STORE_PAIR: Form = Form::new(Other, &[W], &[X, X, Address]).placed(&[M, D, T2, N]);

const OF_TAGS: Form = Form::pure(&[X], &[X, X]).placed(&[D, N, M]);
const NEW_TAG: Form = Form::new(Other, &[X], &[X, X]).placed(&[D, N, M]);
const NEXT_TAG: Form =
    Form::new(Other, &[X], &[X, below::<16>(Type::I64)]).placed(&[D, N, at::<10>()]);
const LOAD_TAG: Form = Form::new(Other, &[X], &[X, Address]).placed(&[D, Tied, N]);
const STORE_TAG: Form = Form::new(Other, &[], &[X, Address]).placed(&[D, N]);

pub const ROWS: &[Row] = &[
    Row::new("aarch64.crc32b", &CRC, 0x1ac0_4000),
    Row::new("aarch64.crc32h", &CRC, 0x1ac0_4400),
    Row::new("aarch64.crc32w", &CRC, 0x1ac0_4800),
    Row::new("aarch64.crc32x", &CRC_X, 0x9ac0_4c00),
    Row::new("aarch64.crc32cb", &CRC, 0x1ac0_5000),
    Row::new("aarch64.crc32ch", &CRC, 0x1ac0_5400),
    Row::new("aarch64.crc32cw", &CRC, 0x1ac0_5800),
    Row::new("aarch64.crc32cx", &CRC_X, 0x9ac0_5c00),
    Row::new("aarch64.cls", &COUNT, 0x5ac0_1400),
    Row::new("aarch64.cls64", &COUNT_X, 0xdac0_1400),
    Row::new("aarch64.udiv", &DIVIDE, 0x1ac0_0800).over(REGISTERS),
    Row::new("aarch64.sdiv", &DIVIDE, 0x1ac0_0c00).over(REGISTERS),
    Row::new("aarch64.frint32z", &ROUND, 0x1e28_4000).over(FLOATS),
    Row::new("aarch64.frint32x", &ROUND, 0x1e28_c000).over(FLOATS),
    Row::new("aarch64.frint64z", &ROUND, 0x1e29_4000).over(FLOATS),
    Row::new("aarch64.frint64x", &ROUND, 0x1e29_c000).over(FLOATS),
    Row::new("aarch64.fjcvtzs", &JAVASCRIPT, 0x1e7e_0000),
    // Barriers, hints and system registers.
    Row::new("aarch64.dsb", &BARRIER, 0xd503_309f),
    Row::new("aarch64.dmb", &BARRIER, 0xd503_30bf),
    Row::new("aarch64.isb", &BARRIER, 0xd503_30df),
    Row::new("aarch64.hint", &HINT, 0xd503_201f),
    Row::new("aarch64.break", &EXCEPTION, 0xd420_0000),
    Row::new("aarch64.hlt", &EXCEPTION, 0xd440_0000),
    Row::new("aarch64.get.fpcr", &GET, 0xd53b_4400),
    Row::new("aarch64.set.fpcr", &SET, 0xd51b_4400),
    Row::new("aarch64.get.fpsr", &GET, 0xd53b_4420),
    Row::new("aarch64.set.fpsr", &SET, 0xd51b_4420),
    Row::new("aarch64.rndr", &RANDOM, 0xd53b_2400),
    Row::new("aarch64.rndrrs", &RANDOM, 0xd53b_2420),
    // These four are not LLVM's. Its intrinsics for registers and for prefetching become them.
    Row::new("aarch64.mrs", &READ, 0xd530_0000),
    Row::new("aarch64.msr", &WRITE, 0xd510_0000),
    Row::new("aarch64.pc", &GET, 0x1000_0000),
    Row::new("aarch64.prfm", &PREFETCH, 0xf980_0000),
    // Exclusive accesses.
    Row::new("aarch64.ldxr", &LOAD, 0x085f_7c00).over(INTEGERS),
    Row::new("aarch64.ldaxr", &LOAD, 0x085f_fc00).over(INTEGERS),
    Row::new("aarch64.stxr", &STORE, 0x0800_7c00).over(INTEGERS),
    Row::new("aarch64.stlxr", &STORE, 0x0800_fc00).over(INTEGERS),
    Row::new("aarch64.ldxp", &LOAD_PAIR, 0xc87f_0000),
    Row::new("aarch64.ldaxp", &LOAD_PAIR, 0xc87f_8000),
    Row::new("aarch64.stxp", &STORE_PAIR, 0xc820_0000),
    Row::new("aarch64.stlxp", &STORE_PAIR, 0xc820_8000),
    Row::new("aarch64.clrex", &BARE, 0xd503_3f5f),
    // Memory tagging.
    Row::new("aarch64.subp", &OF_TAGS, 0x9ac0_0000),
    Row::new("aarch64.gmi", &OF_TAGS, 0x9ac0_1400),
    Row::new("aarch64.irg", &NEW_TAG, 0x9ac0_1000),
    Row::new("aarch64.addg", &NEXT_TAG, 0x9180_0000),
    Row::new("aarch64.ldg", &LOAD_TAG, 0xd960_0000),
    Row::new("aarch64.stg", &STORE_TAG, 0xd920_0800),
];
