//! Brings the text of inline assembly to the form that MIR has.

use varloc_mir::ir::Placeholder;

/// One of the instruction's operands.
#[derive(Clone, Copy)]
pub enum Position {
    Result(usize),
    Argument(usize),
}

/// What one of LLVM's operands stands for in the text.
#[derive(Clone, Copy)]
pub enum Mention {
    /// A register, or a constant.
    Single(Position),
    /// The registers of this operand and the next, which hold the halves of a number.
    Pair(Position),
    /// The memory at the address in a register.
    Memory(Position),
    /// The register that is always zero.
    Zero,
    Label(u32),
}

/// What the text may refer to.
pub struct Scope<'a> {
    /// One for each constraint that is no clobber.
    pub mentions: &'a [Mention],
    /// The number of the instruction's results.
    pub results: usize,
    /// What starts a comment.
    pub comment: &'a str,
}

/// Bytes that are not UTF-8 can only be in a string or a comment, where an escape does as well.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text
}

impl Scope<'_> {
    /// Turns LLVM's escapes into MIR's placeholders. None if an operand does not exist, or cannot
    /// take its modifier.
    pub fn substitute(&self, mut text: &str) -> Option<String> {
        let mut out = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            out.push_str(before);
            let escape;
            (escape, text) = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}')?,
                None if rest.starts_with(['$', '(', '|', ')']) => rest.split_at(1),
                None => rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count()),
            };
            match escape.split_once(':').unwrap_or((escape, "")) {
                ("$", _) if text.starts_with('{') => out += &Placeholder::Dollar.to_string(),
                ("$", _) => out.push('$'),
                // Of the texts for several dialects, the first counts.
                ("(" | ")", _) => {}
                ("|", _) => text = text.split_once("$)")?.1,
                ("", "uid") => out += &Placeholder::Unique.to_string(),
                ("", "comment") => out += self.comment,
                ("", "private") => out += ".L",
                (number, modifier) => {
                    out += &self
                        .spell(*self.mentions.get(number.parse::<usize>().ok()?)?, modifier)?;
                }
            }
        }
        Some(out + text)
    }

    fn spell(&self, mention: Mention, modifier: &str) -> Option<String> {
        let number = |position| match position {
            Position::Result(index) => index,
            Position::Argument(index) => self.results + index,
        };
        let operand = |number, modifier| Placeholder::Operand(number, modifier).to_string();
        Some(match (mention, modifier) {
            (Mention::Memory(at), "" | "a") | (Mention::Single(at), "a") => {
                format!("[{}]", operand(number(at), ""))
            }
            (Mention::Pair(at), "H") => operand(number(at) + 1, ""),
            (Mention::Single(at) | Mention::Pair(at), _) => operand(number(at), modifier),
            (Mention::Zero, "w") => "wzr".into(),
            (Mention::Zero, "" | "x") => "xzr".into(),
            (Mention::Label(label), "" | "c" | "l") => Placeholder::Label(label).to_string(),
            _ => return None,
        })
    }
}
