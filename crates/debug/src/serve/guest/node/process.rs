//! The node process.
//!
//! Whoever reaches node's inspector can run any code as its user. It listens on loopback, at a URL
//! with a random part. node is told to publish that only on its standard error, which is our pipe.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::messages::say;

/// node's own options.
pub const OPTIONS: [&str; 2] = ["--inspect-brk=127.0.0.1:0", "--inspect-publish-uid=stderr"];

/// A read takes all that the pipe holds, so that it splits none of the inspector's notices.
const PIPE_BYTES: usize = 64 << 10;

/// How long to pass on the errors of a process that the script has left running.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The leader of node's process group, which kills the group once we close its input or die.
///
/// node has a group of its own because the terminal's Ctrl-C is meant for lldb.
pub struct Warden(Child);

impl Warden {
    pub fn start() -> Result<Warden> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]).process_group(0);
        Ok(Warden(shell.stdin(Stdio::piped()).spawn().context("can't start /bin/sh")?))
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}

pub struct Process {
    child: Child,
    url: String,
    /// Disconnects once node's errors have all been passed on.
    relayed: Receiver<()>,
}

impl Process {
    /// Starts node, which waits for a debugger.
    pub fn start(script: &Path, args: &[String], input: File, warden: &Warden) -> Result<Self> {
        let name = env::var("VARLOC_NODE").unwrap_or_else(|_| "node".to_owned());
        // Only the terminal's foreground group may read it.
        let (input, terminal) =
            if input.is_terminal() { (Stdio::piped(), Some(input)) } else { (input.into(), None) };
        let mut node = Command::new(&name);
        node.args(OPTIONS).arg("--").arg(script).args(args);
        node.process_group(warden.0.id().cast_signed()).stdin(input).stderr(Stdio::piped());
        let mut child = match node.spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("can't find {name}; install Node.js, or name it in VARLOC_NODE")
            }
            child => child.with_context(|| format!("can't start {name}"))?,
        };
        if let Some((mut terminal, mut pipe)) = terminal.zip(child.stdin.take()) {
            thread::spawn(move || io::copy(&mut terminal, &mut pipe));
        }

        let mut errors = BufReader::with_capacity(PIPE_BYTES, child.stderr.take().expect("piped"));
        let Some(url) = read_url(&mut errors)? else {
            bail!("{name} ended with {} before it could be debugged", child.wait()?);
        };
        let mut help = String::new();
        errors.read_line(&mut help)?;
        let notices = [
            help,
            "Debugger attached.\n".to_owned(),
            "Waiting for the debugger to disconnect...\n".to_owned(),
            format!("Debugger ending on {url}\n"),
        ];
        let (relaying, relayed) = mpsc::channel();
        thread::spawn(move || {
            let _ = relay(errors, &notices);
            drop(relaying);
        });
        Ok(Process { child, url, relayed })
    }

    /// A secret.
    pub fn inspector_url(&self) -> &str {
        &self.url
    }

    /// Waits for node's exit status.
    pub fn wait(mut self) -> Result<u8> {
        let status = self.child.wait()?;
        let _ = self.relayed.recv_timeout(LAST_WORDS);
        let code = status.code().with_context(|| format!("node ended with {status}"))?;
        Ok(code as u8)
    }
}

/// Passes on node's errors up to the one that announces its inspector.
fn read_url(errors: &mut impl BufRead) -> io::Result<Option<String>> {
    for line in errors.lines() {
        let line = line?;
        match line.strip_prefix("Debugger listening on ") {
            Some(url) => return Ok(Some(url.to_owned())),
            None => say!("{line}"),
        }
    }
    Ok(None)
}

/// Passes on the script's errors as they come, without the inspector's notices.
fn relay(mut errors: BufReader<ChildStderr>, notices: &[String]) -> io::Result<()> {
    while let chunk @ [_, ..] = errors.fill_buf()? {
        for line in chunk.split_inclusive(|&byte| byte == b'\n') {
            let before = notices.iter().find_map(|notice| line.strip_suffix(notice.as_bytes()));
            io::stderr().write_all(before.unwrap_or(line))?;
        }
        let length = chunk.len();
        errors.consume(length);
    }
    Ok(())
}
