//! Finds strongly connected components, by Gabow's path-based search.
//!
//! It follows edges backwards, which finds the same ones and reads far less memory than blocks take.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::Block;

pub type Predecessors = SecondaryMap<Block, SmallVec<[Block; 4]>>;

#[derive(Default)]
pub struct CycleFinder {
    states: SecondaryMap<Block, State>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Outside the region, or known to be in no cycle.
    #[default]
    Done,
    Unvisited,
    /// At this index in the list of blocks whose component is not known yet.
    Open(u32),
    /// In the cycle of this number.
    InCycle(u32),
}

impl CycleFinder {
    /// The components of several blocks that lie within `region`, each in the region's order.
    pub fn cycles(&mut self, predecessors: &Predecessors, region: &[Block]) -> Vec<Vec<Block>> {
        region.iter().for_each(|&block| self.states[block] = State::Unvisited);
        let (mut cycles, mut open, mut roots) = (Vec::new(), Vec::new(), Vec::new());
        let mut path = Vec::new();
        for &start in region {
            let mut next = Some(start);
            loop {
                match next.map(|block| (block, self.states[block])) {
                    Some((block, State::Unvisited)) => {
                        self.states[block] = State::Open(open.len() as u32);
                        roots.push(open.len());
                        path.push((open.len(), predecessors[block].iter()));
                        open.push(block);
                    }
                    Some((_, State::Open(index))) => {
                        while roots.pop_if(|root| *root > index as usize).is_some() {}
                    }
                    Some((_, State::Done | State::InCycle(_))) => {}
                    None => {
                        if let Some((index, _)) = path.pop()
                            && roots.pop_if(|root| *root == index).is_some()
                        {
                            let mut state = State::Done;
                            if open.len() > index + 1 {
                                state = State::InCycle(cycles.len() as u32);
                                cycles.push(Vec::with_capacity(open.len() - index));
                            }
                            open.drain(index..).for_each(|block| self.states[block] = state);
                        }
                    }
                }
                let Some((_, sources)) = path.last_mut() else { break };
                next = sources.next().copied();
            }
        }
        for &block in region {
            if let State::InCycle(number) = std::mem::take(&mut self.states[block]) {
                cycles[number as usize].push(block);
            }
        }
        cycles
    }
}
