//! What sort of place a DWARF expression names, and for how much of a variable.

use gimli::{Encoding, Operation};
use varloc_binary::{Result, Slice};

/// A location of a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Expression<'a> {
    /// `DW_AT_const_value`, if it is an integer.
    Constant(Option<i128>),
    Operations(Slice<'a>, Encoding),
}

/// The sorts of location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// A register, or a wasm local or global.
    Register,
    OperandStack,
    Memory,
    Constant,
    Computed,
    /// Known only if the caller's frame has what it passed.
    EntryValue,
    /// Some pieces are missing.
    Partial,
}

/// How much an expression describes.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// That of its first piece; none if it describes nothing.
    pub kind: Option<Kind>,
    /// The bits in its pieces that have a location, and in all of them. Both are 0 with no pieces.
    pub known_bits: u64,
    pub listed_bits: u64,
}

impl<'a> Expression<'a> {
    pub fn operations(self) -> Result<Vec<Operation<Slice<'a>>>> {
        let Expression::Operations(bytes, encoding) = self else { return Ok(Vec::new()) };
        let (mut reader, mut operations) = (gimli::Expression(bytes).operations(encoding), vec![]);
        while let Some(operation) = reader.next()? {
            operations.push(operation);
        }
        Ok(operations)
    }

    pub(super) fn summary(self) -> Summary {
        let whole = |kind| Summary { kind: Some(kind), known_bits: 0, listed_bits: 0 };
        let operations = match self.operations() {
            Ok(_) if matches!(self, Expression::Constant(_)) => return whole(Kind::Constant),
            Ok(operations) => operations,
            // It may be some vendor's own, which their debugger reads.
            Err(_) => return whole(Kind::Computed),
        };
        let mut summary = Summary { kind: None, known_bits: 0, listed_bits: 0 };
        for piece in operations.split_inclusive(|op| matches!(op, Operation::Piece { .. })) {
            let (source, bits) = match piece {
                [source @ .., Operation::Piece { size_in_bits, .. }] => (source, *size_in_bits),
                _ => (piece, 0),
            };
            summary.listed_bits = summary.listed_bits.saturating_add(bits);
            if !source.is_empty() {
                summary.known_bits = summary.known_bits.saturating_add(bits);
                summary.kind.get_or_insert_with(|| kind_of(source));
            }
        }
        summary
    }
}

fn kind_of(operations: &[Operation<Slice<'_>>]) -> Kind {
    use Operation::*;
    if operations.iter().any(|op| matches!(op, EntryValue { .. } | ParameterRef { .. })) {
        return Kind::EntryValue;
    }
    match operations {
        [Register { .. }] | [Register { .. }, Uninitialized] => Kind::Register,
        [WasmLocal { .. } | WasmGlobal { .. }, StackValue] => Kind::Register,
        [WasmStack { .. }, StackValue] => Kind::OperandStack,
        [UnsignedConstant { .. } | SignedConstant { .. }, StackValue] => Kind::Constant,
        [Address { .. } | AddressIndex { .. }, StackValue] | [ImplicitValue { .. }] => {
            Kind::Constant
        }
        [.., StackValue | ImplicitPointer { .. }] => Kind::Computed,
        _ => Kind::Memory,
    }
}
