//! The choices that instructions offer. Where a keyword is a field of the encoding, its variants
//! are in the order of their numbers.

use crate::generic::Comparison;
use crate::ir::Type;

keywords! {
    /// The width of an integer operation. Writing a `W` register clears its upper half.
    pub enum Size {
        W = "w",
        X = "x",
    }
}

impl Size {
    pub fn of(ty: Type) -> Size {
        if ty.bits() <= 32 { Size::W } else { Size::X }
    }

    pub fn bits(self) -> u32 {
        32 << self as u32
    }

    pub fn ty(self) -> Type {
        Type::int(self.bits())
    }
}

keywords! {
    pub enum Precision {
        Single = "s",
        Double = "d",
    }
}

impl Precision {
    pub fn of(ty: Type) -> Precision {
        if ty.bits() <= 32 { Precision::Single } else { Precision::Double }
    }
}

keywords! {
    /// How much a load, store or copy moves, and to what kind of register.
    pub enum Access {
        Byte = "byte",
        Half = "half",
        W = "w",
        X = "x",
        SignedByteToW = "sbyte-w",
        SignedHalfToW = "shalf-w",
        SignedByteToX = "sbyte-x",
        SignedHalfToX = "shalf-x",
        SignedWToX = "sw-x",
        B = "b",
        H = "h",
        S = "s",
        D = "d",
        Q = "q",
    }
}

impl Access {
    /// The access that moves a `ty`, and fills the rest of the register with zeros.
    pub fn of(ty: Type) -> Access {
        match ty {
            Type::Int(..=8) => Access::Byte,
            Type::Int(..=16) => Access::Half,
            Type::Int(..=32) => Access::W,
            Type::Int(_) | Type::Exception | Type::ExternRef | Type::FuncRef => Access::X,
            Type::F16 => Access::H,
            Type::F32 => Access::S,
            Type::F64 => Access::D,
            Type::Vector(_) if ty.bits() <= 64 => Access::D,
            Type::F128 | Type::Vector(_) => Access::Q,
        }
    }

    pub fn log2_bytes(self) -> u32 {
        match self {
            Access::Byte | Access::SignedByteToW | Access::SignedByteToX | Access::B => 0,
            Access::Half | Access::SignedHalfToW | Access::SignedHalfToX | Access::H => 1,
            Access::W | Access::SignedWToX | Access::S => 2,
            Access::X | Access::D => 3,
            Access::Q => 4,
        }
    }

    pub fn bytes(self) -> u32 {
        1 << self.log2_bytes()
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Access::B | Access::H | Access::S | Access::D | Access::Q)
    }

    /// Whether `ldp` has this form.
    pub fn can_pair(self) -> bool {
        self.log2_bytes() >= 2
    }
}

keywords! {
    /// Whether a load or store adds its offset to its base register for good, and when.
    #[derive(Default)]
    pub enum Indexing {
        #[default]
        Offset = "offset",
        Pre = "pre",
        Post = "post",
    }
}

keywords! {
    pub enum Condition {
        Eq = "eq",
        Ne = "ne",
        Hs = "hs",
        Lo = "lo",
        Mi = "mi",
        Pl = "pl",
        Vs = "vs",
        Vc = "vc",
        Hi = "hi",
        Ls = "ls",
        Ge = "ge",
        Lt = "lt",
        Gt = "gt",
        Le = "le",
    }
}

impl Condition {
    /// What holds after `cmp a, b` if `a relation b`.
    pub fn of(relation: Comparison) -> Condition {
        match relation {
            Comparison::Eq => Condition::Eq,
            Comparison::Ne => Condition::Ne,
            Comparison::Slt => Condition::Lt,
            Comparison::Sle => Condition::Le,
            Comparison::Sgt => Condition::Gt,
            Comparison::Sge => Condition::Ge,
            Comparison::Ult => Condition::Lo,
            Comparison::Ule => Condition::Ls,
            Comparison::Ugt => Condition::Hi,
            Comparison::Uge => Condition::Hs,
        }
    }

