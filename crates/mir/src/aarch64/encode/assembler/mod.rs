//! A small assembler, for what libraries put in inline assembly.
//!
//! Each statement is one instruction, which becomes an [`Op`] for the
//! encoder wherever there is one. Labels are private to their piece of assembly.

mod branch;
mod integer;
mod memory;
mod operand;
mod system;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use varloc_emit::{Aarch64Field, Address, FrameRule, Reference, Relocation};

use self::operand::Term;
use super::word;
use crate::aarch64::isa::{Inst, Op, Register};
use crate::ir::{Operand, Provenance, Symbols};
use crate::{Error, Result};

/// Why a statement was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Refusal {
    Unknown,
    Operands,
}

/// What one group of instructions makes of a statement.
type Attempt = std::result::Result<u32, Refusal>;

fn checked(word: Option<u32>) -> Attempt {
    word.ok_or(Refusal::Operands)
}

/// `op` on these registers, results first.
fn encode(op: Op, registers: &[Register]) -> Option<u32> {
    let operands: Vec<Operand> = registers.iter().map(|&register| register.into()).collect();
    let (results, args) = operands.split_at(op.arity().0.unwrap_or(0));
    word::encode(&Inst::new(op, results, args, Provenance::default()))
}

/// Appends the code of `template`, whose `operands` are in their registers.
pub fn assemble(
    template: &str,
    operands: &[Operand],
    symbols: &Symbols,
    output: &mut varloc_emit::Function,
) -> Result<()> {
    let text = with_registers(template, operands)?;
    let mut assembler = Assembler { symbols, labels: FxHashMap::default(), output };
    for statement in assembler.place_labels(&text)? {
        let (name, rest) = statement.split_once(char::is_whitespace).unwrap_or((statement, ""));
        let name = name.to_ascii_lowercase();
        assembler.statement(&name, &operand::list(rest)).map_err(|refusal| {
            Error::unsupported(match refusal {
                Refusal::Unknown => format!("the instruction `{name}` in inline assembly"),
                Refusal::Operands => {
                    format!("`{name}` with the operands `{}` in inline assembly", rest.trim())
                }
            })
        })?;
    }
    Ok(())
}

/// Replaces each `${N}` and `${N:view}` with the name of a register.
fn with_registers(mut template: &str, operands: &[Operand]) -> Result<String> {
    let mut text = String::new();
    while let Some((before, rest)) = template.split_once("${") {
        let mention;
        (mention, template) = rest.split_once('}').unwrap_or((rest, ""));
        let (index, view) = mention.split_once(':').unwrap_or((mention, ""));
        let operand = index.parse::<usize>().ok().and_then(|index| operands.get(index));
        let register = operand.and_then(|&operand| Register::of(operand));
        let register = register.ok_or_else(|| Error::invalid("assembly names no operand"))?;
        let view = match (view, register.is_float()) {
            ("", false) => "x",
            ("", true) => "v",
            ("w" | "x", false) | ("b" | "h" | "s" | "d" | "q", true) => view,
            _ => {
                let message = format!("the modifier `{view}` on this operand of inline assembly");
                return Err(Error::unsupported(message));
            }
        };
        text += &format!("{before}{view}{}", register.number());
    }
    Ok(text + template)
}

struct Assembler<'a> {
    symbols: &'a Symbols,
    /// The offsets of each label. One that is a number may have several.
    labels: FxHashMap<&'a str, Vec<u32>>,
    output: &'a mut varloc_emit::Function,
}

impl<'a> Assembler<'a> {
    fn offset(&self) -> u32 {
        self.output.code.len() as u32
    }

    /// Gives the statements, without their labels.
    fn place_labels(&mut self, text: &'a str) -> Result<Vec<&'a str>> {
        let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c));
        let (mut statements, mut offset) = (Vec::new(), self.offset());
        for mut statement in text.lines().map(str::trim) {
            while let Some((label, rest)) = statement.split_once(':').filter(|it| is_name(it.0)) {
                let places = self.labels.entry(label).or_default();
                if !places.is_empty() && label.parse::<u32>().is_err() {
                    return Err(Error::invalid(format!("the label `{label}` is defined twice")));
                }
                if self.symbols.find(label).is_some() {
                    return Err(Error::unsupported(format!("assembly that defines `{label}`")));
                }
                places.push(offset);
                statement = rest.trim_start();
            }
            if !statement.is_empty() {
                offset += if statement.starts_with(".cfi_") { 0 } else { 4 };
                statements.push(statement);
            }
        }
        Ok(statements)
    }

    /// How many instructions on `label` is. `1f` is the next `1`, and `1b` the last.
    fn distance(&self, label: &str) -> Option<i32> {
        let here = self.offset();
        let target = match (label, self.labels.get(label)) {
            (".", _) => here,
            (_, Some(places)) => places[0],
            _ => {
                let places = self.labels.get(label.strip_suffix(['b', 'f'])?)?;
                let next = places.partition_point(|&place| place <= here);
                *places.get(next.checked_sub(label.ends_with('b').into())?)?
            }
        };
        Some((target as i32 - here as i32) / 4)
    }

    /// Has the linker fill a field of the present instruction with the address of `name`.
    fn refer(&mut self, field: Aarch64Field, name: &str) -> Option<()> {
        let address = Address { symbol: self.symbols.find(name)?.into(), addend: 0 };
        let (offset, reference) = (self.offset(), Reference::Aarch64(field, address));
        self.output.relocations.push(Relocation { offset, reference });
        Some(())
    }

    fn statement(&mut self, name: &str, terms: &[Term<'_>]) -> std::result::Result<(), Refusal> {
        if let (".cfi_undefined", [Term::Register(view)]) = (name, terms) {
            let rule = FrameRule::Undefined(view.register.dwarf_number());
            self.output.frame_rules.push((self.offset(), rule));
            return Ok(());
        }
        let groups = [integer::assemble, memory::assemble, system::assemble];
        let mut attempts = groups.into_iter().map(|group| group(name, terms));
        let known = attempts.find(|attempt| *attempt != Err(Refusal::Unknown));
        let word = known.unwrap_or_else(|| self.branch(name, terms))?;
        self.output.code.extend(word.to_le_bytes());
        Ok(())
    }
}
