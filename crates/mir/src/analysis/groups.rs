//! A list for each entity, all in one allocation.

use std::marker::PhantomData;
use std::ops::Index;

use cranelift_entity::EntityRef;

pub struct Groups<E, T> {
    /// Entity `n` has `items[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    items: Vec<T>,
    entity: PhantomData<E>,
}

impl<E: EntityRef, T: Copy> Groups<E, T> {
    /// Sorts items among the first `count` entities. Those of each keep their order.
    pub fn new(count: usize, pairs: &[(E, T)]) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|(entity, _)| starts[entity.index()] += 1);
        accumulate(&mut starts);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(entity, item) in pairs.iter().rev() {
            starts[entity.index()] -= 1;
            items[starts[entity.index()] as usize] = item;
        }
        Groups { starts, items, entity: PhantomData }
    }

    /// From the list of each entity in turn.
    pub fn of(lists: impl ExactSizeIterator<Item = impl Iterator<Item = T>>) -> Self {
        let mut starts = Vec::with_capacity(lists.len() + 1);
        let mut items = Vec::with_capacity(2 * lists.len());
        starts.push(0);
        for list in lists {
            list.for_each(|item| items.push(item));
            starts.push(items.len() as u32);
        }
        Groups { starts, items, entity: PhantomData }
    }
}

impl<E: EntityRef> Groups<E, E> {
    /// For each entity, those of `owners` that list it, in that order.
    pub fn inverse(&self, owners: &[E]) -> Self {
        let mut starts = vec![0; self.starts.len()];
        for &owner in owners {
            self[owner].iter().for_each(|item| starts[item.index()] += 1);
        }
        let mut items = vec![E::new(0); accumulate(&mut starts)];
        for &owner in owners.iter().rev() {
            for item in &self[owner] {
                starts[item.index()] -= 1;
                items[starts[item.index()] as usize] = owner;
            }
        }
        Groups { starts, items, entity: PhantomData }
    }
}

/// Turns the length of each list into where it ends, and gives the total.
fn accumulate(lengths: &mut [u32]) -> usize {
    let mut total = 0;
    for length in lengths {
        total += *length;
        *length = total;
    }
    total as usize
}

impl<E: EntityRef, T> Index<E> for Groups<E, T> {
    type Output = [T];

    #[inline]
    fn index(&self, entity: E) -> &[T] {
        &self.items[self.starts[entity.index()] as usize..self.starts[entity.index() + 1] as usize]
    }
}
