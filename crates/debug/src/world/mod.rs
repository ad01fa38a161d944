//! What a program is given besides its arguments: folders, an environment and standard input.
//!
//! `check` runs a program several times. [`snapshot`] gives each run the same folders, and
//! [`recording`] the same input.

mod recording;
mod snapshot;

use std::env::{self, VarError};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use self::recording::Recording;
pub use self::snapshot::Snapshot;

/// The options that grant things to a program. `--dir` and `--env` are as in wasmtime.
#[derive(clap::Args)]
#[group(id = "world")]
pub struct Options {
    /// Let the program read and write this folder, under the name GUEST; may be repeated
    #[arg(long = "dir", value_name = "HOST[::GUEST]")]
    dirs: Vec<Folder>,
    /// Give the program this variable, by default with the value that it has here; may be repeated
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    variables: Vec<String>,
    /// Have the program read this file, in place of our own standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
}

/// A folder that a program may use.
#[derive(Clone)]
pub struct Folder {
    /// Where it is.
    pub host: PathBuf,
    /// What the program calls it.
    pub guest: String,
}

impl FromStr for Folder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Folder, Self::Err> {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        if host.is_empty() || guest.is_empty() {
            return Err("expected HOST or HOST::GUEST, such as `.` or `assets::/data`");
        }
        Ok(Folder { host: host.into(), guest: guest.to_owned() })
    }
}

/// Where a program's standard input comes from.
#[derive(Clone)]
pub enum Input {
    /// It has none.
    Empty,
    /// It reads ours.
    Inherited,
    /// It reads a file, or a named pipe.
    File(Arc<File>),
    /// It reads one of those from the start, whatever other runs have read.
    Recorded(Recording),
}

impl Input {
    /// The file for one run to read.
    pub fn open(&self) -> Result<File> {
        let file = match self {
            Input::Empty => File::open("/dev/null"),
            Input::Inherited => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            Input::File(file) => file.try_clone(),
            Input::Recorded(recording) => recording.replay(),
        };
        file.context("can't give the program its standard input")
    }
}

/// All that a program is given.
#[derive(Clone)]
pub struct World {
    /// The folders that it may use.
    pub folders: Vec<Folder>,
    /// Its whole environment, as names and values. No name is there twice.
    pub environment: Vec<(String, String)>,
    /// Its standard input.
    pub input: Input,
}

impl Options {
    /// What these options grant.
    pub fn resolve(&self) -> Result<World> {
        for Folder { host, .. } in &self.dirs {
            std::fs::read_dir(host).with_context(|| format!("--dir {}", host.display()))?;
        }
        let mut environment: Vec<(String, String)> = Vec::new();
        for variable in &self.variables {
            let (name, value) = match variable.split_once('=') {
                Some((name, value)) => (name, Ok(value.to_owned())),
                None => (variable.as_str(), env::var(variable)),
            };
            ensure!(!name.is_empty(), "--env `{variable}` has no name");
            environment.retain(|(earlier, _)| earlier != name);
            match value {
                Ok(value) => environment.push((name.to_owned(), value)),
                Err(VarError::NotPresent) => {}
                Err(VarError::NotUnicode(_)) => bail!("--env {name}: its value is not UTF-8"),
            }
        }
        let open = |path: &PathBuf| {
            let file = File::open(path).with_context(|| format!("--stdin {}", path.display()))?;
            anyhow::Ok(Input::File(Arc::new(file)))
        };
        let input = self.stdin.as_ref().map_or(Ok(Input::Inherited), open)?;
        Ok(World { folders: self.dirs.clone(), environment, input })
    }
}

impl World {
    /// Gives the environment and the working folder to a qemu that has not been told its program yet.
    pub fn apply_to_qemu(&self, qemu: &mut Command) -> Result<()> {
        match &self.folders[..] {
            [] => {}
            [Folder { host, guest }] if guest.trim_end_matches('/') == "." => {
                qemu.current_dir(host);
            }
            _ => bail!(
                "qemu can't confine or rename folders, so an AArch64 program takes only \
                 `--dir .` or `--dir HOST::.`, which names the folder that it starts in"
            ),
        }
        qemu.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        qemu.args(["-U", "PATH"]);
        for (name, value) in &self.environment {
            // `-E` keeps a variable such as LD_PRELOAD from qemu itself, but splits at each comma.
            let variable = format!("{name}={value}");
            // A value that is ours anyway stays off the command line, which other users can read.
            let is_ours = name != "PATH" && env::var(name).as_ref() == Ok(value);
            if is_ours || variable.contains(',') {
                qemu.env(name, value);
            } else {
                qemu.args(["-E", &variable]);
            }
        }
        Ok(())
    }
}
