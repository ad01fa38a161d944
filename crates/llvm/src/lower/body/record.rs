//! Debug records.
//!
//! Nothing here makes an instruction, a slot or a block, so the code is the same without them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use varloc_mir::ir::{
    Assignment, Block, Description, Home, Immediate, Link, Record, RecordKind, Value,
};
use varloc_source::{Expression, Fragment, Instance, Operation, VariableId, Yield};

use super::Lowering;
use crate::error::Result;
use crate::lower::debug::Extent;
use crate::lower::debug::expression::{Setting, Written};
use crate::lower::fold::Folded;
use crate::model::metadata::Reference;
use crate::model::{self, LinkedStore, Operand, Ty};

/// Whether a record gives a variable's value or its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Value,
    Declare,
}

/// The operands of a record.
#[derive(Default)]
struct Location {
    /// One for each member; none where it is undefined or would need code.
    values: SmallVec<[Option<Value>; 2]>,
    /// The type of an operand that is a vector or an aggregate.
    compound: Option<Ty>,
}

/// What a record says about a variable.
struct Statement {
    location: Location,
    written: Written,
}

/// What a `#dbg_assign` says beyond a `#dbg_value`.
struct Store {
    id: Reference,
    /// An address, and the distance from it to where the whole variable would start.
    variable_start: Option<(Value, i64)>,
}

/// The records that came from one `#dbg_assign`. Its address may not be defined yet.
pub struct PendingLink {
    block: Block,
    records: Range<usize>,
    store: Store,
}

impl Lowering<'_, '_> {
    pub(super) fn record(&mut self, record: &model::Record) -> Result<()> {
        let inlined_at = record.site.and_then(|site| self.b.module.source.sites[site].inlined_at);
        let (form, variable, expression, is_list, store) = match record.kind {
            model::RecordKind::Label(id) => {
                self.add_record(RecordKind::Label(Instance { id, inlined_at }));
                return Ok(());
            }
            model::RecordKind::Declare { variable, expression, is_list } => {
                (Form::Declare, variable, expression, is_list, None)
            }
            model::RecordKind::Value { variable, expression, is_list, store } => {
                (Form::Value, variable, expression, is_list, store)
            }
        };
        let id = self.context.debug.variable(variable, record.pos.offset())?;
        let (operands, address) = self.body.location(record);
        let mut location = Location::default();
        operands.iter().try_for_each(|operand| self.debug_operand(operand, &mut location))?;
        if is_list && location.compound.take().is_some() {
            location.values = smallvec![None];
        }
        let written = Written::read(self.input.decoder.metadata(), expression)?;
        let store = store
            .zip(address)
            .map(|(store, address)| self.linked_store(store, address, written.fragment));
        let first = self.record_count();
        self.describe(form, &Statement { location, written }, Instance { id, inlined_at });
        if record.is_dangling {
            self.empty_records_from(first);
        }
        if let Some(store) = store {
            let records = first as usize..self.record_count() as usize;
            self.links.push(PendingLink { block: self.b.block, records, store: store? });
        }
        Ok(())
    }

    /// Links the records to their stores, once every value is defined.
    pub(super) fn add_links(&mut self) {
        let values = &self.b.function.values;
        for PendingLink { block, records, store } in &self.links {
            let home = store.variable_start.map_or(Home::Unknown, |(address, distance)| {
                let Some(Immediate::Slot { slot, offset }) =
                    values.as_immediate(values.resolve(address))
                else {
                    return Home::Elsewhere;
                };
                let offset = i32::try_from(distance).ok().and_then(|it| offset.checked_add(it));
                offset.map_or(Home::Elsewhere, |offset| Home::Slot { slot, offset })
            });
            let assignment = self.promises.assignment(store.id);
            for record in &mut self.b.function.blocks[*block].records[records.clone()] {
                record.link = Some(Box::new(Link { assignment, home }));
            }
        }
    }

    /// What a `#dbg_assign` for this fragment says of its store.
    fn linked_store(
        &mut self,
        store: LinkedStore,
        address: &Operand,
        fragment: Option<Fragment>,
    ) -> Result<Store> {
        let mut location = Location::default();
        self.debug_operand(address, &mut location)?;
        let address = location.values.first().copied().flatten();
        let displacement =
            Written::read(self.input.decoder.metadata(), store.expression)?.displacement();
        let skipped = fragment.map_or(0, |fragment| fragment.offset);
        let to_start = displacement.filter(|_| skipped.is_multiple_of(8));
        let to_start = to_start.and_then(|distance| distance.checked_sub((skipped / 8).into()));
        Ok(Store { id: store.id, variable_start: address.zip(to_start) })
    }

