//! The attributes of parameters, results and functions.
//!
//! Most only inform the optimiser, and each version of LLVM adds more, so unknown ones are skipped.
//! Those that must not be are in [`super::requests`].

use rustc_hash::FxHashMap;
use varloc_mir::ir::{Align, Extension};

use super::requests::Requests;
use super::types::{Types, default_address_space};
use super::{Cursor, constant};
use crate::error::{Fault, Result, quoted};
use crate::limits;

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

/// What a function may do with the memory that a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it may read it, so that the caller must have stored everything.
    pub reads: bool,
    /// The start and end of some bytes that it is sure to write before it reads them.
    pub initialised: (u32, u32),
}

impl Access {
    /// What two descriptions of one call say together.
    pub fn and(self, other: Access) -> Access {
        Access {
            reads: self.reads && other.reads,
            initialised: self.initialised.max(other.initialised),
        }
    }
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueAttributes {
    pub extension: Extension,
    pub is_result_address: bool,
    /// For a result, whether its convention is the one that LLVM keeps within a module.
    pub is_fastcc: bool,
    /// The size and natural alignment of a `byval` object.
    pub copied: Option<(u32, Align)>,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    pub is_never_read: bool,
    pub is_dead_on_return: bool,
    /// The first range of `initializes`.
    pub initialised: (u32, u32),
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
        match text.word() {
            b"zeroext" => self.extension = Extension::Zero,
            b"signext" => self.extension = Extension::Sign,
            b"sret" => self.is_result_address = true,
            b"align" => self.align = Some(known_alignment(text)?),
            b"alignstack" => self.stack_align = Some(alignment(text)?),
            b"writeonly" | b"readnone" => self.is_never_read = true,
            b"dead_on_return" => self.is_dead_on_return = true,
            b"initializes" => self.initialised = first_range(*text).unwrap_or_default(),
            b"byval" => {
                text.expect(b'(')?;
                let (_, layout) = types.parse_sized(text)?;
                text.expect(b')')?;
                if layout.size > limits::FRAME_BYTES {
                    return Err(Fault::limit(start, "an argument of more than 1 GiB"));
                }
                self.copied = Some((layout.size as u32, layout.align));
            }
            word @ (b"inalloca" | b"preallocated" | b"inreg" | b"nest" | b"swiftself"
            | b"swiftasync" | b"swifterror") => {
                return Err(Fault::unsupported(start, format!("the attribute {}", quoted(word))));
            }
            _ => {}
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

    pub fn access(&self, function: &FunctionAttributes) -> Access {
        let reads = !self.is_never_read && !function.never_reads_arguments;
        Access { reads, initialised: self.initialised }
    }
}

fn first_range(mut text: Cursor) -> Option<(u32, u32)> {
    let start = text.eat_exactly("((").then(|| text.number().ok())??;
    Some((start, text.eat(b',').then(|| text.number().ok())??))
}

/// `"key"` or `"key"="value"`.
fn string_attribute<'a>(text: &mut Cursor<'a>) -> Result<(&'a [u8], &'a [u8])> {
    Ok((text.string()?, if text.eat(b'=') { text.string()? } else { b"" }))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FramePointer {
    #[default]
    Optional,
    UnlessLeaf,
    Always,
}

/// Which functions get a stack protector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    None,
    /// `ssp`: those with an array of characters or an object of variable size.
    Buffers,
    /// `sspstrong`: those with any array, or that take the address of an object.
    Strong,
    /// `sspreq`
    Always,
}

/// The attributes of a function or a call. Strings still have their escapes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionAttributes<'a> {
    pub frame_pointer: FramePointer,
    pub returns_twice: bool,
    pub never_unwinds: bool,
    /// Whether its target has wasm's exception handling.
    pub has_wasm_exceptions: bool,
    pub has_no_prototype: bool,
    pub never_reads_arguments: bool,
    pub import_module: Option<&'a [u8]>,
    pub import_name: Option<&'a [u8]>,
    pub export_name: Option<&'a [u8]>,
    pub is_naked: bool,
    pub protection: Protection,
    /// The least size of an array that counts as a buffer.
    pub buffer_bytes: Option<u64>,
    pub probes_stack: bool,
    /// What it asks for that varloc cannot give.
    pub unmet: Requests,
}

