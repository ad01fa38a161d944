//! Finds the records that are right only if some bytes of an object are.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::{
    BinaryOp, Instance, Modifier, Operation, Program, TypeKind, Variable, VariableId, Yield,
};

use super::pointers::Pointer;
use super::shape::{self, Shape};
use super::{ObjectId, Survey, unit_of};
use crate::analysis::Cfg;
use crate::generic::Function;
use crate::ir::{Assignment, Block, Description, Immediate, RecordKind, Values, sign_extend};

/// What one record needs of one object.
pub struct Claim {
    pub variable: Instance<VariableId>,
    pub block: Block,
    /// The record's index in its block.
    pub record: usize,
    pub object: ObjectId,
    pub bytes: Range<u32>,
    /// The type that lies over those bytes, and the offset at which it starts.
    layout: Option<(Rc<Shape>, i64)>,
    /// Whether the bytes are the variable itself, and not what it points to or is computed from.
    pub is_home: bool,
    /// Whether the record needs no other object.
    pub is_alone: bool,
}

impl Claim {
    /// The bytes without their padding.
    pub fn needed(&self) -> impl Iterator<Item = Range<u32>> {
        let all = self.layout.is_none().then(|| self.bytes.clone());
        self.place(|shape| &shape.occupied).chain(all)
    }

    pub fn arrays(&self) -> impl Iterator<Item = Range<u32>> {
        self.place(|shape| &shape.arrays)
    }

    fn place(&self, part: fn(&Shape) -> &[Range<u32>]) -> impl Iterator<Item = Range<u32>> {
        self.layout.iter().flat_map(move |(shape, start)| {
            let (first, last) = (self.bytes.start.into(), self.bytes.end.into());
            let at =
                move |offset: u32| start.saturating_add(offset.into()).clamp(first, last) as u32;
            part(shape).iter().map(move |bytes| at(bytes.start)..at(bytes.end))
        })
    }
}

