//! The program as lldb sees it: its breakpoints, and which of its stops count.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::{Result, bail, ensure};
use wasmtime::Trap;

use super::entering::{self, Goal};
use super::guest::{Cause, Guest, Stop, Until, Watchpoint};
use super::own_code::{self, Site};
use super::recursion::{CROWD, MAX_MODULE_BYTES, Position};
use super::sections::Sections;
use super::stack::{Stack, Top};
use super::stand_ins::StandIns;
use super::stepping::Respelt;
use super::{Event, assignment, callers, disassembly, languages};
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::wasm::code::{self, Calls};
use crate::messages::say;

/// What the debugger asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Step,
    Continue,
}

/// What to tell the debugger.
pub enum Report {
    Step,
    Breakpoint,
    Interrupt,
    Watchpoint(Watchpoint),
    Trap(Trap),
    /// A stop that lldb has no word for, and its reason.
    Described(String),
    /// There are copies of the module to load. lldb then goes on by itself.
    NewCopies,
}

/// Which of the debugger's writes to memory are made.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Writes {
    /// Those that the program is sure to heed
    Sound,
    /// All, though optimised code may go on using the old value
    All,
}

struct Breakpoint {
    /// The stack's depth when it was set.
    depth: usize,
    /// The depth of the frame that was then sure to reach it, and hasn't yet. `next`, `step` and
    /// `finish` set such breakpoints, and would wait for ever if an exception passed one by.
    awaited_depth: Option<usize>,
}

pub struct Process {
    pub image: Arc<Image>,
    pub info: Arc<DebugInfo>,
    /// The module's file, as lldb is to read it.
    pub module: Vec<u8>,
    /// How many plain copies of it lldb has been told of.
    pub copies: u64,
    pub stand_ins: StandIns,
    pub guest: Box<dyn Guest>,
    pub stack: Stack,
    pub watchpoints: Vec<Watchpoint>,
    /// The last request to go on, until the session has acted on it.
    pub requested: Option<Motion>,
    /// The last that it acted on.
    motion: Option<Motion>,
    breakpoints: BTreeMap<Position, Breakpoint>,
    /// What the breakpoints on stand-ins mean, by lldb's addresses. `finish` sets them.
    returns: BTreeMap<u64, Goal>,
    /// The instruction from which the program last went on.
    origin: u64,
    /// Where a step is to end, if it is a long one.
    goal: Option<Goal>,
    /// A stop that waits for lldb to load copies.
    held: Option<Report>,
    /// The trap that ends a panic, until lldb goes on from the panic's own stop.
    fatal: Option<Trap>,
    /// Whether the next stop is at an exception's handler.
    is_unwinding: bool,
    writes: Writes,
    respelt: Respelt,
}

impl Process {
    /// Waits until the program has stopped at its first instruction.
    pub fn new(
        image: Arc<Image>,
        info: Arc<DebugInfo>,
        guest: Box<dyn Guest>,
        writes: Writes,
        events: &Receiver<Event>,
    ) -> Result<Process> {
        let calls = Calls::find(&image)?;
        let mut module = adapt_dwarf(&image, &info, &calls).unwrap_or_else(|error| {
            say!("warning: callers' variables and expressions may be unavailable: {error:#}");
            image.bytes.clone()
        });
        disassembly::adapt(&mut module, &image)?;
        let respelt = Respelt::new(&mut module, &image, &calls)?;
        ensure!(
            module.len() as u64 <= MAX_MODULE_BYTES,
            "only a module of up to {} MiB can be served",
            MAX_MODULE_BYTES >> 20
        );
        let stack = match events.recv()? {
            Event::Stopped(stop) => Stack::new(&image, stop.stack),
            Event::Ended(Err(error)) => return Err(error),
            _ => bail!("the program ended without running an instruction"),
        };
        Ok(Process {
            image,
            info,
            module,
            copies: 1,
            stand_ins: StandIns::default(),
            guest,
            stack,
            watchpoints: Vec::new(),
            requested: None,
            motion: None,
            breakpoints: BTreeMap::new(),
            returns: BTreeMap::new(),
            origin: 0,
            goal: None,
            held: None,
            fatal: None,
            is_unwinding: false,
            writes,
            respelt,
        })
    }

    /// Whether any debugger has let the program move.
    pub fn has_moved(&self) -> bool {
        self.motion.is_some()
    }

    /// Forgets what a debugger has set, for the next one.
    pub fn forget_debugger(&mut self) {
        self.breakpoints.clear();
        self.watchpoints.clear();
    }

    /// lldb's address for a frame.
    pub fn address(&self, frame: usize) -> Option<u64> {
        self.stack.address(frame, &self.image, &self.stand_ins)
    }

