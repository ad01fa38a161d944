//! What a job asks of the back end apart from its IR.
//!
//! The driver has reduced the user's flags to one spelling each, and left out those that later ones
//! cancel. Nearly all act on the front end or the optimiser, and so through the IR. The rest fill
//! LLVM's `TargetOptions` and `MCTargetOptions`, and a test goes through the fields of those.

use std::ffi::OsString;

use anyhow::{Context, Result};
use varloc::{Compression, DwarfVersion, Emit, Level, NameIndex, WasmAbi, WasmEh};

use super::job::{Job, Kind};
use super::severity::Severity;
use super::{front_end, machine};
use crate::command::assembler;
use crate::command::backend::llvm;
use crate::command::backend::request::Verdict::{Met, Refuse, Warn};
use crate::command::backend::request::{
    INIT_ARRAY, NATIVE_TLS, NO_BASE_REGISTER, NO_SIZES, OWN_LAYOUT, PLAIN_DWARF, Request, Table,
    is_among, verdict,
};

/// Flags whose value is the next word. [`flags`] joins the two with `=`.
const PAIRED: [&str; 4] = ["-exception-model", "-mllvm", "-mrelocation-model", "-target-abi"];

#[rustfmt::skip]
const FLAGS: &Table = &[
    // The ABI, or the program's behaviour.
    (&["-target-abi=aapcs", "-target-abi=mvp"], Met),
    (&["-target-abi"], Refuse("varloc follows the target's usual calling convention")),
    (&["-exception-model=dwarf", "-exception-model=wasm", "-exception-model=none"], Met),
    (&["-exception-model"], Refuse("varloc follows the target's usual way of unwinding")),
    (&["-mrelocation-model=ropi*", "-mrelocation-model=rwpi"], Refuse(NO_BASE_REGISTER)),
    (&["-femulated-tls"], Refuse(NATIVE_TLS)),
    (&["-mtls-size=32", "-mtls-size=48"], Refuse("varloc's code reaches 16 MiB of thread locals")),
    (&["-fno-use-init-array"], Refuse(INIT_ARRAY)),
    (&["-fno-zero-initialized-in-bss"], Refuse("variables that start as zeros go in .bss")),
    (&["-fseparate-named-sections"], Refuse("symbols that name one section share it")),
    (&["-fjmc"], Refuse("varloc adds no calls for the debugger")),
    // Files and sections that other tools read.
    (&["-stack-usage-file"], Met),
    (&["-fstack-size-section"], Refuse(NO_SIZES)),
    (&["-fembed-bitcode=off"], Met),
    (
        &[
            "-fbasic-block-address-map", "-fbasic-block-sections=labels", "-fembed-bitcode",
            "-fexperimental-call-graph-section", "--gsframe",
        ],
        Refuse("varloc writes no such section"),
    ),
    // Newer drivers name the file. Older ones would put it beside the IR.
    (&["-ftime-trace=*"], Met),
    (&["-ftime-trace"], Refuse("this clang would not write it beside the object")),
    // Layout.
    (&["-fbasic-block-sections=none"], Met),
    (
        &[
            "-falign-loops", "-fbasic-block-sections", "-fno-unique-section-names",
            "-fpartition-static-data-sections", "-fsplit-machine-functions",
        ],
        Warn(OWN_LAYOUT),
    ),
    (&["--crel"], Warn("relocations have their usual form")),
    // The form of the debug info.
    (&["-fsplit-dwarf-inlining"], Warn("inlined calls are described only in the split unit")),
    (&["-fforce-dwarf-frame"], Warn("the rules for unwinding are in .eh_frame")),
    (&["-gstrict-dwarf"], Warn("varloc's DWARF 4 has GNU's entries for calls")),
    (&["-dwarf-version=2", "-dwarf-version=3", "-gembed-source"], Warn(PLAIN_DWARF)),
];

/// The driver's flags for those of a job's that a user would not know.
const SPELLINGS: &[(&str, &str)] = &[
    ("-dwarf-version=", "-gdwarf-"),
    ("-exception-model=seh", "-fseh-exceptions"),
    ("-exception-model=sjlj", "-fsjlj-exceptions"),
    ("-target-abi=", "-mabi="),
];

/// Flags that work only if the object is bitcode.
const NEED_LTO: [&str; 2] = ["-fthin-link-bitcode", "-fwhole-program-vtables"];

/// Whether clang would leave this job's code to the linker.
pub fn has_lto(job: &Job) -> bool {
    job.kind() != Kind::Tool && !job.has("-E") && flags(job).any(|it| is_among(&["-flto"], &it))
}

/// A flag of the job's for which `-flto` is more than an optimisation.
pub fn needing_lto(job: &Job) -> Option<String> {
    flags(job).find_map(|flag| match flag.strip_prefix("-fsanitize=") {
        Some(checks) => checks.contains("cfi-").then(|| "-fsanitize=cfi".into()),
        None => is_among(&NEED_LTO, &flag).then_some(flag),
    })
}

