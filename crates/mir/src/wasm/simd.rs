//! The instructions of SIMD128 that generic operations become. Those that only an intrinsic asks for
//! are in that one's table.

use crate::ir::Type;
use crate::text::{Field, Parsed, Parser, Printer};

/// The type of every vector after selection. Each instruction says which lanes it sees.
pub const V128: Type = Type::I64.times(2);

/// How an instruction may divide a vector into lanes.
const SHAPES: [Type; 6] = [
    Type::I8.times(16),
    Type::I16.times(8),
    Type::I32.times(4),
    Type::I64.times(2),
    Type::F32.times(4),
    Type::F64.times(2),
];

/// The opcode of `v128.load`, which is not in the table below.
const NONE: u8 = 0;

/// The operands of an instruction.
#[derive(Clone, Copy)]
enum Form {
    Unary,
    Binary,
    Ternary,
    /// A scalar, for a vector.
    Splat,
    /// A vector and an `i32`.
    Shift,
    /// A vector, for an `i32`.
    Test,
}

/// Each row has an operation's word, its form, and its opcode for each of the [`SHAPES`].
macro_rules! simd_operations {
    ($($variant:ident = $word:literal, $form:ident, $opcodes:expr;)*) => {
        keywords! {
            /// With a shape, it names an instruction. One that is signed or on floats, such as `lt`,
            /// has no suffix. The shape of a conversion is that of its result.
            pub enum SimdOp { $($variant = $word,)* }
        }

        const ROWS: &[(Form, [u8; SHAPES.len()])] = &[$((Form::$form, $opcodes)),*];
    };
}

simd_operations! {
    Splat = "splat", Splat, [0x0f, 0x10, 0x11, 0x12, 0x13, 0x14];
    Not = "not", Unary, [0x4d, 0x4d, 0x4d, 0x4d, 0x4d, 0x4d];
    And = "and", Binary, [0x4e, 0x4e, 0x4e, 0x4e, 0x4e, 0x4e];
    AndNot = "andnot", Binary, [0x4f, 0x4f, 0x4f, 0x4f, 0x4f, 0x4f];
    Or = "or", Binary, [0x50, 0x50, 0x50, 0x50, 0x50, 0x50];
    Xor = "xor", Binary, [0x51, 0x51, 0x51, 0x51, 0x51, 0x51];
    Bitselect = "bitselect", Ternary, [0x52, 0x52, 0x52, 0x52, 0x52, 0x52];
    Bitmask = "bitmask", Test, [0x64, 0x84, 0xa4, 0xc4, NONE, NONE];
    Eq = "eq", Binary, [0x23, 0x2d, 0x37, 0xd6, 0x41, 0x47];
    Ne = "ne", Binary, [0x24, 0x2e, 0x38, 0xd7, 0x42, 0x48];
    Lt = "lt", Binary, [0x25, 0x2f, 0x39, 0xd8, 0x43, 0x49];
    Gt = "gt", Binary, [0x27, 0x31, 0x3b, 0xd9, 0x44, 0x4a];
    Le = "le", Binary, [0x29, 0x33, 0x3d, 0xda, 0x45, 0x4b];
    Ge = "ge", Binary, [0x2b, 0x35, 0x3f, 0xdb, 0x46, 0x4c];
    LtU = "lt_u", Binary, [0x26, 0x30, 0x3a, NONE, NONE, NONE];
    GtU = "gt_u", Binary, [0x28, 0x32, 0x3c, NONE, NONE, NONE];
    LeU = "le_u", Binary, [0x2a, 0x34, 0x3e, NONE, NONE, NONE];
    GeU = "ge_u", Binary, [0x2c, 0x36, 0x40, NONE, NONE, NONE];
    Shl = "shl", Shift, [0x6b, 0x8b, 0xab, 0xcb, NONE, NONE];
    ShrS = "shr_s", Shift, [0x6c, 0x8c, 0xac, 0xcc, NONE, NONE];
    ShrU = "shr_u", Shift, [0x6d, 0x8d, 0xad, 0xcd, NONE, NONE];
    Abs = "abs", Unary, [0x60, 0x80, 0xa0, 0xc0, 0xe0, 0xec];
    Neg = "neg", Unary, [0x61, 0x81, 0xa1, 0xc1, 0xe1, 0xed];
    Popcnt = "popcnt", Unary, [0x62, NONE, NONE, NONE, NONE, NONE];
    Sqrt = "sqrt", Unary, [NONE, NONE, NONE, NONE, 0xe3, 0xef];
    Ceil = "ceil", Unary, [NONE, NONE, NONE, NONE, 0x67, 0x74];
    Floor = "floor", Unary, [NONE, NONE, NONE, NONE, 0x68, 0x75];
    Trunc = "trunc", Unary, [NONE, NONE, NONE, NONE, 0x69, 0x7a];
    Nearest = "nearest", Unary, [NONE, NONE, NONE, NONE, 0x6a, 0x94];
    Add = "add", Binary, [0x6e, 0x8e, 0xae, 0xce, 0xe4, 0xf0];
    Sub = "sub", Binary, [0x71, 0x91, 0xb1, 0xd1, 0xe5, 0xf1];
    Mul = "mul", Binary, [NONE, 0x95, 0xb5, 0xd5, 0xe6, 0xf2];
    Div = "div", Binary, [NONE, NONE, NONE, NONE, 0xe7, 0xf3];
    Min = "min", Binary, [0x76, 0x96, 0xb6, NONE, 0xe8, 0xf4];
    Max = "max", Binary, [0x78, 0x98, 0xb8, NONE, 0xe9, 0xf5];
    MinU = "min_u", Binary, [0x77, 0x97, 0xb7, NONE, NONE, NONE];
    MaxU = "max_u", Binary, [0x79, 0x99, 0xb9, NONE, NONE, NONE];
    Pmin = "pmin", Binary, [NONE, NONE, NONE, NONE, 0xea, 0xf6];
    Pmax = "pmax", Binary, [NONE, NONE, NONE, NONE, 0xeb, 0xf7];
    AddSatS = "add_sat_s", Binary, [0x6f, 0x8f, NONE, NONE, NONE, NONE];
    AddSatU = "add_sat_u", Binary, [0x70, 0x90, NONE, NONE, NONE, NONE];
    SubSatS = "sub_sat_s", Binary, [0x72, 0x92, NONE, NONE, NONE, NONE];
    SubSatU = "sub_sat_u", Binary, [0x73, 0x93, NONE, NONE, NONE, NONE];
    ExtendLowS = "extend_low_s", Unary, [NONE, 0x87, 0xa7, 0xc7, NONE, NONE];
    ExtendLowU = "extend_low_u", Unary, [NONE, 0x89, 0xa9, 0xc9, NONE, NONE];
    ExtendHighS = "extend_high_s", Unary, [NONE, 0x88, 0xa8, 0xc8, NONE, NONE];
    ExtendHighU = "extend_high_u", Unary, [NONE, 0x8a, 0xaa, 0xca, NONE, NONE];
    ExtmulLowS = "extmul_low_s", Binary, [NONE, 0x9c, 0xbc, 0xdc, NONE, NONE];
    ExtmulLowU = "extmul_low_u", Binary, [NONE, 0x9e, 0xbe, 0xde, NONE, NONE];
    ExtmulHighS = "extmul_high_s", Binary, [NONE, 0x9d, 0xbd, 0xdd, NONE, NONE];
    ExtmulHighU = "extmul_high_u", Binary, [NONE, 0x9f, 0xbf, 0xdf, NONE, NONE];
    ConvertS = "convert_s", Unary, [NONE, NONE, NONE, NONE, 0xfa, NONE];
    ConvertU = "convert_u", Unary, [NONE, NONE, NONE, NONE, 0xfb, NONE];
    ConvertLowS = "convert_low_s", Unary, [NONE, NONE, NONE, NONE, NONE, 0xfe];
    ConvertLowU = "convert_low_u", Unary, [NONE, NONE, NONE, NONE, NONE, 0xff];
    TruncSatS = "trunc_sat_s", Unary, [NONE, NONE, 0xf8, NONE, NONE, NONE];
    TruncSatU = "trunc_sat_u", Unary, [NONE, NONE, 0xf9, NONE, NONE, NONE];
    TruncSatSZero = "trunc_sat_s_zero", Unary, [NONE, NONE, 0xfc, NONE, NONE, NONE];
    TruncSatUZero = "trunc_sat_u_zero", Unary, [NONE, NONE, 0xfd, NONE, NONE, NONE];
    PromoteLow = "promote_low", Unary, [NONE, NONE, NONE, NONE, NONE, 0x5f];
    DemoteZero = "demote_zero", Unary, [NONE, NONE, NONE, NONE, 0x5e, NONE];
}

