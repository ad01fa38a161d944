//! The lines at which a debugger stops, on its way to the end of `main`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use testkit::{Build, Debugger};

/// More commands than any program needs. The first after the program's end fails.
const MAX_COMMANDS: usize = 400;

/// What comes before each backtrace.
const MARK: &str = "(lldb) bt";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gait {
    /// `step`, from the line that ends in `// start`.
    Step,
    /// `next`, from the line that ends in `// callee`.
    Next,
    /// `finish`, each time that the program comes to that line.
    Finish,
}

/// The lines of a backtrace that are in the program's own file, from the innermost out.
type Stop = Vec<u32>;

impl Gait {
    pub const ALL: [Gait; 3] = [Gait::Step, Gait::Next, Gait::Finish];

    pub fn route(
        self,
        build: &Build,
        debugger: Debugger,
        program: &Path,
        source: &Path,
    ) -> Result<Vec<Stop>> {
        let file = source.file_name().context("a program has a name")?.display().to_string();
        let script = self.script(debugger, &file, &fs::read_to_string(source)?);
        let script = build.write("route", script.join("\n") + "\n")?.display().to_string();
        let command = match debugger {
            Debugger::Lldb => format!("command source {script:?}"),
            Debugger::Gdb => format!("source {script}"),
        };
        let transcript = build.try_debug(debugger, program, &[&command])?.stdout;
        let path = program.with_extension("txt");
        fs::write(&path, &transcript)?;

        let mut route = Vec::new();
        for report in transcript.split(MARK).skip(1) {
            let report = report.split("(lldb)").next().unwrap_or_default();
            let frames: Vec<_> = report.lines().filter(|line| is_frame(line)).collect();
            let own = || frames.iter().filter_map(|frame| Some((frame, line_in(frame, &file)?)));
            let lost = own().find(|(frame, _)| frame.contains("=<"));
            ensure!(lost.is_none(), "a parameter has no value in {lost:?}");
            let stop: Stop = own().map(|(_, line)| line).collect();
            if stop.is_empty() {
                break;
            }
            route.push(stop);
        }
        // `step` enters the libraries of C++ and Rust, whose lines are not kept.
        if self == Gait::Step && !file.ends_with(".c") {
            route.dedup();
        }
        ensure!(route.len() > 3, "{debugger:?} made few stops: see {}", path.display());
        if debugger == Debugger::Gdb {
            self.allow_for_gdb(&mut route);
        }
        Ok(route)
    }

    /// Takes out what gdb does differently for every inlined call.
    fn allow_for_gdb(self, route: &mut Vec<Stop>) {
        match self {
            // It stops in the caller again if another call follows on the same line.
            Gait::Step | Gait::Next => {
                route.dedup_by(|stop, before| before.len() > stop.len() && before.ends_with(stop));
            }
            // It goes on to the caller's next statement.
            Gait::Finish => route.iter_mut().skip(1).step_by(2).for_each(|stop| stop[0] = 0),
        }
    }

    fn script(self, debugger: Debugger, file: &str, text: &str) -> Vec<String> {
        let (breakpoint, mark, commands): (_, _, &[_]) = match self {
            Gait::Step => ("tbreak", "// start", &["step"]),
            Gait::Next => ("tbreak", "// callee", &["next"]),
            Gait::Finish => ("b", "// callee", &["finish", "continue"]),
        };
        let line = 1 + text.lines().take_while(|line| !line.ends_with(mark)).count();
        let mut script = vec![format!("{breakpoint} {file}:{line}"), "continue".into()];
        for command in commands.iter().cycle().take(MAX_COMMANDS) {
            script.extend((debugger == Debugger::Gdb).then(|| format!("echo {MARK}\\n")));
            script.extend(["bt", command].map(String::from));
        }
        script
    }
}

fn is_frame(line: &str) -> bool {
    line.starts_with('#') || line.contains("frame #")
}

fn line_in(frame: &str, file: &str) -> Option<u32> {
    let (_, place) = frame.rsplit_once(&format!("{file}:"))?;
    place.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
