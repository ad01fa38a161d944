//! `cargo xtask package`: installs varloc as its users do, and tries each result outside the checkout.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use testkit::{Command, Target, project};

/// The unoptimised profile, in full, so that both installs share one build of the dependencies.
const PROFILE: [&str; 4] = [
    "profile.dev.debug=false",
    "profile.dev.opt-level=0",
    "profile.dev.package.'*'.debug=false",
    "profile.dev.package.'*'.debug-assertions=true",
];

const UNPUBLISHED: [&str; 4] = ["testkit", "varloc-fuzz", "varloc-tests", "xtask"];

const SOURCE: &str = "int twice(int n) { return 2 * n; }\n";

/// Installs from the last commit through git, and from the packages of the working tree.
pub fn run() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let url = format!("file://{}", project::root().display());
    let head = Command::new("git").args(["rev-parse", "HEAD"]).dir(project::root()).run()?;
    let from_git = ["--git", &url, "--rev", head.trim(), "--locked", "varloc"];
    install(&outside.path().join("git"), from_git.map(String::from).into())?;

    let unpacked = outside.path().join("crates");
    let mut from_packages = Vec::new();
    for name in unpack(&unpacked)? {
        let path = unpacked.join(format!("{name}-{}", env!("CARGO_PKG_VERSION")));
        from_packages.extend(match &*name {
            "varloc" => ["--path".into(), path.display().to_string()],
            "varloc-debug" => continue,
            // These stand in for the registry, which doesn't have this version yet.
            _ => ["--config".into(), format!("patch.crates-io.{name}.path='{}'", path.display())],
        });
    }
    install(&outside.path().join("packages"), from_packages)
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

/// Installs from `source` into `root`, and compiles a file there for each target.
fn install(root: &Path, source: Vec<String>) -> Result<()> {
    let profile = PROFILE.iter().flat_map(|setting| ["--config", setting]);
    cargo("install")
        .arg("--debug")
        .arg("--root")
        .arg(root)
        .args(profile)
        .args(source)
        .run_aloud()?;
    fs::write(root.join("twice.c"), SOURCE)?;
    for target in Target::ALL {
        let varloc = Command::new(root.join("bin/varloc")).arg("cc").args(target.clang_args());
        varloc.args(["-O2", "-g", "-c", "twice.c"]).dir(root).run()?;
        let dump = Command::new("llvm-dwarfdump-22").arg("twice.o").dir(root).run()?;
        ensure!(dump.contains("; varloc ") && dump.contains("DW_AT_location"), "{dump}");
    }
    let name = root.file_name().context("the folder has no name")?;
    println!("ok: installed from {}", name.display());
    Ok(())
}
