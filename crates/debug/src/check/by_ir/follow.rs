//! Keeps the running program in step with the truth.
//!
//! The n-th activation of a function in the program is the n-th in the twin, and both make the
//! same calls in the same order. So at a call or a return we know the tick exactly, and between
//! them we know a window of ticks. Each function is stepped from its first entry until its share
//! of the steps is used up. So that one loop doesn't take it all, an instruction that has been
//! judged often enough is muted, and the program then runs over it at full speed.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::judge::{Judge, Standing};
use super::report::Report;
use super::track::{Moment, Window};
use crate::check::endings::DIVERGED;
use crate::check::progress::Progress;
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::{Flow, Frame, IMPORTED, Instruction, Observer, Stopped, Then};
use crate::twin::{Evidence, Milestone, Tick};

/// Callers further up than this are not judged, since deep recursion would take quadratic time.
const MAX_FRAMES: usize = 64;
/// Roughly what a tick of the twin comes to in the program.
const STEPS_PER_TICK: u64 = 3;
/// A back end may peel a loop's first trip, and a stretch may start in the middle of a lap.
const SPARE_LAPS: usize = 2;
/// More jumps than any stretch has laps.
const UNCOUNTED: usize = usize::MAX / 2;
/// An instruction is muted once it has had the steps that an even spread would give to this many
/// bytes of its function, and no sooner than after the second number.
const HOT_BYTES: u64 = 4;
const HOT_AT_LEAST: u64 = 8;

/// A function that is being stepped.
struct Followed {
    /// Its number in the twin.
    function: usize,
    entered: usize,
    /// How many of its activations are on the stack and being judged.
    judged: usize,
    steps_left: u64,
    /// How many stops make an instruction hot.
    hot: u64,
    /// Whether any of its instructions is muted, so that jumps go uncounted.
    has_muted: bool,
}

struct Activation {
    entry: u64,
    depth: u64,
    /// `None` once the truth has run out.
    standing: Option<Standing>,
    /// The index of the next milestone.
    next: usize,
    /// The jumps since the last milestone. No lap of a loop is made without one.
    jumps: usize,
    /// The address after the last instruction.
    fall_through: u64,
    calling: Option<Call>,
}

#[derive(Clone, Copy)]
struct Call {
    depth: u64,
    kind: CallKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CallKind {
    /// One of the IR's own calls.
    Milestone,
    /// One that the back end may have added.
    Helper,
    /// No call but a wasm throw, which like one may come back to its function or not.
    Throw,
}

pub(super) struct Follower {
    image: Arc<Image>,
    judge: Judge,
    /// By entry.
    followed: FxHashMap<u64, Followed>,
    /// The entries of the functions whose calls are milestones.
    callees: FxHashSet<u64>,
    stack: Vec<Activation>,
    /// Whether an activation may be left unseen, and so linger on `stack`.
    may_leave_unseen: bool,
    /// How often each instruction has been stopped at.
    visits: FxHashMap<u64, u64>,
    progress: Progress,
    budget: u64,
}

impl Follower {
    pub(super) fn new(
        image: Arc<Image>,
        info: DebugInfo,
        evidence: Evidence,
        budget: u64,
        progress: Progress,
    ) -> Follower {
        let Evidence { twin, logs, objects } = &evidence;
        let entry = |symbol: usize| {
            image.entry_of(objects.addresses[symbol]).filter(|_| twin.symbols[symbol].is_milestone)
        };
        let callees = (0..twin.symbols.len()).filter_map(entry).chain([IMPORTED]).collect();
        let ran = (0..twin.functions.len()).filter(|&function| evidence.activations(function) > 0);
        let ran: Vec<_> = ran.filter_map(|f| Some((entry(twin.functions[f].symbol)?, f))).collect();
        let demands = ran.iter().map(|&(_, function)| logs[0].ticks(function) * STEPS_PER_TICK);
        let steps_left = fair_share(budget, demands.collect());
        let followed = |(entry, function)| {
            let size = image.function_at(entry).map_or(1, |code| code.range.end - code.range.start);
            let hot = (steps_left * HOT_BYTES / size).max(HOT_AT_LEAST);
            (entry, Followed { function, entered: 0, judged: 0, steps_left, hot, has_muted: false })
        };
        let followed = ran.into_iter().map(followed).collect();
        let may_leave_unseen =
            twin.has_pads || twin.symbols.iter().any(|symbol| symbol.name.contains("longjmp"));
        let judge = Judge::new(image.target, info, evidence);
        Follower {
            image,
            judge,
            followed,
            callees,
            stack: Vec::new(),
            may_leave_unseen,
            visits: FxHashMap::default(),
            progress,
            budget,
        }
    }

