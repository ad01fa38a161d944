//! Finds or installs a Rust toolchain that has the standard library for both targets.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Command, Entry, Target};

/// The release that is installed where the machine's own can't be given the targets.
const PINNED: &str = "1.94.0";
/// Only rustup has these: conda-forge has no standard library for WASI.
const WASI: [&str; 2] = ["wasm32-wasip1", "wasm32-wasip2"];

/// A rustc and a cargo that compile for every [`Target::rust_triple`].
#[derive(Debug)]
pub struct Rust {
    sysroot: PathBuf,
}

impl Rust {
    /// The machine's own toolchain if it has the targets or rustup can add them. Otherwise
    /// conda-forge's, which is installed in the cache on first use.
    pub fn get() -> Result<&'static Self> {
        static RUST: OnceLock<Result<Rust>> = OnceLock::new();
        RUST.get_or_init(Self::find).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Like [`Rust::get`], for a test that needs `wasm32-wasip1` or `wasm32-wasip2` too.
    pub fn with_wasi() -> Result<&'static Self> {
        let rust = Self::get()?;
        let triples = WASI.join(" ");
        ensure!(rust.has(&WASI), "Rust lacks WASI's libraries. Run `rustup target add {triples}`");
        Ok(rust)
    }

    fn has(&self, triples: &[&str]) -> bool {
        let libraries = self.sysroot.join("lib/rustlib");
        triples.iter().all(|triple| libraries.join(triple).join("lib").is_dir())
    }

    fn find() -> Result<Self> {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).run()?;
        let own = Self { sysroot: sysroot.trim().into() };
        let triples = Target::ALL.map(Target::rust_triple);
        let wanted = [&triples[..], &WASI].concat();
        let rustup = Command::new("rustup").args(["target", "add"]).args(&wanted);
        if !own.has(&wanted) {
            // If that fails, only the tests that need what is still missing do.
            rustup.run().ok();
        }
        if own.has(&triples) {
            return Ok(own);
        }
        let entry = Entry::new("rust", PINNED)?;
        let pinned = Self { sysroot: entry.dir().join("toolchain") };
        entry.file("installed", |stamp| {
            pinned.install(&triples).with_context(|| {
                format!(
                    "Rust lacks a standard library. Run `{rustup}`, or install micromamba so that \
                     Rust {PINNED} can be fetched from conda-forge"
                )
            })?;
            Ok(fs::write(stamp, PINNED)?)
        })?;
        Ok(pinned)
    }

    fn install(&self, triples: &[&str]) -> Result<()> {
        eprintln!("installing Rust {PINNED} in {}", self.sysroot.display());
        if self.sysroot.exists() {
            fs::remove_dir_all(&self.sysroot)?;
        }
        let host = Command::new("rustc").args(["--print", "host-tuple"]).run()?;
        let libraries = (triples.iter().copied().chain([host.trim()]))
            .map(|triple| format!("rust-std-{triple}={PINNED}"));
        // Its other dependencies are a C toolchain, which the machine has already.
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(&self.sysroot)
            .arg(format!("rust={PINNED}"))
            .args(libraries)
            .run()
            .map(drop)
    }

    /// The folder that it is installed in.
    pub fn sysroot(&self) -> &Path {
        &self.sysroot
    }

    /// rustc.
    pub fn rustc(&self) -> Command {
        Command::new(self.tool("rustc"))
    }

    /// cargo, set to use this rustc.
    pub fn cargo(&self) -> Result<Command> {
        self.provide(Command::new(self.tool("cargo")))
    }

    /// Makes this the toolchain that `command` finds when it starts rustc or cargo.
    pub fn provide(&self, command: Command) -> Result<Command> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = [self.sysroot.join("bin")].into_iter().chain(env::split_paths(&inherited));
        let path = env::join_paths(folders)?;
        Ok(command
            .env("PATH", path)
            .env("RUSTC", self.tool("rustc"))
            .env("CARGO", self.tool("cargo")))
    }

    fn tool(&self, name: &str) -> PathBuf {
        self.sysroot.join("bin").join(name)
    }
}
