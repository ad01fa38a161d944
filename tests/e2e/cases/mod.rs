//! Debuggers read the values that the `expect:` comments in `fixtures/cases/` give.
//!
//! Each case calls `stop(id)`. We break in `stop`, and look at its caller. Every value must be
//! right, unless `outcomes` says why it is not.

mod outcomes;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testkit::{Build, Command, Debugger, Level, Rust, Target, files_ending_in, fixture, zig};

use outcomes::{Optimiser, Outcome};

/// What reads the variables.
#[derive(Clone, Copy, Debug)]
enum Reader {
    Watch,
    Real(Debugger),
}

/// The text that a debugger shows for each variable or member, at one stop.
type Values = HashMap<String, String>;

/// A line that calls `stop`.
#[derive(Clone)]
struct Stop {
    id: String,
    line: usize,
    /// A value that changes from one hit to the next is a list with commas.
    expected: Vec<(String, String)>,
}

/// By the argument of `stop`.
fn stops(source: &Path) -> Result<HashMap<String, Stop>> {
    let parse = |(index, line): (usize, &str)| {
        let (code, comment) = line.split_once(" expect:")?;
        let (id, _) = code.split_once("stop(")?.1.split_once(')')?;
        let pairs = comment.split_whitespace().filter_map(|pair| pair.split_once('='));
        let expected = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Some((id.to_owned(), Stop { id: id.to_owned(), line: index + 1, expected }))
    };
    Ok(fs::read_to_string(source)?.lines().enumerate().filter_map(parse).collect())
}

fn values(text: &str) -> Values {
    let pairs = text.lines().filter_map(|line| line.split_once(" = "));
    // lldb may put a type before the name.
    let name = |before: &str| before.split_whitespace().last().unwrap_or_default().to_owned();
    pairs.map(|(before, value)| (name(before), value.to_owned())).collect()
}

/// The frames of every stop at some breakpoints.
fn watch(build: &Build, program: &Path, breakpoints: &[String]) -> Result<Vec<Vec<String>>> {
    let command = Command::varloc_debug("watch")?.arg("--all").arg(program);
    let printed = build.step(&command.args(breakpoints.iter().flat_map(|at| ["--break", at])))?;
    let frames = |stop: &str| stop.split("\n#").skip(1).map(String::from).collect();
    Ok(printed.split("\nstop ").map(frames).collect())
}

/// What a real debugger shows in the caller at each of these stops. lldb must also hit a breakpoint
/// on each of their lines once for each call.
fn debug(
    build: &Build,
    debugger: Debugger,
    program: &Path,
    file: &str,
    hits: &[&Stop],
) -> Result<Vec<Values>> {
    const MARK: &str = "\n=====";
    let mut commands = vec!["b stop".to_owned()];
    let mut calls = BTreeMap::<usize, usize>::new();
    hits.iter().for_each(|stop| *calls.entry(stop.line).or_default() += 1);
    if debugger == Debugger::Lldb {
        commands.push("type format add --format decimal 'signed char'".into());
        commands.push("type format add --format unsigned 'unsigned char'".into());
        let counter = |line| format!("breakpoint set -f {file} -l {line} --auto-continue true");
        commands.extend(calls.keys().map(counter));
    }
    for stop in hits {
        commands.push("continue".into());
        match debugger {
            Debugger::Lldb => commands.extend(
                ["up", "frame variable --flat --show-globals --ptr-depth 1"].map(String::from),
            ),
            Debugger::Gdb => {
                commands.push(format!("echo {}\\n", MARK.escape_default()));
                for (name, _) in &stop.expected {
                    commands.push(format!("echo \\n{name} =\\040"));
                    // With -s, an error is no more than a missing value.
                    commands.push(format!("frame apply level 1 -q -s output {name}"));
                }
            }
        }
    }
    if debugger == Debugger::Lldb {
        commands.extend(["continue", "breakpoint list --brief"].map(String::from));
    }
    let commands: Vec<&str> = commands.iter().map(String::as_str).collect();
    let transcript = build.debug(debugger, program, &commands)?;
    let mark = if debugger == Debugger::Lldb { "(lldb) frame variable" } else { MARK };
    let up_to_next_command = |text| values(str::split(text, "(lldb)").next().unwrap_or_default());
    let shown: Vec<Values> = transcript.split(mark).skip(1).map(up_to_next_command).collect();
    ensure!(shown.len() == hits.len(), "{debugger:?} missed a stop\n{transcript}");
    for (line, count) in calls.iter().filter(|_| debugger == Debugger::Lldb) {
        let listed = transcript.lines().find(|text| text.contains(&format!("', line = {line},")));
        let hit_count =
            listed.and_then(|text| text.split("hit count = ").nth(1)?.split(' ').next());
        ensure!(
            hit_count == Some(&count.to_string()),
            "line {line} is not hit {count} times\n{transcript}"
        );
    }
    Ok(shown)
}

