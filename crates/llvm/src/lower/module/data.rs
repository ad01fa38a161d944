//! Lays out the initialiser of a variable as bytes and relocations.

use varloc_mir::generic::BinaryOp;
use varloc_mir::ir::{Data, DataRelocation, RelocationKind, Symbol, Type};

use crate::error::{Fault, Pos, Result};
use crate::lower::fold::{Computation, Folded, Folder, numbers};
use crate::model::{Constant, ConstantId, Ty};

pub struct Initialiser<'w, 'a> {
    pub data: &'w mut Data,
    pub symbol: Symbol,
    pub folder: Folder<'w, 'a>,
    /// The most bytes that may be filled.
    pub allowance: u64,
    /// Whether it is a fuzzer's table of places in the code, which are shown and never jumped to.
    pub lists_code: bool,
    pub pos: Pos,
}

impl Initialiser<'_, '_> {
    /// Puts a constant at `at` bytes into the data.
    pub fn write(&mut self, id: ConstantId, at: u64) -> Result<()> {
        let Folder { constants, types, .. } = self.folder;
        match (constants.get(id), constants.ty(id)) {
            (Constant::Data(bytes), ty @ Ty::Aggregate(_)) => {
                self.array(bytes, types.scalar_count(ty) as usize, at)
            }
            (Constant::Parts(parts), ty @ Ty::Aggregate(_)) => {
                (0..).zip(parts).try_for_each(|(index, &id)| {
                    self.write(
                        id,
                        at + types.part(ty, index).expect("constants match their types").offset,
                    )
                })
            }
            // A block has only a number, which no symboliser could place.
            (&Constant::BlockAddress { function, .. }, ty)
                if self.lists_code
                    && let Some(symbol) = self.folder.addresses.symbol(function) =>
            {
                self.member(&Folded::Address { symbol, offset: 0 }, ty, at)
            }
            (_, ty) => self.member(&self.folder.fold(id, self.pos)?, ty, at),
        }
    }

    /// Like any other numbers, those that are wider than a byte fill no bytes with final zeros.
    fn array(&mut self, bytes: &[u8], count: usize, at: u64) -> Result<()> {
        if count == bytes.len() {
            return self.bytes(at, count).map(|room| room.copy_from_slice(bytes));
        }
        let bits = (bytes.len() / count * 8) as u32;
        let starts = (at * 8..).step_by(bits as usize);
        numbers(bytes, count)
            .zip(starts)
            .try_for_each(|(number, start)| self.bits(&[number], bits, start))
    }

    /// Puts a scalar or a vector.
    fn member(&mut self, constant: &Folded, ty: Ty, at: u64) -> Result<()> {
        // An aggregate that comes here is all zeros.
        let Some(lane) = self.folder.types.lane(ty) else { return Ok(()) };
        match constant {
            Folded::Splat(each) => {
                (0..ty.lanes() as u64).try_for_each(|index| self.lane(each, lane, at, index))
            }
            Folded::Parts(parts) => {
                (0..).zip(parts).try_for_each(|(index, part)| self.lane(part, lane, at, index))
            }
            _ => self.lane(constant, lane, at, 0),
        }
    }

    /// Lanes are packed, even if they are not whole bytes.
    fn lane(&mut self, constant: &Folded, ty: Type, vector: u64, index: u64) -> Result<()> {
        let bit = vector * 8 + index * u64::from(ty.bits());
        match constant {
            Folded::Zero | Folded::Undefined => Ok(()),
            Folded::Bits(limbs) => self.bits(limbs, ty.bits(), bit),
            _ => self.address(constant, ty, bit / 8),
        }
    }

    fn bits(&mut self, limbs: &[u64], count: u32, first_bit: u64) -> Result<()> {
        if limbs.iter().all(|&limb| limb == 0) {
            return Ok(());
        }
        let shift = (first_bit % 8) as u32;
        let room = self.bytes(first_bit / 8, (shift + count).div_ceil(8) as usize)?;
        let mut source = limbs.iter().flat_map(|limb| limb.to_le_bytes());
        let mut pending = 0u16;
        for byte in room {
            pending = pending >> 8 | u16::from(source.next().unwrap_or(0)) << shift;
            *byte |= pending as u8;
        }
        Ok(())
    }

    fn bytes(&mut self, at: u64, length: usize) -> Result<&mut [u8]> {
        if at + length as u64 > self.allowance {
            return Err(Fault::limit(self.pos, "initialisers that hold over 128 MiB of zeros"));
        }
        let (start, bytes) = (at as usize, &mut self.data.bytes);
        bytes.resize(bytes.len().max(start + length), 0);
        Ok(&mut bytes[start..start + length])
    }

    fn address(&mut self, constant: &Folded, ty: Type, at: u64) -> Result<()> {
        let relocation = match (constant, ty) {
            (&Folded::Address { symbol, offset }, _) => Some(DataRelocation {
                offset: at,
                symbol,
                addend: offset,
                kind: RelocationKind::Pointer,
            }),
            (_, Type::I32) => self.distance(constant, at, RelocationKind::Distance),
            (_, Type::I64) => self.distance(constant, at, RelocationKind::LongDistance),
            _ => None,
        };
        self.data.relocations.push(relocation.ok_or_else(|| {
            Fault::unsupported(self.pos, "an initialiser that no relocation can compute")
        })?);
        self.bytes(at, ty.bytes() as usize).map(drop)
    }

    /// Recognises the distance to a symbol from somewhere in this data, as in a relative table.
    fn distance(&self, constant: &Folded, at: u64, kind: RelocationKind) -> Option<DataRelocation> {
        let Folded::Computed(computation) = constant else { return None };
        match &**computation {
            Computation::Resize { from: Type::I64, operand, .. } => {
                self.distance(operand, at, kind)
            }
            &Computation::Binary(
                BinaryOp::Sub,
                [Folded::Address { symbol, offset }, Folded::Address { symbol: own, offset: base }],
            ) if own == self.symbol => {
                let addend = offset.wrapping_sub(base).wrapping_add_unsigned(at);
                Some(DataRelocation { offset: at, symbol, addend, kind })
            }
            _ => None,
        }
    }
}
