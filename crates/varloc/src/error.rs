//! Why a module could not be compiled.

use std::fmt;

use varloc_inspect::printable;
use varloc_mir::ir::{Module, Symbol};
use varloc_mir::output::Statement;
use varloc_mir::pipeline::TextError;

/// A failure, with its place where that is known.
///
/// It prints as `LINE:COLUMN: cause (in function …)`, for the caller to put a file's name before.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    function: Option<String>,
    /// The programmer's file and line.
    source: Option<String>,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input breaks a rule of its language, or MIR fails the verifier.
    Invalid,
    /// The input is right, but varloc cannot compile it.
    Unsupported,
    /// The input is larger than varloc or the output format allows.
    Limit,
    /// The [`Options`](crate::Options) do not suit the input or its target.
    Options,
}

/// A place in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
}

impl Error {
    /// Which sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause and, where it is known, what to do about it.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the fault is in the input. For one that a pass finds, this is where its function starts.
    pub fn place(&self) -> Option<Place> {
        self.0.place
    }

    /// The symbol of the function at fault.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Error(Box::new(Details { kind, message, place: None, function: None, source: None }))
    }

    fn at(mut self, line: u32, column: u32, function: Option<String>) -> Self {
        self.0.place = (line != 0).then_some(Place { line, column });
        self.0.function = function;
        self
    }

    /// Blames the function `symbol`, which starts on `line`.
    pub(crate) fn in_function(self, module: &Module, symbol: Symbol, line: u32) -> Self {
        self.at(line, 1, Some(module.symbols[symbol].name.clone()))
    }

    /// Gives the line of the source, unless the error has one.
    pub(crate) fn or_at(mut self, source: Option<String>) -> Self {
        self.0.source = self.0.source.or(source);
        self
    }

    /// Blames a statement of inline assembly.
    pub(crate) fn in_statement(mut self, module: &Module, statement: &Statement) -> Self {
        self.0.source = statement.site.and_then(|site| module.source_line(site));
        self.in_function(module, statement.function, 0)
    }

    // These are not `From`, which would put the internal crates into the public API.

    pub(crate) fn of_reader(error: varloc_llvm::Error) -> Self {
        let kind = match error.kind {
            varloc_llvm::ErrorKind::Malformed => ErrorKind::Invalid,
            varloc_llvm::ErrorKind::Unsupported => ErrorKind::Unsupported,
            varloc_llvm::ErrorKind::Limit => ErrorKind::Limit,
        };
        Error::new(kind, error.message).at(error.line, error.column, error.function)
    }

    pub(crate) fn of_text(error: TextError) -> Self {
        Error::new(kind_of(error.kind), error.message).at(error.line, error.column, error.function)
    }

    pub(crate) fn of_pass(error: varloc_mir::Error, module: &Module) -> Self {
        let source = error.site.and_then(|site| module.source_line(site));
        let mut error = Error::new(kind_of(error.kind), error.message);
        error.0.source = source;
        error
    }

    pub(crate) fn of_emitter(error: varloc_emit::Error) -> Self {
        let kind = match error {
            varloc_emit::Error::Unrepresentable(_) => ErrorKind::Unsupported,
            varloc_emit::Error::Limit { .. } => ErrorKind::Limit,
            _ => ErrorKind::Invalid,
        };
        Error::new(kind, error.to_string())
    }
}

fn kind_of(kind: varloc_mir::ErrorKind) -> ErrorKind {
    match kind {
        varloc_mir::ErrorKind::Invalid => ErrorKind::Invalid,
        varloc_mir::ErrorKind::Unsupported => ErrorKind::Unsupported,
        varloc_mir::ErrorKind::Limit => ErrorKind::Limit,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, message, place, function, source } = &*self.0;
        // These quote the input, which must not drive a terminal.
        let message = message.lines().map(printable).collect::<Vec<_>>().join("\n");
        let [function, source] = [function, source].map(|text| text.as_deref().map(printable));
        if let Some(Place { line, column }) = place {
            write!(f, "{line}:{column}: ")?;
        }
        match kind {
            ErrorKind::Unsupported => write!(f, "unsupported: {message}")?,
            ErrorKind::Limit => write!(f, "too large: {message}")?,
            ErrorKind::Invalid | ErrorKind::Options => f.write_str(&message)?,
        }
        match (function, source) {
            (Some(function), Some(source)) => write!(f, " (in function `{function}`, at {source})"),
            (Some(function), None) => write!(f, " (in function `{function}`)"),
            (None, _) => Ok(()),
        }
    }
}