    #[inline]
    fn debug_operand(&mut self, operand: &Operand, location: &mut Location) -> Result<()> {
        match self.usual_scalar(operand) {
            Some(value) => location.values.push(Some(value)),
            None if self.types.check_value(operand.ty, operand.pos).is_err() => {
                location.values.push(None)
            }
            None => self.unusual_debug_operand(operand, location)?,
        }
        Ok(())
    }

    fn unusual_debug_operand(&mut self, operand: &Operand, location: &mut Location) -> Result<()> {
        let ty = operand.ty;
        if !matches!(ty, Ty::Scalar(_)) {
            location.compound = Some(ty);
        }
        if let model::Value::Local(id) = operand.value {
            let values = self.locals.values(id, ty, &self.types, self.b.function);
            location.values.extend(values.iter().copied().map(Some));
            return Ok(());
        }
        // A constant that code could not use is no reason to refuse a record.
        let constant = match self.constant(operand) {
            Err(fault) if fault.is_unsupported() => Folded::Undefined,
            constant => constant?,
        };
        match (constant, ty) {
            (Folded::Undefined, Ty::Scalar(_)) => location.values.push(None),
            (constant, Ty::Scalar(scalar)) => {
                location.values.push(self.immediate(&constant, self.types.scalar(scalar)));
            }
            (constant, _) => {
                // With only immediates as lanes, building a vector takes no instruction.
                let members = self.members_of(&constant, ty, |this, leaf, ty| {
                    this.immediate(leaf, ty).unwrap_or_else(|| this.b.function.values.undefined(ty))
                });
                location.values.extend(members.into_iter().map(Some));
            }
        }
        Ok(())
    }

    /// Makes the variable unavailable in the present block's records from number `first` on.
    fn empty_records_from(&mut self, first: u32) {
        for record in &mut self.b.function.blocks[self.b.block].records[first as usize..] {
            if let RecordKind::Assign(assignment) | RecordKind::Declare(assignment) =
                &mut record.kind
            {
                assignment.description = None;
            }
        }
    }

    fn record_count(&self) -> u32 {
        self.b.function.blocks[self.b.block].records.len() as u32
    }

    #[inline]
    fn add_record(&mut self, kind: RecordKind) {
        let record = Record::new(self.position.get(), kind);
        self.b.function.blocks[self.b.block].records.push(record);
    }

    fn describe(&mut self, form: Form, statement: &Statement, variable: Instance<VariableId>) {
        let Statement { location, written } = statement;
        let extent = self.context.debug.extent(variable.id);
        let add =
            |this: &mut Self, fragment: Option<Fragment>, description: Option<Description>| {
                // Only the fragment tells `split-vectors` which lanes of a longer vector to use.
                let given = description.as_ref().and_then(|it| it.operands.first());
                let vector = given.map(|&value| this.b.ty(value)).filter(|ty| ty.is_vector());
                let is_whole = |part: &Fragment| {
                    (part.offset, extent.bits) == (0, Some(part.size.into()))
                        && vector.is_none_or(|ty| ty.bits() <= part.size)
                };
                let fragment = fragment.filter(|part| !is_whole(part));
                let assignment = Assignment { variable, fragment, description };
                this.add_record(match form {
                    Form::Declare => RecordKind::Declare(assignment),
                    Form::Value => RecordKind::Assign(assignment),
                });
            };
        match (written.fragment, location.compound) {
            (Some(fragment), _) if !is_inside(fragment, extent) => add(self, None, None),
            (fragment, None) => {
                let description = self.description(form, statement, extent);
                add(self, fragment, description);
            }
            (fragment, Some(ty)) => {
                let is_plain = form != Form::Declare && written.is_plain();
                match self.pieces(ty, &location.values, fragment, extent).filter(|_| is_plain) {
                    Some(pieces) => pieces.into_iter().for_each(|(part, value)| {
                        add(self, Some(part), value.map(plain));
                    }),
                    None => add(self, fragment, None),
                }
            }
        }
    }