    /// Returns whether there is code at that address of lldb's.
    pub fn add_breakpoint(&mut self, address: u64) -> bool {
        let depth = self.stack.depth();
        if let Some(frame) = self.stack.frame_with_stand_in(address) {
            let pc = self.stack.frames[frame].pc;
            self.returns.insert(address, Goal { pc, depth: depth - frame });
        }
        let Some(at) = Position::at(&self.image, address) else { return false };
        let is_awaited_by = |(frame, from): (usize, &Position)| match frame {
            0 => {
                let code = self.instruction(from.pc)..self.instruction(at.pc);
                from.copy == at.copy
                    && self.stack.top == Top::Actual
                    && code::is_straight(&self.image, code)
            }
            _ => *from == at,
        };
        // The innermost frame never runs in the crowd.
        if at.copy != CROWD {
            let frame = self.stack.frames.iter().enumerate().position(is_awaited_by);
            let awaited_depth = frame.map(|frame| depth - frame);
            self.breakpoints.insert(at, Breakpoint { depth, awaited_depth });
        }
        true
    }

    /// Returns whether there may have been one.
    pub fn remove_breakpoint(&mut self, address: u64) -> bool {
        self.returns.remove(&address);
        let at = Position::at(&self.image, address);
        at.is_some_and(|at| at.copy == CROWD || self.breakpoints.remove(&at).is_some())
    }

    /// Fails with the reason, unless the debugger may write to these bytes.
    pub fn permit_write(&self, bytes: Range<u64>) -> Result<()> {
        match self.writes {
            Writes::Sound => {
                assignment::check(&self.image, &self.info, &*self.guest, &self.stack.actual, bytes)
            }
            Writes::All => Ok(()),
        }
    }

    /// Lets the program go on, unless there is something to report first.
    pub fn resume(&mut self, motion: Motion) -> Option<Report> {
        let here = *self.stack.frames.first()?;
        self.motion = Some(motion);
        if let Some(report) = self.held.take() {
            return self.review(report);
        }
        if let Some(trap) = self.fatal.take() {
            self.stack = Stack::new(&self.image, std::mem::take(&mut self.stack.actual));
            return self.review(Report::Trap(trap));
        }
        self.guest.forget_interrupt();
        (self.origin, self.goal) = (self.stack.actual[0], None);

        // lldb may have more addresses to pass before the instruction runs.
        let addresses = self.respelt.addresses(&self.image, self.origin);
        let later = match self.stack.top {
            Top::Actual => Some(here.pc + 1..=*addresses.end()),
            Top::Behind => Some(addresses),
            Top::Caller(..) => None,
        };
        let stop = later.and_then(|mut later| match motion {
            Motion::Step => later.find(|&address| address >= self.origin).zip(Some(Report::Step)),
            Motion::Continue => self.breakpoint_among(later).zip(Some(Report::Breakpoint)),
        });
        let Some((address, report)) = stop else {
            self.run();
            return None;
        };
        (self.stack.frames[0].pc, self.stack.top) = (address, Top::Actual);
        Some(report)
    }

    fn run(&mut self) {
        let breakpoints = self.breakpoints.keys().map(|at| self.instruction(at.pc));
        let goals = self.returns.values().chain(&self.goal).map(|goal| goal.pc);
        let is_awaiting = self.breakpoints.values().any(|it| it.awaited_depth.is_some());
        let mut until = Until {
            addresses: breakpoints.chain(goals).collect(),
            anywhere: false,
            on_throw: is_awaiting || self.goal.is_some(),
            watchpoints: self.watchpoints.clone(),
        };
        if self.motion == Some(Motion::Step) && self.goal.is_none() {
            let next = code::successor(&self.image, self.stack.actual[0]);
            until.addresses.extend(next);
            until.anywhere = next.is_none();
        }
        self.stack = Stack::default();
        self.guest.resume(until);
    }

    /// Takes note of a stop. If there is nothing to report, the program has gone on.
    pub fn stopped(&mut self, Stop { cause, stack }: Stop) -> Option<Report> {
        if let Cause::Throw = cause {
            self.is_unwinding = true;
            self.guest.resume(Until { anywhere: true, ..Until::default() });
            return None;
        }
        let pc = stack[0];
        self.stack = Stack::new(&self.image, stack);
        let is_caught = std::mem::take(&mut self.is_unwinding);
        let has_passed = self.stop_awaiting(|at| is_caught || at == pc);
        let report = match cause {
            Cause::Step | Cause::Breakpoint if self.motion == Some(Motion::Step) => {
                self.stepped(is_caught)?
            }
            Cause::Step if has_passed => Report::Described("an exception landed here".into()),
            Cause::Breakpoint if self.has_returned() => Report::Described("step out".into()),
            // There may be one on a handler.
            Cause::Step | Cause::Breakpoint | Cause::Throw => Report::Breakpoint,
            Cause::Interrupt => Report::Interrupt,
            Cause::Watchpoint { watchpoint, by } => {
                (self.stack.frames[0].pc, self.stack.top) = (by, Top::Behind);
                Report::Watchpoint(watchpoint)
            }
            Cause::Uncaught => self.in_own_code(0, "nothing will catch this exception".into()),
            Cause::Unwanted { thrown_at } => self.unwanted(thrown_at),
            Cause::Trap(trap) => self.trapped(trap),
        };
        self.review(report)
    }