    pub fn inverse(self) -> Condition {
        use Condition::{Eq, Ge, Gt, Hi, Hs, Le, Lo, Ls, Lt, Mi, Ne, Pl, Vc, Vs};
        [Ne, Eq, Lo, Hs, Pl, Mi, Vc, Vs, Ls, Hi, Lt, Ge, Le, Gt][self as usize]
    }

    /// What holds after `cmp b, a` if this holds after `cmp a, b`.
    pub fn swapped(self) -> Condition {
        match self {
            Condition::Hs => Condition::Ls,
            Condition::Ls => Condition::Hs,
            Condition::Lo => Condition::Hi,
            Condition::Hi => Condition::Lo,
            Condition::Ge => Condition::Le,
            Condition::Le => Condition::Ge,
            Condition::Lt => Condition::Gt,
            Condition::Gt => Condition::Lt,
            symmetric => symmetric,
        }
    }

    /// A setting of the flags `NZCV` under which this holds.
    pub fn satisfying_flags(self) -> u8 {
        match self {
            Condition::Mi | Condition::Lt => 0b1000,
            Condition::Eq | Condition::Le => 0b0100,
            Condition::Hs | Condition::Hi => 0b0010,
            Condition::Vs => 0b0001,
            _ => 0,
        }
    }
}

keywords! {
    #[derive(Default)]
    pub enum Shift {
        #[default]
        Left = "lsl",
        Right = "lsr",
        SignedRight = "asr",
        Rotate = "ror",
    }
}

impl Shift {
    /// The operation that shifts so by the count in a register.
    pub fn by_register(self) -> BinaryOp {
        match self {
            Shift::Left => BinaryOp::ShiftLeft,
            Shift::Right => BinaryOp::ShiftRight,
            Shift::SignedRight => BinaryOp::SignedShiftRight,
            Shift::Rotate => BinaryOp::RotateRight,
        }
    }
}

keywords! {
    pub enum Extend {
        Uxtb = "uxtb",
        Uxth = "uxth",
        Uxtw = "uxtw",
        Uxtx = "uxtx",
        Sxtb = "sxtb",
        Sxth = "sxth",
        Sxtw = "sxtw",
    }
}

impl Extend {
    /// How many bits of its register it reads.
    pub fn bits(self) -> u32 {
        8 << (self as u32 % 4)
    }
}

keywords! {
    pub enum AluOp {
        Add = "add",
        AddSetFlags = "adds",
        Sub = "sub",
        SubSetFlags = "subs",
        And = "and",
        Or = "orr",
        Xor = "eor",
        AndSetFlags = "ands",
        AndNot = "bic",
        OrNot = "orn",
        XorNot = "eon",
    }
}

impl AluOp {
    pub fn is_logical(self) -> bool {
        self as u32 >= AluOp::And as u32
    }

    pub fn sets_flags(self) -> bool {
        matches!(self, AluOp::AddSetFlags | AluOp::SubSetFlags | AluOp::AndSetFlags)
    }

    /// The operation that does the same with its second operand negated or, if it is logical,
    /// complemented.
    pub fn opposite(self) -> Option<AluOp> {
        match self {
            AluOp::Add => Some(AluOp::Sub),
            AluOp::Sub => Some(AluOp::Add),
            AluOp::AddSetFlags => Some(AluOp::SubSetFlags),
            AluOp::SubSetFlags => Some(AluOp::AddSetFlags),
            AluOp::And => Some(AluOp::AndNot),
            AluOp::Or => Some(AluOp::OrNot),
            AluOp::Xor => Some(AluOp::XorNot),
            _ => None,
        }
    }
}

keywords! {
    pub enum MoveOp {
        Not = "movn",
        Zero = "movz",
        Keep = "movk",
    }
}