    fn description(
        &self,
        form: Form,
        statement: &Statement,
        extent: Extent,
    ) -> Option<Description> {
        let Statement { location, written } = statement;
        if let (&[value], Form::Value, true) = (&location.values[..], form, written.is_plain()) {
            return self.plain_description(value, written.fragment, extent);
        }
        let operands = location.values.iter().map(|&value| self.defined(value));
        let operands: SmallVec<[Value; 2]> = operands.collect::<Option<_>>()?;
        let operand_bits: SmallVec<[u32; 4]> =
            operands.iter().map(|&value| self.b.ty(value).bits()).collect();
        let size = size_in_bits(written.fragment, extent);
        let setting =
            Setting { operand_bits: &operand_bits, pointer_bits: self.b.pointer().bits(), size };
        let expression = match form {
            Form::Declare => {
                written.address(&setting).filter(|expression| expression.yields() == Yield::Address)
            }
            Form::Value => written.value(&setting),
        };
        // LLVM puts zero in the place of an operand whose bits no code needs, in records too.
        let is_in_doubt = |expression: &Expression| {
            operands.iter().any(|&value| self.b.as_constant(value) == Some(0))
                && expression.operations().iter().any(|it| matches!(it, Operation::Binary(_)))
        };
        Some(Description { expression: expression.filter(|it| !is_in_doubt(it))?, operands })
    }

    #[inline]
    fn plain_description(
        &self,
        value: Option<Value>,
        fragment: Option<Fragment>,
        extent: Extent,
    ) -> Option<Description> {
        let value = self.defined(value)?;
        let bits = self.b.ty(value).bits();
        // A narrower value says nothing about the upper bits, unless zeros are the only choice.
        let is_enough = size_in_bits(fragment, extent).is_none_or(|size| size <= bits.into())
            || bits == 1
            || self.b.as_constant(value) == Some(0)
            || (extent.is_unsigned && fragment.is_none());
        // When LLVM merges the stores of several members, it gives each member the whole of what
        // is stored. So the low bits of a wider value are sure to be right only for the first.
        let is_ambiguous = fragment.is_some_and(|part| part.offset > 0 && part.size < bits);
        (is_enough && !is_ambiguous).then(|| plain(value))
    }

    fn defined(&self, value: Option<Value>) -> Option<Value> {
        let undefined = Some(Immediate::Undefined);
        value.filter(|&value| self.b.function.values.as_immediate(value) != undefined)
    }

    /// Divides a fragment among the members of a `ty`, and the gaps that they leave.
    fn pieces(
        &self,
        ty: Ty,
        values: &[Option<Value>],
        fragment: Option<Fragment>,
        extent: Extent,
    ) -> Option<Vec<(Fragment, Option<Value>)>> {
        let size = || extent.bits?.try_into().ok().filter(|&size| size > 0);
        let whole = fragment.or_else(|| Some(Fragment { offset: 0, size: size()? }))?;
        let (mut pieces, mut values, mut covered) = (Vec::new(), values.iter(), 0);
        let mut extend_to = |end: u64, value| {
            if end > covered.into() && end <= whole.size.into() {
                let (offset, size) = (whole.offset + covered, end as u32 - covered);
                pieces.push((Fragment { offset, size }, value));
                covered = end as u32;
            }
        };
        for (member, offset) in self.types.members(ty) {
            let (start, lane) = (offset * 8, member.lane());
            if lane.bits() % 8 != 0 && (lane.bits() > 1 || member.lanes() > 1) {
                return None;
            }
            // A vector may reach beyond the fragment, which then has only its first lanes.
            let stride = u64::from(lane.bytes()) * 8;
            let room = u64::from(whole.size).saturating_sub(start) / stride;
            extend_to(start, None);
            extend_to(
                start + room.min(member.lanes() as u64) * stride,
                self.defined(*values.next()?),
            );
        }
        extend_to(whole.size.into(), None);
        Some(pieces)
    }
}

pub(super) fn plain(value: Value) -> Description {
    Description {
        expression: Expression::VALUE,
        operands: SmallVec::from_buf_and_len([value; 2], 1),
    }
}

fn size_in_bits(fragment: Option<Fragment>, extent: Extent) -> Option<u64> {
    fragment.map(|fragment| fragment.size.into()).or(extent.bits)
}

fn is_inside(fragment: Fragment, extent: Extent) -> bool {
    let end = fragment.offset.checked_add(fragment.size).filter(|_| fragment.size > 0);
    end.is_some_and(|end| extent.bits.is_none_or(|bits| u64::from(end) <= bits))
}
