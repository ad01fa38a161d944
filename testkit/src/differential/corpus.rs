//! `cargo xtask corpus`: real libraries, each with a driver from `fixtures/corpus/`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use serde_json::Value;

use super::coverage::Comparison;
use super::program::{Program, Unit, check_linked};
use super::source::{Project, SourceFile, Sources};
use super::{Matrix, languages};
use crate::jobs::run_all;
use crate::toolkit::{Entry, Llvm, STRICT, setjmp};
use crate::{Build, Level, Target, fixture, project};

/// What `cargo xtask corpus` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The libraries
    #[arg(default_values_t = Library::value_variants().to_vec())]
    pub libraries: Vec<Library>,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// The levels at which clang makes the IR
    #[arg(long = "ir", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::TESTED)]
    pub ir_levels: Vec<Level>,
    /// Give the drivers little to do
    #[arg(long)]
    pub quick: bool,
    /// Only fill the cache; don't run varloc
    #[arg(long)]
    pub warm: bool,
}

/// A library of the corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Library {
    /// SQLite's amalgamation, with an in-memory database.
    Sqlite,
    /// zlib's deflate and inflate.
    Zlib,
    /// LZ4's block, high-compression and frame formats.
    Lz4,
    /// bzip2's compressor and decompressor.
    Bzip2,
    /// The Lua 5.4 interpreter, whose errors and coroutines need `longjmp`.
    Lua,
    /// WABT's assembler, validator and disassembler, in C++.
    Wabt,
    /// The `regex` crate, and the two beneath it.
    Regex,
    /// A calculator of our own in C++, with the standard containers and exceptions.
    Cxx,
    /// A bank of our own in Rust, with `serde_json` and the crates beneath that.
    Rust,
    /// A warehouse of our own in Zig, with the parts of the standard library that it uses.
    Zig,
}

/// Where a library of C or C++ is, and how it is compiled.
struct Vendored {
    package: &'static str,
    dir: &'static str,
    files: &'static str,
    defines: &'static [&'static str],
}

/// WASI has no signals, and no clock for a process.
const LUA_ON_WASI: [&str; 2] = ["-D_WASI_EMULATED_SIGNAL", "-Dl_randomizePivot()=0"];

impl Library {
    /// The libraries that are written in C.
    pub const C: [Self; 5] = [Self::Sqlite, Self::Zlib, Self::Lz4, Self::Bzip2, Self::Lua];

    /// The large libraries that are written in C++ and Rust.
    pub const CXX_AND_RUST: [Self; 2] = [Self::Wabt, Self::Regex];

    /// None for a program of our own, and for one that Cargo fetches itself.
    fn vendored(self) -> Option<Vendored> {
        Some(match self {
            Self::Sqlite => Vendored {
                package: "libsqlite3-sys",
                dir: "sqlite3",
                files: "sqlite3",
                defines: &[
                    "-DSQLITE_OS_OTHER=1",
                    "-DSQLITE_THREADSAFE=0",
                    "-DSQLITE_TEMP_STORE=3",
                    "-DSQLITE_OMIT_LOAD_EXTENSION",
                ],
            },
            Self::Zlib => Vendored {
                package: "libz-sys",
                dir: "src/zlib",
                files: "adler32 compress crc32 deflate infback inffast inflate inftrees trees uncompr zutil",
                defines: &[],
            },
            Self::Lz4 => Vendored {
                package: "lz4-sys",
                dir: "liblz4/lib",
                files: "lz4 lz4frame lz4hc xxhash",
                defines: &[],
            },
            Self::Bzip2 => Vendored {
                package: "bzip2-sys",
                dir: "bzip2-1.0.8",
                files: "blocksort bzlib compress crctable decompress huffman randtable",
                defines: &["-DBZ_NO_STDIO"],
            },
            Self::Lua => Vendored {
                package: "lua-src",
                dir: "lua-5.4.9",
                files: "lapi lauxlib lbaselib lcode lcorolib lctype ldblib ldebug ldo ldump lfunc lgc llex lmathlib \
                        lmem lobject lopcodes lparser lstate lstring lstrlib ltable ltablib ltm lundump lutf8lib lvm lzio",
                // Lua would seed its hashes from addresses and the clock, and cache strings by address.
                defines: &["-Dluai_makeseed(L)=1", "-DSTRCACHE_N=1", "-DSTRCACHE_M=2"],
            },
            Self::Wabt => Vendored {
                package: "wabt-sys",
                dir: "wabt",
                // The amalgamation lists them.
                files: "",
                // What its CMake project would put in `config.h`.
                defines: &[
                    "-DCOMPILER_IS_CLANG",
                    "-DHAVE_ALLOCA_H",
                    "-DHAVE_SNPRINTF",
                    "-DHAVE_SSIZE_T",
                    "-DHAVE_STRCASECMP",
                    "-DHAVE_UNISTD_H",
                    "-DSIZEOF_SIZE_T=__SIZEOF_SIZE_T__",
                    "-DCMAKE_PROJECT_VERSION=\"corpus\"",
                ],
            },
            Self::Regex | Self::Cxx | Self::Rust | Self::Zig => return None,
        })
    }

