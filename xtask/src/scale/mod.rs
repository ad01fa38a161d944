//! `cargo xtask scale`: how varloc's time and memory grow with functions of awkward shapes.

mod shapes;
mod text;

use anyhow::{Result, ensure};
use clap::ValueEnum;

pub use self::shapes::Shape;
use crate::bench::Cost;
use crate::differential::Matrix;
use crate::{Build, Command, project};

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
    println!("| Shape | Target | Level | CPU s | Peak MB | Output kB |\n|---|---|---|--:|--:|--:|");
    let shapes = if options.shapes.is_empty() { Shape::value_variants() } else { &options.shapes };
    let mut too_steep = 0;
    for &shape in shapes {
        for &target in &options.matrix.targets {
            let build = Build::new(&format!("scale-{shape:?}"), target)?;
            let inputs =
                [10, 100].map(|size| build.write(&format!("{size}.ll"), shape.ir(size, target)));
            let inputs = inputs.into_iter().collect::<Result<Vec<_>>>()?;
            for level in &options.matrix.levels {
                let measure = |input: &std::path::PathBuf| {
                    let object = input.with_extension("o");
                    let compile =
                        Command::new(project::varloc()?).args(["compile", "-j1", level.flag()]);
                    let cost = Cost::of(&build, &[compile.arg(input).arg("-o").arg(&object)], 0.3)?;
                    let size = object.metadata()?.len() as f64;
                    anyhow::Ok([cost.cpu_seconds, cost.peak_bytes / 1e6, size / 1e3])
                };
                let (small, full) = (measure(&inputs[0])?, measure(&inputs[1])?);
                let [time, memory, output] = [0, 1, 2].map(|column| full[column] / small[column]);
                let is_steep = time.max(memory) > MOST_GROWTH * (output / 10.0).max(1.0);
                too_steep += usize::from(is_steep);
                println!(
                    "| {shape:?} | {target} | {level} | {:.2} ({time:.1}×) | {:.0} ({memory:.1}×) | {:.0} ({output:.1}×) |{}",
                    full[0],
                    full[1],
                    full[2],
                    if is_steep { " too steep" } else { "" }
                );
            }
        }
    }
    ensure!(too_steep == 0, "{too_steep} grow by more than {MOST_GROWTH} times");
    Ok(())
}