fn flags(job: &Job) -> impl Iterator<Item = String> {
    let mut words = job.arguments().iter().map(|word| word.to_string_lossy());
    std::iter::from_fn(move || {
        let word = words.next()?;
        Some(match PAIRED.contains(&&*word) {
            true => format!("{word}={}", words.next()?),
            false => word.into(),
        })
    })
}

/// Fails if varloc cannot do the job, whatever its IR may be.
pub fn request(job: &Job) -> Result<Request> {
    let triple = job.value("-triple").unwrap_or_default().to_string_lossy();
    let target = varloc::target_of(&triple).with_context(|| {
        format!(
            "varloc does not compile for {triple}: \
             pass --target=wasm32-wasi or --target=aarch64-linux-gnu"
        )
    })?;
    let mut request = Request::default();
    request.options.target = Some(target);
    request.options.assembler = Some(assembler::named(job.program(), assembler_flags(job)));
    if job.kind() == Kind::Assembly {
        request.options.emit = Emit::Assembly;
    }
    // clang's defaults, which are not ours. Objects of the two encodings can't share a program.
    request.options.level = Level::Fast;
    request.options.wasm_eh = WasmEh::Legacy;
    request.options.machine = machine::of(job);
    request.options.library_paths = front_end::library_paths(job);
    request.options.is_unoptimised = !job.reads_ir();
    request.options.split_dwarf =
        job.value("-split-dwarf-file").map(|it| it.to_string_lossy().into());
    // Assembly text has both parts, and the assembler separates them.
    request.dwo = job.path("-split-dwarf-output").filter(|_| job.kind() == Kind::Object);
    request.options.stack_usage = job.has("-stack-usage-file");
    flags(job).try_for_each(|flag| follow(&mut request, job, &flag))?;
    if job.reads_ir() {
        machine::check(job, &request.options)?;
    }
    Ok(request)
}

/// Those of the job's flags that the assembler takes too.
pub fn assembler_flags(job: &Job) -> Vec<OsString> {
    const WITH_VALUES: [&str; 3] = ["-I", "-target-cpu", "-target-feature"];
    const ALONE: [&str; 2] = ["-massembler-fatal-warnings", "-massembler-no-warn"];
    let words = job.arguments();
    let paired = words.windows(2).filter(|pair| WITH_VALUES.iter().any(|flag| pair[0] == *flag));
    let alone = words.iter().filter(|word| ALONE.iter().any(|flag| word == flag));
    paired.flatten().chain(alone).cloned().collect()
}

/// varloc's level for a flag that sets clang's.
pub fn level(flag: &str) -> Option<Level> {
    match flag {
        "-O0" => Some(Level::Fast),
        "-Og" => Some(Level::Debuggable),
        "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "-Oz" | "-Ofast" => Some(Level::Optimised),
        _ => None,
    }
}

fn follow(request: &mut Request, job: &Job, flag: &str) -> Result<()> {
    let options = &mut request.options;
    match flag {
        _ if let Some(level) = level(flag) => options.level = level,
        "-dwarf-version=5" => options.dwarf_version = DwarfVersion::V5,
        "-gpubnames" => options.name_index = Some(NameIndex::Standard),
        "-ggnu-pubnames" => options.name_index = Some(NameIndex::Gnu),
        "--compress-debug-sections=zlib" => options.compression = Some(Compression::Zlib),
        "--compress-debug-sections=zstd" => options.compression = Some(Compression::Zstd),
        "-ffunction-sections" => options.function_sections = true,
        "-fdata-sections" => options.data_sections = true,
        "-target-abi=experimental-mv" => options.wasm_abi = WasmAbi::Multivalue,
        _ if let Some(word) = flag.strip_prefix("-mllvm=") => {
            llvm::follow(request, "-mllvm ", word)?
        }
        // The IR has the size, and draws a warning. Only the flags say that it should stop a build.
        _ if let Some(size) = flag.strip_prefix("-fwarn-stack-size=")
            && Severity::of("frame-larger-than", job) == Severity::Error =>
        {
            let name = format!("-Wframe-larger-than={size} as an error");
            request.settle(&name, Refuse(NO_SIZES))?;
        }
        _ if let Some(verdict) = verdict(FLAGS, flag) => {
            request.settle(&spelling(flag), verdict)?
        }
        _ => {}
    }
    Ok(())
}

fn spelling(flag: &str) -> String {
    let respelt =
        |&(start, known): &(&str, &str)| Some([known, flag.strip_prefix(start)?].concat());
    SPELLINGS.iter().find_map(respelt).unwrap_or_else(|| flag.into())
}
