//! Each flag that reaches LLVM's back end apart from the IR is met, harmless or refused.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use testkit::Target::{Aarch64, Wasm32};
use testkit::{Command, Output};

use super::Folder;
use Outcome::{Refused, Silent, Warned};

#[derive(Clone, Copy)]
enum Outcome {
    Silent,
    Warned,
    Refused,
}

/// The fields of `TargetOptions` and `MCTargetOptions` that clang sets, each with flags that do so.
/// A message must name the last of them.
#[rustfmt::skip]
const FIELDS: &[(&str, &str, Outcome)] = &[
    ("ABIName", "-mabi=darwinpcs", Refused),
    ("BBAddrMap", "-fbasic-block-address-map", Refused),
    ("DisableIntegratedAS", "-fno-integrated-as", Silent),
    ("EmitCallGraphSection", "-fexperimental-call-graph-section", Refused),
    ("EmitSFrameUnwind", "-Xclang --gsframe", Refused),
    ("EmitStackSizeSection", "-fstack-size-section", Refused),
    ("EmulatedTLS", "-femulated-tls", Refused),
    ("ExceptionModel", "-fsjlj-exceptions", Refused),
    ("JMCInstrument", "-fjmc", Refused),
    ("NoZerosInBSS", "-fno-zero-initialized-in-bss", Refused),
    ("SeparateNamedSections", "-fseparate-named-sections", Refused),
    ("StackUsageOutput", "-fstack-usage", Silent),
    ("TLSSize", "-mtls-size=32", Refused),
    ("UseInitArray", "-fno-use-init-array", Refused),
    ("BBSections BBSectionsFuncListBuf", "-fbasic-block-sections=list=shared.list", Warned),
    ("Crel", "-Xclang --crel", Warned),
    ("DebugStrictDwarf", "-gstrict-dwarf", Warned),
    ("Dwarf64", "-gdwarf64", Warned),
    ("DwarfVersion", "-gdwarf-3", Warned),
    ("EnableMachineFunctionSplitter", "-fsplit-machine-functions", Warned),
    ("EnableMachineOutliner", "-mllvm -enable-machine-outliner", Warned),
    ("EnableStaticDataPartitioning", "-fpartition-static-data-sections", Warned),
    ("ForceDwarfFrameSection", "-fforce-dwarf-frame", Warned),
    ("LoopAlignment", "-falign-loops=32", Warned),
    ("UniqueSectionNames", "-fno-unique-section-names", Warned),
    // varloc does as these say.
    (
        "DataSections FunctionSections MCNoExecStack TrapUnreachable NoTrapAfterNoreturn",
        "-fdata-sections -ffunction-sections -Wa,--noexecstack -mllvm -trap-unreachable",
        Silent,
    ),
    ("CompressDebugSections SplitDwarfFile", "-gz=zlib -gsplit-dwarf=single", Silent),
    // These allow a back end to do what it need not.
    (
        "AllowFPOpFusion NoInfsFPMath NoNaNsFPMath NoSignedZerosFPMath NoTrappingFPMath VecLib",
        "-ffast-math -ffp-contract=fast -fveclib=SLEEF",
        Silent,
    ),
    (
        "BinutilsVersion DebuggerTuning EmitAddrsig EmitCallSiteInfo ThreadModel \
         UniqueBasicBlockSectionNames",
        "-fbinutils-version=2.35 -glldb -faddrsig -mthread-model posix \
         -funique-basic-block-section-names",
        Silent,
    ),
    // These are about the workings of LLVM's selectors, assembler and optimiser.
    (
        "EnableFastISel EnableGlobalISel GlobalISelAbort ImplicitMapSyms MCFatalWarnings MCNoWarn \
         MCRelaxAll MCSaveTempLabels MisExpect",
        "-fglobal-isel -Wa,-mmapsyms=implicit,--fatal-warnings,--no-warn,-L -mrelax-all -Wmisexpect",
        Silent,
    ),
];

/// The fields that can't bear on an object of ours.
const OTHER_FIELDS: [&str; 4] = [
    // For other machines and file formats. AArch64 always has descriptors for thread locals.
    "Argv0 AsSecureLogFile CommandlineArgs EABIVersion EmitCompactUnwindNonCanonical EmitDwarfUnwind \
     EnableAIXExtendedAltivecABI EnableTLSDESC FDPIC FloatABIType Hotpatch IgnoreXCOFFVisibility \
     MCIncrementalLinkerCompatible ObjectFilenameForDebug PPCGenScalarMASSEntries \
     PPCUseFullRegisterNames X86RelaxRelocations X86Sse2Avx XCOFFReadOnlyPointers XCOFFTracebackTable",
    // For assembly text.
    "AsmVerbose AssemblyLanguage IASSearchPaths InstPrinterOptions MCNoDeprecatedWarn MCNoTypeCheck \
     MCUseDwarfDirectory OutputAsmVariant PreserveAsmComments ShowMCEncoding ShowMCInst",
    // For what the reader refuses.
    "SwiftAsyncFramePointer XRayFunctionIndex",
    // No flag of clang's sets these, but for an `-mllvm` that is refused.
    "EnableCFIFixup EnableDebugEntryValues EnableIPRA GuaranteedTailCallOpt \
     HonorSignDependentRoundingFPMathOption MCOptions StackSymbolOrdering SupportsDebugEntryValues \
     SupportsDefaultOutlining ValueTrackingVariableLocations VerifyArgABICompliance",
];