    /// The functions to trace.
    pub(super) fn entries(&self) -> Vec<u64> {
        self.followed.keys().copied().collect()
    }

    /// Call this when the program has ended.
    pub(super) fn finish(self) -> Result<Report> {
        for (&entry, followed) in &self.followed {
            let expected = self.judge.evidence.activations(followed.function);
            let (name, entered) = (self.name(entry), followed.entered);
            ensure!(
                entered >= expected,
                "{DIVERGED}: it called {name} {entered} times, not {expected}"
            );
        }
        Ok(self.judge.report)
    }

    fn name(&self, pc: u64) -> &str {
        self.image.function_at(pc).map_or("a function", |code| &code.name)
    }

    fn pop(&mut self) {
        self.abandon();
        self.stack.pop();
    }

    /// Judges the innermost activation no more.
    fn abandon(&mut self) {
        if let Some(top) = self.stack.last_mut()
            && top.standing.take().is_some()
            && let Some(followed) = self.followed.get_mut(&top.entry)
        {
            followed.judged -= 1;
        }
    }

    /// Brings the activation that has stopped to the top of the stack. Those above it have left
    /// by an exception or by `longjmp`. Returns whether it is new.
    fn find_activation(&mut self, program: &mut dyn Stopped, entry: u64, pc: u64) -> Result<bool> {
        if let Some(top) = self.stack.last_mut().filter(|top| top.calling.is_none()) {
            top.jumps += usize::from(pc != top.fall_through);
            let left = top.entry;
            ensure!(left == entry, "it left {} by neither a call nor a return", self.name(left));
            return Ok(false);
        }
        let depth = program.frame(0).context("the machine has no frame")?.depth;
        let resumes = |top: &Activation| {
            pc != entry && top.entry == entry && top.calling.is_some_and(|call| call.depth == depth)
        };
        while self.stack.last().is_some_and(|top| !resumes(top) && top.depth >= depth) {
            self.pop();
        }
        if let Some(top) = self.stack.last_mut().filter(|top| resumes(top)) {
            if !top.resume(pc) {
                self.abandon();
            }
            return Ok(false);
        }

        let followed =
            self.followed.get_mut(&entry).context("a stop is outside the traced functions")?;
        let mut standing = None;
        if pc == entry && followed.entered < self.judge.evidence.activations(followed.function) {
            standing = Some(self.judge.enter(program, followed.function, followed.entered)?);
            followed.entered += 1;
            followed.judged += 1;
        }
        self.stack.push(Activation {
            entry,
            depth,
            standing,
            next: 0,
            jumps: 0,
            fall_through: pc,
            calling: None,
        });
        Ok(true)
    }

