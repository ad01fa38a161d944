//! Why there is no text.

/// A reason that an object cannot be printed or measured.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object has this, and the printer knows no text for it.
    #[error("{0} in assembly text")]
    Unprintable(String),
    /// The object is damaged.
    #[error("an object cannot be read: {0}")]
    Unreadable(String),
    /// The assembler's object lacks the sizes of the statements.
    #[error("the assembler stopped before the end of the text")]
    Unmeasured,
}

impl From<object::Error> for Error {
    fn from(cause: object::Error) -> Self {
        Error::Unreadable(cause.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(cause: gimli::Error) -> Self {
        Error::Unreadable(cause.to_string())
    }
}

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(cause: wasmparser::BinaryReaderError) -> Self {
        Error::Unreadable(cause.to_string())
    }
}
