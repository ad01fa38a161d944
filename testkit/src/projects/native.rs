//! Projects in C for AArch64, with make, CMake or autotools.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use object::{Architecture, Object, ObjectKind};

use super::site::{QEMU, Site};
use super::{BuildSystem, Outcomes, Project};
use crate::differential::corpus::Library;
use crate::toolkit::Entry;
use crate::{Command, Llvm, Package, Target, files_under};

/// A makefile whose tests are some of its goals.
pub struct Make {
    pub tests: &'static [&'static str],
}

impl Make {
    fn make(site: &Site) -> Result<Command> {
        Ok(site.command("make").env("CC", site.cc()?).env("CFLAGS", site.flags()))
    }
}

impl BuildSystem for Make {
    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        site.build.step(&Self::make(site)?)?;
        make_runnable(&site.source)
    }

    fn test(&self, site: &Site, _: &[PathBuf]) -> Result<Outcomes> {
        let test = |&goal: &&str| {
            Ok((goal.into(), site.run_tests(goal, &Self::make(site)?.arg(goal))?.status.success()))
        };
        self.tests.iter().map(test).collect()
    }
}

/// CMake's `Release`, at our level and with debug info.
pub struct CMake;

impl BuildSystem for CMake {
    fn configure(&self, site: &Site) -> Result<String> {
        let cmake = site.command("cmake").env("CC", site.cc()?).env("CXX", site.cxx()?);
        // CMake would assemble with the first word of `CC` alone.
        let cmake = cmake.env("ASM", site.cc()?);
        let cmake = cmake.args(["-B", "../out", "-DCMAKE_BUILD_TYPE=Release"]);
        let cmake = cmake.args(["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]);
        let flags =
            |language| format!("-DCMAKE_{language}_FLAGS_RELEASE={} -DNDEBUG", site.flags());
        let cmake = cmake.args(["C", "CXX", "ASM"].map(flags)).args(dependencies(site.project)?);
        let printed = site.build.step(&cmake)?;
        Ok(answers(&printed, &[" - Success", " - Failed", " - found", " - not found"]))
    }

    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        site.build.step(&site.command("cmake").args(["--build", "../out"]))?;
        make_runnable(&site.build.dir().join("out"))
    }

    fn test(&self, site: &Site, _: &[PathBuf]) -> Result<Outcomes> {
        let ctest = site.command("ctest").args(["--test-dir", "../out", "--output-on-failure"]);
        // As in ` 3/74 Test  #3: infcover ..........   Passed    0.04 sec`.
        let outcome = |line: &str| {
            let (name, result) =
                line.split_once(" Test ")?.1.split_once(": ")?.1.split_once(' ')?;
            line.ends_with(" sec").then(|| (name.into(), result.contains(" Passed ")))
        };
        Ok(site.run_tests("ctest", &ctest)?.stdout.lines().filter_map(outcome).collect())
    }
}

/// `configure`, `make` and `make check`.
pub struct Autotools;

impl BuildSystem for Autotools {
    fn configure(&self, site: &Site) -> Result<String> {
        let configure = site.command(site.source.join("configure")).arg("--host=aarch64-linux-gnu");
        let printed =
            site.build.step(&configure.env("CC", site.cc()?).env("CFLAGS", site.flags()))?;
        Ok(answers(&printed.replace(&site.cc()?, "CC"), &["... yes", "... no"]))
    }

    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        site.build.step(&site.command("make").args(["check", "TESTS="]))?;
        make_runnable(&site.source)
    }

    fn test(&self, site: &Site, _: &[PathBuf]) -> Result<Outcomes> {
        let outcome = |line: &str| match line.split_once(": ")? {
            ("PASS", name) => Some((name.into(), true)),
            ("FAIL" | "ERROR", name) => Some((name.into(), false)),
            _ => None,
        };
        let check = site.command("make").arg("check");
        Ok(site.run_tests("check", &check)?.stdout.lines().filter_map(outcome).collect())
    }
}

/// The lines that end in one of these ways.
fn answers(printed: &str, endings: &[&str]) -> String {
    let lines = printed.lines().filter(|line| endings.iter().any(|end| line.ends_with(end)));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Tells CMake where the libraries are that a project would download, or expect to be installed.
fn dependencies(project: Project) -> Result<Vec<String>> {
    let path = |name: &str, path: PathBuf| format!("-D{name}={}", path.display());
    Ok(match project {
        Project::ZlibNg => vec![
            "-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON".into(),
            path(
                "FETCHCONTENT_SOURCE_DIR_GOOGLETEST",
                Package::Debian("googletest", "1.12.1").dir()?,
            ),
        ],
        Project::Libpng => {
            vec![
                path("M_LIBRARY", "/usr/aarch64-linux-gnu/lib/libm.so".into()),
                path("ZLIB_INCLUDE_DIR", Library::Zlib.dir()?),
                path("ZLIB_LIBRARY", zlib()?),
            ]
        }
        _ => Vec::new(),
    })
}

/// clang's build of zlib.
fn zlib() -> Result<PathBuf> {
    let files = Library::Zlib.files()?;
    let clang =
        Llvm::V22.clang(Target::Aarch64).args(["-O2", "-w", "-fPIC", "-shared"]).args(&files);
    Entry::new("zlib-library", files)?.output_of("libz.so", || Ok(clang.arg("-Wl,-soname,libz.so")))
}

/// Puts a script that starts qemu in the place of each program under `folder`, since most build
/// systems can only run their tests directly. Gives the programs and the shared libraries.
fn make_runnable(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut linked = Vec::new();
    for path in files_under(folder)?.into_iter().filter(|path| !path.is_symlink()) {
        let bytes = fs::read(&path)?;
        let Ok(file) = object::File::parse(&*bytes) else { continue };
        if file.architecture() != Architecture::Aarch64 || file.kind() == ObjectKind::Relocatable {
            continue;
        } else if file.section_by_name(".interp").is_none() {
            linked.push(path);
            continue;
        }
        let program = path.with_added_extension("aarch64");
        fs::rename(&path, &program)?;
        let qemu = QEMU.join(" ");
        fs::write(
            &path,
            format!("#!/bin/sh\nexec {qemu} -0 \"$0\" '{}' \"$@\"\n", program.display()),
        )?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        linked.push(program);
    }
    Ok(linked)
}