impl Survey<'_> {
    /// Notes which objects are declared, and which a pointer variable could write to.
    pub(super) fn note_aliases(&mut self, function: &Function) {
        let (source, mut passed) = (self.source, FxHashMap::default());
        for record in function.blocks.values().flat_map(|block| &block.records) {
            let Some(Assignment { variable, description: Some(description), .. }) =
                record.assignment()
            else {
                continue;
            };
            if !self.names_object(&function.values, description) {
                continue;
            }
            for pointer in
                record.operands().iter().flat_map(|&it| self.pointers.targets(&function.values, it))
            {
                let (object, data) =
                    (&mut self.objects[pointer.object], &source.variables[variable.id]);
                if let RecordKind::Declare(_) = record.kind {
                    object.is_declared = true;
                    continue;
                }
                if let (Some(call), Some(_)) = (variable.inlined_at, data.argument) {
                    let place = (pointer.offset, pointer.index.is_some());
                    let first =
                        *passed.entry((call, pointer.object)).or_insert((variable.id, place));
                    object.is_divided |= first.0 != variable.id && (first.1 != place || place.1);
                }
                let pointee = shape::pointee(source, data.ty);
                object.is_aliased |= description.expression.yields() == Yield::Value
                    && !shape::is_qualified(source, pointee, Modifier::Const);
            }
        }
    }

    /// In order of object.
    pub(super) fn claims(&mut self, function: &Function, cfg: &Cfg) -> Vec<Claim> {
        let mut claims = Vec::new();
        for &block in cfg.order() {
            for (index, record) in function.blocks[block].records.iter().enumerate() {
                if let Some(assignment @ Assignment { description: Some(description), .. }) =
                    record.assignment()
                    && self.names_object(&function.values, description)
                {
                    self.add_claims(
                        &function.values,
                        (block, index),
                        assignment,
                        description,
                        &mut claims,
                    );
                }
            }
        }
        claims.sort_by_key(|claim| claim.object);
        claims
    }

    fn names_object(&self, values: &Values, description: &Description) -> bool {
        description.operands.iter().any(|&operand| self.pointers.has_targets(values, operand))
    }

    fn add_claims(
        &mut self,
        values: &Values,
        (block, record): (Block, usize),
        assignment: &Assignment,
        description: &Description,
        claims: &mut Vec<Claim>,
    ) {
        let targets = description.operands.iter().flat_map(|&it| self.pointers.targets(values, it));
        let targets: SmallVec<[Pointer; 2]> = targets.collect();
        for pointer in &targets {
            let is_fixed = pointer.index.is_none();
            let offset = displacement(description).filter(|_| is_fixed);
            let offset = offset.map(|distance| pointer.offset.saturating_add(distance));
            let mut claim = Claim {
                variable: assignment.variable,
                block,
                record,
                object: pointer.object,
                bytes: span(offset.unwrap_or(0), None),
                layout: None,
                is_home: false,
                is_alone: targets.len() == 1,
            };
            let is_at_risk = match description.expression.yields() {
                Yield::Address => self.as_home(&mut claim, assignment, offset),
                Yield::Value => self.as_pointer(&mut claim, assignment, description, offset),
            };
            claims.extend(is_at_risk.then_some(claim));
        }
    }

    /// Narrows a claim to a variable that lies at `offset`. Gives whether that can be out of date.
    fn as_home(&mut self, claim: &mut Claim, assignment: &Assignment, offset: Option<i64>) -> bool {
        let Assignment { variable, fragment, .. } = *assignment;
        let (source, data) = (self.source, &self.source.variables[variable.id]);
        // Even a constant lacks its first stores, unless it is the caller's to fill.
        let is_filled = self.objects[claim.object].storage.has_value_on_entry();
        if shape::is_qualified(source, data.ty, Modifier::Volatile)
            || (is_filled && is_constant(source, data))
        {
            return false;
        }
        let is_in_bytes = fragment.is_none_or(|part| (part.offset | part.size).is_multiple_of(8));
        if let Some(offset @ 0..) = offset.filter(|_| is_in_bytes) {
            let size = fragment.map(|part| part.size / 8).or(shape::size(source, data.ty));
            let start = offset - fragment.map_or(0, |part| i64::from(part.offset / 8));
            claim.layout = Some((self.shapes.of(data.ty), start));
            (claim.bytes, claim.is_home) = (span(offset, size), true);
        }
        true
    }

    /// Narrows a claim to what a debugger shows behind a pointer to `offset`. Gives whether there is
    /// anything.
    fn as_pointer(
        &mut self,
        claim: &mut Claim,
        assignment: &Assignment,
        description: &Description,
        offset: Option<i64>,
    ) -> bool {
        let (source, ty) = (self.source, self.source.variables[assignment.variable.id].ty);
        if description.expression.operations().iter().any(|it| matches!(it, Operation::Load(_))) {
            return true;
        }
        // A pointer to a byte is shown as a string.
        let pointee = shape::pointee(source, ty);
        if let (Some(offset), Some(size @ (0 | 2..))) = (offset, shape::size(source, pointee)) {
            claim.layout = Some((self.shapes.of(pointee), offset));
            claim.bytes = span(offset, Some(size));
        }
        !self.objects[claim.object].storage.outlives_function()
            && !matches!(shape::underlying(source, ty), Some(TypeKind::Base { .. }))
    }
}

/// Hides the variables that are declared in a global constant, unless they are constants too. The
/// optimiser does that once a copy of the constant is the only store to them that is left.
pub fn hide_copies_of_constants(function: &mut Function, source: &Program) {
    for record in function.blocks.values_mut().flat_map(|block| &mut block.records) {
        let address = record.operands().first().and_then(|&it| function.values.as_immediate(it));
        if let (RecordKind::Declare(assignment), Some(Immediate::Symbol { .. })) =
            (&mut record.kind, address)
            && !is_constant(source, &source.variables[assignment.variable.id])
        {
            assignment.description = None;
        }
    }
}

/// Zig's parameters are constants, though their types don't say so.
fn is_constant(source: &Program, variable: &Variable) -> bool {
    let is_zig =
        || unit_of(source, variable.scope).is_some_and(|unit| unit.producer.starts_with("zig "));
    shape::is_qualified(source, variable.ty, Modifier::Const)
        || (variable.argument.is_some() && is_zig())
}

/// With no size, to the end of the object.
fn span(offset: i64, size: Option<u32>) -> Range<u32> {
    let at = |offset: i64| offset.clamp(0, u32::MAX.into()) as u32;
    at(offset)..size.map_or(u32::MAX, |size| at(offset.saturating_add(size.into())))
}

/// What an expression adds to its operand, if that is all it does.
fn displacement(description: &Description) -> Option<i64> {
    let [Operation::Operand(0), steps @ ..] = description.expression.operations() else {
        return None;
    };
    steps.chunks(2).try_fold(0i64, |sum, step| match *step {
        [Operation::Constant { bits, value }, Operation::Binary(BinaryOp::Add)] => {
            sum.checked_add(sign_extend(value, bits.into()))
        }
        _ => None,
    })
}
