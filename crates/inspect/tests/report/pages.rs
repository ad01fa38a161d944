//! What a report says, in each of its three forms.

use anyhow::Result;
use serde_json::json;
use varloc_inspect::report::Report;

use crate::module::{Module, REGISTER};
use crate::{json, plain_text};

/// Functions of 100 bytes, each with variables that are covered for so many of them.
fn report(functions: &[(&str, &[(&str, u64)])]) -> Result<Report> {
    let mut module = Module::new();
    for (start, &(name, variables)) in (200..).step_by(100).zip(functions) {
        let function = module.scope(module.dwarf.unit.root(), gimli::DW_TAG_subprogram, start, 100);
        module.name(function, name);
        for &(name, covered) in variables {
            let variable = module.variable(function, start, start + covered, &[REGISTER]);
            module.name(variable, name);
        }
    }
    module.report()
}

fn compared() -> Result<Report> {
    let mut new =
        report(&[("f", &[("a", 10), ("b", 20)]), ("g", &[("c", 80)]), ("h", &[("d", 90)])])?;
    new.compare_with(report(&[("g", &[("c", 100)]), ("f", &[("b", 10), ("a", 10)])])?);
    Ok(new)
}

#[test]
fn the_text_lists_the_worst_first() -> Result<()> {
    let report = report(&[("good", &[("a", 100)]), ("poor", &[("b", 60), ("c", 20)])])?;
    let expected = "\
module: 60.0% covered (60.0% by llvm-dwarfdump --statistics), over 3 variables in 2 functions

           Covered  Bytes missing  Function  Source
████░░░░░░   40.0%            120  poor
██████████  100.0%              0  good

           Covered  Bytes missing  Variable  In
██░░░░░░░░   20.0%             80  c         poor
██████░░░░   60.0%             40  b         poor
██████████  100.0%              0  a         good
";
    assert!(plain_text(&report).lines().map(str::trim_end).eq(expected.lines()));
    Ok(())
}

#[test]
fn beside_a_baseline_the_worst_is_what_lost_most() -> Result<()> {
    let text = plain_text(&compared()?);
    assert!(text.contains("+10.0 points, with 1 function new and 0 gone\n"), "{text}");
    let rows: Vec<Vec<_>> =
        text.lines().skip(5).take(3).map(|row| row.split_whitespace().skip(1).collect()).collect();
    let expected: [&[_]; 3] = [
        &["80.0%", "100.0%", "-20.0", "20", "g"],
        &["90.0%", "new", "10", "h"],
        &["15.0%", "10.0%", "+5.0", "170", "f"],
    ];
    assert_eq!(rows, expected);
    Ok(())
}

/// Programs depend on these fields. Add to them, but never change or remove one.
#[test]
fn the_json_has_the_documented_fields() -> Result<()> {
    let mut report = json(&compared()?);
    report["functions"].as_array_mut().unwrap().truncate(1);
    let before = json!({ "coverage": 100.0, "covered_bytes": 100.0, "scope_bytes": 100 });
    let expected = json!({
        "file": "module", "llvm_coverage": 50.0,
        "coverage": 50.0, "covered_bytes": 200.0, "scope_bytes": 400,
        "baseline": {
            "file": "module", "llvm_coverage": 40.0,
            "coverage": 40.0, "covered_bytes": 120.0, "scope_bytes": 300,
        },
        "functions": [{
            "name": "g", "linkage_name": null, "file": null, "line": null, "code_bytes": 100,
            "coverage": 80.0, "covered_bytes": 80.0, "scope_bytes": 100, "baseline": before,
            "variables": [{
                "name": "c", "line": null, "is_parameter": false, "inlined_from": null,
                "coverage": 80.0, "covered_bytes": 80.0, "scope_bytes": 100, "baseline": before,
            }],
        }],
    });
    assert_eq!(report, expected);
    Ok(())
}

#[test]
fn a_lane_is_drawn_to_scale_and_rows_carry_their_ranks() -> Result<()> {
    let html = report(&[("a", &[("x", 25)]), ("b", &[("y", 50), ("z", 50)])])?.html();
    assert!(html.contains(r#"<path class=x d="M0 0H800"/><path class=r d="M0 0H200"/>"#));
    // `b` is second by name and by coverage, and first by the bytes that it is missing.
    assert!(html.contains(r#""--by0:1;--by1:0;--by2:1;--by3:0;" open><summary><b>b</b>"#));
    Ok(())
}

#[test]
fn a_long_name_loses_its_middle_wherever_it_is_repeated() -> Result<()> {
    let name = format!("é{}è", "_".repeat(10_000));
    let report = report(&[(&name, &[("x", 25); 20])])?;
    assert!(plain_text(&report).contains(&format!(" é{}…{}è", "_".repeat(23), "_".repeat(22))));
    assert!(!report.html().contains(&"_".repeat(200)));
    Ok(())
}

#[test]
fn names_stay_text() -> Result<()> {
    const NAME: &str = "</b><script>\"&\x1b[2J\u{9b}\u{202e}\n";
    let bytes = || {
        let mut module = Module::new();
        let variable = module.variable(module.function, 100, 150, &[REGISTER]);
        module.name(module.function, NAME);
        module.name(variable, [NAME.as_bytes(), b"\xff"].concat());
        module.bytes()
    };
    let mut report = Report::new(NAME, &bytes()?)?;
    report.compare_with(Report::new(NAME, &bytes()?)?);

    let (text, html) = (report.text(10), report.html());
    for page in [&text, &html] {
        assert!(!page.contains("\x1b[2J") && !page.contains(['\u{9b}', '\u{202e}']), "{page}");
    }
    assert_eq!(text.matches(r#"</b><script>"&\u{1b}[2J\u{9b}\u{202e}\n"#).count(), 5);
    assert!(!html.contains("<script") && html.contains("&lt;/b&gt;&lt;script&gt;&quot;&amp;"));
    assert!(!report.json().contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert_eq!(json(&report)["functions"][0]["name"], NAME);
    Ok(())
}
