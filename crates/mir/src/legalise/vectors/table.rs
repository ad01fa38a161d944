//! The values that stand for each vector of the input.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::generic::Lanes;
use crate::ir::{Value, Values};

/// A vector has parts if its type suits the target, and otherwise lanes. It has both if its parts
/// were made from its lanes. Whichever go unused are deleted as dead code.
#[derive(Default)]
pub struct Table {
    /// Scalars, one for each lane.
    pub lanes: Lists,
    /// Vectors of one legal type. The last may end in lanes that hold anything.
    pub parts: Lists,
}

/// One of the two forms of a vector. A scalar is its own only lane.
pub enum Form {
    Lanes(Lanes),
    Parts(Lanes),
}

impl Table {
    /// One lane, if it takes no instruction to get. A scalar stands for every lane.
    pub fn known_lane(&self, values: &mut Values, value: Value, index: usize) -> Option<Value> {
        match self.lanes.get(value) {
            Some(lanes) => Some(lanes[index]),
            None if values.ty(value).is_vector() => values.immediate_lane(value, index),
            None => Some(values.resolve(value)),
        }
    }

    pub fn known_lanes(&self, values: &mut Values, value: Value) -> Option<Lanes> {
        (0..values.ty(value).lanes()).map(|index| self.known_lane(values, value, index)).collect()
    }
}

/// A list of values for some values.
#[derive(Default)]
pub struct Lists {
    ranges: SecondaryMap<Value, Range<usize>>,
    items: Vec<Value>,
}

impl Lists {
    pub fn get(&self, value: Value) -> Option<&[Value]> {
        Some(&self.items[self.ranges[value].clone()]).filter(|items| !items.is_empty())
    }

    pub fn insert(&mut self, value: Value, items: impl IntoIterator<Item = Value>) {
        let start = self.items.len();
        self.items.extend(items);
        self.ranges[value] = start..self.items.len();
    }

    pub fn set(&mut self, value: Value, index: usize, item: Value) {
        self.items[self.ranges[value].start + index] = item;
    }
}
