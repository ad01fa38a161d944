//! `varloc-debug check` passes right locations and catches wrong ones.
//!
//! The faults are seeded into llc's build, whose code doesn't change as varloc's does.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gimli::{AttributeValue, EndianSlice, LittleEndian};
use testkit::differential::Matrix;
use testkit::differential::locations::{self, count};
use testkit::{Build, Command, Level, Output, Target, WasmEh, debug_sections, fixture};

fn check(build: &Build, source: &Path, args: &[&str]) -> Result<Output> {
    let command = Command::varloc_debug("check")?.arg(source);
    let target = build.target().to_string();
    let command = command.args(["--backend", "llc", "--target", &target]).args(args);
    build.try_step(&command.dir(build.dir()))
}

fn require_finding(output: &Output, finding: &str) -> Result<()> {
    let Output { stdout, stderr, .. } = output;
    let found =
        output.status.code() == Some(1) && stdout.lines().any(|line| line.starts_with(finding));
    ensure!(found, "check doesn't report {finding}\n{stdout}{stderr}");
    Ok(())
}

/// A change to the first location of a variable, or to a later one.
#[derive(Clone, Copy)]
enum Fault {
    /// Adds this many bytes to the range of this entry of its list.
    Lengthen(usize, u32),
    /// Adds this to the byte at this index in its expression.
    Alter(usize, i8),
}

/// The expressions of a variable's DWARF 4 location, as ranges of the file.
fn expressions(file: &[u8], variable: &str) -> Result<Vec<Range<usize>>> {
    let sections = debug_sections(file)?;
    let section = |id: gimli::SectionId| sections.get(id.name()).copied().unwrap_or_default();
    let dwarf = gimli::Dwarf::load(|id| anyhow::Ok(EndianSlice::new(section(id), LittleEndian)))?;
    let in_file = |expression: gimli::Expression<EndianSlice<'_, LittleEndian>>| {
        let start = expression.0.offset_from(EndianSlice::new(file, LittleEndian));
        start..start + expression.0.len()
    };
    // The C library may have DWARF too.
    let units = dwarf.units().map(|header| dwarf.unit(header?)).collect::<Result<Vec<_>, _>>()?;
    let is_ours = |unit: &gimli::Unit<EndianSlice<'_, _>>| {
        unit.name.is_some_and(|name| name.to_string_lossy().contains("faults.c"))
    };
    let unit = units.into_iter().find(is_ours).context("there is no DWARF")?;
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        let name = match entry.attr_value(gimli::DW_AT_abstract_origin) {
            Some(AttributeValue::UnitRef(origin)) => {
                unit.entry(origin)?.attr_value(gimli::DW_AT_name)
            }
            _ => entry.attr_value(gimli::DW_AT_name),
        };
        let name = name.map(|name| dwarf.attr_string(&unit, name));
        if name.transpose()?.is_none_or(|name| *name != *variable.as_bytes()) {
            continue;
        }
        match entry.attr_value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(expression)) => return Ok(vec![in_file(expression)]),
            Some(AttributeValue::LocationListsRef(offset)) => {
                let list = dwarf.locations(&unit, offset)?;
                return list.map(|entry| Ok(in_file(entry?.data))).collect();
            }
            _ => {}
        }
    }
    bail!("`{variable}` has no location")
}

fn seed(file: &mut [u8], target: Target, variable: &str, fault: Fault) -> Result<()> {
    let expressions = expressions(file, variable)?;
    match fault {
        Fault::Alter(index, by) => {
            let byte = &mut file[expressions[0].start + index];
            *byte = byte.wrapping_add_signed(by);
        }
        Fault::Lengthen(entry, by) => {
            // An entry is two addresses, a length of two bytes, and the expression.
            let address_bytes = if target == Target::Wasm32 { 4 } else { 8 };
            let end = &mut file[expressions[entry].start - 2 - address_bytes..][..4];
            end.copy_from_slice(&(u32::from_le_bytes((*end).try_into()?) + by).to_le_bytes());
        }
    }
    Ok(())
}