keywords! {
    pub enum BinaryOp {
        UnsignedDivide = "udiv",
        SignedDivide = "sdiv",
        ShiftLeft = "lslv",
        ShiftRight = "lsrv",
        SignedShiftRight = "asrv",
        RotateRight = "rorv",
        SignedMultiplyHigh = "smulh",
        UnsignedMultiplyHigh = "umulh",
    }
}

keywords! {
    pub enum UnaryOp {
        ReverseBits = "rbit",
        ReverseBytes = "rev",
        LeadingZeros = "clz",
    }
}

keywords! {
    pub enum MultiplyOp {
        Plain = "madd",
        /// Of two `W` registers, sign-extended.
        SignedLong = "smaddl",
        UnsignedLong = "umaddl",
    }
}

keywords! {
    pub enum BitfieldOp {
        Signed = "sbfm",
        Unsigned = "ubfm",
    }
}

keywords! {
    /// What a conditional select does to its second operand.
    pub enum SelectOp {
        Plain = "csel",
        Increment = "csinc",
        Invert = "csinv",
        Negate = "csneg",
    }
}

keywords! {
    pub enum FloatBinaryOp {
        Mul = "fmul",
        Div = "fdiv",
        Add = "fadd",
        Sub = "fsub",
        Max = "fmax",
        Min = "fmin",
    }
}

keywords! {
    pub enum FloatUnaryOp {
        Abs = "fabs",
        Neg = "fneg",
        Sqrt = "fsqrt",
        /// To the other precision.
        Convert = "fcvt",
        Nearest = "frintn",
        Ceil = "frintp",
        Floor = "frintm",
        Trunc = "frintz",
        Round = "frinta",
        RoundExactly = "frintx",
        RoundQuietly = "frinti",
    }
}

keywords! {
    /// The instructions that do nothing on a processor which lacks their feature.
    pub enum HintOp {
        Nothing = "nop",
        /// A landing pad for indirect calls, and for jumps through `x16` and `x17`.
        CallTarget = "bti-c",
        /// A landing pad for indirect jumps.
        JumpTarget = "bti-j",
        /// Signs `lr`. Like the next, it is also a landing pad for calls.
        SignWithA = "paciasp",
        SignWithB = "pacibsp",
        /// Checks the signature of `lr`, and removes it.
        AuthenticateWithA = "autiasp",
        AuthenticateWithB = "autibsp",
        /// Removes the signature of `lr` unchecked.
        Strip = "xpaclri",
    }
}

keywords! {
    /// The ways between an integer register and a floating-point one.
    pub enum ConvertOp {
        FromSigned = "scvtf",
        FromUnsigned = "ucvtf",
        FromBits = "fmov-from",
        ToSigned = "fcvtzs",
        ToUnsigned = "fcvtzu",
        ToBits = "fmov-to",
    }
}

keywords! {
    /// Operations on eight bytes.
    pub enum VectorOp {
        CountOnes = "cnt",
        Sum = "addv",
    }
}

keywords! {
    pub enum OrderedOp {
        LoadAcquire = "ldar",
        StoreRelease = "stlr",
        LoadExclusive = "ldaxr",
        StoreExclusive = "stlxr",
    }
}

keywords! {
    /// The updates that Armv8.1 makes in one instruction.
    pub enum UpdateOp {
        Add = "ldadd",
        /// Clears the bits that the operand has set.
        Clear = "ldclr",
        Xor = "ldeor",
        Or = "ldset",
        Swap = "swp",
    }
}

keywords! {
    /// The way in which code finds a symbol.
    #[derive(Default)]
    pub enum Reach {
        /// At a fixed distance from the code.
        #[default]
        Direct = "direct",
        /// Through its entry in the global offset table.
        Got = "got",
        /// At a fixed distance from the thread pointer.
        LocalExec = "tprel",
        /// At a distance from the thread pointer that the global offset table holds.
        InitialExec = "gottprel",
        /// At a distance from the thread pointer that a descriptor's function returns.
        Descriptor = "tlsdesc",
    }
}
