//! The arrangements of lanes in a register.

use crate::ir::{Keyword, Type};

keywords! {
    /// The lanes of a vector instruction, or the width of a scalar one.
    pub enum Shape {
        V8B = "8b",
        V16B = "16b",
        V4H = "4h",
        V8H = "8h",
        V2S = "2s",
        V4S = "4s",
        V1D = "1d",
        V2D = "2d",
        B = "b",
        H = "h",
        S = "s",
        D = "d",
    }
}

impl Shape {
    /// The shape of a scalar, or of a vector of 64 or 128 bits. A single lane counts as a scalar.
    pub fn of(ty: Type) -> Shape {
        match ty.lanes() {
            1 => Shape::scalar(ty.bits()),
            _ => Shape::vector(ty.lane_bits(), ty.bits()),
        }
    }

    pub fn scalar(bits: u32) -> Shape {
        Shape::ALL[Shape::B as usize + bits.ilog2() as usize - 3]
    }

    pub fn vector(lane_bits: u32, bits: u32) -> Shape {
        Shape::ALL[2 * (lane_bits.ilog2() as usize - 3) + usize::from(bits > 64)]
    }

    pub fn is_scalar(self) -> bool {
        self as u32 >= Shape::B as u32
    }

    /// Whether it fills all 128 bits: the encoding's `Q`.
    pub fn is_full(self) -> bool {
        !self.is_scalar() && self as u32 % 2 == 1
    }

    /// The logarithm of a lane's bytes: the encoding's `size`.
    pub fn size(self) -> u32 {
        if self.is_scalar() { self as u32 - Shape::B as u32 } else { self as u32 / 2 }
    }

    pub fn lane_bits(self) -> u32 {
        8 << self.size()
    }

    /// The same lanes in 128 bits.
    pub fn full(self) -> Shape {
        Shape::vector(self.lane_bits(), 128)
    }
}

bitflags::bitflags! {
    /// A set of shapes.
    #[derive(Clone, Copy)]
    pub struct Shapes: u16 {
        const V8B = 1 << Shape::V8B as u16;
        const V16B = 1 << Shape::V16B as u16;
        const V4H = 1 << Shape::V4H as u16;
        const V8H = 1 << Shape::V8H as u16;
        const V2S = 1 << Shape::V2S as u16;
        const V4S = 1 << Shape::V4S as u16;
        const V1D = 1 << Shape::V1D as u16;
        const V2D = 1 << Shape::V2D as u16;
        const B = 1 << Shape::B as u16;
        const H = 1 << Shape::H as u16;
        const S = 1 << Shape::S as u16;
        const D = 1 << Shape::D as u16;

        const BYTES = Self::V8B.bits() | Self::V16B.bits();
        const HS = Self::V4H.bits() | Self::V8H.bits() | Self::V2S.bits() | Self::V4S.bits();
        const BHS = Self::BYTES.bits() | Self::HS.bits();
        const VECTORS = Self::BHS.bits() | Self::V2D.bits();
        const FLOATS = Self::HS.bits() | Self::V2D.bits();
        /// Those with four lanes or more.
        const ACROSS = Self::BHS.bits() & !Self::V2S.bits();
        const FLOAT_SCALARS = Self::H.bits() | Self::S.bits() | Self::D.bits();
        const SCALARS = Self::B.bits() | Self::FLOAT_SCALARS.bits();
    }
}

impl Shapes {
    pub fn has(self, shape: Shape) -> bool {
        self.bits() & 1 << shape as u16 != 0
    }
}
