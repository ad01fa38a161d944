//! Lays out the figures as Markdown, and puts them in the manual.

use std::{fs, thread};

use anyhow::{Context, Result};

use super::Figures;
use crate::project;

const MANUAL: &str = "docs/performance.md";
const START: &str = "<!-- Written by `cargo xtask bench --write`. -->\n";
const END: &str = "<!-- End of the table. -->";

/// A column's heading, its decimal places and its figure.
type Column = (&'static str, usize, fn(&Figures) -> f64);

const COLUMNS: [Column; 7] = [
    ("CPU s", 2, |figures| figures.compile.cpu_seconds),
    ("Wall s", 2, |figures| figures.compile.wall_seconds),
    ("Peak MB", 0, |figures| figures.compile.peak_bytes / 1e6),
    ("Code kB", 0, |figures| figures.code_bytes as f64 / 1e3),
    ("Run s", 2, |figures| figures.run_seconds),
    ("DWARF kB", 0, |figures| figures.debug_bytes as f64 / 1e3),
    ("Locations kB", 0, |figures| figures.location_bytes as f64 / 1e3),
];

pub(super) fn heading() -> String {
    let names = COLUMNS.map(|(name, ..)| name).join(" | ");
    format!(
        "| Program | Target | Back end | {names} | Coverage |\n|---|---|---|{}\n",
        "--:|".repeat(COLUMNS.len() + 1)
    )
}

/// A row, with each figure's ratio to the peer's if there is one.
pub(super) fn row(labels: [&str; 3], figures: &Figures, peer: Option<&Figures>) -> String {
    let cells = COLUMNS.map(|(_, places, figure)| {
        if figure(figures).is_nan() {
            return "n/a".to_owned();
        }
        let peer = peer.map(figure).filter(|&peer| peer > 0.0);
        let ratio = peer.map(|peer| format!(" ({:.2}×)", figure(figures) / peer));
        format!("{:.places$}{}", figure(figures), ratio.unwrap_or_default())
    });
    let lead =
        peer.map(|peer| format!(" ({:+.1})", figures.coverage - peer.coverage)).unwrap_or_default();
    format!("| {} | {} | {:.1}%{lead} |\n", labels.join(" | "), cells.join(" | "), figures.coverage)
}

pub(super) fn write_to_manual(table: &str) -> Result<()> {
    let path = project::root().join(MANUAL);
    let manual = fs::read_to_string(&path).with_context(|| format!("cannot read {MANUAL}"))?;
    let parts =
        manual.split_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) =
        parts.with_context(|| format!("{MANUAL} has lost the comments around its table"))?;
    Ok(fs::write(
        path,
        format!("{before}{START}Measured on {}.\n\n{table}{END}{after}", machine()?),
    )?)
}

fn machine() -> Result<String> {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    Ok(format!("{} cores of {model}", thread::available_parallelism()?))
}
