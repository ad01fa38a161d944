//! What the attributes of functions and calls ask for, and the few that variables have.

use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use varloc_mir::ir::{Align, MemoryEffects, Traits};

use super::promises;
use crate::error::{Pos, Result};
use crate::model::{Argument, Attribute, AttributeSet, Attributes};
use crate::tables::{KEYWORD_ATTRIBUTES, STRING_ATTRIBUTES, Unmet};

/// The distance between the probes of a stack.
const PROBE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FramePointer {
    #[default]
    Optional,
    UnlessLeaf,
    Always,
}

/// Which functions sign their return address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signing {
    #[default]
    None,
    NonLeaf,
    All,
}

#[derive(Debug, Default)]
pub struct FunctionAttributes {
    // Calls.
    pub returns_twice: bool,
    pub traits: Traits,
    pub effects: MemoryEffects,
    pub has_no_prototype: bool,
    pub is_bound_eagerly: bool,
    /// What to say of a call that the optimiser has left.
    pub call_error: Option<String>,
    pub call_warning: Option<String>,
    /// The parameters that `allocsize` names.
    pub size_parameters: Vec<u32>,
    /// What a trap calls, in place of stopping.
    pub trap_function: Option<String>,

    // Code.
    pub target_cpu: Option<String>,
    pub target_features: Option<String>,
    pub frame_pointer: FramePointer,
    pub is_naked: bool,
    pub has_no_jump_tables: bool,
    pub has_no_red_zone: bool,
    pub has_no_implicit_float: bool,
    pub has_no_tail_calls: bool,
    /// The functions to call on entry and on exit: before inlining, and after it.
    pub on_entry: Option<String>,
    pub on_exit: Option<String>,
    pub on_entry_inlined: Option<String>,
    pub on_exit_inlined: Option<String>,

    // Hardening. Where the last three are missing, the module's flags may decide.
    /// `ssp`, `sspstrong` and `sspreq`.
    pub protections: Vec<varloc_mir::ir::Attribute>,
    /// The least size of an array that counts as a buffer.
    pub buffer_bytes: Option<u64>,
    pub probes_stack: bool,
    /// A value such as `used-gpr`.
    pub zeroed_registers: Option<String>,
    pub has_branch_targets: Option<bool>,
    pub signing: Option<Signing>,
    pub uses_key_b: Option<bool>,

    // Linking.
    pub import_module: Option<String>,
    pub import_name: Option<String>,
    pub export_name: Option<String>,
    /// The sections of `#pragma clang section`.
    pub text_section: Option<String>,
    pub bss_section: Option<String>,
    pub data_section: Option<String>,
    pub rodata_section: Option<String>,
    pub relro_section: Option<String>,

    /// The worst of what it asks for and varloc does not give.
    pub unmet: Option<Unmet>,
}

/// The [`FunctionAttributes`] of a range of sets. Each is worked out when it is first asked for.
pub struct Summaries {
    first: usize,
    cells: Vec<OnceLock<Result<Box<FunctionAttributes>>>>,
}

impl Summaries {
    pub fn new(sets: Range<usize>) -> Self {
        Summaries { first: sets.start, cells: sets.map(|_| OnceLock::new()).collect() }
    }

    pub fn covers(&self, set: AttributeSet) -> bool {
        (self.first..self.first + self.cells.len()).contains(&set.index())
    }

    pub fn get(&self, set: AttributeSet, table: &Attributes) -> Result<&FunctionAttributes> {
        let summarise = || FunctionAttributes::new(table.get(set)).map(Box::new);
        self.cells[set.index() - self.first].get_or_init(summarise).as_deref().map_err(Clone::clone)
    }
}

impl FunctionAttributes {
    fn new(attributes: &[Attribute]) -> Result<Self> {
        let mut summary = FunctionAttributes::default();
        for attribute in attributes {
            match attribute {
                Attribute::String { key, value } => summary.add_string(key, value),
                Attribute::Keyword { name, argument, pos } => {
                    // An unknown word is an error wherever it is.
                    if KEYWORD_ATTRIBUTES.decision(name).is_none() {
                        KEYWORD_ATTRIBUTES.pass_over(name, *pos)?;
                    }
                    summary.add_keyword(name, argument);
                }
            }
        }
        Ok(summary)
    }

    /// Fails if any of them is refused. That is an error only where they take effect.
    pub fn check(&self, pos: Pos) -> Result<()> {
        self.unmet.as_ref().map_or(Ok(()), |unmet| unmet.check(pos))
    }

