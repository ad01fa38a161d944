//! Where the project's folders and binaries are.

use std::env;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::Command;

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("testkit is inside the workspace")
}

/// A file or folder under `fixtures/`.
pub fn fixture(path: impl AsRef<Path>) -> PathBuf {
    root().join("fixtures").join(path)
}

/// Cargo's output folder.
pub fn target_dir() -> PathBuf {
    path_from_env("CARGO_TARGET_DIR").unwrap_or_else(|| root().join("target"))
}

/// Where the tests write their files.
pub(crate) fn scratch_dir() -> PathBuf {
    path_from_env("VARLOC_SCRATCH").unwrap_or_else(|| target_dir().join("scratch"))
}

pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

/// Cargo, in the workspace.
pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into())).dir(root())
}

/// Makes `cargo build` choose the profile and features that `cargo test --workspace` does, so that
/// nothing is built twice. Asking for examples brings in the dev-dependencies' features.
const LIKE_THE_TESTS: [&str; 3] = ["--profile=test", "--workspace", "--examples"];

static VARLOC: Binary = Binary::new("varloc", "VARLOC");
static VARLOC_DEBUG: Binary = Binary::new("varloc-debug", "VARLOC_DEBUG");

/// The `varloc` binary: `$VARLOC`, or else built on first use.
pub fn varloc() -> Result<&'static Path> {
    VARLOC.get(&LIKE_THE_TESTS)
}

/// Makes [`varloc`] an optimised build, unless it has been called already.
pub fn use_release_varloc() -> Result<()> {
    VARLOC.get(&["--package", "varloc", "--release"]).map(drop)
}

/// The `varloc-debug` binary: `$VARLOC_DEBUG`, or else built on first use.
pub fn varloc_debug() -> Result<&'static Path> {
    VARLOC_DEBUG.get(&LIKE_THE_TESTS)
}

/// Like [`use_release_varloc`], for [`varloc_debug`].
pub fn use_release_varloc_debug() -> Result<()> {
    VARLOC_DEBUG.get(&["--package", "varloc-debug", "--release"]).map(drop)
}

/// An example of one of the crates, built if need be.
pub fn example(name: &str) -> Result<PathBuf> {
    build_executable(name, &LIKE_THE_TESTS)
}

struct Binary {
    name: &'static str,
    variable: &'static str,
    path: OnceLock<Result<PathBuf>>,
}

impl Binary {
    const fn new(name: &'static str, variable: &'static str) -> Self {
        Self { name, variable, path: OnceLock::new() }
    }

    fn get(&self, cargo_args: &[&str]) -> Result<&Path> {
        let build = || build_executable(self.name, &[&["--bin", self.name], cargo_args].concat());
        let find = || path_from_env(self.variable).map_or_else(build, Ok);
        self.path.get_or_init(find).as_deref().map_err(|error| anyhow!("{error:#}"))
    }
}

fn build_executable(name: &str, cargo_args: &[&str]) -> Result<PathBuf> {
    let command =
        cargo().args(["build", "--message-format=json-render-diagnostics"]).args(cargo_args);
    let mut output = command.output()?;
    let messages = std::mem::take(&mut output.stdout);
    output.success()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("`{command}` built no {name}"))
}
