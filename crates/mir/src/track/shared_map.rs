//! Maps from small numbers to numbers, which share all that they have in common.
//!
//! Each block keeps one. Copying is free, and comparing two takes time in proportion to how much
//! they differ, so the cost of tracking does not grow as variables times blocks.
//!
//! A map is a tree of fixed depth. The nodes of all of a function's maps lie in one [`Forest`],
//! and are freed with it.

const STEP: u32 = 4;
const WIDTH: usize = 1 << STEP;

/// How many steps of the budget a new node counts for, so that it bounds memory too.
const STEPS_PER_NODE: usize = 4;

/// A leaf's values, or the numbers of a branch's children.
type Node = [u32; WIDTH];

/// The number of the node that is all zeros, and so an empty tree of any depth.
const EMPTY: u32 = 0;

/// Every key that has not been set maps to 0. `==` asks whether two are the very same tree.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SharedMap {
    root: u32,
}

/// A map that is being changed.
pub struct Draft {
    root: u32,
    /// From this number on, any node that it has is its own.
    first_own: u32,
}

impl SharedMap {
    #[inline]
    pub fn get(self, forest: &Forest, key: u32) -> u32 {
        let (mut entry, mut shift) = (self.root, forest.shift + STEP);
        while shift > 0 {
            shift -= STEP;
            entry = forest.node(entry)[lane(key, shift)];
        }
        entry
    }

    pub fn draft(self, forest: &Forest) -> Draft {
        Draft { root: self.root, first_own: forest.nodes.len() as u32 }
    }
}

impl Draft {
    #[inline]
    pub fn get(&self, forest: &Forest, key: u32) -> u32 {
        SharedMap { root: self.root }.get(forest, key)
    }

    pub fn set(&mut self, forest: &mut Forest, key: u32, value: u32) {
        if self.get(forest, key) == value {
            return;
        }
        self.root = self.own(forest, self.root);
        let (mut node, mut shift) = (self.root, forest.shift);
        while shift > 0 {
            let child = self.own(forest, forest.node(node)[lane(key, shift)]);
            forest.nodes[node as usize][lane(key, shift)] = child;
            (node, shift) = (child, shift - STEP);
        }
        forest.nodes[node as usize][lane(key, 0)] = value;
    }

    /// The map as it is now, which later changes leave alone.
    pub fn snapshot(&mut self, forest: &Forest) -> SharedMap {
        self.first_own = forest.nodes.len() as u32;
        SharedMap { root: self.root }
    }

    fn own(&self, forest: &mut Forest, number: u32) -> u32 {
        if number >= self.first_own { number } else { forest.add(*forest.node(number)) }
    }
}

/// Recent results of [`Forest::meet`] on subtrees, which neighbouring blocks ask for again. It suits
/// only meets that always combine values in the same way. The default remembers nothing.
#[derive(Default)]
pub struct Memo(Vec<([u32; 3], u32)>);

impl Memo {
    /// One for maps of the keys below `limit`.
    pub fn new(limit: usize) -> Self {
        Memo(vec![([EMPTY; 3], EMPTY); limit.next_power_of_two()])
    }

    fn entry(&mut self, [own, ..]: [u32; 3]) -> Option<&mut ([u32; 3], u32)> {
        let index = own as usize & self.0.len().wrapping_sub(1);
        self.0.get_mut(index)
    }
}

pub struct Forest {
    nodes: Vec<Node>,
    /// How many low bits of a key are left for the levels under a root.
    shift: u32,
    /// How many nodes the budget has been told of.
    counted: usize,
}

impl Forest {
    /// For maps of the keys below `limit`.
    pub fn new(limit: usize, expected_nodes: usize) -> Self {
        let mut nodes = Vec::with_capacity(expected_nodes + 1);
        nodes.push([0; WIDTH]);
        Forest { nodes, shift: limit.saturating_sub(1).max(1).ilog2() / STEP * STEP, counted: 0 }
    }

    /// What the nodes have cost that were made since this was last asked.
    pub fn take_steps(&mut self) -> usize {
        STEPS_PER_NODE * (self.nodes.len() - std::mem::replace(&mut self.counted, self.nodes.len()))
    }

    /// `map` with every key below `limit` set to 0.
    pub fn without_keys_below(&mut self, map: SharedMap, limit: u32) -> SharedMap {
        SharedMap { root: self.clear(map.root, self.shift, limit) }
    }

    pub fn are_equal(&self, a: SharedMap, b: SharedMap) -> bool {
        self.equal(a.root, b.root, self.shift)
    }

    /// Visits, in order, each key whose value differs, with its old and new values.
    pub fn differences(
        &self,
        old: SharedMap,
        new: SharedMap,
        mut visit: impl FnMut(u32, u32, u32),
    ) {
        self.compare(old.root, new.root, self.shift, 0, &mut visit);
    }

    /// `map` with a new value for each key that it has, and on which `old` and `new` differ.
    /// `combine` makes that from the key, its value in `map` and its value in `new`. If no value
    /// changes, the result is `map` itself.
    pub fn meet(
        &mut self,
        map: SharedMap,
        (old, new): (SharedMap, SharedMap),
        memo: &mut Memo,
        mut combine: impl FnMut(u32, u32, u32) -> u32,
    ) -> SharedMap {
        let roots = [map.root, old.root, new.root];
        SharedMap { root: self.merge(roots, self.shift, 0, memo, &mut combine) }
    }

