//! The table of types.

use super::codes::{block, ty};
use super::outline::{Kept, Outline};
use super::stream::{Record, undefined};
use crate::error::{Fault, Pos, Result};
use crate::model::{Scalar, Shape, Ty, Types};

/// A module's types, by number.
pub struct TypeTable(Vec<Entry>);

enum Entry {
    Plain(Ty),
    Function(Signature),
    /// A type that the model cannot hold. It is an error only where it is used.
    Refused(Fault),
}

/// The type of a function, by the numbers of its parts.
pub struct Signature {
    pub result: u64,
    pub parameters: Box<[u64]>,
    pub is_variadic: bool,
}

impl TypeTable {
    pub fn read(outline: &Outline, types: &mut Types) -> Result<Self> {
        let mut records = Vec::new();
        outline.for_each_record(block::TYPES, |record| {
            if !matches!(record.code, ty::COUNT | ty::NAME) {
                records.push(Kept::new(&record));
            }
            Ok(())
        })?;
        // Only a named structure may be used before its record.
        let declare = |(number, kept): (u64, &Kept)| match kept.code {
            ty::NAMED_STRUCT | ty::OPAQUE => Entry::Plain(types.declare(kept.record().pos)),
            _ => Entry::Refused(undefined(kept.record().pos, "type", number)),
        };
        let mut table = TypeTable((0..).zip(&records).map(declare).collect());
        for (number, kept) in (0..).zip(&records) {
            let entry = table.entry(number, kept.record(), types);
            table.0[number as usize] = entry.unwrap_or_else(Entry::Refused);
        }
        types.complete().map(|()| table)
    }

    fn entry(&self, number: u64, mut record: Record, types: &mut Types) -> Result<Entry> {
        let pos = record.pos;
        let refused = |name| Err(Fault::unsupported(pos, format!("the type `{name}`")));
        Ok(Entry::Plain(match record.code {
            ty::VOID => Ty::Void,
            ty::LABEL => Ty::Label,
            ty::METADATA => Ty::Metadata,
            ty::TOKEN => Ty::Token,
            ty::BFLOAT => Ty::Scalar(Scalar::Bfloat),
            ty::HALF => Ty::Scalar(Scalar::Half),
            ty::FLOAT => Ty::Scalar(Scalar::Float),
            ty::DOUBLE => Ty::Scalar(Scalar::Double),
            ty::FP128 => Ty::Scalar(Scalar::Fp128),
            ty::INTEGER => Ty::integer(record.take()?, pos)?,
            ty::POINTER => Ty::pointer_into(record.take()?, pos)?,
            ty::TYPED_POINTER => {
                let [_pointee, space] = record.padded();
                Ty::pointer_into(space, pos)?
            }
            ty::VECTOR => match record.padded() {
                [lanes, lane, 0] => Ty::vector(self.get(lane, pos)?, lanes, pos)?,
                _ => return Err(Fault::unsupported(pos, "scalable vectors")),
            },
            ty::ARRAY => {
                let [count, element] = record.take_array()?;
                types.intern(Shape::Array { element: self.get(element, pos)?, count }, pos)
            }
            ty::LITERAL_STRUCT => types.intern(self.structure(record)?, pos),
            ty::NAMED_STRUCT => {
                let named = self.get(number, pos)?;
                types.define(named, self.structure(record)?);
                named
            }
            ty::OPAQUE => self.get(number, pos)?,
            ty::FUNCTION => {
                let [is_variadic, result] = record.take_array()?;
                let (parameters, is_variadic) = (record.operands.into(), is_variadic != 0);
                return Ok(Entry::Function(Signature { result, parameters, is_variadic }));
            }
            ty::X86_FP80 => return refused("x86_fp80"),
            ty::PPC_FP128 => return refused("ppc_fp128"),
            ty::X86_MMX => return refused("x86_mmx"),
            ty::X86_AMX => return refused("x86_amx"),
            ty::TARGET => return refused("target"),
            _ => return Err(record.unknown("type")),
        }))
    }

    fn structure(&self, mut record: Record) -> Result<Shape> {
        let is_packed = record.take()? != 0;
        let fields = record.operands.iter().map(|&field| self.get(field, record.pos));
        Ok(Shape::Struct { fields: fields.collect::<Result<_>>()?, is_packed })
    }

    #[inline(always)]
    pub fn get(&self, number: u64, pos: Pos) -> Result<Ty> {
        match self.find(number) {
            Some(&Entry::Plain(ty)) => Ok(ty),
            _ => Err(self.fault(number, pos)),
        }
    }

    #[inline]
    pub fn signature(&self, number: u64, pos: Pos) -> Result<&Signature> {
        match self.find(number) {
            Some(Entry::Function(signature)) => Ok(signature),
            _ => Err(self.fault(number, pos)),
        }
    }

    /// Whether a number names this type.
    #[inline]
    pub fn is(&self, number: u64, ty: Ty) -> bool {
        matches!(self.find(number), Some(&Entry::Plain(own)) if own == ty)
    }

    #[inline(always)]
    fn find(&self, number: u64) -> Option<&Entry> {
        self.0.get(usize::try_from(number).ok()?)
    }

    /// Why an entry is of no use to the caller.
    #[cold]
    fn fault(&self, number: u64, pos: Pos) -> Fault {
        match self.find(number) {
            Some(Entry::Refused(fault)) => fault.clone(),
            Some(Entry::Plain(_)) => Fault::malformed(pos, "expected the type of a function"),
            Some(Entry::Function(_)) => Fault::malformed(pos, "no value has a function's type"),
            None => undefined(pos, "type", number),
        }
    }
}

pub fn check_address_space(space: u64, pos: Pos) -> Result<()> {
    if space == 0 { Ok(()) } else { Err(Fault::unsupported(pos, "address spaces")) }
}
