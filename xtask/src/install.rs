//! `cargo xtask install`: fetches the tools that the tests and the other chores need.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, bail, ensure};
use testkit::{Command, Rust, zig};

/// The Debian packages that the tests and chores need.
const PACKAGES: &[&str] = &[
    "ccache",
    "clang-14",
    "clang-22",
    "cmake",
    "csmith",
    "distcc",
    "dpkg-dev",
    "g++-aarch64-linux-gnu",
    "gcc-aarch64-linux-gnu",
    "gdb-multiarch",
    "libc++-22-dev-wasm32",
    "libc++abi-22-dev-wasm32",
    "libc6-dev-arm64-cross",
    "libclang-rt-22-dev-wasm32",
    "libcsmith-dev",
    "libsimde-dev",
    "lld-22",
    "lldb-22",
    "llvm-14",
    "llvm-22",
    "llvm-22-dev",
    "make",
    "python3-lldb-22",
    "python3-pip",
    "qemu-user",
    "time",
    "util-linux",
    "wasi-libc",
];

/// The oldest node whose WASI needs no flag.
const OLDEST_NODE: (u32, u32) = (18, 17);

/// Installs whichever tools are missing.
pub fn run() -> Result<()> {
    // Debian's node would replace, or be hidden by, one that was installed in another way.
    let node = (!has_node()).then_some("nodejs");
    install_packages(&PACKAGES.iter().copied().chain(node).collect::<Vec<_>>())?;
    let (major, minor) = OLDEST_NODE;
    ensure!(has_node(), "put node {major}.{minor} or later first on the path");
    zig::dir()?;
    Rust::get().map(drop)
}

fn has_node() -> bool {
    let version = || {
        let text = Command::new("node").arg("--version").run().ok()?;
        let mut numbers = text.strip_prefix('v')?.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    };
    version().is_some_and(|version| version >= OLDEST_NODE)
}

fn install_packages(packages: &[&str]) -> Result<()> {
    let query = Command::new("dpkg-query")
        .args(["--show", "--showformat=${Package} ${db:Status-Status}\n"]);
    let Ok(listing) = query.run() else {
        bail!(
            "this system has no dpkg. Install its equivalents of these Debian packages, with the LLVM tools \
             under their versioned names (clang-22), then run `cargo xtask test --no-install`:\n  {}",
            packages.join(" ")
        );
    };
    let installed: Vec<_> =
        listing.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    let missing: Vec<_> =
        packages.iter().copied().filter(|package| !installed.contains(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let mut apt =
        Command::new("env").args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]);
    if Command::new("id").arg("-u").run()?.trim() != "0" {
        apt = apt.under(if stdin().is_terminal() {
            &["sudo"][..]
        } else {
            &["sudo", "--non-interactive"]
        });
    }
    eprintln!("installing {}", missing.join(" "));
    (apt.clone().arg("update").run_aloud())
        .and_then(|()| apt.args(["install", "--no-install-recommends"]).args(&missing).run_aloud())
        .with_context(|| {
            format!("install these packages as root, then try again: {}", missing.join(" "))
        })
}