    /// The report for a stop in the course of a step, unless the step goes on.
    fn stepped(&mut self, is_caught: bool) -> Option<Report> {
        let (pc, depth) = (self.stack.actual[0], self.stack.depth());
        if let Some(goal) = self.goal {
            let is_over = depth < goal.depth || depth == goal.depth && (is_caught || pc == goal.pc);
            return Some(if is_over { Report::Step } else { Report::Breakpoint });
        }
        if self.breakpoint_among(self.respelt.addresses(&self.image, pc)).is_none() {
            self.goal = entering::goal(&self.image, &self.info, self.origin, &self.stack.actual);
        }
        if self.goal.is_none() {
            return Some(Report::Step);
        }
        self.run();
        None
    }

    /// Whether this is the frame that a breakpoint on a stand-in was meant for.
    fn has_returned(&mut self) -> bool {
        let (pc, depth, count) = (self.stack.actual[0], self.stack.depth(), self.returns.len());
        self.returns.retain(|_, goal| goal.pc != pc || goal.depth < depth);
        self.returns.len() < count
    }

    fn trapped(&mut self, trap: Trap) -> Report {
        self.stack.has_overflowed = trap == Trap::StackOverflow;
        let panic = own_code::panic_frame(&self.image, &self.stack.actual);
        let Some(frame) = panic.filter(|_| trap == Trap::UnreachableCodeReached) else {
            return Report::Trap(trap);
        };
        self.fatal = Some(trap);
        self.in_own_code(frame + 1, "the program panicked".into())
    }

    fn unwanted(&self, thrown_at: Site) -> Report {
        let origin = thrown_at.position(&self.info).map(|(file, line)| {
            format!(", thrown at {}:{line}", file.file_name().unwrap_or_default().display())
        });
        Report::Described(format!("no handler wants this exception{}", origin.unwrap_or_default()))
    }

    /// Shows the stop where the user's code called the library, from the frame `first` on.
    fn in_own_code(&mut self, first: usize, reason: String) -> Report {
        if let Some((frame, site)) =
            own_code::innermost(&self.image, &self.info, &self.stack.actual, first)
        {
            self.stack.show_from(&self.image, frame, site);
        }
        Report::Described(reason)
    }

    /// Ends the wait for those breakpoints of this frame, or of frames that are gone, whose
    /// instructions `is_over` accepts. Returns whether there were any.
    fn stop_awaiting(&mut self, is_over: impl Fn(u64) -> bool) -> bool {
        let mut has_ended = false;
        for (at, Breakpoint { awaited_depth, .. }) in &mut self.breakpoints {
            let pc = self.respelt.instruction(&self.image, at.pc);
            let ended = awaited_depth.take_if(|depth| self.stack.depth() <= *depth && is_over(pc));
            has_ended |= ended.is_some();
        }
        has_ended
    }

    /// Drops the report of a breakpoint that is not meant for this activation. Holds any other back
    /// until lldb has the copies of the module that it needs.
    fn review(&mut self, report: Report) -> Option<Report> {
        let mut pc = self.stack.frames[0].pc;
        if let Report::Breakpoint = report {
            let Some(breakpoint) = self.breakpoint_among(self.respelt.addresses(&self.image, pc))
            else {
                self.run();
                return None;
            };
            pc = breakpoint;
        }
        if self.provide_copies() {
            self.held = Some(report);
            return Some(Report::NewCopies);
        }
        self.stack.frames[0].pc = pc;
        Some(report)
    }

    /// Returns whether the stack needs any that lldb doesn't have.
    fn provide_copies(&mut self) -> bool {
        let plain = self.stack.frames.iter().map(|frame| frame.copy).filter(|&copy| copy != CROWD);
        let had = self.copies;
        self.copies = plain.map(|copy| copy + 1).fold(had, u64::max);
        let crowd: Vec<Site> = self.stack.crowd().map(|(_, site)| site).collect();
        let has_new_stand_ins =
            self.stand_ins.provide(&self.image, &self.info, &self.module, &crowd);
        self.stack.use_stand_ins(&self.stand_ins);
        self.copies > had || has_new_stand_ins
    }

    /// The first of these addresses with a breakpoint that is meant for the innermost activation.
    ///
    /// A breakpoint on a line or a function is in every copy of the module. One that is not was set
    /// by `next` or `finish`, for an activation that was on the stack at the time.
    fn breakpoint_among(&self, mut addresses: RangeInclusive<u64>) -> Option<u64> {
        let copy = self.stack.frames[0].copy;
        addresses.find(|&pc| {
            let breakpoint = |copy| self.breakpoints.get(&Position { pc, copy });
            (0..self.copies).all(|copy| breakpoint(copy).is_some())
                || breakpoint(copy).is_some_and(|it| self.stack.depth() <= it.depth)
        })
    }

    fn instruction(&self, address: u64) -> u64 {
        self.respelt.instruction(&self.image, address)
    }
}

/// The module's file, with the DWARF that lldb is to read.
fn adapt_dwarf(image: &Image, info: &DebugInfo, calls: &Calls) -> Result<Vec<u8>> {
    let mut sections = Sections::new(image);
    sections.for_each_unit(|sections, unit| callers::adapt(sections, unit, calls))?;
    languages::adapt(&mut sections, image, info)?;
    sections.into_module()
}
