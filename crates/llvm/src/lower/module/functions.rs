//! The declarations of functions, and the first lines of their definitions.

use varloc_mir::ir::{Architecture, Attribute, Definition, Format, FunctionSymbol, Symbol, Traits};
use varloc_mir::prepare::declare_protector;

use super::ModuleLowering;
use super::flags::Level;
use super::linkage::Linkage;
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::body::{self, Callee, FunctionDefinition};
use crate::lower::features::Features;
use crate::lower::function_attributes::{FramePointer, FunctionAttributes, Signing};
use crate::lower::prototype::Prototype;
use crate::lower::signatures;
use crate::model::metadata::{Field, Reference};
use crate::model::{Attachment, Function, Global, GlobalId, Ty};
use crate::tables::METADATA_KINDS;

impl ModuleLowering<'_> {
    pub(super) fn function(
        &mut self,
        id: GlobalId,
        symbol: Symbol,
        function: &Function,
    ) -> Result<()> {
        let (global, table) =
            (&self.input.module.globals[id], &self.input.module.tables.attributes);
        let prototype = Prototype::new(function, &global.properties, table, &self.types)?;
        let (attributes, mut linkage) = (self.attributes(global)?, Linkage::of(global)?);
        let signature = signatures::of_function(&prototype, attributes, &self.types);
        let mut entry = FunctionSymbol {
            import_module: attributes.import_module.clone(),
            import_name: attributes.import_name.clone(),
            export_name: attributes.export_name.clone(),
            is_bound_eagerly: attributes.is_bound_eagerly,
            call_error: attributes.call_error.clone(),
            call_warning: attributes.call_warning.clone(),
            size_parameters: self.size_parameters(&prototype, attributes),
            ..FunctionSymbol::default()
        };
        let is_for_inlining = || {
            let is_barred = attributes.traits.contains(Traits::NO_INLINE);
            self.options.is_for_optimiser && signature.is_ok() && !is_barred
        };
        if function.definition.is_some() && (!linkage.is_advisory || is_for_inlining()) {
            entry.is_execute_only = self.add_definition(id, symbol)?.is_execute_only;
            (entry.signature, entry.is_defined) = (Some(signature?), true);
        } else {
            // A type that we lack is an error only where the function is called.
            entry.signature = signature.ok().filter(|_| !attributes.has_no_prototype);
        }
        for Attachment { kind, node, pos } in &global.properties.attachments {
            match &**kind {
                b"func_sanitize" if entry.is_defined => entry.prefix = self.type_check(*node)?,
                b"func_sanitize" | b"dbg" => {}
                kind => METADATA_KINDS.pass_over(kind, *pos)?,
            }
        }
        self.callees[id] = Callee::Function(Box::new(prototype));
        linkage.section = linkage.section.or_else(|| attributes.text_section.clone());
        self.define(symbol, linkage, Definition::Function(entry), global.pos)
    }

    /// The parameters of `allocsize`, if the optimiser will want them and MIR numbers them alike.
    fn size_parameters(&self, prototype: &Prototype, attributes: &FunctionAttributes) -> Vec<u32> {
        let place = |&index: &u32| {
            let earlier = prototype.parameters.get(..index as usize)?;
            earlier.iter().all(|it| matches!(it.ty, Ty::Scalar(_))).then_some(index)
        };
        let places: Option<_> = attributes.size_parameters.iter().map(place).collect();
        places.filter(|_| self.options.is_for_optimiser).unwrap_or_default()
    }

    fn add_definition(&mut self, id: GlobalId, symbol: Symbol) -> Result<Features> {
        let global = &self.input.module.globals[id];
        let (attributes, pos) = (self.attributes(global)?, global.pos);
        attributes.check(pos)?;
        self.unheeded.extend(attributes.unmet.as_ref().map(ToString::to_string));
        let features = self.features(global)?;
        if !attributes.protections.is_empty() {
            declare_protector(&mut self.module.symbols);
        }
        let instruments = body::instruments(attributes, &mut self.module.symbols, pos)?;
        let attributes = self.code_attributes(attributes, features, pos)?;
        self.definitions.push(FunctionDefinition {
            global: id,
            symbol,
            attributes,
            instruments,
            features,
        });
        Ok(features)
    }

    fn features(&mut self, function: &Global) -> Result<Features> {
        if let Some(&known) = self.features.get(&function.properties.attributes) {
            return Ok(known);
        }
        let FunctionAttributes { target_cpu, target_features, .. } = self.attributes(function)?;
        let [cpu, list] =
            [target_cpu, target_features].map(|it| it.as_deref().unwrap_or("").as_bytes());
        let features = Features::parse(self.module.architecture, cpu, list, function.pos)?;
        let features = match (self.module.architecture, target_features) {
            (Architecture::Aarch64, None) => self.options.aarch64_features,
            _ => features,
        };
        self.features.insert(function.properties.attributes, features);
        Ok(features)
    }

    /// The attributes of a function's MIR.
    fn code_attributes(
        &self,
        own: &FunctionAttributes,
        features: Features,
        pos: Pos,
    ) -> Result<Vec<Attribute>> {
        let flags = &self.flags;
        // A naked function has no prologue, and its assembly alone says how it returns.
        let signing = if own.is_naked { Some(Signing::None) } else { own.signing };
        let signing = signing.unwrap_or(flags.default_signing());
        let zeroed =
            zeroed_registers(own.zeroed_registers.as_deref().unwrap_or("skip").as_bytes(), pos)?;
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
            (Attribute::HalfArithmetic, features.has_half_arithmetic),
            (Attribute::ReservesX18, reserves_x18 && !zeroed.is_empty()),
            (Attribute::AvoidsErratum835769, features.avoids_erratum_835769),
        ];
        let mut attributes = chosen(hardening);
        attributes.extend(zeroed);
        if !self.module.target().has_registers && !attributes.is_empty() {
            let construct = "branch protection or the zeroing of registers on wasm";
            return Err(Fault::unsupported(pos, construct));
        }
        attributes.extend(chosen([
            (Attribute::Lse, features.has_lse),
            (Attribute::StrictAlign, features.aligns_strictly),
            (Attribute::NoImplicitFloat, own.has_no_implicit_float || features.lacks_neon),
            (Attribute::NoSimd, features.lacks_neon),
            (Attribute::GeneralRegistersOnly, features.lacks_floats),
            (Attribute::TaggedGlobals, features.has_tagged_globals),
            (Attribute::NoJumpTables, own.has_no_jump_tables),
            (Attribute::NoRedZone, own.has_no_red_zone && self.module.target().has_red_zone),
            (Attribute::FramePointerUnlessLeaf, own.frame_pointer == FramePointer::UnlessLeaf),
        ]));
        attributes.extend(&own.protections);
        Ok(attributes)
    }

    /// The words that `-fsanitize=function` compares before it calls: a signature and a type's hash.
    fn type_check(&self, node: Reference) -> Result<Vec<u8>> {
        let has_prefixes = self.module.target().format == Format::Elf;
        let word = |field: &Field| u32::try_from(field.unsigned()?).ok().filter(|_| has_prefixes);
        let words: Option<Vec<_>> =
            self.input.decoder.metadata().elements(node)?.iter().map(word).collect();
        let construct = "`!func_sanitize`, except of numbers on AArch64";
        let words = words.ok_or_else(|| Fault::unsupported(node.at as usize, construct))?;
        Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
    }
}

fn chosen<const N: usize>(choices: [(Attribute, bool); N]) -> Vec<Attribute> {
    choices
        .into_iter()
        .filter_map(|(attribute, is_chosen)| is_chosen.then_some(attribute))
        .collect()
}

/// What a value of `zero-call-used-regs` means.
fn zeroed_registers(choice: &[u8], pos: Pos) -> Result<Vec<Attribute>> {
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
        _ => Err(Fault::unsupported(pos, format!("`zero-call-used-regs` of {}", quoted(choice)))),
    }
}
