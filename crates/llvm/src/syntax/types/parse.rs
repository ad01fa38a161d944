//! The syntax of types.

use varloc_mir::ir::Type;

use super::{Layout, Scalar, Shape, Ty, Types, bfloat, too_many};
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::syntax::{Cursor, Name};
use crate::target::Target;

impl<'a> Types<'a> {
    /// Reads a module's named structures. Each cursor is after the word `type`.
    pub fn new(target: Target, definitions: &[(Name<'a>, Cursor<'a>)]) -> Result<Self> {
        let mut types = Types { is_complete: false, ..Types::empty(target) };
        for (name, text) in definitions {
            let ty = types.add(Shape::Opaque, text.offset());
            if types.named.insert(name.clone(), ty).is_some() {
                return Err(text.error(format!("{} is defined twice", name.shown('%'))));
            }
        }
        for (index, &(_, mut text)) in definitions.iter().enumerate() {
            if !text.eat_word("opaque") {
                types.aggregates[index].shape = types.structure(&mut text, 0)?;
            }
            text.expect_end()?;
        }
        types.lay_out_all()?;
        types.is_complete = true;
        Ok(types)
    }

    /// Whether a type is next, and not an attribute or a flag.
    #[inline]
    pub fn is_next(text: &Cursor) -> bool {
        matches!(text.ahead(), [b'i', b'0'..=b'9'])
            || matches!(
                text.peek_word(),
                b"" | b"ptr"
                    | b"void"
                    | b"float"
                    | b"double"
                    | b"fp128"
                    | b"half"
                    | b"bfloat"
                    | b"token"
                    | b"target"
                    | b"x86_fp80"
                    | b"ppc_fp128"
            )
    }

    pub fn parse(&mut self, text: &mut Cursor<'a>) -> Result<Ty> {
        self.nested(text, 0)
    }

    /// A type that an operand can have.
    #[inline]
    pub fn parse_value(&mut self, text: &mut Cursor<'a>) -> Result<Ty> {
        let start = text.offset();
        let ty = self.parse(text)?;
        self.check_value(ty, start).map(|()| ty)
    }

    /// A type that memory can hold.
    #[inline]
    pub fn parse_sized(&mut self, text: &mut Cursor<'a>) -> Result<(Ty, Layout)> {
        let start = text.offset();
        let ty = self.parse(text)?;
        Ok((ty, self.sized(ty, start)?))
    }

    /// The type in a call: the result and, for a variadic function, its number of parameters.
    pub fn parse_called(&mut self, text: &mut Cursor<'a>) -> Result<(Ty, Option<usize>)> {
        let base = self.base(text, 0)?;
        let (ty, parameters) = self.suffixes(text, base, 0)?;
        Ok((ty, parameters.and_then(|(count, is_variadic)| is_variadic.then_some(count))))
    }

