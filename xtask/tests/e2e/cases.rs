//! Debuggers read the values that the `expect:` comments in `fixtures/cases/` give.
//!
//! Each case calls `stop(id)`. We break in `stop`, and look at its caller.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xtask::{Build, Command, Debugger, Level, Target, files_ending_in, fixture};

/// How many of the 115 values must be right at `-O2`. On wasm32 ten are members of a structure in
/// memory, two of whose assignments clang deletes without a record.
fn least_right(target: Target) -> usize {
    if target == Target::Wasm32 { 101 } else { 111 }
}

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
    line: usize,
    expected: Vec<(String, String)>,
}

/// By the argument of `stop`.
fn stops(source: &Path) -> Result<HashMap<String, Stop>> {
    let parse = |(index, line): (usize, &str)| {
        let (id, comment) = line.trim().strip_prefix("stop(")?.split_once("); /* expect:")?;
        let pairs = comment.split_whitespace().filter_map(|pair| pair.split_once('='));
        let expected = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Some((id.to_owned(), Stop { line: index + 1, expected }))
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
            Debugger::Lldb => commands.extend(["up", "frame variable --flat"].map(String::from)),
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

/// Whether the text is the expected number. `None` if it is no number at all.
fn is_right(shown: &str, expected: &str) -> Option<bool> {
    let shown = match shown.split_whitespace().next()? {
        "true" => "1",
        "false" => "0",
        number => number,
    };
    match (shown.parse::<i128>(), expected.parse::<i128>()) {
        (Ok(shown), Ok(expected)) => Some(shown == expected),
        _ => Some(shown.parse::<f64>().ok()? == expected.parse::<f64>().ok()?),
    }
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
    fn new(source: &Path, target: Target, level: Level) -> Result<Self> {
        let file = source.file_name().context("a case has a name")?.display().to_string();
        let build = Build::new(&format!("{file}.{level}"), target)?;
        let object = build.varloc(&build.clang(source, &[level.flag()])?, &[level.flag()])?;
        let program = build.link(&[object], &[])?;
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

/// Requires that no value is wrong and that enough are right, and prints their share.
fn judge(cases: &[Case], target: Target, level: Level, reader: Reader) -> Result<()> {
    let (mut right, mut missed, mut wrong) = (0, Vec::new(), Vec::new());
    for case in cases {
        let mut lines = HashSet::new();
        for ((stop, _), shown) in case.hits.iter().zip(case.read(reader)?) {
            let is_first = lines.insert(stop.line);
            for (variable, expected) in &stop.expected {
                let place = format!("{}:{} {variable}", case.file, stop.line);
                match shown.get(variable).and_then(|shown| is_right(shown, expected)) {
                    Some(false) => {
                        wrong.push(format!("{place} is {}, not {expected}", shown[variable]))
                    }
                    Some(true) if is_first => right += 1,
                    None if is_first => missed.push(place),
                    Some(true) | None => {}
                }
            }
        }
    }
    let total = right + missed.len() + wrong.len();
    let share = 100.0 * right as f64 / total as f64;
    println!("{target} {level} {reader:?}: {right} of {total} right ({share:.1}%)");
    println!("not right:\n  {}", missed.join("\n  "));
    ensure!(wrong.is_empty(), "wrong values:\n  {}", wrong.join("\n  "));
    let least = if level == Level::Og { total } else { least_right(target) };
    ensure!(right >= least, "only {right} values are right");
    Ok(())
}

/// Builds the cases once, for every reader that the target has.
fn read_cases(target: Target, level: Level) -> Result<()> {
    let sources = files_ending_in(&fixture("cases"), "c")?;
    let cases = sources.iter().map(|source| Case::new(source, target, level));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    let gdb = (target == Target::Aarch64).then_some(Reader::Real(Debugger::Gdb));
    let mut readers = [Reader::Watch, Reader::Real(Debugger::Lldb)].into_iter().chain(gdb);
    readers.try_for_each(|reader| judge(&cases, target, level, reader))
}

#[test]
fn on_wasm32() -> Result<()> {
    read_cases(Target::Wasm32, Level::O2)
}

#[test]
fn on_wasm32_at_og() -> Result<()> {
    read_cases(Target::Wasm32, Level::Og)
}

#[test]
fn on_aarch64() -> Result<()> {
    read_cases(Target::Aarch64, Level::O2)
}

#[test]
fn on_aarch64_at_og() -> Result<()> {
    read_cases(Target::Aarch64, Level::Og)
}
