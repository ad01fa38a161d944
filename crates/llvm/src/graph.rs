//! Algorithms on graphs whose nodes are numbers. None of them recurses.

/// The nodes `0..count`, each after all that it leads to, or else a node that leads to itself.
pub fn postorder<Successors: Iterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> Successors,
) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unseen,
        OnPath,
        Done,
    }
    let mut states = vec![State::Unseen; count];
    let (mut order, mut path) = (Vec::with_capacity(count), Vec::new());
    for root in 0..count {
        let mut next = Some(root);
        loop {
            match next.map(|node| (node, states[node])) {
                Some((node, State::OnPath)) => return Err(node),
                Some((node, State::Unseen)) => {
                    states[node] = State::OnPath;
                    path.push((node, successors(node)));
                }
                Some((_, State::Done)) => {}
                None => order.extend(path.pop().map(|(node, _)| {
                    states[node] = State::Done;
                    node
                })),
            }
            let Some((_, remaining)) = path.last_mut() else { break };
            next = remaining.next();
        }
    }
    Ok(order)
}

/// The edges of a directed graph, grouped by their sources.
pub struct Graph {
    /// Where each node's targets start, and where the last node's end.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// Each edge is a source and a target.
    pub fn new(nodes: usize, edges: impl DoubleEndedIterator<Item = (u32, u32)> + Clone) -> Self {
        let (mut starts, mut total) = (vec![0; nodes + 1], 0);
        edges.clone().for_each(|(source, _)| starts[source as usize] += 1);
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut targets = vec![0; total as usize];
        for (source, target) in edges.rev() {
            starts[source as usize] -= 1;
            targets[starts[source as usize] as usize] = target;
        }
        Graph { starts, targets }
    }

