//! Cuts what LLVM's tools print of an object down to what can be reviewed in a diff.
//!
//! Offsets into debug sections go, since one new attribute would change all that follow it. Addresses
//! stay, and are those of the disassembly.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use crate::Build;

/// Attributes that say nothing about where a variable is or what it is.
const UNINTERESTING: &[&str] = &[
    "call_column",
    "call_file",
    "comp_dir",
    "decl_column",
    "decl_file",
    "external",
    "producer",
    "prototyped",
    "stmt_list",
];

/// The code, the debugging entries and the line table.
pub(super) fn listing(build: &Build, object: &Path) -> Result<String> {
    let code = code(&build.disassemble(object)?)?;
    let entries = entries(&build.dwarfdump(object, &["--debug-info"])?)?;
    let lines = line_table(&build.dwarfdump(object, &["--debug-line"])?)?;
    Ok(format!("== Code{code}\n\n== Entries{entries}\n\n== Lines{lines}\n"))
}

/// One line an instruction, with the symbol of its relocation in angle brackets.
fn code(disassembly: &str) -> Result<String> {
    let mut text = String::new();
    for line in disassembly.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        match words[..] {
            [] | [_, "<CODE>:"] | ["Disassembly", ..] | [.., "file", "format", _] => {}
            [_, name] if name.ends_with(">:") => {
                write!(text, "\n{}:", name.trim_matches(['<', '>', ':']))?
            }
            [_, kind, symbol] if kind.starts_with("R_") => {
                // A branch that awaits its relocation is printed as going to itself.
                if let Some(operand) = text
                    .rfind(" 0x")
                    .filter(|_| kind.starts_with("R_AARCH64") && text.ends_with('>'))
                {
                    text.truncate(operand);
                }
                write!(text, " <{}>", symbol.trim_end_matches("+0"))?;
            }
            [first, ..] => {
                // The comments repeat an operand, or number labels across the whole file.
                let is_comment = |word: &&str| matches!(*word, "#" | "//");
                let address = first
                    .strip_suffix(':')
                    .filter(|digits| u64::from_str_radix(digits, 16).is_ok());
                let rest: Vec<_> = words[address.is_some().into()..]
                    .iter()
                    .copied()
                    .take_while(|w| !is_comment(w))
                    .collect();
                if !rest.is_empty() {
                    let address = address.map(|digits| format!("0x{digits}")).unwrap_or_default();
                    write!(text, "\n  {address:>5}  {}", rest.join(" "))?;
                }
            }
        }
    }
    Ok(text)
}

/// One line an entry, and below it one for each location and range.
fn entries(dump: &str) -> Result<String> {
    let mut text = String::new();
    let (mut indent, mut below) = ("", String::new());
    for line in dump.lines() {
        if let Some((before, tag)) = line.split_once("DW_TAG_").filter(|_| line.starts_with("0x")) {
            indent = before.split_once(": ").map_or("", |(_, indent)| indent);
            write!(text, "{}\n{indent}{}", std::mem::take(&mut below), tag.trim_end())?;
        } else if let Some((name, value)) =
            line.trim().strip_prefix("DW_AT_").and_then(|rest| rest.split_once('\t'))
        {
            let value = value.strip_prefix('(').unwrap_or(value);
            if UNINTERESTING.contains(&name) || name.ends_with("_base") && name != "frame_base" {
                continue;
            }
            match value.strip_suffix(')') {
                None => write!(below, "\n{indent}    {name}:")?,
                Some(value) if value.starts_with("DW_OP") => {
                    write!(below, "\n{indent}    {name}: {}", trim_zeros(value))?
                }
                Some(value) => write!(text, " {name}={}", without_offset(value))?,
            }
        } else if let Some(range) = line.trim().strip_prefix('[') {
            // The last item of a list also closes the attribute's parenthesis.
            let unbalanced = range.matches(')').count() > range.matches('(').count() + 1;
            write!(
                below,
                "\n{indent}      [{}",
                trim_zeros(&range[..range.len() - usize::from(unbalanced)])
            )?;
        }
    }
    Ok(text + &below)
}

/// Turns a reference such as `0x0000002a "int"` into `"int"`.
fn without_offset(value: &str) -> String {
    match value.split_once(' ') {
        Some((offset, name)) if offset.starts_with("0x") && name.starts_with('"') => name.into(),
        _ if value.starts_with('"') => value.into(),
        _ => trim_zeros(value),
    }
}

/// Drops the leading zeros of every hexadecimal number, and the offset of a named entry in an expression.
fn trim_zeros(text: &str) -> String {
    let mut parts = text.split("0x");
    let mut trimmed = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) =
            part.split_at(part.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(part.len()));
        if let Some(name) = rest.strip_prefix(") \"").filter(|_| trimmed.ends_with('(')) {
            trimmed.pop();
            trimmed.extend(["\"", name]);
        } else {
            let digits = digits.trim_start_matches('0');
            trimmed.extend(["0x", if digits.is_empty() { "0" } else { digits }, rest]);
        }
    }
    trimmed
}

/// One line a row: address, line, column and flags.
fn line_table(dump: &str) -> Result<String> {
    let mut text = String::new();
    for row in dump.lines().filter(|line| line.starts_with("0x")) {
        if let [address, line, column, _file, _isa, _discriminator, _op_index, ref flags @ ..] =
            row.split_whitespace().collect::<Vec<_>>()[..]
        {
            let row = format!(
                "{:>5}  {:<7} {}",
                trim_zeros(address),
                format!("{line}:{column}"),
                flags.join(" ")
            );
            write!(text, "\n  {}", row.trim_end())?;
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    fn listing_from_llc(target: Target, version: &str) -> Result<String> {
        let build = Build::new(&format!("golden-listing{version}"), target)?;
        let source = "int input(void);\nvoid output(int, int);\nvoid f(void) {\n  int i = input();\n  \
                      int j = input();\n  output(i, j);\n  output(0, 0);\n}\n";
        let ir = build.clang(&build.write("f.c", source)?, &["-O2", version])?;
        listing(&build, &build.llc(&ir, &["-O2"])?)
    }

    #[test]
    fn locations_lines_and_code_share_their_addresses() -> Result<()> {
        let wasm = [
            "f:\n    0x3  call 0 <input>\n    0x9  call 0 <input>\n    0xf  call 1 <output>\n",
            "variable name=\"j\" decl_line=5 type=\"int\"\n        location:\n          \
             [0xf, 0x15): DW_OP_WASM_location 0x2 0x1, DW_OP_stack_value\n",
            "\n    0x3  4:11    is_stmt prologue_end\n",
        ];
        let aarch64 =
            ["\n   0x14  bl <input>\n   0x18  mov w1, w0\n", "[0x1c, 0x24): DW_OP_reg1 W1\n"];
        for version in ["-gdwarf-4", "-gdwarf-5"] {
            for (target, excerpts) in [(Target::Wasm32, &wasm[..]), (Target::Aarch64, &aarch64)] {
                let listing = listing_from_llc(target, version)?;
                for excerpt in excerpts {
                    assert!(listing.contains(excerpt), "no {excerpt:?} in\n{listing}");
                }
            }
        }
        Ok(())
    }
}
