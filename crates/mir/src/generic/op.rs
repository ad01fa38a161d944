//! The generic operations.
//!
//! Integers have any width, and a truth value is an `i1`. After legalising, integers are `i32` or
//! `i64`, a truth value is an `i32` that is 0 or 1, and only memory is narrower.
//!
//! The [lane-wise](Op::is_lanewise) operations also take vectors, and so do loads and stores.

use super::{
    AtomicOp, AtomicOrdering, BinaryOp, BitsOp, Boundary, CallKind, Comparison, FloatBinaryOp,
    FloatComparison, FloatUnaryOp, Half, LanesOp, Ordering, Reduction, TableAccess,
};
use crate::intrinsics::{Effect, Intrinsic};
use crate::ir::{
    Align, AssemblyId, Extension, Flags, LiteralType, Opcode, SideEffect, SignatureId, Symbol,
    Type, Values,
};

instruction_set! {
    /// Each comment gives the arguments. An operation has one result unless it says otherwise.
    #[derive(Hash)]
    pub enum Op {
        /// `a, b`. Shifting by the width or more gives any value. Dividing by zero, or the least
        /// signed number by -1, may trap.
        Binary { op: BinaryOp } = "",
        /// `address, distance`: an addition that does not wrap as unsigned, and so may become the
        /// offset of a wasm load.
        Advance = "advance",
        /// `a, b`: the upper half of the product of two `i64`s, or of any lanes of legal vectors.
        MultiplyHigh { signed: bool } = "mulhigh",
        /// `a, count`, with the count taken modulo the width.
        RotateLeft = "rotl",
        /// `a`. Counting the zeros of zero gives the width.
        Bits { op: BitsOp } = "",
        /// `a, b`
        Compare { relation: Comparison } = "cmp",
        /// `truth, if_true, if_false`
        Select = "select",
        /// `a`
        ZeroExtend = "zext",
        /// `a`
        SignExtend = "sext",
        /// `a`: its low `bits` bits, which are 8, 16 or 32, sign-extended in the same type.
        SignExtendLow { bits: u8 } = "sextlow",
        /// `a`
        Truncate = "trunc",
        /// `a`: the same bits, as another type of the same size.
        Bitcast = "bitcast",

        /// `a, b`
        FloatBinary { op: FloatBinaryOp } = "",
        /// `a`
        FloatUnary { op: FloatUnaryOp } = "",
        /// `a, b, c`: `a * b + c`, rounded once if the target has such an instruction.
        MultiplyAdd = "fmuladd",
        /// `a, b`
        FloatCompare { relation: FloatComparison } = "fcmp",
        /// `a`, as a wider or narrower float.
        FloatConvert = "fconvert",
        /// `a`, rounded towards zero. Out of range, it gives any value and does not trap.
        FloatToInt { signed: bool } = "ftoi",
        /// `a`
        IntToFloat { signed: bool } = "itof",
        /// `a`: the same scalar, as an effect, and with nothing known of it. An operation whose
        /// arguments and result are pinned happens exactly there, in that place's rounding mode.
        Pin = "pin",
        /// `a, b`: raises the invalid-operation exception if either is NaN. No result.
        SignalNan = "fsignal",

        /// `a`: the vector that has it in every lane.
        Splat = "splat",
        /// `lanes…`: the vector of them.
        Build = "build",
        /// `vector, index`: that lane. An index beyond the last lane gives any value.
        Extract = "extract",
        /// `vector, lane, index`: the vector with one lane replaced. An index beyond the last lane
        /// gives any vector.
        Insert = "insert",
        /// `a, b, mask`: the lanes that the mask names, counting those of `a` and then those of `b`.
        /// The mask is an immediate vector of `i32`s, each of which may be `undef`.
        Shuffle = "shuffle",
        /// `vector` or `start, vector`: combines all lanes in order, after `start`.
        Reduce { op: Reduction } = "reduce",

        // Only vectors have these three, and only with lanes of 8, 16, 32 or 64 bits.
        /// `a, b`
        Lanes { op: LanesOp } = "",
        /// `a`. The least signed number stays as it is.
        Absolute = "abs",
        /// `a`: the nearest integer towards zero, or 0 for NaN.
        SaturateToInt { signed: bool } = "ftoisat",

        // Only `split-vectors` makes these four.
        /// `vector, count`: shifts all lanes by one `i32`.
        Shift { op: BinaryOp } = "shift",
        /// `vector`: 128 bits, from half of its lanes at twice the width. All the lanes of 64 bits
        /// are the low half. Integers are extended or become floats, and floats stay floats.
        Widen { half: Half, signed: bool } = "widen",
        /// `low` or `low, high`, of 128 bits each: all their lanes at half the width. Integers are
        /// truncated. Floats are rounded, or become integers as by `ftoisat`.
        Narrow { signed: bool } = "narrow",
        /// `mask`: the `i32` with a bit for each lane.
        Bitmask = "bitmask",

        /// `address`. The result may be wider than `memory`, and is then extended.
        Load { memory: Type, extension: Extension, align: Align, ordering: Ordering } = "load",
        /// `address, value`: stores its low bits. No result.
        Store { memory: Type, align: Align, ordering: Ordering } = "store",
        /// `address, operand`: gives the old value, zero-extended.
        AtomicUpdate { op: AtomicOp, memory: Type, ordering: AtomicOrdering } = "atomic",
        /// `address, expected, new`: gives the old value, zero-extended. It has the ordering
        /// `failure` if that was not the expected one.
        CompareExchange { memory: Type, ordering: AtomicOrdering, failure: AtomicOrdering } = "cmpxchg",
        /// No result. If it is `singlethread`, it need only order against signal handlers.
        Fence { ordering: AtomicOrdering, singlethread: bool } = "fence",
        /// `to, from, length`, with a length as wide as a pointer. No result. If it is `inline`,
        /// it must not become a call. If it is `volatile`, it must happen.
        MemoryCopy { align: Align, overlapping: bool, inline: bool, volatile: bool } = "memcopy",
        /// `to, byte, length`, with the same rules.
        MemoryFill { align: Align, inline: bool, volatile: bool } = "memfill",
        /// The number of pages in wasm's memory.
        MemorySize = "memsize",
        /// `pages`: adds them to wasm's memory, and gives its old size, or -1.
        MemoryGrow = "memgrow",
        /// The value of a global of wasm's own.
        GetGlobal { global: Symbol } = "global.get",
        /// `value`. No result.
        SetGlobal { global: Symbol } = "global.set",
        TableAccess { access: TableAccess, table: Symbol } = "",
        /// `to, from, count`, as indices in the two tables. No result.
        TableCopy { to: Symbol, from: Symbol } = "table.copy",
        NullReference = "ref.null",
        /// `reference`: an `i32` that is 1 if it is null, and otherwise 0.
        IsNull = "ref.is_null",

        /// `size`: the address of that many new bytes on the stack.
        StackAllocate { align: Align } = "alloca",
        /// `address`: the object there holds no value before the start of its lifetime, or after
        /// the end. No result.
        Lifetime { boundary: Boundary } = "",
        StackSave = "stacksave",
        /// `saved`. No result.
        StackRestore = "stackrestore",
        /// `list`: fills the `va_list` at that address. No result.
        VaStart = "vastart",
        /// The address of this thread's copy of a variable.
        ThreadLocalAddress { symbol: Symbol } = "threadlocal",
        FrameAddress = "frameaddress",
        ReturnAddress = "returnaddress",
        /// `address`: a return address from a frame record, without any signature.
        StripSignature = "strip",
        ThreadPointer = "threadpointer",

        /// `a`: whether the optimiser finds it to be a constant: `__builtin_constant_p`.
        IsConstant = "isconstant",
        /// `address`: how many bytes the optimiser finds its object to have from there on, at most
        /// or as a `minimum`. That is a constant unless it is `dynamic`: `__builtin_object_size`.
        ObjectSize { minimum: bool, dynamic: bool } = "objectsize",

        /// `callee, arguments…`, with any number of results.
        Call { signature: SignatureId, kind: CallKind } = "call",
        /// Operands and results as the assembly lists them. As an `invoke`, it ends its block like a
        /// [call of that kind](CallKind::Invoke).
        Assembly { assembly: AssemblyId, invoke: bool } = "asm",
        /// Operands and results as its row in the target's tables lists them.
        Intrinsic { intrinsic: Intrinsic } = "intrinsic",
        /// `values…`: makes no code, but uses them: LLVM's `llvm.fake.use`. No result.
        Keep = "keep",
        /// Gives the statement just before it an address that no effect crosses. Only `-Og` has it.
        Stop = "stop",
        /// Stops the program, or gives control to a debugger if it is `resumable`. A
        /// sanitizer's trap has the number of its `check`. No result.
        Trap { resumable: bool, check: Option<u8> } = "trap",

        /// Starts a pad that a personality routine enters, for this action of the function's table.
        /// Two results: the exception's address, and the `i32` of the clause that applies.
        LandingPad { action: u32 } = "landingpad",
        /// Starts a wasm pad, which every exception enters. It gives that exception.
        Catch = "catch",
        /// `exception`: the pointer that it carries if it has this tag, and otherwise null.
        Payload { tag: Symbol } = "payload",
        /// On wasm, the address of the function's exception table.
        ExceptionTable = "exceptiontable",

        Jump = "jump",
        /// `truth`: takes the first edge if it holds, and otherwise the second.
        Branch = "branch",
        /// `a, constants…`: takes edge `n` if `a` equals argument `n`, and otherwise edge 0.
        Switch = "switch",
        /// `index`: takes edge `index + 1` if there is one, and otherwise edge 0. The index is an
        /// `i32`, and the edges have no arguments.
        Table = "table",
        /// `results…`
        Return = "return",
        /// `pointer`: on wasm, throws a new exception. Its one edge, if it has any, leads to a pad.
        Throw { tag: Symbol } = "throw",
        /// `exception`: throws it again, in the same way.
        Rethrow = "rethrow",
        Unreachable = "unreachable",
    }
}

