//! The Advanced SIMD instructions that work on registers alone, as one table.
//!
//! An instruction is a [`SimdOp`] with a [`Shape`]. Where its operands have lanes of two widths, the
//! shape is that of the narrower side. A shape of 128 bits then means the upper half:
//!
//! ```text
//! simd smull shape=4h    smull  v0.4s, v1.4h, v2.4h
//! simd smull shape=8h    smull2 v0.4s, v1.8h, v2.8h
//! ```

mod shape;
mod table;

pub use self::shape::Shape;
use self::shape::Shapes;
pub use self::table::SimdOp;

/// Which operands an instruction has, and how its shape is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Unary,
    Binary,
    FloatUnary,
    FloatBinary,
    /// From one precision to the next.
    FloatResize,
    FloatAcross,
    /// So many registers, whose lanes have one width only.
    Sizeless(u8),
    /// So many registers, with one shape only.
    Fixed(u8),
    /// A register, and an immediate amount.
    ShiftLeft,
    ShiftRight,
    /// A register, and one lane of another. For lanes of 16 bits that must be `v0` to `v15`.
    ByLane,
    FloatByLane,
    /// A register, and four bytes of another that count as one lane.
    ByWord,
    /// Two registers, and the immediate number of a byte.
    Extract,
    /// One lane of a register.
    FromLane,
    /// An integer register. If it goes to one lane, the immediate is that lane.
    FromGeneral,
    /// One lane of a register, which goes to the lane that the immediate names.
    BetweenLanes,
    /// One lane of a register, which goes to an integer register.
    ToGeneral,
    /// Two registers, and an immediate amount.
    Rotate,
    /// A register, and one lane of another.
    Sm3Round,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Written,
    /// It is also read, as the first argument.
    Tied,
    /// Its lower half is written. Or its upper half is, and then it is tied.
    Narrowed,
}

struct Row {
    bits: u32,
    layout: Layout,
    destination: Destination,
    shapes: Shapes,
}

impl SimdOp {
    fn row(self) -> &'static Row {
        &table::ROWS[self as usize]
    }

    pub fn bits(self) -> u32 {
        self.row().bits
    }

    pub fn layout(self) -> Layout {
        self.row().layout
    }

    pub fn has(self, shape: Shape) -> bool {
        self.row().shapes.has(shape)
    }

    /// Whether its result has lanes of half the width.
    pub fn narrows(self) -> bool {
        self.row().destination == Destination::Narrowed
    }

    /// Whether its result is in the register of its first argument.
    pub fn is_tied(self, shape: Shape) -> bool {
        self.row().destination == Destination::Tied || self.narrows() && shape.is_full()
    }

    /// How many arguments it has.
    pub fn arguments(self, shape: Shape) -> usize {
        let sources = match self.layout() {
            Layout::Sizeless(count) | Layout::Fixed(count) => count.into(),
            Layout::Binary
            | Layout::FloatBinary
            | Layout::ByLane
            | Layout::FloatByLane
            | Layout::ByWord
            | Layout::Extract
            | Layout::Rotate
            | Layout::Sm3Round => 2,
            _ => 1,
        };
        sources + usize::from(self.is_tied(shape))
    }
}
