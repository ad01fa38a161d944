//! Decides what the registers hold as a block starts, and makes each edge into it agree.
//!
//! A block with one predecessor goes on from where that left off. Where paths meet, a value starts
//! in its planned register if most paths bring it in some register. Any other value stays in a
//! register only if all paths bring it in one. The first block of a cycle starts with just the
//! planned registers, since some of its predecessors are still to come.

use smallvec::SmallVec;

use super::state::{Snapshot, State, Status};
use super::walk::Walker;
use crate::ir::{Block, Edge, Place, Value};
use crate::machine::{MachineOp, Register, Registers, Role};

/// How many blocks of moves into one block are remembered, for other edges to share.
const SHARED: usize = 8;

/// What the paths into a block say about a value.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    /// How many bring it in a register, and how often those run.
    count: usize,
    frequency: f32,
    /// Dirty if it is so on any path.
    status: Status,
}

impl<Op: MachineOp> Walker<'_, '_, Op> {
    /// Whether `value`, as it is before an edge to `block`, is still needed after it.
    pub fn enters(&self, value: Value, block: Block) -> bool {
        self.usage.values[value].param_of != block.into()
            && self.usage.is_live(value, self.usage.lifetimes.blocks[block].start)
    }

    pub fn enter(&mut self, block: Block) {
        let mut sources: SmallVec<[Block; 4]> = self.cfg.predecessors(block).into();
        sources.dedup();
        let count = sources.len();
        sources.retain(|source| self.exits[*source].is_some());
        let is_cyclic = sources.len() < count;
        self.point = self.usage.lifetimes.blocks[block].start;
        let state = match sources[..] {
            [] => return,
            [only] if !is_cyclic && self.function.blocks[block].params.is_empty() => {
                self.resume(self.exit(only));
                return self.release_dead(self.state.occupied);
            }
            _ => self.agree(block, &sources, is_cyclic),
        };
        // The nearest source's moves come last, so that it may fall into them.
        sources.sort_by_key(|&source| std::cmp::Reverse(self.usage.lifetimes.blocks[source].start));
        let mut added = Vec::new();
        sources.iter().for_each(|&source| self.connect(source, block, &state, &mut added));
        self.function.layout.extend(added.into_iter().rev());
        for param in self.function.blocks[block].param_values() {
            let held = state.iter().find(|&(_, value)| value == param);
            held.into_iter().for_each(|(register, _)| self.spills.note_parameter(param, register));
        }
        let state = self.snapshots.take(&state);
        self.entries[block] = is_cyclic.then_some(state);
        self.resume(state);
    }

    pub fn leave(&mut self, block: Block) {
        let edges = &self.function.blocks[block].edges;
        self.exits[block] = (!edges.is_empty()).then(|| self.snapshots.take(&self.state));
        let targets = edges.iter().map(|edge| edge.target);
        for (index, target) in targets.clone().enumerate().filter(|_| edges.len() > 2) {
            self.table_edges.entry((block, target)).or_default().push(index);
        }
        let mut earlier: SmallVec<[(Block, Snapshot); 2]> =
            targets.filter_map(|target| Some((target, self.entries[target]?))).collect();
        earlier.sort_unstable_by_key(|&(target, _)| target);
        earlier.dedup_by_key(|&mut (target, _)| target);
        for (target, snapshot) in earlier {
            self.resume(snapshot);
            let (state, mut added) = (std::mem::take(&mut self.state), Vec::new());
            self.connect(block, target, &state, &mut added);
            self.function.layout.extend(added);
        }
    }

    fn exit(&self, block: Block) -> Snapshot {
        self.exits[block].expect("the block has been walked")
    }

    /// The state in which `block` starts.
    fn agree(&mut self, block: Block, sources: &[Block], is_cyclic: bool) -> State {
        let (mut total, mut likeliest) = (0.0, (0.0, sources[0]));
        for &source in sources {
            let frequency = self.usage.frequency_of_edge(source, block);
            total += frequency;
            likeliest = if frequency > likeliest.0 { (frequency, source) } else { likeliest };
            let exit = self.exit(source);
            for (register, value) in self.snapshots.contents(exit) {
                let votes = &mut self.votes[value];
                (votes.count, votes.frequency) = (votes.count + 1, votes.frequency + frequency);
                votes.status = votes.status.max(Status::of(register, exit.clean));
            }
        }
        // What a call left in registers must still be there.
        let first = &self.function.blocks[block].insts[0];
        let received = if first.op.role() == Role::Receive { first.results() } else { &[] };
        let mut state = State::default();
        for &(value, planned) in &self.plan.entering[block] {
            let votes = std::mem::take(&mut self.votes[value]);
            let is_param = self.usage.values[value].param_of == block.into();
            let is_wanted = is_param || is_cyclic || 2.0 * votes.frequency >= total;
            if is_wanted && !Registers::of(received).contains(planned) {
                state.put(planned, value, if is_param { Status::Dirty } else { votes.status });
            }
        }
        for (register, value) in
            self.snapshots.contents(self.exit(likeliest.1)).filter(|_| !is_cyclic)
        {
            let votes = self.votes[value];
            if votes.count == sources.len()
                && !state.occupied.contains(register)
                && self.enters(value, block)
            {
                state.put(register, value, votes.status);
            }
        }
        for &source in sources {
            let exit = self.snapshots.contents(self.exit(source));
            exit.for_each(|(_, value)| self.votes[value] = Votes::default());
        }
        state
    }

