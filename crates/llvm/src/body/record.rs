//! Debug records, and the calls of `llvm.dbg.*` that stood for them before LLVM 19.
//!
//! Nothing here makes an instruction, a slot or a block, so the code is the same without them.

use smallvec::{SmallVec, smallvec};
use varloc_mir::ir::{Assignment, Description, Immediate, Record, RecordKind, Value};
use varloc_source::{
    Expression, Fragment, Instance, LabelId, Operation, SiteId, VariableId, Yield,
};

use super::assignments::Store;
use super::locals::{LocalId, User};
use super::{Lowering, Typed};
use crate::error::Result;
use crate::lower::debug::Extent;
use crate::lower::debug::expression::{Setting, Written};
use crate::model::metadata::Kind;
use crate::syntax::constant::Constant;
use crate::syntax::lanes::leaves;
use crate::syntax::types::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Value,
    Declare,
    Assign,
    Label,
}

/// The operands of a record.
#[derive(Default)]
struct Location {
    /// One for each scalar; none where it is undefined or would need code.
    values: SmallVec<[Option<Value>; 2]>,
    locals: SmallVec<[LocalId; 2]>,
    /// The type of an operand that is a vector or an aggregate.
    compound: Option<Ty>,
}

/// What a record says about a variable.
struct Statement {
    location: Location,
    variable: VariableId,
    written: Written,
    store: Option<Store>,
}

impl Lowering<'_, '_> {
    pub(super) fn record(&mut self) -> Result<()> {
        if self.usual_record().is_some() {
            return Ok(());
        }
        let start = self.text;
        self.text.advance(1);
        let form = match self.text.word() {
            b"dbg_value" => Form::Value,
            b"dbg_declare" => Form::Declare,
            b"dbg_assign" => Form::Assign,
            b"dbg_label" => Form::Label,
            _ => return Err(start.expected("a debug record")),
        };
        self.debug_arguments(form, |this| {
            this.text.expect(b',')?;
            let site = this.context.metadata.entry(&mut this.text, Kind::Site)?;
            this.text.expect(b')').map(|()| Some(site))
        })
    }

    /// Most records give a whole variable a scalar as it is, and are spelt just so.
    fn usual_record(&mut self) -> Option<()> {
        let (mut text, metadata) = (self.text, &self.context.metadata);
        let scalar = text.eat_exactly("#dbg_value(").then(|| self.types.eat_usual(&mut text))??;
        let (value, local) = self.eat_usual(&mut text, scalar)?;
        let node = metadata.eat_usual(&mut text, ", !", Kind::Variable)?;
        let id = self.context.debug.variable(node, text.offset()).ok()?;
        let site = metadata.eat_usual(&mut text, ", !DIExpression(), !", Kind::Site)?;
        self.text = text.eat(b')').then_some(text)?;
        let inlined_at = self.b.module.source.sites[site.id::<SiteId>()].inlined_at;
        let description = self.plain_description(Some(value), None, self.context.debug.extent(id));
        let (variable, index) = (Instance { id, inlined_at }, self.record_count());
        self.add_record(RecordKind::Assign(Assignment { variable, fragment: None, description }));
        if let Some(local) = local {
            self.locals.note_use(local, self.b.block, User::Records(index, index + 1));
        }
        Some(())
    }

    pub(super) fn debug_call(&mut self, form: Form) -> Result<Typed> {
        // It is no instruction, and gives back the position that it took.
        self.position = (self.position.get() - 1).try_into().unwrap_or(self.position);
        self.debug_arguments(form, |this| {
            this.text.expect(b')')?;
            this.call_attributes()?;
            this.attachments()
        })?;
        Ok(Typed::void())
    }

    /// Reads from the opening bracket. The two syntaxes differ in how they end with a `site`.
    fn debug_arguments(
        &mut self,
        form: Form,
        site: impl FnOnce(&mut Self) -> Result<Option<SiteId>>,
    ) -> Result<()> {
        let sites = &self.b.module.source.sites;
        let inlined_at = |this: &mut Self| Ok(site(this)?.and_then(|site| sites[site].inlined_at));
        self.separator(b'(')?;
        if form == Form::Label {
            let id: LabelId = self.context.metadata.entry(&mut self.text, Kind::Label)?;
            let inlined_at = inlined_at(self)?;
            self.add_record(RecordKind::Label(Instance { id, inlined_at }));
        } else {
            let statement = self.debug_statement(form)?;
            let inlined_at = inlined_at(self)?;
            self.describe(form, &statement, Instance { id: statement.variable, inlined_at });
        }
        Ok(())
    }

    #[inline]
    fn separator(&mut self, byte: u8) -> Result<()> {
        self.text.expect(byte)?;
        self.text.eat_word("metadata");
        Ok(())
    }

    fn debug_statement(&mut self, form: Form) -> Result<Statement> {
        let metadata = &self.context.metadata;
        let location = self.location()?;
        self.separator(b',')?;
        let start = self.text.offset();
        let variable = self.context.debug.variable(metadata.reference(&mut self.text)?, start)?;
        self.separator(b',')?;
        let written = Written::read(metadata, metadata.expression_reference(&mut self.text)?)?;
        let store =
            (form == Form::Assign).then(|| self.linked_store(written.fragment)).transpose()?;
        Ok(Statement { location, variable, written, store })
    }