/// Requires that a breakpoint on each line that calls `stop` is hit once for each call.
fn require_hits(build: &Build, program: &Path, file: &str, hits: &[&Stop]) -> Result<()> {
    let expected: Vec<String> = hits.iter().map(|stop| format!("{file}:{}", stop.line)).collect();
    let stops = watch(build, program, &expected)?;
    let position = |frames: &Vec<String>| {
        Some(frames.first()?.lines().next()?.rsplit(['/', ' ']).next()?.to_owned())
    };
    let actual: Vec<String> = stops.iter().filter_map(position).collect();
    ensure!(actual == expected, "breakpoints are hit at {actual:?}, not at {expected:?}");
    Ok(())
}

/// A case's program, and what `watch` has seen of it.
struct Case {
    build: Build,
    program: PathBuf,
    /// The source file's name.
    file: String,
    /// In order, each with what `watch` shows in the caller.
    hits: Vec<(Stop, Values)>,
}

impl Case {
    fn new(source: &Path, (optimiser, target, level): Kind, make: Recipe) -> Result<Self> {
        let file = source.file_name().context("a case has a name")?.display().to_string();
        let build = Build::new(&format!("{file}.{optimiser:?}.{level}"), target)?;
        let program = make(&build, source, level)?;
        let stops = stops(source)?;
        let hit = |frames: &Vec<String>| {
            let stop = stops.get(values(frames.first()?).get("id")?)?;
            Some((stop.clone(), values(frames.get(1)?)))
        };
        let watched = watch(&build, &program, &["stop".into()])?;
        let hits = watched.iter().map(hit).collect::<Option<_>>().context("an unknown stop")?;
        Ok(Self { build, program, file, hits })
    }

    /// What a reader shows in the caller at each hit.
    fn read(&self, reader: Reader) -> Result<Vec<Values>> {
        let Self { build, program, file, hits } = self;
        let stops: Vec<&Stop> = hits.iter().map(|(stop, _)| stop).collect();
        match reader {
            Reader::Real(debugger) => debug(build, debugger, program, file, &stops),
            Reader::Watch => {
                build.explain(require_hits(build, program, file, &stops))?;
                Ok(hits.iter().map(|(_, shown)| shown.clone()).collect())
            }
        }
    }
}

/// How a case is built.
type Kind = (Optimiser, Target, Level);

/// Makes a program of a case's source.
type Recipe = fn(&Build, &Path, Level) -> Result<PathBuf>;

fn from_ir(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    let object = build.varloc(&build.clang(source, &[level.flag()])?, &[level.flag()])?;
    build.link(&[object], &[])
}

fn from_source(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    let cc = build.driver("cc")?.args([level.flag(), "-g", "-c"]).arg(source);
    build.link(&[build.make(cc, source, "o")?], &[])
}

fn from_source_by_llvm(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    let cc = build.driver("cc")?.args([level.flag(), "-g", "-c", "--varloc-optimiser=llvm"]);
    build.link(&[build.make(cc.arg(source), source, "o")?], &[])
}

fn from_rust(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    let rustc = (Rust::get()?.rustc().args(["--target", build.target().rust_triple()]))
        .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"])
        .args(["-Ccodegen-units=1", "-Copt-level=2", "-Awarnings"]);
    let ir = build.make(rustc.arg(source), source, "ll")?;
    build.link(&[build.varloc(&ir, &[level.flag(), "--verify"])?], &[])
}

fn from_zig(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    let ir = build.dir().join("case.ll");
    let zig = (zig::command()?.args(["build-obj", "-target", build.target().zig_triple()])).args([
        "-O",
        "ReleaseFast",
        "-lc",
        "-fno-strip",
        "-fno-emit-bin",
    ]);
    build.step(&zig.arg(format!("-femit-llvm-ir={}", ir.display())).arg(source))?;
    build.link(&[build.varloc(&ir, &[level.flag(), "--verify"])?], &[])
}

