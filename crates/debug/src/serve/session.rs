//! The conversation with a debugger, from its connection to the program's end.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gdbstub::common::Signal;
use gdbstub::stub::state_machine::GdbStubStateMachine;
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason};
use gdbstub_arch::wasm::reg::id::WasmRegId;
use wasmtime::Trap;

use super::Event;
use super::background::Console;
use super::guest::{Until, Watchpoint};
use super::process::{Process, Report};
use super::socket::Client;
use crate::messages::say;

/// lldb reads the whole module through packets, so they should be large.
const PACKET_BYTES: usize = 128 << 10;

const GONE: &str = "the debugger disconnected";

/// How long a server in the background waits for its debugger.
const PATIENCE: Duration = Duration::from_secs(60);

type Protocol = GdbStubStateMachine<'static, Process, Client>;
type StopReason = SingleThreadStopReason<u64>;

/// How a conversation ended, if all went by the protocol.
enum Parting {
    Ended(Result<u8>),
    Killed,
    Detached,
}

/// What becomes of the program when the debugger detaches, as lldb does when it quits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDetach {
    RunOn,
    Kill,
}

/// Serves the program until it ends, and returns its exit status.
pub fn serve(mut process: Process, events: &Receiver<Event>, on_detach: OnDetach) -> Result<u8> {
    loop {
        // Anything else is left over from a client that we hung up on.
        let Event::Connected(client) = events.recv()? else { continue };
        match Session::converse(&mut process, client, events, None) {
            Ok(Parting::Ended(status)) => return status,
            Ok(Parting::Detached) if on_detach == OnDetach::RunOn => {
                return run_on(&process, events);
            }
            Ok(Parting::Detached | Parting::Killed) => return Ok(0),
            Err(error) if process.has_moved() => return Err(error),
            // It may have been no debugger, but something that tries every port.
            Err(error) => say!("warning: {error:#}; waiting for another"),
        }
        process.forget_debugger();
    }
}

/// Waits for the debugger that has started this server. Nobody else would ever come, nor end it.
pub fn first_client(events: &Receiver<Event>) -> Result<Client> {
    match events.recv_timeout(PATIENCE) {
        Ok(Event::Connected(client)) => Ok(client),
        _ => bail!("no debugger connected"),
    }
}

/// Serves the program until one client leaves, and sends that what is printed.
pub fn serve_once(
    mut process: Process,
    client: Client,
    events: &Receiver<Event>,
    console: Console,
) -> Result<()> {
    Session::converse(&mut process, client, events, Some(console)).map(drop)
}

/// Runs the program to its end without a debugger.
fn run_on(process: &Process, events: &Receiver<Event>) -> Result<u8> {
    let resume = || {
        process.guest.forget_interrupt();
        process.guest.resume(Until::default());
    };
    resume();
    loop {
        match events.recv()? {
            Event::Stopped(_) => resume(),
            Event::Ended(status) => return status,
            _ => {}
        }
    }
}

struct Session<'a> {
    process: &'a mut Process,
    /// What the program is dying of, once it has trapped.
    fault: Option<Signal>,
    console: Option<Console>,
}

