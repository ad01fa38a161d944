//! DWARF, for both targets.
//!
//! The work has two halves. [`describe`] takes one function, on any thread, and does all that needs
//! no other: it finds the addresses of scopes, trims histories to them, and has [`location`] turn
//! each location into bytes. Then [`entries`] walks the whole module once and fills [`sections`].
//!
//! gimli supplies the constants and the line tables' headers. The tree of entries and the lists are
//! ours, since they hold relocated expressions, and must nest to any depth without recursion.

pub(crate) mod describe;
pub(crate) mod entries;
pub(crate) mod index;
mod layout;
mod location;
mod sections;

use gimli::SectionId;

pub(crate) use self::location::ELF_HEADER;
use crate::buffer::Buffer;

/// Why no other variant of its enums can occur. The two crates are always of one version.
const NEWER_SOURCE: &str = "varloc-source is newer than this crate";

/// The sections that are not empty, in a fixed order.
pub(crate) type Sections = Vec<(SectionId, Buffer)>;