    /// Makes the edges from `source` to `target` end in `state`. Adds any new blocks to `added`.
    fn connect(&mut self, source: Block, target: Block, state: &State, added: &mut Vec<Block>) {
        let mut previous: Option<(Edge, Edge)> = None;
        let indices = self.edges_towards(source, target);
        for &index in &indices {
            let edge = &self.function.blocks[source].edges[index];
            if let Some((_, after)) = previous.as_ref().filter(|(before, _)| before == edge) {
                self.function.blocks[source].edges[index] = after.clone();
                continue;
            }
            let edge = Edge { target, args: SmallVec::from_slice(&edge.args) };
            self.write_moves(source, &edge, state);
            self.put_on_edge(source, index, added);
            if indices.len() > 1 {
                previous = Some((edge, self.function.blocks[source].edges[index].clone()));
            }
        }
    }

    fn edges_towards(&mut self, source: Block, target: Block) -> SmallVec<[usize; 2]> {
        let edges = &self.function.blocks[source].edges;
        match edges.len() {
            ..=2 => (0..edges.len()).filter(|&index| edges[index].target == target).collect(),
            _ => self.table_edges.remove(&(source, target)).unwrap_or_default(),
        }
    }

    fn write_moves(&mut self, source: Block, edge: &Edge, state: &State) {
        self.resume(self.exit(source));
        self.frequency = self.usage.frequency_of_edge(source, edge.target);
        let mut stay_dirty = Registers::NONE;
        for (register, value) in state.iter() {
            if self.usage.values[value].param_of == edge.target.into() {
                continue;
            }
            let held = self.find(value);
            stay_dirty |=
                held.filter(|_| !state.clean.contains(register)).unwrap_or(Register::CONSTANT);
            if held != Some(register) {
                self.add_move(register.place(), value);
            }
        }
        for register in (self.state.occupied - self.state.clean - stay_dirty).iter() {
            if self.enters(self.state.value(register), edge.target) {
                self.save(register);
            }
        }
        for (index, &arg) in edge.args.iter().enumerate() {
            let param = self.function.blocks[edge.target].params[index].value;
            let shares_slot = self.usage.leader(param) == self.usage.leader(arg)
                && self.usage.remat(arg).is_none();
            match state.iter().find(|&(_, value)| value == param) {
                Some((register, _)) => self.add_move(register.place(), arg),
                None if self.usage.lifetimes.values[param].hull().is_none() => {}
                None if shares_slot => self.find(arg).into_iter().for_each(|held| self.save(held)),
                None => {
                    let end = self.usage.lifetimes.blocks[source].end;
                    let slot = self.spills.slot_on_edge(self.usage.leader(param), end);
                    self.add_move(Place::Slot(slot), arg);
                }
            }
        }
        self.make_moves();
    }

    fn add_move(&mut self, to: Place, value: Value) {
        let source = self.source(value);
        let added = self.parallel.add(to, source, self.function.values.ty(value));
        added.expect("no two values start a block in one place");
    }

    /// Moves the instructions just written to where only this edge runs them.
    fn put_on_edge(&mut self, source: Block, index: usize, added: &mut Vec<Block>) {
        if self.done.is_empty() {
            return;
        }
        let blocks = &self.function.blocks;
        let is_alike = |&&other: &&Block| {
            blocks[other].edges[0] == blocks[source].edges[index]
                && blocks[other].insts.split_last().is_some_and(|(_, moves)| moves == self.done)
        };
        let holder = match blocks[source].insts[..] {
            [.., ref last] if last.op == Op::JUMP => source,
            _ if let Some(&alike) = added.iter().rev().take(SHARED).find(is_alike) => {
                self.function.blocks[source].edges[index] = alike.into();
                return self.done.clear();
            }
            _ => *added.push_mut(self.function.split_edge(source, index)),
        };
        let insts = &mut self.function.blocks[holder].insts;
        insts.splice(insts.len() - 1..insts.len() - 1, self.done.drain(..));
    }
}
