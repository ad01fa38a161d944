//! What a job asks of the back end apart from its IR.
//!
//! The driver has reduced the user's flags to one spelling each, and left out those that later ones
//! cancel. Each that bears on code generation becomes an option, a warning or an error here.

use anyhow::{Context, Result, bail};
use varloc::{DwarfVersion, Level, Options, Target, WasmAbi, WasmEh};

use super::clang::Plan;
use super::job::{Job, Kind};
use crate::command::backend::unmet::{
    self, DEBUG_INFO_STAYS, NO_LTO, NOT_HARDENED, OPTIMISER_ONLY, Unmet, WASM_BASELINE,
    not_followed, refuse, warn,
};

/// Flags that change the driver's plan, each with the flag that takes it back.
const COUNTERMANDED: &[(&str, &[Unmet])] = &[
    ("-fno-lto", &[warn("-flto*", "-flto", NO_LTO)]),
    ("-gno-split-dwarf", &[warn("-split-dwarf-file", "-gsplit-dwarf", DEBUG_INFO_STAYS)]),
];

/// Flags whose value is the next word. The tables have the two with a space between.
const PAIRED: [&str; 5] =
    ["-mllvm", "-mrelocation-model", "-target-abi", "-target-cpu", "-target-feature"];

const NO_CALLS: &str = "varloc adds no calls to a function";
const NO_SIZES: &str = "varloc does not report the sizes of frames";
const PLAIN_DWARF: &str = "varloc writes plain DWARF 4 or 5";
const OWN_LAYOUT: &str = "varloc lays out code in its own way";
const NO_JUMPS: &str = "varloc has no such lowering of exceptions or `setjmp`";

const UNMET: &[Unmet] = &[
    // The program would be wrong.
    refuse("-femulated-tls", "-femulated-tls", "varloc uses the target's own thread locals"),
    refuse("-mcmodel=large", "-mcmodel=large", "varloc's code reaches 4 GiB"),
    refuse("-mtls-size=32", "-mtls-size=32", "varloc's code reaches 16 MiB of thread locals"),
    refuse("-mtls-size=48", "-mtls-size=48", "varloc's code reaches 16 MiB of thread locals"),
    refuse("-fno-use-init-array", "-fno-use-init-array", "constructors go in .init_array"),
    refuse("-no-implicit-float", "-mno-implicit-float", "varloc may use any register"),
    refuse("-target-abi aapcs-soft", "-mabi=aapcs-soft", "varloc follows AAPCS64"),
    refuse("-target-abi darwinpcs", "-mabi=darwinpcs", "varloc follows AAPCS64"),
    refuse("-mstack-alignment=*", "-mstack-alignment", "the stack is aligned to 16 bytes"),
    refuse("-fptrauth-*", "-fptrauth-*", NOT_HARDENED),
    refuse("-fsanitize=memtag*", "-fsanitize=memtag", NOT_HARDENED),
    refuse("-mllvm -wasm-enable-sjlj*", "-wasm-enable-sjlj", NO_JUMPS),
    refuse("-mllvm -enable-emscripten-*", "-enable-emscripten-*", NO_JUMPS),
    // It would be less safe.
    warn("-msign-return-address=*", "-mbranch-protection", NOT_HARDENED),
    warn("-mbranch-target-enforce", "-mbranch-protection", NOT_HARDENED),
    warn("-mguarded-control-stack", "-mbranch-protection", NOT_HARDENED),
    warn("-fzero-call-used-regs=*", "-fzero-call-used-regs", NOT_HARDENED),
    warn("-mspeculative-load-hardening", "-mspeculative-load-hardening", NOT_HARDENED),
    // Its code would differ.
    warn("-target-cpu mvp", "-mcpu=mvp", WASM_BASELINE),
    warn("-pg", "-pg", NO_CALLS),
    warn("-finstrument-functions-after-inlining", "-finstrument-functions-*", NO_CALLS),
    warn("-finstrument-function-entry-bare", "-finstrument-function-entry-bare", NO_CALLS),
    warn("-fxray-instrument", "-fxray-instrument", NO_CALLS),
    warn("-ftrap-function=*", "-ftrap-function", "a trap is one instruction"),
    warn("-fno-plt", "-fno-plt", "the linker may send calls through its table"),
    warn("-fno-jump-tables", "-fno-jump-tables", OWN_LAYOUT),
    warn("-falign-loops=*", "-falign-loops", OWN_LAYOUT),
    warn("-fbasic-block-*", "-fbasic-block-*", OWN_LAYOUT),
    warn("-fsplit-machine-functions", "-fsplit-machine-functions", OWN_LAYOUT),
    warn("-mllvm -enable-machine-outliner", "-moutline", OWN_LAYOUT),
    warn("-fno-zero-initialized-in-bss", "-fno-zero-initialized-in-bss", "zeros go in .bss"),
    // Something would be missing beside the code.
    warn("-stack-usage-file", "-fstack-usage", NO_SIZES),
    warn("-fstack-size-section", "-fstack-size-section", NO_SIZES),
    warn("-fwarn-stack-size=*", "-Wframe-larger-than", NO_SIZES),
    warn("-record-command-line", "-frecord-command-line", "varloc records no command line"),
    warn("-dwarf-version=2", "-gdwarf-2", PLAIN_DWARF),
    warn("-dwarf-version=3", "-gdwarf-3", PLAIN_DWARF),
    warn("-gstrict-dwarf", "-gstrict-dwarf", "varloc's DWARF 4 has GNU's entries for calls"),
    warn("-gdwarf64", "-gdwarf64", PLAIN_DWARF),
    warn("-gcodeview", "-gcodeview", PLAIN_DWARF),
    warn("-gembed-source", "-gembed-source", PLAIN_DWARF),
    warn("-gpubnames", "-gpubnames", PLAIN_DWARF),
    warn("-ggnu-pubnames", "-ggnu-pubnames", PLAIN_DWARF),
    warn("-debug-info-macro", "-fdebug-macro", PLAIN_DWARF),
    warn("-mllvm -generate-arange-section", "-gdwarf-aranges", PLAIN_DWARF),
    warn("-mllvm -generate-type-units", "-fdebug-types-section", PLAIN_DWARF),
    warn("--compress-debug-sections=z*", "-gz", "only the linker compresses debug info"),
];

