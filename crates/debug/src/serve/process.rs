//! The program as lldb sees it: its stack, its breakpoints, and which of its stops count.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::{Result, bail, ensure};
use wasmtime::Trap;

use super::guest::{Cause, Guest, Stop, Until};
use super::recursion::{self, MAX_MODULE_BYTES, Position};
use super::stepping::Respelt;
use super::{Event, callers};
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::wasm::code::{self, Calls};

/// What the debugger asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Step,
    Continue,
}

/// What to tell the debugger.
pub enum Report {
    Stop(Cause),
    /// There are more copies of the module to load. lldb then goes on by itself.
    MoreCopies,
}

pub struct Process {
    pub image: Arc<Image>,
    pub info: DebugInfo,
    /// The module's file, as lldb is to read it.
    pub module: Vec<u8>,
    /// How many copies of it lldb has been told of.
    pub copies: u64,
    pub guest: Guest,
    /// The next instruction, then each caller's return address. Empty while the program runs.
    pub stack: Vec<Position>,
    /// Each with the stack's depth when it was set.
    pub breakpoints: BTreeMap<Position, usize>,
    /// The last request to go on, until the session has acted on it.
    pub requested: Option<Motion>,
    /// The last that it acted on.
    motion: Option<Motion>,
    /// The cause of a stop that waits for lldb to load more copies.
    postponed: Option<Cause>,
    calls: Calls,
    respelt: Respelt,
}

impl Process {
    /// Waits until the program has stopped at its first instruction.
    pub fn new(image: Arc<Image>, guest: Guest, events: &Receiver<Event>) -> Result<Process> {
        let calls = Calls::find(&image)?;
        let adapted =
            DebugInfo::load(&image).and_then(|info| Ok((info, callers::adapt(&image, &calls)?)));
        let (info, mut module) = adapted.unwrap_or_else(|error| {
            eprintln!("warning: callers' variables may be unavailable: {error:#}");
            (DebugInfo::default(), image.bytes.clone())
        });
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
            calls,
            respelt,
        })
    }

    /// Whether any debugger has let the program move.
    pub fn has_moved(&self) -> bool {
        self.motion.is_some()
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
        let mut until = Until { addresses, anywhere: false };
        if self.motion == Some(Motion::Step) {
            let next = code::successor(&self.image, self.instruction(self.stack[0].pc));
            until.addresses.extend(next);
            until.anywhere = next.is_none();
        }
        self.stack.clear();
        self.guest.resume(until);
    }

    /// Takes note of a stop. If there is nothing to report, the program has gone on.
    pub fn stopped(&mut self, Stop { cause, mut stack }: Stop) -> Option<Report> {
        for pc in &mut stack[1..] {
            *pc = self.calls.return_address(*pc);
        }
        if let Cause::Trap(Trap::StackOverflow) = cause {
            let back = self.calls.return_address(stack[0]);
            stack[0] =
                self.calls.iter().find(|call| call.end == back).map_or(back, |call| call.start);
        }
        self.stack = recursion::place(&self.image, &stack);
        self.review(match (cause, self.motion) {
            (Cause::Breakpoint, Some(Motion::Step)) => Cause::Step,
            _ => cause,
        })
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
            let depth_when_set = |copy| self.breakpoints.get(&Position { pc, copy });
            (0..self.copies).all(|copy| depth_when_set(copy).is_some())
                || depth_when_set(copy).is_some_and(|&depth| self.stack.len() <= depth)
        })
    }

    fn instruction(&self, address: u64) -> u64 {
        self.respelt.instruction(&self.image, address)
    }
}
