//! `varloc cargo` keeps the habits of cargo's users.

mod incremental;
mod inlining;
mod running;
mod wrappers;

use std::fs;

use anyhow::Result;
use testkit::{Build, Command, Rust, Target};

/// A package called `x`, in a folder of its own.
struct Package {
    build: Build,
}

impl Package {
    /// `manifest` is what follows the table `[package]`.
    fn new(name: &str, target: Target, manifest: &str) -> Result<Self> {
        let package = Self { build: Build::new(&format!("cargo-{name}"), target)? };
        let start = "[workspace]\n[package]\nname = 'x'\nedition = '2024'\n";
        package.write("Cargo.toml", &format!("{start}{manifest}"))?;
        Ok(package)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.build.dir().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    /// `varloc cargo` with these arguments, which are separated by spaces. It builds in `out`.
    fn cargo(&self, arguments: &str) -> Result<Command> {
        let cargo = Command::varloc("cargo")?.args(arguments.split_whitespace());
        let cargo = cargo.dir(self.build.dir()).env("VARLOC_CLANG", "clang-22");
        // These are cargo's defaults, whatever this machine's configuration says.
        let cargo = cargo
            .env("CARGO_PROFILE_DEV_INCREMENTAL", "true")
            .env("CARGO_PROFILE_DEV_DEBUG", "true");
        Rust::get()?.provide(cargo.env("CARGO_TARGET_DIR", "out").env("CARGO_TERM_COLOR", "never"))
    }
}
