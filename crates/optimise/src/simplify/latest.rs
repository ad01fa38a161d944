//! A table for a walk down the dominator tree, whose entries hold only below the block that made them.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use varloc_mir::analysis::Dominators;
use varloc_mir::ir::Block;

/// How many entries of other branches a search passes over.
const MAX_PASSED: usize = 32;

pub struct Latest<K, V> {
    /// The index of each key's last entry.
    heads: FxHashMap<K, Option<u32>>,
    entries: Vec<Entry<V>>,
}

struct Entry<V> {
    value: V,
    block: Block,
    /// The entry that this one hides.
    earlier: Option<u32>,
}

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Latest { heads: FxHashMap::default(), entries: Vec::new() }
    }
}

impl<K: Hash + Eq, V: Copy> Latest<K, V> {
    /// The last entry from a block that dominates `block`.
    pub fn get(&self, key: &K, block: Block, tree: &Dominators) -> Option<V> {
        let index = visible(&self.entries, *self.heads.get(key)?, block, tree)?;
        Some(self.entries[index as usize].value)
    }

    pub fn insert(&mut self, key: K, value: V, block: Block, tree: &Dominators) {
        let head = self.heads.entry(key).or_default();
        let earlier = visible(&self.entries, *head, block, tree);
        *head = Some(self.entries.len() as u32);
        self.entries.push(Entry { value, block, earlier });
    }
}

fn visible<V>(
    entries: &[Entry<V>],
    head: Option<u32>,
    block: Block,
    tree: &Dominators,
) -> Option<u32> {
    std::iter::successors(head, |&index| entries[index as usize].earlier)
        .take(MAX_PASSED)
        .find(|&index| tree.dominates(entries[index as usize].block, block))
}
