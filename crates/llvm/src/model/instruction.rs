//! Instructions: what each does, and what its operands are.

use std::borrow::Cow;

use cranelift_entity::entity_impl;
use cranelift_entity::packed_option::PackedOption;
use varloc_source::SiteId;

use super::attribute::AttributeSet;
use super::table::Span;
use super::types::Ty;
use crate::error::{Fault, Pos, Result};

pub struct Instruction {
    pub op: Op,
    pub flags: Flags,
    /// Of its result. Unless this is `void`, the instruction defines the function's next local.
    pub ty: Ty,
    pub operands: Span,
    /// Its `!dbg`.
    pub site: PackedOption<SiteId>,
    pub pos: Pos,
}

/// Each is listed with its operands, in order. A `?` marks one that may be missing, and a `*` any
/// number. Blocks are operands too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `left, right`
    Binary(BinaryOp),
    /// `left, right`
    Float(FloatOp),
    /// `value`
    Negate,
    /// `left, right`
    Compare(IntPredicate),
    /// `left, right`
    FloatCompare(FloatPredicate),
    /// `condition, if true, if false`
    Select,
    /// `value`
    Freeze,
    /// `value`
    Cast(CastOp, Ty),

    /// `count?`
    Alloca {
        ty: Ty,
        align: Option<Alignment>,
    },
    /// `address`
    Load {
        ty: Ty,
        align: Option<Alignment>,
        atomicity: Option<Atomicity>,
    },
    /// `value, address`
    Store {
        align: Option<Alignment>,
        atomicity: Option<Atomicity>,
    },
    /// `base, index*`
    GetElementPtr {
        source: Ty,
    },
    /// `address, value`
    AtomicRmw {
        op: UpdateOp,
        align: Option<Alignment>,
        atomicity: Atomicity,
    },
    /// `address, expected, new`
    CmpXchg {
        align: Option<Alignment>,
        success: Atomicity,
        failure: Ordering,
    },
    Fence(Atomicity),
    /// `list`
    VaArg(Ty),

    /// `aggregate, index*`. Each index is a [`Value::Index`](super::Value::Index).
    ExtractValue,
    /// `aggregate, part, index*`
    InsertValue,
    /// `vector, index`
    ExtractElement,
    /// `vector, lane, index`
    InsertElement,
    /// `first, second, mask`
    ShuffleVector,

    /// `(value, block)*`
    Phi(Ty),
    /// `callee, argument*, operand of a bundle*`. An `invoke` ends with `normal, unwind`.
    Call(CallId),

    /// `value?`
    Return,
    /// `target`
    Jump,
    /// `condition, if true, if false`
    Branch,
    /// `value, default, (case, target)*`
    Switch,
    /// `address, target*`
    IndirectBranch,
    Unreachable,

    /// `clause*`. An array is a filter, and anything else is a type to catch.
    LandingPad {
        ty: Ty,
        is_cleanup: bool,
    },
    /// `exception`
    Resume,
    /// `parent, handler*, unwind?`. A parent of `none` is the zero constant of type `token`.
    CatchSwitch {
        has_unwind: bool,
    },
    /// `catchswitch, argument*`
    CatchPad,
    /// `catchpad, target`
    CatchReturn,
    /// `parent, argument*`
    CleanupPad,
    /// `cleanuppad, unwind?`
    CleanupReturn,
}

