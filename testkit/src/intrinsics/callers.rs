//! Writes a function in C for each intrinsic, which calls it as `fixtures/intrinsics/trial.h` says.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result};

use super::declarations::Declaration;
use super::headers::{Argument, Header};
use crate::toolkit::Entry;
use crate::{Llvm, fixture};

/// More than any constant may be.
const TOO_LARGE: i64 = 1000;

struct Caller<'a> {
    intrinsic: &'a Declaration,
    arguments: Vec<Argument>,
}

pub fn includes(header: Header) -> String {
    header.files().iter().map(|file| format!("#include <{file}>\n")).collect()
}

/// The source of the callers of `intrinsics`, and of their list.
pub fn source(header: Header, intrinsics: &[Declaration], seed: u64) -> Result<String> {
    let callers = intrinsics.iter().map(|intrinsic| Caller::new(header, intrinsic));
    let mut callers = callers.collect::<Result<Vec<_>>>()?;
    let mut source = includes(header) + &fs::read_to_string(fixture("intrinsics/trial.h"))?;
    source = source.replace("#pragma once\n", "");
    find_ranges(header, &source, &mut callers)?;

    let mut random = fastrand::Rng::with_seed(seed);
    source.extend(callers.iter().map(|caller| caller.definition(&mut random)));
    source += "const struct caller callers[] = {\n";
    for caller in &callers {
        let (name, result) = (&caller.intrinsic.name, header.result_lanes(caller.intrinsic));
        let lanes = caller.lanes();
        source += &format!("  {{\"{name}\", call_{name}, '{result}', \"{lanes}\"}},\n");
    }
    Ok(source + "  {0},\n};\n")
}

impl<'a> Caller<'a> {
    fn new(header: Header, intrinsic: &'a Declaration) -> Result<Self> {
        let arguments = (0..intrinsic.parameters.len()).map(|at| header.argument(intrinsic, at));
        let arguments = arguments.collect::<Option<_>>();
        let arguments = arguments.with_context(|| format!("cannot call {intrinsic:?}"))?;
        Ok(Caller { intrinsic, arguments })
    }

    /// The kind of lanes of each argument.
    fn lanes(&self) -> String {
        let lanes = |it: &Argument| if let Argument::Seeded(_, lanes) = it { *lanes } else { 'd' };
        self.arguments.iter().map(lanes).collect()
    }

    /// An intrinsic with constants is called with the least, the greatest and a random choice.
    fn definition(&self, random: &mut fastrand::Rng) -> String {
        let mut calls = vec![
            self.call(|_, least, _| least),
            self.call(|_, _, greatest| greatest),
            self.call(|_, least, greatest| random.i64(least..=greatest)),
        ];
        calls.dedup();
        let record = |(index, call)| format!("  RECORD({index}, {call});\n");
        let body: String = calls.iter().enumerate().map(record).collect();
        format!("static void call_{}(struct trial *trial) {{\n{body}}}\n", self.intrinsic.name)
    }

    /// `choose` is given the index and the range of each constant. An unknown range is only zero.
    fn call(&self, mut choose: impl FnMut(usize, i64, i64) -> i64) -> String {
        let text = |(index, argument): (usize, &Argument)| match *argument {
            Argument::Seeded(ref ty, _) => format!("ARGUMENT({ty}, {index})"),
            Argument::Between(least, greatest) => choose(index, least, greatest).to_string(),
            Argument::Checked => choose(index, 0, 0).to_string(),
            Argument::Text(text) => text.into(),
        };
        let arguments: Vec<_> = self.arguments.iter().enumerate().map(text).collect();
        format!("{}({})", self.intrinsic.name, arguments.join(", "))
    }
}

/// Gives clang one line for each [checked](Argument::Checked) constant, and reads its complaints.
fn find_ranges(header: Header, prelude: &str, callers: &mut [Caller<'_>]) -> Result<()> {
    let mut unknown = Vec::new();
    let mut probe = format!("{prelude}void probe(struct trial *trial) {{\n#line 1 \"probe\"\n");
    for (number, caller) in callers.iter().enumerate() {
        let arguments = caller.arguments.iter().enumerate();
        for (index, _) in arguments.filter(|it| matches!(it.1, Argument::Checked)) {
            let call = caller.call(|at, _, _| if at == index { TOO_LARGE } else { 0 });
            probe += &format!("(void){call};\n");
            unknown.push((number, index));
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    let complaints = complaints(header, &(probe + "}\n"))?;
    let ranges: HashMap<_, _> = complaints.lines().filter_map(line_and_range).collect();
    for (line, (number, index)) in (1..).zip(unknown) {
        let caller = &mut callers[number];
        let missing = || format!("clang gives no range for `{}`", caller.intrinsic.name);
        caller.arguments[index] = ranges.get(&line).with_context(missing)?.clone();
    }
    Ok(())
}

fn complaints(header: Header, source: &str) -> Result<String> {
    let entry = Entry::new("intrinsics-ranges", (header.flags(), source))?;
    let complaints = entry.file("complaints.txt", |path| {
        let probe = entry.file("probe.c", |path| Ok(fs::write(path, source)?))?;
        let clang = Llvm::V22.clang(header.target()).args(header.flags());
        let flags = ["-fsyntax-only", "-ferror-limit=0", "-fno-caret-diagnostics"];
        Ok(fs::write(path, clang.args(flags).arg(probe).output()?.stderr)?)
    })?;
    Ok(fs::read_to_string(complaints)?)
}

/// Reads `probe:7:1: error: argument value 1000 is outside the valid range [1, 8]`.
fn line_and_range(complaint: &str) -> Option<(usize, Argument)> {
    let (line, rest) = complaint.strip_prefix("probe:")?.split_once(':')?;
    let (least, greatest) = rest.split_once("range [")?.1.split_once(']')?.0.split_once(", ")?;
    Some((line.parse().ok()?, Argument::Between(least.parse().ok()?, greatest.parse().ok()?)))
}
