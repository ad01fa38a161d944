//! The answers to lldb's packets, as `gdbstub` asks for them.

use std::convert::Infallible;

use gdbstub::arch::lldb::{Encoding, Format, Generic, Register};
use gdbstub::common::{Endianness, Pid, Signal, Tid};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::single_register_access::{
    SingleRegisterAccess, SingleRegisterAccessOps,
};
use gdbstub::target::ext::base::singlethread::{
    SingleThreadBase, SingleThreadResume, SingleThreadResumeOps, SingleThreadSingleStep,
    SingleThreadSingleStepOps,
};
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, HwWatchpoint, HwWatchpointOps, SwBreakpoint, SwBreakpointOps,
    WatchKind,
};
use gdbstub::target::ext::host_info::{HostInfo, HostInfoOps, HostInfoResponse};
use gdbstub::target::ext::libraries::{Libraries, LibrariesOps};
use gdbstub::target::ext::lldb_register_info_override::{
    Callback, CallbackToken, LldbRegisterInfoOverride, LldbRegisterInfoOverrideOps,
};
use gdbstub::target::ext::process_info::{ProcessInfo, ProcessInfoOps, ProcessInfoResponse};
use gdbstub::target::ext::wasm::{Wasm, WasmOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use gdbstub_arch::wasm::reg::WasmRegisters;
use gdbstub_arch::wasm::reg::id::WasmRegId;

use super::guest::Watchpoint;
use super::process::{Motion, Process};
use super::{callers, inlining, recursion};
use crate::machine::Place;
use crate::messages::say;

const TRIPLE: &str = "wasm32-unknown-unknown-wasm";

/// Copies as much as fits, and returns its length.
fn fill(buffer: &mut [u8], bytes: &[u8]) -> usize {
    let length = buffer.len().min(bytes.len());
    buffer[..length].copy_from_slice(&bytes[..length]);
    length
}

impl Process {
    /// A running program can't be asked anything.
    fn require_stopped(&self) -> TargetResult<(), Self> {
        if self.stack.depth() == 0 { Err(TargetError::NonFatal) } else { Ok(()) }
    }

    /// The file of a copy that lldb has been told of.
    fn file(&self, copy: u64) -> Option<&[u8]> {
        let crowd = (self.stand_ins.copy() == Some(copy)).then_some(&self.stand_ins.file[..]);
        (copy < self.copies).then_some(&self.module[..]).or(crowd)
    }

    /// No bytes stand for no such place.
    fn read_place(
        &self,
        frame: usize,
        place: fn(u32) -> Place,
        index: usize,
        buffer: &mut [u8],
    ) -> usize {
        let place = u32::try_from(index).ok().map(place);
        let word =
            place.and_then(|place| self.guest.read(self.stack.actual_frame(frame, place)?, place));
        word.map_or(0, |word| fill(buffer, &word.bits.to_le_bytes()[..word.width as usize / 8]))
    }
}

impl Target for Process {
    type Arch = gdbstub_arch::wasm::Wasm;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Self::Arch, Infallible> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_host_info(&mut self) -> Option<HostInfoOps<'_, Self>> {
        Some(self)
    }

    fn support_libraries(&mut self) -> Option<LibrariesOps<'_, Self>> {
        Some(self)
    }

    fn support_lldb_register_info_override(
        &mut self,
    ) -> Option<LldbRegisterInfoOverrideOps<'_, Self>> {
        Some(self)
    }

    fn support_process_info(&mut self) -> Option<ProcessInfoOps<'_, Self>> {
        Some(self)
    }

    fn support_wasm(&mut self) -> Option<WasmOps<'_, Self>> {
        Some(self)
    }

    fn use_fork_stop_reason(&self) -> bool {
        false
    }

    fn use_vfork_stop_reason(&self) -> bool {
        false
    }

    fn use_vforkdone_stop_reason(&self) -> bool {
        false
    }
}

impl SingleThreadBase for Process {
    fn read_registers(&mut self, registers: &mut WasmRegisters) -> TargetResult<(), Self> {
        registers.pc = match self.stack.depth() {
            0 | 1 => self.address(0).ok_or(TargetError::NonFatal)?,
            // Frame 0's came with the stop, so this is asked for a caller, but we aren't told which.
            _ => callers::any_caller(),
        };
        Ok(())
    }

    fn write_registers(&mut self, _: &WasmRegisters) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, buffer: &mut [u8]) -> TargetResult<usize, Self> {
        self.require_stopped()?;
        let length = match recursion::file_offset(address) {
            Some((copy, offset)) => self
                .file(copy)
                .and_then(|file| file.get(offset as usize..))
                .map(|rest| fill(buffer, rest)),
            None => {
                self.guest.read_memory(address as usize, buffer.len()).map(|got| fill(buffer, &got))
            }
        };
        length.filter(|&length| length > 0).ok_or(TargetError::NonFatal)
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8]) -> TargetResult<(), Self> {
        self.require_stopped()?;
        // lldb shows no reason of ours.
        if let Err(reason) = self.permit_write(address..address.saturating_add(bytes.len() as u64))
        {
            say!("varloc-debug refuses this write: {reason:#}. `--writes all` would allow it");
            return Err(TargetError::NonFatal);
        }
        self.guest.write_memory(address as usize, bytes.to_vec()).or(Err(TargetError::NonFatal))
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_single_register_access(&mut self) -> Option<SingleRegisterAccessOps<'_, (), Self>> {
        Some(self)
    }
}

