//! Turns V8's pauses into the stops that were asked for.
//!
//! Many pauses are no stops: those at the script's own exceptions, in code that wasm-bindgen added,
//! and those that only show which way control goes. One pause may also be several stops, at the
//! [silent](super::flow) instructions before it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::flow::{Arrival, Flow, Plan};
use super::inspector::{Closed, Inspector, Notification};
use super::pause::{Exception, Frame, Location, Pause, Reason};
use super::process::OPTIONS;
use super::scripts::Scripts;
use super::values::{self, Memory};
use crate::image::Image;
use crate::machine::wasm::code::Calls;
use crate::machine::{Place, Word};
use crate::messages::say;
use crate::serve::Event;
use crate::serve::guest::{Cause, HOST, Stop, Until};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// node waits to be told to run the script.
    Unstarted,
    Paused,
    /// Paused at an exception, so the next step is to its handler.
    Throwing,
    Running,
    /// Running until the innermost frame, which is the module's, returns.
    Returning,
    /// Running one instruction of the module's, which is given if it is ours.
    Stepping(Option<u64>),
    /// Running until an exception has been caught.
    Unwinding,
}

pub struct Control {
    pub inspector: Inspector,
    image: Arc<Image>,
    calls: Calls,
    /// By the function's entry. Each is made when it is first needed.
    flows: FxHashMap<u64, Flow>,
    scripts: Scripts,
    events: Sender<Event>,
    state: State,
    until: Until,
    plan: Plan,
    /// A frame gets new breakpoints only when its call returns, so V8 may miss a caller's handler.
    /// It then pauses in the handler's first callee. This is the return address of that call.
    late_landing: Option<u64>,
    is_interrupted: bool,
    has_paused: bool,
    /// V8's frames at its last pause.
    frames: Vec<Frame>,
    /// The stops that this pause may yet stand for, in order.
    pending: VecDeque<u64>,
    /// For each frame of the last stop, its index in `frames`, unless it is the host's.
    shown: Vec<Option<usize>>,
    /// That of the instance in which the program last stopped, or else of the first to run.
    memory: Option<Memory>,
    is_memory_current: bool,
}

impl Control {
    /// Reports the first stop.
    pub fn new(mut inspector: Inspector, image: Arc<Image>, events: Sender<Event>) -> Result<Self> {
        inspector.call("NodeRuntime.notifyWhenWaitingForDisconnect", json!({ "enabled": true }))?;
        inspector.call("Debugger.enable", json!({}))?;
        // A trap is an exception, which the script may well catch.
        inspector.call("Debugger.setPauseOnExceptions", json!({ "state": "all" }))?;
        let first_use = json!({ "instrumentation": "beforeScriptExecution" });
        inspector.call("Debugger.setInstrumentationBreakpoint", first_use)?;
        let mut control = Control {
            inspector,
            calls: Calls::find(&image)?,
            flows: FxHashMap::default(),
            scripts: Scripts::new(Arc::clone(&image)),
            image,
            events,
            state: State::Unstarted,
            until: Until::default(),
            plan: Plan::default(),
            late_landing: None,
            is_interrupted: false,
            has_paused: false,
            frames: Vec::new(),
            pending: VecDeque::new(),
            shown: Vec::new(),
            memory: None,
            is_memory_current: false,
        };
        control.stop(Cause::Step, HOST);
        Ok(control)
    }

    pub fn handle(&mut self, Notification { method, params }: &Notification) -> Result<()> {
        match method.as_str() {
            "Debugger.paused" => self.paused(Pause::parse(params)?)?,
            // V8 ignores a request to pause that comes while it is still paused.
            "Debugger.resumed" if self.is_interrupted => self.interrupt(),
            "NodeRuntime.waitingForDisconnect" => self.inspector.close(),
            _ => {}
        }
        Ok(())
    }

    pub fn resume(&mut self, until: Until) {
        self.until = until;
        match self.advance() {
            Err(error) if !error.is::<Closed>() => _ = self.events.send(Event::Ended(Err(error))),
            // If node has ended, an event says so.
            _ => {}
        }
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
        // node may crash if it is asked while it starts. It pauses at the script's start anyway.
        if self.has_paused {
            self.inspector.send("Debugger.pause", json!({}));
        }
    }

    /// Gives an idle node something to pause in, if an interrupt is waiting.
    pub fn wake(&mut self) {
        if self.is_interrupted && self.has_paused && self.frames.is_empty() {
            let expression = "void setImmediate(() => { debugger })";
            let params = json!({ "expression": expression, "disableBreaks": true });
            self.inspector.send("Runtime.evaluate", params);
        }
    }

    pub fn forget_interrupt(&mut self) {
        self.is_interrupted = false;
    }

