//! Takes lines of IR apart at their outermost commas and spaces.

/// The parts of `text` between the separators that are outside all brackets and quotes.
fn split(text: &str, separator: u8) -> Vec<&str> {
    let mut parts = Vec::new();
    let (mut start, mut depth, mut quoted) = (0, 0, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            _ if byte == separator && depth == 0 => {
                parts.push(text[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

/// The items of a list: `i32 1, [2 x i8] [i8 1, i8 2]` has two.
pub fn items(text: &str) -> Vec<&str> {
    split(text, b',')
}

/// The words of a phrase, where a type or an argument list is one word.
pub fn words(text: &str) -> Vec<&str> {
    split(text, b' ')
}

/// Splits `name(list)` into the name and the list's items.
pub fn applied(word: &str) -> Option<(&str, Vec<&str>)> {
    let inner = word.strip_suffix(')')?;
    let name_end = match inner.get(1..)?.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 3,
        None => inner.find('(')?,
    };
    Some((&inner[..name_end], items(inner[name_end..].strip_prefix('(')?)))
}

/// The value of a field in the items of a metadata node.
pub fn field<'a>(items: &[&'a str], name: &str) -> Option<&'a str> {
    items.iter().find_map(|item| item.strip_prefix(name)?.strip_prefix(": "))
}

/// The content of a quoted string, whose escapes are two hexadecimal digits or a backslash.
pub fn unquote(text: &str) -> String {
    let mut rest = text.trim_matches('"').as_bytes();
    let mut bytes = Vec::new();
    while let [first, tail @ ..] = rest {
        let hex =
            tail.get(..2).and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        let (byte, length) = match (*first, hex) {
            (b'\\', Some(byte)) => (byte, 3),
            (b'\\', None) => (b'\\', rest.len().min(2)),
            (byte, _) => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// An operand with its type, and without its attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand<'a> {
    /// Such as `i32`.
    pub ty: &'a str,
    /// Such as `%5`, or a constant expression.
    pub value: &'a str,
}

impl<'a> Operand<'a> {
    /// Reads `ptr nonnull align 4 %p`.
    pub fn parse(text: &'a str) -> Option<Operand<'a>> {
        let words = words(text);
        let [ty, rest @ ..] = &words[..] else { return None };
        let starts_expression = |word: &&&str| {
            [
                "getelementptr",
                "inttoptr",
                "ptrtoint",
                "bitcast",
                "trunc",
                "add",
                "sub",
                "xor",
                "splat",
            ]
            .contains(word)
                || word.starts_with("blockaddress")
        };
        let first = rest.iter().find(starts_expression).or(rest.last())?;
        let offset = first.as_ptr().addr() - text.as_ptr().addr();
        Some(Operand { ty, value: text[offset..].trim_end() })
    }

    /// Whether the operand is `undef` or `poison`.
    pub fn is_undefined(&self) -> bool {
        matches!(self.value, "undef" | "poison")
    }
}

impl std::fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.value)
    }
}

/// The size of any type in bytes. The IR can write that only as a pointer.
pub fn size_of(ty: &str) -> String {
    format!("getelementptr ({ty}, ptr null, i32 1)")
}

/// The size in bits of a scalar type, or of a vector whose elements are whole bytes.
pub fn type_bits(ty: &str, pointer_bits: u32) -> Option<u32> {
    match ty {
        "ptr" => Some(pointer_bits),
        "half" | "bfloat" => Some(16),
        "float" => Some(32),
        "double" => Some(64),
        "fp128" => Some(128),
        _ if ty.starts_with('i') => ty[1..].parse().ok(),
        _ => {
            let (count, element) = ty.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
            let element = type_bits(element, pointer_bits).filter(|bits| bits % 8 == 0)?;
            element.checked_mul(count.parse().ok()?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_quotes_hide_separators() {
        assert_eq!(items(r#"{ i8, i8 } %a, c"(, x", <2 x i8> %b"#).len(), 3);
        let call = words(r#"call i32 (ptr, ...) @"a (b"(ptr @s, i32 1) #2"#);
        assert_eq!(applied(call[3]), Some((r#"@"a (b""#, vec!["ptr @s", "i32 1"])));
    }

    #[test]
    fn an_operand_loses_its_attributes_and_keeps_its_expression() {
        assert_eq!(Operand::parse("ptr nonnull align 4 %p").unwrap().value, "%p");
        let operand = Operand::parse("ptr align 4 getelementptr inbounds (i8, ptr @g, i64 4)");
        assert_eq!(operand.unwrap().value, "getelementptr inbounds (i8, ptr @g, i64 4)");
    }

    #[test]
    fn escapes_are_bytes() {
        assert_eq!(unquote(r#""gr\C3\B6\C3\9Fe\\""#), "größe\\");
    }
}
