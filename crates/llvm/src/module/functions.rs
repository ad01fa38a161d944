//! The declarations of functions, and the first lines of their definitions.

use varloc_mir::ir::{Architecture, Attribute, Binding, Definition, FunctionSymbol, Symbol};

use super::features::Features;
use super::flags::Level;
use super::globals::Declared;
use super::outline::{Statement, StatementKind};
use super::{Body, Meaning, Reader};
use crate::error::{Fault, Result, quoted};
use crate::model::metadata::{Field, Metadata, Reference};
use crate::syntax::function_attributes::{FunctionAttributes, Protection, Signing};
use crate::syntax::prototype::Prototype;
use crate::syntax::{Cursor, unescaped_text};
use crate::{abi, body};

impl<'a> Reader<'a> {
    pub(super) fn function(&mut self, index: usize, statement: &Statement<'a>) -> Result<()> {
        let symbol = match (self.context.globals.at(index).meaning, statement.kind) {
            (Meaning::Symbol(symbol), _) => symbol,
            (_, StatementKind::Declaration) => return self.check_references(statement.text),
            _ => return Err(Fault::malformed(statement.offset, "an intrinsic cannot have a body")),
        };
        let mut text = statement.text;
        let mut prototype = Prototype::parse(&mut text, &mut self.types, &self.context)?;
        let (signature, attributes) =
            (abi::signature(&prototype, &self.types), prototype.attributes);
        let mut function = FunctionSymbol {
            import_module: attributes.import_module.map(unescaped_text),
            import_name: attributes.import_name.map(unescaped_text),
            export_name: attributes.export_name.map(unescaped_text),
            is_bound_eagerly: attributes.is_bound_eagerly,
            ..FunctionSymbol::default()
        };
        match statement.kind {
            StatementKind::Definition { line } if !prototype.linkage.is_advisory => {
                let features = self.add_body(symbol, statement, line, &prototype)?;
                (function.signature, function.is_defined) = (Some(signature?), true);
                function.is_execute_only = features.is_execute_only;
                if let Some(node) = prototype.type_check {
                    function.prefix = self.type_check(node)?;
                }
            }
            kind => {
                if kind == StatementKind::Declaration {
                    text.expect_end()?;
                }
                // A type that we lack is an error only where the function is called.
                function.signature = signature.ok().filter(|_| !attributes.has_no_prototype);
            }
        }
        self.inform_calls(index, &prototype);
        let section = &mut prototype.linkage.section;
        *section = section.take().or(attributes.text_section.map(unescaped_text));
        self.define(symbol, prototype.linkage, Definition::Function(function), statement.offset)?;
        prototype.associated.map_or(Ok(()), |node| self.associate(symbol, node))
    }

    /// Notes what a function's calls need to know of it.
    fn inform_calls(&mut self, index: usize, prototype: &Prototype<'a>) {
        let (global, attributes) = (self.context.globals.at(index), &prototype.attributes);
        global.never_unwinds = attributes.never_unwinds;
        global.effects = attributes.effects;
        global.returns_twice = attributes.returns_twice;
        global.is_private = prototype.is_private();
        global.call_error = attributes.call_error;
        global.call_warning = attributes.call_warning;
        global.unmet = attributes.unmet;
        let declared = prototype
            .parameters
            .iter()
            .map(|formal| Declared { ty: formal.ty, attributes: formal.attributes });
        global.formals = declared.collect();
    }

    fn add_body(
        &mut self,
        symbol: Symbol,
        statement: &Statement<'a>,
        line: u32,
        prototype: &Prototype<'a>,
    ) -> Result<Features> {
        let (attributes, offset) = (&prototype.attributes, statement.text.offset());
        attributes.check(offset)?;
        self.unheeded.extend(attributes.unmet);
        let features = self.features(attributes, offset)?;
        self.context.has_simd |= features.has_simd;
        if attributes.protection != Protection::None {
            body::declare_protector(&mut self.module.symbols);
        }
        body::declare_instruments(attributes, &mut self.module.symbols, offset)?;
        self.bodies.push(Body {
            name: statement.name.clone(),
            symbol,
            line,
            text: statement.text,
            attributes: self.code_attributes(attributes, features, offset)?,
            features,
        });
        Ok(features)
    }

    fn features(&mut self, attributes: &FunctionAttributes, offset: usize) -> Result<Features> {
        let texts = [attributes.target_cpu, attributes.target_features];
        let texts @ [cpu, list] = texts.map(Option::unwrap_or_default);
        let key = texts.map(<[u8]>::as_ptr);
        if let Some(&known) = self.features.get(&key) {
            return Ok(known);
        }
        let features = Features::parse(self.module.architecture, cpu, list, offset)?;
        self.features.insert(key, features);
        Ok(features)
    }