    #[inline]
    pub fn targets(&self, node: u32) -> &[u32] {
        let node = node as usize;
        &self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

const NONE: u32 = u32::MAX;

/// The dominator tree from node 0, by the simple form of Lengauer and Tarjan's algorithm.
pub struct Dominators {
    /// Each node's number in a preorder walk of the tree, and the size of its subtree. The size is 0
    /// for a node that is unreachable.
    subtrees: Vec<(u32, u32)>,
}

/// A reachable node. Each is named by its place in a depth-first search.
#[derive(Clone, Copy)]
struct Vertex {
    node: u32,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// In the forest of the vertices that are done, with compressed paths.
    ancestor: u32,
    /// The vertex with the least semidominator on the way to that ancestor.
    least: u32,
    /// The first vertex that has this one as its semidominator, and the next in such a list.
    bucket: u32,
    next_in_bucket: u32,
}

impl Dominators {
    pub fn new(successors: &Graph, predecessors: &Graph) -> Self {
        let (mut vertices, numbers) = search(successors);
        let mut path = Vec::new();
        for own in (1..vertices.len()).rev() {
            let Vertex { node, parent, .. } = vertices[own];
            let sources = predecessors.targets(node).iter().map(|&it| numbers[it as usize]);
            for source in sources.filter(|&source| source != NONE) {
                let least = least_above(&mut vertices, source, &mut path);
                let found = vertices[least as usize].semidominator;
                vertices[own].semidominator = vertices[own].semidominator.min(found);
            }
            let semidominator = vertices[own].semidominator as usize;
            vertices[own].next_in_bucket = vertices[semidominator].bucket;
            vertices[semidominator].bucket = own as u32;
            vertices[own].ancestor = parent;
            let mut waiting = std::mem::replace(&mut vertices[parent as usize].bucket, NONE);
            while waiting != NONE {
                let least = least_above(&mut vertices, waiting, &mut path);
                let is_earlier = vertices[least as usize].semidominator < parent;
                vertices[waiting as usize].dominator = if is_earlier { least } else { parent };
                waiting = vertices[waiting as usize].next_in_bucket;
            }
        }
        for own in 1..vertices.len() {
            let Vertex { dominator, semidominator, .. } = vertices[own];
            if dominator != semidominator {
                vertices[own].dominator = vertices[dominator as usize].dominator;
            }
        }
        Dominators::of(&vertices, numbers.len())
    }

    fn of(vertices: &[Vertex], nodes: usize) -> Self {
        let mut sizes = vec![1; vertices.len()];
        for own in (1..vertices.len()).rev() {
            sizes[vertices[own].dominator as usize] += sizes[own];
        }
        // The number that each vertex gives to its next child.
        let (mut next, mut subtrees) = (vec![0; vertices.len()], vec![(0, 0); nodes]);
        for (own, vertex) in vertices.iter().enumerate() {
            let number = next[vertex.dominator as usize];
            next[vertex.dominator as usize] += sizes[own];
            next[own] = number + 1;
            subtrees[vertex.node as usize] = (number, sizes[own]);
        }
        Dominators { subtrees }
    }

    #[inline]
    pub fn is_reachable(&self, node: u32) -> bool {
        self.subtrees[node as usize].1 > 0
    }

    /// Whether every path to the reachable node `b` passes `a`. A node dominates itself.
    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        let (first, size) = self.subtrees[a as usize];
        (first..first + size).contains(&self.subtrees[b as usize].0)
    }
}

/// The vertices in depth-first order, and the vertex of each node.
fn search(graph: &Graph) -> (Vec<Vertex>, Vec<u32>) {
    let mut numbers = vec![NONE; graph.starts.len() - 1];
    let (mut vertices, mut pending) = (Vec::with_capacity(numbers.len() / 2), vec![(0, 0)]);
    while let Some((node, parent)) = pending.pop() {
        if numbers[node as usize] == NONE {
            let own = vertices.len() as u32;
            numbers[node as usize] = own;
            vertices.push(Vertex {
                node,
                parent,
                semidominator: own,
                dominator: 0,
                ancestor: NONE,
                least: own,
                bucket: NONE,
                next_in_bucket: NONE,
            });
            pending.extend(graph.targets(node).iter().map(|&target| (target, own)));
        }
    }
    (vertices, numbers)
}

/// The vertex with the least semidominator from `start` up to the root of its tree, which is left
/// out unless it is `start`. `path` is only room to work in.
fn least_above(vertices: &mut [Vertex], start: u32, path: &mut Vec<usize>) -> u32 {
    let mut top = start as usize;
    while vertices.get(vertices[top].ancestor as usize).is_some_and(|it| it.ancestor != NONE) {
        path.push(top);
        top = vertices[top].ancestor as usize;
    }
    while let Some(own) = path.pop() {
        let Vertex { least, ancestor, .. } = vertices[top];
        let semidominator = |vertex: u32| vertices[vertex as usize].semidominator;
        if semidominator(least) < semidominator(vertices[own].least) {
            vertices[own].least = least;
        }
        (vertices[own].ancestor, top) = (ancestor, own);
    }
    vertices[start as usize].least
}

#[cfg(test)]
mod tests {
    use super::{Dominators, Graph};

    #[test]
    fn a_node_dominates_those_that_are_unreachable_without_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let nodes = random.u32(2..14);
            let edges: Vec<_> =
                (0..2 * nodes).map(|_| (random.u32(..nodes), random.u32(1..nodes))).collect();
            let without = |cut: u32| {
                let kept = edges.iter().copied().filter(|&(source, _)| source != cut);
                let reversed = kept.clone().map(|(source, target)| (target, source));
                Dominators::new(
                    &Graph::new(nodes as usize, kept),
                    &Graph::new(nodes as usize, reversed),
                )
            };
            let whole = without(nodes);
            for (a, cut) in (0..nodes).map(|a| (a, without(a))) {
                for b in (0..nodes).filter(|&b| whole.is_reachable(b)) {
                    assert_eq!(whole.dominates(a, b), a == b || !cut.is_reachable(b), "{edges:?}");
                }
            }
        }
    }
}