impl Op {
    /// A plain load of a whole value.
    pub fn load(memory: Type, align: Align) -> Op {
        Op::Load { memory, extension: Extension::None, align, ordering: Ordering::Plain }
    }

    pub fn store(memory: Type, align: Align) -> Op {
        Op::Store { memory, align, ordering: Ordering::Plain }
    }

    /// A copy between objects that don't overlap.
    pub fn copy(align: Align) -> Op {
        Op::MemoryCopy { align, overlapping: false, inline: false, volatile: false }
    }

    /// Whether it asks the optimiser something.
    pub fn is_query(self) -> bool {
        matches!(self, Op::IsConstant | Op::ObjectSize { .. })
    }

    /// Whether it may read or write the program's objects.
    pub fn accesses_memory(self) -> bool {
        if let Op::Intrinsic { intrinsic } = self {
            return !matches!(intrinsic.effect(), Effect::Pure | Effect::Hints);
        }
        matches!(
            self,
            Op::Load { .. }
                | Op::Store { .. }
                | Op::AtomicUpdate { .. }
                | Op::CompareExchange { .. }
                | Op::MemoryCopy { .. }
                | Op::MemoryFill { .. }
                | Op::VaStart
                | Op::Call { .. }
                | Op::Assembly { .. }
        )
    }

