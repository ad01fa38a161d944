//! Measures what commands cost, with GNU time.

use std::fs;

use anyhow::{Context, Result};
use testkit::Command;

/// The most samples of a meter.
const ROUNDS: usize = 3;
/// The least CPU time of one sample. GNU time counts in hundredths of a second.
const SAMPLE_SECONDS: f64 = 0.3;
/// Samples of this much CPU time have averaged out the machine's slow spells, so no more are taken.
const ENOUGH_SECONDS: f64 = 2.0;

/// The time and memory of commands that run one after another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(crate) cpu_seconds: f64,
    pub(crate) wall_seconds: f64,
    pub(crate) peak_bytes: f64,
}

/// Commands, and samples of their cost.
pub(crate) struct Meter {
    script: String,
    /// How many times the commands run in each sample.
    repeats: usize,
    samples: Vec<Cost>,
}

impl Meter {
    pub(crate) fn new(commands: &[Command]) -> Self {
        let script = commands.iter().map(|command| format!("{command}\n")).collect();
        Self { script, repeats: 1, samples: Vec::new() }
    }

    /// Samples the meters in turn, so that a slow spell of the machine hits all. Within a sample,
    /// commands that are fast are repeated.
    pub(crate) fn take_turns(meters: &mut [&mut Self]) -> Result<()> {
        for round in 0..ROUNDS {
            for meter in meters.iter_mut().filter(|meter| meter.wants_more()) {
                let mut sample = meter.sample()?;
                if round == 0 && sample.cpu_seconds < SAMPLE_SECONDS {
                    meter.repeats = (SAMPLE_SECONDS / sample.cpu_seconds.max(0.01)).ceil() as usize;
                    sample = meter.sample()?;
                }
                meter.samples.push(sample);
            }
        }
        Ok(())
    }

    fn wants_more(&self) -> bool {
        self.samples.iter().map(|sample| sample.cpu_seconds).sum::<f64>() < ENOUGH_SECONDS
    }

    /// The median of each figure. The least would favour whatever is quick enough to fit between
    /// the slow spells.
    pub(crate) fn cost(&self) -> Cost {
        let median = |figure: fn(&Cost) -> f64| median(self.samples.iter().map(figure));
        Cost {
            cpu_seconds: median(|cost| cost.cpu_seconds),
            wall_seconds: median(|cost| cost.wall_seconds),
            peak_bytes: median(|cost| cost.peak_bytes),
        }
    }

    fn sample(&self) -> Result<Cost> {
        let dir = tempfile::tempdir()?;
        let [script, report] = ["timed.sh", "time.txt"].map(|name| dir.path().join(name));
        fs::write(&script, self.script.repeat(self.repeats))?;
        let time = Command::new("time").args(["-f", "%U %S %e %M", "-o"]).arg(&report);
        (time.args(["sh", "-e"]).arg(script).run())
            .with_context(|| format!("the commands were:\n{}", self.script))?;
        let figures = fs::read_to_string(report)?
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?;
        let [user, system, wall, kibibytes] =
            figures.try_into().ok().context("`time` is not GNU time")?;
        let repeats = self.repeats as f64;
        Ok(Cost {
            cpu_seconds: (user + system) / repeats,
            wall_seconds: wall / repeats,
            peak_bytes: kibibytes * 1024.0,
        })
    }
}

pub(super) fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}
