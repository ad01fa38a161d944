//! Brings the text of inline assembly to the form that MIR has: one statement on each line, no
//! comments, and no operands but registers.

/// What one of LLVM's operands stands for in the text.
pub enum Mention {
    /// The register of this result or argument of the instruction.
    Register(usize),
    /// The memory at the address in that register.
    Memory(usize),
    Number(i64),
    /// This argument of the instruction, which the optimiser has yet to make a number.
    Pending(usize),
    /// A symbol, perhaps with an offset.
    Address(String),
}

/// The statements of `text`. A string could hide what looks like a comment, but no statement that
/// varloc assembles has one.
pub fn statements(mut text: &str) -> String {
    let mut code = String::new();
    while let Some(start) = text.find('/') {
        code.push_str(&text[..start]);
        let rest = &text[start + 1..];
        text = if rest.starts_with('/') {
            &rest[rest.find('\n').unwrap_or(rest.len())..]
        } else if let Some((_, after)) = rest.strip_prefix('*').and_then(|it| it.split_once("*/")) {
            code.push(' ');
            after
        } else {
            code.push('/');
            rest
        };
    }
    code.push_str(text);
    let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let statements = lines.flat_map(|line| line.split(';')).map(str::trim);
    statements.filter(|statement| !statement.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Renumbers the operands in `text`, and writes out the constant ones. None if one does not exist,
/// or cannot take its modifier.
pub fn substitute(mut text: &str, mentions: &[Mention]) -> Option<String> {
    let mut out = String::new();
    while let Some((before, rest)) = text.split_once('$') {
        out.push_str(before);
        let operand;
        (operand, text) = match rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None if rest.starts_with('$') => rest.split_at(1),
            None => rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count()),
        };
        match operand.split_once(':').unwrap_or((operand, "")) {
            ("$", _) => out.push('$'),
            // Labels are private to one piece of assembly, so any number is unique.
            ("", "uid") => out.push('0'),
            (number, modifier) => {
                out += &mentions.get(number.parse::<usize>().ok()?)?.spelling(modifier)?;
            }
        }
    }
    Some(out + text)
}

impl Mention {
    /// None if the operand cannot take this modifier.
    fn spelling(&self, modifier: &str) -> Option<String> {
        Some(match (self, modifier) {
            (Mention::Memory(index), "" | "a") | (Mention::Register(index), "a") => {
                format!("[${{{index}}}]")
            }
            (Mention::Register(index), "") | (Mention::Pending(index), "" | "c" | "w" | "x") => {
                format!("${{{index}}}")
            }
            (Mention::Register(index), _) => format!("${{{index}:{modifier}}}"),
            (Mention::Number(0), "w" | "x") => format!("{modifier}zr"),
            (Mention::Number(number), "" | "c" | "w" | "x") => number.to_string(),
            (Mention::Number(number), "n") => number.wrapping_neg().to_string(),
            (Mention::Address(address), "" | "c") => address.clone(),
            _ => return None,
        })
    }
}
