//! A type's unusual layout is followed, or else its objects show no value.

use anyhow::Result;
use testkit::{Build, Command, Target, fixture};

#[test]
fn gdb_reads_an_unusual_layout_rightly_or_not_at_all() -> Result<()> {
    const NOTHING: &str = "{<No data fields>}";
    const EXPECTED: [(&str, &str); 11] = [
        ("plain", "{309, 65534}"),
        ("narrow", "309"),
        ("packed", "{low = 5, high = 19}"),
        ("big_endian", NOTHING),
        ("fixed_point", NOTHING),
        ("biased", NOTHING),
        ("strided", NOTHING),
        ("bit_strided", NOTHING),
        ("described", NOTHING),
        ("computed", NOTHING),
        ("listed", NOTHING),
    ];
    let build = Build::new("layouts", Target::Aarch64)?;
    let mir = build.varloc(&fixture("debuggers/layouts.ll"), &["--emit", "mir"])?;
    let library = build.link(&[build.varloc(&mir, &[])?], &["-shared"])?;
    build.verify(&library)?;
    let commands = EXPECTED.map(|(name, _)| format!("--eval-command=print {name}"));
    let gdb = Command::new("gdb-multiarch").args(["-nx", "-batch"]).args(commands).arg(library);
    let printed = build.step(&gdb)?;
    let values: Vec<_> =
        printed.lines().filter_map(|line| Some(line.split_once(" = ")?.1)).collect();
    assert_eq!(values, EXPECTED.map(|(_, value)| value));
    Ok(())
}