    /// Judges the stop, and takes note of where its instruction leads.
    fn step(
        &mut self,
        program: &mut dyn Stopped,
        instruction: Instruction,
        entry: u64,
    ) -> Result<()> {
        let Instruction { pc, next, flow, .. } = instruction;
        let is_new = self.find_activation(program, entry, pc)?;
        let is_milestone = match flow {
            Flow::Within | Flow::Throw => false,
            Flow::Call { direct, .. } => direct.is_none_or(|callee| self.callees.contains(&callee)),
            Flow::Return => true,
        };
        if is_milestone {
            self.require_milestone(flow)?;
        }
        let top = self.stack.last_mut().expect("the activation was just found");
        top.fall_through = next;
        if self.followed.get(&entry).is_some_and(|followed| followed.has_muted) {
            top.jumps = UNCOUNTED;
        }
        let window =
            if is_milestone { top.window_at_milestone() } else { top.window_between_milestones() };
        match (window, &mut top.standing) {
            (Some(window), Some(standing)) => self.judge.frame(program, 0, pc, standing, window),
            _ => self.abandon(),
        }
        if is_milestone || is_new {
            self.judge_callers(program);
        }

        match flow {
            Flow::Within => {}
            Flow::Return | Flow::Call { tail: true, .. } => self.pop(),
            Flow::Call { tail: false, .. } | Flow::Throw => {
                let kind = match flow {
                    Flow::Throw => CallKind::Throw,
                    _ if is_milestone => CallKind::Milestone,
                    _ => CallKind::Helper,
                };
                let depth = program.frame(0).context("the machine has no frame")?.depth;
                let top = self.stack.last_mut().expect("the activation was just found");
                top.calling = Some(Call { depth, kind });
            }
        }
        Ok(())
    }

    /// Fails unless the twin did here what the program is about to do.
    fn require_milestone(&self, flow: Flow) -> Result<()> {
        let Some((_, milestone)) = self.stack.last().and_then(|top| top.milestone(top.next)) else {
            return Ok(());
        };
        let Evidence { twin, objects, .. } = &self.judge.evidence;
        let theirs = match (milestone, flow) {
            (Milestone::Return, Flow::Return)
            | (Milestone::Call(None), Flow::Call { .. })
            | (Milestone::Call(_), Flow::Call { direct: None, .. }) => return Ok(()),
            (Milestone::Call(Some(symbol)), Flow::Call { direct, .. })
                if Some(self.image.entry_of(objects.addresses[symbol]).unwrap_or(IMPORTED))
                    == direct =>
            {
                return Ok(());
            }
            (Milestone::Call(Some(symbol)), _) => format!("called {}", twin.symbols[symbol].name),
            (Milestone::Call(None), _) => "made a call".to_owned(),
            (Milestone::Land | Milestone::Unwind, _) => "unwound".to_owned(),
            (Milestone::Resume | Milestone::Return, _) => "returned".to_owned(),
        };
        match flow {
            Flow::Call { direct, .. } => {
                bail!("it calls {} where the twin {theirs}", self.name(direct.unwrap_or(0)))
            }
            _ => bail!("it returns where the twin {theirs}"),
        }
    }

    fn judge_callers(&mut self, program: &mut dyn Stopped) {
        let mut number = 1;
        for activation in self.stack.iter_mut().rev().skip(1) {
            let (Some(call), Some(window)) = (activation.calling, activation.window_in_call())
            else {
                continue;
            };
            let may_have_left =
                self.may_leave_unseen && matches!(window.moment, Moment::InCall { resume: None });
            let Some(standing) = &mut activation.standing else { continue };
            while program.frame(number).is_some_and(|frame| frame.depth > call.depth) {
                number += 1;
                if number > MAX_FRAMES {
                    return;
                }
            }
            let is_ours = |pc: u64| {
                self.image.function_at(pc - 1).is_some_and(|code| code.entry == activation.entry)
            };
            match program.frame(number) {
                Some(Frame { pc, depth }) if depth == call.depth && is_ours(pc) => {
                    self.judge.frame(program, number, pc - 1, standing, window);
                }
                // Unwinding went past where it was, into sound code.
                Some(Frame { pc, .. })
                    if may_have_left && self.image.function_at(pc - 1).is_some() =>
                {
                    return;
                }
                _ => return self.judge.lost_caller(program.instruction().pc),
            }
        }
    }
}

impl Activation {
    fn milestone(&self, index: usize) -> Option<(Tick, Milestone)> {
        self.standing.as_ref()?.truth.milestones.get(index).copied()
    }

