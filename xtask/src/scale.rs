//! `cargo xtask scale`: how varloc's time, memory and code grow with functions of awkward shapes.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use testkit::differential::Matrix;
use testkit::shapes::Shape;
use testkit::{Build, Command, Level, code_bytes, project};

use crate::bench::Meter;

/// How much more ten times the size may cost.
const MOST_GROWTH: f64 = 15.0;

/// What `cargo xtask scale` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The shapes; by default all
    pub shapes: Vec<Shape>,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
}

/// Prints each shape's cost at its full size, and how many times that at a tenth of it this is.
pub fn run(options: &Options) -> Result<()> {
    project::use_release_varloc()?;
    println!(
        "| Shape | Target | Level | CPU s | Peak MB | Output kB | Code kB |\n|---|---|---|--:|--:|--:|--:|"
    );
    let shapes = if options.shapes.is_empty() { Shape::value_variants() } else { &options.shapes };
    let mut faults = 0;
    for &shape in shapes {
        for &target in &options.matrix.targets {
            let build = Build::new(&format!("scale-{shape:?}"), target)?;
            let input = |size| build.write(&format!("{size}.ll"), shape.ir(size, target));
            let inputs = [input(10)?, input(100)?];
            let input_growth =
                inputs[1].metadata()?.len() as f64 / inputs[0].metadata()?.len() as f64;
            let most_code = shape.most_code(100, target) as f64 / 1e3;
            for &level in &options.matrix.levels {
                let [small, full] = measure(&inputs, level)?;
                let [time, memory, output, code] =
                    [0, 1, 2, 3].map(|column| full[column] / small[column]);
                let fault = if code > MOST_GROWTH || full[3] > most_code {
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
                    "| {shape:?} | {target} | {level} | {:.2} ({time:.1}×) | {:.0} ({memory:.1}×) | {:.0} ({output:.1}×) | {:.0} ({code:.1}×) |{fault}",
                    full[0], full[1], full[2], full[3],
                );
            }
        }
    }
    ensure!(faults == 0, "{faults} are out of proportion to their size");
    Ok(())
}

/// The CPU seconds, peak megabytes, and kilobytes of output and of code, of compiling each input.
fn measure(inputs: &[PathBuf; 2], level: Level) -> Result<[[f64; 4]; 2]> {
    let compile = Command::varloc("compile")?.args(["-j1", level.flag()]);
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
