//! All that happens to one object, in terms of its pieces.

use super::accesses::{Access, Effect, Object};
use super::claims::Claim;
use super::pieces::{Cuts, Pieces};
use super::sharing::{Handover, Sharers};
use super::{Budget, Spent, Survey, Time};
use crate::ir::Marks;

#[derive(Clone, Copy)]
pub struct Event {
    pub time: Time,
    pub step: Step,
    pub pieces: Pieces,
    pub handover: Handover,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Access(Effect),
    /// A call that reads the object if its address has escaped.
    Call,
    /// Before this, no index of a later access is known.
    Index,
}

/// In order of time. `claims` are all those on the object.
pub fn events(
    survey: &Survey,
    object: &Object,
    claims: &[Claim],
    cuts: &Cuts,
    sharers: &Sharers,
    budget: &mut Budget,
) -> Result<Vec<Event>, Spent> {
    if object.is_lost {
        return Ok(Vec::new());
    }
    let plain = |time, step, pieces| Event { time, step, pieces, handover: Handover::default() };
    let mut arrays: Vec<_> = claims.iter().flat_map(Claim::arrays).collect();
    arrays.sort_unstable_by_key(|bytes| (bytes.start, bytes.end));
    arrays.dedup();
    let (mut events, mut indexed) = (Vec::new(), Vec::new());
    for &Access { time, site, ref bytes, effect } in &object.accesses {
        let array = || {
            let before = &arrays[..arrays.partition_point(|array| array.start <= bytes.start)];
            before.last().filter(|array| array.contains(&bytes.start))
        };
        let pieces = match effect {
            Effect::Reads => cuts.covered_by(bytes),
            Effect::ReadsElement(_) => {
                array().map_or(0, |array| cuts.covered_by(&(bytes.start..bytes.end.min(array.end))))
            }
            _ => cuts.touched_by(bytes),
        };
        if let Effect::ReadsElement(since) | Effect::WritesElement(since) = effect {
            indexed.push(since..time);
        }
        let (effect, handover) = match (effect, object.marks) {
            // Marks say when a store takes effect, unless a call has taken the place of theirs.
            (Effect::WritesEarly, Some(Marks::Plain)) => (Effect::Writes, Handover::default()),
            (_, Some(Marks::LostCopy)) => {
                let effect =
                    if effect == Effect::MayWrite { Effect::MayWriteEarly } else { effect };
                (effect, Handover { assigned: pieces, ..Handover::default() })
            }
            (Effect::Reads, _) => (effect, sharers.read(pieces, site, budget)?),
            _ if effect.may_write() => (effect, sharers.write(pieces, site, budget)?),
            _ => (effect, Handover::default()),
        };
        events.push(Event { time, step: Step::Access(effect), pieces, handover });
    }
    // One index may become known while another is in use, so only the first of them counts.
    indexed.sort_unstable_by_key(|span| span.start);
    let mut busy_until = None;
    for span in indexed {
        if busy_until.is_none_or(|end| end <= span.start) {
            events.push(plain(span.start, Step::Index, 0));
        }
        busy_until = busy_until.max(Some(span.end));
    }
    if object.storage.outlives_function() {
        let reads = Step::Access(Effect::Reads);
        events.extend(survey.returns.iter().map(|&time| plain(time, reads, Pieces::MAX)));
    }
    if object.escapes {
        let calls = last_calls(&survey.readers, &object.accesses);
        events.extend(calls.map(|time| plain(time, Step::Call, Pieces::MAX)));
    }
    budget.spend(events.len())?;
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// The last of each run of `calls` that is in one block and has no access between its members. A
/// call that is an access itself is left out, since that says more.
fn last_calls(mut calls: &[Time], accesses: &[Access]) -> impl Iterator<Item = Time> {
    std::iter::from_fn(move || {
        let &first = calls.first()?;
        let next_block = Time { rank: first.rank + 1, position: 0 };
        let next_access = accesses.get(accesses.partition_point(|access| access.time < first));
        let end = next_access.map_or(next_block, |access| access.time.min(next_block));
        let count = calls.partition_point(|&call| call < end);
        let last = calls[..count].last().copied();
        calls = &calls[count.max(1)..];
        Some(last)
    })
    .flatten()
}
