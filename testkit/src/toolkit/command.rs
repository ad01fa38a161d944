//! Runs a program under a time limit, and reports a failure as a line that a shell can repeat.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, bail, ensure};

use super::project;

/// Long enough for SQLite through an unoptimised varloc on a busy machine.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const SIGXCPU: i32 = 24;
/// How many lines of a failed command's output an error quotes.
const QUOTED_LINES: usize = 40;

/// A command line, which prints itself as a shell would need it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Command {
    words: Vec<OsString>,
    env: Vec<(String, OsString)>,
    dir: Option<PathBuf>,
    timeout: Duration,
}

impl Command {
    /// A command that runs `program`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            words: vec![program.as_ref().into()],
            env: Vec::new(),
            dir: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// A subcommand of the `varloc` that is being tested.
    pub fn varloc(subcommand: &str) -> Result<Self> {
        Ok(Self::new(project::varloc()?).arg(subcommand))
    }

    /// A subcommand of the `varloc-debug` that is being tested.
    pub fn varloc_debug(subcommand: &str) -> Result<Self> {
        Ok(Self::new(project::varloc_debug()?).arg(subcommand))
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Sets the working directory.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().into());
        self
    }

    /// Kills the program, as an error, after this much wall time.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Runs this command through another, such as `time`.
    pub fn under(mut self, wrapper: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.splice(..0, wrapper.into_iter().map(|word| word.as_ref().into()));
        self
    }

    /// Limits CPU time, which unlike wall time doesn't depend on what else the machine is doing.
    /// See [`Output::ran_out_of_time`].
    pub fn cpu_limit(self, seconds: u32) -> Self {
        self.under(["prlimit", "--core=0", &format!("--cpu={seconds}:{}", seconds + 5)])
    }

    /// Runs to the end, whatever the exit status.
    pub fn output(&self) -> Result<Output> {
        self.spawn()?.wait()
    }

    /// Runs to the end, requires success, and returns the standard output.
    pub fn run(&self) -> Result<String> {
        self.output()?.success()
    }

    /// Runs on our own terminal with no time limit, and requires success.
    pub fn run_aloud(&self) -> Result<()> {
        let status = self.to_std().status().with_context(|| self.cannot_start())?;
        ensure!(status.success(), "`{self}` failed ({status})");
        Ok(())
    }

    /// Starts the program in the background.
    pub fn spawn(&self) -> Result<Running<'_>> {
        // Files never fill up, as pipes would while we wait.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let child = (self
            .to_std()
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?))
        .spawn()
        .with_context(|| self.cannot_start())?;
        Ok(Running { command: self, child, stdout, stderr })
    }

    /// The standard library's command, for a test that needs to choose the streams.
    pub fn to_std(&self) -> process::Command {
        let mut command = process::Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.env.iter().map(|(name, value)| (name, value)));
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }

    fn cannot_start(&self) -> String {
        format!(
            "cannot start {} (`cargo xtask install` installs the tools)",
            self.words[0].display()
        )
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let env = self.env.iter().map(|(name, value)| format!("{name}={}", quote(value)));
        let line =
            env.chain(self.words.iter().map(|word| quote(word))).collect::<Vec<_>>().join(" ");
        match &self.dir {
            Some(dir) => write!(f, "(cd {} && {line})", quote(dir.as_os_str())),
            None => f.write_str(&line),
        }
    }
}

fn quote(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    let plain =
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+,-./:=@_".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A program in the background, which is killed if this is dropped.
pub struct Running<'a> {
    command: &'a Command,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running<'_> {
    /// Its process's number.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `ready` holds or the program ends, and returns the exit status if it ended.
    pub fn wait_until(&mut self, ready: impl Fn() -> bool) -> Result<Option<ExitStatus>> {
        let start = Instant::now();
        loop {
            let status = self.child.try_wait()?;
            if status.is_some() || ready() {
                return Ok(status);
            }
            let Command { timeout, .. } = self.command;
            if start.elapsed() > *timeout {
                bail!(
                    "`{}` did not end in {timeout:?}\n{}",
                    self.command,
                    excerpt(&read(&mut self.stdout)?)
                );
            }
            thread::sleep(
                (start.elapsed() / 16).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
        }
    }

    /// Waits until the program ends.
    pub fn wait(mut self) -> Result<Output> {
        let status = self.wait_until(|| false)?.context("the program has not ended")?;
        let (stdout, stderr) = (read(&mut self.stdout)?, read(&mut self.stderr)?);
        Ok(Output { command: self.command.to_string(), status, stdout, stderr })
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // Either can fail only because the program has already gone.
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn read(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// What a finished program left behind.
#[derive(Debug)]
pub struct Output {
    command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Requires success, and returns the standard output.
    pub fn success(self) -> Result<String> {
        self.require_success().map(|output| output.stdout)
    }

    /// Like [`Output::success`], and returns the standard error.
    pub fn messages(self) -> Result<String> {
        self.require_success().map(|output| output.stderr)
    }

    fn require_success(self) -> Result<Self> {
        let why =
            if self.ran_out_of_time() { "out of CPU time".into() } else { self.status.to_string() };
        ensure!(
            self.status.success(),
            "`{}` failed ({why})\n{}{}",
            self.command,
            excerpt(&self.stdout),
            excerpt(&self.stderr)
        );
        Ok(self)
    }

    /// Whether [`Command::cpu_limit`] stopped the program.
    pub fn ran_out_of_time(&self) -> bool {
        self.status.signal() == Some(SIGXCPU)
    }
}

/// The start and the end of a long text.
fn excerpt(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    if lines.len() > QUOTED_LINES {
        lines.splice(QUOTED_LINES / 2..lines.len() - QUOTED_LINES / 2, ["[...]"]);
    }
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_repeats_the_printed_command() -> Result<()> {
        let command = Command::new("printf").args(["%s|", "it's", "", "$HOME *"]).dir("/");
        assert_eq!(Command::new("sh").arg("-c").arg(command.to_string()).run()?, "it's||$HOME *|");
        Ok(())
    }

    #[test]
    fn a_program_is_stopped_at_its_timeout() {
        let error =
            Command::new("sleep").arg("60").timeout(Duration::from_millis(50)).run().unwrap_err();
        assert!(error.to_string().starts_with("`sleep 60` did not end"), "{error}");
    }
}