    /// The flags that mean something for the operation, whatever its types.
    fn possible_flags(self) -> Flags {
        use BinaryOp::{AShr, Add, LShr, Mul, Or, SDiv, Shl, Sub, UDiv};
        let wraps = Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP;
        match self {
            Op::Binary { op: Add } | Op::Advance => wraps | Flags::IN_BOUNDS,
            Op::Binary { op: Sub | Mul | Shl } | Op::Truncate => wraps,
            Op::Binary { op: SDiv | UDiv | LShr | AShr } => Flags::EXACT,
            Op::Binary { op: Or } => Flags::DISJOINT,
            Op::ZeroExtend | Op::IntToFloat { signed: false } => Flags::NOT_NEGATIVE,
            Op::Compare { .. } => Flags::SAME_SIGN,
            Op::FloatCompare { .. } => Flags::FAST_MATH,
            Op::Load { .. } => Flags::INVARIANT,
            _ => Flags::empty(),
        }
    }

    /// Whether it also takes vectors, all with as many lanes, and computes each lane of its result
    /// from that lane of its arguments. The truth value of a `select` may stay a scalar.
    pub fn is_lanewise(self) -> bool {
        matches!(
            self,
            Op::Binary { .. }
                | Op::Advance
                | Op::MultiplyHigh { .. }
                | Op::RotateLeft
                | Op::Bits { .. }
                | Op::Compare { .. }
                | Op::Select
                | Op::ZeroExtend
                | Op::SignExtend
                | Op::SignExtendLow { .. }
                | Op::Truncate
                | Op::FloatBinary { .. }
                | Op::FloatUnary { .. }
                | Op::MultiplyAdd
                | Op::FloatCompare { .. }
                | Op::FloatConvert
                | Op::FloatToInt { .. }
                | Op::IntToFloat { .. }
                | Op::Lanes { .. }
                | Op::Absolute
                | Op::SaturateToInt { .. }
        )
    }
}

