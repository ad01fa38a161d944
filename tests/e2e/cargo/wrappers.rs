//! A user's own wrappers of rustc still run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use testkit::{Target, project};

use super::Package;

/// Adds its own name to a file whenever it compiles the crate.
const WRAPPER: &str = r#"#!/bin/sh
case "$*" in *"--crate-name x "*) basename "$0" >> "$CARGO_MANIFEST_DIR/ran" ;; esac
exec "$@"
"#;

#[test]
fn the_wrapper_that_cargo_would_choose_runs() -> Result<()> {
    let package = Package::new("wrappers", Target::Wasm32, "")?;
    let file = |name: &str| package.build.dir().join(name);
    for name in ["included", "file", "build", "option", "variable", "workspace"] {
        package.write(&format!("bin/{name}"), WRAPPER)?;
        fs::set_permissions(file("bin").join(name), Permissions::from_mode(0o755))?;
    }
    let ran = |options: &str, variables: &[(&str, &str)]| {
        package.write("src/lib.rs", "#![no_std] pub fn f() {}")?;
        package.write("ran", "")?;
        let cargo = package.cargo(&format!("build --target wasm32-unknown-unknown {options}"))?;
        let cargo = variables.iter().fold(cargo, |cargo, (name, value)| cargo.env(name, value));
        // Paths in a file start at the package, and the others here.
        package.build.step(&cargo.dir(file("src")))?;
        let library = file("src/out/varloc/wasm32-unknown-unknown/debug/libx.rlib");
        assert_eq!(package.build.units_by_varloc(&library)?.len(), 1);
        anyhow::Ok(fs::read_to_string(file("ran"))?)
    };

    package.write(".cargo/more.toml", "build.rustc-wrapper = 'bin/included'")?;
    package.write(".cargo/config.toml", "include = ['more.toml']")?;
    assert_eq!(ran("", &[])?, "included\n");
    let both = "include = [{ path = 'more.toml' }]\n[build]\nrustc-wrapper = 'bin/file'";
    package.write(".cargo/config.toml", both)?;
    assert_eq!(ran("", &[])?, "file\n");

    let build = ("CARGO_BUILD_RUSTC_WRAPPER", "../bin/build");
    let option = "--config build.rustc-wrapper='../bin/option'";
    assert_eq!(ran("", &[build])?, "build\n");
    assert_eq!(ran(option, &[build])?, "option\n");
    assert_eq!(ran(option, &[("RUSTC_WRAPPER", "../bin/variable")])?, "variable\n");
    assert_eq!(ran(option, &[("RUSTC_WRAPPER", "")])?, "");
    assert_eq!(ran("", &[("RUSTC_WRAPPER", &project::varloc()?.to_string_lossy())])?, "");
    assert_eq!(ran("", &[("RUSTC_WORKSPACE_WRAPPER", "../bin/workspace")])?, "file\nworkspace\n");

    let missing = package.cargo("build --target wasm32-unknown-unknown")?;
    let output = missing.env("RUSTC_WRAPPER", "no-such-wrapper").output()?;
    assert!(output.stderr.contains("cannot start no-such-wrapper"), "{}", output.stderr);
    Ok(())
}
