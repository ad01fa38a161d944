//! Why a file could not be read.

use std::fmt;

use varloc_source::SiteId;

/// What is wrong with the input, and where. It prints as `LINE:COLUMN: cause`, or as the cause alone
/// if the input has no lines.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// Which sort of failure this is.
    pub kind: ErrorKind,
    /// The cause and, where it is known, what to do about it.
    pub message: String,
    /// The line, from 1. It is 0 if the input has no lines.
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
        if self.line != 0 {
            write!(f, "{}:{}: ", self.line, self.column)?;
        }
        write!(f, "{kind}{}", self.message)?;
        self.function.iter().try_for_each(|name| write!(f, " (in function `{name}`)"))
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A place in the input, which only the input's decoder can interpret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pos(u32);

impl Pos {
    #[inline]
    pub fn offset(self) -> usize {
        self.0 as usize
    }
}

impl From<usize> for Pos {
    #[inline]
    fn from(offset: usize) -> Self {
        Pos(offset as u32)
    }
}

/// An [`Error`] that has only a [`Pos`] yet. It is one word, so results stay in registers.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    pos: Pos,
    message: String,
    subject: Subject,
    /// The place in the source of the instruction at fault.
    site: Option<SiteId>,
}

/// Only a decoder knows the names of values, and where in an operand each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    /// Whatever is at the fault's position.
    Whole,
    /// The value of the operand there.
    Value,
    /// The same, and the message goes on from that value's name.
    NamedValue,
}

impl Fault {
    #[cold]
    fn new(kind: ErrorKind, pos: Pos, message: String) -> Self {
        Fault(Box::new(Details { kind, pos, message, subject: Subject::Whole, site: None }))
    }

    #[cold]
    pub fn malformed(pos: impl Into<Pos>, message: impl Into<String>) -> Self {
        Fault::new(ErrorKind::Malformed, pos.into(), message.into())
    }

    #[cold]
    pub fn unsupported(pos: impl Into<Pos>, construct: impl Into<String>) -> Self {
        Fault::new(ErrorKind::Unsupported, pos.into(), construct.into())
    }

    #[cold]
    pub fn limit(pos: impl Into<Pos>, message: impl Into<String>) -> Self {
        Fault::new(ErrorKind::Limit, pos.into(), message.into())
    }

    /// The value of the operand at `pos` has a `problem`, such as "is not defined".
    #[cold]
    pub fn about_value(pos: Pos, problem: &str) -> Self {
        let mut fault = Fault::malformed(pos, problem);
        fault.0.subject = Subject::NamedValue;
        fault
    }

    /// Blames the value of the operand that the fault is at, and not its type.
    #[cold]
    pub fn at_value(mut self) -> Self {
        self.0.subject = Subject::Value;
        self
    }

    pub fn is_about_value(&self) -> bool {
        self.0.subject != Subject::Whole
    }

    /// Says how the value at fault is shown, and where it is.
    pub fn with_value(mut self, name: &str, pos: Pos) -> Self {
        if self.0.subject == Subject::NamedValue {
            self.0.message = format!("{name} {}", self.0.message);
        }
        (self.0.subject, self.0.pos) = (Subject::Whole, pos);
        self
    }

    #[cold]
    pub fn at_site(mut self, site: Option<SiteId>) -> Self {
        self.0.site = self.0.site.or(site);
        self
    }

    pub fn site(&self) -> Option<SiteId> {
        self.0.site
    }

    pub fn has_same_cause(&self, other: &Fault) -> bool {
        self.0.message == other.0.message
    }

    /// Ends the message with the `line` of the source, unless the IR is to blame. A user can change
    /// the source, and may never see the IR.
    pub fn with_source_line(mut self, line: impl FnOnce(&Fault) -> Option<String>) -> Self {
        if self.0.kind != ErrorKind::Malformed
            && let Some(line) = line(&self)
        {
            self.0.message = format!("{} at {line}", self.0.message);
        }
        self
    }

    pub fn is_unsupported(&self) -> bool {
        self.0.kind == ErrorKind::Unsupported
    }

    pub fn pos(&self) -> Pos {
        self.0.pos
    }

    /// The error with no line or column.
    pub fn without_place(self, function: Option<&str>) -> Error {
        let pos = self.pos();
        let Details { kind, message, .. } = *self.with_value("a value", pos).0;
        Error { kind, message, line: 0, column: 0, function: function.map(str::to_owned) }
    }
}

/// Part of the input as a message shows it: in backquotes, short and without control characters.
pub(crate) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 200;
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    let shown = shown.replace(char::is_control, "\u{fffd}");
    format!("`{shown}{}`", if text.len() > LONGEST { "…" } else { "" })
}
