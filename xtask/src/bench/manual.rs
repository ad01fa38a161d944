//! Puts tables in the manual.

use std::{fs, thread};

use anyhow::{Context, Result};
use testkit::project;

pub(super) const PERFORMANCE: &str = "docs/performance.md";

const END: &str = "<!-- End of the table. -->";

/// Replaces what lies between a page's comments for the table of this name.
pub(super) fn write(page: &str, name: &str, table: &str) -> Result<()> {
    let path = project::root().join(page);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {page}"))?;
    let start = format!("<!-- Written by `cargo xtask bench --write`: {name}. -->\n");
    let parts =
        text.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) =
        parts.with_context(|| format!("{page} has lost the comments around its table `{name}`"))?;
    Ok(fs::write(path, format!("{before}{start}{table}{END}{after}"))?)
}

/// A sentence that names this machine.
pub(super) fn machine() -> Result<String> {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    Ok(format!("Measured on {} cores of {model}.", thread::available_parallelism()?))
}
