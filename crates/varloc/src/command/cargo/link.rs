//! varloc as rustc's linker, which is the only moment between code generation and the link.
//!
//! It overwrites rustc's objects with its own, and runs the real linker on the same arguments.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::flags;
use super::invocation::{Invocation, OBJECT, is_uncompiled};
use crate::command::backend::{Object, Settings};
use crate::command::{files, process};

/// The files through which the wrapper and the linker speak, in a scratch folder.
const ARGUMENTS: &str = "rustc-arguments";
const CODE: &str = "object";
const WARNINGS: &str = "warnings";

/// The wrapper's side of one link.
pub struct Link {
    scratch: TempDir,
}

impl Link {
    /// Makes `rustc` take varloc for its linker.
    pub fn intercept(invocation: &Invocation, rustc: &mut Command) -> Result<Self> {
        let scratch = files::scratch()?;
        // rustc knows from a linker's name which arguments it takes.
        let name = Path::new(linker(invocation)).file_name().context("the linker has no name")?;
        let alias = scratch.path().join(name);
        fs::write(scratch.path().join(ARGUMENTS), invocation.to_lines())
            .and_then(|()| link_to_varloc(&alias))
            .with_context(|| files::cannot_write(&alias))?;
        let mut option = OsString::from("-Clinker=");
        option.push(alias);
        rustc.arg(option);
        Ok(Self { scratch })
    }

    /// The object that was linked, unless varloc could not make one.
    pub fn object(&self) -> Option<Object> {
        let warnings = fs::read_to_string(self.scratch.path().join(WARNINGS)).ok()?;
        let bytes = fs::read(self.scratch.path().join(CODE)).ok()?;
        let warnings = warnings.lines().map(String::from).collect();
        // Rust has no such attribute.
        Some(Object {
            bytes,
            dwo: None,
            warnings,
            call_warnings: Vec::new(),
            stack_usage: String::new(),
        })
    }
}

fn link_to_varloc(alias: &Path) -> io::Result<()> {
    cfg_select! {
        unix => std::os::unix::fs::symlink(env::current_exe()?, alias),
        _ => fs::copy(env::current_exe()?, alias).map(drop),
    }
}

/// The linker that rustc would run. Where that is the host's `cc`, Debian's cross compiler is better.
fn linker(invocation: &Invocation) -> &str {
    const CROSS: &str = "aarch64-linux-gnu-gcc";
    invocation.codegen("linker").unwrap_or_else(|| match invocation.triple() {
        "aarch64-unknown-linux-gnu" if which::which(CROSS).is_ok() => CROSS,
        "wasm32-wasip2" => "wasm-component-ld",
        triple if triple.starts_with("wasm32") || triple.contains("-none") => "rust-lld",
        _ => "cc",
    })
}

/// The scratch folder, if `program` is a linker's name inside one.
pub fn scratch_of(program: &OsStr) -> Option<&Path> {
    Path::new(program).parent().filter(|it| it.is_absolute() && it.join(ARGUMENTS).is_file())
}

/// The linker's side.
pub fn run(scratch: &Path, arguments: &[OsString], settings: &Settings) -> Result<()> {
    let mut file = OsString::from("@");
    file.push(scratch.join(ARGUMENTS));
    let invocation = Invocation::new(&[file])?;
    let ir = invocation.ir()?;
    // The wrapper will meet the same error, and can show it without rustc's account of the link.
    match settings.compile(ir.as_bytes(), flags::request(&invocation)?) {
        Ok(object) => {
            replace_object(&invocation, &ir.object_suffix()?, &object.bytes)?;
            files::write(&scratch.join(CODE), &object.bytes)?;
            files::write(&scratch.join(WARNINGS), object.warnings.join("\n").as_bytes())?;
        }
        Err(_) if settings.falls_back => {}
        Err(_) => return Ok(()),
    }
    compile_shims(&invocation, settings)?;
    // These are for the LTO that there is now no bitcode for. A linker with no plugin refuses them.
    let is_for_lto = |word: &OsString| {
        word.to_str().is_some_and(|it| it.trim_start_matches("-Wl,").starts_with("-plugin-opt="))
    };
    let arguments = arguments.iter().filter(|word| !is_for_lto(word));
    process::hand_over(Command::new(linker(&invocation)).args(arguments))
}

/// Compiles in place the crate's other object, which has the allocator's shims.
fn compile_shims(invocation: &Invocation, settings: &Settings) -> Result<()> {
    let start = invocation.output("", "").to_string_lossy().into_owned();
    for entry in fs::read_dir(invocation.folder())? {
        let path = entry?.path();
        let name = path.to_string_lossy();
        if name.starts_with(&start) && name.ends_with(OBJECT) {
            let ir = files::read(&path)?;
            if is_uncompiled(&name, &ir) {
                files::write(&path, &settings.compile(&ir, flags::request(invocation)?)?.bytes)?;
            }
        }
    }
    Ok(())
}

fn replace_object(invocation: &Invocation, suffix: &str, bytes: &[u8]) -> Result<()> {
    let path = invocation.output("", suffix.trim_start_matches('.'));
    ensure!(path.exists(), "rustc has not written {}", path.display());
    files::write(&path, bytes)
}
