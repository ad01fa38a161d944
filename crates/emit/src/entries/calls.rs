//! The entries of call sites, from which debuggers work out entry values and the frames that tail
//! calls have removed.

use gimli::constants::*;

use super::Entries;
use super::functions::Code;
use super::items::Item;
use crate::dwarf::describe::Description;
use crate::dwarf::sections::EntryId;
use crate::module::definitions::{Definition, Owner};
use crate::{Binding, Debugger, DwarfVersion, Error, SymbolId, Visibility};

/// What one version of DWARF calls the parts of a call site.
struct CallNames {
    all_calls: DwAt,
    all_tail_calls: DwAt,
    site: DwTag,
    return_address: DwAt,
    origin: DwAt,
    tail_call: DwAt,
    parameter: DwTag,
    value: DwAt,
}

const GNU: CallNames = CallNames {
    all_calls: DW_AT_GNU_all_call_sites,
    all_tail_calls: DW_AT_GNU_all_tail_call_sites,
    site: DW_TAG_GNU_call_site,
    return_address: DW_AT_low_pc,
    origin: DW_AT_abstract_origin,
    tail_call: DW_AT_GNU_tail_call,
    parameter: DW_TAG_GNU_call_site_parameter,
    value: DW_AT_GNU_call_site_value,
};

const STANDARD: CallNames = CallNames {
    all_calls: DW_AT_call_all_calls,
    all_tail_calls: DW_AT_call_all_tail_calls,
    site: DW_TAG_call_site,
    return_address: DW_AT_call_return_pc,
    origin: DW_AT_call_origin,
    tail_call: DW_AT_call_tail_call,
    parameter: DW_TAG_call_site_parameter,
    value: DW_AT_call_value,
};

impl<'a> Entries<'a> {
    fn call_names(&self) -> &'static CallNames {
        match self.options.dwarf_version {
            DwarfVersion::V4 => &GNU,
            DwarfVersion::V5 => &STANDARD,
        }
    }

    /// Says on a function's open entry that its calls are listed, if they are.
    ///
    /// gdb needs only the tail calls to be complete. lldb ignores the calls of a function that claims
    /// no more than that.
    pub(super) fn claim_calls(&mut self, code: &Code<'_>) {
        let names = self.call_names();
        let is_hidden = self.options.debugger == Debugger::Lldb && self.misleads_lldb(code);
        let claim = if is_hidden { names.all_tail_calls } else { names.all_calls };
        self.tree.flag(claim, code.description.calls.is_some());
    }

    /// Whether lldb might follow this function's tail calls to frames that never were.
    ///
    /// It finds every callee by name, so it may take a local function for another of that name. It
    /// also passes over a tail call that it can't follow, and concludes that another one was made.
    fn misleads_lldb(&self, code: &Code<'_>) -> bool {
        let symbol = self.module.functions[code.number as usize].symbol;
        let mut tail_calls = code.description.calls.iter().flatten().filter(|call| call.is_tail);
        tail_calls.nth(usize::from(!self.is_private(symbol))).is_some()
    }

    /// Writes a function's calls as children of its own entry, whichever blocks they are in.
    pub(super) fn calls(&mut self, code: &Code<'_>, function: EntryId) -> Result<(), Error> {
        let names = self.call_names();
        for call in code.description.calls.iter().flatten() {
            let site = self.tree.add(function, names.site);
            self.address(names.return_address, code.number, call.end);
            if let Some(callee) = call.callee {
                self.origin(callee)?;
            }
            self.tree.flag(names.tail_call, call.is_tail);
            for argument in &call.arguments {
                let [register, value] =
                    argument.clone().map(|e| code.description.expressions.slice(e));
                if code.symbols.resolve(value) {
                    self.tree.add(site, names.parameter);
                    self.tree.expression(DW_AT_location, register);
                    self.expression(names.value, value);
                }
            }
        }
        Ok(())
    }

    /// Makes the open call site name its callee, in a way that can mean no other function.
    fn origin(&mut self, callee: SymbolId) -> Result<(), Error> {
        let name = self.call_names().origin;
        if !self.is_private(callee) {
            return self.refer(name, Some(Item::Callee(callee)));
        }
        if let Some((number, description)) = self.function_at(callee) {
            let entry = self.code_entry(number, description)?;
            self.tree.reference(name, entry);
        }
        Ok(())
    }

    /// Whether a symbol is sure to be defined here, while other files may use its name for their own.
    fn is_private(&self, id: SymbolId) -> bool {
        let symbol = &self.module.symbols[id];
        let is_hidden =
            symbol.binding == Binding::Global && symbol.visibility != Visibility::Default;
        symbol.binding == Binding::Local || is_hidden && self.definitions.get(id).is_some()
    }

    /// The function that starts at a symbol, if it has debug information.
    fn function_at(&self, symbol: SymbolId) -> Option<(u32, &'a Description)> {
        let Definition { owner: Owner::Function(number), offset: 0, .. } =
            self.definitions.get(symbol)?
        else {
            return None;
        };
        Some((number, self.module.functions[number as usize].description.as_deref()?))
    }

    /// Debuggers look a declared callee up by name, and so find the definition that the linker chose.
    pub(super) fn callee(&mut self, symbol: SymbolId, entry: EntryId, parent: EntryId) {
        let name = &self.module.symbols[symbol].name;
        self.tree.open(entry, Some(parent), DW_TAG_subprogram);
        self.name(name);
        self.linkage_name(name);
        self.tree.flag(DW_AT_declaration, true);
    }
}
