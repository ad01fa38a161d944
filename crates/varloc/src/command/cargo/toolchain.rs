//! What varloc must know of the user's cargo and rustc, and of the tools beside them.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use super::words::Words;
use crate::command::process;

pub const AARCH64_LINUX: &str = "aarch64-unknown-linux-gnu";
/// Debian's linker for that target.
pub const CROSS_LINKER: &str = "aarch64-linux-gnu-gcc";

pub fn has_cross_linker() -> bool {
    which::which(CROSS_LINKER).is_ok()
}

/// cargo or rustc, of the toolchain that `words` may start with.
pub fn tool(name: &str, words: &Words) -> Command {
    let mut tool = Command::new(name);
    tool.args(words.toolchain()).stdin(Stdio::null());
    tool
}

pub fn cargo_home() -> Option<PathBuf> {
    let home = env::var_os("CARGO_HOME").and_then(|home| path::absolute(home).ok());
    home.or_else(|| Some(env::home_dir()?.join(".cargo")))
}

/// Where the sources of downloaded crates are, and those of the standard library if it has them.
pub fn library_folders(words: &Words) -> Vec<PathBuf> {
    let mut rustc = env::var_os("RUSTC").map_or_else(|| tool("rustc", words), Command::new);
    let output = rustc.args(["--print", "sysroot"]).output().ok();
    let sysroot = output.and_then(|output| String::from_utf8(output.stdout).ok());
    let standard = sysroot.map(|sysroot| Path::new(sysroot.trim_end()).join("lib/rustlib/src"));
    let downloads = cargo_home().map(|home| [home.join("registry"), home.join("git")]);
    downloads.into_iter().flatten().chain(standard).collect()
}

/// What `cargo metadata` says of the workspace, given this `--target-dir`.
///
/// Outside a project it is null. cargo will fail too, and with a better message, if it needs one.
pub fn metadata(words: &Words, target_dir: Option<&OsStr>) -> Value {
    let mut cargo = tool("cargo", words);
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    for option in ["--manifest-path", "--config"] {
        for value in words.values(option) {
            cargo.arg(option).arg(value);
        }
    }
    cargo.envs(target_dir.map(|folder| ("CARGO_TARGET_DIR", folder)));
    let output = cargo.output().map(|output| output.stdout).unwrap_or_default();
    serde_json::from_slice(&output).unwrap_or_default()
}

pub fn host(words: &Words) -> Result<String> {
    let mut cargo = tool("cargo", words);
    let output = cargo.arg("-vV").stderr(Stdio::inherit()).output();
    let output = output.with_context(|| process::cannot_start(&cargo))?;
    process::check(&cargo, output.status)?;
    let text = String::from_utf8_lossy(&output.stdout);
    let host = text.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.context("`cargo -vV` names no host")?.into())
}
