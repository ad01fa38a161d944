//! A function's instructions as text, with symbols for relocations and addresses for branches.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use varloc_binary::{Code, Error};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

use crate::names;

pub(super) struct Instruction {
    pub addresses: Range<u64>,
    pub text: String,
}

/// The symbols that relocations name, by their addresses.
struct References(BTreeMap<u64, String>);

impl References {
    fn new(code: &Code<'_>) -> Self {
        let text = |&(address, name, addend): &(u64, &str, i64)| {
            let name = readable(name).unwrap_or_else(|| name.into());
            (address, if addend == 0 { name } else { format!("{name}{addend:+}") })
        };
        References(code.references.iter().map(text).collect())
    }

    fn inside(&self, addresses: &Range<u64>) -> Option<&String> {
        self.0.range(addresses.clone()).next().map(|(_, symbol)| symbol)
    }
}

/// The name in a symbol of Rust or C++.
fn readable(symbol: &str) -> Option<String> {
    names::demangled(symbol).or_else(|| {
        // A short name of C's could pass for a mangled type.
        let symbol = cpp_demangle::Symbol::new(Some(symbol).filter(|it| it.starts_with("_Z"))?);
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        symbol.ok()?.demangle_with_options(&options).ok()
    })
}

/// An offset in the code's section, as the page shows it.
pub(super) fn offset(offset: u64) -> String {
    format!("{offset:04x}")
}

pub(super) fn aarch64(code: &Code<'_>, start: u64) -> Vec<Instruction> {
    let references = References::new(code);
    let instruction = |(address, word): (u64, &[u8; 4])| {
        let addresses = address..address + 4;
        let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(word)) else {
            return Instruction {
                addresses,
                text: format!(".inst {:#010x}", u32::from_le_bytes(*word)),
            };
        };
        let text = decoded.to_string();
        let distance = decoded.operands.iter().find_map(|operand| match *operand {
            Operand::PCOffset(distance) => Some(distance),
            _ => None,
        });
        let target =
            distance.map(|it| offset((address - code.section_address).wrapping_add_signed(it)));
        let text = match (text.split_once('$').zip(target), references.inside(&addresses)) {
            (Some(((head, _), target)), symbol) => format!("{head}{}", symbol.unwrap_or(&target)),
            (None, Some(symbol)) => format!("{text} <{symbol}>"),
            (None, None) => text,
        };
        Instruction { addresses, text }
    };
    (start..).step_by(4).zip(code.bytes.as_chunks().0).map(instruction).collect()
}

pub(super) fn wasm(
    object: &[u8],
    code: &Code<'_>,
    extent: Range<u64>,
) -> Result<Vec<Instruction>, Error> {
    // The data and the DWARF follow, and may be far larger.
    let object = &object[..code.section.end as usize];
    let base = code.section.start;
    let wanted = base + extent.start..base + extent.end;
    let mut excerpt = Excerpt { wanted, lines: Vec::new(), is_inside: false };
    let printed = wasmprinter::Config::new().indent_text("").print(object, &mut excerpt);
    printed.map_err(|error| Error::damaged("wasm", error))?;
    let lines = excerpt.lines.iter().map(|(at, line)| (at - base, line.trim()));
    // The declaration of locals has no line of its own if it is empty, and the last `end` is a bracket.
    let lines = lines.filter(|(_, line)| !line.starts_with(['(', ')']));
    let lines: Vec<_> = lines.chain([(extent.end - 1, "end"), (extent.end, "")]).collect();

    let references = References::new(code);
    let instruction = |&[(start, line), (end, _)]: &[(u64, &str); 2]| {
        let line = line.split(" ;;").next().unwrap_or_default();
        let text = match references.inside(&(start..end)) {
            Some(symbol) => format!("{} {symbol}", mnemonic(line)),
            None => without_labels(line),
        };
        Instruction { addresses: start..end, text }
    };
    let mut instructions: Vec<_> = lines.array_windows().map(instruction).collect();
    add_branch_targets(&mut instructions);
    Ok(instructions)
}

/// The lines of a module's text that stand for some of its bytes, each with its offset.
struct Excerpt {
    wanted: Range<u64>,
    lines: Vec<(u64, String)>,
    is_inside: bool,
}

impl wasmprinter::Print for Excerpt {
    fn start_line(&mut self, offset: Option<u64>) {
        let offset = offset.filter(|offset| self.wanted.contains(offset));
        self.is_inside = offset.is_some();
        self.lines.extend(offset.map(|offset| (offset, String::new())));
    }

    fn write_str(&mut self, text: &str) -> io::Result<()> {
        if let Some((_, line)) = self.lines.last_mut().filter(|_| self.is_inside) {
            line.push_str(text);
        }
        Ok(())
    }
}

/// Drops the comments that number the targets of branches, such as ` (;@2;)`.
fn without_labels(line: &str) -> String {
    line.split(" (;@")
        .map(|part| {
            part.split_once(";)")
                .filter(|(number, _)| number.parse::<u32>().is_ok())
                .map_or(part, |(_, rest)| rest)
        })
        .collect()
}

fn mnemonic(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// Adds to each `br` and `br_if` the address of the `loop` or `end` that it goes to.
fn add_branch_targets(instructions: &mut [Instruction]) {
    // The instruction that opens each scope, and the branches to it so far.
    let mut scopes = Vec::<(usize, Vec<usize>)>::new();
    for index in 0..instructions.len() {
        let text = &instructions[index].text;
        match mnemonic(text) {
            "block" | "loop" | "if" | "try" | "try_table" => scopes.push((index, Vec::new())),
            "br" | "br_if" => {
                let depth = text.rsplit(' ').next().and_then(|depth| depth.parse().ok());
                if let Some((_, branches)) =
                    depth.and_then(|depth| scopes.iter_mut().nth_back(depth))
                {
                    branches.push(index);
                }
            }
            "end" | "delegate" => {
                let Some((opener, branches)) = scopes.pop() else { continue };
                let target =
                    if mnemonic(&instructions[opener].text) == "loop" { opener } else { index };
                let target = format!(" → {}", offset(instructions[target].addresses.start));
                branches.into_iter().for_each(|branch| instructions[branch].text += &target);
            }
            _ => {}
        }
    }
}
