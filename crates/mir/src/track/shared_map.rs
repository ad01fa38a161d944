//! A map from small numbers to numbers, whose copies share all that they have in common.
//!
//! Each block keeps one. Copying is free, and comparing two takes time in proportion to how much
//! they differ, so the cost of tracking does not grow as variables times blocks.

use std::rc::Rc;

const STEP: u32 = 4;
const WIDTH: usize = 1 << STEP;

/// Every key that has not been set maps to 0.
#[derive(Clone, Default)]
pub struct SharedMap {
    root: Link,
    /// How many low bits of a key are left for the levels under the root.
    shift: u32,
}

type Link = Option<Rc<Node>>;

#[derive(Clone)]
enum Node {
    Leaf([u32; WIDTH]),
    Branch([Link; WIDTH]),
}

impl SharedMap {
    /// An empty map for the keys below `limit`.
    pub fn new(limit: usize) -> Self {
        SharedMap { root: None, shift: limit.saturating_sub(1).max(1).ilog2() / STEP * STEP }
    }

    pub fn get(&self, key: u32) -> u32 {
        let (mut link, mut shift) = (&self.root, self.shift);
        loop {
            let index = (key >> shift) as usize % WIDTH;
            match link.as_deref() {
                None => return 0,
                Some(Node::Leaf(values)) => return values[index],
                Some(Node::Branch(children)) => (link, shift) = (&children[index], shift - STEP),
            }
        }
    }

    pub fn set(&mut self, key: u32, value: u32) {
        if self.get(key) == value {
            return;
        }
        let (mut link, mut shift) = (&mut self.root, self.shift);
        loop {
            let index = (key >> shift) as usize % WIDTH;
            let empty = || {
                if shift == 0 { Node::Leaf([0; WIDTH]) } else { Node::Branch(Default::default()) }
            };
            match Rc::make_mut(link.get_or_insert_with(|| Rc::new(empty()))) {
                Node::Leaf(values) => return values[index] = value,
                Node::Branch(children) => (link, shift) = (&mut children[index], shift - STEP),
            }
        }
    }

    /// Sets every key below `limit` to 0.
    pub fn clear_below(&mut self, limit: u32) {
        if let Some(cleared) = cleared_below(&self.root, self.shift, limit) {
            self.root = cleared;
        }
    }

    pub fn differs_from(&self, other: &SharedMap) -> bool {
        differs(self.root.as_deref(), other.root.as_deref())
    }

    /// Visits, in order, each key whose value differs, with its value here and in `other`. The two
    /// maps have the same limit.
    pub fn differences(&self, other: &SharedMap, mut visit: impl FnMut(u32, u32, u32)) {
        compare(self.root.as_deref(), other.root.as_deref(), 0, &mut visit);
    }
}

/// A copy of a subtree without its first `limit` keys, unless it has none of them anyway.
fn cleared_below(link: &Link, shift: u32, limit: u32) -> Option<Link> {
    let (node, whole) = (link.as_deref()?, (limit >> shift) as usize);
    if whole >= WIDTH {
        return Some(None);
    }
    let cleared = match node {
        Node::Leaf(values) => {
            values[..whole].iter().find(|&&value| value != 0)?;
            Node::Leaf(std::array::from_fn(|index| if index < whole { 0 } else { values[index] }))
        }
        Node::Branch(children) => {
            let partial = cleared_below(&children[whole], shift - STEP, limit % (1 << shift));
            if partial.is_none() && children[..whole].iter().all(Option::is_none) {
                return None;
            }
            let mut children = children.clone();
            children[..whole].fill(None);
            partial.into_iter().for_each(|partial| children[whole] = partial);
            Node::Branch(children)
        }
    };
    Some(Some(Rc::new(cleared)))
}

fn values(node: Option<&Node>) -> &[u32; WIDTH] {
    if let Some(Node::Leaf(values)) = node { values } else { &[0; WIDTH] }
}

fn child(node: Option<&Node>, index: usize) -> Option<&Node> {
    if let Some(Node::Branch(children)) = node { children[index].as_deref() } else { None }
}

fn is_shared(a: Option<&Node>, b: Option<&Node>) -> bool {
    a.map(std::ptr::from_ref) == b.map(std::ptr::from_ref)
}

fn differs(ours: Option<&Node>, theirs: Option<&Node>) -> bool {
    match ours.or(theirs) {
        _ if is_shared(ours, theirs) => false,
        Some(Node::Leaf(_)) => values(ours) != values(theirs),
        _ => (0..WIDTH).any(|index| differs(child(ours, index), child(theirs, index))),
    }
}

fn compare(
    ours: Option<&Node>,
    theirs: Option<&Node>,
    prefix: u32,
    visit: &mut impl FnMut(u32, u32, u32),
) {
    if is_shared(ours, theirs) {
        return;
    }
    if let Some(Node::Leaf(_)) = ours.or(theirs) {
        for (key, (&ours, &theirs)) in
            (prefix << STEP..).zip(values(ours).iter().zip(values(theirs)))
        {
            if ours != theirs {
                visit(key, ours, theirs);
            }
        }
        return;
    }
    for index in 0..WIDTH {
        let (ours, theirs) = (child(ours, index), child(theirs, index));
        if !is_shared(ours, theirs) {
            compare(ours, theirs, prefix << STEP | index as u32, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SharedMap;

    #[test]
    fn copies_differ_as_plain_arrays_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for limit in [1, 16, 17, 256, 257, 5000] {
            let mut versions = vec![(SharedMap::new(limit), vec![0; limit])];
            for _ in 0..200 {
                let (mut map, mut model) = versions[random.usize(..versions.len())].clone();
                let (key, value) = (random.usize(..limit), random.u32(..3));
                map.set(key as u32, value);
                model[key] = value;
                if random.u32(..20) == 0 {
                    let cleared = random.usize(..=limit);
                    map.clear_below(cleared as u32);
                    model[..cleared].fill(0);
                }

                let (other, other_model) = &versions[random.usize(..versions.len())];
                let mut found = Vec::new();
                map.differences(other, |key, ours, theirs| found.push((key, ours, theirs)));
                let pairs = (0..).zip(&model).zip(other_model).map(|((key, &a), &b)| (key, a, b));
                assert_eq!(found, pairs.filter(|(_, a, b)| a != b).collect::<Vec<_>>());
                assert_eq!(map.differs_from(other), !found.is_empty());
                versions.push((map, model));
            }
        }
    }
}
