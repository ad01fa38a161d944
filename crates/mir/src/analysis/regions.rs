//! Single-entry regions of the layout, which a search backwards can cross in one step.
//!
//! Blocks are named here by their index in the layout. A block's region is the shortest run of
//! blocks that holds every way back from it to an earlier one, the region's *head*. Only the head
//! has edges into the region. The head has a region of its own, and so on to the entry.
//!
//! ```text
//! 0: branch -> 1, 2
//! 1: jump -> 3          the head of 3 is 0, and 1 and 2 are in its region
//! 2: jump -> 3
//! 3: ...
//! ```

use super::Cfg;
use crate::ir::Function;

/// The blocks after `head`, up to and including `last`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub head: u32,
    pub last: u32,
}

impl Region {
    fn union(self, other: Region) -> Region {
        Region { head: self.head.min(other.head), last: self.last.max(other.last) }
    }
}

pub struct Regions {
    own: Vec<Region>,
    /// Each block's region with those of several heads before it, and how many regions that is.
    /// These are Myers's skew-binary jump pointers, so a search takes a logarithmic number of steps.
    joined: Vec<(Region, u32)>,
}

impl Regions {
    pub fn new<Op>(function: &Function<Op>, cfg: &Cfg) -> Self {
        let indices = function.layout_indices();
        let mut own = vec![Region::default()];
        // Each region takes in those of its blocks: first the earlier ones, and then the later.
        let mut open = Vec::new();
        for (index, &block) in (0..).zip(&function.layout).skip(1) {
            let only = |source| Region { head: source, last: source };
            let sources = cfg.predecessors(block).iter().map(|&source| only(indices[source]));
            let mut region = sources.fold(only(index - 1), Region::union);
            while let Some(inner) = open.pop_if(|inner| *inner > region.head) {
                region = region.union(own[inner as usize]);
            }
            own.push(region);
            open.push(index);
        }
        open.clear();
        for index in (1..own.len()).rev() {
            while let Some(inner) = open.pop_if(|inner| *inner <= own[index].last) {
                own[index] = own[index].union(own[inner as usize]);
            }
            open.push(index as u32);
        }

        let mut joined = vec![(own[0], 0)];
        for &region in &own[1..] {
            let (near, count) = joined[region.head as usize];
            let (far, other_count) = joined[near.head as usize];
            joined.push(match count == other_count {
                true => (region.union(near).union(far), 2 * count + 1),
                false => (region, 1),
            });
        }
        Regions { own, joined }
    }

    /// The region of a block.
    pub fn of(&self, block: u32) -> Region {
        self.own[block as usize]
    }

    /// The region of `block`, with those of as many heads in turn as keep it within `bounds`.
    pub fn widest(&self, mut block: u32, bounds: Region) -> Option<Region> {
        let mut widest = None;
        while block > 0 {
            let steps = [self.joined[block as usize].0, self.of(block)];
            let Some(step) = steps.into_iter().find(|&step| bounds.union(step) == bounds) else {
                break;
            };
            widest = Some(step.union(widest.unwrap_or(step)));
            block = step.head;
        }
        widest
    }
}
