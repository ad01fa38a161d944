//! Cuts text into tokens. It never fails: what fits no token is left for the parser to refuse.

const LINE_ENDS: [char; 2] = ['\n', '\r'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a number, or the name of a block or slot.
    Word,
    /// `%name`
    Value,
    /// `@name` or `@"name"`: a symbol, or the place of the operand before it.
    At,
    /// `!name`
    Entity,
    /// `"text"`, which may lack its closing quote.
    String,
    /// `->`, or any other single character.
    Mark,
    /// The end of a line, with the blank lines and comments that follow it.
    LineEnd,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// With its sigil and quotes.
    pub text: &'a str,
    pub offset: usize,
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer { text, offset: 0 }
    }

    pub fn next_token(&mut self) -> Token<'a> {
        self.offset += gap_length(&self.text[self.offset..], false);
        let rest = &self.text[self.offset..];
        let (kind, length) = match rest.as_bytes() {
            [] => (Kind::End, 0),
            [b'\n' | b'\r', ..] => (Kind::LineEnd, gap_length(rest, true)),
            [b'"', ..] => (Kind::String, string_length(rest)),
            [b'@', b'"', ..] => (Kind::At, 1 + string_length(&rest[1..])),
            [b'-', b'>', ..] => (Kind::Mark, 2),
            [sigil @ (b'%' | b'@' | b'!' | b'-'), next, ..] if is_word_byte(*next) => {
                let kind = match sigil {
                    b'%' => Kind::Value,
                    b'@' => Kind::At,
                    b'!' => Kind::Entity,
                    _ => Kind::Word,
                };
                (kind, 1 + word_length(&rest[1..]))
            }
            [first, ..] if is_word_byte(*first) => (Kind::Word, word_length(rest)),
            _ => (Kind::Mark, rest.chars().next().map_or(0, char::len_utf8)),
        };
        let token = Token { kind, text: &rest[..length], offset: self.offset };
        self.offset += length;
        token
    }
}

/// Whether `name` can be written after a sigil without quotes.
pub(crate) fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.bytes().all(is_word_byte)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// A hyphen belongs to a word in `local-exec` and `1e-7`, but not in `slot0-8`.
fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |&index: &usize| match bytes[index..] {
        [b'-', next, ..] if next.is_ascii_alphabetic() => true,
        [b'-', b'0'..=b'9', ..] => bytes[0].is_ascii_digit() && bytes[index - 1] == b'e',
        _ => is_word_byte(bytes[index]),
    };
    (0..bytes.len()).take_while(belongs).count()
}

/// A string holds no quote but as an escape, and ends with its line at the latest.
fn string_length(text: &str) -> usize {
    match text[1..].find(['"', '\n']) {
        Some(end) if text.as_bytes()[1 + end] == b'"' => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

/// The length of the spaces and comments that `text` starts with.
fn gap_length(text: &str, across_lines: bool) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| {
            c.is_whitespace() && (across_lines || !LINE_ENDS.contains(&c))
        });
        if !rest.starts_with(';') {
            return text.len() - rest.len();
        }
        rest = &rest[rest.find(LINE_ENDS).unwrap_or(rest.len())..];
    }
}