    /// The folder of its sources, in the crate that carries them.
    pub fn dir(self) -> Result<PathBuf> {
        let Vendored { package, dir, .. } = self.vendored().context("no crate has it")?;
        Ok(package_dir(package)?.join(dir))
    }

    /// Its C files.
    pub fn files(self) -> Result<Vec<PathBuf>> {
        let (dir, sources) = (self.dir()?, self.vendored().context("no crate has it")?);
        Ok(sources.files.split_whitespace().map(|file| dir.join(format!("{file}.c"))).collect())
    }

    /// What clang needs for those, and for a file that uses them.
    pub fn clang_args(self) -> Result<Vec<String>> {
        let defines =
            self.vendored().context("no crate has it")?.defines.iter().map(|&it| it.into());
        Ok(defines.chain([format!("-isystem{}", self.dir()?.display())]).collect())
    }

    /// Its sources. Among files of C or C++, the driver is last.
    pub fn project(self, target: Target) -> Result<Project> {
        let sources = match self {
            Self::Regex | Self::Rust => Sources::Cargo(fixture(format!("corpus/{self}"))),
            Self::Zig => Sources::Zig(fixture("corpus/zig/inventory.zig")),
            Self::Cxx => {
                let file = |name| SourceFile::new(fixture("corpus/cxx").join(name), STRICT);
                Sources::Clang(["calculator.cpp", "driver.cpp"].map(file).into())
            }
            Self::Wabt => Sources::Clang(self.wabt_files()?),
            Self::Sqlite | Self::Zlib | Self::Lz4 | Self::Bzip2 | Self::Lua => {
                Sources::Clang(self.c_files(target)?)
            }
        };
        Ok(Project { name: self.to_string(), target, sources })
    }

    fn c_files(self, target: Target) -> Result<Vec<SourceFile>> {
        let (defines, dir) = (self.vendored().context("no crate has it")?.defines, self.dir()?);
        let is_lua_on_wasm = self == Self::Lua && target == Target::Wasm32;
        let setjmp = if is_lua_on_wasm { setjmp::clang_args()? } else { Vec::new() };
        let wasi = LUA_ON_WASI.into_iter().filter(|_| is_lua_on_wasm);
        let defines = defines.iter().copied().chain(wasi).chain(setjmp.iter().map(String::as_str));
        let defines = &Vec::from_iter(defines)[..];
        let flags = [defines, &["-w"]].concat();
        let library = self.files()?.into_iter().map(|file| SourceFile::new(file, &flags));
        let headers = dir.to_string_lossy();
        let driver_flags = [defines, STRICT, &["-isystem", &headers]].concat();
        let driver = SourceFile::new(fixture(format!("corpus/{self}-driver.c")), &driver_flags);
        Ok(library.chain([driver]).collect())
    }

    fn wabt_files(self) -> Result<Vec<SourceFile>> {
        let (defines, dir) = (self.vendored().context("no crate has it")?.defines, self.dir()?);
        let template = fs::read_to_string(dir.join("src/config.h.in"))?;
        let entry = Entry::new("wabt-config", &template)?;
        entry.file("config.h", |path| {
            let is_for_cmake = |line: &str| line.contains("#cmakedefine") || line.contains('@');
            let lines = template.split_inclusive('\n').filter(|line| !is_for_cmake(line));
            Ok(fs::write(path, lines.collect::<String>())?)
        })?;
        let [config, headers] = [entry.dir(), &dir].map(Path::to_string_lossy);
        let file = |name, flags: &[&str]| {
            let flags = [defines, &["-std=c++17", "-isystem", &config], flags].concat();
            SourceFile::new(fixture("corpus").join(name), &flags)
        };
        Ok(vec![
            file("wabt-amalgamation.cpp", &["-w", "-I", &headers]),
            file("wabt-driver.cpp", &[STRICT, &["-isystem", &headers]].concat()),
        ])
    }

