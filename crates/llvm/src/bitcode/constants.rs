//! A block of constants: the module's, or those of one function.
//!
//! A constant may refer to a later one, but the model takes parts first. So those that have parts
//! wait until the end of the block, and are then added in the order that they need.

use cranelift_entity::EntityRef;

use super::attributes::range;
use super::codes::constant as code;
use super::operations;
use super::stream::{Reader, Record, narrow, signed, string, undefined};
use super::types::TypeTable;
use crate::error::{Fault, Pos, Result};
use crate::graph;
use crate::model::{
    BlockId, Constant, ConstantId, Expression, Flags, InlineAssembly, Limbs, Op, Operand, Scalar,
    Shape, Tables, Ty, Value,
};

/// What the number of a constant stands for. A faulty one is an error only where code or data uses it.
pub type Slot = Result<ConstantId>;

/// The constants that a block may refer to, and those that it adds.
pub struct Numbering<'n> {
    /// These are numbered from 0.
    pub inherited: &'n [Slot],
    /// The number of the first of `own`. A function's parameters lie before it.
    pub first: usize,
    pub own: Vec<Slot>,
}

impl Numbering<'_> {
    /// The number of the first value after these.
    #[inline]
    pub fn end(&self) -> usize {
        self.first + self.own.len()
    }

    #[inline(always)]
    pub fn get(&self, number: u64, pos: Pos) -> Result<ConstantId> {
        let index = narrow(number) as usize;
        match self.inherited.get(index).or_else(|| self.own.get(index.checked_sub(self.first)?)) {
            Some(&Ok(constant)) => Ok(constant),
            Some(Err(fault)) => Err(fault.clone()),
            None => Err(undefined(pos, "constant", number)),
        }
    }

    /// Adds the constants of a block.
    pub fn read(
        &mut self,
        mut block: Reader,
        types: &TypeTable,
        tables: &mut Tables,
    ) -> Result<()> {
        let (mut ty, mut waiting) = (Ok(Ty::I32), Vec::new());
        while let Some(mut record) = block.next_record()? {
            if record.code == code::SET_TYPE {
                ty = types.get(record.take()?, record.pos);
                continue;
            }
            let (index, pos) = (self.own.len(), record.pos);
            self.own.push(ty.clone().and_then(|ty| match leaf(&mut record, ty, tables)? {
                Some(constant) => Ok(constant),
                None => {
                    let (form, parts) = compound(record, ty, types)?;
                    waiting.push(Waiting { index, ty, form, parts, pos });
                    // Nothing reads this before it is replaced.
                    Ok(ConstantId::new(0))
                }
            }));
        }
        self.add_waiting(&waiting, tables)
    }

    fn add_waiting(&mut self, waiting: &[Waiting], tables: &mut Tables) -> Result<()> {
        let first = self.first as u64;
        let find = |number: &u64| {
            let index = usize::try_from(number.checked_sub(first)?).ok()?;
            waiting.binary_search_by_key(&index, |other| other.index).ok()
        };
        let order = graph::postorder(waiting.len(), |at| waiting[at].parts.iter().filter_map(find))
            .map_err(|at| Fault::malformed(waiting[at].pos, "a constant contains itself"))?;
        for constant in order.into_iter().map(|at| &waiting[at]) {
            self.own[constant.index] = self.build(constant, tables);
        }
        Ok(())
    }

    fn build(&self, waiting: &Waiting, tables: &mut Tables) -> Result<ConstantId> {
        let &Waiting { ty, form, pos, .. } = waiting;
        let parts = waiting.parts.iter().map(|&part| self.get(part, pos));
        let parts = parts.collect::<Result<Box<_>>>()?;
        let global = || match parts.first().map(|&part| tables.constants.get(part)) {
            Some(&Constant::Global(global)) => Ok(global),
            _ => Err(Fault::malformed(pos, "expected the address of a global")),
        };
        let constant = match form {
            Form::Aggregate => Constant::Parts(parts),
            Form::Global => Constant::Global(global()?),
            Form::BlockAddress(block) => Constant::BlockAddress { function: global()?, block },
            Form::Expression(op, flags) => {
                let operand = |&id| Operand::new(tables.constants.ty(id), Value::Constant(id), pos);
                let operands = parts.iter().map(operand).collect();
                Constant::Expression(Box::new(Expression { op, flags, operands }))
            }
        };
        tables.constants.add(&tables.types, ty, constant, pos)
    }
}

/// A constant whose parts may not have been read.
struct Waiting {
    /// Its place in [`Numbering::own`].
    index: usize,
    ty: Ty,
    form: Form,
    /// The numbers of its parts.
    parts: Vec<u64>,
    pos: Pos,
}

#[derive(Clone, Copy)]
enum Form {
    Aggregate,
    /// Another name for its one part.
    Global,
    BlockAddress(BlockId),
    Expression(Op, Flags),
}

