//! What rustc's arguments ask of the back end apart from the crate's IR.

use anyhow::{Result, bail};
use varloc::{Compression, DwarfVersion, Level, Machine};

use super::front_end;
use super::invocation::Invocation;
use crate::command::assembler;
use crate::command::backend::llvm;
use crate::command::backend::request::Verdict::{Met, Refuse, Warn};
use crate::command::backend::request::{
    DEBUG_INFO_STAYS, INIT_ARRAY, NATIVE_TLS, NO_BASE_REGISTER, NO_LTO, NO_SIZES, OWN_LAYOUT,
    PLAIN_DWARF, Request, Table, verdict,
};

/// Every `-C` option. One that isn't here is refused.
#[rustfmt::skip]
const CODEGEN: &Table = &[
    (&["relocation-model=ropi*", "relocation-model=rwpi"], Refuse(NO_BASE_REGISTER)),
    (&["dwarf-version=2", "dwarf-version=3"], Warn(PLAIN_DWARF)),
    (&["split-debuginfo=unpacked"], Warn(DEBUG_INFO_STAYS)),
    (&["lto=off", "lto=no", "lto=n", "lto=false"], Met),
    (&["lto"], Warn(NO_LTO)),
    // `request` reads these.
    (&["dwarf-version", "linker-plugin-lto", "llvm-args", "opt-level", "split-debuginfo"], Met),
    // These act through the IR.
    (&[
        "code-model", "collapse-macro-debuginfo", "debug-assertions", "debuginfo",
        "force-frame-pointers", "force-unwind-tables", "instrument-coverage", "jump-tables",
        "link-dead-code", "metadata", "no-prepopulate-passes", "no-redzone", "no-vectorize-loops",
        "no-vectorize-slp", "overflow-checks", "panic", "passes", "profile-generate", "profile-use",
        "relocation-model", "symbol-mangling-version", "target-cpu", "target-feature",
    ], Met),
    // These are for the link.
    (&[
        "default-linker-libraries", "link-arg", "link-args", "link-self-contained", "linker",
        "linker-features", "linker-flavor", "prefer-dynamic", "relro-level", "rpath", "strip",
    ], Met),
    // These are about rustc's own work.
    (&[
        "codegen-units", "embed-bitcode", "extra-filename", "help", "incremental", "remark",
        "save-temps", "unsafe-allow-abi-mismatch",
    ], Met),
    // These do nothing on our targets.
    (&[
        "ar", "control-flow-guard", "dlltool", "inline-threshold", "no-stack-check", "soft-float",
    ], Met),
];

/// The `-Z` options that bypass the IR.
#[rustfmt::skip]
const UNSTABLE: &Table = &[
    (&["emit-stack-sizes"], Refuse(NO_SIZES)),
    (&["tls-model=emulated"], Refuse(NATIVE_TLS)),
    (&["use-ctors-section"], Refuse(INIT_ARRAY)),
    (&["function-sections", "no-unique-section-names"], Warn(OWN_LAYOUT)),
];

const UNKNOWN: &str = "varloc does not know what it asks of a back end";

/// Fails if varloc cannot compile the crate, whatever its IR may be.
pub fn request(invocation: &Invocation) -> Result<Request> {
    let mut request = Request::default();
    let options = &mut request.options;
    options.target = Some(invocation.target()?);
    let is_optimised =
        invocation.has("-O") || invocation.codegen("opt-level").is_some_and(|level| level != "0");
    options.level = if is_optimised { Level::Optimised } else { Level::Fast };
    if invocation.codegen("dwarf-version") == Some("5") {
        options.dwarf_version = DwarfVersion::V5;
    }
    options.library_paths = front_end::library_paths();
    options.is_unoptimised = true;
    options.machine = machine(invocation);
    options.assembler = Some(assembler::found());
    // rustc has the linker drop whatever is not used.
    (options.function_sections, options.data_sections) = (true, true);

    if let Some(kind) = ["asm", "obj"].into_iter().find(|kind| invocation.lists("--emit", kind)) {
        bail!("--emit={kind} is unsupported: that file would have LLVM's code, not varloc's");
    }
    // The debug info of an rlib reaches the program either way, and its code is never final.
    if invocation.links() && invocation.codegen("split-debuginfo") == Some("packed") {
        request.settle("-C split-debuginfo=packed", Refuse("varloc writes no .dwp file"))?;
    }
    let is_final = invocation.links() || invocation.makes("staticlib");
    let is_on = |value| !["off", "no", "n", "false"].contains(&value);
    if is_final && invocation.codegen("linker-plugin-lto").is_some_and(is_on) {
        request.settle("-C linker-plugin-lto", Warn(NO_LTO))?;
    }
    for word in invocation.each_codegen("llvm-args").flat_map(str::split_whitespace) {
        llvm::follow(&mut request, "-C llvm-args=", word)?;
    }
    for setting in invocation.last_settings(&["--codegen", "-C"]) {
        let verdict = verdict(CODEGEN, &setting).unwrap_or(Refuse(UNKNOWN));
        request.settle(&format!("-C {setting}"), verdict)?;
    }
    for setting in invocation.last_settings(&["-Z"]) {
        match &*setting {
            "debuginfo-compression=zlib" => request.options.compression = Some(Compression::Zlib),
            "debuginfo-compression=zstd" => request.options.compression = Some(Compression::Zstd),
            _ => {}
        }
        request.settle(&format!("-Z {setting}"), verdict(UNSTABLE, &setting).unwrap_or(Met))?;
    }
    Ok(request)
}

/// For a crate that defines no function, whose IR says none of this.
fn machine(invocation: &Invocation) -> Machine {
    let triple = invocation.triple();
    let cpu = invocation.codegen("target-cpu").or(triple.starts_with("wasm32v1").then_some("mvp"));
    let threads = triple.ends_with("-threads").then_some("+atomics");
    let features: Vec<_> =
        threads.into_iter().chain(invocation.each_codegen("target-feature")).collect();
    let cpu = cpu.unwrap_or_default().into();
    Machine { cpu, features: features.join(","), ..Machine::default() }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn each_of_rustcs_codegen_options_is_decided() {
        let help = Command::new("rustc").args(["-C", "help"]).output().unwrap().stdout;
        let help = String::from_utf8(help).unwrap();
        let rows = help.lines().filter_map(|line| line.trim_start().strip_prefix("-C "));
        let names: Vec<_> = rows.filter_map(|row| Some(row.split_once('=')?.0.trim())).collect();
        assert!(names.contains(&"opt-level"), "{help}");
        let undecided = names.into_iter().filter(|name| verdict(CODEGEN, name).is_none());
        assert_eq!(undecided.collect::<Vec<_>>(), [""; 0]);
    }
}
