//! A function's instructions as text, with symbols for relocations and addresses for branches.

use std::collections::BTreeMap;
use std::ops::Range;

use varloc_binary::{Code, Error};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

pub(super) struct Instruction {
    pub addresses: Range<u64>,
    pub text: String,
}

/// The symbols that relocations name, by their addresses.
struct References(BTreeMap<u64, String>);

impl References {
    fn new(code: &Code<'_>) -> Self {
        let text = |&(address, name, addend): &(u64, &str, i64)| match addend {
            0 => (address, name.into()),
            _ => (address, format!("{name}{addend:+}")),
        };
        References(code.references.iter().map(text).collect())
    }

    fn inside(&self, addresses: &Range<u64>) -> Option<&String> {
        self.0.range(addresses.clone()).next().map(|(_, symbol)| symbol)
    }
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
    let mut storage = String::new();
    let lines = wasmprinter::Config::new().offsets_and_lines(object, &mut storage);
    let lines = lines.map_err(|error| Error::damaged("wasm", error))?;
    let lines =
        lines.filter_map(|(at, line)| Some((at?.checked_sub(code.section.start)?, line.trim())));
    // The declaration of locals has no line of its own if it is empty, and the last `end` is a bracket.
    let lines =
        lines.filter(|&(address, line)| extent.contains(&address) && !line.starts_with(['(', ')']));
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
