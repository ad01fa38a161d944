//! Turns a record that names a vector into one for each lane. The lanes will live in different
//! places and for different times, and a variable can only say that fragment by fragment.
//!
//! ```text
//! #assign !v = %pair    =>    #assign !v fragment=(0, 32) = %low
//!                             #assign !v fragment=(32, 32) = %high
//! ```

use varloc_source::Fragment;

use crate::generic::Lanes;
use crate::ir::{Immediate, Record, RecordKind, Type, Value, Values};

/// `lanes_of` gives a vector's lanes, unless the vector has left the code.
pub fn split(
    records: &mut Vec<Record>,
    values: &mut Values,
    lanes_of: impl Fn(&mut Values, Value) -> Option<Lanes>,
) {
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
        let lanes = lanes_of(values, vector);
        for (fragment, lane) in pieces(values.ty(vector), lanes.as_deref(), fragment) {
            let is_defined =
                |&lane: &Value| values.as_immediate(lane) != Some(Immediate::Undefined);
            records.push(narrowed(&record, fragment, lane.filter(is_defined)));
        }
    }
}

/// Divides the part of a variable that a `ty` is assigned to among its lanes.
fn pieces(
    ty: Type,
    lanes: Option<&[Value]>,
    fragment: Option<Fragment>,
) -> Vec<(Option<Fragment>, Option<Value>)> {
    let size = ty.lane_bits();
    let lanes = match lanes {
        Some(&[only]) => return vec![(fragment, Some(only))],
        // Debuggers misread pieces that are not whole bytes.
        Some(lanes) if size.is_multiple_of(8) => lanes,
        _ => return vec![(fragment, None)],
    };
    let whole = fragment.unwrap_or(Fragment { offset: 0, size: ty.bits() });
    let (mut offset, end) = (whole.offset, whole.offset + whole.size);
    let mut pieces = Vec::new();
    for &lane in lanes.iter().take((whole.size / size) as usize) {
        pieces.push((Some(Fragment { offset, size }), Some(lane)));
        offset += size;
    }
    if offset < end {
        pieces.push((Some(Fragment { offset, size: end - offset }), None));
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
