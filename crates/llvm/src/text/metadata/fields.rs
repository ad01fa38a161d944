//! Decodes the text of one node, tuple or expression.

use std::borrow::Cow;

use varloc_source::Site;

use super::{Index, keywords};
use crate::error::Result;
use crate::model::Scalar;
use crate::model::metadata::{
    Class, Expression, Field, Key, Kind, Metadata, Named, Node, Reference,
};
use crate::text::{Cursor, literal, unescape};

impl Metadata for Index<'_> {
    fn count(&self, kind: Kind) -> usize {
        self.series[kind.series()].len()
    }

    #[inline]
    fn nth(&self, kind: Kind, id: usize) -> Reference {
        self.by_number[self.series[kind.series()][id] as usize]
    }

    fn named(&self) -> &[Named<'_>] {
        &self.named
    }

    fn node(&self, node: Reference) -> Result<Node<'_>> {
        let offset = node.at as usize;
        let mut text = self.file.at(offset + 1);
        let class = Class::from_name(text.word()).unwrap_or(Class::Other);
        let mut node = Node::new(self, class, offset);
        text.expect(b'(')?;
        let mut is_first = true;
        while text.next_item(b')', std::mem::take(&mut is_first))? {
            let key = Key::from_name(text.word());
            text.expect(b':')?;
            let field = self.field(&mut text)?;
            if let Some(key) = key {
                node.add(key, field);
            }
        }
        Ok(node)
    }

    fn starts_with_text(&self, tuple: Reference) -> bool {
        let mut text = self.file.at(tuple.at as usize);
        text.eat(b'!') && text.eat(b'{') && text.eat(b'!') && text.peek() == b'"'
    }

    fn elements(&self, tuple: Reference) -> Result<Vec<Field<'_>>> {
        let (mut text, mut elements) = (self.inside(tuple)?, Vec::new());
        while text.next_item(b'}', elements.is_empty())? {
            elements.push(self.field(&mut text)?);
        }
        Ok(elements)
    }

    fn text(&self, at: u32) -> Option<Cow<'_, [u8]>> {
        let mut text = self.file.at(at as usize);
        text.eat(b'!').then(|| text.string().ok())?.map(unescape)
    }

    fn expression(&self, expression: Reference) -> Result<Expression> {
        let (mut text, mut elements) = (self.file.at(expression.at as usize), Expression::new());
        if !text.eat_exactly("!DIExpression(") {
            return Err(text.expected("a `!DIExpression`"));
        }
        while text.next_item(b')', elements.is_empty())? {
            elements.push(expression_element(&mut text)?);
        }
        Ok(elements)
    }

    fn site(&self, location: Reference) -> Result<Site> {
        self.usual_site(location).map_or_else(|| self.node(location)?.site(), Ok)
    }
}

impl<'a> Index<'a> {
    /// A cursor inside the opening brace of a tuple.
    pub fn inside(&self, tuple: Reference) -> Result<Cursor<'a>> {
        let mut text = self.file.at(tuple.at as usize);
        text.expect(b'!')?;
        text.expect(b'{').map(|()| text)
    }

    #[inline(always)]
    fn field(&self, text: &mut Cursor<'a>) -> Result<Field<'a>> {
        match text.peek() {
            b'!' if text.peek_at(1) == b'"' => text.advance(1),
            b'!' => return self.reference(text).map(Field::Node),
            b'"' => {}
            _ => return text.eat_number().map_or_else(|| words(text), |it| Ok(Field::Number(it))),
        }
        text.string().map(|raw| Field::Text(unescape(raw)))
    }

    /// Nearly all locations are spelt just so.
    fn usual_site(&self, location: Reference) -> Option<Site> {
        let mut text = self.file.at(location.at as usize);
        let line = text.eat_numbered("!DILocation(line: ")?;
        let column = text.eat_numbered(", column: ").unwrap_or(0);
        let scope = Some(self.find(text.eat_numbered(", scope: !")? as usize)?.local_scope()?);
        let inlined_at = self.eat_usual(&mut text, ", inlinedAt: !", Kind::Site).map(Reference::id);
        let is_complete = text.peek() == b')' || text.is_before(", atomGroup:");
        is_complete.then(|| Site { line, column, scope, inlined_at, ..Site::default() })
    }
}

/// A keyword, flags with bars between them, a number that is negative or huge, or a typed constant.
fn words(text: &mut Cursor) -> Result<Field<'static>> {
    let is_over = |text: &Cursor| matches!(text.peek(), b',' | b')' | b'}');
    let (start, first) = (*text, text.word());
    let field = match first {
        b"null" => Some(Field::Nothing),
        _ if text.peek() == b'|' => {
            let flag = |word| keywords::number(word).or_else(|| Cursor::new(word).eat_number());
            let mut flags = flag(first).unwrap_or(0);
            while text.eat(b'|') {
                flags |= flag(text.word()).unwrap_or(0);
            }
            Some(Field::Number(flags))
        }
        [b'-' | b'0'..=b'9', ..] => constant(b"i128", start),
        _ if is_over(text) => keywords::number(first).map(Field::Number),
        ty => constant(ty, *text),
    };
    while !is_over(text) {
        text.skip()?;
    }
    Ok(field.unwrap_or(Field::Other))
}

/// The literal in `text`, if it is of a type that a [`Field::Integer`] holds.
fn constant(ty: &[u8], mut text: Cursor) -> Option<Field<'static>> {
    let (ty, bits) = match ty {
        b"i1" => return Some(Field::Integer { value: text.eat_word("true").into(), bits: 1 }),
        b"float" => (Scalar::Float, 32),
        b"double" => (Scalar::Double, 64),
        [b'i', width @ ..] => (Scalar::Int(128), str::from_utf8(width).ok()?.parse().ok()?),
        _ => return None,
    };
    let limbs = literal::parse(&mut text, ty).ok().filter(|_| (1..=128).contains(&bits))?;
    let high = limbs.get(1).copied().unwrap_or(0);
    let value = i128::from(high) << 64 | i128::from(limbs[0]);
    Some(Field::Integer { value, bits })
}

fn expression_element(text: &mut Cursor) -> Result<u64> {
    if let Some(number) = text.eat_number() {
        return Ok(number);
    }
    let start = *text;
    match text.word() {
        // No operator has the last number, so it serves for those that are unknown.
        word @ [b'D', b'W', ..] => Ok(keywords::number(word).unwrap_or(u64::MAX)),
        digits => {
            let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i128>().ok());
            number.map(|number| number as u64).ok_or_else(|| start.expected("a number"))
        }
    }
}
