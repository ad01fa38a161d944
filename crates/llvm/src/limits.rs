//! Bounds that keep a small file from taking much stack, time or memory.
//!
//! `docs/input.md` lists them.

/// The size of the input, so that an offset fits 32 bits.
pub const FILE_BYTES: usize = u32::MAX as usize;

/// How deeply the text may nest types, constants or metadata.
pub const NESTING: u32 = 200;

/// The width of an integer.
pub const INTEGER_BITS: u64 = 8192;

/// The parts of a constant that is an expression or an operand, counting shared parts each time.
pub const CONSTANT_PARTS: u32 = 1 << 16;

/// The attributes of one function, call or parameter.
pub const ATTRIBUTES: usize = 1024;

/// The lanes of a vector, and the scalars of an aggregate that is used as a value.
pub const SCALARS: u64 = 4096;

/// The width of an integer that is a lane of a vector.
pub const LANE_BITS: u16 = 2048;

/// The size of a type, so that it can be counted in bits.
pub const TYPE_BYTES: u64 = 1 << 60;

/// The size of a global variable.
pub const DATA_BYTES: u64 = u32::MAX as u64;

/// How many more bytes the initialisers of a module may fill than its text has. Zeros at the end of
/// a variable take no memory and do not count.
pub const EXPANDED_DATA_BYTES: u64 = 128 << 20;

/// The macros of all units, counting a shared one each time, and 32 bytes for each besides its text.
pub const MACRO_BYTES: usize = 128 << 20;

/// The size of a function's fixed stack objects, and of an argument that is passed by value.
pub const FRAME_BYTES: u64 = 1 << 30;

/// How far the numbers of metadata nodes may exceed an eighth of the file's size.
pub const SPARE_METADATA_NUMBERS: usize = 1 << 21;

/// The operands that an abbreviation in bitcode may give each record without reading a bit.
pub const LITERAL_OPERANDS: usize = 32;

/// Bitcode writes a name or a list of parameters once, however often it is used. The copies may
/// together be this many times the file's size, and this many bytes more.
pub const EXPANSION: usize = 16;
pub const SPARE_EXPANDED_BYTES: usize = 128 << 20;