impl Session<'_> {
    fn converse(
        process: &mut Process,
        client: Client,
        events: &Receiver<Event>,
        console: Option<Console>,
    ) -> Result<Parting> {
        let stub = GdbStub::builder(client).packet_buffer_size(PACKET_BYTES).build()?;
        let mut protocol = stub.run_state_machine(process)?;
        let mut session = Session { process, fault: None, console };
        loop {
            match session.next_event(&mut protocol, events)? {
                Event::Received(bytes) => {
                    for byte in bytes {
                        protocol = session.receive(protocol, byte)?;
                    }
                }
                Event::Stopped(stop) => {
                    let report = session.process.stopped(stop);
                    protocol = session.report(protocol, report)?;
                }
                Event::Ended(status) => {
                    if let Err(error) = &status {
                        session.forward_error(&mut protocol, error)?;
                    }
                    let reason = match status {
                        Ok(status) => StopReason::Exited(status),
                        Err(_) => StopReason::Terminated(session.fault.unwrap_or(Signal::SIGABRT)),
                    };
                    session.report_stop(protocol, reason)?;
                    return Ok(Parting::Ended(status));
                }
                Event::Connected(_) | Event::Disconnected => bail!(GONE),
            }
            if let Protocol::Disconnected(mut parted) = protocol {
                if parted.get_reason() != DisconnectReason::Kill {
                    return Ok(Parting::Detached);
                }
                // lldb waits to hear that the program died, though gdb and gdbstub expect no reply.
                parted.borrow_conn().send_packet("X09")?;
                return Ok(Parting::Killed);
            }
        }
    }

    /// Waits for something to happen, and meanwhile passes on what the program prints.
    fn next_event(&mut self, protocol: &mut Protocol, events: &Receiver<Event>) -> Result<Event> {
        while self.console.is_some() && matches!(protocol, Protocol::Running(_)) {
            match events.recv_timeout(Console::DELAY) {
                Err(RecvTimeoutError::Timeout) => self.forward_output(protocol)?,
                event => return Ok(event?),
            }
        }
        Ok(events.recv()?)
    }

    fn forward_output(&mut self, protocol: &mut Protocol) -> Result<()> {
        if let (Some(console), Protocol::Running(running)) = (&mut self.console, protocol) {
            console.forward(running.borrow_conn()).context(GONE)?;
        }
        Ok(())
    }

    /// This doesn't go through the console's file, since the error may be that its disk is full.
    fn forward_error(&mut self, protocol: &mut Protocol, error: &anyhow::Error) -> Result<()> {
        self.forward_output(protocol)?;
        if let (Some(_), Protocol::Running(running)) = (&self.console, protocol) {
            running.borrow_conn().print(format!("error: {error:#}\n").as_bytes()).context(GONE)?;
        }
        Ok(())
    }

    fn receive(&mut self, protocol: Protocol, byte: u8) -> Result<Protocol> {
        let protocol = match protocol {
            Protocol::Idle(idle) => idle.incoming_data(self.process, byte),
            Protocol::Running(running) => running.incoming_data(self.process, byte),
            other => Ok(other),
        };
        match protocol {
            Err(error) if error.is_connection_error() => bail!(GONE),
            Err(_) => bail!("the debugger sent something that is not the GDB remote protocol"),
            Ok(Protocol::CtrlCInterrupt(interrupt)) => {
                self.process.guest.interrupt();
                Ok(interrupt.interrupt_handled(self.process, None::<StopReason>)?)
            }
            Ok(protocol) => {
                let motion = self.process.requested.take();
                let report = motion.and_then(|motion| self.process.resume(motion));
                self.report(protocol, report)
            }
        }
    }

    fn report(&mut self, protocol: Protocol, report: Option<Report>) -> Result<Protocol> {
        let signal = |signal| StopReason::SignalWithThread { tid: (), signal };
        let reason = match report {
            None => return Ok(protocol),
            Some(Report::Breakpoint) => StopReason::SwBreak(()),
            Some(Report::Step) => signal(Signal::SIGTRAP),
            Some(Report::Interrupt) => signal(Signal::SIGINT),
            Some(Report::Watchpoint(Watchpoint { address, kind, .. })) => {
                StopReason::Watch { tid: (), kind, addr: address }
            }
            Some(Report::Trap(trap)) => {
                say!("{trap}");
                signal(*self.fault.insert(signal_for(trap)))
            }
            // gdbstub would add a signal, which lldb would stop for.
            Some(Report::NewCopies) => return self.report_directly(protocol, "00", "library:"),
            // SIGINT ends any step, and lldb doesn't take it for a crash.
            Some(Report::Described(reason)) => {
                let text: String = reason.bytes().map(|byte| format!("{byte:02x}")).collect();
                return self.report_directly(protocol, "02", &format!("description:{text}"));
            }
        };
        self.report_stop(protocol, reason)
    }

    /// Reports a stop that gdbstub has no words for.
    fn report_directly(
        &mut self,
        mut protocol: Protocol,
        signal: &str,
        why: &str,
    ) -> Result<Protocol> {
        self.forward_output(&mut protocol)?;
        if let (Protocol::Running(running), Some(pc)) = (&mut protocol, self.pc()) {
            let packet = format!("T{signal}thread:1;{why};00:{:016x};", pc.swap_bytes());
            running.borrow_conn().send_packet(&packet).context(GONE)?;
        }
        Ok(protocol)
    }

    fn report_stop(&mut self, mut protocol: Protocol, reason: StopReason) -> Result<Protocol> {
        self.forward_output(&mut protocol)?;
        let Protocol::Running(running) = protocol else { bail!("the debugger expects no stop") };
        let pc = self.pc().map(u64::to_le_bytes);
        let mut registers = pc.iter().map(|bytes| (WasmRegId::Pc, &bytes[..]));
        running.report_stop_with_regs(self.process, reason, &mut registers).context(GONE)
    }

    /// Every stop must bring this: lldb keeps frame 0's pc until it is given another.
    fn pc(&self) -> Option<u64> {
        self.process.address(0)
    }
}

/// What the same fault raises in a native program.
fn signal_for(trap: Trap) -> Signal {
    match trap {
        Trap::IntegerDivisionByZero | Trap::IntegerOverflow | Trap::BadConversionToInteger => {
            Signal::SIGFPE
        }
        Trap::UnreachableCodeReached => Signal::SIGILL,
        Trap::HeapMisaligned => Signal::SIGBUS,
        _ => Signal::SIGSEGV,
    }
}
