//! `cargo xtask scale`: how varloc's time, memory and code grow with inputs of awkward shapes.

mod explain;

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;
use testkit::shapes::{Shape, SourceShape};
use testkit::{Build, Command, Level, Target, code_bytes, project};

use crate::bench::Meter;

/// How much more ten times the size may cost.
const MOST_GROWTH: f64 = 15.0;
/// The same for the optimiser's code. Beyond a pass's budget, a function is optimised less.
const MOST_OPTIMISED_CODE_GROWTH: f64 = 25.0;

/// What `cargo xtask scale` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The shapes; by default all
    shapes: Vec<Subject>,
    /// Measure `varloc explain` instead, on functions of 10,000 locals
    #[arg(long, conflicts_with = "shapes")]
    explain: bool,
    /// The targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_values_t = Target::ALL)]
    targets: Vec<Target>,
    /// varloc's optimisation levels
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::ALL)]
    levels: Vec<Level>,
}

/// A shape, by the part of varloc that it is aimed at.
#[derive(Clone, Copy, Debug)]
enum Subject {
    BackEnd(Shape),
    Optimiser(SourceShape),
}

impl ValueEnum for Subject {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Subject>> = LazyLock::new(|| {
            let back_end = Shape::value_variants().iter().copied().map(Subject::BackEnd);
            let optimiser = SourceShape::value_variants().iter().copied().map(Subject::Optimiser);
            back_end.chain(optimiser).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::BackEnd(shape) => shape.to_possible_value(),
            Self::Optimiser(shape) => shape.to_possible_value(),
        }
    }
}

impl Subject {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    fn input(self, percent: usize, build: &Build) -> Result<PathBuf> {
        match self {
            Self::BackEnd(shape) => {
                build.write(&format!("{percent}.ll"), shape.ir(percent, build.target()))
            }
            Self::Optimiser(shape) => shape.bitcode(percent, build),
        }
    }

    /// The most kilobytes of code at full size, given those at a tenth of it.
    fn most_code(self, target: Target, small: f64) -> f64 {
        match self {
            Self::BackEnd(shape) => {
                (shape.most_code(100, target) as f64 / 1e3).min(MOST_GROWTH * small)
            }
            Self::Optimiser(_) => MOST_OPTIMISED_CODE_GROWTH * small,
        }
    }

    fn compiler(self, level: Level) -> Result<Command> {
        let optimise = matches!(self, Self::Optimiser(_)) && level != Level::O0;
        let compile = Command::varloc("compile")?.args(["-j1", level.flag()]);
        Ok(compile.args(optimise.then_some("--optimise")))
    }
}

/// Prints each shape's cost at its full size, and how many times that at a tenth of it this is.
pub fn run(options: &Options) -> Result<()> {
    project::use_release_varloc()?;
    if options.explain {
        return explain::run(&options.targets, &options.levels);
    }
    println!(
        "| Shape | Target | Level | CPU s | Peak MB | Output kB | Code kB |\n|---|---|---|--:|--:|--:|--:|"
    );
    let all = Subject::value_variants();
    let mut faults = 0;
    for &shape in if options.shapes.is_empty() { all } else { &options.shapes } {
        let name = shape.name();
        for &target in &options.targets {
            let build = Build::new(&format!("scale-{name}"), target)?;
            let inputs = [shape.input(10, &build)?, shape.input(100, &build)?];
            let input_growth =
                inputs[1].metadata()?.len() as f64 / inputs[0].metadata()?.len() as f64;
            for &level in &options.levels {
                let [small, full] = measure(&shape.compiler(level)?, &inputs)?;
                let [time, memory, output, code] =
                    [0, 1, 2, 3].map(|column| full[column] / small[column]);
                let fault = if full[3] > shape.most_code(target, small[3]) {
                    " too much code"
                } else if time.max(memory)
                    > MOST_GROWTH * (output.max(input_growth) / 10.0).max(1.0)
                {
                    " too steep"
                } else {
                    ""
                };
                faults += usize::from(!fault.is_empty());
                println!(
                    "| {name} | {target} | {level} | {:.2} ({time:.1}×) | {:.0} ({memory:.1}×) | {:.0} ({output:.1}×) | {:.0} ({code:.1}×) |{fault}",
                    full[0], full[1], full[2], full[3],
                );
            }
        }
    }
    ensure!(faults == 0, "{faults} are out of proportion to their size");
    Ok(())
}

/// The CPU seconds, peak megabytes, and kilobytes of output and of code, of compiling each input.
fn measure(compile: &Command, inputs: &[PathBuf; 2]) -> Result<[[f64; 4]; 2]> {
    let mut meters = inputs.each_ref().map(|input| {
        Meter::new(&[compile.clone().arg(input).arg("-o").arg(input.with_extension("o"))])
    });
    Meter::take_turns(&mut meters.each_mut())?;
    let figures = |index: usize| {
        let (cost, object) = (meters[index].cost(), inputs[index].with_extension("o"));
        let [output, code] = [object.metadata()?.len() as f64, code_bytes(&object)?.len() as f64];
        anyhow::Ok([cost.cpu_seconds, cost.peak_bytes / 1e6, output / 1e3, code / 1e3])
    };
    Ok([figures(0)?, figures(1)?])
}
