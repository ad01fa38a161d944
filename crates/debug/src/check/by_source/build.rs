//! Makes the program, its twin, and a build at `-O0`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::check::build::{Builder, Module, compile, read, varloc};
use crate::check::options::is_ir;
use crate::image::Image;
use crate::machine::AGENT;
use crate::source::{self, Both, Source};
use crate::twin::with_aligned_globals;

pub(super) struct Built {
    pub(super) source: Source,
    pub(super) program: PathBuf,
    pub(super) baseline: PathBuf,
    pub(super) twins: Both<Image>,
}

pub(super) fn build(builder: &Builder<'_>) -> Result<Built> {
    let mut flags = vec!["-Xclang", "-disable-llvm-passes"];
    // The markers let a compiler reuse a dead variable's memory, and their cleanups have lines of
    // their own. `varloc cc` goes without them, as `-O0` does, and without the fake uses of
    // clang's `-Og`, which have cleanups too.
    if builder.options.compiler.is_none() {
        flags.extend(["-Xclang", "-disable-lifetime-markers", "-fextend-variable-liveness=none"]);
    }
    let (mut source, mut modules, mut inputs) = (Source::default(), Vec::new(), Vec::new());
    let mut texts = Vec::new();
    for (number, input) in builder.options.inputs.iter().enumerate() {
        let (module, text) = builder.module(number, &flags)?;
        modules.push(module);
        texts.push(text);
        inputs.push(if is_ir(input) { builder.file(number, "ll") } else { input.clone() });
        if is_ir(input) {
            std::fs::write(&inputs[number], with_aligned_globals(&read(input)?))?;
        }
    }
    source::make_thread_locals_global(&mut texts);
    for ((text, module), input) in texts.iter().zip(&modules).zip(&builder.options.inputs) {
        let twin = source.add(text).with_context(|| input.display().to_string())?;
        std::fs::write(&module.twin, twin)?;
    }

    let agent = builder.compile_c("agent", AGENT, &[])?;
    let make = |name: &str, compiler: fn(&Builder<'_>, usize, &Module) -> Result<Command>| {
        let mut objects = vec![agent.clone()];
        for (number, input) in inputs.iter().enumerate() {
            let object = builder.file(number, &format!("{name}.o"));
            objects.push(compile(
                &mut compiler(builder, number, &modules[number])?,
                input,
                object,
            )?);
        }
        builder.link(name, &modules, &objects, &builder.layout(&modules, &[], 0))
    };
    let program = builder.options.program.clone().map_or_else(|| make("program", judged), Ok)?;
    let baseline = make("unoptimised", unoptimised)?;
    let runtime = [source::RUNTIME, AGENT].concat();
    let twins = builder.twins(&modules, &runtime, &[format!("-DKEYS={}", source.keys())])?;
    Ok(Built { source, program, baseline, twins })
}

/// The compiler that is being judged, set to compile the input with a number.
fn judged(builder: &Builder<'_>, number: usize, _: &Module) -> Result<Command> {
    let (options, input) = (builder.options, &builder.options.inputs[number]);
    let mut command = Command::new(varloc());
    match &options.compiler {
        Some(compiler) => {
            let mut words = compiler.split_whitespace();
            command = Command::new(words.next().context("--compiler names no command")?);
            command.args(words)
        }
        None if is_ir(input) => {
            command.args(["compile", "--optimise", options.level.flag()]);
            for folder in options.library_folders() {
                command.arg("--library-path").arg(folder);
            }
            return Ok(command);
        }
        None => command
            .arg("cc")
            .args(builder.target_flags())
            .env("VARLOC_CLANG", builder.clang().get_program()),
    };
    command.args([options.level.flag(), "-c"]);
    if !is_ir(input) {
        command.args(builder.source_flags(input));
    }
    Ok(command)
}

fn unoptimised(builder: &Builder<'_>, number: usize, module: &Module) -> Result<Command> {
    let input = &builder.options.inputs[number];
    if is_ir(input) {
        return Ok(builder.plain_llc(module));
    }
    let mut clang = builder.clang();
    clang.args(builder.source_flags(input)).args(["-O0", "-c"]);
    Ok(clang)
}