    pub fn read(&mut self, frame: usize, place: Place) -> Option<Word> {
        let Frame { id, location } = &self.frames[(*self.shown.get(frame)?)?];
        let pc = self.scripts.pc(location)?;
        let place = self.scripts.pairing(location)?.place(self.image.function_at(pc)?, place)?;
        if let Place::Operand(index) = place {
            let exceptions = flow_at(&mut self.flows, &self.image, pc).ok()??.catches_around(pc);
            return values::read_operand(&mut self.inspector, id, index, exceptions);
        }
        values::read(&mut self.inspector, id, place)
    }

    /// The module's memory, once it has run.
    pub fn memory(&mut self) -> Option<Memory> {
        if !self.is_memory_current
            && let Some(frame) =
                self.frames.iter().find(|frame| self.scripts.pairing(&frame.location).is_some())
        {
            self.memory = Memory::of(&mut self.inspector, &frame.id);
            self.is_memory_current = true;
        }
        self.memory.clone()
    }

    pub fn warn_if_unused(&self) {
        if self.scripts.is_empty() {
            say!(
                "warning: the script's main thread ran neither {} nor a module that wasm-bindgen \
                 made from it",
                self.image.path.display()
            );
        }
    }

    fn paused(&mut self, Pause { reason, frames }: Pause) -> Result<()> {
        if !std::mem::replace(&mut self.has_paused, true) {
            // A process that the script forks would inherit our options, and wait for a debugger.
            let expression = format!("void process.execArgv.splice(0, {})", OPTIONS.len());
            self.inspector.send("Runtime.evaluate", json!({ "expression": expression }));
        }
        let before = std::mem::replace(&mut self.state, State::Paused);
        (self.frames, self.is_memory_current) = (frames, false);
        match reason {
            Reason::FirstUse => self.first_use(),
            Reason::Exception(exception) => self.thrown(&exception),
            Reason::Other if self.is_in_module() => self.paused_in_module(before),
            Reason::Other => self.paused_in_host(before),
        }
    }

    /// V8 takes no step from this kind of pause, but a breakpoint here is hit next.
    fn first_use(&mut self) -> Result<()> {
        if let Some(here) = self.frames.first().map(|frame| frame.location.clone()) {
            self.scripts.consider(&mut self.inspector, &here.script)?;
            if self.is_in_module() {
                self.memory();
                self.arm((self.until.anywhere || self.is_interrupted).then_some(here))?;
            }
        }
        self.go("Debugger.resume", State::Running);
        Ok(())
    }

    fn thrown(&mut self, exception: &Exception) -> Result<()> {
        let is_uncaught = exception.is_uncaught && self.unwinding_points()?.is_empty();
        let cause = match exception.trap() {
            _ if !self.has_module_frames() => None,
            Some(trap) if self.is_in_module() => Some(Cause::Trap(trap)),
            _ if exception.is_abort() || is_uncaught => {
                say!("{}", exception.summary);
                Some(Cause::Uncaught)
            }
            _ => self.until.on_throw.then_some(Cause::Throw),
        };
        // A step that has started in JavaScript passes over its exceptions.
        if cause.is_none() && !self.is_in_module() { self.go_on() } else { self.throw(cause) }
    }

    /// Notes that an exception is on its way, and stops if there is a cause to.
    fn throw(&mut self, cause: Option<Cause>) -> Result<()> {
        self.state = State::Throwing;
        let Some(cause) = cause else { return self.go_on() };
        self.stop(cause, self.pc().unwrap_or(HOST));
        Ok(())
    }

    fn paused_in_module(&mut self, before: State) -> Result<()> {
        let from = if let State::Stepping(from) = before { Some(from) } else { None };
        if let Some(pc) = self.pc()
            && let Some(flow) = flow_at(&mut self.flows, &self.image, pc)?
            && !flow.is_silent(pc)
        {
            let ran = Arrival::Ran { stepping_from: &self.plan.stepping_from };
            self.pending = flow.passed(pc, from.map_or(ran, Arrival::Stepped)).into();
            self.pending.push_back(pc);
            if before == State::Unwinding && flow.starts_at(pc) {
                self.late_landing = self.frames.get(1).and_then(|frame| self.return_address(frame));
            }
            return self.advance();
        }
        let state =
            if before == State::Unwinding { before } else { State::Stepping(from.flatten()) };
        self.go("Debugger.stepInto", state);
        Ok(())
    }

    fn paused_in_host(&mut self, before: State) -> Result<()> {
        if self.is_interrupted || before != State::Running {
            self.pending.push_back(HOST);
        }
        self.advance()
    }

    /// Reports the next stop of this pause, or else lets V8 go on.
    fn advance(&mut self) -> Result<()> {
        while let Some(pc) = self.pending.pop_front() {
            let cause = match () {
                () if self.is_interrupted => Cause::Interrupt,
                () if self.until.anywhere => Cause::Step,
                () if self.until.addresses.contains(&pc) => Cause::Breakpoint,
                () if self.late_landing.take_if(|at| *at == pc).is_some() => Cause::Throw,
                () => continue,
            };
            self.stop(cause, pc);
            return Ok(());
        }
        self.go_on()
    }

