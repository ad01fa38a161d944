//! Why a file cannot be read.

use crate::budget::Budget;

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is of a kind that has no variables to measure, or that varloc does not read.
    #[error("{0}")]
    Unsupported(&'static str),
    /// It breaks a rule of its format.
    #[error("damaged {format}: {problem}")]
    Damaged {
        /// `wasm`, `ELF` or `DWARF`.
        format: &'static str,
        /// The rule.
        problem: String,
    },
    /// It claims far more than a file of its size can hold.
    #[error("too large: {0}")]
    Limit(&'static str),
}

/// The result of reading a file.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An [`Error::Damaged`].
    pub fn damaged(format: &'static str, problem: impl ToString) -> Self {
        Error::Damaged { format, problem: problem.to_string() }
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        match error {
            Budget::SPENT => {
                Error::Limit("its debug info describes far more than a file of its size can")
            }
            _ => Error::damaged("DWARF", error),
        }
    }
}
