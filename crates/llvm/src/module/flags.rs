//! The module's flags.

use varloc_mir::ir::{Align, Architecture};

use super::directives::entries;
use crate::error::{Fault, Result};
use crate::metadata::Index;
use crate::syntax::Cursor;
use crate::syntax::function_attributes::Signing;
use crate::tables::{MODULE_FLAGS, Unmet};
use crate::target::Target;

/// What the flags ask for.
#[derive(Default)]
pub struct Flags<'a> {
    pub is_pic: bool,
    pub is_pie: bool,
    /// Whether the run-time library is called without lazy binding.
    pub binds_routines_eagerly: bool,
    pub branch_targets: Level,
    pub signed_returns: Level,
    pub has_guarded_stack: bool,
    signs_leaves: bool,
    pub uses_key_b: bool,
    /// Those that get a warning.
    pub unheeded: Vec<Unmet<'a>>,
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

impl<'a> Flags<'a> {
    /// A flag may be repeated.
    pub fn read(index: &Index<'a>, target: Target) -> Result<Self> {
        let mut flags = Flags::default();
        for mut text in entries(index, "llvm.module.flags")? {
            let start = text.offset();
            text.expect_word("i32")?;
            text.number::<u32>()?;
            text.expect(b',')?;
            text.expect(b'!')?;
            let name = text.string()?;
            text.expect(b',')?;
            match (name, Value::parse(text)?) {
                (b"target-abi", Value::Text(b"experimental-mv")) if target.has_multivalue => {}
                (_, value) => flags.add(name, value, start)?,
            }
            if flags.is_pic && target.architecture == Architecture::Wasm32 {
                let construct = "position-independent code on wasm (clang's -fPIC)";
                return Err(Fault::unsupported(start, construct));
            }
        }
        Ok(flags)
    }

    fn add(&mut self, name: &'a [u8], value: Value<'a>, offset: usize) -> Result<()> {
        use Value::{Number, Text};
        let level = |number| if number == 1 { Level::Default } else { Level::Mark };
        match (name, value) {
            (_, Number(0)) if MODULE_FLAGS.decision(name).is_some() => {}
            (b"PIC Level", Number(_)) => self.is_pic = true,
            (b"PIE Level", Number(_)) => self.is_pie = true,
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
                return Err(Fault::unsupported(offset, construct));
            }
            (b"override-stack-alignment", Number(bytes)) if bytes <= Align::STACK.bytes() => {}
            (b"stack-protector-guard", Text(b"global" | b""))
            | (b"target-abi", Text(b"aapcs" | b"mvp" | b""))
            | (b"exception-model", Text(b"none" | b"dwarf" | b"wasm")) => {}
            _ => {
                let unmet = MODULE_FLAGS.unmet(name);
                unmet.map(|unmet| unmet.check(offset)).transpose()?;
                self.unheeded.extend(unmet);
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
    fn parse(mut text: Cursor<'a>) -> Result<Self> {
        if text.eat(b'!') {
            return Ok(if text.peek() == b'"' {
                Value::Text(text.string()?)
            } else {
                Value::Other
            });
        }
        text.word();
        Ok(match text.peek_word() {
            b"true" => Value::Number(1),
            b"false" => Value::Number(0),
            _ => text.eat_number().map_or(Value::Other, Value::Number),
        })
    }
}