/// The data members of the class that a header of LLVM's is named after.
fn fields_of(header: &str, class: &str) -> Result<Vec<String>> {
    let include = Command::new("llvm-config-22").arg("--includedir").run()?;
    let path = format!("{}/llvm/{header}/{class}.h", include.trim());
    let text = fs::read_to_string(&path).context(path)?;
    let body = text.split_once(&format!("class {class} {{")).context("no such class")?.1;
    let lines = body.lines().take_while(|line| *line != "};");
    let members = lines.filter_map(|line| line.strip_prefix("  "));
    let declarators = members
        .filter(|line| line.starts_with(char::is_alphabetic) && !line.starts_with("enum"))
        .filter_map(|line| line.split(['=', ';', '{']).next()?.split(" :").next());
    let data = declarators.filter(|it| !it.contains('('));
    Ok(data.filter_map(|it| it.split_whitespace().last()).map(String::from).collect())
}

#[test]
fn each_of_llvms_target_options_is_decided() -> Result<()> {
    let theirs = [fields_of("Target", "TargetOptions")?, fields_of("MC", "MCTargetOptions")?];
    let theirs: BTreeSet<_> = theirs.iter().flatten().map(String::as_str).collect();
    let ours = FIELDS.iter().map(|row| row.0).chain(OTHER_FIELDS);
    let ours: BTreeSet<_> = ours.flat_map(str::split_whitespace).collect();
    assert_eq!(theirs.symmetric_difference(&ours).collect::<Vec<_>>(), [&""; 0]);

    let folder = Folder::new("fields", Aarch64)?;
    folder.0.write("shared.list", "")?;
    FIELDS.iter().try_for_each(|&(_, flags, outcome)| folder.expect(flags, outcome))
}

impl Folder {
    fn expect(&self, flags: &str, outcome: Outcome) -> Result<()> {
        let object = self.0.dir().join("scale.o");
        fs::remove_file(&object).ok();
        let Output { status, stderr, .. } = self.try_cc(&format!("-g -c scale.c {flags}"))?;
        let last = flags.split_whitespace().last().unwrap_or_default();
        let says = |start| stderr.starts_with(start) && stderr.contains(last);
        let is_right = match outcome {
            Silent => status.success() && stderr.is_empty(),
            Warned => status.success() && says("warning: ") && stderr.lines().count() == 1,
            Refused => status.code() == Some(1) && says("error: scale.") && !object.exists(),
        };
        assert!(is_right, "{flags}: {status}: {stderr}");
        assert!(matches!(outcome, Refused) || self.units("scale.o")? == ["scale.c"], "{flags}");
        Ok(())
    }
}

#[test]
fn no_other_flag_is_dropped_in_silence() -> Result<()> {
    let folder = Folder::new("flags", Aarch64)?;
    for (flags, outcome) in [
        ("-flto -fno-lto", Silent),
        ("-flto -w", Silent),
        ("-Werror -fsplit-lto-unit -ffat-lto-objects -flto", Warned),
        ("-flto -fwhole-program-vtables", Refused),
        ("-flto -fvisibility=hidden -fno-sanitize-ignorelist -fsanitize=cfi", Refused),
        ("-save-temps", Silent),
        ("-O2 --varloc-optimiser=llvm -mllvm --inline-threshold -mllvm 5", Silent),
        ("-O2 -mllvm -unroll-count=2", Warned),
        ("-mllvm -enable-misched", Warned),
        ("-mllvm -aarch64-fix-cortex-a53-835769", Refused),
        ("-Werror -Wframe-larger-than=100", Refused),
    ] {
        folder.expect(flags, outcome)?;
    }
    let foreign = folder.try_cc("-c scale.c --target=x86_64-linux-gnu")?;
    assert!(foreign.stderr.contains("pass --target=wasm32-wasi"), "{}", foreign.stderr);
    assert_eq!(folder.try_cc("-c scale.c --varloc-unknown")?.status.code(), Some(2));
    Folder::new("flags", Wasm32)?.expect(
        "-mllvm -enable-emscripten-cxx-exceptions -mllvm -emscripten-cxx-exceptions-allowed=f",
        Refused,
    )
}

