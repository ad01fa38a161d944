//! Variables and aliases.

use varloc_mir::ir::{Align, Binding, Data, Definition, Format, Hook, RelocationKind, Symbol};

use super::ModuleLowering;
use super::data::Initialiser;
use super::linkage::Linkage;
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::lower::fold::Folded;
use crate::lower::function_attributes::FunctionAttributes;
use crate::model::{Attachment, Constant, ConstantId, Global, UnnamedAddress, Variable};
use crate::tables::METADATA_KINDS;

/// LLVM gives this alignment to a definition that is larger, unless it states one.
const LARGE: Align = Align::STACK;

/// Whether lowering has code for a variable whose name starts with `llvm.`.
pub fn is_followed(name: &str) -> bool {
    matches!(name, "llvm.used" | "llvm.compiler.used" | "llvm.global_ctors" | "llvm.global_dtors")
}

impl ModuleLowering<'_> {
    pub(super) fn variable(
        &mut self,
        symbol: Symbol,
        global: &Global,
        variable: &Variable,
    ) -> Result<()> {
        let (mut linkage, pos) = (Linkage::of(global)?, global.pos);
        if let Some(definition) = self.wasm_variable(variable, pos)? {
            return self.define(symbol, Linkage { comdat: None, ..linkage }, definition, pos);
        }
        let is_mergeable = global.properties.unnamed_address == UnnamedAddress::Everywhere;
        let mut data = Data { is_constant: variable.is_constant, is_mergeable, ..Data::default() };
        let mut align = self.types.layout(variable.ty).map(|layout| layout.align);
        if let Some((value, start)) = variable.initialiser {
            data.size = self.types.sized(variable.ty, pos)?.size;
            if data.size > limits::DATA_BYTES {
                return Err(Fault::limit(pos, "a variable of 4 GiB or more"));
            }
            let least = if data.size > LARGE.bytes() { LARGE } else { Align::BYTE };
            align = Some(self.types.preferred_alignment(variable.ty).max(least));
            self.initialise(&mut data, symbol, global, value, start)?;
        }
        linkage.align = linkage.align.or(align);
        for Attachment { kind, node, pos } in &global.properties.attachments {
            match &**kind {
                b"dbg" => {
                    data.holds.extend(self.debug.global_part(self.input.decoder.metadata(), *node)?)
                }
                kind => METADATA_KINDS.pass_over(kind, *pos)?,
            }
        }
        let attributes = self.attributes(global)?;
        attributes.check(pos)?;
        let is_defined = variable.initialiser.is_some()
            && !linkage.is_advisory
            && linkage.section.as_deref() != Some("llvm.metadata");
        if is_defined && linkage.section.is_none() {
            self.follow_pragma(attributes, &mut linkage, &mut data);
        }
        self.define(symbol, linkage, Definition::Data(is_defined.then_some(data)), pos)
    }

    fn initialise(
        &mut self,
        data: &mut Data,
        symbol: Symbol,
        global: &Global,
        value: ConstantId,
        pos: Pos,
    ) -> Result<()> {
        self.spend_parts(value, pos)?;
        let (folder, allowance) = (self.folder(), self.data_allowance);
        let lists_code = global.properties.section.as_deref() == Some("__sancov_pcs");
        Initialiser { data, symbol, folder, allowance, lists_code, pos }.write(value, 0)?;
        self.data_allowance -= data.bytes.len() as u64;
        Ok(())
    }

    /// Constants may share parts, so that a small input stands for any number of them.
    fn spend_parts(&mut self, value: ConstantId, pos: Pos) -> Result<()> {
        let parts = self.input.module.tables.constants.size(value);
        let fault = || Fault::limit(pos, "initialisers of over 2^27 parts");
        self.part_allowance = self.part_allowance.checked_sub(parts.into()).ok_or_else(fault)?;
        Ok(())
    }

    /// `#pragma clang section` names a section for each kind of data.
    fn follow_pragma(&self, names: &FunctionAttributes, linkage: &mut Linkage, data: &mut Data) {
        let needs_loader = self.flags.is_pic
            && data.relocations.iter().any(|it| it.kind == RelocationKind::Pointer);
        let name = match data.is_constant {
            _ if linkage.thread_local.is_some() || linkage.binding == Binding::Common => None,
            true if needs_loader => names.relro_section.as_ref(),
            true => names.rodata_section.as_ref(),
            false if data.is_zero() => {
                names.bss_section.as_ref().inspect(|_| data.is_in_bss = true)
            }
            false => names.data_section.as_ref(),
        };
        linkage.section = name.cloned();
    }

    pub(super) fn alias(
        &mut self,
        symbol: Symbol,
        global: &Global,
        address: ConstantId,
    ) -> Result<()> {
        let pos = global.pos;
        let (target, offset) = match self.folder().fold(address, pos)? {
            // The top byte may hold a tag.
            Folded::Address { symbol, offset } if offset << 8 >= 0 => (symbol, offset),
            _ => {
                return Err(Fault::unsupported(
                    pos,
                    "an alias of anything but a place in a symbol",
                ));
            }
        };
        self.aliases.push((symbol, pos));
        let definition = Definition::Alias { target, offset: offset as u64 };
        self.define(symbol, Linkage::of(global)?, definition, pos)
    }

    /// An `ifunc` is an alias of its resolver, with a mark for the loader.
    pub(super) fn indirect(
        &mut self,
        symbol: Symbol,
        global: &Global,
        resolver: ConstantId,
    ) -> Result<()> {
        if self.module.target().format != Format::Elf {
            return Err(Fault::unsupported(global.pos, "`ifunc` on wasm"));
        }
        self.module.symbols[symbol].is_indirect = true;
        self.alias(symbol, global, resolver)
    }

    /// Follows a variable such as `llvm.used`, which instructs the back end.
    pub(super) fn reserved_list(&mut self, global: &Global, variable: &Variable) -> Result<()> {
        let (constants, pos) = (&self.input.module.tables.constants, global.pos);
        let Some((list, _)) = variable.initialiser else { return Ok(()) };
        let Constant::Parts(entries) = constants.get(list) else { return Ok(()) };
        self.spend_parts(list, pos)?;
        for &entry in entries {
            self.types.check_value(constants.ty(entry), pos)?;
            match (global.name.text(), &self.folder().fold(entry, pos)?) {
                (b"llvm.used", &Folded::Address { symbol, .. }) => {
                    self.module.symbols[symbol].is_retained = true;
                    // That is how Emscripten finds `EM_JS` and `EMSCRIPTEN_KEEPALIVE`.
                    self.module.symbols[symbol].is_exported =
                        self.types.target.triple.is_emscripten;
                }
                (b"llvm.compiler.used", &Folded::Address { symbol, .. }) => {
                    self.module.symbols[symbol].is_used = true;
                }
                (b"llvm.global.annotations", Folded::Parts(fields)) => {
                    self.annotated
                        .extend(fields.first().and_then(Folded::as_symbol).zip(Some(pos)));
                }
                (b"llvm.global_ctors", entry) => self.module.constructors.extend(hook(entry, pos)?),
                (b"llvm.global_dtors", entry) => self.module.destructors.extend(hook(entry, pos)?),
                _ => {}
            }
        }
        Ok(())
    }
}

/// An entry `{ priority, function, data }` of the constructors or destructors.
fn hook(entry: &Folded, pos: Pos) -> Result<Option<Hook>> {
    let fields = if let Folded::Parts(fields) = entry { &fields[..] } else { &[] };
    match fields {
        [] | [_, Folded::Zero, ..] => Ok(None),
        [priority, Folded::Address { symbol, offset: 0 }, data @ ..] => {
            let associated = match data {
                [Folded::Address { symbol, .. }] => Some(*symbol),
                _ => None,
            };
            let priority = priority.as_bits().and_then(|bits| bits.try_into().ok());
            Ok(Some(Hook { function: *symbol, priority: priority.unwrap_or(u16::MAX), associated }))
        }
        _ => Err(Fault::malformed(pos, "a constructor or destructor must be a function")),
    }
}
