//! varloc as rustc's linker, which is the only moment between code generation and the link.
//!
//! It runs the real linker on the same arguments, but with its own objects in the place of rustc's.
//! Those stay as they are, since they may be links to the files in rustc's incremental cache.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use super::invocation::Invocation;
use super::units::{self, Crate};
use super::{exports, flags, toolchain};
use crate::command::backend::{Invalid, Settings};
use crate::command::{files, process};

/// The files through which the wrapper and the linker speak, in a scratch folder.
const ARGUMENTS: &str = "rustc-arguments";
const WARNINGS: &str = "warnings";
/// Why varloc could not compile the crate: for an [`Invalid`] one, and for any other.
const INVALID: &str = "invalid";
const FAILURE: &str = "failure";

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
        files::write(&scratch.path().join(ARGUMENTS), invocation.to_lines().as_bytes())?;
        files::link(&alias, &env::current_exe()?)?;
        let mut option = OsString::from("-Clinker=");
        option.push(alias);
        rustc.arg(option);
        Ok(Self { scratch })
    }

    /// A folder that both sides can use, until the wrapper ends.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The warnings on the code that was linked, or why varloc could not make that code.
    pub fn outcome(&self) -> Result<Vec<String>> {
        let read = |name| fs::read_to_string(self.scratch().join(name));
        match (read(INVALID), read(FAILURE)) {
            (Ok(cause), _) => Err(anyhow!(Invalid(cause))),
            (_, Ok(cause)) => Err(anyhow!(cause)),
            _ => Ok(read(WARNINGS).unwrap_or_default().lines().map(String::from).collect()),
        }
    }
}

/// The linker that rustc would run. Where that is the host's `cc`, Debian's cross compiler is better.
fn linker(invocation: &Invocation) -> &str {
    invocation.codegen("linker").unwrap_or_else(|| match invocation.triple() {
        toolchain::AARCH64_LINUX if toolchain::has_cross_linker() => toolchain::CROSS_LINKER,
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
    let invocation = Invocation::new(&[at(&scratch.join(ARGUMENTS))])?;
    let mut arguments = Arguments::new(arguments)?;
    // These are for the LTO that there will be no bitcode for. A linker with no plugin refuses them.
    let is_for_lto = |word: &str| {
        word.trim_start_matches("-Wl,").starts_with("-plugin-opt=") || word.starts_with("--lto-O")
    };
    arguments.words.retain(|word| !word.to_str().is_some_and(is_for_lto));
    if invocation.makes("dylib") {
        exports::widen_version_script(&arguments.words)?;
    }
    let compiler = Crate::new(&invocation, flags::request(&invocation)?, settings, Some(scratch))?;
    match replace_objects(&compiler, &mut arguments.words, scratch) {
        Ok(warnings) => files::write(&scratch.join(WARNINGS), warnings.join("\n").as_bytes())?,
        // The wrapper can show this without rustc's account of the link.
        Err(cause) => {
            let name = if cause.is::<Invalid>() { INVALID } else { FAILURE };
            files::write(&scratch.join(name), format!("{cause:#}").as_bytes())?;
            if !settings.falls_back {
                return Ok(());
            }
        }
    }
    process::hand_over(Command::new(linker(&invocation)).args(arguments.finish(scratch)?))
}

/// Writes varloc's objects in `scratch`, and names them in the place of rustc's. Gives the warnings.
fn replace_objects(
    compiler: &Crate<'_>,
    words: &mut [OsString],
    scratch: &Path,
) -> Result<Vec<String>> {
    let is_object = |word: &&mut OsString| word.to_string_lossy().ends_with(units::OBJECT);
    let paths: Vec<_> = words.iter_mut().filter(is_object).collect();
    let read =
        |path: &Path| Ok((path.file_name().unwrap_or_default().to_owned(), files::read(path)?));
    let old = paths.iter().map(|path| read(Path::new(path))).collect::<Result<Vec<_>>>()?;
    let views: Vec<_> = old.iter().map(|(name, it)| (name.as_encoded_bytes(), &it[..])).collect();
    let code = compiler.compile(&views)?;
    for ((word, (name, _)), object) in paths.into_iter().zip(&old).zip(code.objects) {
        let Some(object) = object else { continue };
        let path = scratch.join(name);
        fs::write(&path, object).with_context(|| files::cannot_write(&path))?;
        *word = path.into();
    }
    Ok(code.warnings)
}

/// The linker's arguments. If they are too long for a command line, rustc puts most of them in a
/// file, one a line, with a backslash before each space and backslash.
struct Arguments {
    words: Vec<OsString>,
    /// The index of the first word that came from such a file.
    first_listed: Option<usize>,
}

impl Arguments {
    const LIST: &str = "linker-arguments";

    fn new(given: &[OsString]) -> Result<Self> {
        let mut words = given.to_vec();
        let list = given.last().and_then(|word| word.to_str()?.strip_prefix('@'));
        let Some(list) = list.map(Path::new).filter(|path| path.ends_with(Self::LIST)) else {
            return Ok(Self { words, first_listed: None });
        };
        words.pop();
        let first_listed = Some(words.len());
        let unescape = |line: &str| line.replace(r"\ ", " ").replace(r"\\", r"\").into();
        words.extend(String::from_utf8(files::read(list)?)?.lines().map(unescape));
        Ok(Self { words, first_listed })
    }

    /// The arguments in the form in which they came.
    fn finish(mut self, scratch: &Path) -> Result<Vec<OsString>> {
        if let Some(first) = self.first_listed {
            let line = |word: OsString| {
                word.to_string_lossy().replace('\\', r"\\").replace(' ', r"\ ") + "\n"
            };
            let list = scratch.join(Self::LIST);
            files::write(
                &list,
                self.words.drain(first..).map(line).collect::<String>().as_bytes(),
            )?;
            self.words.push(at(&list));
        }
        Ok(self.words)
    }
}

/// The argument that stands for those in this file.
fn at(file: &Path) -> OsString {
    ["@".as_ref(), file.as_os_str()].into_iter().collect()
}