    /// The library's units, followed by the driver's.
    pub fn program(self, target: Target, ir_level: Level) -> Result<Program> {
        let units = match self.project(target)?.sources {
            Sources::Clang(files) => clang_units(&files, target, ir_level)?,
            Sources::Cargo(package) => languages::rust_units(&package, target, ir_level)?,
            Sources::Zig(file) => vec![languages::zig_unit(&file, target, ir_level)?],
        };
        Ok(Program { name: format!("{self}.ir-{ir_level}"), target, units })
    }
}

/// On AArch64, all but the driver can go into a shared library.
fn clang_units(files: &[SourceFile], target: Target, ir_level: Level) -> Result<Vec<Unit>> {
    let unit = |(index, file): (usize, &SourceFile)| {
        let pic = (target == Target::Aarch64 && index + 1 < files.len()).then_some("-fPIC");
        let own = file.flags.iter().map(String::as_str);
        let flags: Vec<_> = [ir_level.flag()].into_iter().chain(own).chain(pic).collect();
        Unit::new(&file.path, target, Llvm::V22, &flags)
    };
    files.iter().enumerate().map(unit).collect()
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Where Cargo unpacked one of this crate's dependencies.
fn package_dir(name: &str) -> Result<PathBuf> {
    static METADATA: OnceLock<Result<Value>> = OnceLock::new();
    let ask = || {
        Ok(serde_json::from_str(&project::cargo().args(["metadata", "--format-version=1"]).run()?)?)
    };
    let metadata = METADATA.get_or_init(ask).as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let package = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == name);
    let dir = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    Ok(dir.with_context(|| format!("Cargo knows no package {name}"))?.into())
}

/// Builds, checks and runs the chosen libraries.
pub fn run(options: &Options) -> Result<()> {
    let mut cases = Vec::new();
    for &library in &options.libraries {
        for &target in &options.matrix.targets {
            for &ir_level in &options.ir_levels {
                cases.extend(options.matrix.levels.iter().map(|&level| Case {
                    library,
                    target,
                    ir_level,
                    level,
                }));
            }
        }
    }
    run_all(&cases, |case| case.check(options).inspect(|()| println!("ok {case}"))).map(drop)
}

/// The drivers' argument that asks for a short run.
pub const QUICK: &[&str] = &["quick"];

struct Case {
    library: Library,
    target: Target,
    ir_level: Level,
    level: Level,
}

impl Case {
    fn check(&self, options: &Options) -> Result<()> {
        let program = self.library.program(self.target, self.ir_level)?;
        program.prepare()?;
        let args = if options.quick { QUICK } else { &[] };
        let (expected, expected_if_quick) = (program.expected(args)?, program.expected(QUICK)?);
        if options.warm {
            return Ok(());
        }
        for &wasm_eh in program.encodings() {
            let (build, objects) = program.compile(self.level, wasm_eh)?;
            let linked = program.link(&build, &objects, &[])?;
            check_linked(&build, &linked, args, &expected)?;
            // The benchmark measures the coverage of the others.
            let is_optimised = self.ir_level != Level::O0 && self.level != Level::O0;
            if is_optimised && !Library::C.contains(&self.library) {
                let comparison =
                    Comparison::new(&build, &linked, &program.link_reference(&build)?)?;
                println!("{self}: {comparison}");
                ensure!(comparison.is_ahead(), "llc's coverage is as good");
            }
            if self.target == Target::Aarch64 {
                for linked in link_in_other_ways(&program, &build, &objects)? {
                    check_linked(&build, &linked, QUICK, &expected_if_quick)?;
                }
            }
            build.remove()?;
        }
        Ok(())
    }
}

/// With each linker: statically, as a position-independent executable, and, if the program has a
/// library that needs no archive, against that as a shared library.
fn link_in_other_ways(
    program: &Program,
    build: &Build,
    objects: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let (driver, library) = objects.split_last().context("a program has a driver")?;
    let mut programs = Vec::new();
    // GNU ld warns of functions that Rust's library calls, if the link is static.
    if program.runtime().is_none() {
        programs.push(program.link(build, objects, &["-fuse-ld=bfd"])?);
    }
    for linker in ["-fuse-ld=lld", "-fuse-ld=bfd"] {
        programs.push(program.link(build, objects, &[linker, "-pie"])?);
        if library.is_empty() || program.runtime().is_some() {
            continue;
        }
        let shared = program.link(build, library, &[linker, "-shared", "-Wl,-z,text"])?;
        build.verify(&shared)?;
        programs.push(program.link(build, &[driver, &shared], &[linker, "-pie"])?);
    }
    Ok(programs)
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "corpus {} --target {} --ir {} --level {}",
            self.library, self.target, self.ir_level, self.level
        )
    }
}
