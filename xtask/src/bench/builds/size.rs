//! Measures the code that a build generated, apart from that of prebuilt libraries.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use testkit::differential::source::{Project, Sources};
use testkit::{Build, Llvm, Target, code_bytes};

/// The bytes of code in a build's outputs. A function that several objects have counts once.
pub(super) fn own_code(project: &Project, build: &Build, outputs: &[PathBuf]) -> Result<usize> {
    let objects = match project.sources {
        Sources::Cargo(_) => extract_own_crates(build, &outputs[0])?,
        Sources::Clang(_) | Sources::Zig(_) => outputs.into(),
    };
    let linker = match build.target() {
        Target::Wasm32 => "wasm-ld",
        Target::Aarch64 => "ld.lld",
    };
    let merge = Llvm::V22.tool(linker).args(["--relocatable", "--strip-debug"]).args(objects);
    Ok(code_bytes(&build.make(merge, Path::new("merged"), "o")?)?.len())
}

/// Takes from a static library the objects of the crates that Cargo has just built.
fn extract_own_crates(build: &Build, archive: &Path) -> Result<Vec<PathBuf>> {
    let ar = |action| Llvm::V22.tool("llvm-ar").arg(action).arg(archive).dir(build.dir());
    let members = build.step(&ar("t"))?;
    // A member's name starts with its crate's, and Cargo has a dependency file of that name.
    let is_own = |member: &&str| {
        let name = member.split('.').next().unwrap_or_default();
        archive.with_file_name("deps").join(name).with_extension("d").exists()
    };
    let own: Vec<_> = members.lines().filter(is_own).collect();
    ensure!(!own.is_empty(), "{} has no object of its own", archive.display());
    build.step(&ar("x").args(&own))?;
    Ok(own.into_iter().map(|member| build.dir().join(member)).collect())
}
