//! The syntax of attributes and calling conventions.

use smallvec::SmallVec;

use super::constant::is_constant_next;
use super::parser::Parser;
use super::types::is_type_next;
use super::{Cursor, keywords, unescape};
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::model::{
    Argument, Attribute, AttributeSet, Captures, Convention, MemoryEffects, ModRef,
};

/// The attributes of a function, a call or a variable, while they are read. Other words may come
/// between them.
#[derive(Default)]
pub struct Gathered {
    groups: SmallVec<[AttributeSet; 1]>,
    /// Whether any is written outside a group.
    has_own: bool,
}

impl<'a> Parser<'_, 'a> {
    /// Reads the attributes between a parameter's type and its name or value.
    #[inline]
    pub fn value_attributes(&mut self) -> Result<AttributeSet> {
        let start = self.text.pos();
        loop {
            let pos = self.text.pos();
            match self.text.peek() {
                b'"' => self.string_attribute()?,
                b'n' if self.text.eat_word("noundef") => {
                    let usual =
                        Attribute::Keyword { name: b"noundef", argument: Argument::None, pos };
                    self.tables.attributes.push(usual);
                }
                b'a'..=b'z' if !is_constant_next(self.text) => self.keyword_attribute()?,
                _ => return self.tables.attributes.finish_set(start),
            }
        }
    }

    /// Reads a calling convention and the attributes of a result, up to the result's type.
    pub fn result_attributes(&mut self) -> Result<(Convention, AttributeSet)> {
        let (start, mut convention) = (self.text.pos(), Convention::C);
        while !is_type_next(self.text) {
            match self.text.peek_word() {
                b"addrspace" => break,
                word @ ([b'c', b'c', ..] | [.., b'c', b'c'] | [.., b'p', b'c', b's']) => {
                    convention = match word {
                        b"ccc" => Convention::C,
                        b"fastcc" => Convention::Fast,
                        b"coldcc" => Convention::Cold,
                        b"preserve_mostcc" => Convention::PreserveMost,
                        b"preserve_allcc" => Convention::PreserveAll,
                        b"preserve_nonecc" => Convention::PreserveNone,
                        b"aarch64_vector_pcs" => Convention::Vector,
                        _ => {
                            let construct = format!("calling convention {}", quoted(word));
                            return Err(self.text.unsupported(construct));
                        }
                    };
                    self.text.word();
                }
                _ => self.keyword_attribute()?,
            }
        }
        Ok((convention, self.tables.attributes.finish_set(start)?))
    }

    /// Reads an attribute of a function, or the number of a group, if one is next.
    pub fn gather_attribute(&mut self, gathered: &mut Gathered) -> Result<bool> {
        let start = self.text.pos();
        match self.text.peek() {
            b'#' => {
                self.text.advance(1);
                let number = self.text.number()?;
                gathered.groups.push(*self.names.groups.get(&number).ok_or_else(|| {
                    let message = format!("`#{number}` is not defined; is the file truncated?");
                    Fault::malformed(start, message)
                })?);
                return Ok(true);
            }
            b'"' => self.string_attribute()?,
            b'a'..=b'z' => self.keyword_attribute()?,
            _ => return Ok(false),
        }
        gathered.has_own = true;
        Ok(true)
    }

    /// The set of all that has been gathered. Nearly always it is one group, which is then shared.
    pub fn gathered_set(&mut self, gathered: Gathered) -> Result<AttributeSet> {
        let attributes = &mut self.tables.attributes;
        match gathered.groups[..] {
            [] => {}
            [group] if !gathered.has_own => return Ok(group),
            _ => {
                let all = gathered.groups.iter().flat_map(|&group| attributes.get(group));
                let copies: Vec<_> = all.take(limits::ATTRIBUTES + 1).cloned().collect();
                copies.into_iter().for_each(|copy| attributes.push(copy));
            }
        }
        attributes.finish_set(self.text.pos())
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<()> {
        let key = unescape(self.text.string()?);
        let value = unescape(if self.text.eat(b'=') { self.text.string()? } else { b"" });
        self.tables.attributes.push(Attribute::String { key, value });
        Ok(())
    }

    fn keyword_attribute(&mut self) -> Result<()> {
        let (pos, name) = (self.text.pos(), self.text.word());
        // A group has `alignstack=16` where a function has `alignstack(16)`.
        let has_equals = self.text.eat(b'=');
        let argument = match name {
            b"align" | b"alignstack" => Argument::Number(keywords::alignment(self.text)?.bytes()),
            _ if !has_equals && self.text.peek() != b'(' => Argument::None,
            b"dereferenceable" | b"dereferenceable_or_null" => {
                Argument::Number(keywords::bracketed_number(self.text)?)
            }
            b"byval" => self.type_argument()?,
            b"sret" | b"byref" | b"elementtype" => self.hinted_type()?,
            _ => {
                let inside = *self.text;
                self.text.skip()?;
                hint(name, inside).unwrap_or(Argument::None)
            }
        };
        self.tables.attributes.push(Attribute::Keyword { name, argument, pos });
        Ok(())
    }

    fn type_argument(&mut self) -> Result<Argument> {
        self.text.expect(b'(')?;
        let ty = self.ty()?;
        self.text.expect(b')').map(|()| Argument::Type(ty))
    }

    /// No code depends on these types, so one that is unsupported is passed over.
    fn hinted_type(&mut self) -> Result<Argument> {
        let start = *self.text;
        match self.type_argument() {
            Err(fault) if fault.is_unsupported() => {
                *self.text = start;
                self.text.skip().map(|()| Argument::None)
            }
            outcome => outcome,
        }
    }
}

