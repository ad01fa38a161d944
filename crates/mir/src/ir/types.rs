//! The types of values. Pointers are integers, and an aggregate is several values.

use std::fmt;

use super::Architecture;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// An integer of 1 to [`Type::MAX_BITS`] bits. Legalising leaves only 32 and 64.
    Int(u16),
    /// Legalising leaves its bits in an `i32`.
    F16,
    F32,
    F64,
    F128,
    /// An exception that a wasm pad has caught. It can only be passed on, or asked for its payload.
    Exception,
    /// A reference of wasm's to an object of the host. No memory can hold it.
    ExternRef,
    /// The same for a function. A call may take it in place of an address.
    FuncRef,
    /// A fixed number of integers or floats of one type. `split-vectors` leaves those that fill a
    /// register.
    Vector(Vector),
}

// Every value and many operations hold a type.
const _: () = assert!(size_of::<Type>() == 4);

impl Type {
    pub const I1: Type = Type::Int(1);
    pub const I8: Type = Type::Int(8);
    pub const I16: Type = Type::Int(16);
    pub const I32: Type = Type::Int(32);
    pub const I64: Type = Type::Int(64);
    pub const I128: Type = Type::Int(128);

    /// The widest integer. Multiplication takes code that grows with the square of the width.
    pub const MAX_BITS: u32 = 8192;

    pub fn pointer(architecture: Architecture) -> Type {
        Type::int(8 * u32::from(architecture.address_size()))
    }

    /// The integer type of a width that is known to be within the limit.
    pub fn int(bits: u32) -> Type {
        Type::Int(bits as u16)
    }

    /// The vector of `lanes` scalars of this type, where both are known to be within the limits.
    pub const fn times(self, lanes: usize) -> Type {
        Type::Vector(Vector::new(self, lanes).expect("a vector within the limits"))
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Type::Vector(_))
    }

    /// The type of a vector's lanes. A scalar is its own only lane.
    #[inline]
    pub fn lane(self) -> Type {
        if let Type::Vector(vector) = self { vector.lane() } else { self }
    }

    /// The number of a vector's lanes, or 1 for a scalar.
    #[inline]
    pub fn lanes(self) -> usize {
        if let Type::Vector(vector) = self { vector.lanes() } else { 1 }
    }

    /// The scalar `lane` if this is a scalar, and otherwise a vector of as many of those.
    #[inline]
    pub fn with_lane(self, lane: Type) -> Type {
        if let Type::Vector(vector) = self { lane.times(vector.lanes()) } else { lane }
    }

    /// The type with integers in place of floats.
    pub fn as_integers(self) -> Type {
        self.with_lane(Type::int(self.lane_bits()))
    }

    /// The vector of these scalars that is `bits` wide.
    pub fn filling(self, bits: u32) -> Type {
        self.times((bits / self.bits()) as usize)
    }

    /// Whether it is a scalar that vector registers have as a lane.
    pub fn is_legal_lane(self) -> bool {
        let is_number = matches!(self, Type::Int(_)) || self.is_float();
        is_number && matches!(self.bits(), 8 | 16 | 32 | 64)
    }

    /// Whether it is a vector that fills a register, or the low half of one.
    pub fn is_legal_vector(self) -> bool {
        self.is_vector() && self.lane().is_legal_lane() && matches!(self.bits(), 64 | 128)
    }

    /// The width of a scalar, or of each lane of a vector.
    #[inline]
    pub fn lane_bits(self) -> u32 {
        self.lane().bits()
    }

    /// The whole width. A vector's lanes lie side by side with no padding, lane 0 lowest.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Type::Int(bits) => bits.into(),
            Type::F16 => 16,
            Type::F32 | Type::Exception | Type::ExternRef | Type::FuncRef => 32,
            Type::F64 => 64,
            Type::F128 => 128,
            Type::Vector(vector) => vector.bits(),
        }
    }

    /// The number of bytes that a store writes.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// A narrow integer as the `i32` or `i64` that holds it once it is legal. Others stay as they are.
    pub fn widened(self) -> Type {
        match self {
            Type::Int(..=32) | Type::F16 => Type::I32,
            Type::Int(..=64) => Type::I64,
            other => other,
        }
    }

    /// The number of bits below a float's exponent.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Type::Int(_) | Type::Exception | Type::ExternRef | Type::FuncRef | Type::Vector(_) => 0,
            Type::F16 => 10,
            Type::F32 => 23,
            Type::F64 => 52,
            Type::F128 => 112,
        }
    }

    /// Whether it is one of the references that a program can name.
    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(self, Type::ExternRef | Type::FuncRef)
    }

    /// Whether it is a scalar float.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::F128)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Exception => f.write_str("exnref"),
            Type::ExternRef => f.write_str("externref"),
            Type::FuncRef => f.write_str("funcref"),
            Type::Vector(vector) => write!(f, "{}x{}", vector.lane(), vector.lanes()),
            _ => write!(f, "{}{}", if self.is_float() { 'f' } else { 'i' }, self.bits()),
        }
    }
}

