//! Where a variable is, in terms of the machine.

use smallvec::{SmallVec, smallvec};
use varloc_source::Expression;

use crate::{Address, ValueType};

/// An expression, and the machine's values that it computes a variable from.
///
/// Where no DWARF for it is read right by every debugger, the variable is unavailable instead.
#[derive(Debug, PartialEq, Eq)]
pub struct Location {
    pub(crate) expression: Expression,
    pub(crate) operands: SmallVec<[Operand; 1]>,
}

// A derive would copy the operands one at a time.
impl Clone for Location {
    #[inline]
    fn clone(&self) -> Self {
        let operands = match self.operands[..] {
            [only] => SmallVec::from_buf([only]),
            ref all => SmallVec::from_slice(all),
        };
        Location { expression: self.expression.clone(), operands }
    }
}

impl Location {
    /// The variable is the result of `expression`, or in memory at that address.
    pub fn new(expression: Expression, operands: impl IntoIterator<Item = Operand>) -> Self {
        Location { expression, operands: operands.into_iter().collect() }
    }

    /// The variable's value is the low `bits` of `origin`.
    pub fn value(origin: Origin, bits: u32) -> Self {
        Location { expression: Expression::VALUE, operands: smallvec![Operand { origin, bits }] }
    }
}

/// An operand of a [`Location`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// Where it comes from.
    pub origin: Origin,
    /// Its width. Any bits above it in its place may be garbage.
    pub bits: u32,
}

/// Where an [`Operand`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A WebAssembly local of this type.
    Local(u32, ValueType),
    /// A slot of WebAssembly's operand stack, counted from the bottom of the function's.
    Stack(u32, ValueType),
    /// WebAssembly's global `__stack_pointer`.
    StackPointer,
    /// The register with this DWARF number.
    Register(u16),
    /// The content of memory at an offset from a base, such as a spill slot.
    Memory(Base, i64),
    /// The address at an offset from a base, such as that of a stack object.
    Address(Base, i64),
    /// These bits.
    Constant(u128),
    /// A symbol's address. It is described only where a linker is sure to resolve it: the function
    /// itself must refer to the symbol, or the symbol be retained. On AArch64, lldb can use it only
    /// as the address of memory to read.
    Symbol(Address),
    /// What the general register with this DWARF number held when the function was entered. A
    /// debugger finds it among the arguments of the caller's [`Call`](crate::Call).
    EntryValue(u16),
}

impl Origin {
    /// Whether it is a place of a machine with registers, or of one without. None if both have it.
    pub(crate) fn needs_registers(self) -> Option<bool> {
        match self {
            Origin::Local(..) | Origin::Stack(..) | Origin::StackPointer => Some(false),
            Origin::Register(_)
            | Origin::EntryValue(_)
            | Origin::Memory(Base::Register(_), _)
            | Origin::Address(Base::Register(_), _) => Some(true),
            Origin::Memory(Base::Frame, _)
            | Origin::Address(Base::Frame, _)
            | Origin::Constant(_)
            | Origin::Symbol(_) => None,
        }
    }
}

/// An address that memory is found from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Base {
    /// The function's [`FrameBase`](crate::FrameBase).
    Frame,
    /// The register with this DWARF number.
    Register(u16),
}
