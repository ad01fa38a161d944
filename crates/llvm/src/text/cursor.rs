//! Scans the text in place. There are no tokens: each reader asks for what it expects next.
//!
//! The small methods are always inlined, so that what a caller expects becomes a comparison with a
//! constant. Their rare cases and their errors are kept out of line.

use std::borrow::Cow;

use memchr::{memchr, memchr3, memrchr3};

use super::bytes::{self, is_word};
use crate::error::{Fault, Pos, Result, quoted};
use crate::model::Name;

/// A place in the text. It always rests at the start of a token, or at the end.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// From the start of the file, so that offsets are the file's, to the end of what may be read.
    text: &'a [u8],
    at: u32,
    /// The byte at `at`, or 0 at the end.
    next: u8,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let (at, next) = bytes::next_token(text, 0);
        Cursor { text, at: at as u32, next }
    }

    /// The same place, in a text that stops at `end`.
    pub fn until(self, end: usize) -> Self {
        Cursor { text: &self.text[..end], ..self }.at(self.offset())
    }

    /// Another place in the same text.
    #[inline]
    pub fn at(self, offset: usize) -> Self {
        let [next] = bytes::window(self.text, offset);
        Cursor { text: self.text, at: offset as u32, next }
    }

    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.at as usize
    }

    #[inline(always)]
    pub fn pos(&self) -> Pos {
        self.offset().into()
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.offset()..]
    }

    pub fn is_at_end(&self) -> bool {
        self.offset() == self.text.len()
    }

    /// Whether the next token is the first of its line, or there is none.
    pub fn starts_line(&self) -> bool {
        let previous =
            self.text[..self.offset()].iter().rfind(|byte| !matches!(byte, b' ' | b'\t'));
        self.is_at_end() || matches!(previous, None | Some(b'\n' | b'\r'))
    }

    /// The next byte, or 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.next
    }

    /// The next bytes, with zeros beyond the end.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self) -> [u8; N] {
        bytes::window(self.text, self.offset())
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.offset() + distance).copied().unwrap_or(0)
    }

    /// Passes `length` bytes, then any space and comments.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let (mut at, mut next) = (self.offset() + length, self.peek_at(length));
        if next == b' ' {
            (at, next) = (at + 1, self.peek_at(length + 1));
        }
        if next <= b' ' || next == b';' {
            (at, next) = bytes::next_token(self.text, at);
        }
        (self.at, self.next) = (at as u32, next);
    }

    /// The rest of the line.
    pub fn line(&self) -> &'a [u8] {
        bytes::line(self.rest())
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.next == byte;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    /// Whether `text`, which may be several tokens, is next exactly as given.
    #[inline(always)]
    pub fn is_before(&self, text: &str) -> bool {
        match text.as_bytes() {
            [] => true,
            [only] => self.next == *only,
            all @ [first, ..] => {
                self.next == *first
                    && self.text.get(self.offset()..self.offset() + all.len()) == Some(all)
            }
        }
    }

    #[inline(always)]
    pub fn eat_exactly(&mut self, text: &str) -> bool {
        let is_next = self.is_before(text);
        if is_next {
            self.advance(text.len());
        }
        is_next
    }

    /// Passes `prefix` and the number that follows it at once, if that has at most seven digits. This
    /// is a short cut for how LLVM prints things, so its callers have another way too.
    #[inline(always)]
    pub fn eat_numbered(&mut self, prefix: &str) -> Option<u32> {
        if !self.is_before(prefix) {
            return None;
        }
        let start = self.offset() + prefix.len();
        let (number, length, next) = bytes::short_number(bytes::window(self.text, start))?;
        match next {
            b',' => (self.at, self.next) = ((start + length) as u32, next),
            _ if is_word(next) => return None,
            _ => self.advance(prefix.len() + length),
        }
        Some(number)
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_one_of(&[byte])) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Passes a comma, unless it introduces a metadata attachment.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.next != b'!';
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Whether another item follows in a list that ends with `close`, which is then passed.
    #[inline(always)]
    pub fn next_item(&mut self, close: u8, is_first: bool) -> Result<bool> {
        let has_more = self.next != close;
        match (has_more, is_first) {
            (true, true) => {}
            (true, false) if self.next != b',' => return Err(self.expected_one_of(&[b',', close])),
            _ => self.advance(1),
        }
        Ok(has_more)
    }

    /// The keyword, number or bare name that is next. It is empty if something else is.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let is_next = self.is_before(word) && !is_word(self.peek_at(word.len()));
        if is_next {
            self.advance(word.len());
        }
        is_next
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    /// Passes a word that is a decimal number of at most 64 bits.
    #[inline(always)]
    pub fn eat_number(&mut self) -> Option<u64> {
        if !self.next.is_ascii_digit() {
            return None;
        }
        self.eat_numbered("").map(u64::from).or_else(|| self.eat_long_number())
    }

    #[inline(never)]
    fn eat_long_number(&mut self) -> Option<u64> {
        let word = self.peek_word();
        let number = str::from_utf8(word).ok()?.parse().ok()?;
        self.advance(word.len());
        Some(number)
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let start = self.offset();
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
        let start = self.offset();
        String::from_utf8(unescape(self.string()?).into_owned())
            .map_err(|_| Fault::unsupported(start, "a name that is not UTF-8"))
    }

    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.next != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        *self = self.at(self.offset() + 1);
        self.bare_name()
    }

    #[inline]
    fn bare_name(&mut self) -> Result<Name<'a>> {
        match self.peek_word() {
            [] if self.next == b'"' => Ok(Name::Text(unescape(self.string()?))),
            [] => Err(self.expected("a name")),
            word if word.iter().all(u8::is_ascii_digit) => self.number().map(Name::Number),
            word => {
                self.advance(word.len());
                Ok(Name::Text(word.into()))
            }
        }
    }

    /// Passes the definition of a label, with its colon.
    pub fn eat_label(&mut self) -> Option<Name<'a>> {
        if self.next != b'"' && !is_word(self.next) {
            return None;
        }
        let mut ahead = *self;
        let name = ahead.eat_numbered("").map(Name::Number).or_else(|| ahead.bare_name().ok());
        name.filter(|_| ahead.eat(b':')).inspect(|_| *self = ahead)
    }

    /// Passes one token or, from an opening bracket, everything up to its partner.
    pub fn skip(&mut self) -> Result<()> {
        let (start, mut depth) = (self.offset(), 0usize);
        loop {
            match self.next {
                _ if self.is_at_end() => return Err(Self::never_closed(start)),
                b'"' => drop(self.string()?),
                b'(' | b'[' | b'{' | b'<' => {
                    depth += 1;
                    self.advance(1);
                }
                b')' | b']' | b'}' | b'>' => {
                    depth = depth.saturating_sub(1);
                    self.advance(1);
                }
                _ if depth > 0 => self.skip_words(),
                _ => self.advance(self.peek_word().len().max(1)),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Passes the next byte, and all the words, commas and colons that follow it in its line.
    pub fn skip_words(&mut self) {
        let rest = self.rest();
        let is_plain = |&&byte: &&u8| is_word(byte) || matches!(byte, b' ' | b',' | b':');
        self.advance(1 + rest.iter().skip(1).take_while(is_plain).count());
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
        let (start, mut depth) = (self.offset(), 0usize);
        while let Some(distance) = memchr3(b'{', b'}', b'"', self.rest()) {
            let passed = &self.rest()[..distance];
            *self = self.at(self.offset() + distance);
            if memrchr3(b';', b'\n', b'\r', passed).is_some_and(|last| passed[last] == b';') {
                self.advance(self.line().len());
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
        Err(Self::never_closed(start))
    }

    fn never_closed(start: usize) -> Fault {
        Fault::malformed(start, "the file ends before this is complete; is it truncated?")
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> Fault {
        Fault::malformed(self.offset(), message)
    }

    #[cold]
    pub fn unsupported(self, construct: impl Into<String>) -> Fault {
        Fault::unsupported(self.offset(), construct)
    }

    #[cold]
    fn expected_one_of(self, bytes: &[u8]) -> Fault {
        self.expected(&bytes.chunks(1).map(quoted).collect::<Vec<_>>().join(" or "))
    }

    #[cold]
    fn expected_word(self, word: &str) -> Fault {
        self.expected(&quoted(word.as_bytes()))
    }

    #[cold]
    pub fn expected(self, what: &str) -> Fault {
        if self.is_at_end() {
            let end = self.text.trim_ascii_end().len();
            return Fault::malformed(end, format!("expected {what}, but nothing follows"));
        }
        let sigil = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#'));
        let length = sigil + self.at(self.offset() + sigil).peek_word().len();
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