bitflags::bitflags! {
    /// What an instruction or a constant expression promises or permits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// `nuw`, on a `getelementptr` too.
        const NO_UNSIGNED_WRAP = 1 << 0;
        const NO_SIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const SAME_SIGN = 1 << 4;
        const NON_NEGATIVE = 1 << 5;
        /// `nusw`
        const NO_OFFSET_WRAP = 1 << 6;
        /// `inbounds`, which implies `nusw`.
        const IN_BOUNDS = 1 << 7 | 1 << 6;

        const NO_NANS = 1 << 8;
        const NO_INFINITIES = 1 << 9;
        const NO_SIGNED_ZEROS = 1 << 10;
        const RECIPROCAL = 1 << 11;
        const CONTRACT = 1 << 12;
        const APPROXIMATE = 1 << 13;
        const REASSOCIATE = 1 << 14;
        /// The seven above.
        const FAST = 0x7f << 8;

        const VOLATILE = 1 << 15;
        /// A `cmpxchg` that may fail for no reason.
        const WEAK = 1 << 16;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatPredicate {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatPredicate {
    /// Even bitcode has these words, in the calls that compare strictly.
    pub fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"oeq" => FloatPredicate::Oeq,
            b"one" => FloatPredicate::One,
            b"olt" => FloatPredicate::Olt,
            b"ole" => FloatPredicate::Ole,
            b"ogt" => FloatPredicate::Ogt,
            b"oge" => FloatPredicate::Oge,
            b"ord" => FloatPredicate::Ord,
            b"ueq" => FloatPredicate::Ueq,
            b"une" => FloatPredicate::Une,
            b"ult" => FloatPredicate::Ult,
            b"ule" => FloatPredicate::Ule,
            b"ugt" => FloatPredicate::Ugt,
            b"uge" => FloatPredicate::Uge,
            b"uno" => FloatPredicate::Uno,
            b"true" => FloatPredicate::True,
            b"false" => FloatPredicate::False,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    FpTrunc,
    FpExt,
    PtrToInt,
    PtrToAddr,
    IntToPtr,
    Bitcast,
}

/// The operation of an `atomicrmw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomicity {
    pub ordering: Ordering,
    pub scope: SyncScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncScope {
    System,
    SingleThread,
    /// One that only some other target defines.
    Other,
}

/// A power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    log2: u8,
}

impl Alignment {
    #[inline]
    pub fn new(bytes: u64, pos: Pos) -> Result<Self> {
        match bytes.is_power_of_two() {
            true => Ok(Alignment { log2: bytes.ilog2() as u8 }),
            false => Err(Fault::malformed(pos, "an alignment must be a power of two")),
        }
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.log2
    }
}

/// One of a body's [`Call`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId(u32);
entity_impl!(CallId);

/// What a `call` or an `invoke` says besides its operands.
pub struct Call<'a> {
    pub kind: CallKind,
    pub convention: Convention,
    pub result: Ty,
    pub result_attributes: AttributeSet,
    /// Those of the call as a whole. Each argument has its own in its operand.
    pub attributes: AttributeSet,
    pub argument_count: u32,
    /// If the callee's type is variadic, how many of the arguments are fixed.
    pub fixed: Option<u32>,
    pub bundles: Vec<Bundle<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Plain,
    Tail,
    MustTail,
    NoTail,
    Invoke,
    /// `callbr`, which ends with so many blocks: where it goes on, and then its labels.
    Branch(u32),
}

impl CallKind {
    pub fn branch_count(self) -> usize {
        if let CallKind::Branch(count) = self { count as usize } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    #[default]
    C,
    Fast,
    Cold,
    PreserveMost,
    PreserveAll,
    PreserveNone,
    /// `aarch64_vector_pcs`
    Vector,
}

/// An operand bundle, such as `"funclet"(token %pad)`.
pub struct Bundle<'a> {
    pub tag: Cow<'a, [u8]>,
    pub operand_count: u32,
    pub pos: Pos,
}

impl CastOp {
    pub fn name(self) -> &'static str {
        match self {
            CastOp::Trunc => "trunc",
            CastOp::ZExt => "zext",
            CastOp::SExt => "sext",
            CastOp::FpToUi => "fptoui",
            CastOp::FpToSi => "fptosi",
            CastOp::UiToFp => "uitofp",
            CastOp::SiToFp => "sitofp",
            CastOp::FpTrunc => "fptrunc",
            CastOp::FpExt => "fpext",
            CastOp::PtrToInt => "ptrtoint",
            CastOp::PtrToAddr => "ptrtoaddr",
            CastOp::IntToPtr => "inttoptr",
            CastOp::Bitcast => "bitcast",
        }
    }
}