/// Options of LLVM's that the driver adds of its own accord, and that ask nothing more of us.
const HARMLESS: [&str; 3] =
    ["-enable-machine-outliner=never", "-treat-scalable-fixed-error-as-warning", "-wasm-enable-eh"];

/// The flags with which to plan again, each with the request that it takes back.
pub fn countermands(plan: &Plan) -> Vec<(&'static str, &'static Unmet)> {
    let compilers = plan.jobs.iter().filter(|job| job.kind() != Kind::Tool);
    let flags: Vec<_> = compilers.filter(|job| !job.has("-E")).flat_map(flags).collect();
    let found = |&(countermand, table)| {
        flags.iter().find_map(|flag| Unmet::find(table, flag)).map(|unmet| (countermand, unmet))
    };
    COUNTERMANDED.iter().filter_map(found).collect()
}

fn flags(job: &Job) -> impl Iterator<Item = String> {
    let mut words = job.arguments().iter().map(|word| word.to_string_lossy());
    std::iter::from_fn(move || {
        let word = words.next()?;
        Some(match PAIRED.contains(&&*word) {
            // LLVM's own options start with one dash or two.
            true => format!("{word} {}", words.next()?).replacen(" --", " -", 1),
            false => word.into(),
        })
    })
}

/// How to compile a job's IR, and what will differ from clang's result.
pub struct Request {
    pub options: Options,
    pub warnings: Vec<String>,
}

impl Request {
    /// Fails if varloc cannot do the job, whatever its IR may be.
    pub fn of(job: &Job) -> Result<Self> {
        let triple = job.value("-triple").unwrap_or_default().to_string_lossy();
        let target = varloc::target_of(&triple).with_context(|| {
            format!(
                "varloc does not compile for {triple}: \
                 pass --target=wasm32-wasi or --target=aarch64-linux-gnu"
            )
        })?;
        if job.kind() == Kind::Assembly {
            bail!(
                "varloc writes no assembly text, which -S, -save-temps and -fno-integrated-as need: \
                 use -c and `llvm-objdump -d`, or -S -emit-llvm"
            );
        }
        let mut request = Request { options: Options::default(), warnings: Vec::new() };
        request.options.target = Some(target);
        // clang's defaults, which are not ours. Objects of the two encodings can't share a program.
        request.options.level = Level::Fast;
        request.options.wasm_eh = WasmEh::Legacy;
        flags(job).try_for_each(|flag| request.follow(&flag))?;
        Ok(request)
    }

    fn follow(&mut self, flag: &str) -> Result<()> {
        let options = &mut self.options;
        match flag {
            "-O0" => options.level = Level::Fast,
            "-Og" => options.level = Level::Debuggable,
            "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "-Oz" | "-Ofast" => {
                options.level = Level::Optimised;
            }
            "-dwarf-version=5" => options.dwarf_version = DwarfVersion::V5,
            "-ffunction-sections" => options.function_sections = true,
            "-fdata-sections" => options.data_sections = true,
            "-target-abi experimental-mv" => options.wasm_abi = WasmAbi::Multivalue,
            "-mllvm -wasm-use-legacy-eh=false" | "-mllvm -wasm-use-legacy-eh=0" => {
                options.wasm_eh = WasmEh::Exnref;
            }
            "-mllvm -wasm-use-legacy-eh=true"
            | "-mllvm -wasm-use-legacy-eh=1"
            | "-mllvm -wasm-use-legacy-eh" => options.wasm_eh = WasmEh::Legacy,
            "-msign-return-address=none" | "-fzero-call-used-regs=skip" => {}
            "-mrelocation-model pic" if options.target == Some(Target::Wasm32) => {
                self.warnings
                    .push(not_followed("-fPIC", "varloc's WebAssembly links only statically"));
            }
            _ => return self.object_to(flag),
        }
        Ok(())
    }

    fn object_to(&mut self, flag: &str) -> Result<()> {
        let unmet = match flag.strip_prefix("-target-feature ") {
            Some(feature) => unmet::of_feature(feature),
            None => Unmet::find(UNMET, flag),
        };
        match (unmet, flag.strip_prefix("-mllvm ")) {
            (Some(unmet), _) if unmet.is_essential => bail!(unmet.message(unmet.flag)),
            (Some(unmet), _) => self.warnings.push(unmet.message(unmet.flag)),
            (None, Some(option)) if !HARMLESS.contains(&option) => {
                self.warnings.push(format!("{flag} does not reach varloc: {OPTIMISER_ONLY}"));
            }
            _ => {}
        }
        Ok(())
    }
}
