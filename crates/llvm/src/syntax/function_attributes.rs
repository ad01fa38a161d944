//! The attributes of functions and calls, and the few that variables have.

use rustc_hash::FxHashMap;
use varloc_mir::ir::Align;

use super::Cursor;
use super::attributes::string_attribute;
use super::effects::Effects;
use crate::error::{Fault, Result};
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

/// Which functions sign their return address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signing {
    #[default]
    None,
    NonLeaf,
    All,
}

/// The value of an attribute in quotes, with its escapes still in it.
type Text<'a> = Option<&'a [u8]>;

/// Declares the attributes, and how a group adds to them: each field takes the greater value.
macro_rules! attributes {
    ($($(#[$meta:meta])* $field:ident: $ty:ty,)*) => {
        #[derive(Clone, Copy, Debug, Default)]
        pub struct FunctionAttributes<'a> {
            $($(#[$meta])* pub $field: $ty,)*
        }

        impl FunctionAttributes<'_> {
            fn include(&mut self, group: &Self) {
                $(self.$field = self.$field.max(group.$field);)*
            }
        }
    };
}

attributes! {
    // Calls.
    returns_twice: bool,
    never_unwinds: bool,
    effects: Effects,
    has_no_prototype: bool,
    is_bound_eagerly: bool,
    /// What to say of a call that the optimiser has left.
    call_error: Text<'a>,
    call_warning: Text<'a>,
    /// What a trap calls, in place of stopping.
    trap_function: Text<'a>,

    // Code.
    target_cpu: Text<'a>,
    target_features: Text<'a>,
    frame_pointer: FramePointer,
    is_naked: bool,
    is_unoptimised: bool,
    has_no_jump_tables: bool,
    has_no_red_zone: bool,
    has_no_tail_calls: bool,
    /// The functions to call on entry and on exit: before inlining, and after it.
    on_entry: Text<'a>,
    on_exit: Text<'a>,
    on_entry_inlined: Text<'a>,
    on_exit_inlined: Text<'a>,

    // Hardening. Where the last three are missing, the module's flags may decide.
    protection: Protection,
    /// The least size of an array that counts as a buffer.
    buffer_bytes: Option<u64>,
    probes_stack: bool,
    /// A value such as `used-gpr`.
    zeroed_registers: Text<'a>,
    has_branch_targets: Option<bool>,
    signing: Option<Signing>,
    uses_key_b: Option<bool>,

    // Linking.
    import_module: Text<'a>,
    import_name: Text<'a>,
    export_name: Text<'a>,
    /// The sections of `#pragma clang section`.
    text_section: Text<'a>,
    bss_section: Text<'a>,
    data_section: Text<'a>,
    rodata_section: Text<'a>,
    relro_section: Text<'a>,

    /// The worst of what it asks for and varloc does not give.
    unmet: Option<Unmet<'a>>,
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
                if KEYWORD_ATTRIBUTES.decision(word).is_none() {
                    KEYWORD_ATTRIBUTES.pass_over(word, start)?;
                }
                let has_value = text.eat(b'=');
                let arguments = text.offset();
                if has_value || text.peek() == b'(' {
                    text.skip()?;
                }
                self.add_keyword(word, text.since(arguments));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Fails if any of them is refused. That is an error only where they take effect.
    pub fn check(&self, offset: usize) -> Result<()> {
        self.unmet.map_or(Ok(()), |unmet| unmet.check(offset))
    }

    fn add_keyword(&mut self, word: &'a [u8], arguments: &[u8]) {
        self.effects.note(word, arguments);
        match word {
            b"nounwind" => self.never_unwinds = true,
            b"returns_twice" => self.returns_twice = true,
            b"optnone" => self.is_unoptimised = true,
            b"naked" => self.is_naked = true,
            b"nonlazybind" => self.is_bound_eagerly = true,
            b"noredzone" => self.has_no_red_zone = true,
            b"ssp" => self.protection = self.protection.max(Protection::Buffers),
            b"sspstrong" => self.protection = self.protection.max(Protection::Strong),
            b"sspreq" => self.protection = Protection::Always,
            b"alignstack" if number(arguments).is_some_and(|it| it <= Align::STACK.bytes()) => {}
            _ => self.unmet = self.unmet.max(KEYWORD_ATTRIBUTES.unmet(word)),
        }
    }

    fn add_string(&mut self, (key, value): (&'a [u8], &'a [u8])) {
        match (key, value) {
            (b"frame-pointer", b"all") => self.frame_pointer = FramePointer::Always,
            (b"frame-pointer", b"non-leaf" | b"non-leaf-no-reserve") => {
                self.frame_pointer = FramePointer::UnlessLeaf;
            }
            // No value is ever allocated to that register.
            (b"frame-pointer", b"none" | b"reserved") => {}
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
                Some(field) => *field = Some(value),
                None if matches!(value, b"false" | b"0") && key != b"stack-probe-size" => {}
                None => self.unmet = self.unmet.max(STRING_ATTRIBUTES.unmet(key)),
            },
        }
    }

    /// Where the value of `key` goes, if it is kept as text.
    fn text_field(&mut self, key: &[u8]) -> Option<&mut Text<'a>> {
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

/// A number, perhaps in brackets.
fn number(text: &[u8]) -> Option<u64> {
    Cursor::new(text.strip_prefix(b"(").unwrap_or(text)).eat_number()
}
