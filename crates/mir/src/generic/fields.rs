//! The fields of the generic operations.

pub use varloc_source::{BinaryOp, Comparison};

use crate::ir::Type;

keywords! {
    pub enum BitsOp {
        LeadingZeros = "clz",
        TrailingZeros = "ctz",
        CountOnes = "popcount",
        SwapBytes = "bswap",
        Reverse = "bitreverse",
    }
}

keywords! {
    pub enum FloatBinaryOp {
        Add = "fadd",
        Sub = "fsub",
        Mul = "fmul",
        Div = "fdiv",
        CopySign = "fcopysign",
        /// NaN if either is, and -0 is less than +0.
        Minimum = "fminimum",
        Maximum = "fmaximum",
    }
}

keywords! {
    pub enum FloatUnaryOp {
        Neg = "fneg",
        Abs = "fabs",
        Sqrt = "fsqrt",
        Ceil = "fceil",
        Floor = "ffloor",
        Trunc = "ftrunc",
        /// To the nearest integer, with ties to even.
        Nearest = "fnearest",
        /// To the nearest integer, with ties away from zero.
        Round = "fround",
        /// To an integer by the current rounding mode. A change raises the inexact exception.
        RoundExactly = "frint",
        /// The same, without that exception.
        RoundQuietly = "fnearbyint",
    }
}

keywords! {
    pub enum Reduction {
        Add = "add",
        Mul = "mul",
        And = "and",
        Or = "or",
        Xor = "xor",
        SignedMinimum = "smin",
        SignedMaximum = "smax",
        UnsignedMinimum = "umin",
        UnsignedMaximum = "umax",
        FloatAdd = "fadd",
        FloatMul = "fmul",
        FloatMinimum = "fminimum",
        FloatMaximum = "fmaximum",
    }
}

keywords! {
    pub enum LanesOp {
        SignedMinimum = "smin",
        SignedMaximum = "smax",
        UnsignedMinimum = "umin",
        UnsignedMaximum = "umax",
        SignedSaturatingAdd = "saddsat",
        UnsignedSaturatingAdd = "uaddsat",
        SignedSaturatingSub = "ssubsat",
        UnsignedSaturatingSub = "usubsat",
    }
}

keywords! {
    pub enum Half {
        Low = "low",
        High = "high",
    }
}

impl Reduction {
    pub fn is_float(self) -> bool {
        use Reduction::{FloatAdd, FloatMaximum, FloatMinimum, FloatMul};
        matches!(self, FloatAdd | FloatMul | FloatMinimum | FloatMaximum)
    }
}

keywords! {
    /// Those that start with `O` fail if either side is NaN; those with `U` then hold.
    pub enum FloatComparison {
        Oeq = "oeq",
        One = "one",
        Olt = "olt",
        Ole = "ole",
        Ogt = "ogt",
        Oge = "oge",
        Ordered = "ord",
        Ueq = "ueq",
        Une = "une",
        Ult = "ult",
        Ule = "ule",
        Ugt = "ugt",
        Uge = "uge",
        Unordered = "uno",
    }
}

keywords! {
    #[derive(Default)]
    pub enum Ordering {
        #[default]
        Plain = "plain",
        /// Done once and in order. This also serves for a relaxed atomic access.
        Volatile = "volatile",
        // The others are LLVM's orderings of atomic accesses. Each of them is volatile as well.
        Unordered = "unordered",
        Monotonic = "monotonic",
        Acquire = "acquire",
        Release = "release",
        SeqCst = "seqcst",
    }
}

impl Ordering {
    pub fn is_atomic(self) -> bool {
        !matches!(self, Ordering::Plain | Ordering::Volatile)
    }

    /// Whether it orders other accesses too, as other threads see them.
    pub fn synchronises(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::Release | Ordering::SeqCst)
    }
}

keywords! {
    /// The ordering of an operation that is always atomic. A target may make it stronger.
    #[derive(Default)]
    pub enum AtomicOrdering {
        Monotonic = "monotonic",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acqrel",
        #[default]
        SeqCst = "seqcst",
    }
}

impl AtomicOrdering {
    pub fn acquires(self) -> bool {
        !matches!(self, AtomicOrdering::Monotonic | AtomicOrdering::Release)
    }

    pub fn releases(self) -> bool {
        !matches!(self, AtomicOrdering::Monotonic | AtomicOrdering::Acquire)
    }

    /// The weakest ordering that is as strong as both.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (AtomicOrdering::SeqCst, _) | (_, AtomicOrdering::SeqCst) => AtomicOrdering::SeqCst,
            (AtomicOrdering::Monotonic, stronger) | (stronger, AtomicOrdering::Monotonic) => {
                stronger
            }
            _ if self == other => self,
            _ => AtomicOrdering::AcquireRelease,
        }
    }
}

keywords! {
    /// Each comment gives the arguments. Indices and counts are `i32`s.
    pub enum TableAccess {
        /// `index`
        Get = "table.get",
        /// `index, reference`. No result.
        Set = "table.set",
        Size = "table.size",
        /// `reference, count`: gives the old size, or -1.
        Grow = "table.grow",
        /// `index, reference, count`. No result.
        Fill = "table.fill",
    }
}

impl TableAccess {
    /// Its arguments and its result, in a table of `element`s.
    pub fn types(self, element: Type) -> (Vec<Type>, Option<Type>) {
        match self {
            TableAccess::Get => (vec![Type::I32], Some(element)),
            TableAccess::Set => (vec![Type::I32, element], None),
            TableAccess::Size => (Vec::new(), Some(Type::I32)),
            TableAccess::Grow => (vec![element, Type::I32], Some(Type::I32)),
            TableAccess::Fill => (vec![Type::I32, element, Type::I32], None),
        }
    }
}

keywords! {
    pub enum Boundary {
        Start = "lifetime-start",
        End = "lifetime-end",
    }
}

keywords! {
    /// The updates that have an operation of their own. Others are loops around `cmpxchg`.
    pub enum AtomicOp {
        Exchange = "xchg",
        Add = "add",
        Sub = "sub",
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

keywords! {
    #[derive(Default)]
    pub enum CallKind {
        #[default]
        Plain = "plain",
        /// The callee touches nothing in this frame, so the call may become a jump.
        Tail = "tail",
        /// It must become a jump. A return of its results follows it.
        MustTail = "musttail",
        /// It may return again later, as `setjmp` does.
        ReturnsTwice = "returns-twice",
        /// No exception comes out of it. Only a wasm function with pads needs to say so.
        NoUnwind = "nounwind",
        /// It ends its block. An exception takes the second edge. A return takes the first, which
        /// has no arguments and is the only way into its target. The results exist only there.
        Invoke = "invoke",
    }
}
