//! `varloc explain` shows what the object's DWARF says, and gives the right reason for each gap.

mod builds;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use testkit::{Build, Command, Target, fixture, project};

const FUNCTIONS: [&str; 6] = ["passed", "optimised", "reused", "framed", "pieces", "inlining"];

/// A build, and the IR of one fixture.
struct Subject {
    build: Build,
    ir: PathBuf,
}

impl Subject {
    fn new(test: &str, target: Target, source: &Path) -> Result<Self> {
        let build = Build::new(&format!("explain-{test}"), target)?;
        Ok(Subject { ir: build.clang(source, &["-O2"])?, build })
    }

    fn gaps(test: &str, target: Target) -> Result<Self> {
        Self::new(test, target, &fixture("explain/gaps.c"))
    }

    fn command(&self, function: &str, args: &[&str]) -> Result<Command> {
        let command = Command::varloc("explain")?.arg(&self.ir);
        Ok(command.args(["--function", function, "--width=200"]).args(args).env("NO_COLOR", ""))
    }

    fn page(&self, function: &str, args: &[&str]) -> Result<String> {
        self.build.step(&self.command(function, args)?)
    }

    fn error(&self, function: &str, args: &[&str]) -> Result<String> {
        let output = self.build.try_step(&self.command(function, args)?)?;
        let (_, message) = output.stderr.split_once(".ll: ").context("it names the input")?;
        Ok(message.into())
    }

    fn shows(&self, function: &str, words: &str) -> Result<()> {
        require_line(&self.page(function, &["--inlined"])?, words);
        Ok(())
    }
}

/// Requires a line with these words, however they are spaced.
#[track_caller]
fn require_line(page: &str, words: &str) {
    let has = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
    assert!(page.lines().any(has), "no line has `{words}`:\n{page}");
}

fn widest_line(page: &str) -> usize {
    page.lines().map(|line| line.chars().count()).max().unwrap_or(0)
}

/// The located variables at an address, sorted, each with its register, local or slot if it is in one.
type Located = Vec<(String, Option<String>)>;

