//! `cargo xtask projects`: other people's projects, built by their own build systems and judged by
//! their own tests.
//!
//! The peer is clang or rustc. It configures each project once, and builds it only if a test fails.

mod cargo;
mod catalogue;
mod lua;
mod native;
mod site;
mod threads;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;
use std::{fmt, fs};

use anyhow::{Result, ensure};
use clap::ValueEnum;

pub use self::catalogue::Project;
use self::site::Site;
use crate::differential::source::Compiler;
use crate::jobs::{ensure_same_text, run_all};
use crate::toolkit::Entry;
use crate::{Command, Level, Target};

/// What `cargo xtask projects` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The projects
    #[arg(default_values_t = Project::value_variants().to_vec())]
    pub projects: Vec<Project>,
    /// The targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_values_t = Target::ALL)]
    pub targets: Vec<Target>,
    /// The levels
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::OPTIMISED)]
    pub levels: Vec<Level>,
}

/// The steps from a project's sources to the results of its tests.
trait BuildSystem {
    /// Gives what it has found out about the compiler, one answer to a line.
    fn configure(&self, _: &Site) -> Result<String> {
        Ok(String::new())
    }

    /// Builds the project and its tests, and gives the linked files.
    fn build(&self, site: &Site) -> Result<Vec<PathBuf>>;

    fn test(&self, site: &Site, linked: &[PathBuf]) -> Result<Outcomes>;
}

/// Whether each test has passed, by its name.
type Outcomes = BTreeMap<String, bool>;

/// Builds and tests the chosen projects.
pub fn run(options: &Options) -> Result<()> {
    let mut cases = Vec::new();
    for &project in &options.projects {
        for &target in project.targets().iter().filter(|it| options.targets.contains(it)) {
            cases.extend(options.levels.iter().map(|&level| Case { project, target, level }));
        }
    }
    run_all(&cases, Case::check).map(drop)
}

struct Case {
    project: Project,
    target: Target,
    level: Level,
}

impl Case {
    fn check(&self) -> Result<()> {
        let (start, system) = (Instant::now(), self.project.build_system());
        let site = self.site(Compiler::Varloc(self.level))?;
        let answers = system.configure(&site)?;
        if !answers.is_empty() {
            let expected = self.of_peer("answers", |site| system.configure(site))?;
            site.build.explain(ensure_same_text(&expected, &answers))?;
        }
        let linked = system.build(&site)?;
        site.build.explain(self.check_contents(&site, &linked))?;
        let outcomes = system.test(&site, &linked)?;
        let passed = outcomes.values().filter(|&&has_passed| has_passed).count();
        let failed: Vec<_> = outcomes.iter().filter(|it| !it.1).map(|it| it.0.as_str()).collect();
        if passed == 0 || !failed.is_empty() {
            site.build.explain(self.compare_with_peer(&outcomes))?;
        }
        let also = match failed[..] {
            [] => String::new(),
            _ => format!("; as with the peer, these fail: {}", failed.join(", ")),
        };
        println!("ok {self}: {passed} tests pass in {} s{also}", start.elapsed().as_secs());
        site.build.remove()
    }

    fn site(&self, compiler: Compiler) -> Result<Site> {
        Site::new(self.project, self.target, compiler)
    }

    /// Requires that varloc made the code, and that the project took its paths for this machine.
    fn check_contents(&self, site: &Site, linked: &[PathBuf]) -> Result<()> {
        let has_ours =
            |file: &PathBuf| site.build.units_by_varloc(file).is_ok_and(|it| !it.is_empty());
        ensure!(linked.iter().any(has_ours), "no linked file has varloc's code");
        let sources = Command::new("llvm-dwarfdump-22").arg("--show-sources").args(linked).run()?;
        // Rust's prebuilt library has its own copies of some crates.
        let own = || sources.lines().filter(|path| !path.starts_with("/rust"));
        for file in self.project.special_sources(self.target) {
            ensure!(own().any(|path| path.ends_with(file)), "nothing was built from {file}");
        }
        Ok(())
    }

    /// Requires that each test passes that does so in the peer's build.
    fn compare_with_peer(&self, ours: &Outcomes) -> Result<()> {
        let system = self.project.build_system();
        let passed = self.of_peer("passed", |site| {
            system.configure(site)?;
            let outcomes = system.test(site, &system.build(site)?)?;
            Ok(outcomes.into_iter().filter(|it| it.1).map(|(name, _)| name + "\n").collect())
        })?;
        ensure!(!passed.is_empty(), "no test passes in the peer's build");
        let lost: Vec<_> = passed.lines().filter(|&name| ours.get(name) != Some(&true)).collect();
        ensure!(lost.is_empty(), "these pass only in the peer's build: {}", lost.join(", "));
        Ok(())
    }

    /// What `find` gives in the peer's build. It is cached until the recipes change.
    fn of_peer(&self, what: &str, find: impl FnOnce(&Site) -> Result<String>) -> Result<String> {
        let recipes = crate::files_under(&crate::project::root().join("testkit/src/projects"))?;
        let recipes = recipes.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
        let key = (self.target, self.level, recipes);
        let file = Entry::new(&format!("{}.peer", self.project), key)?.file(what, |path| {
            let site = self.site(Compiler::Peer(self.level))?;
            fs::write(path, find(&site)?)?;
            site.build.remove()
        })?;
        Ok(fs::read_to_string(file)?)
    }
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects {} --target {} --level {}", self.project, self.target, self.level)
    }
}