/// The groups `attributes #N = { … }`.
pub type Groups<'a> = FxHashMap<u32, FunctionAttributes<'a>>;

impl<'a> FunctionAttributes<'a> {
    /// Reads an attribute or the number of a group, if one is next.
    pub fn parse_one(&mut self, text: &mut Cursor<'a>, groups: &Groups<'a>) -> Result<bool> {
        let start = text.offset();
        match text.peek() {
            b'#' => {
                text.advance(1);
                let number = text.number()?;
                self.include(groups.get(&number).ok_or_else(|| {
                    let message = format!("`#{number}` is not defined; is the file truncated?");
                    Fault::malformed(start, message)
                })?);
            }
            b'"' => self.add_string(string_attribute(text)?),
            b'a'..=b'z' => {
                let word = text.word();
                let arguments = text.offset();
                if text.eat(b'=') || text.peek() == b'(' {
                    text.skip()?;
                }
                self.add_keyword(word, text.since(arguments));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_keyword(&mut self, word: &'a [u8], arguments: &[u8]) {
        match word {
            b"nounwind" => self.never_unwinds = true,
            b"returns_twice" => self.returns_twice = true,
            b"readnone" | b"writeonly" | b"inaccessiblememonly" => {
                self.never_reads_arguments = true
            }
            b"memory" => self.never_reads_arguments = !reads_arguments(arguments),
            b"naked" => self.is_naked = true,
            b"ssp" => self.protection = self.protection.max(Protection::Buffers),
            b"sspstrong" => self.protection = self.protection.max(Protection::Strong),
            b"sspreq" => self.protection = Protection::Always,
            _ => self.unmet |= Requests::of(word, b""),
        }
    }

    fn add_string(&mut self, (key, value): (&'a [u8], &'a [u8])) {
        self.unmet |= Requests::of(key, value);
        match (key, value) {
            (b"frame-pointer", b"all") => self.frame_pointer = FramePointer::Always,
            (b"frame-pointer", _) if value.starts_with(b"non-leaf") => {
                self.frame_pointer = FramePointer::UnlessLeaf;
            }
            (b"target-features", _) => {
                self.has_wasm_exceptions =
                    memchr::memmem::find(value, b"+exception-handling").is_some();
            }
            (b"no-prototype", _) => self.has_no_prototype = true,
            (b"wasm-import-module", _) => self.import_module = Some(value),
            (b"wasm-import-name", _) => self.import_name = Some(value),
            (b"wasm-export-name", _) => self.export_name = Some(value),
            (b"stack-protector-buffer-size", _) => {
                self.buffer_bytes = Cursor::new(value).eat_number();
            }
            (b"probe-stack", b"inline-asm") => self.probes_stack = true,
            _ => {}
        }
    }

    fn include(&mut self, group: &Self) {
        self.frame_pointer = self.frame_pointer.max(group.frame_pointer);
        self.has_wasm_exceptions |= group.has_wasm_exceptions;
        self.never_unwinds |= group.never_unwinds;
        self.returns_twice |= group.returns_twice;
        self.has_no_prototype |= group.has_no_prototype;
        self.never_reads_arguments |= group.never_reads_arguments;
        self.import_module = self.import_module.or(group.import_module);
        self.import_name = self.import_name.or(group.import_name);
        self.export_name = self.export_name.or(group.export_name);
        self.is_naked |= group.is_naked;
        self.protection = self.protection.max(group.protection);
        self.buffer_bytes = self.buffer_bytes.or(group.buffer_bytes);
        self.probes_stack |= group.probes_stack;
        self.unmet |= group.unmet;
    }
}

/// Given the `(…)` of a `memory` attribute, whose unlabelled first entry is the default.
fn reads_arguments(effects: &[u8]) -> bool {
    let own = memchr::memmem::find(effects, b"argmem: ").map(|at| &effects[at + 8..]);
    own.or(effects.get(1..)).is_some_and(|effect| effect.starts_with(b"read"))
}