    /// The attributes of a function's MIR.
    fn code_attributes(
        &self,
        own: &FunctionAttributes,
        features: Features,
        offset: usize,
    ) -> Result<Vec<Attribute>> {
        let flags = &self.flags;
        // A naked function has no prologue, and its assembly alone says how it returns.
        let signing = if own.is_naked { Some(Signing::None) } else { own.signing };
        let signing = signing.unwrap_or(flags.default_signing());
        let zeroed = zeroed_registers(own.zeroed_registers.unwrap_or(b"skip"), offset)?;
        let reserves_x18 = features.reserves_x18 || self.types.target.triple.reserves_x18;
        let hardening = [
            (
                Attribute::BranchTargets,
                own.has_branch_targets.unwrap_or(flags.branch_targets == Level::Default),
            ),
            (Attribute::SignsSavedReturn, signing == Signing::NonLeaf),
            (Attribute::SignsEveryReturn, signing == Signing::All),
            (
                Attribute::KeyB,
                signing != Signing::None && own.uses_key_b.unwrap_or(flags.uses_key_b),
            ),
            (Attribute::ReservesX18, reserves_x18 && !zeroed.is_empty()),
            (Attribute::AvoidsErratum835769, features.avoids_erratum_835769),
        ];
        let mut attributes = chosen(hardening);
        attributes.extend(zeroed);
        let is_wasm = self.module.architecture == Architecture::Wasm32;
        if is_wasm && !attributes.is_empty() {
            let construct = "branch protection or the zeroing of registers on wasm";
            return Err(Fault::unsupported(offset, construct));
        }
        attributes.extend(chosen([
            (Attribute::NoJumpTables, own.has_no_jump_tables),
            (Attribute::NoRedZone, own.has_no_red_zone && is_wasm),
        ]));
        Ok(attributes)
    }

    /// The words that `-fsanitize=function` compares before it calls: a signature and a type's hash.
    fn type_check(&self, node: Reference) -> Result<Vec<u8>> {
        let is_aarch64 = self.module.architecture == Architecture::Aarch64;
        let word = |field: &Field| u32::try_from(field.unsigned()?).ok().filter(|_| is_aarch64);
        let words: Option<Vec<_>> =
            self.context.metadata.elements(node)?.iter().map(word).collect();
        let construct = "`!func_sanitize`, except of numbers on AArch64";
        let words = words.ok_or_else(|| Fault::unsupported(node.at as usize, construct))?;
        Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
    }

    /// An intrinsic's calls say all that we need, but its declaration may show a truncated file.
    fn check_references(&self, mut text: Cursor<'a>) -> Result<()> {
        while !text.is_at_end() {
            if text.peek() == b'#' {
                FunctionAttributes::default().parse_one(&mut text, &self.context.groups)?;
            } else {
                text.skip()?;
            }
        }
        Ok(())
    }
}

impl Prototype<'_> {
    /// Whether only this module can call the function. LLVM makes it `fastcc` once it knows that.
    pub fn is_private(&self) -> bool {
        self.result.attributes.is_fastcc
            && matches!(self.linkage.binding, Binding::Local | Binding::Private)
    }
}

fn chosen<const N: usize>(choices: [(Attribute, bool); N]) -> Vec<Attribute> {
    choices
        .into_iter()
        .filter_map(|(attribute, is_chosen)| is_chosen.then_some(attribute))
        .collect()
}

/// What a value of `zero-call-used-regs` means.
fn zeroed_registers(choice: &[u8], offset: usize) -> Result<Vec<Attribute>> {
    let rest = choice.strip_suffix(b"-arg");
    let (rest, only_arguments) = (rest.unwrap_or(choice), rest.is_some());
    let (rest, only_general) =
        rest.strip_suffix(b"-gpr").map_or((rest, false), |rest| (rest, true));
    match rest {
        _ if choice == b"skip" => Ok(Vec::new()),
        b"used" | b"all" => Ok(chosen([
            (Attribute::ZeroesGeneral, true),
            (Attribute::ZeroesFloat, !only_general),
            (Attribute::ZeroesOnlyUsed, rest == b"used"),
            (Attribute::ZeroesOnlyArguments, only_arguments),
        ])),
        _ => {
            Err(Fault::unsupported(offset, format!("`zero-call-used-regs` of {}", quoted(choice))))
        }
    }
}
