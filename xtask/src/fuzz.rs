//! `cargo xtask fuzz`: seeds the targets in `fuzz/` from the fixtures, and runs them with cargo-fuzz.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use testkit::project::{cargo, target_dir};
use testkit::{Build, Llvm, Target, files_under, fixture};

/// The largest input. A fuzzer learns less from each second that it spends on larger ones.
const MAX_BYTES: u64 = 24 << 10;

/// More memory or time than this for one input is a find.
const LIMITS: [&str; 2] = ["-rss_limit_mb=2048", "-timeout=10"];

/// The arguments of `cargo xtask fuzz`.
#[derive(clap::Args)]
pub struct Options {
    /// What to fuzz [default: all, one after another]
    readers: Vec<Reader>,
    /// How long to run each
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// More arguments for libFuzzer, such as -fork=2
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Reader {
    Bitcode,
    Ir,
    Mir,
    Report,
}

/// Runs each target until its time is up, and fails at the first find.
pub fn run(options: &Options) -> Result<()> {
    let version = cargo().args(["fuzz", "--version"]).run();
    version.context("cargo-fuzz is missing: run `cargo install --locked cargo-fuzz`")?;
    let all = Reader::value_variants();
    for &reader in if options.readers.is_empty() { all } else { &options.readers } {
        let name = reader.to_possible_value().context("each has a name")?.get_name().to_owned();
        let folder = target_dir().join("fuzz");
        let (corpus, finds) = (folder.join("corpus").join(&name), folder.join("finds").join(&name));
        [&corpus, &finds].into_iter().try_for_each(fs::create_dir_all)?;
        for (number, seed) in seeds(reader)?.iter().enumerate() {
            if fs::metadata(seed)?.len() <= MAX_BYTES {
                fs::copy(seed, corpus.join(format!("seed-{number}")))?;
            }
        }
        // No code of ours is unsafe, and without a sanitiser stable Rust will do.
        let fuzz = cargo().args(["fuzz", "run", "--sanitizer", "none", "--features", "libfuzzer"]);
        let fuzz = fuzz.args(["--codegen-units", "16", "--target-dir"]).arg(&folder);
        let fuzz = fuzz.env("CARGO_PROFILE_RELEASE_LTO", "false");
        let settings = [
            format!("-max_total_time={}", options.seconds),
            format!("-max_len={MAX_BYTES}"),
            format!("-artifact_prefix={}/", finds.display()),
        ];
        let fuzz = fuzz.arg(&name).arg(&corpus).arg("--").args(LIMITS).args(settings);
        // Threads would make the coverage of one input differ from run to run.
        (fuzz.args(&options.arguments).env("RAYON_NUM_THREADS", "1").run_aloud())
            .with_context(|| format!("any input that failed is in {}", finds.display()))?;
    }
    Ok(())
}

/// The fixtures that `reader` reads, and what compilers make of the small C and C++ ones.
fn seeds(reader: Reader) -> Result<Vec<PathBuf>> {
    let fixtures = files_under(&fixture(""))?;
    let has_extension =
        |file: &Path, all: &[&str]| all.iter().any(|&it| file.extension() == Some(it.as_ref()));
    let own: &[_] = match reader {
        Reader::Ir => &["ll"],
        Reader::Mir => &["mir"],
        Reader::Bitcode | Reader::Report => &[],
    };
    let mut seeds: Vec<_> = fixtures.iter().filter(|it| has_extension(it, own)).cloned().collect();

    let is_small =
        |file: &&PathBuf| ["cases", "explain"].iter().any(|it| file.starts_with(fixture(it)));
    for target in Target::ALL {
        let build = Build::new("fuzz-seeds", target)?;
        if reader == Reader::Bitcode && target == Target::Aarch64 {
            for text in fixtures.iter().filter(|it| has_extension(it, &["ll"])) {
                // Some are wrong on purpose.
                seeds.extend(build.make(Llvm::V22.tool("llvm-as").arg(text), text, "bc"));
            }
        }
        let sources =
            fixtures.iter().filter(is_small).filter(|it| has_extension(it, &["c", "cpp"]));
        for source in sources {
            // Some are for one target only.
            let Ok(ir) = build.clang(source, &["-O2"]) else { continue };
            match reader {
                Reader::Bitcode => {
                    for llvm in [Llvm::V14, Llvm::V22] {
                        let clang = llvm.clang_to_bitcode(target).arg("-O2").arg(source);
                        seeds.extend(build.make(clang, source, "bc"));
                    }
                }
                Reader::Ir => seeds.push(ir),
                Reader::Mir => seeds.extend(build.varloc(&ir, &["--emit", "mir"])),
                Reader::Report => {
                    let other_forms = ["-O2", "-dwarf-version=5", "-function-sections"];
                    seeds.extend(
                        build.varloc(&ir, &[]).into_iter().chain(build.llc(&ir, &other_forms)),
                    );
                }
            }
        }
    }
    Ok(seeds)
}
