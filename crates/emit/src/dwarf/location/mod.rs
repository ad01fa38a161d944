//! Turns locations into DWARF expressions that every consumer reads alike.
//!
//! [`term`] makes a tree of a source expression, [`arithmetic`] computes a tree on DWARF's stack,
//! and this module chooses the kind of description and joins pieces. Each step gives None where it
//! knows no safe form, and the variable is then unavailable.

mod arithmetic;
mod term;
mod thread_local;

use std::ops::Range;

use gimli::constants::*;
use varloc_history::{Fragment, Piece};
use varloc_source::{TypeId, Yield};
use varloc_target::Format;

use self::term::{Kind, Term};
pub(crate) use self::thread_local::ELF_HEADER;
use super::layout::Layout;
use super::variants;
use crate::buffer::{Anchor, Buffer, Mark};
use crate::{Debugger, FrameBase, LinkerGlobal, Location, Options, Origin, ValueType};

/// The most bytes in a value that is not in memory.
const MAX_VALUE_SIZE: u64 = 16;

/// AArch64's DWARF registers: x0 to x30 and sp, and then v0 to v31.
const GENERAL_REGISTERS: Range<u16> = 0..32;
const VECTOR_REGISTERS: Range<u16> = 64..96;

/// The kinds of `DW_OP_WASM_location`.
const WASM_LOCAL: u8 = 0;
const WASM_STACK: u8 = 2;
const WASM_RELOCATED_GLOBAL: u8 = 3;

/// Appends one expression to a buffer.
pub(crate) struct Lowering<'a> {
    options: &'a Options,
    has_frame_base: bool,
    out: &'a mut Buffer,
    /// Whether the value being computed needs more than 32 bits anywhere.
    is_wide: bool,
    has_pieces: bool,
    /// Where the expression's symbols are.
    pub(crate) storage: Storage,
}

/// What a symbol's value in DWARF is counted from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Storage {
    /// Nothing: it is an address.
    #[default]
    Fixed,
    /// ELF's thread-local storage.
    ElfThread,
    /// The value of a WebAssembly global.
    Beyond(LinkerGlobal),
}

impl Storage {
    /// That of data which threads share.
    pub(crate) fn of_data(options: &Options) -> Self {
        match options.format() {
            Format::Wasm if options.is_position_independent => {
                Storage::Beyond(LinkerGlobal::MemoryBase)
            }
            _ => Storage::Fixed,
        }
    }
}

/// The bits of a variable whose only piece is a constant.
pub(crate) fn constant(pieces: &[Piece<Location>]) -> Option<u128> {
    let [Piece { fragment: None, location }] = pieces else { return None };
    Term::new(location)?.constant().filter(|_| location.expression.yields() == Yield::Value)
}