    /// Goes on after a call, and returns whether the twin did too.
    fn resume(&mut self, pc: u64) -> bool {
        match self.calling.take().map(|call| call.kind) {
            Some(CallKind::Milestone) => {
                self.next += 2;
                self.jumps = 0;
                match self.milestone(self.next - 1) {
                    Some((_, Milestone::Resume)) => pc == self.fall_through,
                    Some((_, Milestone::Land)) => true,
                    _ => false,
                }
            }
            Some(CallKind::Throw) => true,
            Some(CallKind::Helper) | None => pc == self.fall_through,
        }
    }

    /// The tick of the milestone that the innermost activation is at. `None` if it is beyond the truth.
    fn window_at_milestone(&self) -> Option<Window> {
        let (tick, _) = self.milestone(self.next)?;
        Some(Window { first: tick, last: tick, moment: Moment::Milestone })
    }

    /// The ticks that the innermost activation may be at. `None` if some are beyond the truth.
    fn window_between_milestones(&self) -> Option<Window> {
        let upcoming = self.milestone(self.next).map(|(tick, _)| tick);
        let first = self
            .next
            .checked_sub(1)
            .and_then(|last| self.milestone(last))
            .map_or(0, |(tick, _)| tick);
        let laps = &self.standing.as_ref()?.truth.laps;
        let horizon =
            laps.get(laps.partition_point(|&tick| tick <= first) + self.jumps + SPARE_LAPS);
        let last = upcoming.into_iter().chain(horizon.copied()).min()?;
        Some(Window { first, last, moment: Moment::Between })
    }

    fn window_in_call(&self) -> Option<Window> {
        self.calling.filter(|call| call.kind == CallKind::Milestone)?;
        let moment = Moment::InCall { resume: self.milestone(self.next + 1).map(|(tick, _)| tick) };
        Some(Window { moment, ..self.window_at_milestone()? })
    }
}

impl Observer for Follower {
    fn stopped(&mut self, program: &mut dyn Stopped) -> Result<Then> {
        let instruction = program.instruction();
        let entry =
            self.image.function_at(instruction.pc).context("a stop is in no function")?.entry;
        self.step(program, instruction, entry).with_context(|| {
            format!("{DIVERGED}: in {} at {:#x}", self.name(entry), instruction.pc)
        })?;

        let report = &mut self.judge.report;
        report.steps += 1;
        self.progress.update(|| {
            let (steps, right, wrong) = (report.steps, report.right, report.wrong());
            format!("step {steps} of at most about {}: {right} right, {wrong} wrong", self.budget)
        });
        let followed =
            self.followed.get_mut(&entry).context("a stop is outside the traced functions")?;
        followed.steps_left -= 1;
        let has_truth = followed.judged > 0
            || followed.entered < self.judge.evidence.activations(followed.function);
        if followed.steps_left == 0 || !has_truth {
            self.followed.remove(&entry);
            self.stack.retain(|activation| activation.entry != entry);
            program.untrace(entry)?;
        } else if instruction.flow == Flow::Within && !instruction.is_way_in {
            let visits = self.visits.entry(instruction.pc).or_default();
            *visits += 1;
            if *visits == followed.hot {
                followed.has_muted = true;
                program.mute()?;
            }
        }
        Ok(Then::Resume)
    }
}

/// The most steps that one function may take, so that those which need fewer leave the rest to
/// the others.
fn fair_share(mut budget: u64, mut demands: Vec<u64>) -> u64 {
    demands.sort_unstable();
    let mut share = budget;
    for (index, demand) in demands.iter().enumerate() {
        share = budget / (demands.len() - index) as u64;
        budget -= share.min(*demand);
    }
    share.max(1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_functions_leave_their_steps_to_long_ones() {
        assert_eq!(super::fair_share(100, vec![500, 10, 900, 10]), 40);
    }
}