/// Requires that each value has the outcome that is listed for it, and prints how many have which.
fn judge(cases: &[Case], (optimiser, target, level): Kind, reader: Reader) -> Result<()> {
    let (mut counts, mut surprises) = (BTreeMap::<Outcome, usize>::new(), Vec::new());
    for case in cases {
        let mut listed = outcomes::of(&case.file, optimiser, target, level);
        let mut earlier = HashMap::<usize, usize>::new();
        let mut worst = BTreeMap::<String, (Outcome, String)>::new();
        for ((stop, _), shown) in case.hits.iter().zip(case.read(reader)?) {
            let hit = *earlier.entry(stop.line).and_modify(|count| *count += 1).or_default();
            for (variable, expected) in &stop.expected {
                let expected = expected.split(',').take(hit + 1).last().unwrap_or_default();
                let shown = shown.get(variable).map_or("", String::as_str);
                let found = (Outcome::of(shown, expected), format!("`{shown}` for {expected}"));
                let known = worst.entry(format!("{}:{variable}", stop.id)).or_default();
                *known = found.max(known.clone());
            }
        }
        for (value, (outcome, details)) in worst {
            *counts.entry(outcome).or_default() += 1;
            let listed = listed.remove(value.as_str()).unwrap_or_default();
            if outcome != listed {
                surprises.push(format!(
                    "{} {value} is {outcome:?}, not {listed:?}: {details}",
                    case.file
                ));
            }
        }
        surprises.extend(listed.keys().map(|value| format!("{} has no {value}", case.file)));
    }
    println!("{optimiser:?} {target} {level} {reader:?}: {counts:?}");
    ensure!(
        surprises.is_empty(),
        "{reader:?} on {target} at {level}:\n  {}",
        surprises.join("\n  ")
    );
    Ok(())
}

/// Builds the cases once, for every reader.
fn read(sources: &[PathBuf], make: Recipe, kind: Kind, readers: &[Reader]) -> Result<()> {
    let cases = sources.iter().map(|source| Case::new(source, kind, make));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    readers.iter().try_for_each(|&reader| judge(&cases, kind, reader))
}

const LLDB: Reader = Reader::Real(Debugger::Lldb);
const GDB: Reader = Reader::Real(Debugger::Gdb);

fn c_files(folder: &str) -> Result<Vec<PathBuf>> {
    files_ending_in(&fixture(folder), "c")
}

/// Every case in C, through varloc's optimiser.
fn read_all(target: Target, level: Level, readers: &[Reader]) -> Result<()> {
    let sources = [c_files("cases")?, c_files("cases/source")?].concat();
    read(&sources, from_source, (Optimiser::Varloc, target, level), readers)
}

/// The same through LLVM's. `watch` shows no globals and follows no pointers, so it can't read the
/// values that LLVM spoils.
fn read_all_after_llvm(target: Target, level: Level) -> Result<()> {
    let kind = (Optimiser::Llvm, target, level);
    let readers: &[_] = match target {
        Target::Wasm32 => &[Reader::Watch, LLDB],
        Target::Aarch64 => &[Reader::Watch, GDB, LLDB],
    };
    read(&c_files("cases")?, from_ir, kind, readers)?;
    read(&c_files("cases/source")?, from_source_by_llvm, kind, &readers[1..2])
}

#[test]
fn on_wasm32() -> Result<()> {
    read_all(Target::Wasm32, Level::O2, &[LLDB])
}

#[test]
fn on_wasm32_at_og() -> Result<()> {
    read_all(Target::Wasm32, Level::Og, &[LLDB])
}

#[test]
fn on_aarch64() -> Result<()> {
    read_all(Target::Aarch64, Level::O2, &[GDB, LLDB])
}

#[test]
fn on_aarch64_at_og() -> Result<()> {
    read_all(Target::Aarch64, Level::Og, &[GDB, LLDB])
}

#[test]
fn after_llvm_on_wasm32() -> Result<()> {
    read_all_after_llvm(Target::Wasm32, Level::O2)
}

#[test]
fn after_llvm_on_aarch64() -> Result<()> {
    read_all_after_llvm(Target::Aarch64, Level::O2)
}

#[test]
#[ignore = "takes minutes"]
fn after_llvm_at_og() -> Result<()> {
    Target::ALL.into_iter().try_for_each(|target| read_all_after_llvm(target, Level::Og))
}

#[test]
fn in_rust() -> Result<()> {
    let source = fixture("cases/languages/stale-memory.rs");
    read(&[source], from_rust, (Optimiser::Llvm, Target::Aarch64, Level::O2), &[GDB])
}

#[test]
fn in_zig() -> Result<()> {
    let source = fixture("cases/languages/stale-memory.zig");
    read(&[source], from_zig, (Optimiser::Llvm, Target::Aarch64, Level::O2), &[GDB])
}
