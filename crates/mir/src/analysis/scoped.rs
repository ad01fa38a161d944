//! A map for a walk down the dominator tree, which forgets what a block set once it has left the
//! blocks that this dominates.

use std::ops::Index;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Dominators;
use crate::ir::{Block, sized_map};

pub struct Scoped<K: EntityRef, V: Copy + Default> {
    entries: SecondaryMap<K, V>,
    /// What each change overwrote.
    undo: Vec<(K, V)>,
    /// The blocks that dominate the present one, each with the length of `undo` before it.
    open: Vec<(Block, usize)>,
}

impl<K: EntityRef, V: Copy + Default> Scoped<K, V> {
    pub fn with_capacity(count: usize) -> Self {
        Scoped { entries: sized_map(count), undo: Vec::new(), open: Vec::new() }
    }

    /// Moves on to a later block of the tree's preorder.
    pub fn enter(&mut self, block: Block, dominators: &Dominators) {
        while let Some((_, start)) = self.open.pop_if(|open| !dominators.dominates(open.0, block)) {
            self.undo.drain(start..).rev().for_each(|(key, old)| self.entries[key] = old);
        }
        self.open.push((block, self.undo.len()));
    }

    pub fn set(&mut self, key: K, value: V) {
        self.undo.push((key, std::mem::replace(&mut self.entries[key], value)));
    }
}

impl<K: EntityRef, V: Copy + Default> Index<K> for Scoped<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        &self.entries[key]
    }
}
