//! `varloc-debug watch`: runs a program to a breakpoint, and prints every frame with its variables.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::dwarf::{
    DebugInfo, Evaluator, Failure, Scalar, Shown, SourceFrame, Variable, require_unspoilt,
};
use crate::image::Image;
use crate::machine::{self, Observer, Plan, Stopped, Then};
use crate::{backtrace, bits, world};

/// How many members and elements of one variable are printed.
const MAX_SCALARS: usize = 200;

const EXAMPLES: &str = "\
Examples:
  varloc-debug watch app.wasm --break app.c:12
  varloc-debug watch app --break parse --dir . < input.txt";

/// Runs a program to a breakpoint, and prints every frame with its variables
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A WASI module or component, or a static AArch64 executable
    program: PathBuf,
    /// Where to stop; may be repeated
    #[arg(long = "break", value_name = "FILE:LINE|FUNCTION", required = true)]
    breakpoints: Vec<String>,
    /// Go on to the program's end, and print every stop, not only the first
    #[arg(long)]
    all: bool,
    /// Print each variable's DWARF location beside its value
    #[arg(long)]
    locations: bool,
    #[command(flatten)]
    world: world::Options,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
}

/// Runs the command.
pub fn watch(options: Options) -> Result<ExitCode> {
    let image = Arc::new(Image::open(&options.program)?);
    let name = options.program.display();
    require_unspoilt(&image).with_context(|| name.to_string())?;
    let info = DebugInfo::load(&image)?;
    ensure!(!info.functions.is_empty(), "{name} has no debug info; compile it with -g");

    let mut plan = Plan::new(&options.args, options.world.resolve()?);
    for breakpoint in &options.breakpoints {
        plan.breakpoints.extend(resolve(&info, breakpoint)?);
    }
    let watcher = Watcher { image: Arc::clone(&image), info, options, stops: 0 };
    let (watcher, ending) = machine::run(&image, &plan, watcher)?;
    match ending.status {
        Ok(status) if watcher.stops == 0 => {
            bail!("the program exited with status {status} before it reached a breakpoint")
        }
        Err(death) if watcher.stops == 0 || watcher.options.all => {
            bail!("the program died: {}", backtrace::describe(&death, &image))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// As in lldb, a line stands for its first statement in each scope, and a function for the end of
/// its prologue and the start of each inlined copy.
fn resolve(info: &DebugInfo, breakpoint: &str) -> Result<Vec<u64>> {
    let mut addresses = Vec::new();
    if let Some((file, line)) = breakpoint.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        let mut scopes = Vec::new();
        for pc in info.lines.statements(Path::new(file), line) {
            let scope = info.function_at(pc).and_then(|function| function.scopes_at(pc).last());
            if let Some(scope) = scope.map(std::ptr::from_ref)
                && !scopes.contains(&scope)
            {
                scopes.push(scope);
                addresses.push(pc);
            }
        }
        ensure!(!addresses.is_empty(), "no statement starts on line {line} of {file}");
    } else {
        for function in &info.functions {
            if function.name == breakpoint {
                addresses
                    .push(info.lines.prologue_end(&function.range).unwrap_or(function.range.start));
            }
            for scope in function.scope.descendants() {
                if scope.inlined.as_ref().is_some_and(|call| call.name == breakpoint) {
                    addresses.extend(scope.start());
                }
            }
        }
        ensure!(!addresses.is_empty(), "no function `{breakpoint}` has debug info");
    }
    Ok(addresses)
}

struct Watcher {
    image: Arc<Image>,
    info: DebugInfo,
    options: Options,
    stops: u64,
}

impl Observer for Watcher {
    fn stopped(&mut self, program: &mut dyn Stopped) -> Result<Then> {
        self.stops += 1;
        self.print_stop(program).context("can't write the variables")?;
        Ok(if self.options.all { Then::Resume } else { Then::Kill })
    }
}

impl Watcher {
    fn print_stop(&self, program: &mut dyn Stopped) -> Result<()> {
        let out = &mut std::io::stdout().lock();
        writeln!(out, "stop {}", self.stops)?;
        let (mut frame, mut number) = (0, 0);
        while let Some(machine::Frame { pc, .. }) = program.frame(frame) {
            let lookup = if frame == 0 { pc } else { pc - 1 };
            let mut evaluator =
                Evaluator::new(&self.info, self.image.target, program, frame, lookup);
            for source in self.source_frames(lookup) {
                let position = source.position.map(|(file, line)| format!(" at {file}:{line}"));
                let position = position.unwrap_or_default();
                writeln!(out, "#{number} {pc:#x} in {}{position}", source.name)?;
                for variable in source.variables {
                    self.print_variable(out, variable, &mut evaluator, lookup)?;
                }
                number += 1;
            }
            frame += 1;
        }
        Ok(())
    }

    /// Innermost first, and never none.
    fn source_frames(&self, pc: u64) -> Vec<SourceFrame<'_>> {
        let mut frames = self.info.source_frames(pc);
        if frames.is_empty() {
            let name = self.image.function_at(pc).map_or("??", |code| &code.name);
            let position = self.info.lines.at(pc).map(|row| (row.path(), row.line));
            frames.push(SourceFrame { name, symbol: name, position, variables: Vec::new() });
        }
        frames
    }

    fn print_variable(
        &self,
        out: &mut impl Write,
        variable: &Variable,
        evaluator: &mut Evaluator<'_>,
        pc: u64,
    ) -> Result<()> {
        let Variable { name, ty: Some(ty), .. } = variable else { return Ok(()) };
        let scalars = self.info.types.scalars(*ty, MAX_SCALARS, Some(evaluator));
        let location = variable.location.at(pc);
        let note = match location {
            Some(location) if self.options.locations => format!("    [{location}]"),
            _ => String::new(),
        };
        let mut shown = Shown::default();
        let location = location.ok_or(Failure::Unavailable);
        match location.and_then(|at| evaluator.read(at, Scalar::span(&scalars), &mut shown)) {
            Err(Failure::Unavailable) => writeln!(out, "    {name} = <unavailable>{note}")?,
            Err(Failure::Unreadable(why)) => writeln!(out, "    {name} = <error: {why}>{note}")?,
            Ok(()) => {
                for scalar in scalars.iter().filter(|scalar| scalar.is_part_of(&shown)) {
                    let value = if shown.has(scalar.bits()) {
                        scalar.format(bits::extract(&shown.bytes, scalar.offset, scalar.width))
                    } else {
                        "<unavailable>".to_owned()
                    };
                    writeln!(out, "    {name}{} = {value}{note}", scalar.path)?;
                }
            }
        }
        Ok(())
    }
}
