//! Finds strongly connected components, by Gabow's path-based search.

use cranelift_entity::SecondaryMap;

use crate::ir::Block;
use crate::wasm::Function;

#[derive(Default)]
pub struct CycleFinder {
    states: SecondaryMap<Block, State>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Outside the region, or in a component that is complete.
    #[default]
    Done,
    Unvisited,
    /// At this index in the list of blocks whose component is not known yet.
    Open(usize),
}

impl CycleFinder {
    /// The components of several blocks that lie within `region`.
    pub fn cycles(&mut self, function: &Function, region: &[Block]) -> Vec<Vec<Block>> {
        region.iter().for_each(|&block| self.states[block] = State::Unvisited);
        let (mut cycles, mut open, mut roots) = (Vec::new(), Vec::new(), Vec::new());
        let mut path = Vec::new();
        for &start in region {
            let mut next = Some(start);
            loop {
                match next.map(|block| (block, self.states[block])) {
                    Some((block, State::Unvisited)) => {
                        self.states[block] = State::Open(open.len());
                        roots.push(open.len());
                        path.push((open.len(), function.blocks[block].successors()));
                        open.push(block);
                    }
                    Some((_, State::Open(index))) => {
                        while roots.pop_if(|root| *root > index).is_some() {}
                    }
                    Some((_, State::Done)) => {}
                    None => {
                        if let Some((index, _)) = path.pop()
                            && roots.pop_if(|root| *root == index).is_some()
                        {
                            open[index..]
                                .iter()
                                .for_each(|&block| self.states[block] = State::Done);
                            cycles.extend((open.len() > index + 1).then(|| open[index..].to_vec()));
                            open.truncate(index);
                        }
                    }
                }
                let Some((_, successors)) = path.last_mut() else { break };
                next = successors.next();
            }
        }
        cycles
    }
}
