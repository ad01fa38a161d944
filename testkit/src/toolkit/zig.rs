//! Zig's compiler and the sources that come with it, from its makers' Python package.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Command, Entry, Level, Target, project};

/// The package, at the version that the tests are written for.
pub(crate) const PACKAGE: &str = "ziglang==0.17.1";

/// `zig`, with its caches in Cargo's output folder.
pub fn command() -> Result<Command> {
    let cache = project::target_dir().join("zig");
    let zig = Command::new(dir()?.join("zig"));
    Ok(zig.env("ZIG_GLOBAL_CACHE_DIR", &cache).env("ZIG_LOCAL_CACHE_DIR", &cache))
}

/// `zig build-obj` with the C library and debug info: `Debug` at `O0`, and otherwise `ReleaseSafe`.
pub(crate) fn build_object(target: Target, level: Level) -> Result<Command> {
    let mode = if level == Level::O0 { "Debug" } else { "ReleaseSafe" };
    let zig = command()?.args(["build-obj", "-target", target.zig_triple(), "-O", mode]);
    Ok(zig.args(["-lc", "-fno-strip"]))
}

/// The folder that holds the `zig` binary and its `lib`. It is fetched into the cache on first use.
pub fn dir() -> Result<PathBuf> {
    let pip = Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--upgrade"])
        .args(["--disable-pip-version-check", "--only-binary=:all:", PACKAGE, "--target"]);
    let fetched = Entry::new("zig", PACKAGE)?.file("package", |path| pip.arg(path).run().map(drop));
    Ok(fetched.with_context(|| format!("cannot fetch {PACKAGE}"))?.join("ziglang"))
}
