//! The real wasm-bindgen, and a library for it to work on. Both are in `fixtures/javascript/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Build, Command, Entry, Rust, fixture, project};

const BUILD_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A release of wasm-bindgen. Its crate and its command must be of the same one.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Bindgen {
    /// The one in the fixture's `Cargo.lock`.
    Locked,
    /// The oldest that the fixture allows, which spoils DWARF.
    Oldest,
}

impl Bindgen {
    /// A program that stands for `wasm-bindgen`. It is built in the cache on first use.
    pub fn command(self) -> Result<PathBuf> {
        let read = |file| fs::read(fixture("javascript").join(file));
        let key = (self, read("Cargo.lock")?, read("bindgen/src/main.rs")?);
        Entry::new("bindgen", key)?.file("wasm-bindgen", |path| {
            let scratch = tempfile::tempdir()?;
            self.copy_sources(scratch.path())?;
            let build =
                project::cargo().args(["build", "--package=bindgen", "--target-dir=target"]);
            build.dir(scratch.path()).timeout(BUILD_TIMEOUT).run()?;
            Ok(fs::copy(scratch.path().join("target/debug/bindgen"), path).map(drop)?)
        })
    }

    /// Builds the library with `varloc cargo`, optimised, and returns the linker's module.
    pub fn library(self, build: &Build) -> Result<PathBuf> {
        const TRIPLE: &str = "wasm32-unknown-unknown";
        self.copy_sources(build.dir())?;
        let cargo = Rust::get()?.provide(Command::varloc("cargo")?)?;
        let cargo = cargo.args(["build", "--release", "--package=library", "--target", TRIPLE]);
        let target = build.dir().join("target");
        build.step(
            &cargo.env("CARGO_TARGET_DIR", &target).dir(build.dir()).timeout(BUILD_TIMEOUT),
        )?;
        Ok(target.join("varloc").join(TRIPLE).join("release/library.wasm"))
    }

    fn copy_sources(self, dir: &Path) -> Result<()> {
        Command::new("cp").arg("-RT").arg(fixture("javascript")).arg(dir).run()?;
        if let Bindgen::Oldest = self {
            fs::remove_file(dir.join("Cargo.lock"))?;
            for manifest in ["bindgen", "library"].map(|it| dir.join(it).join("Cargo.toml")) {
                fs::write(&manifest, fs::read_to_string(&manifest)?.replace("\"0.2.", "\"=0.2."))?;
            }
        }
        Ok(())
    }
}
