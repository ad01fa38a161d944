//! Decides which probes are stops.
//!
//! wasmtime lends out a stopped program only on that program's thread. So a stop is reported from
//! there, and that thread then answers requests until it is told to go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use anyhow::{Context, Result};
use wasmtime::Trap;

use super::throws::Throws;
use super::watch::Watcher;
use super::{Paused, Probes};
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::serve::Event;
use crate::serve::guest::{Cause, Stop, Until};

pub(super) type Inspection = Box<dyn FnOnce(&mut dyn Paused) + Send>;

pub(super) enum Request {
    Inspect(Inspection),
    Resume(Until),
}

/// The program's thread's side of a [`Wasmtime`](super::Wasmtime). Its methods fail once nobody
/// serves the program.
pub(super) struct Control {
    until: Until,
    watcher: Watcher,
    throws: Throws,
    requests: Receiver<Request>,
    events: Sender<Event>,
    interrupted: Arc<AtomicBool>,
}

impl Control {
    pub(super) fn new(
        image: Arc<Image>,
        info: Arc<DebugInfo>,
        requests: Receiver<Request>,
        events: Sender<Event>,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Control> {
        Ok(Control {
            until: Until { anywhere: true, ..Until::default() },
            throws: Throws::find(Arc::clone(&image), info).context("invalid module")?,
            watcher: Watcher::new(image),
            requests,
            events,
            interrupted,
        })
    }

    /// Whether probes are to be put everywhere, at the end of an epoch. That is no place for a stop:
    /// it lies between two instructions, where no location is promised.
    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// The instruction at `pc` has a probe, and is next.
    pub(super) fn reached(&mut self, program: &mut dyn Paused, pc: u64) -> Result<()> {
        let hits = self.watcher.hits(program, pc);
        if !hits.is_empty() {
            hits.into_iter().try_for_each(|hit| self.stop(program, hit))?;
        } else if self.is_interrupted() {
            self.stop(program, Cause::Interrupt)?;
        } else if self.until.anywhere {
            self.stop(program, Cause::Step)?;
        } else if self.until.addresses.contains(&pc) {
            self.stop(program, Cause::Breakpoint)?;
        }

        if self.throws.is_at(pc) {
            if let Some(uncaught) = self.throws.uncaught(program, pc) {
                self.stop(program, uncaught)?;
            }
            if self.until.on_throw {
                self.stop(program, Cause::Throw)?;
            }
        }
        if self.watcher.will_hit(program, pc) {
            self.arm(program)?;
        }
        Ok(())
    }

    pub(super) fn trapped(&mut self, program: &mut dyn Paused, trap: Trap) -> Result<()> {
        self.stop(program, Cause::Trap(trap))
    }

    fn stop(&mut self, program: &mut dyn Paused, cause: Cause) -> Result<()> {
        let stack = program.stack();
        if stack.is_empty() {
            return Ok(());
        }
        self.events.send(Event::Stopped(Stop { cause, stack })).ok().context("not served")?;
        self.until = loop {
            match self.requests.recv()? {
                Request::Inspect(answer) => answer(program),
                Request::Resume(until) => break until,
            }
        };
        self.watcher.watch(program, &self.until.watchpoints)?;
        self.arm(program)
    }

    fn arm(&self, program: &mut dyn Paused) -> Result<()> {
        let own = self.until.addresses.iter().copied();
        let addresses = own.chain(self.throws.probes(&self.until)).chain(self.watcher.probes());
        program.arm(Probes { addresses: addresses.collect(), everywhere: self.until.anywhere })
    }
}