    /// The rest of a `#dbg_assign`: the id of its store, and the address of its fragment.
    fn linked_store(&mut self, fragment: Option<Fragment>) -> Result<Store> {
        let metadata = &self.context.metadata;
        self.separator(b',')?;
        let id = metadata.reference(&mut self.text)?;
        self.separator(b',')?;
        let address = self.location()?.values.first().copied().flatten();
        self.separator(b',')?;
        let displacement =
            Written::read(metadata, metadata.expression_reference(&mut self.text)?)?.displacement();
        let skipped = fragment.map_or(0, |fragment| fragment.offset);
        let to_start = displacement.filter(|_| skipped.is_multiple_of(8));
        let to_start = to_start.and_then(|distance| distance.checked_sub((skipped / 8).into()));
        Ok(Store { id: id.at, variable_start: address.zip(to_start) })
    }

    fn location(&mut self) -> Result<Location> {
        let mut location = Location::default();
        if self.text.peek() != b'!' {
            self.debug_operand(&mut location)?;
        } else if self.text.eat_exactly("!DIArgList(") {
            let mut is_first = true;
            while self.text.next_item(b')', std::mem::take(&mut is_first))? {
                self.debug_operand(&mut location)?;
            }
            if location.compound.take().is_some() {
                location.values = smallvec![None];
            }
        } else {
            self.context.metadata.reference(&mut self.text)?;
            location.values.push(None);
        }
        Ok(location)
    }

    fn debug_operand(&mut self, location: &mut Location) -> Result<()> {
        let start = self.text.offset();
        let ty = self.types.parse(&mut self.text)?;
        if !matches!(ty, Ty::Scalar(_)) {
            if self.types.check_value(ty, start).is_err() {
                location.values.push(None);
                return self.skip_debug_operand();
            }
            location.compound = Some(ty);
        }
        if self.text.peek() == b'%' {
            let id = self.local(ty)?;
            let values = self.locals.values(id, &self.types, self.b.function);
            values.iter().for_each(|&value| location.values.push(Some(value)));
            location.locals.push(id);
            return Ok(());
        }
        let before = self.text;
        let constant = match self.constant(ty) {
            Err(fault) if fault.is_unsupported() => {
                self.text = before;
                self.skip_debug_operand().map(|()| Constant::Undefined)
            }
            constant => constant,
        };
        match (constant?, ty) {
            (Constant::Undefined, Ty::Scalar(_)) => location.values.push(None),
            (constant, Ty::Scalar(scalar)) => {
                location.values.push(self.immediate(&constant, scalar.ty))
            }
            (constant, _) => {
                let leaves =
                    leaves(&constant, ty, &self.types).into_iter().zip(self.types.scalars(ty));
                location.values.extend(leaves.map(|(leaf, ty)| self.immediate(&leaf, ty)));
            }
        }
        Ok(())
    }

    /// A type or a constant that code could not use is no reason to refuse a record.
    fn skip_debug_operand(&mut self) -> Result<()> {
        while !matches!(self.text.peek(), b',' | b')') {
            self.text.skip()?;
        }
        Ok(())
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
        let Statement { location, written, store, .. } = statement;
        let (block, extent) = (self.b.block, self.context.debug.extent(variable.id));
        let first = self.record_count();
        let add = |this: &mut Self, fragment: Option<Fragment>, description| {
            let is_whole =
                |part: &Fragment| part.offset == 0 && extent.bits == Some(part.size.into());
            let fragment = fragment.filter(|part| !is_whole(part));
            let assignment = Assignment { variable, fragment, description };
            this.add_record(match form {
                Form::Declare => RecordKind::Declare(assignment),
                _ => RecordKind::Assign(assignment),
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
        let end = self.record_count();
        for &local in &location.locals {
            self.locals.note_use(local, block, User::Records(first, end));
        }
        if let Some(store) = *store {
            self.homes.mark(block, first..end, store);
        }
    }

    fn description(
        &self,
        form: Form,
        statement: &Statement,
        extent: Extent,
    ) -> Option<Description> {
        let Statement { location, written, .. } = statement;
        if let (&[value], Form::Value | Form::Assign, true) =
            (&location.values[..], form, written.is_plain())
        {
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
            _ => written.value(&setting),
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

    /// Divides a fragment among the scalars of a `ty`, and the gaps that they leave.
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
            let lane = member.lane()?.ty;
            if lane.bits() % 8 != 0 && (lane.bits() > 1 || member.lanes() > 1) {
                return None;
            }
            for start in (offset..).step_by(lane.bytes() as usize).take(member.lanes()) {
                extend_to(start * 8, None);
                extend_to((start + u64::from(lane.bytes())) * 8, self.defined(*values.next()?));
            }
        }
        extend_to(whole.size.into(), None);
        Some(pieces)
    }
}

fn plain(value: Value) -> Description {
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
