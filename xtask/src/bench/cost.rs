//! Measures what commands cost, with GNU time.

use anyhow::{Context, Result};

use crate::{Build, Command};

/// The time and memory of commands that run one after another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(crate) cpu_seconds: f64,
    pub(crate) wall_seconds: f64,
    pub(crate) peak_bytes: f64,
}

impl Cost {
    /// GNU time counts in hundredths of a second, so anything fast is repeated for `least_seconds`.
    pub(crate) fn of(build: &Build, commands: &[Command], least_seconds: f64) -> Result<Self> {
        let once = Self::mean(build, commands, 1)?;
        let repeats = (least_seconds / once.cpu_seconds.max(0.01)).ceil() as usize;
        if repeats > 1 { Self::mean(build, commands, repeats) } else { Ok(once) }
    }

    fn mean(build: &Build, commands: &[Command], repeats: usize) -> Result<Self> {
        let script: String = commands.iter().map(|command| format!("{command}\n")).collect();
        let script = build.write("timed.sh", script.repeat(repeats))?;
        let report = build.dir().join("time.txt");
        build.step(
            &Command::new("time")
                .args(["-f", "%U %S %e %M", "-o"])
                .arg(&report)
                .args(["sh", "-e"])
                .arg(script),
        )?;
        let figures = std::fs::read_to_string(report)?
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?;
        let [user, system, wall, kibibytes] =
            figures.try_into().ok().context("`time` is not GNU time")?;
        let repeats = repeats as f64;
        Ok(Self {
            cpu_seconds: (user + system) / repeats,
            wall_seconds: wall / repeats,
            peak_bytes: kibibytes * 1024.0,
        })
    }
}