/// Each fault has the variable that it spoils, and the verdict that it must get.
fn seeded_faults(
    target: Target,
    file: &str,
    args: &[&str],
    faults: &[(&str, Fault, &str)],
) -> Result<()> {
    let build = Build::new(&format!("seeded-{file}"), target)?;
    let source = fixture("check").join(file);
    let check = |last| check(&build, &source, &[args, &["--cflag=-gdwarf-4", last]].concat());
    let report = check("--keep=built")?.success()?;
    assert!(count(&report, "right")? > 100, "{report}");
    assert_eq!(count(&report, "not comparable")?, 0, "{report}");

    for &(variable, fault, verdict) in faults {
        let mut file = fs::read(build.dir().join("built/program"))?;
        seed(&mut file, target, variable, fault)?;
        // Copying keeps the permissions, which qemu looks at.
        fs::copy(build.dir().join("built/program"), build.dir().join("spoilt"))?;
        build.write("spoilt", file)?;
        let output = check("--program=spoilt")?;
        require_finding(&output, &format!("{verdict}: `{variable}`"))?;
    }
    Ok(())
}

#[test]
fn seeded_faults_are_caught_on_wasm32() -> Result<()> {
    let faults = [
        // One instruction too long: past the call that pops it.
        ("i", Fault::Lengthen(0, 1), "unreadable"),
        // The wrong local, for an integer and for a pointer into the same array.
        ("kept", Fault::Alter(2, -1), "wrong"),
        ("near", Fault::Alter(2, 1), "wrong"),
        // The wrong slot of the operand stack, and of the frame.
        ("j", Fault::Alter(2, -1), "wrong"),
        ("first", Fault::Alter(1, -4), "wrong"),
        // A missed clobber: the loop counts down in the parameter's local.
        ("count", Fault::Lengthen(0, 24), "wrong"),
    ];
    seeded_faults(Target::Wasm32, "faults.c", &[], &faults)
}

#[test]
fn seeded_faults_are_caught_on_aarch64() -> Result<()> {
    let faults = [
        // One instruction too long, in straight code and in a loop without calls.
        ("dying", Fault::Lengthen(0, 4), "wrong"),
        ("sum", Fault::Lengthen(1, 4), "wrong"),
        // The wrong register, for a pointer into the same array.
        ("near", Fault::Alter(0, 1), "wrong"),
        // The wrong slot of the frame.
        ("second", Fault::Alter(1, 4), "wrong"),
        // A missed clobber: the register is reused for an argument.
        ("kept", Fault::Lengthen(0, 24), "wrong"),
    ];
    seeded_faults(Target::Aarch64, "faults.c", &[], &faults)
}

#[test]
fn seeded_faults_are_caught_in_handlers_and_cleanups() -> Result<()> {
    // The wrong slot of the frame.
    let faults = ["in_handler", "in_cleanup"].map(|name| (name, Fault::Alter(1, -4), "wrong"));
    let runtime = WasmEh::Exnref.runtime()?;
    let runtime: Vec<_> =
        runtime.iter().map(|it| format!("--link-flag={}", it.display())).collect();
    let args: Vec<_> = runtime.iter().map(String::as_str).chain(["-O0"]).collect();
    seeded_faults(Target::Wasm32, "faults.cpp", &args, &faults)?;
    seeded_faults(Target::Aarch64, "faults.cpp", &["-O0"], &faults)
}

#[test]
fn watch_finds_the_callers_of_a_throw_and_of_a_handler() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("watch-exceptions", target)?;
        let ir = build.clang(&fixture("check/faults.cpp"), &["-Og"])?;
        let program = build.link_cxx(&[build.varloc(&ir, &["-Og"])?], &[])?;
        let watch = Command::varloc_debug("watch")?.arg(program);
        let shown = build.step(&watch.args(["--all", "--break", "stop"]))?;
        let stops: Vec<_> = shown.split("stop ").filter(|stop| stop.contains(" in main")).collect();
        let expected: [&[&str]; 3] = [
            &["faults.cpp:28", "guard.id = 11", "faults.cpp:35", "round = 1"],
            &["in ~Guard", "in_cleanup = 33", "in tidy", "round = 1"],
            &["faults.cpp:38", "thrown = 2", "in_handler = 201"],
        ];
        assert_eq!(stops.len(), 2 * expected.len(), "{shown}");
        for (stop, expected) in stops.iter().zip(expected) {
            assert!(expected.iter().all(|part| stop.contains(part)), "{expected:?} in\n{stop}");
        }
    }
    Ok(())
}

