//! Joins the edges that pass the same arguments to the same block, so that they share one set of
//! moves and constants. The many early exits of a C function are the usual case.
//!
//! ```text
//! branch %a -> exit(-1), next          branch %a -> failed, next
//! branch %b -> exit(-1), rest    =>    branch %b -> failed, rest
//!                                      failed: jump -> exit(-1)
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::generic::Function;
use crate::ir::{Block, Immediate, Value};

#[derive(PartialEq, Eq, Hash)]
enum Argument {
    Immediate(Immediate),
    Value(Value),
}

pub fn share(function: &mut Function) {
    // Lists of alike edges, each edge by its block and index, in order of first appearance.
    let mut groups = Vec::<SmallVec<[(Block, usize); 2]>>::new();
    let mut known = FxHashMap::with_capacity_and_hasher(function.layout.len(), FxBuildHasher);
    for &block in &function.layout {
        let data = &function.blocks[block];
        let edges = data.edges.iter().enumerate().filter(|_| data.unwind_edge().is_none());
        for (index, edge) in edges.filter(|(_, edge)| !edge.args.is_empty()) {
            let argument = |&value| {
                function
                    .values
                    .as_immediate(value)
                    .map_or(Argument::Value(value), Argument::Immediate)
            };
            let args: SmallVec<[Argument; 1]> = edge.args.iter().map(argument).collect();
            let group = *known.entry((edge.target, args)).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), SmallVec::new);
            groups[group].push((block, index));
        }
    }
    let mut before = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    for group in groups.iter().filter(|group| group.len() > 1) {
        let (block, index) = group[0];
        let target = function.blocks[block].edges[index].target;
        let shared = function.split_edge(block, index);
        group
            .iter()
            .for_each(|&(block, index)| function.blocks[block].edges[index] = shared.into());
        before[target].push(shared);
    }
    let with_shared = |&block: &Block| before[block].iter().copied().chain([block]);
    function.layout = function.layout.iter().flat_map(with_shared).collect();
}
