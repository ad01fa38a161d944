//! The syntax of types.

use super::Cursor;
use super::parser::Parser;
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::model::{Scalar, Shape, Ty};

/// The list that follows the result in the type of a function.
struct Parameters {
    count: u32,
    is_variadic: bool,
}

impl Parser<'_, '_> {
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Ty> {
        self.nested_type(0)
    }

    /// A type that an operand can have.
    #[inline]
    pub fn value_type(&mut self) -> Result<Ty> {
        let start = self.text.pos();
        let ty = self.ty()?;
        self.tables.types.check_value(ty, start).map(|()| ty)
    }

    /// A type that memory can hold.
    #[inline]
    pub fn sized_type(&mut self) -> Result<Ty> {
        let start = self.text.pos();
        let ty = self.ty()?;
        self.tables.types.check_sized(ty, start).map(|()| ty)
    }

    /// The type in a call: the result and, for a variadic function, its number of parameters.
    pub fn called_type(&mut self) -> Result<(Ty, Option<u32>)> {
        let base = self.base_type(0)?;
        let (ty, parameters) = self.suffixes(base, 0)?;
        Ok((ty, parameters.filter(|list| list.is_variadic).map(|list| list.count)))
    }

    /// What follows the word `type` in the definition of a named structure.
    pub fn named_shape(&mut self) -> Result<Shape> {
        if self.text.eat_word("opaque") { Ok(Shape::Opaque) } else { self.structure(0) }
    }

    #[inline(always)]
    fn nested_type(&mut self, depth: u32) -> Result<Ty> {
        let mut ahead = *self.text;
        match eat_usual_type(&mut ahead) {
            Some(scalar) if !may_be_suffix(&ahead) => {
                *self.text = ahead;
                Ok(Ty::Scalar(scalar))
            }
            _ => self.unusual_type(depth),
        }
    }

    #[inline(never)]
    fn unusual_type(&mut self, depth: u32) -> Result<Ty> {
        let base = self.base_type(depth)?;
        if !may_be_suffix(self.text) {
            return Ok(base);
        }
        // A function type is only written for an alias, which has no use for it.
        let (ty, parameters) = self.suffixes(base, depth)?;
        Ok(if parameters.is_some() { Ty::Void } else { ty })
    }

    /// Passes stars and parameter lists. Gives a list if that comes last.
    fn suffixes(&mut self, mut ty: Ty, depth: u32) -> Result<(Ty, Option<Parameters>)> {
        let mut parameters = None;
        loop {
            let (pos, space) = (self.text.pos(), address_space(self.text)?);
            if self.text.eat(b'*') || space.is_some() && ty == Ty::POINTER {
                (ty, parameters) = (Ty::pointer_into(space.unwrap_or(0), pos)?, None);
            } else if self.text.eat(b'(') {
                let (mut count, mut is_variadic) = (0, false);
                while self.text.next_item(b')', count == 0 && !is_variadic)? {
                    is_variadic = self.text.eat_word("...");
                    if !is_variadic {
                        self.deeper_type(depth)?;
                        count += 1;
                    }
                }
                parameters = Some(Parameters { count, is_variadic });
            } else {
                return Ok((ty, parameters));
            }
        }
    }

    fn deeper_type(&mut self, depth: u32) -> Result<Ty> {
        if depth == limits::NESTING {
            return Err(Fault::limit(self.text.pos(), format!("a type nested over {depth} deep")));
        }
        self.nested_type(depth + 1)
    }

    /// A type without its suffixes.
    fn base_type(&mut self, depth: u32) -> Result<Ty> {
        let start = self.text.pos();
        match self.text.ahead() {
            [b'%', _] => {
                let name = self.text.name(b'%')?;
                self.names.types.get(&name).copied().ok_or_else(|| {
                    Fault::malformed(start, format!("the type {} is not defined", name.shown('%')))
                })
            }
            [b'[', _] => {
                let (count, element) = self.repeated(b']', depth)?;
                Ok(self.tables.types.intern(Shape::Array { element, count }, start))
            }
            [b'<', b'{'] | [b'{', _] => {
                let shape = self.structure(depth)?;
                Ok(self.tables.types.intern(shape, start))
            }
            [b'<', _] => {
                let (lanes, lane) = self.repeated(b'>', depth)?;
                Ty::vector(lane, lanes, start)
            }
            [b'i', b'0'..=b'9'] => {
                self.text.advance(1);
                Ty::integer(self.text.number()?, start)
            }
            _ => keyword(self.text),
        }
    }

