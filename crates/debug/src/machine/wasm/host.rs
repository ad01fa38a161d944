//! What every way of running a module shares: the engine, WASI, and the meaning of an exit.

use anyhow::{Context, Result, anyhow, bail};
use wasmparser::{BinaryReader, Parser, Payload, TypeRef};
use wasmtime::{Config, Engine, Linker, Memory, Module, Store, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::WasiP1Ctx;

/// Unoptimised code has large frames, so wasmtime's default of 512 KiB is soon used up.
const WASM_STACK_BYTES: usize = 4 << 20;

/// The engine settings that all runs start from.
pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_exceptions(true);
    config.max_wasm_stack(WASM_STACK_BYTES).async_stack_size(2 * WASM_STACK_BYTES);
    config
}

/// Validates and compiles a binary module.
pub fn compile(config: &Config, bytes: &[u8]) -> Result<Module> {
    if !bytes.starts_with(b"\0asm") {
        bail!("not a WebAssembly module");
    }
    let engine = Engine::new(config)?;
    let bytes = unshared(bytes).context("invalid module")?;
    Module::from_binary(&engine, &bytes).map_err(anyhow::Error::from).context("invalid module")
}

/// The module with no shared memory. It gets one thread, and wasmtime lends out only a memory that no
/// other thread can change. Atomic instructions work there too, but for waiting.
fn unshared(module: &[u8]) -> Result<Vec<u8>> {
    const SHARED: u8 = 2;
    let mut bytes = module.to_vec();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports_with_offsets() {
                    let (offset, import) = import?;
                    if matches!(import.ty, TypeRef::Memory(memory) if memory.shared) {
                        // Two names and the kind come before the memory's flags.
                        let mut entry = BinaryReader::new(&module[offset as usize..], offset);
                        (0..2).try_for_each(|_| entry.read_string().map(drop))?;
                        bytes[entry.original_position() as usize + 1] &= !SHARED;
                    }
                }
            }
            Payload::MemorySection(section) => {
                for memory in section.into_iter_with_offsets() {
                    bytes[memory?.0 as usize] &= !SHARED;
                }
            }
            _ => {}
        }
    }
    Ok(bytes)
}

/// A linker that offers WASI preview 1.
pub fn linker<T: Send + 'static>(
    module: &Module,
    wasi: fn(&mut T) -> &mut WasiP1Ctx,
) -> Result<Linker<T>> {
    let mut linker = Linker::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, wasi)?;
    // wasmtime's own `proc_exit` refuses a status of 126 or more, such as that of `return -1`.
    linker.allow_shadowing(true).func_wrap(
        "wasi_snapshot_preview1",
        "proc_exit",
        |status: i32| -> wasmtime::Result<()> { Err(I32Exit(status).into()) },
    )?;
    linker.func_wrap("wasi", "thread-spawn", |_: i32| -> wasmtime::Result<i32> {
        Err(wasmtime::Error::msg("the program starts a thread, and varloc-debug runs only one"))
    })?;
    Ok(linker)
}

/// Gives the module the memory that it imports, as one for threads does. Then fails with the name of
/// every import that `linker` lacks, where wasmtime names only the first.
pub fn supply_imports<T>(
    linker: &mut Linker<T>,
    store: &mut Store<T>,
    module: &Module,
) -> Result<()> {
    for import in module.imports() {
        if let Some(ty) = import.ty().memory() {
            let memory = Memory::new(&mut *store, ty.clone())?;
            linker.define(&*store, import.module(), import.name(), memory)?;
        }
    }
    let missing: Vec<String> = module
        .imports()
        .filter(|import| linker.get_by_import(&mut *store, import).is_none())
        .map(|import| format!("{}.{}", import.module(), import.name()))
        .collect();
    if !missing.is_empty() {
        bail!(
            "the module imports {}, but only WASI preview 1 is provided; \
             link it with what it needs first",
            missing.join(", ")
        );
    }
    Ok(())
}

/// The exit status that ended a call, or else the trap with its backtrace.
pub fn exit_status(error: wasmtime::Error) -> Result<u8> {
    if let Some(&I32Exit(status)) = error.downcast_ref() {
        return Ok(status as u8);
    }
    let mut message = match error.downcast_ref::<Trap>() {
        Some(trap) => trap.to_string(),
        None => error.root_cause().to_string(),
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    for (number, frame) in frames.iter().enumerate() {
        let name = match frame.func_name() {
            Some(name) => name.to_owned(),
            None => format!("function {}", frame.func_index()),
        };
        message += &format!("\n  #{number} {name}");
        if let Some(offset) = frame.module_offset() {
            message += &format!(" at file offset {offset:#x}");
        }
    }
    Err(anyhow!(message))
}
