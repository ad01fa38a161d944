//! Operands: values, immediates and places.
//!
//! An immediate is written where it is used. Its type is written only if it is not the
//! [implied](implied_type) one. A number of a vector type is in every lane, and `<1, 2>` lists
//! lanes that differ.

use smallvec::SmallVec;

use super::lexer::{Kind, Token};
use super::{Field, Parsed, Parser, Printer};
use crate::ir::{
    Immediate, LiteralType, Opcode, Operand, Place, Signature, Slot, Symbol, Type, Value, Values,
    Vector, sign_extend,
};

/// What the types of an instruction's literals follow from.
pub(crate) struct Typing<'a> {
    pub pointer: Type,
    pub own_signature: &'a Signature,
    pub signatures: &'a [Signature],
    /// The type of the first result.
    pub result: Option<Type>,
    /// The type of the first argument that is a `%value`.
    pub peer: Option<Type>,
}

/// The type of a number or `undef` that is argument `index` of `op`.
pub(crate) fn implied_type(op: impl Opcode, index: usize, typing: &Typing<'_>) -> Type {
    let implied = match op.literal_type(index) {
        LiteralType::Peer => typing.peer.or(typing.result),
        LiteralType::Result => typing.result,
        LiteralType::ResultLane => typing.result.map(Type::lane),
        LiteralType::Pointer => Some(typing.pointer),
        LiteralType::Exactly(ty) => Some(ty),
        LiteralType::Returned => typing.own_signature.results.get(index).map(|result| result.ty),
        LiteralType::Parameter(signature, index) => {
            typing.signatures[signature.as_u32() as usize].params.get(index).map(|param| param.ty)
        }
    };
    implied.unwrap_or(Type::I32)
}

impl Printer<'_> {
    /// Writes an operand that is being defined, with its type.
    pub(crate) fn definition(&mut self, values: &Values, operand: Operand) {
        self.operand(values, operand, Type::I32);
        operand.name().inspect(|&value| write!(self, ": {}", values.ty(value)));
    }

    pub(crate) fn operand(&mut self, values: &Values, operand: Operand, implied: Type) {
        let mut unusual_type = None;
        match operand.name().map(|value| (value, self.locals.values[value])) {
            None => self.write("_"),
            Some((_, Some(number))) => write!(self, "%{number}"),
            Some((value, None)) => {
                let usual = self.immediate(values, value, implied);
                unusual_type = Some(values.ty(value)).filter(|&ty| ty != usual);
            }
        }
        match operand.place {
            Some(Place::Register(register)) => match self.registers.get(usize::from(register)) {
                Some(name) => write!(self, "@{name}"),
                None => write!(self, "@register{register}"),
            },
            Some(Place::Slot(slot)) => write!(self, "@{slot}"),
            Some(Place::Local(local)) => write!(self, "@local{local}"),
            Some(Place::Stack(depth)) => write!(self, "@stack{depth}"),
            None => {}
        }
        unusual_type.inspect(|ty| write!(self, ":{ty}"));
    }

    /// Writes an immediate, and gives the type that a reader would assume.
    pub(crate) fn immediate(&mut self, values: &Values, value: Value, implied: Type) -> Type {
        let ty = values.ty(value);
        let offset = match values.as_immediate(value).expect("other values have numbers") {
            Immediate::Symbol { symbol, offset } => {
                symbol.print(self);
                offset
            }
            Immediate::Slot { slot, offset } => {
                write!(self, "&{slot}");
                offset
            }
            Immediate::Undefined => {
                self.write("undef");
                return implied;
            }
            Immediate::Bits(bits) => {
                self.number(ty.lane(), &[bits]);
                return implied;
            }
            Immediate::Wide { .. } => {
                self.number(ty.lane(), values.limbs(value).unwrap_or_default());
                return implied;
            }
            Immediate::Lanes { .. } => {
                self.write("<");
                self.list(values.lanes(value).unwrap_or_default(), |out, &lane| {
                    out.immediate(values, lane, ty.lane());
                });
                self.write(">");
                return vector_type(implied, ty.lanes()).unwrap_or(implied);
            }
        };
        if offset != 0 {
            write!(self, "{offset:+}");
        }
        self.module.pointer()
    }

    fn number(&mut self, ty: Type, limbs: &[u64]) {
        let top = limbs.iter().rposition(|&limb| limb != 0).unwrap_or(0);
        let (single, double) = (f32::from_bits(limbs[0] as u32), f64::from_bits(limbs[0]));
        match ty {
            Type::F32 if single.is_finite() => write!(self, "{single:?}"),
            Type::F64 if double.is_finite() => write!(self, "{double:?}"),
            Type::Int(bits @ 2..=64) => write!(self, "{}", sign_extend(limbs[0], bits.into())),
            Type::Int(_) if top == 0 => write!(self, "{}", limbs[0]),
            _ => {
                write!(self, "{:#x}", limbs[top]);
                limbs[..top].iter().rev().for_each(|limb| write!(self, "{limb:016x}"));
            }
        }
    }
}