    #[inline(always)]
    fn nested(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Ty> {
        let mut ahead = *text;
        match self.eat_usual(&mut ahead) {
            Some(scalar) if !may_be_suffix(&ahead) => {
                *text = ahead;
                Ok(Ty::Scalar(scalar))
            }
            _ => self.unusual(text, depth),
        }
    }

    #[inline(never)]
    fn unusual(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Ty> {
        let base = self.base(text, depth)?;
        if !may_be_suffix(text) {
            return Ok(base);
        }
        // A function type is only written for an alias, which has no use for it.
        let (ty, parameters) = self.suffixes(text, base, depth)?;
        Ok(if parameters.is_some() { Ty::Void } else { ty })
    }

    /// Passes stars and parameter lists. Gives the length of a last list and whether it has `...`.
    fn suffixes(
        &mut self,
        text: &mut Cursor<'a>,
        mut ty: Ty,
        depth: u32,
    ) -> Result<(Ty, Option<(usize, bool)>)> {
        let mut parameters = None;
        loop {
            default_address_space(text)?;
            if text.eat(b'*') {
                (ty, parameters) = (self.pointer(), None);
            } else if text.eat(b'(') {
                let (mut count, mut is_variadic) = (0, false);
                while text.next_item(b')', count == 0 && !is_variadic)? {
                    is_variadic = text.eat_word("...");
                    if !is_variadic {
                        self.deeper(text, depth)?;
                        count += 1;
                    }
                }
                parameters = Some((count, is_variadic));
            } else {
                return Ok((ty, parameters));
            }
        }
    }

    fn deeper(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Ty> {
        if depth == limits::NESTING {
            return Err(Fault::limit(text.offset(), format!("a type nested over {depth} deep")));
        }
        self.nested(text, depth + 1)
    }

    /// Passes one of the scalars that nine in ten types are, but no suffix that it may have.
    #[inline(always)]
    pub fn eat_usual(&self, text: &mut Cursor<'a>) -> Option<Scalar> {
        let (bits, is_pointer, length) = match &text.ahead() {
            b"ptr " | b"ptr," => (Type::pointer(self.target.architecture).bits(), true, 3),
            b"i32 " | b"i32," => (32, false, 3),
            b"i64 " | b"i64," => (64, false, 3),
            b"i16 " | b"i16," => (16, false, 3),
            [b'i', b'8', b' ' | b',', _] => (8, false, 2),
            [b'i', b'1', b' ', _] => (1, false, 2),
            _ => return None,
        };
        text.advance(length);
        Some(Scalar { ty: Type::Int(bits as u16), is_pointer })
    }

    /// A type without its suffixes.
    fn base(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Ty> {
        let start = text.offset();
        match text.ahead() {
            [b'%', _] => {
                let name = text.name(b'%')?;
                self.module.unwrap_or(self).named.get(&name).copied().ok_or_else(|| {
                    Fault::malformed(start, format!("the type {} is not defined", name.shown('%')))
                })
            }
            [b'[', _] => {
                let (count, element) = self.repeated(text, b']', depth)?;
                self.intern(Shape::Array { element, count }, start)
            }
            [b'<', b'{'] | [b'{', _] => {
                let shape = self.structure(text, depth)?;
                self.intern(shape, start)
            }
            [b'<', _] => self.vector(text, depth),
            [b'i', b'0'..=b'9'] => {
                text.advance(1);
                match text.number()? {
                    0 => Err(Fault::malformed(start, "an integer type has at least one bit")),
                    bits @ ..=Type::MAX_BITS => Ok(Type::int(bits).into()),
                    bits => Err(too_many(start, "an integer", bits.into(), "bits", Type::MAX_BITS)),
                }
            }
            _ => self.keyword(text),
        }
    }

    fn keyword(&self, text: &mut Cursor<'a>) -> Result<Ty> {
        let start = *text;
        Ok(match text.word() {
            b"ptr" => self.pointer,
            b"void" => Ty::Void,
            b"float" => Type::F32.into(),
            b"double" => Type::F64.into(),
            b"fp128" => Type::F128.into(),
            b"half" => Type::F16.into(),
            b"bfloat" => Ty::Bfloat,
            b"label" => Ty::Label,
            b"metadata" | b"token" => Ty::Metadata,
            word @ (b"x86_fp80" | b"ppc_fp128" | b"x86_amx" | b"target") => {
                return Err(start.unsupported(format!("the type {}", quoted(word))));
            }
            _ => return Err(start.expected("a type")),
        })
    }

    /// `[N x T]` or `<N x T>`.
    fn repeated(&mut self, text: &mut Cursor<'a>, close: u8, depth: u32) -> Result<(u64, Ty)> {
        text.advance(1);
        if text.peek_word() == b"vscale" {
            return Err(text.unsupported("scalable vectors"));
        }
        let count = text.number()?;
        text.expect_word("x")?;
        let element = self.deeper(text, depth)?;
        text.expect(close)?;
        Ok((count, element))
    }

    fn vector(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Ty> {
        let start = text.offset();
        match self.repeated(text, b'>', depth)? {
            (lanes @ 1..=limits::SCALARS, Ty::Scalar(lane)) => Ok(Ty::Vector(lane, lanes as u16)),
            (lanes @ 1.., Ty::Scalar(_)) => {
                Err(too_many(start, "a vector", lanes, "lanes", limits::SCALARS))
            }
            (_, Ty::Bfloat) => Err(bfloat(start)),
            _ => Err(Fault::malformed(start, "a vector holds one or more numbers or pointers")),
        }
    }

    fn structure(&mut self, text: &mut Cursor<'a>, depth: u32) -> Result<Shape> {
        let is_packed = text.eat(b'<');
        text.expect(b'{')?;
        let mut fields = Vec::new();
        while text.next_item(b'}', fields.is_empty())? {
            fields.push(self.deeper(text, depth)?);
        }
        if is_packed {
            text.expect(b'>')?;
        }
        Ok(Shape::Struct { fields, is_packed })
    }
}

fn may_be_suffix(text: &Cursor) -> bool {
    matches!(text.peek(), b'*' | b'(' | b'a')
}

/// Passes `addrspace(0)`, and refuses any other.
#[inline]
pub fn default_address_space(text: &mut Cursor) -> Result<()> {
    let start = text.offset();
    if text.eat_word("addrspace") && !text.eat_exactly("(0)") {
        return Err(Fault::unsupported(start, "address spaces"));
    }
    Ok(())
}
