//! Why a file cannot be written.

use crate::Symbol;

/// A reason that a module cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A symbol, its definition or a reference to it breaks a rule of the input or of the format.
    #[error("`{symbol}` {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The symbol's name.
        symbol: String,
        /// What is wrong, in words that follow the name.
        problem: &'static str,
    },
    /// A definition passes one of the limits on size.
    #[error("`{symbol}` {problem}")]
    #[non_exhaustive]
    Limit {
        /// The symbol's name.
        symbol: String,
        /// Which limit, in words that follow the name.
        problem: &'static str,
    },
    /// A part of the source program contains itself.
    #[error("the debug information has {0}")]
    Cycle(&'static str),
    /// The target's format cannot hold what was asked for.
    #[error("cannot write {0}")]
    Unrepresentable(String),
}

impl Error {
    pub(crate) fn invalid(symbol: &Symbol, problem: &'static str) -> Self {
        Error::Invalid { symbol: symbol.name.clone(), problem }
    }

    pub(crate) fn limit(symbol: &Symbol, problem: &'static str) -> Self {
        Error::Limit { symbol: symbol.name.clone(), problem }
    }

    /// An error from one of the libraries that encode for us, which stay out of the public API.
    pub(crate) fn encoding(what: &str, cause: impl std::fmt::Display) -> Self {
        Error::Unrepresentable(format!("{what}: {cause}"))
    }
}
