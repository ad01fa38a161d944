//! Watchpoints.
//!
//! Each instruction that could touch the watched bytes gets a probe, which compares its operands with
//! them. A hit is reported before the next instruction, when the new value is there. The host writes
//! to memory unseen, so the bytes are compared with their old values after each call that may go to it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::Operator;

use super::Paused;
use crate::image::Image;
use crate::machine::wasm::access::{Access, Extent};
use crate::machine::wasm::code;
use crate::serve::guest::{Cause, Watchpoint};

pub(super) struct Watcher {
    image: Arc<Image>,
    /// Found when the first watchpoint is set.
    sites: Option<Sites>,
    watched: Vec<Watched>,
    /// The code of the instruction that is running, if it touches any watchpoint.
    touching: Option<Range<u64>>,
}

struct Watched {
    watchpoint: Watchpoint,
    /// Its bytes at the last stop.
    old: Vec<u8>,
    is_touched: bool,
}

#[derive(Default)]
struct Sites {
    /// Each with the address of the next instruction.
    accesses: FxHashMap<u64, (Access, u64)>,
    /// The calls that may go to the host, by their return addresses.
    host_calls: FxHashMap<u64, u64>,
}

impl Watcher {
    pub(super) fn new(image: Arc<Image>) -> Watcher {
        Watcher { image, sites: None, watched: Vec::new(), touching: None }
    }

    /// Replaces the watchpoints, as the program goes on.
    pub(super) fn watch(&mut self, program: &mut dyn Paused, all: &[Watchpoint]) -> Result<()> {
        if self.sites.is_none() && !all.is_empty() {
            self.sites = Some(Sites::find(&self.image)?);
        }
        let watched = |&watchpoint: &Watchpoint| Watched {
            watchpoint,
            old: content(program, watchpoint).to_vec(),
            is_touched: false,
        };
        self.watched = all.iter().map(watched).collect();
        Ok(())
    }

    pub(super) fn probes(&self) -> impl Iterator<Item = u64> {
        let reads = self.watched.iter().any(|it| it.watchpoint.sees_reads());
        let writes = self.watched.iter().any(|it| it.watchpoint.sees_writes());
        let sites = self.sites.iter().filter(move |_| reads || writes).flat_map(move |sites| {
            let accesses = sites.accesses.iter().filter(move |(_, (access, _))| {
                reads && access.read.is_some() || writes && access.written.is_some()
            });
            accesses.map(|(pc, _)| pc).chain(sites.host_calls.keys()).copied()
        });
        sites.chain(self.touching.as_ref().map(|code| code.end))
    }

    /// Whether the instruction at `pc` will touch a watchpoint. If so, there is one more probe.
    pub(super) fn will_hit(&mut self, program: &mut dyn Paused, pc: u64) -> bool {
        let sites = self.sites.as_ref().filter(|_| !self.watched.is_empty());
        let Some(&(access, next)) = sites.and_then(|sites| sites.accesses.get(&pc)) else {
            return false;
        };
        let [read, written] = [access.read, access.written].map(|it| bytes(program, it?));
        for Watched { watchpoint, is_touched, .. } in &mut self.watched {
            let overlaps = |bytes: &Option<Range<u64>>| {
                let watched = watchpoint.bytes();
                bytes
                    .as_ref()
                    .is_some_and(|it| it.start.max(watched.start) < it.end.min(watched.end))
            };
            *is_touched = watchpoint.sees_reads() && overlaps(&read)
                || watchpoint.sees_writes() && overlaps(&written);
        }
        self.touching = self.watched.iter().any(|it| it.is_touched).then_some(pc..next);
        self.touching.is_some()
    }

    /// The stops for the instruction before the one at `pc`: one for each watchpoint whose bytes it
    /// changed, or else for the first that it touched.
    pub(super) fn hits(&mut self, program: &mut dyn Paused, pc: u64) -> Vec<Cause> {
        let host_call = || self.sites.as_ref()?.host_calls.get(&pc).copied();
        let Some(by) = self.touching.take().map(|code| code.start).or_else(host_call) else {
            return Vec::new();
        };
        let hit = |it: &Watched| Cause::Watchpoint { watchpoint: it.watchpoint, by };
        let is_changed = |it: &&Watched| {
            it.watchpoint.sees_writes() && content(program, it.watchpoint) != it.old
        };
        let mut hits: Vec<Cause> = self.watched.iter().filter(is_changed).map(hit).collect();
        if hits.is_empty() {
            hits.extend(self.watched.iter().find(|it| it.is_touched).map(hit));
        }
        hits
    }
}

impl Sites {
    fn find(image: &Image) -> Result<Sites> {
        let mut sites = Sites::default();
        let (mut own_calls, mut has_tail_call) = (Vec::new(), false);
        for function in image.functions() {
            let mut operators = code::operators(image, function.entry..function.range.end);
            while !operators.eof() {
                let (operator, pc) = operators.read_with_offset()?;
                let next = operators.original_position();
                let is_imported = |index| image.function_with_index(index).is_none();
                match operator {
                    Operator::Call { function_index } if !is_imported(function_index) => {
                        own_calls.push((next, pc))
                    }
                    Operator::Call { .. }
                    | Operator::CallIndirect { .. }
                    | Operator::CallRef { .. } => {
                        sites.host_calls.insert(next, pc);
                    }
                    Operator::ReturnCall { function_index } => {
                        has_tail_call |= is_imported(function_index)
                    }
                    Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => {
                        has_tail_call = true
                    }
                    _ => {}
                }
                sites.accesses.extend(Access::of(&operator).map(|access| (pc, (access, next))));
            }
        }
        // After a tail call, the host returns to a call of one of the module's own functions.
        if has_tail_call {
            sites.host_calls.extend(own_calls);
        }
        Ok(sites)
    }
}

fn bytes(program: &mut dyn Paused, extent: Extent) -> Option<Range<u64>> {
    let start = program.operand(extent.depth)?.checked_add(extent.offset)?;
    Some(start..start.checked_add(extent.length.or_else(|| program.operand(0))?)?)
}

fn content(program: &mut dyn Paused, watchpoint: Watchpoint) -> &[u8] {
    let Range { start, end } = watchpoint.bytes();
    program.memory().get(start as usize..end as usize).unwrap_or_default()
}
