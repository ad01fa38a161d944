//! Turns a record that names a vector into one for each part or lane. Those will live in different
//! places and for different times, and a variable can only say that fragment by fragment.
//!
//! ```text
//! #assign !v = %pair    =>    #assign !v fragment=(0, 32) = %low
//!                             #assign !v fragment=(32, 32) = %high
//! ```

use varloc_source::Fragment;

use super::table::Table;
use super::unit::Unit;
use crate::generic::Lanes;
use crate::ir::{Record, RecordKind, Type, Value, Values};

pub fn split(records: &mut Vec<Record>, values: &mut Values, table: &Table, unit: Unit<'_>) {
    for record in std::mem::take(records) {
        let (fragment, vector) = match (&record.kind, record.operands()) {
            (RecordKind::Assign(assignment), &[operand]) if values.ty(operand).is_vector() => {
                (assignment.fragment, values.resolve(operand))
            }
            _ => {
                records.push(record);
                continue;
            }
        };
        let ty = values.ty(vector);
        let holders = holders(values, table, unit, vector).unwrap_or_default();
        for (fragment, holder) in pieces(values, ty, &holders, fragment) {
            records.push(narrowed(
                &record,
                fragment,
                holder.filter(|&it| !values.is_undefined(it)),
            ));
        }
    }
}

/// The parts or the lanes that show `vector` best. None if it has left the code.
fn holders(values: &mut Values, table: &Table, unit: Unit<'_>, vector: Value) -> Option<Lanes> {
    let (ty, lanes) = (values.ty(vector), table.known_lanes(values, vector));
    // A part would show junk for a lane that has no value, and a mask has too many bits.
    let has_gaps = lanes.iter().flatten().any(|&lane| values.is_undefined(lane));
    let Some(part) = unit.part(ty).filter(|_| !has_gaps && ty.lane() != Type::I1) else {
        return lanes;
    };
    match (table.parts.get(vector), lanes) {
        (Some(parts), _) => Some(parts.into()),
        (None, Some(mut lanes)) if lanes.iter().all(|&it| values.as_constant(it).is_some()) => {
            lanes.resize(ty.lanes().next_multiple_of(part.lanes()), values.constant(ty.lane(), 0));
            Some(lanes.chunks(part.lanes()).map(|chunk| values.vector(chunk)).collect())
        }
        (None, lanes) => lanes,
    }
}

/// Divides the part of a variable that a `ty` is assigned to among its holders.
fn pieces(
    values: &Values,
    ty: Type,
    holders: &[Value],
    fragment: Option<Fragment>,
) -> Vec<(Option<Fragment>, Option<Value>)> {
    let (lane, step) = (ty.lane_bits(), holders.first().map_or(0, |&it| values.ty(it).bits()));
    match *holders {
        [only] if step == ty.bits() => return vec![(fragment, Some(only))],
        // Debuggers misread pieces that are not whole bytes.
        [_, ..] if lane.is_multiple_of(8) => {}
        _ => return vec![(fragment, None)],
    }
    let whole = fragment.unwrap_or(Fragment { offset: 0, size: ty.bits() });
    let known = whole.size.min(ty.bits()) / lane * lane;
    let mut pieces = Vec::new();
    for (start, &holder) in (0..known).step_by(step as usize).zip(holders) {
        let piece = Fragment { offset: whole.offset + start, size: step.min(known - start) };
        pieces.push((Some(piece), Some(holder)));
    }
    if known < whole.size {
        let rest = Fragment { offset: whole.offset + known, size: whole.size - known };
        pieces.push((Some(rest), None));
    }
    pieces
}

/// A copy of `record` that gives `value` to `fragment`.
fn narrowed(record: &Record, fragment: Option<Fragment>, value: Option<Value>) -> Record {
    let mut record = record.clone();
    if let RecordKind::Assign(assignment) = &mut record.kind {
        assignment.fragment = fragment;
        match (&mut assignment.description, value) {
            (Some(description), Some(value)) => description.operands[0] = value,
            (description, _) => *description = None,
        }
    }
    record
}
