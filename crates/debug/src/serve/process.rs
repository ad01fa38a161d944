//! The program as lldb sees it: its stack, its breakpoints, and which of its stops count.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::{Result, bail, ensure};

use super::guest::{Cause, Guest, Stop, Until};
use super::recursion::{self, MAX_MODULE_BYTES, Position};
use super::sections::Sections;
use super::stepping::Respelt;
use super::{Event, callers, disassembly, languages};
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
    Stop(Cause),
    /// An exception has taken the program past a breakpoint that lldb was waiting for.
    Caught,
    /// There are more copies of the module to load. lldb then goes on by itself.
    MoreCopies,
}

pub struct Breakpoint {
    /// The stack's depth when it was set.
    depth: usize,
    /// The depth of the frame that was then sure to reach it, and hasn't yet. `next`, `step` and
    /// `finish` set such breakpoints, and would wait for ever if an exception passed one by.
    awaited_depth: Option<usize>,
}

pub struct Process {
    pub image: Arc<Image>,
    pub info: DebugInfo,
    /// The module's file, as lldb is to read it.
    pub module: Vec<u8>,
    /// How many copies of it lldb has been told of.
    pub copies: u64,
    pub guest: Box<dyn Guest>,
    /// The next instruction, then each caller's return address. Empty while the program runs.
    pub stack: Vec<Position>,
    pub breakpoints: BTreeMap<Position, Breakpoint>,
    /// The last request to go on, until the session has acted on it.
    pub requested: Option<Motion>,
    /// The last that it acted on.
    motion: Option<Motion>,
    /// The cause of a stop that waits for lldb to load more copies.
    postponed: Option<Cause>,
    /// Whether the next stop is at an exception's handler.
    is_unwinding: bool,
    respelt: Respelt,
}

impl Process {
    /// Waits until the program has stopped at its first instruction.
    pub fn new(
        image: Arc<Image>,
        guest: Box<dyn Guest>,
        events: &Receiver<Event>,
    ) -> Result<Process> {
        let calls = Calls::find(&image)?;
        let (info, mut module) = adapt_dwarf(&image, &calls).unwrap_or_else(|error| {
            say!("warning: callers' variables and expressions may be unavailable: {error:#}");
            (DebugInfo::default(), image.bytes.clone())
        });
        disassembly::adapt(&mut module, &image)?;
        let respelt = Respelt::new(&mut module, &image, &calls)?;
        ensure!(
            module.len() as u64 <= MAX_MODULE_BYTES,
            "only a module of up to {} MiB can be served",
            MAX_MODULE_BYTES >> 20
        );
        let stack = match events.recv()? {
            Event::Stopped(stop) => recursion::place(&image, &stop.stack),
            Event::Ended(Err(error)) => return Err(error),
            _ => bail!("the program ended without running an instruction"),
        };
        Ok(Process {
            image,
            info,
            module,
            copies: 1,
            guest,
            stack,
            breakpoints: BTreeMap::new(),
            requested: None,
            motion: None,
            postponed: None,
            is_unwinding: false,
            respelt,
        })
    }

    /// Whether any debugger has let the program move.
    pub fn has_moved(&self) -> bool {
        self.motion.is_some()
    }

    pub fn add_breakpoint(&mut self, at: Position) {
        let is_awaited_by = |(frame, from): (usize, &Position)| match frame {
            0 => {
                let code = self.instruction(from.pc)..self.instruction(at.pc);
                from.copy == at.copy && code::is_straight(&self.image, code)
            }
            _ => *from == at,
        };
        let depth = self.stack.len();
        let frame = self.stack.iter().enumerate().position(is_awaited_by);
        let awaited_depth = frame.map(|frame| depth - frame);
        self.breakpoints.insert(at, Breakpoint { depth, awaited_depth });
    }

    /// Lets the program go on, unless there is something to report first.
    pub fn resume(&mut self, motion: Motion) -> Option<Report> {
        let here = *self.stack.first()?;
        self.motion = Some(motion);
        if let Some(cause) = self.postponed.take() {
            return self.review(cause);
        }
        self.guest.forget_interrupt();

        // lldb may have more addresses to pass before the instruction runs.
        let pc = self.instruction(here.pc);
        let mut later = here.pc + 1..=*self.respelt.addresses(&self.image, pc).end();
        let stop = match motion {
            Motion::Step => later.find(|&address| address >= pc).zip(Some(Cause::Step)),
            Motion::Continue => self.breakpoint_among(later).zip(Some(Cause::Breakpoint)),
        };
        let Some((address, cause)) = stop else {
            self.run();
            return None;
        };
        self.stack[0].pc = address;
        Some(Report::Stop(cause))
    }

