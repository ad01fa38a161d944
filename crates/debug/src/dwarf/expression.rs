//! DWARF expressions, decoded once so that they are quick to run at every step.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use gimli::{DwOp, Operation, UnitOffset};
use varloc_binary::{Slice, Unit};

use super::arithmetic::Type;
use crate::machine::Place;

/// A real one names a register. This bounds how deeply they nest.
const MAX_ENTRY_VALUE_BYTES: usize = 32;

/// A DWARF expression or location description.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression(pub(super) Arc<[Op]>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Constant(i128),
    /// A wasm location, which pushes the place's content.
    Content(Place),
    RegisterOffset(u16, i64),
    FrameOffset(i64),
    CallFrameAddress,
    EntryValue(Expression),
    /// Loads this many bytes.
    Deref(u8),
    Pick(u8),
    /// Turns an offset among the thread's variables into an address.
    ThreadLocal,
    Drop,
    Swap,
    Rotate,
    PlusConstant(u64),
    Unary(DwOp),
    Binary(DwOp),
    Convert(Type),
    /// Goes on at the operation with this index.
    Jump {
        to: usize,
        conditional: bool,
    },
    Register(u16),
    StackValue,
    Implicit(Vec<u8>),
    /// Ends a piece of this many bytes.
    Piece(u64),
    /// An operation that lldb or gdb can't evaluate.
    Unsupported(DwOp),
}

impl Expression {
    pub(super) fn decode(unit: &Unit<'_>, bytes: Slice<'_>) -> Result<Self> {
        let source = gimli::Expression(bytes);
        let mut ops = Vec::new();
        let mut starts = Vec::new();
        let mut operations = source.operations(unit.raw().encoding());
        let mut start = 0;
        while let Some(operation) = operations.next()? {
            let end = operations.offset_from(&source);
            ops.push(decode_operation(unit, operation, DwOp(bytes[start]), end)?);
            starts.push(std::mem::replace(&mut start, end));
        }
        starts.push(start);
        // lldb cannot find a thread's variables on AArch64. This call stops it, and does nothing in gdb.
        if let [first @ Op::Unsupported(gimli::DW_OP_call2), .., Op::ThreadLocal] = &mut ops[..] {
            *first = Op::Jump { to: starts[1], conditional: false };
        }
        for op in &mut ops {
            if let Op::Jump { to, .. } = op {
                *to = starts.binary_search(to).ok().context("a DWARF branch goes astray")?;
            }
        }
        Ok(Expression(ops.into()))
    }

    /// Whether it reads anything but memory and wasm's globals.
    pub(super) fn needs_frame(&self) -> bool {
        use Op::{CallFrameAddress, Content, EntryValue, FrameOffset, Register, RegisterOffset};
        self.0.iter().any(|op| {
            matches!(
                op,
                Content(Place::Local(_) | Place::Operand(_))
                    | Register(_)
                    | RegisterOffset(..)
                    | EntryValue(_)
            ) || matches!(op, FrameOffset(_) | CallFrameAddress)
        })
    }

    /// The places of wasm's that it reads.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.0.iter().filter_map(|op| if let Op::Content(place) = op { Some(*place) } else { None })
    }

    /// Whether any of its object is a value that has no address.
    pub fn is_value(&self) -> bool {
        self.0.iter().any(|op| matches!(op, Op::StackValue | Op::Implicit(_) | Op::Register(_)))
    }

    /// The index of a wasm local, if that is all it says.
    pub fn local(&self) -> Option<u32> {
        let [Op::Content(Place::Local(index)), Op::StackValue] = self.0[..] else { return None };
        Some(index)
    }

    /// An offset from the frame base, if that is all it says.
    pub fn frame_offset(&self) -> Option<u64> {
        let [Op::FrameOffset(offset)] = self.0[..] else { return None };
        offset.try_into().ok()
    }

    /// An address, if that is all it says.
    pub fn address(&self) -> Option<u64> {
        let [Op::Constant(address)] = self.0[..] else { return None };
        address.try_into().ok()
    }

    /// The bytes of its object, if that is all it says.
    pub fn constant_bytes(&self) -> Option<&[u8]> {
        let [Op::Implicit(bytes)] = &self.0[..] else { return None };
        Some(bytes)
    }

    /// The equal of a `DW_AT_const_value`.
    pub(super) fn constant(bytes: &[u8]) -> Expression {
        Expression(Arc::new([Op::Implicit(bytes.to_vec())]))
    }
}

