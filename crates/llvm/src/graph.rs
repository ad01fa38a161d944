//! Orders definitions that refer to each other, without recursion.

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
