//! `varloc-debug run`: runs a WASI or bare module at full speed.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{Func, Instance, OptLevel, Store, Val, ValType};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::WasiP1Ctx;

use crate::machine::wasm::host;

/// Runs a WASI or bare WebAssembly module, and exits with its status
#[derive(clap::Args)]
pub struct Options {
    /// The module to run
    #[arg(value_name = "MODULE.wasm")]
    module: PathBuf,
    /// Call this exported function with ARGS, and print its results, one a line
    #[arg(long, value_name = "F")]
    invoke: Option<String>,
    /// Translate the module's DWARF for a native debugger that runs this process
    ///
    /// lldb -O 'settings set plugin.jit-loader.gdb.enable on' -- varloc-debug run --native-debug x.wasm
    #[arg(long)]
    native_debug: bool,
    /// The program's arguments, or the invoked function's
    #[arg(last = true)]
    args: Vec<String>,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<ExitCode> {
    run_module(options).map(ExitCode::from).with_context(|| options.module.display().to_string())
}

fn run_module(options: &Options) -> Result<u8> {
    let mut config = host::config();
    if options.native_debug {
        // Cranelift's optimiser would lose the locals that the module's DWARF names.
        config.debug_info(true).cranelift_opt_level(OptLevel::None);
    }
    let module = host::compile(&config, &std::fs::read(&options.module)?)?;

    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdio().allow_blocking_current_thread(true);
    wasi.arg(options.module.to_string_lossy());
    if options.invoke.is_none() {
        wasi.args(&options.args);
    }
    let mut store = Store::new(module.engine(), wasi.build_p1());
    let linker = host::linker(&module, |wasi| wasi)?;
    host::require_imports(&linker, &mut store, &module)?;
    let instance = match linker.instantiate(&mut store, &module) {
        Ok(instance) => instance,
        Err(error) => return host::exit_status(error),
    };

    let name = options.invoke.as_deref().unwrap_or("_start");
    let function = exported_function(&instance, &mut store, name)?;
    let ty = function.ty(&store);
    let texts = if options.invoke.is_some() { &options.args[..] } else { &[] };
    ensure!(
        texts.len() == ty.params().len(),
        "`{name}` takes {} arguments, but {} were given after `--`",
        ty.params().len(),
        texts.len()
    );
    let arguments: Vec<Val> = ty
        .params()
        .zip(texts)
        .map(|(ty, text)| parse_argument(&ty, text))
        .collect::<Result<_>>()?;

    // A WASI reactor runs its constructors here; a command does so in `_start`.
    if name != "_initialize"
        && let Some(initialise) = instance.get_func(&mut store, "_initialize")
        && let Err(error) = initialise.call(&mut store, &[], &mut [])
    {
        return host::exit_status(error);
    }
    let mut results = vec![Val::I32(0); ty.results().len()];
    if let Err(error) = function.call(&mut store, &arguments, &mut results) {
        return host::exit_status(error);
    }
    for result in &results {
        println!("{}", format_result(result));
    }
    Ok(0)
}

fn exported_function(
    instance: &Instance,
    store: &mut Store<WasiP1Ctx>,
    name: &str,
) -> Result<Func> {
    if let Some(function) = instance.get_func(&mut *store, name) {
        return Ok(function);
    }
    let exports = instance.module(&*store).exports();
    let names: Vec<&str> = exports.filter(|e| e.ty().func().is_some()).map(|e| e.name()).collect();
    ensure!(!names.is_empty(), "the module exports no functions");
    bail!("no function `{name}` is exported; choose one with --invoke: {}", names.join(", "))
}

/// Wasm integers have no sign, so both readings of the bits are accepted.
fn parse_argument(ty: &ValType, text: &str) -> Result<Val> {
    let value = match ty {
        ValType::I32 => text.parse().or(text.parse().map(u32::cast_signed)).ok().map(Val::I32),
        ValType::I64 => text.parse().or(text.parse().map(u64::cast_signed)).ok().map(Val::I64),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        _ => bail!("an argument of type {ty} can't be given on the command line"),
    };
    value.with_context(|| format!("`{text}` is not an {ty}"))
}

fn format_result(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(value) => format!("{:#034x}", value.as_u128()),
        _ => "<reference>".to_owned(),
    }
}
