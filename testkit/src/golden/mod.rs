//! `cargo xtask golden`: keeps each fixture's expected output beside it.
//!
//! The comments that open a `.ll` or `.mir` file under `fixtures/` say what to run:
//!
//! ```text
//! ; mir: --run-pass reg-stackify      NAME.expected.mir
//! ; dwarf: -O2                        NAME.expected.dwarf
//! ; dwarf(fast): -O0                  NAME.fast.expected.dwarf
//! ; error: --target aarch64           NAME.expected.error
//! ```

mod directive;
mod listing;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

use self::directive::{Directive, Kind};
use crate::jobs::{ensure_same_text, run_all};
use crate::toolkit::files_under;
use crate::{Build, Command, Target, fixture, project};

/// What `cargo xtask golden` is asked to do.
#[derive(clap::Args, Debug, Default)]
pub struct Options {
    /// Only compare; change no file
    #[arg(long)]
    pub check: bool,
    /// Only the fixtures whose path contains one of these
    pub filters: Vec<String>,
}

/// Rewrites or checks the expected files.
pub fn run(options: &Options) -> Result<()> {
    let files = files_under(&fixture(""))?;
    let (expected, inputs): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| short(file).contains(".expected."));
    let mut cases = find_cases(&inputs)?;
    let mut claimed = BTreeSet::new();
    for case in &cases {
        ensure!(
            claimed.insert(case.expected()),
            "two directives write {case}: label one, as in `; mir(LABEL):`"
        );
    }

    let selected = |file: &Path| {
        options.filters.is_empty() || options.filters.iter().any(|f| short(file).contains(f))
    };
    let stale: Vec<_> =
        expected.iter().filter(|file| selected(file) && !claimed.contains(*file)).collect();
    cases.retain(|case| selected(&case.input) || selected(&case.expected()));
    let outcome = run_all(&cases, |case| if options.check { case.check() } else { case.update() });
    let stale: Vec<_> = stale.into_iter().map(|file| short(file)).collect();
    ensure!(
        stale.is_empty(),
        "no directive asks for these files; delete them: {}",
        stale.join(", ")
    );
    println!("{} expected files are up to date", outcome?.len());
    Ok(())
}

fn find_cases(files: &[PathBuf]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for input in
        files.iter().filter(|file| file.extension().is_some_and(|end| end == "ll" || end == "mir"))
    {
        let directives = directive::parse(&String::from_utf8_lossy(&fs::read(input)?));
        cases.extend(
            directives.into_iter().map(|directive| Case { input: input.clone(), directive }),
        );
    }
    Ok(cases)
}

/// A path as it reads from the workspace's root.
fn short(path: &Path) -> String {
    path.strip_prefix(project::root()).unwrap_or(path).display().to_string()
}

/// One directive of one fixture.
struct Case {
    input: PathBuf,
    directive: Directive,
}

impl Case {
    fn expected(&self) -> PathBuf {
        self.input.with_extension(self.directive.extension())
    }

    fn check(&self) -> Result<()> {
        let actual = self.output()?;
        let expected = fs::read_to_string(self.expected()).map_err(Into::into);
        (expected.and_then(|expected| ensure_same_text(&expected, &actual)))
            .context("run `cargo xtask golden`, and read the diff")
    }

    fn update(&self) -> Result<()> {
        let actual = self.output()?;
        if fs::read_to_string(self.expected()).ok().as_ref() != Some(&actual) {
            fs::write(self.expected(), actual)?;
            println!("wrote {self}");
        }
        Ok(())
    }

    fn output(&self) -> Result<String> {
        // The fixture names its own target, and no step here depends on the build's.
        let build = Build::new(&self.to_string().replace('/', "-"), Target::Wasm32)?;
        let output = build.dir().join("output");
        // A relative input keeps this checkout's path out of error messages.
        let compile = Command::varloc("compile")?
            .dir(self.input.parent().context("a fixture is in a folder")?)
            .arg(self.input.file_name().unwrap_or_default())
            .arg("-o")
            .arg(&output)
            .arg("--verify")
            .args(self.directive.args.iter().filter(|arg| *arg != "--verify"));
        let text = match self.directive.kind {
            Kind::Mir => {
                build.step(&compile.args(["--emit", "mir"]))?;
                fs::read_to_string(&output)?
            }
            Kind::Dwarf => {
                build.step(&compile)?;
                build.verify(&output)?;
                listing::listing(&build, &output)?
            }
            Kind::Error => {
                let result = build.try_step(&compile)?;
                let (status, stderr) = (result.status, result.stderr);
                ensure!(
                    status.code() == Some(1),
                    "`{compile}` should exit with 1, but had {status}\n{stderr}"
                );
                ensure!(!output.exists(), "`{compile}` failed, but left an output file");
                stderr
            }
        };
        build.remove()?;
        Ok(text)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&short(&self.expected()))
    }
}
