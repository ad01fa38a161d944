//! A fresh copy of a project, and the compiler that is to build it.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::Project;
use crate::differential::source::Compiler;
use crate::toolkit::package;
use crate::{Build, Command, Output, Target, WasmEh, project};

/// Runs AArch64 programs on a processor that has the cryptographic instructions.
pub const QEMU: [&str; 5] = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"];

/// For one step. libpng's tests take the longest.
const TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

pub struct Site {
    pub project: Project,
    pub compiler: Compiler,
    pub build: Build,
    /// The project's top folder.
    pub source: PathBuf,
}

impl Site {
    pub fn new(project: Project, target: Target, compiler: Compiler) -> Result<Self> {
        // That encoding is clang's default.
        let build = Build::new(&format!("project-{project}-{compiler}"), target)?;
        let build = build.with_wasm_eh(WasmEh::Legacy);
        let source = build.dir().join("source");
        if let Some((package, part)) = project.origin() {
            let original = package.dir()?.join(part);
            if original.is_dir() {
                // With other times, make would have automake write its makefiles again.
                build.step(&Command::new("cp").arg("-Rp").arg(original).arg(&source))?;
            } else {
                package::unpack(&original, &source)?;
            }
        }
        Ok(Site { project, compiler, build, source })
    }

    /// The value for `CC`.
    pub fn cc(&self) -> Result<String> {
        self.driver("cc", "clang-22")
    }

    /// The value for `CXX`.
    pub fn cxx(&self) -> Result<String> {
        self.driver("c++", "clang++-22")
    }

    fn driver(&self, command: &str, peer: &str) -> Result<String> {
        let program = match self.compiler {
            Compiler::Peer(_) => peer.into(),
            Compiler::Varloc(_) => format!("{} {command}", project::varloc()?.display()),
        };
        Ok(format!("{program} {}", self.build.target().clang_args().join(" ")))
    }

    /// The value for `CFLAGS`.
    pub fn flags(&self) -> String {
        format!("-g {}", self.compiler.level().flag())
    }

    /// A command in the project's top folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.prepare(Command::new(program))
    }

    pub fn prepare(&self, command: Command) -> Command {
        command.dir(&self.source).env("VARLOC_CLANG", "clang-22").timeout(TIMEOUT)
    }

    /// Runs tests, whatever becomes of them, and keeps what they print in `NAME.log`.
    pub fn run_tests(&self, name: &str, command: &Command) -> Result<Output> {
        let output = self.build.try_step(command)?;
        let log = self.build.dir().join(format!("{name}.log"));
        fs::write(log, [&*output.stdout, &*output.stderr].concat())?;
        Ok(output)
    }
}
