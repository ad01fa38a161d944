//! Recognises the types whose layout [`varloc_source`] can't express, most of them Fortran's and Ada's.
//!
//! With such a field dropped, a debugger would read the wrong bytes, or read them in the wrong way.
//! So the type keeps only its name and size, and its objects show no value.

use super::node::{Field, Node};
use crate::error::Result;

/// Whether an object of a type is its bytes, in the target's order and with no scale or bias.
pub fn has_plain_layout(ty: &Node) -> bool {
    const DESCRIPTOR: [&str; 4] = ["dataLocation", "associated", "allocated", "rank"];
    ty.class != b"DIFixedPointType"
        && !ty.has("DIFlagBigEndian")
        && !is_computed(ty, "size")
        && !DESCRIPTOR.into_iter().chain(["bias"]).any(|key| is_given(ty, key))
}

/// Whether a member has a constant offset and size.
pub fn has_plain_place(member: &Node) -> bool {
    !is_computed(member, "offset") && !is_computed(member, "size")
}

/// Whether an array's elements are side by side, from a constant first index.
pub fn has_plain_steps(array: &Node) -> Result<bool> {
    for dimension in array.nodes("elements")? {
        let dimension = array.index.node(dimension)?;
        if is_given(&dimension, "stride") || is_computed(&dimension, "lowerBound") {
            return Ok(false);
        }
    }
    Ok(!is_given(array, "bitStride"))
}

fn is_given(node: &Node, key: &str) -> bool {
    !matches!(node.get(key), Field::Nothing)
}

/// Whether a field is a variable or an expression.
fn is_computed(node: &Node, key: &str) -> bool {
    node.reference(key).is_some()
}