    fn add_keyword(&mut self, word: &[u8], argument: &Argument) {
        use varloc_mir::ir::Attribute::{ProtectsAlways, ProtectsBuffers, ProtectsStrongly};
        self.effects = self.effects.and(promises::effects(word, argument));
        self.traits |= promises::traits(word);
        match word {
            b"nounwind" => {}
            _ if let Argument::AllocationSize { size, count } = *argument => {
                self.size_parameters = [size].into_iter().chain(count).collect();
            }
            b"returns_twice" => self.returns_twice = true,
            b"naked" => self.is_naked = true,
            b"nonlazybind" => self.is_bound_eagerly = true,
            b"noimplicitfloat" => self.has_no_implicit_float = true,
            b"noredzone" => self.has_no_red_zone = true,
            b"ssp" => self.protections.push(ProtectsBuffers),
            b"sspstrong" => self.protections.push(ProtectsStrongly),
            b"sspreq" => self.protections.push(ProtectsAlways),
            b"alignstack" if matches!(*argument, Argument::Number(it) if it <= Align::STACK.bytes()) =>
                {}
            _ => self.unmet = self.unmet.take().max(KEYWORD_ATTRIBUTES.unmet(word)),
        }
    }

    fn add_string(&mut self, key: &[u8], value: &[u8]) {
        match (key, value) {
            (b"frame-pointer", b"all") => self.frame_pointer = FramePointer::Always,
            (b"frame-pointer", b"non-leaf" | b"non-leaf-no-reserve") => {
                self.frame_pointer = FramePointer::UnlessLeaf;
            }
            // No value is ever allocated to that register.
            (b"frame-pointer", b"none" | b"reserved") => {}
            // Ruling out one builtin counts as ruling out all.
            _ if key.starts_with(b"no-builtin") => self.traits |= Traits::ASSUMES_NO_BUILTINS,
            (b"no-prototype", _) => self.has_no_prototype = true,
            (b"no-jump-tables", _) => self.has_no_jump_tables = value == b"true",
            (b"disable-tail-calls", _) => self.has_no_tail_calls = value == b"true",
            (b"stack-protector-buffer-size", _) => self.buffer_bytes = number(value),
            (b"probe-stack", b"inline-asm") => self.probes_stack = true,
            (b"stack-probe-size", _) if number(value) >= Some(PROBE_BYTES) => {}
            (b"branch-target-enforcement", _) => self.has_branch_targets = Some(value != b"false"),
            (b"sign-return-address", b"none") => self.signing = Some(Signing::None),
            (b"sign-return-address", b"non-leaf") => self.signing = Some(Signing::NonLeaf),
            (b"sign-return-address", b"all") => self.signing = Some(Signing::All),
            (b"sign-return-address-key", b"a_key" | b"b_key") => {
                self.uses_key_b = Some(value == b"b_key");
            }
            (b"function-instrument", b"xray-never") => {}
            _ => match self.text_field(key) {
                Some(field) => *field = Some(String::from_utf8_lossy(value).into()),
                None if matches!(value, b"false" | b"0") && key != b"stack-probe-size" => {}
                None => self.unmet = self.unmet.take().max(STRING_ATTRIBUTES.unmet(key)),
            },
        }
    }

    /// The processor and the features that the function's assembly may count on.
    pub fn assembler_features(&self) -> String {
        let processor = self.target_cpu.as_deref().filter(|&name| name != "generic");
        let features = self.target_features.iter().flat_map(|list| list.split(','));
        let added = features.filter(|feature| feature.starts_with('+'));
        processor.into_iter().chain(added).collect::<Vec<_>>().join(",")
    }

    /// Where the value of `key` goes, if it is kept as text.
    fn text_field(&mut self, key: &[u8]) -> Option<&mut Option<String>> {
        Some(match key {
            b"dontcall-error" => &mut self.call_error,
            b"dontcall-warn" => &mut self.call_warning,
            b"trap-func-name" => &mut self.trap_function,
            b"target-cpu" => &mut self.target_cpu,
            b"target-features" => &mut self.target_features,
            b"instrument-function-entry" => &mut self.on_entry,
            b"instrument-function-exit" => &mut self.on_exit,
            b"instrument-function-entry-inlined" => &mut self.on_entry_inlined,
            b"instrument-function-exit-inlined" => &mut self.on_exit_inlined,
            b"zero-call-used-regs" => &mut self.zeroed_registers,
            b"wasm-import-module" => &mut self.import_module,
            b"wasm-import-name" => &mut self.import_name,
            b"wasm-export-name" => &mut self.export_name,
            b"implicit-section-name" => &mut self.text_section,
            b"bss-section" => &mut self.bss_section,
            b"data-section" => &mut self.data_section,
            b"rodata-section" => &mut self.rodata_section,
            b"relro-section" => &mut self.relro_section,
            _ => return None,
        })
    }
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}
