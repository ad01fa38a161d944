//! What a compilation has to say beside its output.

use std::fmt;

use varloc_inspect::printable;

use crate::Exports;

/// What [`compile_with_log`](crate::compile_with_log) hands over. It prints as text for people, with
/// no line feed at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Message<'a> {
    /// The module as MIR text, for [`Options::print_after`](crate::Options::print_after).
    Mir(&'a str),
    /// The table for [`Options::statistics`](crate::Options::statistics).
    Statistics(&'a str),
    /// A function's line for [`Options::stack_usage`](crate::Options::stack_usage), as in clang's
    /// `.su` files.
    StackUsage(&'a str),
    /// A warning: the input asks for this and does not get it, which makes no difference to the
    /// program.
    NotFollowed(&'a str),
    /// A warning that the source asks for: a function with the attribute `warning` is called.
    CallWarning(&'a str),
    /// A warning of the assembler's, with its place in the source.
    Assembler(&'a str),
    /// A warning: tracking gave up on some or all variables of the function with this symbol.
    Untracked(&'a str),
    /// What other modules may inline.
    #[doc(hidden)]
    Exports(&'a Exports),
}

impl Message<'_> {
    /// Whether it is a warning, which comes whatever the options are.
    pub fn is_warning(self) -> bool {
        !matches!(
            self,
            Message::Mir(_) | Message::Statistics(_) | Message::StackUsage(_) | Message::Exports(_)
        )
    }
}

impl fmt::Display for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Message::Mir(text) | Message::Statistics(text) | Message::StackUsage(text) => {
                f.write_str(text.strip_suffix('\n').unwrap_or(text))
            }
            Message::Exports(exports) => Message::Mir(&exports.mir).fmt(f),
            Message::NotFollowed(request) => write!(f, "{request} is not followed"),
            Message::CallWarning(text) | Message::Assembler(text) => f.write_str(&printable(text)),
            Message::Untracked(symbol) => write!(
                f,
                "variables of `{}` are unavailable: they would take too long to track",
                printable(symbol)
            ),
        }
    }
}