impl SimdOp {
    /// What follows the prefix of SIMD instructions, if wasm has this one.
    pub fn opcode(self, shape: Type) -> Option<u32> {
        let opcode = ROWS[self as usize].1[SHAPES.iter().position(|&it| it == shape)?];
        (opcode != NONE).then_some(opcode.into())
    }

    /// Whether it has these operands.
    pub fn fits(self, shape: Type, args: &[Type], result: Type) -> bool {
        let (wanted, given): (&[Type], Type) = match ROWS[self as usize].0 {
            Form::Unary => (&[V128], V128),
            Form::Binary => (&[V128; 2], V128),
            Form::Ternary => (&[V128; 3], V128),
            Form::Splat => (&[shape.lane().widened()], V128),
            Form::Shift => (&[V128, Type::I32], V128),
            Form::Test => (&[V128], Type::I32),
        };
        self.opcode(shape).is_some() && args == wanted && result == given
    }
}

/// The shape in which a legal vector is moved. Lanes of `f16` are moved as their bits.
pub fn shape_of(ty: Type) -> Type {
    if SHAPES.contains(&ty) { ty } else { ty.as_integers() }
}

/// Whether `lane` is one of a shape's.
pub fn has_lane(shape: Type, lane: u8) -> bool {
    SHAPES.contains(&shape) && usize::from(lane) < shape.lanes()
}

/// The type that a value has after selection.
pub fn selected(ty: Type) -> Type {
    if ty.is_vector() { V128 } else { ty }
}

/// The immediate of a constant or a shuffle. It is written as one number, with byte 0 lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub [u8; 16]);

impl From<u128> for Bytes {
    fn from(bits: u128) -> Self {
        Bytes(bits.to_le_bytes())
    }
}

impl Field for Bytes {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{:#034x}", u128::from_le_bytes(self.0));
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        u128::parse(input).map(Bytes::from)
    }
}
