//! Why a function could not be compiled.

use varloc_source::SiteId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure inside one function. Whoever runs the pass knows which, and adds its name and line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}: {message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The source of the instruction at fault.
    pub site: Option<SiteId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    /// The input is right, but varloc cannot compile it.
    #[error("unsupported")]
    Unsupported,
    /// The input is larger than varloc or the output format allows.
    #[error("too large")]
    Limit,
    /// The MIR breaks one of its rules.
    #[error("invalid MIR")]
    Invalid,
}

impl Error {
    pub fn unsupported(construct: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Unsupported, message: construct.into(), site: None }
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Limit, message: message.into(), site: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Error { kind: ErrorKind::Invalid, message: message.into(), site: None }
    }

    /// Blames `site`, unless something more precise already is.
    pub fn at(self, site: Option<SiteId>) -> Self {
        Error { site: self.site.or(site), ..self }
    }
}
