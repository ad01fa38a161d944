//! Union-find.

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use cranelift_entity::{EntityRef, SecondaryMap};

/// Disjoint sets of entities, each named by one of them, its leader. At first each is alone.
pub struct Partition<E: EntityRef + ReservedValue> {
    links: SecondaryMap<E, PackedOption<E>>,
}

impl<E: EntityRef + ReservedValue> Default for Partition<E> {
    fn default() -> Self {
        Partition { links: SecondaryMap::new() }
    }
}

impl<E: EntityRef + ReservedValue> Partition<E> {
    pub fn leader(&mut self, mut member: E) -> E {
        while let Some(next) = self.links[member].expand() {
            let further = self.links[next].expand().unwrap_or(next);
            self.links[member] = further.into();
            member = further;
        }
        member
    }

    /// Unites two sets under the leader of the first.
    pub fn join(&mut self, first: E, second: E) {
        let (first, second) = (self.leader(first), self.leader(second));
        if first != second {
            self.links[second] = first.into();
        }
    }
}
