//! Lays out the initialiser of a variable as bytes and relocations.

use varloc_mir::generic::BinaryOp;
use varloc_mir::ir::{Data, DataRelocation, Symbol, Type};

use crate::error::{Fault, Result};
use crate::syntax::constant::{Computation, Constant};
use crate::syntax::types::{Ty, Types};

pub struct Initialiser<'w, 'a> {
    pub data: &'w mut Data,
    pub symbol: Symbol,
    pub types: &'w Types<'a>,
    /// The most bytes that may be filled.
    pub allowance: u64,
    /// Where the initialiser is in the text.
    pub offset: usize,
}

impl Initialiser<'_, '_> {
    /// Puts `constant` at `at` bytes into the data.
    pub fn write(&mut self, constant: &Constant, ty: Ty, at: u64) -> Result<()> {
        match (constant, ty) {
            (Constant::Zero | Constant::Undefined, _) => Ok(()),
            (Constant::Bytes(bytes), _) => {
                self.bytes(at, bytes.len()).map(|room| room.copy_from_slice(bytes))
            }
            (Constant::Bits(limbs), _) => {
                self.bits(limbs, ty.lane().map_or(16, |scalar| scalar.ty.bits()), at * 8)
            }
            (Constant::Splat(each), Ty::Vector(lane, lanes)) => {
                (0..lanes.into()).try_for_each(|index| self.lane(each, lane.ty, at, index))
            }
            (Constant::Parts(parts), Ty::Vector(lane, _)) => {
                (0..).zip(parts).try_for_each(|(index, part)| self.lane(part, lane.ty, at, index))
            }
            (Constant::Parts(parts), _) => (0..).zip(parts).try_for_each(|(index, constant)| {
                let part = self.types.part(ty, index).expect("constants match their types");
                self.write(constant, part.ty, at + part.offset)
            }),
            _ => self.address(constant, ty, at),
        }
    }

    /// Lanes are packed, even if they are not whole bytes.
    fn lane(&mut self, constant: &Constant, ty: Type, vector: u64, index: u64) -> Result<()> {
        let bit = vector * 8 + index * u64::from(ty.bits());
        match constant {
            Constant::Bits(limbs) => self.bits(limbs, ty.bits(), bit),
            _ => self.write(constant, ty.into(), bit / 8),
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
            return Err(Fault::limit(self.offset, "initialisers that hold over 128 MiB of zeros"));
        }
        let (start, bytes) = (at as usize, &mut self.data.bytes);
        bytes.resize(bytes.len().max(start + length), 0);
        Ok(&mut bytes[start..start + length])
    }

    fn address(&mut self, constant: &Constant, ty: Ty, at: u64) -> Result<()> {
        let width = ty.lane().map(|scalar| scalar.ty);
        let relocation = match *constant {
            Constant::Address { symbol, offset } => {
                Some(DataRelocation { offset: at, symbol, addend: offset, is_relative: false })
            }
            _ => self.distance(constant, at).filter(|_| width == Some(Type::I32)),
        };
        self.data.relocations.push(relocation.ok_or_else(|| {
            Fault::unsupported(self.offset, "an initialiser that no relocation can compute")
        })?);
        self.bytes(at, width.map_or(0, Type::bytes) as usize).map(drop)
    }

    /// Recognises the distance to a symbol from somewhere in this data, as in a relative table.
    fn distance(&self, constant: &Constant, at: u64) -> Option<DataRelocation> {
        let Constant::Computed(computation) = constant else { return None };
        match &**computation {
            Computation::Resize { from: Type::I64, operand, .. } => self.distance(operand, at),
            &Computation::Binary(
                BinaryOp::Sub,
                [
                    Constant::Address { symbol, offset },
                    Constant::Address { symbol: own, offset: base },
                ],
            ) if own == self.symbol => {
                let addend = offset.wrapping_sub(base).wrapping_add_unsigned(at);
                Some(DataRelocation { offset: at, symbol, addend, is_relative: true })
            }
            _ => None,
        }
    }
}