/// For input that is IR already, only the flags have these.
#[test]
fn the_reader_judges_the_machine_whatever_the_input() -> Result<()> {
    for (target, flag) in [(Aarch64, "-mtp=el1"), (Aarch64, "-mcmodel=large -fno-pic")] {
        let folder = Folder::new("machine", target)?;
        folder.0.write("bare.ll", "define void @f() {\n  ret void\n}\n")?;
        folder.cc("-c bare.ll -w")?;
        let Output { status, stderr, .. } = folder.try_cc(&format!("-c scale.c bare.ll {flag}"))?;
        let refuses = |file| stderr.contains(&format!("error: {file}: unsupported: "));
        assert!(!status.success() && refuses("scale.c") && refuses("bare.ll"), "{flag}: {stderr}");
    }
    Ok(())
}

#[test]
fn marked_calls_warn_or_stop_the_build_as_with_clang() -> Result<()> {
    let folder = Folder::new("marked", Aarch64)?;
    let source = |kind| {
        format!("__attribute__(({kind}(\"beware\"))) void g(void); void f(void) {{ g(); }}\n")
    };
    folder.0.write("warning.c", source("warning"))?;
    folder.0.write("error.c", source("error"))?;
    folder.0.write("hooked.c", source("warning") + super::PATCHABLE)?;
    for args in [
        "warning.c -falign-loops=32",
        "warning.c -w -Werror",
        "warning.c -Werror",
        "warning.c -Werror -Wno-attribute-warning",
        "warning.c -Wno-error=attribute-warning -Werror",
        "warning.c -Wno-everything -Werror=attribute-warning",
        "hooked.c",
        "hooked.c -Werror",
        "error.c -w",
    ] {
        let outcome = |it: Output| (it.status.code(), it.stderr.contains("beware"));
        let expected = outcome(folder.clang(&format!("-c {args}"))?);
        let fallback = if args.starts_with("warning") { "" } else { "--varloc-fallback" };
        assert_eq!(outcome(folder.try_cc(&format!("-c {args} {fallback}"))?), expected, "{args}");
    }
    let stderr = folder.try_cc("-c error.c")?.stderr;
    assert!(stderr.starts_with("error: error.c: ") && !stderr.contains("fallback"), "{stderr}");
    Ok(())
}

#[test]
fn the_files_that_a_build_expects_are_written() -> Result<()> {
    let folder = Folder::new("side-files", Aarch64)?;
    folder.cc("-O2 -c scale.c --coverage -fsave-optimization-record -ftime-trace -MD")?;
    assert!(folder.has("scale.opt.yaml"));
    for file in ["scale.gcno", "scale.json", "scale.d"] {
        assert!(!folder.read(file)?.is_empty(), "{file}");
    }
    folder.try_cc("-c scale.c -fembed-bitcode --varloc-fallback")?.success()?;
    assert!(String::from_utf8_lossy(&folder.read("scale.o")?).contains(".llvmbc"));

    folder.try_cc("-g -c scale.c -gsplit-dwarf -fstack-usage")?.success()?;
    assert!(folder.has("scale.dwo") && folder.has("scale.su"));
    folder.try_cc("-c scale.c -flto -fwhole-program-vtables --varloc-fallback")?.success()?;
    assert!(folder.read("scale.o")?.starts_with(b"BC"));
    Ok(())
}

/// Of their defaults for AArch64, all that clang takes.
#[test]
fn distributions_flags_build_a_program() -> Result<()> {
    const ALL: &str = "-g -O2 -Wformat -Werror=format-security -D_FORTIFY_SOURCE=2 \
        -fstack-protector-strong -fstack-clash-protection -mbranch-protection=standard \
        -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -Wl,-z,relro,-z,now";
    let folder = Folder::new("distributions", Aarch64)?;
    for (name, flags) in [
        ("Debian", "-ffile-prefix-map=/build=. -Wdate-time -Werror=implicit-function-declaration"),
        ("Ubuntu", "-flto=auto -ffat-lto-objects -Wl,-Bsymbolic-functions"),
        (
            "Fedora",
            "-flto=thin -ffat-lto-objects -fexceptions -grecord-gcc-switches -pipe -Wall \
             -fasynchronous-unwind-tables -Wl,--as-needed,--build-id=sha1",
        ),
        ("Arch", "-march=armv8-a -pipe -fno-plt -fexceptions -Wl,-O1,--sort-common"),
    ] {
        let output = folder.try_cc(&format!("{ALL} {flags} main.c scale.c"))?;
        let is_quiet = output.stderr.lines().all(|line| line.starts_with("warning: -flto "));
        assert!(output.status.success() && is_quiet, "{name}: {}", output.stderr);
        assert_eq!(folder.run("a.out")?, "42\n", "{name}");
        assert_eq!(folder.units("a.out")?, ["main.c", "scale.c"], "{name}");
    }
    Ok(())
}