    /// `[N x T]` or `<N x T>`.
    fn repeated(&mut self, close: u8, depth: u32) -> Result<(u64, Ty)> {
        self.text.advance(1);
        if self.text.peek_word() == b"vscale" {
            return Err(self.text.unsupported("scalable vectors"));
        }
        let count = self.text.number()?;
        self.text.expect_word("x")?;
        let element = self.deeper_type(depth)?;
        self.text.expect(close)?;
        Ok((count, element))
    }

    fn structure(&mut self, depth: u32) -> Result<Shape> {
        let is_packed = self.text.eat(b'<');
        self.text.expect(b'{')?;
        let mut fields = Vec::new();
        while self.text.next_item(b'}', fields.is_empty())? {
            fields.push(self.deeper_type(depth)?);
        }
        if is_packed {
            self.text.expect(b'>')?;
        }
        Ok(Shape::Struct { fields, is_packed })
    }
}

fn keyword(text: &mut Cursor) -> Result<Ty> {
    let start = *text;
    Ok(match text.word() {
        b"ptr" => Ty::POINTER,
        b"void" => Ty::Void,
        b"float" => Ty::Scalar(Scalar::Float),
        b"double" => Ty::Scalar(Scalar::Double),
        b"fp128" => Ty::Scalar(Scalar::Fp128),
        b"half" => Ty::Scalar(Scalar::Half),
        b"bfloat" => Ty::Scalar(Scalar::Bfloat),
        b"label" => Ty::Label,
        b"metadata" => Ty::Metadata,
        b"token" => Ty::Token,
        word @ (b"x86_fp80" | b"ppc_fp128" | b"x86_amx" | b"target") => {
            return Err(start.unsupported(format!("the type {}", quoted(word))));
        }
        _ => return Err(start.expected("a type")),
    })
}

/// Whether a type is next, and not an attribute or a flag.
#[inline]
pub fn is_type_next(text: &Cursor) -> bool {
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

/// Passes one of the scalars that nine in ten types are, but no suffix that it may have.
#[inline(always)]
pub fn eat_usual_type(text: &mut Cursor) -> Option<Scalar> {
    let (scalar, length) = match &text.ahead() {
        b"ptr " | b"ptr," => (Scalar::Pointer, 3),
        b"i32 " | b"i32," => (Scalar::Int(32), 3),
        b"i64 " | b"i64," => (Scalar::Int(64), 3),
        b"i16 " | b"i16," => (Scalar::Int(16), 3),
        [b'i', b'8', b' ' | b',', _] => (Scalar::Int(8), 2),
        [b'i', b'1', b' ', _] => (Scalar::I1, 2),
        _ => return None,
    };
    text.advance(length);
    Some(scalar)
}

fn may_be_suffix(text: &Cursor) -> bool {
    matches!(text.peek(), b'*' | b'(' | b'a')
}

/// Passes `addrspace(N)` if that is next, and gives the number.
#[inline]
pub fn address_space(text: &mut Cursor) -> Result<Option<u64>> {
    if !text.eat_word("addrspace") {
        return Ok(None);
    }
    text.expect(b'(')?;
    let space = text.number()?;
    text.expect(b')').map(|()| Some(space))
}

/// Passes `addrspace(0)`, and refuses any other.
#[inline]
pub fn default_address_space(text: &mut Cursor) -> Result<()> {
    let start = text.pos();
    match address_space(text)? {
        None | Some(0) => Ok(()),
        Some(_) => Err(Fault::unsupported(start, "address spaces")),
    }
}