/// The shape of a vector, packed so that a [`Type`] stays small. The low 12 bits hold the index of
/// the last lane. The high 12 hold an integer lane's width, or a code above that for a float.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vector([u8; 3]);

impl Vector {
    pub const MAX_LANES: usize = 1 << 12;
    pub const MAX_LANE_BITS: u32 = 2048;

    const FLOATS: [Type; 4] = [Type::F16, Type::F32, Type::F64, Type::F128];
    const FIRST_FLOAT: usize = Self::MAX_LANE_BITS as usize + 1;

    /// None unless `lane` is an integer or a float, and both arguments are within the limits.
    pub const fn new(lane: Type, lanes: usize) -> Option<Vector> {
        let code = match lane {
            _ if lanes == 0 || lanes > Self::MAX_LANES => return None,
            Type::Int(bits) if bits as u32 <= Self::MAX_LANE_BITS => bits as usize,
            Type::F16 => Self::FIRST_FLOAT,
            Type::F32 => Self::FIRST_FLOAT + 1,
            Type::F64 => Self::FIRST_FLOAT + 2,
            Type::F128 => Self::FIRST_FLOAT + 3,
            _ => return None,
        };
        let [low, middle, high, ..] = (code * Self::MAX_LANES + lanes - 1).to_le_bytes();
        Some(Vector([low, middle, high]))
    }

    #[inline]
    pub fn lane(self) -> Type {
        let code = self.packed() / Self::MAX_LANES;
        code.checked_sub(Self::FIRST_FLOAT).map_or(Type::Int(code as u16), |at| Self::FLOATS[at])
    }

    #[inline]
    pub fn lanes(self) -> usize {
        self.packed() % Self::MAX_LANES + 1
    }

    #[cold]
    #[inline]
    fn bits(self) -> u32 {
        self.lane().bits() * self.lanes() as u32
    }

    fn packed(self) -> usize {
        let [low, middle, high] = self.0;
        u32::from_le_bytes([low, middle, high, 0]) as usize
    }
}

impl fmt::Debug for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Type::Vector(*self))
    }
}

/// A power of two that an address is a multiple of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align {
    log2: u8,
}

impl Align {
    pub const BYTE: Align = Align { log2: 0 };
    /// The stack pointer's, on both targets.
    pub const STACK: Align = Align { log2: 4 };

    /// None unless `bytes` is a power of two, of at most a gibibyte.
    pub fn new(bytes: u64) -> Option<Align> {
        (bytes.is_power_of_two() && bytes <= 1 << 30).then(|| Align { log2: bytes.ilog2() as u8 })
    }

    /// The natural alignment of a scalar, or of a vector up to that of the stack.
    pub fn of(ty: Type) -> Align {
        Align { log2: ty.bytes().next_power_of_two().ilog2() as u8 }.min(Align::STACK)
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.log2
    }

    pub fn log2(self) -> u32 {
        self.log2.into()
    }

    /// What remains of this alignment `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Align {
        Align { log2: self.log2.min(offset.trailing_zeros() as u8) }
    }

    pub fn round_up(self, size: u64) -> u64 {
        size.next_multiple_of(self.bytes())
    }
}

/// The low `bits` bits of `value`; all of it for 64 or more.
#[inline]
pub fn low_bits(value: u64, bits: u32) -> u64 {
    value & !u64::MAX.checked_shl(bits).unwrap_or(0)
}

/// The low `bits` bits of `value`, read as a signed number.
#[inline]
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    let unused = 64u32.saturating_sub(bits);
    (value << unused) as i64 >> unused
}
