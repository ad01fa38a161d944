//! What a compiler's flags ask of the back end apart from the IR, and what becomes of each.
//!
//! The reader decides about all that the IR shows, so no table here or in `cc` or `cargo` lists it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use varloc::Options;

/// What becomes of a flag that sets none of varloc's options.
#[derive(Clone, Copy)]
pub enum Verdict {
    /// It asks nothing of varloc that varloc doesn't do.
    Met,
    /// It tunes LLVM's optimiser, and so is met only if that runs.
    ForOptimiser,
    /// It changes neither behaviour, protection, ABI nor the files that a build expects. The text
    /// says what happens instead.
    Warn(&'static str),
    /// Any other. The text says why.
    Refuse(&'static str),
}

/// Patterns with their verdict. The first that matches counts. A pattern is a whole flag, or its part
/// before `=`, or its start and a `*`.
pub type Table = [(&'static [&'static str], Verdict)];

pub const NO_LTO: &str = "varloc compiles each unit on its own";
pub const DEBUG_INFO_STAYS: &str = "the debug info stays in the object";
pub const PLAIN_DWARF: &str = "varloc writes plain DWARF 4 or 5";
pub const OWN_LAYOUT: &str = "varloc lays out code and data in its own way";
pub const NO_SIZES: &str = "varloc reports the sizes of frames only for clang's -fstack-usage";
pub const INIT_ARRAY: &str = "constructors go in .init_array";
pub const NATIVE_TLS: &str = "varloc uses the target's own thread locals";
pub const NO_BASE_REGISTER: &str = "varloc's code and data are a fixed distance apart";

pub fn verdict(table: &Table, flag: &str) -> Option<Verdict> {
    table.iter().find(|(patterns, _)| is_among(patterns, flag)).map(|&(_, verdict)| verdict)
}

pub fn is_among(patterns: &[&str], flag: &str) -> bool {
    patterns.iter().any(|&pattern| match pattern.strip_suffix('*') {
        Some(start) => flag.starts_with(start),
        None => flag == pattern || flag.split_once('=').is_some_and(|(name, _)| name == pattern),
    })
}

pub fn not_followed(name: &str, instead: &str) -> String {
    format!("{name} is not followed: {instead}")
}

/// How to compile some IR, and how the result will differ from LLVM's.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub options: Options,
    /// Where to write a `.dwo` file.
    pub dwo: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// The flags with the verdict [`Verdict::ForOptimiser`].
    pub for_optimiser: Vec<String>,
}

impl Request {
    /// Carries out the verdict on the flag that the user knows as `name`.
    pub fn settle(&mut self, name: &str, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Met => {}
            Verdict::ForOptimiser => self.for_optimiser.push(name.into()),
            Verdict::Warn(instead) => self.warnings.push(not_followed(name, instead)),
            Verdict::Refuse(reason) => bail!("{name} is unsupported: {reason}"),
        }
        Ok(())
    }
}
