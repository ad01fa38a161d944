//! What `varloc explain` costs for a function of 10,000 locals, from its source.

use anyhow::{Result, ensure};
use testkit::shapes::SourceShape;
use testkit::{Build, Command, Level, Target};

use crate::bench::Meter;

const MOST_SECONDS: f64 = 5.0;
const MOST_BYTES: f64 = 500e6;

/// Each shape's name, and the percentage of its full size at which it has 10,000 locals.
const SHAPES: [(&str, SourceShape, usize); 3] = [
    ("live-locals", SourceShape::LiveLocals, 100),
    ("many-locals", SourceShape::ManyLocals, 500),
    ("many-scopes", SourceShape::ManyScopes, 50),
];

/// Prints each cost, with clang's share in it, and fails if any is beyond the limits.
pub fn run(targets: &[Target], levels: &[Level]) -> Result<()> {
    println!(
        "| Explained | Target | Level | CPU s | Peak MB | Page kB |\n|---|---|---|--:|--:|--:|"
    );
    let mut faults = 0;
    for (name, shape, percent) in SHAPES {
        for &target in targets {
            let build = Build::new(&format!("scale-explain-{name}"), target)?;
            let source = shape.source(percent, &build)?;
            for level in levels {
                let explain = (Command::varloc("explain")?.args(["cc", "--function=f"]))
                    .args(target.clang_args())
                    .args(["--width=100", level.flag()])
                    .arg(&source)
                    .env("VARLOC_CLANG", "clang-22");
                let page = build.step(&explain)?;
                let mut meter = Meter::new(&[explain]);
                Meter::take_turns(&mut [&mut meter])?;
                let cost = meter.cost();
                let is_fault = cost.cpu_seconds > MOST_SECONDS || cost.peak_bytes > MOST_BYTES;
                faults += usize::from(is_fault);
                println!(
                    "| {name} | {target} | {level} | {:.2} | {:.0} | {:.0} |{}",
                    cost.cpu_seconds,
                    cost.peak_bytes / 1e6,
                    page.len() as f64 / 1e3,
                    if is_fault { " too costly" } else { "" },
                );
            }
        }
    }
    ensure!(faults == 0, "{faults} explanations take over five seconds or 500 MB");
    Ok(())
}
