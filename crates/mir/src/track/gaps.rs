//! For `varloc explain`: why one part of a variable has no location, at each address where it has
//! none.
//!
//! The journal goes by layout, so it knows the cause of a loss only inside the block where that
//! happens. Here causes follow the control flow: a block that starts without a location has the
//! cause that a predecessor ends with. Two passes let causes come round loops.

use cranelift_entity::SecondaryMap;
use varloc_history::Place;

use super::journal::{Change, Moment};
use super::locate::history_place;
use super::{Code, Effect};
use crate::ir::{Block, Opcode};
use crate::pass::{Availability, Cause, Gap};

/// Whether a part is located, and then the first place that it reads.
pub type Verdict = Result<Option<Place>, Gap>;

/// What the journal says of a part in one block.
#[derive(Clone, Copy, Default)]
struct Passage<'a> {
    /// The change that holds at its start.
    entering: Option<&'a Change>,
    later: &'a [Change],
}

struct Solver<'a, Op> {
    code: &'a Code<'a, Op>,
    /// The rank of the last block in the part's scope.
    last_rank: u32,
    leaving: SecondaryMap<Block, Option<Verdict>>,
}

/// The verdict on a part from each address on, given its `changes`. Of several, the last counts.
pub fn verdicts<Op: Opcode>(
    code: &Code<'_, Op>,
    last_rank: u32,
    changes: &[Change],
) -> Vec<(u32, Verdict)> {
    let layout = &code.function.layout;
    let (mut passages, mut done) = (SecondaryMap::<Block, Passage<'_>>::new(), 0);
    for &block in layout {
        let own = changes[done..].iter().take_while(|change| change.block == block);
        let start =
            done + own.clone().filter(|change| change.moment == Moment::Entry(block)).count();
        done += own.count();
        passages[block] =
            Passage { entering: changes[..start].last(), later: &changes[start..done] };
    }

    let mut solver = Solver { code, last_rank, leaving: SecondaryMap::new() };
    for &block in code.cfg.order().iter().chain(code.cfg.order()) {
        solver.leaving[block] = solver.pass(block, passages[block]).last().map(|(_, last)| last);
    }
    let mut verdicts: Vec<_> =
        layout.iter().flat_map(|&block| solver.pass(block, passages[block])).collect();
    verdicts.dedup_by_key(|&mut (_, verdict)| verdict);
    verdicts
}

/// The verdict after a change inside a block.
fn after(before: Verdict, change: &Change) -> Verdict {
    let cause = match change.state {
        Availability::Located | Availability::EntryValue => return Ok(change.place),
        Availability::NotInIr if change.moment == Moment::Record => Cause::Dropped,
        Availability::NoFrame => Cause::NoFrame,
        _ if change.moment != Moment::Record
            && before.is_err_and(|gap| gap.cause != Cause::NoFrame) =>
        {
            return before;
        }
        Availability::NotComputed => Cause::NotComputed,
        Availability::Popped if change.culprit.is_some() => Cause::Popped,
        Availability::Overwritten if change.culprit.is_some() => Cause::Overwritten,
        Availability::DestroyedByCall if change.culprit.is_some() => Cause::DestroyedByCall,
        _ => Cause::GoneBeforehand,
    };
    Err(Gap { at: change.culprit, ..cause.into() })
}

impl<Op: Opcode> Solver<'_, Op> {
    /// The verdicts in a block, from its start on.
    fn pass(&self, block: Block, passage: Passage<'_>) -> impl Iterator<Item = (u32, Verdict)> {
        let first = match passage.entering.map(|change| (change.state, change.place)) {
            Some((Availability::Located | Availability::EntryValue, place)) => Ok(place),
            Some((Availability::NoFrame, _)) => Err(Cause::NoFrame.into()),
            _ if self.code.cfg.rank(block) > self.last_rank => Err(Cause::ScopeOver.into()),
            None | Some((Availability::NotInIr, _)) => {
                Err(self.inherit(block, Cause::PathsDisagree))
            }
            Some(_) => Err(self.inherit(block, Cause::Scattered)),
        };
        let later = passage.later.iter().scan(first, |verdict, change| {
            *verdict = after(*verdict, change);
            Some((change.address, *verdict))
        });
        [(self.address_of(block), first)].into_iter().chain(later)
    }

    fn address_of(&self, block: Block) -> u32 {
        self.code.trace.extent(self.code.starts[block]).start
    }

    /// The gap that a block starts with. If no predecessor has one of that sort, the cause is the
    /// meeting itself.
    fn inherit(&self, block: Block, meeting: Cause) -> Gap {
        let own = Gap { at: Some(self.address_of(block)), ..meeting.into() };
        let sources = self.code.cfg.predecessors(block);
        let incoming = || sources.iter().filter_map(|&source| self.leaving[source]);
        let is_own = |gap: &Gap| (gap.cause, gap.at) == (own.cause, own.at);
        let is_alike = |gap: &Gap| gap.cause.is_unbound() == meeting.is_unbound();
        let mut gaps = incoming().filter_map(Result::err).filter(is_alike);
        match gaps.clone().find(|gap| !is_own(gap)) {
            Some(gap) => {
                let is_alone = gaps.count() == incoming().count();
                Gap { on_some_paths: gap.on_some_paths || !is_alone, ..gap }
            }
            None if sources.is_empty() => Cause::NotYetAssigned.into(),
            // The loop that starts here never assigns the part, so it must write to its place.
            None if meeting == Cause::Scattered && gaps.next().is_some() => {
                let mut places = incoming().filter_map(Result::ok);
                let place =
                    places.next().flatten().filter(|&it| places.all(|other| other == Some(it)));
                place.and_then(|place| self.writer_in_loop(block, place)).unwrap_or(own)
            }
            None => own,
        }
    }

    /// The first instruction that writes to `place` in the loop that starts at `header`.
    fn writer_in_loop(&self, header: Block, place: Place) -> Option<Gap> {
        let Code { cfg, function, trace, starts, .. } = self.code;
        let mut is_inside = SecondaryMap::new();
        let (mut body, mut due) = (Vec::new(), vec![header]);
        while let Some(block) = due.pop() {
            if cfg.rank(block) >= cfg.rank(header)
                && !std::mem::replace(&mut is_inside[block], true)
            {
                body.push(block);
                due.extend(cfg.predecessors(block));
            }
        }
        body.sort_unstable_by_key(|&block| cfg.rank(block));
        let cause = |effect: &Effect| match (*effect, place) {
            (Effect::Call { clobbers }, Place::Register(number @ 0..64)) => {
                (clobbers >> number & 1 == 1).then_some(Cause::DestroyedByCall)
            }
            (
                Effect::Define { place: to, .. } | Effect::Clobber(to) | Effect::Copy { to, .. },
                _,
            ) => (history_place(to) == place).then_some(Cause::Overwritten),
            _ => None,
        };
        let indices =
            |&block: &Block| starts[block]..starts[block] + function.blocks[block].insts.len();
        body.iter().flat_map(indices).filter(|&index| !trace.extent(index).is_empty()).find_map(
            |index| {
                let cause = trace.effects_of(index..index + 1).iter().find_map(cause)?;
                Some(Gap { cause, at: Some(trace.extent(index).start), on_some_paths: true })
            },
        )
    }
}
