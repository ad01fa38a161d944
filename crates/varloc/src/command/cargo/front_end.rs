//! How far rustc takes a crate before varloc takes over.

use std::path::PathBuf;
use std::{env, fs};

use varloc::Level;

use super::invocation::Invocation;
use crate::command::backend::request::is_among;
use crate::command::backend::{Optimiser, Settings};

/// Makes rustc leave each codegen unit whole, and apart from the others.
const PLAIN_UNITS: [&str; 3] = ["-Clto=off", "-Cembed-bitcode=no", "-Csplit-debuginfo=off"];

/// Makes rustc write each unit's bitcode beside its object.
pub const BITCODE_FILES: &str = "--emit=llvm-bc";

const ONE_UNIT: &str = "-Ccodegen-units=1";
/// What rustc has by default in an incremental build, unless it is asked for bitcode.
const MANY_UNITS: &str = "-Ccodegen-units=256";

/// For a processor with SVE, LLVM's optimiser would make those of plain loops.
const NO_SCALABLE_VECTORS: &str =
    "-Cllvm-args=-scalable-vectorization=off -disable-loop-idiom-vectorize-all";

/// The `-C` and `-Z` options that ask for one of LLVM's passes, other than to optimise.
const INSTRUMENTING: &[&str] =
    &["instrument-coverage", "llvm-plugins", "passes", "profile-*", "sanitizer"];

/// Where the debug info of the prebuilt standard library, and of the crates in it, says they were.
const STANDARD_LIBRARY: [&str; 2] = ["/rustc", "/rust/deps"];

/// Tells the wrapper the folders of [`library_paths`] that depend on the machine.
pub const LIBRARIES: &str = "VARLOC_CARGO_LIBRARIES";

/// What to add to rustc's arguments, for a crate whose flags give this `level`.
pub fn flags(invocation: &Invocation, level: Level, settings: &Settings) -> Vec<&'static str> {
    let mut flags = PLAIN_UNITS.to_vec();
    flags.extend(units(invocation, settings.level(level)));
    // With this LTO, rustc's objects are only bitcode. A fallback needs them to be code.
    let objects =
        if settings.falls_back { "-Clinker-plugin-lto=no" } else { "-Clinker-plugin-lto" };
    flags.push(objects);
    flags
        .extend((settings.falls_back || may_have_no_builtins(invocation)).then_some(BITCODE_FILES));
    if settings.optimiser == Optimiser::Llvm {
        flags.extend(invocation.triple().starts_with("aarch64").then_some(NO_SCALABLE_VECTORS));
        return flags;
    }
    let options = invocation.last_settings(&["--codegen", "-C", "-Z"]);
    // At level 0, LLVM's passes only lower and instrument.
    let needs_passes = settings.level(level) == Level::Fast
        || options.iter().any(|option| is_among(INSTRUMENTING, option));
    flags.extend((!needs_passes).then_some("-Cno-prepopulate-passes"));
    // Above that level rustc optimises MIR too, and gives two variables one place. Only the level
    // turns that off on a stable toolchain.
    if level != Level::Fast && (needs_passes || describes_variables(invocation)) {
        flags.push("-Copt-level=0");
        let is_decided = invocation.codegen("debug-assertions").is_some();
        flags.extend((!is_decided).then_some("-Cdebug-assertions=off"));
    }
    flags
}

/// The flag for the number of codegen units at varloc's `level`, unless the user's own is to count.
///
/// varloc's threads share the functions of one unit, and its inliner sees only one unit. So several
/// units pay only where the next build can reuse some.
fn units(invocation: &Invocation, level: Level) -> Option<&'static str> {
    let wants_one_file = ["llvm-bc", "llvm-ir"].iter().any(|it| invocation.lists("--emit", it));
    if invocation.codegen("incremental").is_none() || wants_one_file {
        return Some(ONE_UNIT);
    }
    let default = if level == Level::Fast { MANY_UNITS } else { ONE_UNIT };
    invocation.codegen("codegen-units").is_none().then_some(default)
}

/// rustc keeps a `#![no_builtins]` crate out of LTO, and so makes its objects code in any case.
fn may_have_no_builtins(invocation: &Invocation) -> bool {
    let mut roots = invocation.sources().filter(|path| path.is_file());
    roots.any(|root| fs::read_to_string(root).is_ok_and(|text| text.contains("no_builtins")))
}

/// Whether rustc runs at level 0 for varloc's optimiser. Other crates then call this one's instances of
/// generic and inline functions, and have none of their own.
pub fn shares_instances(invocation: &Invocation, level: Level) -> bool {
    level == Level::Fast || describes_variables(invocation)
}

fn describes_variables(invocation: &Invocation) -> bool {
    invocation.has("-g") || matches!(invocation.codegen("debuginfo"), Some("2" | "full"))
}

/// The folders of the standard library, and of the crates that cargo downloads.
pub fn library_paths() -> Vec<PathBuf> {
    let local = env::var_os(LIBRARIES);
    let local = local.iter().flat_map(env::split_paths);
    STANDARD_LIBRARY.iter().map(PathBuf::from).chain(local).collect()
}