/// A jump's target is left as a byte offset.
fn decode_operation(
    unit: &Unit<'_>,
    operation: Operation<Slice<'_>>,
    code: DwOp,
    end: usize,
) -> Result<Op> {
    use Operation as O;
    const GENERIC: UnitOffset = UnitOffset(0);
    let jump =
        |by: i16, conditional| Op::Jump { to: end.wrapping_add_signed(by.into()), conditional };
    Ok(match operation {
        O::UnsignedConstant { value } | O::Address { address: value } => Op::Constant(value.into()),
        O::SignedConstant { value } => Op::Constant(value.into()),
        O::AddressIndex { index } => Op::Constant(unit.raw().address(index)?.into()),
        O::WasmLocal { index } => Op::Content(Place::Local(index)),
        O::WasmGlobal { index } => Op::Content(Place::Global(index)),
        O::WasmStack { index } => Op::Content(Place::Operand(index)),
        O::RegisterOffset { register, offset, base_type: GENERIC } => {
            Op::RegisterOffset(register.0, offset)
        }
        O::FrameOffset { offset } => Op::FrameOffset(offset),
        O::CallFrameCFA => Op::CallFrameAddress,
        O::EntryValue { expression } if expression.len() <= MAX_ENTRY_VALUE_BYTES => {
            Op::EntryValue(Expression::decode(unit, expression)?)
        }
        O::Deref { base_type: GENERIC, size, space: false } => Op::Deref(size),
        O::Pick { index } => Op::Pick(index),
        O::TLS => Op::ThreadLocal,
        O::Drop => Op::Drop,
        O::Swap => Op::Swap,
        O::Rot => Op::Rotate,
        O::PlusConstant { value } => Op::PlusConstant(value),
        O::Abs | O::Neg | O::Not => Op::Unary(code),
        O::Plus | O::Minus | O::Mul | O::Div | O::Mod | O::And | O::Or | O::Xor => Op::Binary(code),
        O::Shl | O::Shr | O::Shra | O::Eq | O::Ne | O::Lt | O::Le | O::Gt | O::Ge => {
            Op::Binary(code)
        }
        O::Convert { base_type: GENERIC } => {
            Op::Convert(Type::generic(u32::from(unit.raw().encoding().address_size) * 8))
        }
        O::Convert { base_type } => {
            integer_type(unit, base_type)?.map_or(Op::Unsupported(code), Op::Convert)
        }
        O::Bra { target } => jump(target, true),
        O::Skip { target } => jump(target, false),
        O::Nop => jump(0, false),
        O::Register { register } => Op::Register(register.0),
        O::StackValue => Op::StackValue,
        O::ImplicitValue { data } => Op::Implicit(data.to_vec()),
        // A jump back over an empty piece would never reach the object's end.
        O::Piece { size_in_bits: bits @ 8.., bit_offset: None } => Op::Piece(bits / 8),
        _ => Op::Unsupported(code),
    })
}

fn integer_type(unit: &Unit<'_>, offset: UnitOffset) -> Result<Option<Type>> {
    let entry = unit.raw().entry(offset)?;
    let number = |name| varloc_binary::number(&entry, name);
    let signed = match entry.attr_value(gimli::DW_AT_encoding) {
        Some(gimli::AttributeValue::Encoding(encoding)) => match encoding {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => true,
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean => false,
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    // Both debuggers go by the byte size when there is one.
    let bytes = number(gimli::DW_AT_byte_size).filter(|&bytes| bytes > 0);
    let width = bytes.map(|bytes| bytes.saturating_mul(8)).or(number(gimli::DW_AT_bit_size));
    let width = width.filter(|width| (1..=128).contains(width));
    Ok(width.map(|width| Type { width: width as u32, signed: Some(signed) }))
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, op) in self.0.iter().enumerate() {
            write!(f, "{}{op}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Op::Constant(value) => write!(f, "const {value}"),
            Op::Content(place) => write!(f, "{place}"),
            Op::RegisterOffset(number, offset) => {
                write!(f, "breg {}{offset:+}", Place::Register(*number))
            }
            Op::FrameOffset(offset) => write!(f, "fbreg {offset:+}"),
            Op::CallFrameAddress => f.write_str("call_frame_cfa"),
            Op::EntryValue(inner) => write!(f, "entry_value({inner})"),
            Op::Deref(size) => write!(f, "deref {size}"),
            Op::Pick(index) => write!(f, "pick {index}"),
            Op::ThreadLocal => f.write_str("form_tls_address"),
            Op::Drop => f.write_str("drop"),
            Op::Swap => f.write_str("swap"),
            Op::Rotate => f.write_str("rot"),
            Op::PlusConstant(value) => write!(f, "plus_uconst {value}"),
            Op::Unary(code) | Op::Binary(code) | Op::Unsupported(code) => {
                f.write_str(code.to_string().trim_start_matches("DW_OP_"))
            }
            Op::Convert(ty) => write!(f, "convert {ty}"),
            Op::Jump { to, conditional } => {
                write!(f, "{} to #{to}", if *conditional { "bra" } else { "skip" })
            }
            Op::Register(number) => write!(f, "reg {}", Place::Register(*number)),
            Op::StackValue => f.write_str("stack_value"),
            Op::Implicit(bytes) => {
                write!(f, "implicit_value {:#x}", crate::bits::from_bytes(bytes))
            }
            Op::Piece(size) => write!(f, "piece {size}"),
        }
    }
}
