//! Scans the text in place. There are no tokens: each reader asks for what it expects next.

use std::borrow::Cow;

use memchr::{memchr, memchr3, memrchr2};

use crate::error::{Fault, Result, quoted};

/// A place in the text. It always rests at the start of a token, or at the end.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// From the start of the file, so that offsets are the file's, to the end of what may be read.
    text: &'a [u8],
    at: usize,
}

/// What follows a `%`, `@` or `$`, or precedes the colon of a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    pub fn into_owned(self) -> Name<'static> {
        match self {
            Name::Number(number) => Name::Number(number),
            Name::Text(text) => Name::Text(text.into_owned().into()),
        }
    }

    /// The name as a message shows it.
    pub fn shown(&self, sigil: char) -> String {
        match self {
            Name::Number(number) => format!("`{sigil}{number}`"),
            Name::Text(text) => quoted(&[&[sigil as u8], &**text].concat()),
        }
    }
}

static IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        let mut cursor = Cursor { text, at: offset };
        cursor.advance(0);
        cursor
    }

    /// The same place, in a text that stops at `end`.
    pub fn until(self, end: usize) -> Self {
        Cursor { text: &self.text[..end], at: self.at }
    }

    /// Another place in the same text.
    pub fn at(self, offset: usize) -> Self {
        Cursor { at: offset, ..self }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The text from `start` to here.
    pub fn since(&self, start: usize) -> &'a [u8] {
        self.text[start..self.at].trim_ascii_end()
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// Whether the next token is the first of its line, or there is none.
    pub fn starts_line(&self) -> bool {
        let previous = self.text[..self.at].iter().rfind(|byte| !matches!(byte, b' ' | b'\t'));
        self.is_at_end() || matches!(previous, None | Some(b'\n'))
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// Passes `length` bytes, then any space and comments.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        self.at += usize::from(self.peek() == b' ');
        if self.peek() <= b' ' || self.peek() == b';' {
            self.skip_space();
        }
    }

    fn skip_space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                b';' => self.at += self.line().len(),
                _ => return,
            }
        }
    }

    /// The rest of the line.
    pub fn line(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..memchr(b'\n', rest).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    /// Passes `text`, which may be several tokens, if it is next exactly as given.
    #[inline]
    pub fn eat_exactly(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text.as_bytes());
        if is_next {
            self.advance(text.len());
        }
        is_next
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Passes a comma, unless it introduces a metadata attachment.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.peek() != b'!';
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Whether another item follows in a list that ends with `close`, which is then passed.
    #[inline]
    pub fn next_item(&mut self, close: u8, is_first: bool) -> Result<bool> {
        if self.eat(close) {
            Ok(false)
        } else if is_first || self.eat(b',') {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{}`", char::from(close))))
        }
    }

    /// The keyword, number or bare name that is next. It is empty if something else is.
    #[inline]
    pub fn peek_word(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !IS_WORD[usize::from(byte)]).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        !IS_WORD[usize::from(self.peek_at(word.len()))] && self.eat_exactly(word)
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word.as_bytes())) }
    }

    /// Passes a word that is a decimal number of at most 19 digits.
    #[inline]
    pub fn eat_number(&mut self) -> Option<u64> {
        let (mut value, mut length) = (0u64, 0);
        while let digit @ b'0'..=b'9' = self.peek_at(length) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            length += 1;
        }
        if !(1..20).contains(&length) || IS_WORD[usize::from(self.peek_at(length))] {
            return None;
        }
        self.advance(length);
        Some(value)
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let start = self.at;
        let value = self.eat_number().ok_or_else(|| self.expected("a number"))?;
        T::try_from(value).map_err(|_| Fault::limit(start, format!("the number {value}")))
    }

    /// What is between two double quotes, with its escapes still in it.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let inside = self.rest().strip_prefix(b"\"").ok_or_else(|| self.expected("a string"))?;
        let length = memchr(b'"', inside).ok_or_else(|| self.error("this string never ends"))?;
        self.advance(length + 2);
        Ok(&inside[..length])
    }

    /// A string that names something in the output.
    pub fn utf8_string(&mut self) -> Result<String> {
        let start = self.at;
        String::from_utf8(unescape(self.string()?).into_owned())
            .map_err(|_| Fault::unsupported(start, "a name that is not UTF-8"))
    }

    #[inline]
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        self.at += 1;
        self.bare_name()
    }

    #[inline]
    fn bare_name(&mut self) -> Result<Name<'a>> {
        match self.peek() {
            b'0'..=b'9' if self.is_at_number() => self.number().map(Name::Number),
            b'"' => Ok(Name::Text(unescape(self.string()?))),
            byte if IS_WORD[usize::from(byte)] => Ok(Name::Text(self.word().into())),
            _ => Err(self.expected("a name")),
        }
    }

    #[inline]
    fn is_at_number(&self) -> bool {
        let next = self.rest().iter().find(|byte| !byte.is_ascii_digit());
        next.is_none_or(|&byte| !IS_WORD[usize::from(byte)])
    }

    /// Passes the definition of a label, with its colon.
    pub fn eat_label(&mut self) -> Option<Name<'a>> {
        if self.peek() != b'"' && self.peek_at(self.peek_word().len()) != b':' {
            return None;
        }
        let mut ahead = *self;
        let name = ahead.bare_name().ok().filter(|_| ahead.eat(b':'))?;
        *self = ahead;
        Some(name)
    }

    /// Passes one token or, from an opening bracket, everything up to its partner.
    pub fn skip(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.peek() {
                _ if self.is_at_end() => return Err(self.never_closed(start)),
                b'"' => drop(self.string()?),
                byte => {
                    match byte {
                        b'(' | b'[' | b'{' | b'<' => depth += 1,
                        b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    self.advance(self.peek_word().len().max(1));
                }
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Passes the rest of a line, and any more that its brackets span.
    pub fn skip_statement(&mut self) -> Result<()> {
        loop {
            self.skip()?;
            if self.starts_line() {
                return Ok(());
            }
        }
    }

    /// Passes a function's body, from its opening brace, looking only at braces and quotes.
    pub fn skip_body(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at, 0usize);
        while let Some(distance) = memchr3(b'{', b'}', b'"', self.rest()) {
            let passed = &self.rest()[..distance];
            self.at += distance;
            if memrchr2(b';', b'\n', passed).is_some_and(|last| passed[last] == b';') {
                self.at += self.line().len();
            } else if self.eat(b'{') {
                depth += 1;
            } else if !self.eat(b'}') {
                self.string()?;
            } else if depth > 1 {
                depth -= 1;
            } else {
                return Ok(());
            }
        }
        Err(self.never_closed(start))
    }

    fn never_closed(&self, start: usize) -> Fault {
        Fault::malformed(start, "the file ends before this is complete; is it truncated?")
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Fault {
        Fault::malformed(self.at, message)
    }

    #[cold]
    pub fn unsupported(&self, construct: impl Into<String>) -> Fault {
        Fault::unsupported(self.at, construct)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Fault {
        self.expected(&quoted(token))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Fault {
        if self.is_at_end() {
            let end = self.text.trim_ascii_end().len();
            return Fault::malformed(end, format!("expected {what}, but nothing follows"));
        }
        let sigil = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#'));
        let length = sigil + Cursor { at: self.at + sigil, ..*self }.peek_word().len();
        self.error(format!("expected {what}, found {}", quoted(&self.rest()[..length.max(1)])))
    }
}

/// The bytes that a string stands for: `\\` is a backslash, and `\XX` a byte in hexadecimal.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if !raw.contains(&b'\\') {
        return raw.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::with_capacity(raw.len());
    while let [first, rest @ ..] = raw {
        let (byte, length) = match (first, rest) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [high, low, ..]) => match digit(high).zip(digit(low)) {
                Some((high, low)) => ((high * 16 + low) as u8, 3),
                None => (b'\\', 1),
            },
            _ => (*first, 1),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
    bytes.into()
}