    fn run(&mut self) {
        let addresses = self.breakpoints.keys().map(|at| self.instruction(at.pc)).collect();
        let on_throw = self.breakpoints.values().any(|it| it.awaited_depth.is_some());
        let mut until = Until { addresses, anywhere: false, on_throw };
        if self.motion == Some(Motion::Step) {
            let next = code::successor(&self.image, self.instruction(self.stack[0].pc));
            until.addresses.extend(next);
            until.anywhere = next.is_none();
        }
        self.stack.clear();
        self.guest.resume(until);
    }

    /// Takes note of a stop. If there is nothing to report, the program has gone on.
    pub fn stopped(&mut self, Stop { cause, stack }: Stop) -> Option<Report> {
        if let Cause::Throw = cause {
            self.is_unwinding = true;
            self.guest.resume(Until { anywhere: true, ..Until::default() });
            return None;
        }
        self.stack = recursion::place(&self.image, &stack);
        let is_caught = std::mem::take(&mut self.is_unwinding);
        let has_passed = self.stop_awaiting(|at| is_caught || at == stack[0]);
        self.review(match (cause, self.motion) {
            (Cause::Breakpoint, Some(Motion::Step)) => Cause::Step,
            (Cause::Step, Some(Motion::Continue)) if has_passed => return Some(Report::Caught),
            // There may be one on the handler.
            (Cause::Step, Some(Motion::Continue)) => Cause::Breakpoint,
            _ => cause,
        })
    }

    /// Ends the wait for those breakpoints of this frame, or of frames that are gone, whose
    /// instructions `is_over` accepts. Returns whether there were any.
    fn stop_awaiting(&mut self, is_over: impl Fn(u64) -> bool) -> bool {
        let mut has_ended = false;
        for (at, Breakpoint { awaited_depth, .. }) in &mut self.breakpoints {
            let pc = self.respelt.instruction(&self.image, at.pc);
            let ended = awaited_depth.take_if(|depth| self.stack.len() <= *depth && is_over(pc));
            has_ended |= ended.is_some();
        }
        has_ended
    }

    fn review(&mut self, cause: Cause) -> Option<Report> {
        let mut pc = self.stack[0].pc;
        if let Cause::Breakpoint = cause {
            let Some(breakpoint) = self.breakpoint_among(self.respelt.addresses(&self.image, pc))
            else {
                self.run();
                return None;
            };
            pc = breakpoint;
        }
        let needed = self.stack.iter().map(|frame| frame.copy + 1).max()?;
        if needed > self.copies {
            (self.copies, self.postponed) = (needed, Some(cause));
            return Some(Report::MoreCopies);
        }
        self.stack[0].pc = pc;
        Some(Report::Stop(cause))
    }

    /// The first of these addresses with a breakpoint that is meant for the innermost activation.
    ///
    /// A breakpoint on a line or a function is in every copy of the module. One that is not was set
    /// by `next` or `finish`, for an activation that was on the stack at the time.
    fn breakpoint_among(&self, mut addresses: RangeInclusive<u64>) -> Option<u64> {
        let copy = self.stack[0].copy;
        addresses.find(|&pc| {
            let breakpoint = |copy| self.breakpoints.get(&Position { pc, copy });
            (0..self.copies).all(|copy| breakpoint(copy).is_some())
                || breakpoint(copy).is_some_and(|it| self.stack.len() <= it.depth)
        })
    }

    fn instruction(&self, address: u64) -> u64 {
        self.respelt.instruction(&self.image, address)
    }
}

/// The module's debug information, and its file with the DWARF that lldb is to read.
fn adapt_dwarf(image: &Image, calls: &Calls) -> Result<(DebugInfo, Vec<u8>)> {
    let info = DebugInfo::load(image)?;
    let mut sections = Sections::new(image);
    sections.for_each_unit(|sections, unit| callers::adapt(sections, unit, calls))?;
    languages::adapt(&mut sections, image, &info)?;
    Ok((info, sections.into_module()?))
}