    fn node(&self, number: u32) -> &Node {
        &self.nodes[number as usize]
    }

    fn add(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    /// A number for `node`: that of one of the `likely` nodes, if it is the same.
    fn share(&mut self, node: Node, likely: &[u32]) -> u32 {
        let same = likely.iter().copied().find(|&number| *self.node(number) == node);
        same.unwrap_or_else(|| self.add(node))
    }

    /// The indices at which two nodes differ.
    #[inline]
    fn unequal_lanes(&self, a: u32, b: u32) -> impl Iterator<Item = usize> + use<> {
        let pairs = self.node(a).iter().zip(self.node(b)).enumerate();
        let mut lanes = pairs.fold(0u32, |lanes, (lane, (a, b))| lanes | u32::from(a != b) << lane);
        std::iter::from_fn(move || {
            let lowest = (lanes != 0).then(|| lanes.trailing_zeros() as usize);
            lanes &= lanes.wrapping_sub(1);
            lowest
        })
    }

    fn clear(&mut self, number: u32, shift: u32, limit: u32) -> u32 {
        let whole = (limit >> shift) as usize;
        if number == EMPTY || limit == 0 {
            return number;
        } else if whole >= WIDTH {
            return EMPTY;
        }
        let mut node = *self.node(number);
        node[..whole].fill(0);
        if shift > 0 {
            node[whole] = self.clear(node[whole], shift - STEP, limit % (1 << shift));
        }
        self.share(node, &[number, EMPTY])
    }

    fn equal(&self, a: u32, b: u32, shift: u32) -> bool {
        let is_alike = |lane: usize| {
            shift > 0 && self.equal(self.node(a)[lane], self.node(b)[lane], shift - STEP)
        };
        a == b || self.unequal_lanes(a, b).all(is_alike)
    }

    fn compare(
        &self,
        old: u32,
        new: u32,
        shift: u32,
        first: u32,
        visit: &mut impl FnMut(u32, u32, u32),
    ) {
        if old == new {
            return;
        }
        for lane in self.unequal_lanes(old, new) {
            let key = first | (lane as u32) << shift;
            let (old, new) = (self.node(old)[lane], self.node(new)[lane]);
            match shift {
                0 => visit(key, old, new),
                _ => self.compare(old, new, shift - STEP, key, visit),
            }
        }
    }

    fn merge(
        &mut self,
        nodes @ [own, old, new]: [u32; 3],
        shift: u32,
        first: u32,
        memo: &mut Memo,
        combine: &mut impl FnMut(u32, u32, u32) -> u32,
    ) -> u32 {
        if own == EMPTY || old == new {
            return own;
        } else if let Some(&mut (_, result)) = memo.entry(nodes).filter(|entry| entry.0 == nodes) {
            return result;
        }
        let mut node = *self.node(own);
        for lane in self.unequal_lanes(old, new) {
            let key = first | (lane as u32) << shift;
            let entries = [node[lane], self.node(old)[lane], self.node(new)[lane]];
            node[lane] = match entries {
                [0, ..] => 0,
                [own, _, new] if shift == 0 => combine(key, own, new),
                _ => self.merge(entries, shift - STEP, key, memo, combine),
            };
        }
        let result = self.share(node, &[own, new, EMPTY]);
        if let Some(entry) = memo.entry(nodes) {
            *entry = (nodes, result);
        }
        result
    }
}

fn lane(key: u32, shift: u32) -> usize {
    (key >> shift) as usize % WIDTH
}

#[cfg(test)]
mod tests {
    use super::{Forest, Memo, SharedMap};

    #[test]
    fn maps_behave_as_plain_arrays_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for limit in [1, 16, 17, 256, 257, 5000] {
            let (mut forest, mut memo) = (Forest::new(limit, 0), Memo::new(limit));
            let mut versions = vec![(SharedMap::default(), vec![0; limit])];
            for _ in 0..200 {
                let [(map, model), (old, old_model), (new, new_model)] =
                    [(); 3].map(|()| &versions[random.usize(..versions.len())]);
                let (mut draft, mut model) = (map.draft(&forest), model.clone());
                for _ in 0..3 {
                    let (key, value) = (random.usize(..limit), random.u32(..3));
                    draft.set(&mut forest, key as u32, value);
                    model[key] = value;
                }
                let mut map = draft.snapshot(&forest);
                if random.u32(..20) == 0 {
                    let cleared = random.usize(..=limit);
                    map = forest.without_keys_below(map, cleared as u32);
                    model[..cleared].fill(0);
                }
                if random.u32(..4) == 0 {
                    let combine = |key, own, new| (key + own + 2 * new) % 3;
                    map = forest.meet(map, (*old, *new), &mut memo, combine);
                    for (key, own) in model.iter_mut().enumerate() {
                        if *own != 0 && old_model[key] != new_model[key] {
                            *own = combine(key as u32, *own, new_model[key]);
                        }
                    }
                }

                let mut found = Vec::new();
                forest.differences(*old, map, |key, old, new| found.push((key, old, new)));
                let pairs = (0..).zip(old_model).zip(&model).map(|((key, &a), &b)| (key, a, b));
                assert_eq!(found, pairs.filter(|(_, a, b)| a != b).collect::<Vec<_>>());
                assert_eq!(forest.are_equal(*old, map), found.is_empty());
                versions.push((map, model));
            }
        }
    }
}