/// Whether a variable is one object in memory.
pub(crate) fn is_in_memory(pieces: &[Piece<Location>]) -> bool {
    matches!(pieces, [Piece { fragment: None, location }] if location.expression.yields() == Yield::Address)
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(options: &'a Options, has_frame_base: bool, out: &'a mut Buffer) -> Self {
        Lowering {
            options,
            has_frame_base,
            out,
            is_wide: false,
            has_pieces: false,
            storage: Storage::of_data(options),
        }
    }

    /// Describes a variable of type `ty` by its known pieces. On failure, nothing is appended.
    pub(crate) fn variable(
        &mut self,
        layout: Layout<'_>,
        ty: Option<TypeId>,
        pieces: &[Piece<Location>],
    ) -> Option<()> {
        let (start, size) = (self.out.mark(), layout.size(ty));
        let describe = |this: &mut Self| match pieces {
            [Piece { fragment, location }] if is_whole(*fragment, size) => {
                // lldb cuts a Rust enum's fields short if it gets the value as one number.
                let is_piece = location.expression.yields() == Yield::Value
                    && variants::may_hold_enum(layout.index, ty, |_| true);
                this.location(location, size, is_piece)
            }
            _ => this.composite(pieces, size?, |gap| layout.is_padding(ty, gap)),
        };
        self.attempt(|this| {
            describe(this)?;
            if this.misleads_wasmtime(start) {
                this.out.truncate(start);
                this.out.bytes.extend([DW_OP_const1u.0, DW_OP_fbreg.0, DW_OP_drop.0]);
                describe(this)?;
            }
            // DWARF 4 gives an expression's length 16 bits.
            (this.out.since(start).bytes.len() <= u16::MAX.into()).then_some(())
        })
    }

    /// wasmtime takes any expression with the byte of `DW_OP_plus_uconst`, and without that of
    /// `DW_OP_fbreg`, to start from the frame base. If it has pieces, which wasmtime cannot
    /// translate, the debugger then shows the start of the frame where it would give an error.
    fn misleads_wasmtime(&self, start: Mark) -> bool {
        let expression = self.out.since(start);
        let has = |op: DwOp| expression.bytes.contains(&op.0);
        (self.is_wasm() && self.has_frame_base && self.has_pieces)
            && (has(DW_OP_plus_uconst) || !expression.holes.is_empty())
            && !has(DW_OP_fbreg)
    }

    /// Leaves a value on the stack, as a call's argument needs. On failure, nothing is appended.
    pub(crate) fn argument(&mut self, location: &Location) -> Option<()> {
        let term = Term::new(location).filter(|_| location.expression.yields() == Yield::Value)?;
        let fits = term.bits <= 8 * u32::from(self.options.target.address_size());
        self.attempt(|this| fits.then(|| this.value(&term, term.bits))?)
    }

    pub(crate) fn frame_base(&mut self, base: FrameBase) {
        match base {
            FrameBase::Local(index) => self.wasm_place(WASM_LOCAL, index),
            FrameBase::StackPointer => self.wasm_global(Anchor::StackPointer),
            FrameBase::Register(number) => return self.register(number),
            FrameBase::Cfa => return self.op(DW_OP_call_frame_cfa),
        }
        self.op(DW_OP_stack_value);
    }

    /// Runs `write`, and takes back what it appended if it fails.
    fn attempt(&mut self, write: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let mark = self.out.mark();
        write(self).or_else(|| {
            self.out.truncate(mark);
            None
        })
    }

    /// Describes an object of `size` bytes piece by piece, up to its very end.
    fn composite(
        &mut self,
        pieces: &[Piece<Location>],
        size: u64,
        is_padding: impl Fn(Range<u64>) -> bool,
    ) -> Option<()> {
        let skip = |this: &mut Self, gap: Range<u64>| {
            if !gap.is_empty() {
                (this.options.debugger == Debugger::Gdb || is_padding(gap.clone())).then_some(())?;
                this.piece(gap.end - gap.start);
            }
            Some(())
        };
        let mut described = 0;
        for Piece { fragment, location } in pieces {
            // Neither a piece of odd bits nor one that cannot be written counts as known.
            let Some(bytes) = fragment.and_then(whole_bytes) else { continue };
            let end = bytes.end.min(size);
            if described <= bytes.start && bytes.start < end {
                let written = self.attempt(|this| {
                    skip(this, described..bytes.start)?;
                    this.location(location, Some(end - bytes.start), true)
                });
                described = written.map_or(described, |()| end);
            }
        }
        (described > 0).then_some(())?;
        skip(self, described..size)
    }

    /// Describes `size` bytes. A piece gets its `DW_OP_piece`, or several.
    fn location(&mut self, location: &Location, size: Option<u64>, is_piece: bool) -> Option<()> {
        let term = Term::new(location)?;
        let size = match location.expression.yields() {
            Yield::Address => {
                self.address(&term)?;
                size
            }
            Yield::Value => {
                let size = size.filter(|&size| size != 0).unwrap_or(term.bits.div_ceil(8).into());
                let term = term.without_zero_extension();
                if self.attempt(|this| this.in_place(&term, size)).is_none() {
                    return self.computed(&term, size, is_piece);
                }
                Some(size)
            }
        };
        if is_piece {
            self.piece(size?);
        }
        Some(())
    }

    /// Names the register, memory or slot whose first `size` bytes are the value, if one is.
    fn in_place(&mut self, term: &Term, size: u64) -> Option<()> {
        (u64::from(term.bits / 8) >= size).then_some(())?;
        match term.kind {
            Kind::Load(ref address) => return self.address(address),
            Kind::Leaf(Origin::Register(number)) => {
                let is_vector = VECTOR_REGISTERS.contains(&number);
                (size <= if is_vector { 16 } else { 8 }).then_some(())?;
                self.register(number);
                return Some(());
            }
            Kind::Leaf(Origin::Local(index, ty)) if size <= wasm_size(ty) => {
                self.wasm_place(WASM_LOCAL, index);
            }
            Kind::Leaf(Origin::Stack(depth, ty)) if size <= wasm_size(ty) => {
                self.wasm_place(WASM_STACK, depth);
            }
            _ => return None,
        }
        self.op(DW_OP_stack_value);
        Some(())
    }

    /// Computes a value of `size` bytes, in several pieces if DWARF's stack is too narrow for it.
    fn computed(&mut self, term: &Term, size: u64, is_piece: bool) -> Option<()> {
        (size <= MAX_VALUE_SIZE).then_some(())?;
        // A constant that one entry cannot hold is cut up. Anything else is followed by zeros.
        let word = u64::from(self.options.target.address_size());
        let large = term.constant().filter(|value| value >> (8 * word) != 0);
        let mut done = 0;
        while done < size {
            let step = (size - done).min(if large.is_some() { word } else { 8 });
            let bits = 8 * step as u32;
            match large {
                None if done == 0 => self.value(term, bits)?,
                _ => {
                    self.value(&Term::of_constant(large.unwrap_or(0) >> (8 * done), bits), bits)?
                }
            }
            self.op(DW_OP_stack_value);
            if is_piece || step < size {
                self.piece(step);
            }
            done += step;
        }
        Some(())
    }

    fn is_wasm(&self) -> bool {
        self.options.format() == Format::Wasm
    }

    fn op(&mut self, op: DwOp) {
        self.out.byte(op.0);
    }

    fn piece(&mut self, size: u64) {
        self.has_pieces = true;
        self.op(DW_OP_piece);
        self.out.uleb(size);
    }

    pub(crate) fn register(&mut self, number: u16) {
        if GENERAL_REGISTERS.contains(&number) {
            self.op(DwOp(DW_OP_reg0.0 + number as u8));
        } else {
            self.op(DW_OP_regx);
            self.out.uleb(number.into());
        }
    }

    fn wasm_place(&mut self, kind: u8, index: u32) {
        self.op(DW_OP_WASM_location);
        self.out.byte(kind);
        self.out.uleb(index.into());
    }

    fn wasm_global(&mut self, global: Anchor) {
        self.op(DW_OP_WASM_location);
        self.out.byte(WASM_RELOCATED_GLOBAL);
        self.out.hole(global, 0, 4);
    }
}

fn is_whole(fragment: Option<Fragment>, size: Option<u64>) -> bool {
    fragment.is_none_or(|Fragment { offset, size: bits }| {
        offset == 0 && size.is_some_and(|size| size <= u64::from(bits / 8))
    })
}

fn whole_bytes(Fragment { offset, size }: Fragment) -> Option<Range<u64>> {
    let start = u64::from(offset / 8);
    (offset % 8 == 0 && size % 8 == 0).then_some(start..start + u64::from(size / 8))
}

/// The bytes that a debugger can read from a value.
fn wasm_size(ty: ValueType) -> u64 {
    match ty {
        ValueType::I32 | ValueType::F32 => 4,
        ValueType::I64 | ValueType::F64 => 8,
        ValueType::V128 => 16,
        ValueType::ExnRef | ValueType::ExternRef | ValueType::FuncRef => 0,
    }
}
