//! Recognises the types whose layout [`varloc_source`] can't express, most of them Fortran's and Ada's.
//!
//! With such a field dropped, a debugger would read the wrong bytes, or read them in the wrong way.
//! So the type keeps only its name and size, and its objects show no value.

use crate::error::Result;
use crate::model::metadata::{Class, Field, Flag, Key, Node};

/// Whether an object of a type is its bytes, in the target's order and with no scale or bias.
pub fn has_plain_layout(ty: &Node) -> bool {
    const DESCRIPTOR: [Key; 4] = [Key::DataLocation, Key::Associated, Key::Allocated, Key::Rank];
    ty.class != Class::FixedPointType
        && !ty.has(Flag::BigEndian)
        && !is_computed(ty, Key::Size)
        && !DESCRIPTOR.into_iter().chain([Key::Bias]).any(|key| is_given(ty, key))
}

/// Whether a member has a constant offset and size.
pub fn has_plain_place(member: &Node) -> bool {
    !is_computed(member, Key::Offset) && !is_computed(member, Key::Size)
}

/// Whether an array's elements are side by side, from a constant first index.
pub fn has_plain_steps(array: &Node) -> Result<bool> {
    for dimension in array.nodes(Key::Elements)? {
        let dimension = array.metadata.node(dimension)?;
        if is_given(&dimension, Key::Stride) || is_computed(&dimension, Key::LowerBound) {
            return Ok(false);
        }
    }
    Ok(!is_given(array, Key::BitStride))
}

fn is_given(node: &Node, key: Key) -> bool {
    !matches!(node.get(key), Field::Nothing)
}

/// Whether a field is a variable or an expression.
fn is_computed(node: &Node, key: Key) -> bool {
    node.reference(key).is_some()
}