/// Adds a constant that refers to no other. None if the record is of another kind.
#[inline]
fn leaf(record: &mut Record, ty: Ty, tables: &mut Tables) -> Result<Option<ConstantId>> {
    let (Tables { types, constants, .. }, pos) = (tables, record.pos);
    let constant = match (record.code, ty) {
        (code::INTEGER, Ty::Scalar(Scalar::Int(bits @ ..=64))) => {
            return Ok(Some(constants.add_integer(bits, signed(record.take()?) as u64)));
        }
        (code::INTEGER | code::WIDE_INTEGER | code::FLOAT, Ty::Vector(lane, _)) => {
            let lane = Ty::Scalar(lane);
            Constant::Splat(constants.add(types, lane, number(record, lane)?, pos)?)
        }
        (code::INTEGER | code::WIDE_INTEGER | code::FLOAT, _) => number(record, ty)?,
        (code::NULL, _) => Constant::Zero,
        (code::UNDEF, _) => Constant::Undef,
        (code::POISON, _) => Constant::Poison,
        (code::STRING, _) => Constant::Data(record.string().into()),
        (code::C_STRING, _) => {
            Constant::Data(record.operands.iter().map(|&byte| byte as u8).chain([0]).collect())
        }
        (code::DATA, _) => {
            let element = match types.shape(ty) {
                Some(&Shape::Array { element, .. }) => element,
                _ => ty.lane().map_or(ty, Ty::Scalar),
            };
            let bytes = bits_of(element).unwrap_or(0) as usize / 8;
            let elements = record.operands.iter().map(|element| element.to_le_bytes());
            Constant::Data(elements.flat_map(|it| it.into_iter().take(bytes)).collect())
        }
        (code::ASSEMBLY, _) => Constant::Assembly(Box::new(assembly(record)?)),
        _ => return Ok(None),
    };
    constants.add(types, ty, constant, pos).map(Some)
}

fn bits_of(ty: Ty) -> Option<u32> {
    match ty {
        Ty::Scalar(scalar) => scalar.bits(),
        _ => None,
    }
}

/// An integer or a float. A wide integer leaves out its upper words if they are zeros.
fn number(record: &Record, ty: Ty) -> Result<Constant<'static>> {
    let bits = bits_of(ty).ok_or_else(|| record.invalid("a type that is no number"))?;
    let (words, count) = (record.operands.iter().copied(), bits.div_ceil(64) as usize);
    let mut limbs: Limbs = match record.code {
        code::FLOAT => words.take(count).collect(),
        _ => words.take(count).map(|word| signed(word) as u64).collect(),
    };
    let is_negative =
        record.code == code::INTEGER && limbs.first().is_some_and(|low| low >> 63 == 1);
    limbs.resize(count, if is_negative { u64::MAX } else { 0 });
    limbs[count - 1] &= u64::MAX >> (63 - (bits - 1) % 64);
    Ok(Constant::Bits(limbs))
}

fn assembly(record: &mut Record) -> Result<InlineAssembly<'static>> {
    let [_signature, flags, length] = record.take_array()?;
    let template = string(record.take_many(length)?).into();
    let length = record.take()?;
    let constraints = String::from_utf8_lossy(&string(record.take_many(length)?)).into_owned();
    Ok(InlineAssembly {
        template,
        constraints,
        has_side_effects: flags & 1 != 0,
        may_unwind: flags & 8 != 0,
    })
}

/// The form of any other constant, and the numbers of its parts. A record gives the type of a part
/// where its own doesn't imply that, which is of no use here.
fn compound(mut record: Record, ty: Ty, types: &TypeTable) -> Result<(Form, Vec<u64>)> {
    let pos = record.pos;
    let flagged = |(op, flags), parts: &[u64]| (Form::Expression(op, flags), parts.to_vec());
    let plain = |op, parts: &[u64]| flagged((op, Flags::empty()), parts);
    Ok(match (record.code, record.operands) {
        (code::AGGREGATE, parts) => (Form::Aggregate, parts.to_vec()),
        (code::DSO_LOCAL_EQUIVALENT | code::NO_CFI, &[_, global]) => (Form::Global, vec![global]),
        (code::BLOCK_ADDRESS, &[_, function, block]) => {
            (Form::BlockAddress(operations::block_id(block)), vec![function])
        }
        (code::UNARY, &[opcode, value]) => flagged(operations::unary(opcode, 0, pos)?, &[value]),
        (code::BINARY, &[opcode, left, right, ref flags @ ..]) => {
            let flags = flags.first().copied().unwrap_or(0);
            flagged(operations::binary(ty, opcode, flags, pos)?, &[left, right])
        }
        (code::CAST, &[opcode, _, value]) => {
            plain(Op::Cast(operations::cast(opcode, 0, pos)?.0, ty), &[value])
        }
        (code::COMPARE, &[_, left, right, predicate]) => {
            flagged(operations::comparison(predicate, 0, pos)?, &[left, right])
        }
        (code::SELECT, parts) => plain(Op::Select, parts),
        (code::EXTRACT_ELEMENT, &[_, vector, _, index]) => {
            plain(Op::ExtractElement, &[vector, index])
        }
        (code::INSERT_ELEMENT, &[vector, lane, _, index]) => {
            plain(Op::InsertElement, &[vector, lane, index])
        }
        (code::SHUFFLE, parts) | (code::RESIZING_SHUFFLE, [_, parts @ ..]) => {
            plain(Op::ShuffleVector, parts)
        }
        (code::OLD_GEP | code::OLD_IN_BOUNDS_GEP | code::OLD_RANGED_GEP, _)
        | (code::GEP | code::RANGED_GEP, _) => {
            let source = types.get(record.take()?, pos)?;
            let flags = address_flags(&mut record)?;
            let parts = record.operands.iter().skip(1).step_by(2).copied().collect();
            (Form::Expression(Op::GetElementPtr { source }, flags), parts)
        }
        (code::PTRAUTH | code::DEACTIVATABLE_PTRAUTH, _) => {
            return Err(Fault::unsupported(pos, "the constant expression `ptrauth`"));
        }
        _ => return Err(record.unknown("constant")),
    })
}

/// Takes what lies between the source type of a `getelementptr` and its operands.
fn address_flags(record: &mut Record) -> Result<Flags> {
    let bits = match record.code {
        code::OLD_GEP => 0,
        code::OLD_IN_BOUNDS_GEP => 1,
        code::OLD_RANGED_GEP => record.take()? & 1,
        _ => record.take()?,
    };
    if record.code == code::RANGED_GEP {
        let width = record.take()?;
        range(record, width)?;
    }
    Ok(operations::addressing(bits))
}
