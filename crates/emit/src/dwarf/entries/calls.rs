//! The entries of call sites, from which debuggers work out entry values.

use gimli::constants::*;

use super::Entries;
use super::functions::Code;
use super::items::Item;
use crate::dwarf::sections::tree::EntryId;
use crate::{DwarfVersion, Error, SymbolId};

/// What one version of DWARF calls the parts of a call site.
pub(super) struct CallNames {
    pub(super) all_calls: DwAt,
    site: DwTag,
    return_address: DwAt,
    origin: DwAt,
    tail_call: DwAt,
    parameter: DwTag,
    value: DwAt,
}

const GNU: CallNames = CallNames {
    all_calls: DW_AT_GNU_all_call_sites,
    site: DW_TAG_GNU_call_site,
    return_address: DW_AT_low_pc,
    origin: DW_AT_abstract_origin,
    tail_call: DW_AT_GNU_tail_call,
    parameter: DW_TAG_GNU_call_site_parameter,
    value: DW_AT_GNU_call_site_value,
};

const STANDARD: CallNames = CallNames {
    all_calls: DW_AT_call_all_calls,
    site: DW_TAG_call_site,
    return_address: DW_AT_call_return_pc,
    origin: DW_AT_call_origin,
    tail_call: DW_AT_call_tail_call,
    parameter: DW_TAG_call_site_parameter,
    value: DW_AT_call_value,
};

impl Entries<'_> {
    pub(super) fn call_names(&self) -> &'static CallNames {
        match self.options.dwarf_version {
            DwarfVersion::V4 => &GNU,
            DwarfVersion::V5 => &STANDARD,
        }
    }

    /// Writes a function's calls as children of its own entry, whichever blocks they are in.
    pub(super) fn calls(&mut self, code: &Code<'_>, function: EntryId) -> Result<(), Error> {
        let names = self.call_names();
        for call in code.description.calls.iter().flatten() {
            let site = self.tree.add(function, names.site);
            self.tree.address(names.return_address, Some(code.number), call.end);
            self.refer(names.origin, call.callee.map(Item::Callee))?;
            self.tree.flag(names.tail_call, call.is_tail);
            for argument in &call.arguments {
                let [register, value] =
                    argument.clone().map(|e| code.description.expressions.slice(e));
                if code.symbols.resolve(value) {
                    self.tree.add(site, names.parameter);
                    self.tree.expression(DW_AT_location, register);
                    self.tree.expression(names.value, value);
                }
            }
        }
        Ok(())
    }

    /// Debuggers look a callee up by name, and so find the definition that the linker chose.
    pub(super) fn callee(&mut self, symbol: SymbolId, entry: EntryId, parent: EntryId) {
        let name = &self.module.symbols[symbol].name;
        self.tree.open(entry, Some(parent), DW_TAG_subprogram);
        self.name(name);
        self.linkage_name(name);
        self.tree.flag(DW_AT_declaration, true);
    }
}
