//! `cargo xtask package`: installs varloc as its users do, and tries each result outside the checkout.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testkit::{Command, project};

const COMMANDS: [&str; 2] = ["varloc", "varloc-debug"];
const UNPUBLISHED: [&str; 4] = ["testkit", "varloc-fuzz", "varloc-tests", "xtask"];

/// The release profile without its optimisation. It overrides all that the workspace sets and a
/// package lacks, so that both installations share one build of the dependencies.
const PROFILE: [&str; 4] = [
    "profile.release.opt-level=0",
    "profile.release.lto='off'",
    "profile.release.codegen-units=16",
    "profile.release.panic='unwind'",
];

/// The end-to-end tests that each installation must pass.
const TESTS: [&str; 2] = ["manual::first_steps", "setup::"];

/// Installs from the last commit through git, and from the packages of the working tree.
pub fn run() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let from_git = outside.path().join("git");
    let url = format!("file://{}", project::root().display());
    let head = Command::new("git").args(["rev-parse", "HEAD"]).dir(project::root()).run()?;
    forget_own_crates()?;
    install(&from_git).args(["--git", &url, "--rev", head.trim()]).args(COMMANDS).run_aloud()?;
    try_out(&from_git)?;

    let from_packages = outside.path().join("packages");
    let sources = outside.path().join("sources");
    let folder = |name: &str| sources.join(format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    // These stand in for the registry, which doesn't have this version yet.
    let patch = |name: &String| {
        format!("--config=patch.crates-io.{name}.path='{}'", folder(name).display())
    };
    let patches: Vec<_> = unpack(&sources)?.iter().map(patch).collect();
    forget_own_crates()?;
    for name in COMMANDS {
        // A published package has the workspace's versions, in a lock file that needs the registry.
        fs::copy(project::root().join("Cargo.lock"), folder(name).join("Cargo.lock"))?;
        install(&from_packages).args(&patches).arg("--path").arg(folder(name)).run_aloud()?;
    }
    fs::remove_dir_all(&sources)?;
    try_out(&from_packages)
}

/// Cargo would take an earlier installation's build of our crates for this one's, since they have the
/// same names and versions.
fn forget_own_crates() -> Result<()> {
    let fingerprints = project::target_dir().join("installs/release/.fingerprint");
    for entry in fs::read_dir(fingerprints).into_iter().flatten() {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("varloc") {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// Packages every crate that is published, unpacks it in `folder`, and gives the names.
fn unpack(folder: &Path) -> Result<Vec<String>> {
    let made = project::target_dir().join("installs/package");
    if made.exists() {
        fs::remove_dir_all(&made)?;
    }
    cargo("package")
        .arg("--workspace")
        .args(UNPUBLISHED.map(|name| format!("--exclude={name}")))
        .args(["--allow-dirty", "--no-verify", "--exclude-lockfile"])
        .run_aloud()?;
    fs::create_dir_all(folder)?;
    let suffix = format!("-{}.crate", env!("CARGO_PKG_VERSION"));
    let mut names = Vec::new();
    for entry in fs::read_dir(made)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(&suffix) {
            Command::new("tar").arg("-xzf").arg(entry.path()).dir(folder).run()?;
            names.push(name.into());
        }
    }
    Ok(names)
}

fn cargo(command: &str) -> Command {
    project::cargo().arg(command).arg("--target-dir").arg(project::target_dir().join("installs"))
}

/// `cargo install` into `root`, but for what to install.
fn install(root: &Path) -> Command {
    let profile = PROFILE.map(|setting| format!("--config={setting}"));
    cargo("install").arg("--locked").arg("--root").arg(root).args(profile)
}

/// Completes the installation in `root`, and has its commands do the first steps in a folder there.
fn try_out(root: &Path) -> Result<()> {
    let [varloc, varloc_debug] = COMMANDS.map(|name| root.join("bin").join(name));
    Command::new(&varloc).arg("setup").dir(root).run_aloud()?;
    for filter in TESTS {
        let test = project::cargo().args(["test", "--workspace", "--test", "e2e", filter]);
        let test = test.env("VARLOC", &varloc).env("VARLOC_DEBUG", &varloc_debug);
        let test = test.env("VARLOC_SCRATCH", root.join("scratch"));
        let log = test.timeout(Duration::from_secs(60 * 60)).run()?;
        ensure!(!log.contains(" 0 passed"), "no test is called {filter}");
        print!("{log}");
    }
    let name = root.file_name().context("the folder has no name")?;
    println!("ok: installed from {}", name.display());
    Ok(())
}
