//! What the attributes of parameters and results mean for the way that values are passed.

use varloc_mir::ir::{Align, Extension, PointerFacts, PointerFlags};

use super::layout::{Layouts, known_alignment, required_alignment};
use super::promises;
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::model::{Argument, Attribute, Ty};
use crate::tables::KEYWORD_ATTRIBUTES;

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueAttributes {
    pub extension: Extension,
    pub is_result_address: bool,
    /// The size and natural alignment of a `byval` object.
    pub copied: Option<(u32, Align)>,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    /// They mean nothing unless the value is a pointer.
    facts: PointerFacts,
}

impl ValueAttributes {
    #[inline]
    pub fn new(attributes: &[Attribute], types: &Layouts) -> Result<Self> {
        let mut summary = ValueAttributes::default();
        for attribute in attributes {
            match attribute {
                Attribute::Keyword { name: b"noundef", .. } | Attribute::String { .. } => {}
                Attribute::Keyword { name, argument, pos } => {
                    summary.add(name, argument, *pos, types)?
                }
            }
        }
        Ok(summary)
    }

    fn add(&mut self, name: &[u8], argument: &Argument, pos: Pos, types: &Layouts) -> Result<()> {
        self.facts = self.facts.and(promises::of_pointer(name, argument));
        match (name, argument) {
            (b"zeroext", _) => self.extension = Extension::Zero,
            (b"signext", _) => self.extension = Extension::Sign,
            (b"nonnull", _) => {}
            (b"sret", _) => self.is_result_address = true,
            (b"align", &Argument::Number(bytes)) => self.align = Some(known_alignment(bytes)),
            (b"alignstack", &Argument::Number(bytes)) => {
                self.stack_align = Some(required_alignment(bytes, pos)?);
            }
            (b"byval", &Argument::Type(ty)) => {
                let layout = types.sized(ty, pos)?;
                if layout.size > limits::FRAME_BYTES {
                    return Err(Fault::limit(pos, "an argument of more than 1 GiB"));
                }
                self.copied = Some((layout.size as u32, layout.align));
            }
            _ => KEYWORD_ATTRIBUTES.pass_over(name, pos)?,
        }
        Ok(())
    }

    /// An argument's attributes. Where they don't say how it is passed, its parameter's do. The promises
    /// of both hold.
    pub fn or(mut self, declared: &ValueAttributes) -> Self {
        if self.extension == Extension::None {
            self.extension = declared.extension;
        }
        if self.copied.is_none() && declared.copied.is_some() {
            (self.copied, self.align) = (declared.copied, self.align.or(declared.align));
        }
        self.is_result_address |= declared.is_result_address;
        self.stack_align = self.stack_align.or(declared.stack_align);
        self.facts = self.facts.and(declared.facts);
        self
    }

    /// The facts of a value of type `ty` that has these attributes.
    #[inline]
    pub fn facts(&self, ty: Ty) -> PointerFacts {
        match ty {
            Ty::POINTER => {
                PointerFacts { flags: self.facts.flags | PointerFlags::IS_POINTER, ..self.facts }
            }
            _ => PointerFacts::default(),
        }
    }
}
