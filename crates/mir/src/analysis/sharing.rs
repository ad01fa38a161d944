//! Which values share a place: at once, because an edge passes one to the other, or in turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Lifetime, Lifetimes, Partition};
use crate::ir::Value;

/// Sets of values that are never live at the same time, each under one of them, its leader.
pub struct Webs<'a> {
    own: &'a Lifetimes,
    sets: Partition<Value>,
    /// By leader, for the webs of more than one value.
    joined: FxHashMap<Value, Lifetime>,
}

impl<'a> Webs<'a> {
    /// At first each value is alone.
    pub fn new(own: &'a Lifetimes) -> Self {
        Webs { own, sets: Partition::default(), joined: FxHashMap::default() }
    }

    pub fn leader(&mut self, value: Value) -> Value {
        self.sets.leader(value)
    }

    pub fn lifetime(&self, leader: Value) -> &Lifetime {
        self.joined.get(&leader).unwrap_or(&self.own.values[leader])
    }

    /// Puts a parameter that is used in one web with its argument, if their webs do not overlap.
    pub fn coalesce(&mut self, param: Value, arg: Value) {
        let (a, b) = (self.leader(param), self.leader(arg));
        let is_used = self.own.values[param].hull().is_some();
        if is_used && a != b && !self.lifetime(a).overlaps(self.lifetime(b)) {
            let [mut whole, part] = [a, b].map(|leader| {
                self.joined.remove(&leader).unwrap_or_else(|| self.own.values[leader].clone())
            });
            whole.absorb(part);
            self.joined.insert(a, whole);
            self.sets.join(a, b);
        }
    }
}

/// Numbered places of one kind, which leave dead values to lie.
#[derive(Default)]
pub struct Pool {
    /// When the content of each place dies, and its number.
    deaths: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Pool {
    /// A place for `span`, which starts no earlier than any before it: a new one or, if it
    /// `may_reuse`, the one whose content died longest ago.
    pub fn take(&mut self, span: &Range<u32>, may_reuse: bool) -> u32 {
        let number = match self.deaths.peek() {
            Some(&Reverse((death, number))) if may_reuse && death <= span.start => {
                self.deaths.pop();
                number
            }
            _ => self.count(),
        };
        self.deaths.push(Reverse((span.end, number)));
        number
    }

    pub fn count(&self) -> u32 {
        self.deaths.len() as u32
    }
}
