//! `cargo xtask intrinsics`: calls every intrinsic in clang's headers on seeded inputs, and requires
//! varloc's build to give what clang's gives.

mod callers;
mod declarations;
mod headers;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Result, ensure};

use self::declarations::Declaration;
pub use self::headers::Header;
use crate::toolkit::Entry;
use crate::{Build, Level, Llvm, STRICT, fixture, run_all};

/// How many intrinsics one program calls. Each program pays for parsing the header.
const UNIT: usize = 600;

/// What `cargo xtask intrinsics` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Only the intrinsics with one of these in their names
    pub filters: Vec<String>,
    /// The headers
    #[arg(long = "header", value_name = "HEADER", value_delimiter = ',', default_values_t = Header::ALL)]
    pub headers: Vec<Header>,
    /// Call only one intrinsic in so many
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub one_in: u16,
    /// It picks the inputs, and the constants between the least and the greatest
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// The levels of `varloc cc`
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::ALL)]
    pub levels: Vec<Level>,
    /// The optimisers above -O0
    #[arg(long = "optimiser", value_name = "OPTIMISER", value_delimiter = ',', default_values = ["varloc", "llvm"])]
    pub optimisers: Vec<String>,
}

impl Options {
    /// Every intrinsic of `header`, at every level, with both optimisers.
    pub fn all(header: Header) -> Self {
        Options {
            filters: Vec::new(),
            headers: vec![header],
            one_in: 1,
            seed: 1,
            levels: Level::ALL.into(),
            optimisers: vec!["varloc".into(), "llvm".into()],
        }
    }

    /// The flags of each of varloc's builds.
    fn builds(&self) -> impl Iterator<Item = [String; 2]> {
        self.levels.iter().flat_map(|&level| {
            let count = if level == Level::O0 { 1 } else { usize::MAX };
            let flags = move |name| [level.flag().into(), format!("--varloc-optimiser={name}")];
            self.optimisers.iter().take(count).map(flags)
        })
    }
}

/// Builds and runs the callers of the chosen intrinsics, and prints which it has left out.
pub fn run(options: &Options) -> Result<()> {
    let mut units = Vec::new();
    for &header in &options.headers {
        let mut intrinsics = callable(header)?;
        let is_chosen = |name: &str| options.filters.iter().any(|filter| name.contains(filter));
        intrinsics.retain(|it| options.filters.is_empty() || is_chosen(&it.name));
        let sample: Vec<_> = intrinsics.into_iter().step_by(options.one_in.into()).collect();
        let parts = sample.chunks(UNIT).enumerate();
        units.extend(parts.map(|(number, part)| Unit { header, number, intrinsics: part.into() }));
    }
    run_all(&units, |unit| unit.check(options))?;
    let count: usize = units.iter().map(|unit| unit.intrinsics.len()).sum();
    println!("{count} intrinsics agree with clang's in {} builds", options.builds().count());
    Ok(())
}

/// The intrinsics of a header that are not left out, by name.
fn callable(header: Header) -> Result<Vec<Declaration>> {
    let entry = Entry::new("intrinsics-header", (header.files(), header.flags()))?;
    let source = entry.file("header.c", |path| Ok(fs::write(path, callers::includes(header))?))?;
    let clang = Llvm::V22.clang(header.target()).args(header.flags()).args(["-E", "-dD"]);
    let preprocessed = entry.output_of("header.i", || Ok(clang.arg(source)))?;
    let mut all = declarations::parse(&fs::read_to_string(preprocessed)?, header.files())?;
    all.retain(|it| header.offers(&it.name));
    all.sort_by(|a, b| a.name.cmp(&b.name));
    println!("{header} has {} intrinsics", all.len());
    for (reason, parts) in header.left_out() {
        let count = all.len();
        all.retain(|it| !parts.iter().any(|part| it.name.contains(part)));
        println!("  {} are left out ({}): {reason}", count - all.len(), parts.join(" "));
    }
    Ok(all)
}

/// One program.
struct Unit {
    header: Header,
    number: usize,
    intrinsics: Vec<Declaration>,
}

impl Unit {
    fn check(&self, options: &Options) -> Result<()> {
        let name = format!("intrinsics-{}-{}-{}", self.header, options.one_in, self.number);
        let build = Build::new(&name, self.header.target())?.on_newest_processor();
        let text = callers::source(self.header, &self.intrinsics, options.seed)?;
        let (source, driver) = (build.write("callers.c", &text)?, self.driver()?);
        let flags = [self.header.flags(), &["-w", "-c"]].concat();
        let run = |object: &Path| {
            let program = build.link(&[object, &driver], &[])?;
            build.run_with(&program, &[&options.seed.to_string()])
        };

        let entry = Entry::new("intrinsics", (&text, &flags, &driver, options.seed))?;
        let expected = fs::read_to_string(entry.file("printed.txt", |path| {
            let clang = Llvm::V22.clang(build.target()).args(&flags).arg(&source);
            Ok(fs::write(path, run(&build.make(clang, &source, "peer.o")?)?)?)
        })?)?;
        ensure!(expected.lines().count() == self.intrinsics.len(), "clang's build stopped early");

        for choice in options.builds() {
            let varloc =
                build.driver("cc")?.args(&flags).args(&choice).args(["-g", "--varloc-verify"]);
            let printed = run(&build.make(varloc.arg(&source), &source, "o")?)?;
            let wrong = expected.lines().filter(|line| !printed.contains(line));
            let wrong: Vec<_> = wrong.filter_map(|line| line.split(' ').next()).collect();
            let agree = || {
                ensure!(
                    wrong.is_empty(),
                    "with {}, these differ: {}",
                    choice.join(" "),
                    wrong.join(" ")
                );
                Ok(())
            };
            build.explain(agree())?;
        }
        build.remove()
    }

    /// clang's object of the code that makes the inputs and prints the results.
    fn driver(&self) -> Result<PathBuf> {
        let [source, header] = ["intrinsics/driver.c", "intrinsics/trial.h"].map(fixture);
        let key = (self.header.target(), fs::read(&source)?, fs::read(header)?);
        let clang = Llvm::V22.clang(self.header.target()).args(STRICT).args(["-O2", "-c"]);
        Entry::new("intrinsics-driver", key)?.output_of("driver.o", || Ok(clang.arg(source)))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, last] = [0, self.intrinsics.len() - 1].map(|at| &self.intrinsics[at].name);
        write!(f, "intrinsics --header {}, from {first} to {last}", self.header)
    }
}