/// An operand as it is written, before an immediate's type is known.
pub(crate) struct Written<'a> {
    token: Token<'a>,
    content: Content<'a>,
    place: Option<Place>,
    ty: Option<Type>,
}

enum Content<'a> {
    Unnamed,
    Value(Value),
    Address(Immediate),
    /// A number or `undef`.
    Literal,
    /// `<1, undef, @symbol>`
    Lanes(Vec<Written<'a>>),
}

/// The type of a list of `lanes` where the text implies a scalar or a vector.
fn vector_type(implied: Type, lanes: usize) -> Option<Type> {
    Vector::new(implied.lane(), lanes).map(Type::Vector)
}

impl Written<'_> {
    /// The `%value`, if that is what this is.
    pub fn value(&self) -> Option<Value> {
        if let Content::Value(value) = self.content { Some(value) } else { None }
    }
}

impl<'a> Parser<'a> {
    pub(crate) fn is_at_operand(&self) -> bool {
        matches!(self.token.kind, Kind::Value | Kind::At)
            || matches!(self.token.text, "_" | "&" | "<")
            || is_literal(self.token)
    }

    /// Operands with commas between them, or none.
    pub(crate) fn operands(&mut self) -> Parsed<SmallVec<[Written<'a>; 4]>> {
        let mut operands = SmallVec::new();
        while if operands.is_empty() { self.is_at_operand() } else { self.eat(",") } {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    pub(crate) fn operand(&mut self) -> Parsed<Written<'a>> {
        let token = self.token;
        let content = if token.kind == Kind::Value {
            self.advance();
            let value = self.locals.values.get(token.text);
            let undefined =
                || token.error(format!("`{}` is never defined with a type", token.text));
            Content::Value(*value.ok_or_else(undefined)?)
        } else if token.kind == Kind::At {
            let symbol = Symbol::parse(self)?;
            Content::Address(Immediate::Symbol { symbol, offset: self.offset()? })
        } else if self.eat("&") {
            let slot = Slot::parse(self)?;
            Content::Address(Immediate::Slot { slot, offset: self.offset()? })
        } else if self.eat("_") {
            Content::Unnamed
        } else if token.text == "<" {
            Content::Lanes(self.list("<", ">", Self::operand)?)
        } else {
            self.accept(is_literal(token).then_some(Content::Literal), "an operand")?
        };
        let place = (self.token.kind == Kind::At).then(|| self.place()).transpose()?;
        let ty = self.eat(":").then(|| Type::parse(self)).transpose()?;
        Ok(Written { token, content, place, ty })
    }

    fn offset(&mut self) -> Parsed<i32> {
        let is_negative = self.token.kind == Kind::Word && self.token.text.starts_with('-');
        if is_negative || self.eat("+") { Field::parse(self) } else { Ok(0) }
    }

    fn place(&mut self) -> Parsed<Place> {
        let name = &self.token.text[1..];
        let slot = || self.locals.slots.get(name).copied().map(Place::Slot);
        self.accept(self.fixed_place(name).or_else(slot), "a register, local, stack entry or slot")
    }

    /// The place of this name in every function.
    pub(crate) fn fixed_place(&self, name: &str) -> Option<Place> {
        let numbered = |prefix| name.strip_prefix(prefix)?.parse().ok();
        let register = self.registers.iter().position(|&register| register == name);
        (register.map(|register| Place::Register(register as u8)))
            .or_else(|| numbered("local").map(Place::Local))
            .or_else(|| numbered("stack").map(Place::Stack))
    }

    /// Gives an immediate its type and its value.
    pub(crate) fn resolve(&mut self, written: &Written<'_>, implied: Type) -> Parsed<Operand> {
        let Written { token, place, ty, .. } = *written;
        let values = &mut self.locals.defined;
        let value = match written.content {
            Content::Unnamed => {
                let nowhere = || token.error("`_` needs a place, as in `_@local0`");
                return place.map(Operand::unnamed).ok_or_else(nowhere);
            }
            Content::Value(value) => value,
            Content::Address(address) => {
                values.immediate(ty.unwrap_or(self.module.pointer()), address)
            }
            Content::Literal if token.text == "undef" => values.undefined(ty.unwrap_or(implied)),
            Content::Literal => {
                let ty = ty.unwrap_or(implied);
                let misfit = || token.error(format!("`{:.40}` is not an {ty}", token.text));
                values.wide_constant(ty, &limbs(token.text, ty.lane()).ok_or_else(misfit)?)
            }
            Content::Lanes(ref lanes) => {
                let fitting = vector_type(ty.unwrap_or(implied), lanes.len());
                let fitting = fitting.filter(|&fitting| ty.is_none_or(|ty| ty == fitting));
                let ty = fitting.ok_or_else(|| token.error("these lanes don't fit their type"))?;
                let lanes = lanes.iter().map(|lane| self.immediate_lane(lane, ty.lane()));
                let lanes: Vec<Value> = lanes.collect::<Parsed<_>>()?;
                self.locals.defined.vector(&lanes)
            }
        };
        Ok(Operand { value, place })
    }

    fn immediate_lane(&mut self, written: &Written<'_>, ty: Type) -> Parsed<Value> {
        let lane = self.placeless(written, ty)?;
        let values = &self.locals.defined;
        match written.value().is_none() && values.can_be_lane(lane) && values.ty(lane) == ty {
            true => Ok(lane),
            false => Err(written.token.error(format!("this lane must be a constant {ty}"))),
        }
    }

    /// An operand of a record, an origin or an edge, which has no place.
    pub(crate) fn placeless(&mut self, written: &Written<'_>, implied: Type) -> Parsed<Value> {
        if written.place.is_some() {
            return Err(written.token.error("only a value can be named here, not a place"));
        }
        Ok(self.resolve(written, implied)?.value)
    }

    /// A result or a parameter.
    pub(crate) fn definition(&mut self) -> Parsed<Operand> {
        if self.token.kind != Kind::Value && self.token.text != "_" {
            return Err(self.expected("a `%value`"));
        }
        let written = self.operand()?;
        self.resolve(&written, Type::I32)
    }
}

fn is_literal(token: Token<'_>) -> bool {
    let is_number = token.text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    is_number || token.text == "undef"
}

/// The bits of a number as a `ty`, low first. An integer may be signed or unsigned.
fn limbs(number: &str, ty: Type) -> Option<SmallVec<[u64; 2]>> {
    let digits = number.strip_prefix('-').unwrap_or(number);
    let is_negative = digits.len() < number.len();
    let (digits, radix) = match (digits.strip_prefix("0x"), ty) {
        (Some(hex), _) if !(hex.is_empty() || is_negative && ty.is_float()) => (hex, 16),
        (None, Type::Int(_)) => (digits, 10),
        (None, Type::F32) => return Some([number.parse::<f32>().ok()?.to_bits().into(), 0].into()),
        (None, Type::F64) => return Some([number.parse::<f64>().ok()?.to_bits(), 0].into()),
        _ => return None,
    };
    // One limb more than is needed, so that the bits above the type's can be looked at.
    let mut limbs = SmallVec::from_elem(0u64, ty.bits() as usize / 64 + 1);
    for digit in digits.chars() {
        if !multiply_add(&mut limbs, radix.into(), digit.to_digit(radix)?.into()) {
            return None;
        }
    }
    let is_negative = is_negative && limbs.iter().any(|&limb| limb != 0);
    if is_negative {
        limbs.iter_mut().for_each(|limb| *limb = !*limb);
        multiply_add(&mut limbs, 1, 1);
    }
    let is_set = |bit: usize| limbs[bit / 64] >> (bit % 64) & 1 == 1;
    let mut spare = ty.bits() as usize - usize::from(is_negative)..64 * limbs.len();
    spare.all(|bit| is_set(bit) == is_negative).then_some(limbs)
}

/// Whether the result fits.
fn multiply_add(limbs: &mut [u64], factor: u64, mut carry: u64) -> bool {
    for limb in limbs {
        (*limb, carry) = limb.carrying_mul(factor, carry);
    }
    carry == 0
}