/// What the brackets after `name` tell an optimiser. None if they hold anything that we don't know,
/// so that nothing is promised.
fn hint(name: &[u8], mut text: Cursor) -> Option<Argument> {
    match name {
        b"memory" => memory_effects(text).map(Argument::Memory),
        b"captures" => captures(text),
        b"allocsize" => {
            let mut index = |opening| {
                let word = text.eat(opening).then(|| text.word())?;
                str::from_utf8(word).ok()?.parse().ok()
            };
            Some(Argument::AllocationSize { size: index(b'(')?, count: index(b',') })
        }
        b"range" => {
            text.advance(1);
            text.word();
            Some(Argument::Ranges(Box::new([range(&mut text)?])))
        }
        b"initializes" => {
            let mut ranges = Vec::new();
            while text.eat(if ranges.is_empty() { b'(' } else { b',' }) && text.eat(b'(') {
                ranges.push(range(&mut text)?);
            }
            Some(Argument::Ranges(ranges.into()))
        }
        _ => None,
    }
}

/// Reads `start, end)`.
fn range(text: &mut Cursor) -> Option<(i64, i64)> {
    let mut bound = |close| {
        let number = str::from_utf8(text.word()).ok()?.parse().ok()?;
        text.eat(close).then_some(number)
    };
    Some((bound(b',')?, bound(b')')?))
}

/// Reads `(read, argmem: readwrite)`. The entry without a label is the default.
fn memory_effects(mut text: Cursor) -> Option<MemoryEffects> {
    let none = ModRef::default();
    let everywhere = |it| MemoryEffects { arguments: it, inaccessible: it, errno: it, other: it };
    let mut effects = everywhere(none);
    while text.eat(b'(') || text.eat(b',') {
        let first = text.word();
        let (place, word) = if text.eat(b':') { (first, text.word()) } else { (&b""[..], first) };
        let effect = match word {
            b"none" => none,
            b"read" => ModRef { reads: true, writes: false },
            b"write" => ModRef { reads: false, writes: true },
            b"readwrite" => ModRef { reads: true, writes: true },
            _ => return None,
        };
        match place {
            b"" => effects = everywhere(effect),
            b"argmem" => effects.arguments = effect,
            b"inaccessiblemem" => effects.inaccessible = effect,
            b"errnomem" => effects.errno = effect,
            // A target's own state, which no pointer reaches.
            _ if place.starts_with(b"target_mem") => {}
            _ => return None,
        }
    }
    Some(effects)
}

/// Reads `(address, ret: address, provenance)`.
fn captures(mut text: Cursor) -> Option<Argument> {
    let (mut other, mut result) = (Captures::default(), None);
    while text.eat(b'(') || text.eat(b',') {
        if text.eat_word("ret") && text.eat(b':') {
            result = Some(Captures::default());
        }
        let captures = result.as_mut().unwrap_or(&mut other);
        match text.word() {
            b"none" => {}
            b"address" | b"address_is_null" => captures.address = true,
            b"provenance" | b"read_provenance" => captures.provenance = true,
            _ => return None,
        }
    }
    Some(Argument::Captures { other, result: result.unwrap_or(other) })
}