/// Reads a page as a person would: a lane's mark says whether a variable is there, and its last note where.
fn read_page(page: &str) -> Result<Vec<(u64, Located)>> {
    let (heading, listing) = page.split_once("╵\n").context("a page has lanes")?;
    let mut columns = HashMap::new();
    for line in heading.lines() {
        let Some(turn) = line.chars().position(|c| "╭├".contains(c)) else { continue };
        let label = line.split([' ', '│', '╭', '├', '─']).find(|word| !word.is_empty());
        columns.insert(label.context("a lane has a name")?, turn / 2);
    }
    let count = columns.values().max().map_or(0, |last| last + 1);

    let (mut rows, mut notes) = (Vec::new(), vec![(String::new(), None); count]);
    let mut lines = listing.lines().peekable();
    let text = |line: &str| line.chars().skip(2 * count).collect::<String>();
    while let Some(line) = lines.next() {
        let Some(address) = text(line).split_once("     ").and_then(|it| hex(it.0.trim())) else {
            continue;
        };
        let more = std::iter::from_fn(|| lines.next_if(|line| text(line).starts_with("      ")));
        for line in [line].into_iter().chain(more) {
            let cells: Vec<_> =
                line.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
            if let [.., label, note] = cells[..]
                && let Some(&column) = columns.get(label)
                && !["popped", "overwritten", "destroyed"].iter().any(|it| note.starts_with(it))
            {
                let place = note.strip_prefix("in ").and_then(|it| it.split(',').next());
                notes[column] = (label.split('#').take(1).collect(), place.map(String::from));
            }
        }
        let marks = line.chars().step_by(2).zip(&notes);
        let mut located: Located =
            marks.filter(|(mark, _)| "●┃✕".contains(*mark)).map(|(_, note)| note.clone()).collect();
        located.sort();
        rows.push((address, located));
    }
    Ok(rows)
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// An entry as `llvm-dwarfdump` prints it.
struct Entry {
    depth: usize,
    name: String,
    ranges: Vec<Range<u64>>,
    /// Each expression, with its addresses.
    locations: Vec<(Range<u64>, String)>,
}

fn read_entry(text: &str) -> Option<Entry> {
    let depth = text.split_once(':')?.1.find("DW_TAG")?;
    let attribute = |name: &str| text.split_once(&format!("DW_AT_{name}\t("))?.1.lines().next();
    let address = |name| hex(attribute(name)?.trim_end_matches(')'));
    let listed = text.lines().filter_map(|line| {
        let (start, rest) = line.trim().strip_prefix('[')?.split_once(", ")?;
        let (end, expression) = rest.split_once(')')?;
        Some((hex(start)?..hex(end)?, expression.trim_matches([':', ' ', ')']).to_owned()))
    });
    let (ranges, mut locations): (Vec<_>, Vec<_>) = listed.partition(|(_, it)| it.is_empty());
    let single =
        attribute("const_value").or(attribute("location").filter(|it| it.starts_with("DW_OP")));
    locations.extend(single.map(|it| (0..u64::MAX, it.trim_end_matches(')').into())));
    let one_range = address("low_pc").zip(address("high_pc")).map(|(start, end)| start..end);
    let name =
        attribute("name").or(attribute("abstract_origin")).and_then(|it| it.split('"').nth(1));
    let ranges = ranges.into_iter().map(|(range, _)| range).chain(one_range).collect();
    Some(Entry { depth, name: name.unwrap_or_default().into(), ranges, locations })
}

fn place(expression: &str) -> Option<String> {
    match expression.split(' ').collect::<Vec<_>>()[..] {
        ["DW_OP_WASM_location", kind, index, "DW_OP_stack_value"] => {
            let index = hex(index.trim_end_matches(','))?;
            Some(format!("{} {index}", if kind == "0x0" { "local" } else { "stack" }))
        }
        ["DW_OP_regx", register] => Some(format!("v{}", &register[1..])),
        [operation, _] => operation.strip_prefix("DW_OP_reg").map(|number| format!("x{number}")),
        _ => None,
    }
}

fn located_at(entries: &[Entry], address: u64) -> Located {
    let mut located = Located::new();
    for (index, entry) in entries.iter().enumerate() {
        let scope = entries[..index].iter().rfind(|outer| outer.depth < entry.depth);
        if scope.is_some_and(|scope| scope.ranges.iter().any(|range| range.contains(&address))) {
            let here = entry.locations.iter().filter(|(range, _)| range.contains(&address));
            located.extend(here.map(|(_, expression)| (entry.name.clone(), place(expression))));
        }
    }
    located.sort();
    located
}

/// Requires that the `pages` have each instruction of `object`, with the locations in its DWARF.
fn require_pages_of(build: &Build, object: &Path, pages: &[String]) -> Result<()> {
    let dump = build.dwarfdump(object, &["--debug-info"])?;
    let entries: Vec<_> = dump.split("\n\n").filter_map(read_entry).collect();
    let mut shown = Vec::new();
    for page in pages {
        for (address, located) in read_page(page)? {
            assert_eq!(located, located_at(&entries, address), "at {address:x} in\n{page}");
            shown.push(address);
        }
    }
    let code = build.disassemble(object)?;
    let addresses = code.lines().filter(|line| line.starts_with(' ') && !line.contains("R_"));
    let addresses: Vec<_> =
        addresses.filter_map(|line| hex(line.split_once(':')?.0.trim())).collect();
    assert_eq!(shown, addresses);
    Ok(())
}

fn lanes_are_what_the_dwarf_says(target: Target) -> Result<()> {
    let subject = Subject::gaps("dwarf", target)?;
    for level in ["-O0", "-O2", "-Og"] {
        let object = subject.build.varloc(&subject.ir, &[level])?;
        let pages = FUNCTIONS.iter().map(|function| subject.page(function, &[level, "--inlined"]));
        require_pages_of(&subject.build, &object, &pages.collect::<Result<Vec<_>>>()?)?;
    }
    Ok(())
}

#[test]
fn lanes_are_what_the_dwarf_says_on_wasm32() -> Result<()> {
    lanes_are_what_the_dwarf_says(Target::Wasm32)
}

#[test]
fn lanes_are_what_the_dwarf_says_on_aarch64() -> Result<()> {
    lanes_are_what_the_dwarf_says(Target::Aarch64)
}

#[test]
fn each_gap_has_its_reason() -> Result<()> {
    let (wasm, aarch64) =
        (Subject::gaps("reasons", Target::Wasm32)?, Subject::gaps("reasons", Target::Aarch64)?);
    for subject in [&wasm, &aarch64] {
        subject.shows("passed", "i has no value in the IR yet")?;
        subject.shows("optimised", "unused 0% never had a value in the IR")?;
        subject.shows("optimised", "d dropped by the optimiser before us")?;
        subject.shows("inlining", "half#2 100% inlined from twice")?;
        subject.shows("inlining", "│ output(half, 0);")?;
    }
    wasm.shows("passed", "call output i popped here")?;
    aarch64.shows("passed", "destroyed by this call")?;
    aarch64.shows("passed", "i overwritten by this instruction")?;
    aarch64.shows("framed", "cells lives in the frame, which does not exist here")?;
    aarch64.shows("pieces", "pair the IR has only some of its pieces")?;
    assert!(aarch64.page("pieces", &["--debugger", "gdb"])?.contains("{in x0, missing}"));
    Ok(())
}

#[test]
fn a_loss_is_traced_round_a_loop() -> Result<()> {
    let subject = Subject::new("loop", Target::Wasm32, &fixture("example/collatz.c"))?;
    let page = subject.page("steps", &[])?;
    let (_, culprit) = page.split_once("start  overwritten at ").context(page.clone())?;
    let writes = |line: &str| ["local.set 0", "local.tee 0"].iter().any(|it| line.contains(it));
    let (_, body) = page.split_once(" loop").context("it has a loop")?;
    assert!(body.lines().any(|line| line.contains(&culprit[..4]) && writes(line)), "{page}");

    let folded = subject.page("steps", &["--variable", "start"])?;
    assert!(folded.contains(" instructions\n") && !folded.contains("count  "), "{folded}");
    Ok(())
}

#[test]
fn a_function_answers_to_each_of_its_names() -> Result<()> {
    let subject = Subject::new("names", Target::Aarch64, &fixture("explain/names.cpp"))?;
    for name in ["area", "Square::area", "geometry::Square::area", "_ZNK8geometry6Square4areaEv"] {
        subject.shows(name, "geometry::Square::area names.cpp:8, aarch64 -O2")?;
    }
    subject.shows("larger", "geometry::larger<int> names.cpp:13")?;
    assert_eq!(
        subject.error("scale", &[])?,
        "several functions are called `scale`; name one by its symbol:\n  \
         _ZN8geometry5scaleEi  (geometry::scale, names.cpp:10)\n  \
         _ZN8geometry5scaleEl  (geometry::scale, names.cpp:11)\n"
    );
    Ok(())
}

#[test]
fn a_wrong_name_gets_the_likely_ones() -> Result<()> {
    let subject = Subject::gaps("typos", Target::Wasm32)?;
    assert!(subject.error("Farmed", &[])?.contains("the nearest names are:\n  framed\n"));
    assert!(subject.error("reused", &["--variable", "sun"])?.contains("names are:\n  sum\n"));
    assert_eq!(
        subject.error("twice", &["--in=passed"])?,
        "no `twice` was inlined in any `passed`\n"
    );
    Ok(())
}

#[test]
fn inlined_code_goes_under_its_call_unless_it_is_asked_for() -> Result<()> {
    let subject = Subject::gaps("inlined", Target::Aarch64)?;
    let own = subject.page("inlining", &[])?;
    require_line(&own, "twice(input()); } in twice");
    require_line(&own, "--inlined adds 2 variables");
    assert!(!own.contains("half"), "{own}");

    require_line(
        &subject.page("inlining", &["--variable=half"])?,
        "half#2 100% inlined from twice",
    );
    for args in [&[][..], &["--in", "inlining"]] {
        let copies = subject.page("twice", args)?;
        require_line(&copies, "inlined 2 times in inlining");
        require_line(&copies, "│ output(half, 0);");
        assert!(!copies.contains("whole") && !copies.contains("bl input"), "{copies}");
    }
    Ok(())
}

#[test]
fn source_is_shown_as_text_or_said_to_be_missing() -> Result<()> {
    let folder = Build::new("explain-source-file", Target::Wasm32)?;
    let source = folder.write(
        "saved.c",
        b"\xef\xbb\xbf// one\r\n// two\rint f(int x) {\treturn x; } // \x1b[2J\xff",
    )?;
    let subject = Subject::new("source", Target::Wasm32, &source)?;
    subject.shows("f", "3 │ int f(int x) { return x; } // \\u{1b}[2J\u{fffd}")?;
    folder.remove()?;
    subject.shows("f", "3 │ saved.c:3")?;
    subject.shows("f", "saved.c was not found")
}

#[test]
fn colour_is_for_terminals_that_want_it() -> Result<()> {
    let subject = Subject::gaps("colour", Target::Wasm32)?;
    assert!(!subject.page("passed", &[])?.contains('\x1b'));
    let on_terminal = |no_color| {
        let line = r#""$VARLOC" explain "$IR" --function passed"#;
        let script =
            Command::new("script").args(["--quiet", "--return", "--command", line, "/dev/null"]);
        let script = script.env("VARLOC", project::varloc()?).env("IR", &subject.ir);
        subject.build.step(&script.env("TERM", "xterm").env("NO_COLOR", no_color))
    };
    assert!(on_terminal("")?.contains("\x1b[31mpopped here"));
    assert!(!on_terminal("1")?.contains('\x1b'));
    Ok(())
}

#[test]
fn a_page_fits_its_terminal() -> Result<()> {
    let subject = Subject::gaps("width", Target::Aarch64)?;
    let line = r#"stty cols 64 rows 24; "$VARLOC" explain "$IR" --function framed"#;
    let script =
        Command::new("script").args(["--quiet", "--return", "--command", line, "/dev/null"]);
    let script = script.env("VARLOC", project::varloc()?).env("IR", &subject.ir);
    let narrow = subject.build.step(&script.env("NO_COLOR", "1"))?.replace('\r', "");
    assert!(widest_line(&narrow) <= 64 && widest_line(&subject.page("framed", &[])?) > 64);
    assert_eq!(narrow, subject.page("framed", &["--width=64"])?);
    Ok(())
}

#[test]
fn it_names_the_pass_that_cost_a_variable_or_a_stop() -> Result<()> {
    let build = Build::new("explain-costs", Target::Aarch64)?;
    let flags = ["-O2", "-Xclang", "-disable-llvm-passes"];
    let subject = Subject { ir: build.clang(&fixture("explain/costs.c"), &flags)?, build };
    let page = subject.page("larger", &["--optimise"])?;
    let words = page.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("unused 0% dropped by `remove-unused-values`"), "{page}");
    assert!(words.contains("5 │ most = a; removed by `form-selects`"), "{page}");

    let page = subject.page("larger", &["--optimise", "-Og"])?;
    assert!(!page.contains("dropped") && !page.contains("no stop"), "{page}");
    Ok(())
}
