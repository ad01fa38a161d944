//! The module's flags.

use std::collections::BTreeSet;

use varloc_mir::ir::Align;

use super::directives::entries;
use crate::error::{Fault, Pos, Result};
use crate::lower::function_attributes::Signing;
use crate::lower::target::Target;
use crate::model::metadata::{Field, Metadata};
use crate::tables::MODULE_FLAGS;

/// What the flags ask for.
#[derive(Default)]
pub struct Flags {
    pub is_pic: bool,
    pub is_pie: bool,
    /// Whether any definition that is not `dso_local` may be replaced by a different one.
    pub allows_interposition: bool,
    /// Whether the run-time library is called without lazy binding.
    pub binds_routines_eagerly: bool,
    pub branch_targets: Level,
    pub signed_returns: Level,
    pub has_guarded_stack: bool,
    signs_leaves: bool,
    pub uses_key_b: bool,
    /// Names each flag that gets a warning.
    pub unheeded: BTreeSet<String>,
}

/// How far a flag of branch protection reaches.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Level {
    #[default]
    Off,
    /// It also holds for each function that doesn't say otherwise, as it did until LLVM 19.
    Default,
    /// It only marks the object.
    Mark,
}

/// The value of a flag.
#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    Other,
}

impl Flags {
    /// A flag may be repeated.
    pub fn read(metadata: &dyn Metadata, target: Target) -> Result<Self> {
        let mut flags = Flags::default();
        for (start, entry) in entries(metadata, "llvm.module.flags")? {
            let [Field::Integer { .. }, Field::Text(name), value] = &entry[..] else {
                let problem = "a module flag must be a behaviour, a name and a value";
                return Err(Fault::malformed(start, problem));
            };
            match (&**name, Value::of(value)) {
                (b"target-abi", Value::Text(b"experimental-mv")) if target.has_multivalue => {}
                (_, value) => flags.add(name, value, start)?,
            }
        }
        Ok(flags)
    }

    fn add(&mut self, name: &[u8], value: Value, pos: Pos) -> Result<()> {
        use Value::{Number, Text};
        let level = |number| if number == 1 { Level::Default } else { Level::Mark };
        match (name, value) {
            (_, Number(0)) if MODULE_FLAGS.decision(name).is_some() => {}
            (b"PIC Level", Number(_)) => self.is_pic = true,
            (b"PIE Level", Number(_)) => self.is_pie = true,
            (b"SemanticInterposition", Number(_)) => self.allows_interposition = true,
            (b"RtLibUseGOT", Number(_)) => self.binds_routines_eagerly = true,
            (b"branch-target-enforcement", Number(number)) => self.branch_targets = level(number),
            (b"sign-return-address", Number(number)) => self.signed_returns = level(number),
            (b"sign-return-address-all", Number(_)) => self.signs_leaves = true,
            (b"sign-return-address-with-bkey", Number(_)) => self.uses_key_b = true,
            (b"guarded-control-stack", Number(_)) => self.has_guarded_stack = true,
            // The small model, whose code also serves for the tiny one, which is 0.
            (b"Code Model", Number(1)) => {}
            (b"Code Model", _) => {
                let construct = "a `Code Model` larger than the small one (clang's -mcmodel)";
                return Err(Fault::unsupported(pos, construct));
            }
            (b"override-stack-alignment", Number(bytes)) if bytes <= Align::STACK.bytes() => {}
            (b"stack-protector-guard", Text(b"global" | b""))
            | (b"target-abi", Text(b"aapcs" | b"mvp" | b""))
            | (b"exception-model", Text(b"none" | b"dwarf" | b"wasm")) => {}
            _ => {
                let unmet = MODULE_FLAGS.unmet(name);
                unmet.as_ref().map(|unmet| unmet.check(pos)).transpose()?;
                self.unheeded.extend(unmet.map(|unmet| unmet.to_string()));
            }
        }
        Ok(())
    }

    /// How a function signs its return address if it doesn't say.
    pub fn default_signing(&self) -> Signing {
        match self.signed_returns {
            Level::Default if self.signs_leaves => Signing::All,
            Level::Default => Signing::NonLeaf,
            Level::Off | Level::Mark => Signing::None,
        }
    }
}

impl<'a> Value<'a> {
    fn of(field: &'a Field) -> Self {
        let number = field.integer().and_then(|number| number.try_into().ok());
        number.map(Value::Number).or(field.text().map(Value::Text)).unwrap_or(Value::Other)
    }
}
