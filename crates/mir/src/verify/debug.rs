//! Records, and the origins of values.

use smallvec::SmallVec;
use varloc_source::{Operation, Yield};

use super::module::is_subprogram;
use super::{Fault, Spot, find_cycle};
use crate::Result;
use crate::ir::{Function, Module, Origin, Record, RecordKind, Type, Value, Values};

pub fn records<Op>(module: &Module, function: &Function<Op>) -> Result<(), Fault> {
    Spot::Function.check(|| {
        let is_right = function.subprogram.is_none_or(|scope| is_subprogram(&module.source, scope));
        require!(is_right, "a function's `subprogram` must be a subprogram");
        Ok(())
    })?;
    for &id in &function.layout {
        let block = &function.blocks[id];
        let mut latest = 0;
        for (index, (before, each)) in block.placed_records().enumerate() {
            Spot::Record(id, index).check(|| {
                require!(before < block.insts.len(), "nothing may follow a block's terminator");
                require!(
                    each.after >= latest,
                    "this record's position is before the previous one's"
                );
                latest = each.after;
                record(&function.values, each)
            })?;
        }
    }
    Ok(())
}

fn record(values: &Values, record: &Record) -> Result<()> {
    let can_be_linked = matches!(record.kind, RecordKind::Assign(_));
    require!(can_be_linked || record.link.is_none(), "only an `#assign` has an `assignment`");
    let Some(assignment) = record.assignment() else { return Ok(()) };
    if let Some(fragment) = assignment.fragment {
        require!(fragment.size > 0, "a fragment needs at least one bit");
        require!(
            fragment.offset.checked_add(fragment.size).is_some(),
            "this fragment is too far in"
        );
    }
    let Some(description) = &assignment.description else { return Ok(()) };
    let widths: SmallVec<[u32; 2]> =
        description.operands.iter().map(|&operand| values.ty(operand).bits()).collect();
    require!(
        description.expression.result_bits(&widths).is_some(),
        "the expression must find its operands, combine only equal widths and leave one result"
    );
    let is_address = description.expression.yields() == Yield::Address;
    let has_vector = description.operands.iter().any(|&operand| values.ty(operand).is_vector());
    let is_alone = description.operands.len() == 1 && description.expression.is_plain();
    require!(!has_vector || is_alone && !is_address, "a record can only give a vector as it is");
    let is_declaration = matches!(record.kind, RecordKind::Declare(_));
    require!(is_address || !is_declaration, "a declaration gives an address, with `at`");
    Ok(())
}

pub fn origins(values: &Values) -> Result<(), Fault> {
    if let Some(value) = find_cycle(values.iter(), |value| values.sources(value)) {
        return Spot::Value(value)
            .check(|| Err(crate::Error::invalid("a value comes from itself")));
    }
    values.iter().try_for_each(|value| Spot::Value(value).check(|| origin(values, value)))
}

/// Selection may put one of these in place of another.
fn fills_register(ty: Type) -> bool {
    ty.is_legal_vector() || ty.is_float()
}

fn origin(values: &Values, value: Value) -> Result<()> {
    let bits = |value| values.ty(value).bits();
    let (ty, sources) = (values.ty(value), values.sources(value));
    if ty.is_vector() || sources.iter().any(|&source| values.ty(source).is_vector()) {
        let is_right = match values.origin(value) {
            Origin::Own | Origin::Immediate(_) => true,
            Origin::Replaced(other) | Origin::Copy(other) => {
                values.ty(other) == ty || [ty, values.ty(other)].into_iter().all(fills_register)
            }
            Origin::Split { .. } | Origin::Derived(_) => false,
        };
        require!(is_right, "a vector can only be replaced by, or a copy of, one of its type");
    }
    match values.origin(value) {
        Origin::Own | Origin::Immediate(_) => {}
        Origin::Replaced(new) => {
            require!(bits(new) >= bits(value), "a value is replaced by a narrower one");
        }
        Origin::Copy(original) => {
            require!(bits(original) == bits(value), "a copy must be as wide as its original");
        }
        Origin::Split { .. } => {
            let are_limbs = values.sources(value).iter().all(|&part| bits(part) == 64);
            require!(are_limbs && bits(value) > 64, "a wide value is split into parts of 64 bits");
        }
        Origin::Derived(derivation) => {
            let (left, own) = (bits(derivation.left), bits(value));
            let fits = match (derivation.operation, derivation.right.map(bits)) {
                (Operation::Binary(_), Some(right)) => left == right && left == own,
                (Operation::Compare(_), Some(right)) => left == right,
                (Operation::ZeroExtend(to), None) => left <= own && own == to.into(),
                (Operation::SignExtend(to), None) => left <= own && own >= to.into(),
                (Operation::Truncate(to), None) => left >= own && own == to.into(),
                _ => false,
            };
            require!(fits && left.max(own) <= 64, "this derivation does not fit its operands");
        }
    }
    Ok(())
}