#[test]
fn wrong_values_of_llc_are_found() -> Result<()> {
    for (target, case, variable) in [
        (Target::Wasm32, "computation-moved-past-the-stop", "v"),
        (Target::Wasm32, "signed-expression-on-narrow-register", "wide"),
        (Target::Aarch64, "signed-expression-on-narrow-register", "ratio"),
        (Target::Aarch64, "unsigned-compare-with-top-bit-set", "small"),
    ] {
        let build = Build::new("llc-is-wrong", target)?;
        let output = check(&build, &fixture(format!("cases/{case}.c")), &[])?;
        require_finding(&output, &format!("wrong: `{variable}`"))?;
    }
    Ok(())
}

/// llc's unoptimised wasm keeps every variable in its home, so any finding is a false alarm.
#[test]
fn what_differs_between_builds_is_no_wrong_value() -> Result<()> {
    let build = Build::new("no-false-alarm", Target::Wasm32)?;
    let report = check(&build, &fixture("check/unstable.c"), &["-O0", "--strict"])?.success()?;
    for name in ["right", "undefined", "not comparable"] {
        assert!(count(&report, name)? > 0, "{report}");
    }
    Ok(())
}

#[test]
fn a_run_whose_truth_is_cut_short_is_an_error() -> Result<()> {
    let build = Build::new("cut-short", Target::Wasm32)?;
    let source = build.write("main.c", "#include <stdlib.h>\nint main(void) { _Exit(0); }\n")?;
    let output = check(&build, &source, &["-O0"])?;
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.contains("not by `_Exit`"), "{}", output.stderr);
    Ok(())
}

#[test]
fn a_run_that_diverges_is_an_error() -> Result<()> {
    let build = Build::new("diverges", Target::Wasm32)?;
    let program = |condition: &str| {
        let main = format!("int main(void) {{ if ({condition}) f(); else g(); }}");
        build.write("main.c", format!("void f(void) {{}}\nvoid g(void) {{}}\nint zero;\n{main}\n"))
    };
    check(&build, &program("zero")?, &["-O0", "--keep=built"])?.success()?;
    let output = check(&build, &program("!zero")?, &["-O0", "--program=built/program"])?;
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.contains("it calls g where the twin called f"), "{}", output.stderr);
    Ok(())
}

fn no_wrong_value(target: Target, steps: &str) -> Result<()> {
    let fresh = locations::run(&locations::Options {
        filters: Vec::new(),
        libraries: Vec::new(),
        csmith: 2,
        exceptions: 4,
        seed: 1,
        matrix: Matrix { targets: vec![target], levels: vec![Level::O2] },
        args: vec!["--steps".into(), steps.into()],
    })?;
    assert!(fresh > 500, "only {fresh} values were compared");
    Ok(())
}

#[test]
fn varloc_shows_no_wrong_value_on_wasm32() -> Result<()> {
    no_wrong_value(Target::Wasm32, "50000")
}

#[test]
fn varloc_shows_no_wrong_value_on_aarch64() -> Result<()> {
    no_wrong_value(Target::Aarch64, "5000")
}

/// Checks the cases that `filters` choose, at the levels that the tests above leave out.
fn no_wrong_value_at_o0_and_og(filters: &[&str]) -> Result<()> {
    for level in [Level::O0, Level::Og] {
        let fresh = locations::run(&locations::Options {
            filters: filters.iter().map(|&filter| filter.into()).collect(),
            libraries: Vec::new(),
            csmith: 0,
            exceptions: 0,
            seed: 1,
            matrix: Matrix { targets: Target::ALL.into(), levels: vec![level] },
            args: Vec::new(),
        })?;
        assert!(fresh > 50, "only {fresh} values were compared at {level}");
    }
    Ok(())
}

#[test]
fn some_cases_show_no_wrong_value_at_o0_and_og() -> Result<()> {
    no_wrong_value_at_o0_and_og(&["loop-phis", "by-value-struct", "floating-values"])
}

#[test]
#[ignore = "takes minutes"]
fn no_case_shows_a_wrong_value_at_o0_and_og() -> Result<()> {
    no_wrong_value_at_o0_and_og(&[])
}
