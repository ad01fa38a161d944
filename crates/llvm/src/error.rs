//! Why a file could not be read.

use std::fmt;

/// What is wrong with the input, and where. It prints as `LINE:COLUMN: cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// Which sort of failure this is.
    pub kind: ErrorKind,
    /// The cause and, where it is known, what to do about it.
    pub message: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// The function that the place is in.
    pub function: Option<String>,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input is not valid LLVM IR.
    Malformed,
    /// The input is right, but varloc cannot compile it.
    Unsupported,
    /// The input is larger or nested deeper than varloc allows.
    Limit,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            ErrorKind::Malformed => "",
            ErrorKind::Unsupported => "unsupported: ",
            ErrorKind::Limit => "too large: ",
        };
        write!(f, "{}:{}: {kind}{}", self.line, self.column, self.message)?;
        self.function.iter().try_for_each(|name| write!(f, " (in function `{name}`)"))
    }
}