impl super::Inst {
    /// The flags that it can have.
    pub fn possible_flags(&self, values: &Values) -> Flags {
        let is_float = self.result_values().any(|result| values.ty(result).lane().is_float());
        self.op.possible_flags() | if is_float { Flags::FAST_MATH } else { Flags::empty() }
    }
}

impl Opcode for Op {
    const JUMP: Op = Op::Jump;

    #[inline]
    fn is_terminator(self) -> bool {
        self.unwind_edge().is_some()
            || matches!(
                self,
                Op::Jump | Op::Branch | Op::Switch | Op::Table | Op::Return | Op::Unreachable
            )
    }

    fn unwind_edge(self) -> Option<usize> {
        match self {
            Op::Call { kind: CallKind::Invoke, .. } | Op::Assembly { invoke: true, .. } => Some(1),
            Op::Throw { .. } | Op::Rethrow => Some(0),
            _ => None,
        }
    }

    fn is_pad(self) -> bool {
        matches!(self, Op::LandingPad { .. } | Op::Catch)
    }

    #[inline]
    fn side_effect(self) -> SideEffect {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        match self {
            Op::Binary { op: SDiv | UDiv | SRem | URem } => SideEffect::MayTrap,
            Op::Binary { .. }
            | Op::Advance
            | Op::MultiplyHigh { .. }
            | Op::RotateLeft
            | Op::Bits { .. }
            | Op::Compare { .. }
            | Op::Select
            | Op::ZeroExtend
            | Op::SignExtend
            | Op::SignExtendLow { .. }
            | Op::Truncate
            | Op::Bitcast
            | Op::FloatBinary { .. }
            | Op::FloatUnary { .. }
            | Op::MultiplyAdd
            | Op::FloatCompare { .. }
            | Op::FloatConvert
            | Op::FloatToInt { .. }
            | Op::IntToFloat { .. }
            | Op::Splat
            | Op::Build
            | Op::Extract
            | Op::Insert
            | Op::Shuffle
            | Op::Reduce { .. }
            | Op::Lanes { .. }
            | Op::Absolute
            | Op::SaturateToInt { .. }
            | Op::Shift { .. }
            | Op::Widen { .. }
            | Op::Narrow { .. }
            | Op::Bitmask
            | Op::ThreadLocalAddress { .. }
            | Op::Payload { .. }
            | Op::ExceptionTable
            | Op::NullReference
            | Op::IsNull
            | Op::IsConstant
            | Op::ObjectSize { .. }
            | Op::FrameAddress
            | Op::StripSignature
            | Op::ThreadPointer
            | Op::ReturnAddress => SideEffect::None,
            Op::Load { ordering: Ordering::Plain, .. } | Op::StackSave | Op::MemorySize => {
                SideEffect::Reads
            }
            Op::Intrinsic { intrinsic } => intrinsic.side_effect(),
            _ => SideEffect::Writes,
        }
    }

    fn literal_type(self, index: usize) -> LiteralType {
        match (self, index) {
            (Op::Select | Op::AtomicUpdate { .. } | Op::CompareExchange { .. }, 1..) => {
                LiteralType::Result
            }
            (Op::Select | Op::Branch, _) => LiteralType::Exactly(Type::I1),
            (Op::Store { memory, .. }, 1) => LiteralType::Exactly(memory),
            (Op::MemoryFill { .. }, 1) => LiteralType::Exactly(Type::I8),
            (Op::Call { signature, .. }, 1..) => LiteralType::Parameter(signature, index - 1),
            (Op::Call { .. } | Op::ObjectSize { .. }, 0) => LiteralType::Pointer,
            (Op::Intrinsic { intrinsic }, _) => {
                intrinsic.args().nth(index).map_or(LiteralType::Peer, LiteralType::Exactly)
            }
            (Op::Return, _) => LiteralType::Returned,
            (Op::Splat | Op::Build, _) | (Op::Insert, 1) => LiteralType::ResultLane,
            (Op::Insert | Op::Reduce { .. } | Op::Shift { .. } | Op::Pin, 0) => LiteralType::Result,
            (Op::SignalNan, _) => LiteralType::Peer,
            (Op::Extract | Op::Shift { .. }, 1) | (Op::Insert | Op::Shuffle, 2) => {
                LiteralType::Exactly(Type::I32)
            }
            _ if self.side_effect() >= SideEffect::Reads && !self.is_terminator() => {
                LiteralType::Pointer
            }
            _ => LiteralType::Peer,
        }
    }
}
