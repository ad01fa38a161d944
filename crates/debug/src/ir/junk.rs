//! Puts bytes that differ between the twin's runs where the IR has `undef` or `poison`.
//!
//! Left alone, llc would give both runs the same arbitrary value, which would pass for the truth.

use rustc_hash::FxHashMap;

use super::Instruction;
use super::text::{items, type_bits, words};

/// The size of the run time's `__twin_junk`, in bits.
const JUNK_BITS: u32 = 8 * 256;

/// The values that stand for one function's undefined constants.
#[derive(Default)]
pub struct Junk {
    /// By type and constant.
    names: FxHashMap<(String, String), String>,
    /// The instructions that compute them, for the top of the function.
    pub definitions: String,
}

impl Junk {
    /// An instruction's operands, with none that is undefined in whole or in part.
    pub fn operands(&mut self, instruction: &Instruction<'_>) -> String {
        let mut text = instruction.items.join(", ");
        if !is_spoilt(&text) {
            return text;
        }
        if instruction.opcode == "phi" {
            return self.phi(instruction).unwrap_or(text);
        }
        let call = instruction.call().filter(|_| matches!(instruction.opcode, "call" | "invoke"));
        let operands = call.map_or_else(|| instruction.items.clone(), |(_, arguments)| arguments);
        for operand in operands {
            if let [before @ .., constant] = &words(operand)[..]
                && let Some(ty) = before.iter().copied().find(|word| fits(word))
                && let Some(name) = self.value(ty, constant)
            {
                text = replace_operand(&text, operand, &format!("{} {name}", before.join(" ")));
            }
        }
        text
    }

    /// An instruction as it is, but for those operands and without its metadata.
    pub fn copy(&mut self, instruction: &Instruction<'_>) -> String {
        let result = instruction.result.map(|name| format!("{name} = ")).unwrap_or_default();
        let mark = if instruction.is_musttail { "musttail " } else { "" };
        format!("{result}{mark}{} {}", instruction.opcode, self.operands(instruction))
    }

    fn phi(&mut self, phi: &Instruction<'_>) -> Option<String> {
        let words = words(phi.items.first()?);
        let (&first, head) = words.split_last()?;
        let ty = head.last().filter(|ty| fits(ty))?;
        let edge = |edge: &str| {
            let [value, block] = items(edge.get(1..edge.len() - 1)?)[..] else { return None };
            Some(format!("[ {}, {block} ]", self.value(ty, value).as_deref().unwrap_or(value)))
        };
        let edges = std::iter::once(first).chain(phi.items[1..].iter().copied()).map(edge);
        Some(format!("{} {}", head.join(" "), edges.collect::<Option<Vec<_>>>()?.join(", ")))
    }

    /// What stands for a constant, if that or some of its members are undefined.
    fn value(&mut self, ty: &str, constant: &str) -> Option<String> {
        if !is_spoilt(constant) {
            return None;
        }
        let key = (ty.to_owned(), constant.to_owned());
        if let Some(name) = self.names.get(&key) {
            return Some(name.clone());
        }
        let mut name = None;
        if matches!(constant, "undef" | "poison") {
            name = Some(self.define(&format!("load {ty}, ptr @__twin_junk")));
        }
        for (index, member) in members(constant).into_iter().flatten().enumerate() {
            if let [member_ty, member] = words(member)[..]
                && let Some(member) = self.value(member_ty, member)
            {
                let so_far = name.as_deref().unwrap_or(constant);
                let insert = format!("insertvalue {ty} {so_far}, {member_ty} {member}, {index}");
                name = Some(self.define(&insert));
            }
        }
        self.names.insert(key, name.clone()?);
        name
    }

    fn define(&mut self, instruction: &str) -> String {
        let name = format!("%twin.junk.{}", self.definitions.len());
        self.definitions += &format!("  {name} = {instruction}\n");
        name
    }
}

fn is_spoilt(text: &str) -> bool {
    text.contains("undef") || text.contains("poison")
}

/// The members of a structure's or an array's type or constant.
fn members(text: &str) -> Option<Vec<&str>> {
    Some(items(text.strip_prefix(['{', '['])?.strip_suffix(['}', ']'])?))
}

/// Whether a word is the type of a scalar or of an aggregate that the junk is large enough for.
/// A vector is left alone, since a shuffle's mask must be a constant.
fn fits(word: &str) -> bool {
    most_bits(word).is_some_and(|bits| bits <= JUNK_BITS)
}

fn most_bits(ty: &str) -> Option<u32> {
    const MOST_ALIGNMENT: u32 = 128;
    match (ty.as_bytes().first()?, members(ty)) {
        (b'<', _) => None,
        (b'[', Some(list)) => {
            let (count, element) = list.first()?.split_once(" x ")?;
            most_bits(element)?.checked_mul(count.parse().ok()?)
        }
        (_, Some(list)) => {
            list.into_iter().try_fold(0, |sum: u32, ty| sum.checked_add(most_bits(ty)?))
        }
        (_, None) => type_bits(ty, 64)?.checked_next_multiple_of(MOST_ALIGNMENT),
    }
}

/// Leaves alone the same text inside a constant aggregate, where no instruction's result may stand.
fn replace_operand(text: &str, operand: &str, replacement: &str) -> String {
    let outside_constants = |&(start, _): &(usize, &str)| {
        let count = |brackets: [char; 3]| text[..start].matches(brackets).count();
        count(['<', '[', '{']) == count(['>', ']', '}'])
    };
    match text.match_indices(operand).find(outside_constants) {
        Some((start, _)) => [&text[..start], replacement, &text[start + operand.len()..]].concat(),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_undefined_member_of_a_constant_is_replaced() {
        let mut junk = Junk::default();
        let phi =
            Instruction::parse("%p = phi { i1, ptr } [ { i1 false, ptr undef }, %a ], [ %v, %b ]");
        let operands = junk.operands(&phi);
        let [load, insert] = junk.definitions.lines().collect::<Vec<_>>()[..] else {
            panic!("{}", junk.definitions)
        };
        assert_eq!(load, "  %twin.junk.0 = load ptr, ptr @__twin_junk");
        assert!(insert.ends_with("{ i1 false, ptr undef }, ptr %twin.junk.0, 1"), "{insert}");
        assert_eq!(operands, format!("{{ i1, ptr }} [ {}, %a ], [ %v, %b ]", words(insert)[0]));
    }
}
