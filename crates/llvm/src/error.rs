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

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// An [`Error`] that has only a byte offset yet. It is one word, so results stay in registers.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<(ErrorKind, usize, String)>);

impl Fault {
    #[cold]
    pub fn malformed(offset: usize, message: impl Into<String>) -> Self {
        Fault(Box::new((ErrorKind::Malformed, offset, message.into())))
    }

    #[cold]
    pub fn unsupported(offset: usize, construct: impl Into<String>) -> Self {
        Fault(Box::new((ErrorKind::Unsupported, offset, construct.into())))
    }

    #[cold]
    pub fn limit(offset: usize, message: impl Into<String>) -> Self {
        Fault(Box::new((ErrorKind::Limit, offset, message.into())))
    }

    pub fn is_unsupported(&self) -> bool {
        self.0.0 == ErrorKind::Unsupported
    }

    /// Finds the line and column in `text`.
    pub fn locate(self, text: &[u8], function: Option<&str>) -> Error {
        let (kind, offset, message) = *self.0;
        let before = &text[..offset.min(text.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let characters = before[line_start..].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        Error {
            kind,
            message,
            line: memchr::memchr_iter(b'\n', before).count() as u32 + 1,
            column: characters as u32 + 1,
            function: function.map(str::to_owned),
        }
    }
}

/// Part of the input as a message shows it: in backquotes, short and without control characters.
pub(crate) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 200;
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    let shown = shown.replace(char::is_control, "\u{fffd}");
    format!("`{shown}{}`", if text.len() > LONGEST { "…" } else { "" })
}
