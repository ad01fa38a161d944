//! What the tables are made of.

use std::ops::Range;

use crate::ir::Type;

/// Several rows may have one name, if their overloads differ.
pub struct Row {
    /// LLVM's, without `llvm.` and without types.
    pub(super) name: &'static str,
    pub(super) form: &'static Form,
    /// The types that [`Kind::Own`] may stand for.
    pub(super) overloads: &'static [Type],
    pub(super) code: Code,
}

/// Which instruction it is.
#[derive(Clone, Copy)]
pub(super) enum Code {
    Opcode(u32),
    /// A word of AArch64's table of Advanced SIMD. None is the last part of the intrinsic's name.
    Simd(Option<&'static str>),
}

impl Row {
    pub const fn new(name: &'static str, form: &'static Form, opcode: u32) -> Row {
        Row { name, form, overloads: &[], code: Code::Opcode(opcode) }
    }

    /// The instruction of Advanced SIMD that has the same name.
    pub const fn simd(name: &'static str, form: &'static Form, overloads: &'static [Type]) -> Row {
        Row { name, form, overloads, code: Code::Simd(None) }
    }

    /// Another instruction of Advanced SIMD.
    pub const fn by(self, word: &'static str) -> Row {
        Row { code: Code::Simd(Some(word)), ..self }
    }

    pub const fn over(self, overloads: &'static [Type]) -> Row {
        Row { overloads, ..self }
    }
}

/// What the intrinsics of one kind have in common.
pub struct Form {
    pub effect: Effect,
    pub results: &'static [Kind],
    pub args: &'static [Kind],
    pub(super) suffix: &'static str,
    placements: &'static [Placement],
    /// On AArch64, the bits of the instruction that select an overload.
    pub size_bits: fn(Type) -> u32,
}

impl Form {
    pub const fn new(effect: Effect, results: &'static [Kind], args: &'static [Kind]) -> Form {
        Form { effect, results, args, suffix: "", placements: &[], size_bits: |_| 0 }
    }

    /// The optimiser numbers and moves an instruction by its one result.
    pub const fn pure(result: &'static [Kind; 1], args: &'static [Kind]) -> Form {
        Form::new(Effect::Pure, result, args)
    }

    /// In MIR text, `suffix` tells it from another form with the same name and overload.
    pub const fn suffixed(self, suffix: &'static str) -> Form {
        Form { suffix, ..self }
    }

    /// On AArch64, where each result and then each argument goes in the instruction.
    pub const fn placed(self, placements: &'static [Placement]) -> Form {
        assert!(placements.len() == self.results.len() + self.args.len());
        Form { placements, ..self }
    }

    pub const fn sized(self, size_bits: fn(Type) -> u32) -> Form {
        Form { size_bits, ..self }
    }

    /// Those of the results, and those of the arguments.
    pub fn placements(&self) -> (&'static [Placement], &'static [Placement]) {
        self.placements.split_at_checked(self.results.len()).unwrap_or_default()
    }
}

/// What an intrinsic does besides giving its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. It has exactly one result.
    Pure,
    /// It reads at its [addresses](Kind::Address).
    Reads,
    /// It writes at its addresses, and may read there.
    Writes,
    /// Nothing that the program can see, but it must stay: a prefetch.
    Hints,
    /// Anything that inline assembly could do.
    Other,
}

/// What a result or an argument is. Each function is given the overload.
#[derive(Clone, Copy)]
pub enum Kind {
    Is(Type),
    /// Of the overload's type.
    Own,
    /// Of a type that follows from the overload's.
    Of(fn(Type) -> Type),
    /// A pointer that it accesses memory through.
    Address,
    /// A constant in this range. A vector has it in every lane.
    Constant(Type, fn(Type) -> Range<u64>),
}

/// Where an operand goes in an AArch64 instruction.
#[derive(Clone, Copy)]
pub enum Placement {
    /// An integer register, whose number starts at this bit.
    General(u8),
    /// The same for a floating-point or vector register.
    Float(u8),
    /// A vector register in a list: where the number of the first starts, and which of them it is.
    Listed(u8, u8),
    /// The first argument, in the register of the first result.
    Tied,
    /// A result that is the flag Z.
    ZeroFlag,
    /// The bits of a constant, given the overload. An instruction has at most one.
    Constant(fn(Type, u32) -> u32),
}

impl Placement {
    /// Whether the machine instruction has it as an operand.
    pub fn is_register(self) -> bool {
        !matches!(self, Placement::ZeroFlag | Placement::Constant(_))
    }
}