    fn go_on(&mut self) -> Result<()> {
        if self.state == State::Unstarted {
            self.go("Runtime.runIfWaitingForDebugger", State::Running);
            return Ok(());
        }
        let pc = self.pc();
        let flow = pc.map(|pc| flow_at(&mut self.flows, &self.image, pc)).transpose()?.flatten();
        let here = flow.zip(pc);
        // To set a breakpoint compiles its function again, so a step is quicker.
        let is_near = here.is_some_and(|(flow, pc)| flow.leads_to(pc, &self.until.addresses));
        if let Some((flow, pc)) = here
            && self.state == State::Paused
            && flow.rethrows.contains(&pc)
        {
            return self.throw(self.until.on_throw.then_some(Cause::Throw));
        }
        let is_throwing = self.state == State::Throwing;
        let is_inside = self.is_in_module() || is_throwing;
        let needs_step = is_near || (is_inside && self.until.anywhere);
        if !needs_step || is_throwing {
            self.arm(None)?;
        }
        if needs_step || pc.is_some_and(|pc| self.plan.stepping_from.contains(&pc)) {
            self.go(
                "Debugger.stepInto",
                if is_throwing { State::Unwinding } else { State::Stepping(pc) },
            );
        } else if self.has_module_frames()
            && (self.until.anywhere || self.until.addresses.contains(&HOST))
        {
            self.go("Debugger.stepOut", if is_inside { State::Returning } else { State::Running });
        } else {
            self.go("Debugger.resume", State::Running);
        }
        Ok(())
    }

    /// Sets the breakpoints that `until` needs.
    fn arm(&mut self, extra: Option<Location>) -> Result<()> {
        // No breakpoint may be missed on the way to a handler.
        let is_seeking_handler = self.state == State::Throwing && self.until.anywhere;
        if !is_seeking_handler {
            self.plan = Plan::default();
        }
        self.late_landing = self.late_landing.filter(|_| self.until.on_throw);
        for &pc in self.until.addresses.iter().chain(&self.late_landing) {
            if let Some(flow) = flow_at(&mut self.flows, &self.image, pc)? {
                flow.plan(pc, &mut self.plan);
            }
        }
        if is_seeking_handler || self.until.on_throw {
            let points = self.unwinding_points()?;
            self.plan.breakpoints.extend(points);
        }
        let mut locations = self.scripts.locations(&self.plan.breakpoints);
        locations.extend(extra);
        if self.until.anywhere && !is_seeking_handler {
            // To step through JavaScript would take far too long.
            locations.extend(self.scripts.exports());
        }
        self.scripts.set_breakpoints(&mut self.inspector, locations)
    }

    /// The handlers of the functions on the stack, and the instructions that pass an exception on.
    fn unwinding_points(&mut self) -> Result<Vec<u64>> {
        let stack = self.frames.iter().filter_map(|frame| self.scripts.pc(&frame.location));
        let mut points = Vec::new();
        for pc in stack.collect::<BTreeSet<u64>>() {
            if let Some(flow) = flow_at(&mut self.flows, &self.image, pc)? {
                points.extend(flow.handlers.iter().chain(&flow.rethrows));
            }
        }
        Ok(points)
    }

    fn go(&mut self, method: &str, state: State) {
        self.state = state;
        self.frames.clear();
        self.shown.clear();
        self.inspector.send(method, json!({}));
    }

    /// Each run of frames that are not ours is shown as one frame of the host's.
    fn stop(&mut self, cause: Cause, pc: u64) {
        let callers = self.frames.iter().enumerate().skip(1).map(|(index, frame)| {
            self.return_address(frame).map_or((HOST, None), |back| (back, Some(index)))
        });
        let innermost = (pc, (pc != HOST).then_some(0));
        let mut frames: Vec<_> = [innermost].into_iter().chain(callers).collect();
        frames.push((HOST, None));
        frames.dedup();
        let stack;
        (stack, self.shown) = frames.into_iter().unzip();
        self.is_interrupted = false;
        // Nobody may be serving any more.
        let _ = self.events.send(Event::Stopped(Stop { cause, stack }));
    }

    /// The instruction at which V8 is paused, if it is ours.
    fn pc(&self) -> Option<u64> {
        self.scripts.pc(&self.frames.first()?.location)
    }

    fn return_address(&self, caller: &Frame) -> Option<u64> {
        self.calls.end_of(self.scripts.pc(&caller.location)?)
    }

    fn is_in_module(&self) -> bool {
        self.frames.first().is_some_and(|frame| self.scripts.pairing(&frame.location).is_some())
    }

    fn has_module_frames(&self) -> bool {
        self.frames.iter().any(|frame| self.scripts.pairing(&frame.location).is_some())
    }
}

/// The flow of the function that holds an address.
fn flow_at<'a>(
    flows: &'a mut FxHashMap<u64, Flow>,
    image: &Image,
    pc: u64,
) -> Result<Option<&'a Flow>> {
    let Some(code) = image.function_at(pc) else { return Ok(None) };
    Ok(Some(match flows.entry(code.entry) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Flow::new(image, code)?),
    }))
}
