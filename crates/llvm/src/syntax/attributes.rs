//! The attributes of parameters and results.

use varloc_mir::ir::{Align, Extension};

use super::effects::Access;
use super::types::{Types, default_address_space};
use super::{Cursor, constant};
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::tables::KEYWORD_ATTRIBUTES;

/// An alignment that varloc must bring about.
pub fn alignment(text: &mut Cursor) -> Result<Align> {
    alignment_up_to(text, u64::MAX)
}

/// An alignment that an address is said to have. LLVM gives a null pointer one of 4 GiB.
pub fn known_alignment(text: &mut Cursor) -> Result<Align> {
    alignment_up_to(text, limits::FRAME_BYTES)
}

fn alignment_up_to(text: &mut Cursor, most: u64) -> Result<Align> {
    let start = text.offset();
    let is_bracketed = text.eat(b'(');
    let bytes: u64 = text.number()?;
    if is_bracketed {
        text.expect(b')')?;
    }
    let bytes = if bytes.is_power_of_two() { bytes.min(most) } else { bytes };
    Align::new(bytes).ok_or_else(|| match bytes.is_power_of_two() {
        true => Fault::limit(start, "an alignment of more than 1 GiB"),
        false => Fault::malformed(start, "an alignment must be a power of two"),
    })
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueAttributes {
    pub extension: Extension,
    pub is_result_address: bool,
    /// For a result, whether its convention is the one that LLVM gives to what only the module calls.
    pub is_fastcc: bool,
    /// The size and natural alignment of a `byval` object.
    pub copied: Option<(u32, Align)>,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    pub access: Access,
}

impl ValueAttributes {
    /// Reads those between a parameter's type and its name or value.
    pub fn parse<'a>(text: &mut Cursor<'a>, types: &mut Types<'a>) -> Result<Self> {
        let mut attributes = ValueAttributes::default();
        loop {
            match text.peek() {
                b'"' => drop(string_attribute(text)?),
                b'n' if text.eat_word("noundef") || text.eat_word("nonnull") => {}
                b'a'..=b'z' if !constant::is_keyword(text) => attributes.parse_one(text, types)?,
                _ => return Ok(attributes),
            }
        }
    }

    /// Reads a calling convention, flags and the result's attributes, up to the result's type.
    pub fn parse_result<'a>(text: &mut Cursor<'a>, types: &mut Types<'a>) -> Result<Self> {
        let mut attributes = ValueAttributes::default();
        while !Types::is_next(text) {
            default_address_space(text)?;
            match text.peek_word() {
                // These may differ from C's, but need not, as long as both sides agree.
                b"ccc" | b"fastcc" | b"coldcc" => attributes.is_fastcc = text.word() == b"fastcc",
                b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn"
                | b"reassoc" => {
                    text.word();
                }
                word @ ([b'c', b'c', ..] | [.., b'c', b'c'] | [.., b'p', b'c', b's']) => {
                    return Err(text.unsupported(format!("calling convention {}", quoted(word))));
                }
                _ => attributes.parse_one(text, types)?,
            }
        }
        Ok(attributes)
    }

    fn parse_one<'a>(&mut self, text: &mut Cursor<'a>, types: &mut Types<'a>) -> Result<()> {
        let start = text.offset();
        self.access.note(*text);
        match text.word() {
            b"zeroext" => self.extension = Extension::Zero,
            b"signext" => self.extension = Extension::Sign,
            b"sret" => self.is_result_address = true,
            b"align" => self.align = Some(known_alignment(text)?),
            b"alignstack" => self.stack_align = Some(alignment(text)?),
            b"byval" => {
                text.expect(b'(')?;
                let (_, layout) = types.parse_sized(text)?;
                text.expect(b')')?;
                if layout.size > limits::FRAME_BYTES {
                    return Err(Fault::limit(start, "an argument of more than 1 GiB"));
                }
                self.copied = Some((layout.size as u32, layout.align));
            }
            word => KEYWORD_ATTRIBUTES.pass_over(word, start)?,
        }
        if text.peek() == b'(' { text.skip() } else { Ok(()) }
    }

    /// An argument's attributes. Where they don't say how it is passed, its parameter's do.
    pub fn or(mut self, declared: &ValueAttributes) -> Self {
        if self.extension == Extension::None {
            self.extension = declared.extension;
        }
        if self.copied.is_none() && declared.copied.is_some() {
            (self.copied, self.align) = (declared.copied, self.align.or(declared.align));
        }
        self.is_result_address |= declared.is_result_address;
        self.stack_align = self.stack_align.or(declared.stack_align);
        self
    }
}

/// `"key"` or `"key"="value"`.
pub fn string_attribute<'a>(text: &mut Cursor<'a>) -> Result<(&'a [u8], &'a [u8])> {
    Ok((text.string()?, if text.eat(b'=') { text.string()? } else { b"" }))
}