impl SingleRegisterAccess<()> for Process {
    fn read_register(
        &mut self,
        (): (),
        _: WasmRegId,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let mut registers = WasmRegisters::default();
        self.read_registers(&mut registers)?;
        Ok(fill(buffer, &registers.pc.to_le_bytes()))
    }

    fn write_register(&mut self, (): (), _: WasmRegId, _: &[u8]) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }
}

/// A wasm program has no signal handlers, so signals are not passed on.
impl SingleThreadResume for Process {
    fn resume(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.requested = Some(Motion::Continue);
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadSingleStep for Process {
    fn step(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.requested = Some(Motion::Step);
        Ok(())
    }
}

impl Breakpoints for Process {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Process {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self.add_breakpoint(address))
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self.remove_breakpoint(address))
    }
}

impl HwWatchpoint for Process {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        if !self.guest.can_watch() {
            say!(
                "varloc-debug refuses this watchpoint: the program's engine can't watch its memory"
            );
            return Ok(false);
        }
        let is_in_memory = address.checked_add(length).is_some_and(|end| end <= 1 << 32);
        self.watchpoints.extend(is_in_memory.then_some(Watchpoint { address, length, kind }));
        Ok(is_in_memory)
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let index =
            self.watchpoints.iter().position(|it| *it == Watchpoint { address, length, kind });
        Ok(index.map(|index| self.watchpoints.remove(index)).is_some())
    }
}

impl Wasm for Process {
    fn wasm_call_stack(&self, _: Tid, next: &mut dyn FnMut(u64)) -> Result<(), Infallible> {
        (0..).map_while(|frame| self.address(frame)).for_each(&mut *next);
        (0..inlining::filler_frames(&self.info, &self.stack.frames)).for_each(|_| next(0));
        Ok(())
    }

    fn read_wasm_local(
        &self,
        _: Tid,
        frame: usize,
        index: usize,
        buffer: &mut [u8],
    ) -> Result<usize, Infallible> {
        if index == callers::PC_LOCAL as usize {
            // No entry is for address 0.
            let lookup = self.stack.readable(frame).map_or(0, |at| at.lookup_address(frame));
            return Ok(fill(buffer, &(lookup as u32).to_le_bytes()));
        }
        Ok(self.read_place(frame, Place::Local, index, buffer))
    }

    /// gdbstub's documentation counts from the top, but lldb passes on DWARF's number, which counts
    /// from the bottom.
    fn read_wasm_stack(
        &self,
        _: Tid,
        frame: usize,
        index: usize,
        buffer: &mut [u8],
    ) -> Result<usize, Infallible> {
        Ok(self.read_place(frame, Place::Operand, index, buffer))
    }

    fn read_wasm_global(
        &self,
        _: Tid,
        frame: usize,
        index: usize,
        buffer: &mut [u8],
    ) -> Result<usize, Infallible> {
        Ok(self.read_place(frame, Place::Global, index, buffer))
    }
}

impl Libraries for Process {
    /// Each copy is named in a folder that doesn't exist, or lldb would read its file and not ours.
    fn get_libraries(
        &self,
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let name = self.image.path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|c: char| c.is_control() || "<>&\"".contains(c), "_");
        let library = |(folder, copy)| {
            let address = recursion::copy_address(copy);
            format!(
                r#"<library name="/varloc-debug/{folder}/{name}"><section address="{address}"/></library>"#
            )
        };
        let crowd =
            self.stand_ins.copy().map(|copy| (recursion::CROWD + self.stand_ins.generation, copy));
        let libraries: String = (0..self.copies).zip(0..).chain(crowd).map(library).collect();
        let list = format!("<library-list>{libraries}</library-list>");
        let rest = list.as_bytes().get(offset as usize..).unwrap_or_default();
        Ok(fill(buffer, &rest[..length.min(rest.len())]))
    }
}

impl LldbRegisterInfoOverride for Process {
    fn lldb_register_info<'a>(
        &mut self,
        number: usize,
        reply: Callback<'a>,
    ) -> Result<CallbackToken<'a>, Infallible> {
        let (name, generic) = match number {
            0 => ("pc", Some(Generic::Pc)),
            callers::MISSING_REGISTER => (callers::MISSING_REGISTER_NAME, None),
            _ => return Ok(reply.done()),
        };
        Ok(reply.write(Register {
            name,
            alt_name: None,
            bitsize: 64,
            offset: 8 * number,
            encoding: Encoding::Uint,
            format: Format::Hex,
            set: "General Purpose Registers",
            gcc: None,
            dwarf: None,
            generic,
            container_regs: None,
            invalidate_regs: None,
        }))
    }
}

impl HostInfo for Process {
    fn host_info(&self, write: &mut dyn FnMut(&HostInfoResponse<'_>)) -> Result<(), Infallible> {
        write(&HostInfoResponse::Triple(TRIPLE));
        write(&HostInfoResponse::Endianness(Endianness::Little));
        write(&HostInfoResponse::PointerSize(self.image.target.pointer_bytes()));
        Ok(())
    }
}

impl ProcessInfo for Process {
    fn process_info(
        &self,
        write: &mut dyn FnMut(&ProcessInfoResponse<'_>),
    ) -> Result<(), Infallible> {
        write(&ProcessInfoResponse::Pid(Pid::MIN));
        write(&ProcessInfoResponse::Triple(TRIPLE));
        write(&ProcessInfoResponse::Endianness(Endianness::Little));
        write(&ProcessInfoResponse::PointerSize(self.image.target.pointer_bytes()));
        Ok(())
    }
}
