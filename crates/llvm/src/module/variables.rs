//! Variables and aliases.

use varloc_mir::ir::{Align, Binding, Data, Definition, Hook, Symbol};

use super::data::Initialiser;
use super::outline::Statement;
use super::{Meaning, Reader};
use crate::error::{Fault, Result};
use crate::limits;
use crate::syntax::constant::{self, Constant};
use crate::syntax::function_attributes::FunctionAttributes;
use crate::syntax::prototype::Linkage;
use crate::syntax::{Cursor, Name, unescaped_text};
use crate::tables::{METADATA_KINDS, RESERVED_VARIABLES};

/// LLVM gives this alignment to a definition that is larger, unless it states one.
const LARGE: Align = Align::STACK;

impl<'a> Reader<'a> {
    pub(super) fn variable(&mut self, index: usize, statement: &Statement<'a>) -> Result<()> {
        let mut text = statement.text;
        let linkage = Linkage::parse(&mut text)?;
        let keyword = text;
        match (text.word(), self.context.globals.at(index).meaning) {
            (b"global", Meaning::Symbol(symbol)) => self.data(symbol, linkage, text, false),
            (b"constant", Meaning::Symbol(symbol)) => self.data(symbol, linkage, text, true),
            (b"global" | b"constant", _) => self.reserved_list(&statement.name, text),
            (b"alias", Meaning::Symbol(symbol)) => self.alias(symbol, linkage, text),
            (b"ifunc", _) => Err(keyword.unsupported("`ifunc`")),
            _ => Err(keyword.expected("`global`, `constant` or `alias`")),
        }
    }

    fn data(
        &mut self,
        symbol: Symbol,
        mut linkage: Linkage,
        mut text: Cursor<'a>,
        is_constant: bool,
    ) -> Result<()> {
        let start = text.offset();
        let ty = self.types.parse(&mut text)?;
        linkage.align = self.types.layout(ty).map(|layout| layout.align);
        let mut data =
            Data { is_constant, is_mergeable: linkage.has_no_identity, ..Data::default() };
        if !linkage.is_external {
            data.size = self.types.sized(ty, start)?.size;
            if data.size > limits::DATA_BYTES {
                return Err(Fault::limit(start, "a variable of 4 GiB or more"));
            }
            let least = if data.size > LARGE.bytes() { LARGE } else { Align::BYTE };
            linkage.align = Some(self.types.preferred_alignment(ty).max(least));
            let (offset, allowance) = (text.offset(), self.data_allowance);
            let value = constant::parse(&mut text, &mut self.types, &self.context.globals, ty)?;
            Initialiser { data: &mut data, symbol, types: &self.types, allowance, offset }
                .write(&value, ty, 0)?;
            self.data_allowance -= data.bytes.len() as u64;
        }
        let (mut attributes, mut associated) = (FunctionAttributes::default(), None);
        while !text.is_at_end() {
            if text.eat(b',') && text.peek() == b'!' {
                let start = text.offset();
                match self.context.metadata.attachment(&mut text)? {
                    (b"dbg", node) => data
                        .holds
                        .extend(self.context.debug.global_part(&self.context.metadata, node)?),
                    (b"associated", node) => associated = Some(node),
                    (kind, _) => METADATA_KINDS.pass_over(kind, start)?,
                }
            } else if !linkage.parse_placement(&mut text)?
                && !attributes.parse_one(&mut text, &self.context.groups)?
            {
                return Err(text.expected("a property of a variable"));
            }
        }
        attributes.check(start)?;
        let is_defined = !linkage.is_external
            && !linkage.is_advisory
            && linkage.section.as_deref() != Some("llvm.metadata");
        if is_defined && linkage.section.is_none() {
            self.follow_pragma(&attributes, &mut linkage, &mut data);
        }
        self.define(symbol, linkage, Definition::Data(is_defined.then_some(data)), start)?;
        associated.map_or(Ok(()), |node| self.associate(symbol, node))
    }

    /// `#pragma clang section` names a section for each kind of data.
    fn follow_pragma(&self, names: &FunctionAttributes, linkage: &mut Linkage, data: &mut Data) {
        let needs_loader = self.flags.is_pic && data.relocations.iter().any(|it| !it.is_relative);
        let name = match data.is_constant {
            _ if linkage.thread_local.is_some() || linkage.binding == Binding::Common => None,
            true if needs_loader => names.relro_section,
            true => names.rodata_section,
            false if data.is_zero() => names.bss_section.inspect(|_| data.is_in_bss = true),
            false => names.data_section,
        };
        linkage.section = name.map(unescaped_text);
    }

    fn alias(&mut self, symbol: Symbol, linkage: Linkage, mut text: Cursor<'a>) -> Result<()> {
        self.types.parse(&mut text)?;
        text.expect(b',')?;
        let start = text.offset();
        match constant::parse_address(&mut text, &mut self.types, &self.context.globals)? {
            Constant::Address { symbol: target, offset: offset @ 0.. } => {
                self.aliases.push((symbol, start));
                let definition = Definition::Alias { target, offset: offset as u64 };
                text.expect_end().and_then(|()| self.define(symbol, linkage, definition, start))
            }
            _ => Err(Fault::unsupported(start, "an alias of anything but a place in a symbol")),
        }
    }

    /// Reads a variable such as `llvm.used`, which instructs the back end.
    fn reserved_list(&mut self, name: &Name, mut text: Cursor<'a>) -> Result<()> {
        let start = text.offset();
        let Name::Text(name) = name else { return Ok(()) };
        if !matches!(&**name, b"llvm.used" | b"llvm.global_ctors" | b"llvm.global_dtors") {
            RESERVED_VARIABLES.pass_over(name, start)?;
        }
        let (_, list) = constant::parse_typed(&mut text, &mut self.types, &self.context.globals)?;
        let Constant::Parts(entries) = list else { return Ok(()) };
        for entry in &entries {
            match (&**name, entry) {
                (b"llvm.used", &Constant::Address { symbol, .. }) => {
                    self.module.symbols[symbol].is_retained = true;
                }
                (b"llvm.global.annotations", Constant::Parts(fields)) => {
                    self.annotated
                        .extend(fields.first().and_then(Constant::as_symbol).zip(Some(start)));
                }
                (b"llvm.global_ctors", _) => self.module.constructors.extend(hook(entry, start)?),
                (b"llvm.global_dtors", _) => self.module.destructors.extend(hook(entry, start)?),
                _ => {}
            }
        }
        Ok(())
    }
}

/// An entry `{ priority, function, data }` of the constructors or destructors.
fn hook(entry: &Constant, offset: usize) -> Result<Option<Hook>> {
    let fields = if let Constant::Parts(fields) = entry { &fields[..] } else { &[] };
    match fields {
        [] | [_, Constant::Zero, ..] => Ok(None),
        [priority, Constant::Address { symbol, offset: 0 }, data @ ..] => {
            let associated = match data {
                [Constant::Address { symbol, .. }] => Some(*symbol),
                _ => None,
            };
            let priority = priority.as_bits().and_then(|bits| bits.try_into().ok());
            Ok(Some(Hook { function: *symbol, priority: priority.unwrap_or(u16::MAX), associated }))
        }
        _ => Err(Fault::malformed(offset, "a constructor or destructor must be a function")),
    }
}
