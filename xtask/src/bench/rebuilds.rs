//! Builds of a real crate after one line of it has changed, by `varloc cargo` and by cargo.

use std::fs;

use anyhow::{Result, ensure};
use testkit::{Build, Command, Package, Rust, Target};

use super::cost::{Cost, Meter, median};
use super::manual;
use super::options::Options;

/// It has 20,937 lines.
const LIBRARY: Package = Package::Crate("aho-corasick", "1.1.5");

/// The file that is edited, and the two forms of a line in it. Each edit goes from one to the other.
const FILE: &str = "library/src/nfa/noncontiguous.rs";
const FORMS: [&str; 2] = ["dense_depth: 3,", "dense_depth: 4,"];

/// A program that uses the library, so that each build ends with a link.
const MANIFEST: &str = "\
workspace.exclude = ['library']
package = { name = 'search', edition = '2024' }
bin = [{ name = 'search', path = 'main.rs' }]
dependencies.aho-corasick = { path = 'library', default-features = false, features = ['std'] }
";
const MAIN: &str = r#"fn main() {
    let searcher = aho_corasick::AhoCorasick::new(["a", "bc"]).unwrap();
    println!("{}", searcher.find_iter("abcabc").count());
}"#;

const HEADING: &str = "\
| Profile | Target | cargo s | varloc s | Ratio | cargo CPU s | varloc CPU s | Ratio |
|---|---|--:|--:|--:|--:|--:|--:|
";

/// Prints a row for each profile and target.
pub(super) fn run(options: &Options) -> Result<()> {
    let mut table = HEADING.to_owned();
    print!("{table}");
    for profile in ["dev", "release"] {
        for &target in &options.targets {
            let costs = measure(profile, target, options.runs)?;
            let cells = |seconds: fn(&Cost) -> f64| {
                let [peer, own] = costs.each_ref().map(|it| median(it.iter().map(seconds)));
                format!("{peer:.2} | {own:.2} | {:.2}×", own / peer)
            };
            let (wall, cpu) = (cells(|it| it.wall_seconds), cells(|it| it.cpu_seconds));
            let row = format!("| {profile} | {target} | {wall} | {cpu} |\n");
            print!("{row}");
            table += &row;
        }
    }
    if options.write {
        let text = format!("{}\n\n{table}", manual::machine()?);
        manual::write(manual::PERFORMANCE, "rebuilds", &text)?;
    }
    Ok(())
}

/// The costs of cargo's rebuilds, and of varloc's.
fn measure(profile: &str, target: Target, runs: u32) -> Result<[Vec<Cost>; 2]> {
    let rust = Rust::get()?;
    let peer = prepare("cargo", rust.cargo()?, profile, target)?;
    let own = prepare("varloc", rust.provide(Command::varloc("cargo")?)?, profile, target)?;
    let mut costs = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        let mut meters = [Meter::new(&peer), Meter::new(&own)];
        Meter::take_turns(&mut meters.each_mut())?;
        costs.iter_mut().zip(&meters).for_each(|(costs, meter)| costs.push(meter.cost()));
    }
    Ok(costs)
}

/// Builds a copy of the library, and gives the commands that edit it and build it again.
fn prepare(name: &str, cargo: Command, profile: &str, target: Target) -> Result<[Command; 2]> {
    let build = Build::new(&format!("bench-rebuild-{name}-{profile}"), target)?;
    build.step(
        &Command::new("cp").arg("-RT").arg(LIBRARY.dir()?).arg(build.dir().join("library")),
    )?;
    build.write("Cargo.toml", MANIFEST)?;
    build.write("main.rs", MAIN)?;
    let [old, new] = FORMS;
    let text = fs::read_to_string(build.dir().join(FILE))?;
    ensure!(text.matches(old).count() == 1, "{FILE} must have `{old}` once");

    let cargo = (cargo.dir(build.dir()))
        .args(["build", "--quiet", "--offline", "--target-dir=out", "--profile", profile])
        .args(["--target", target.rust_triple()])
        // These are cargo's defaults, whatever this machine's configuration says.
        .env("CARGO_PROFILE_DEV_INCREMENTAL", "true")
        .env("CARGO_PROFILE_DEV_DEBUG", "true")
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    build.step(&cargo)?;
    let script = format!("s/{old}/{new}/; t; s/{new}/{old}/");
    Ok([Command::new("sed").args(["-i", &script, FILE]).dir(build.dir()), cargo])
}
