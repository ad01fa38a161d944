//! The commonest command, `cc -c x.c` with everyday flags, for which clang starts only once.
//!
//! Loading clang takes as long as parsing a small file, so asking its driver for a plan first is
//! dear. Here the driver writes the IR straight away, and logs the job that it ran. The flags for
//! the back end are read from that job as from a plan.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use varloc::Level;

use super::flags;
use super::front_end::Passes;
use crate::command::backend::request::is_among;

/// The flags that give the same job for IR as for an object, whatever the output's name and the
/// driver's level.
#[rustfmt::skip]
const EVERYDAY: &[&str] = &[
    "-D*", "-I*", "-U*", "-W*", "-isystem*", "-MD", "-MMD", "-MP", "-nostdinc*", "-nostdlibinc",
    "--sysroot", "--target", "-ansi", "-pedantic*", "-pipe", "-pthread", "-Qunused-arguments",
    "-std", "-stdlib", "-w",
    "-g", "-g0", "-g1", "-g2", "-g3", "-gdwarf-4", "-gdwarf-5", "-ggdb", "-gline-tables-only",
    "-gz", "-gpubnames", "-ggnu-pubnames", "-fdebug-macro",
    "-fPIC", "-fPIE", "-fpic", "-fpie", "-fno-pic", "-fno-pie", "-fno-plt",
    "-fno-semantic-interposition", "-fvisibility*", "-fcommon", "-fno-common",
    "-fdata-sections", "-ffunction-sections",
    "-fexceptions", "-fno-exceptions", "-fwasm-exceptions", "-fno-rtti",
    "-fasynchronous-unwind-tables", "-funwind-tables",
    "-fno-omit-frame-pointer", "-fomit-frame-pointer", "-mno-omit-leaf-frame-pointer",
    "-fstack-clash-protection", "-fstack-protector*", "-fno-stack-protector", "-mbranch-protection",
    "-ffreestanding", "-fno-builtin*", "-fno-strict-aliasing", "-fstrict-aliasing", "-fwrapv",
    "-ffast-math", "-ffp-contract", "-fno-math-errno", "-fsigned-char", "-funsigned-char",
    "-fdebug-prefix-map", "-ffile-prefix-map", "-fmacro-prefix-map",
    "-fcolor-diagnostics", "-fdiagnostics-color", "-march", "-mcpu", "-mtune",
];

/// Those whose value is the next word.
#[rustfmt::skip]
const PAIRED: &[&str] = &[
    "-D", "-I", "-U", "-MF", "-MQ", "-MT", "-include", "-iquote", "-isystem", "-mllvm", "--sysroot",
    "-target",
];

/// These look like warnings, but pass on anything.
const NOT_WARNINGS: &[&str] = &["-Wa,*", "-Wl,*", "-Wp,*"];

const SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];

/// A command that compiles one source file to an object.
pub struct Plain<'a> {
    /// All its words but `-o` and the level.
    words: Vec<&'a OsStr>,
    level_flag: &'a str,
    pub level: Level,
    pub output: PathBuf,
}

impl<'a> Plain<'a> {
    pub fn recognise(all: &'a [OsString]) -> Option<Self> {
        let (mut words, mut sources, mut output) = (Vec::new(), Vec::new(), None);
        let mut level_flag = "-O0";
        let mut rest = all.iter().map(OsString::as_os_str);
        while let Some(word) = rest.next() {
            match word.to_str()? {
                "-o" => output = Some(rest.next()?),
                flag @ ("-O0" | "-O1" | "-O2" | "-O3" | "-Og" | "-Os" | "-Oz") => level_flag = flag,
                flag if PAIRED.contains(&flag) => words.extend([word, rest.next()?]),
                flag if is_among(NOT_WARNINGS, flag) => return None,
                flag if flag == "-c" || is_among(EVERYDAY, flag) => words.push(word),
                name if is_source(name) => {
                    sources.push(Path::new(name));
                    words.push(word);
                }
                _ => return None,
            }
        }
        let ([source], true) = (&sources[..], words.contains(&"-c".as_ref())) else { return None };
        let usual = Path::new(source.file_name()?).with_extension("o");
        let output = output.map_or(usual, PathBuf::from);
        Some(Plain { words, level_flag, level: flags::level(level_flag)?, output })
    }

    /// The driver's arguments for writing bitcode to the file `ir`.
    pub fn arguments(&self, passes: Passes, ir: &Path) -> Vec<OsString> {
        let has = |flag: &str| self.words.contains(&flag.as_ref());
        let mut arguments: Vec<OsString> = self.words.iter().map(Into::into).collect();
        // The driver would name these after the IR.
        if has("-MD") || has("-MMD") {
            if !has("-MF") {
                arguments.extend(["-MF".into(), self.output.with_extension("d").into()]);
            }
            if !has("-MT") && !has("-MQ") {
                arguments.extend(["-MQ".into(), self.output.clone().into()]);
            }
        }
        // If the driver knew the level, it would add the flags that `first_job` removes.
        arguments.extend((passes != Passes::Usual).then(|| "-Xclang".into()));
        arguments.push(self.level_flag.into());
        for flag in passes.flags().iter().chain(&["-no-emit-llvm-uselists"]) {
            arguments.extend(["-Xclang".into(), flag.into()]);
        }
        arguments.extend(["-emit-llvm".into(), "-o".into(), ir.into()]);
        arguments
    }
}

fn is_source(word: &str) -> bool {
    let extension = Path::new(word).extension().unwrap_or_default();
    !word.starts_with(['-', '@']) && SOURCES.iter().any(|known| extension == *known)
}
