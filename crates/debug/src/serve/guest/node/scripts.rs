//! The loaded modules that have our module's code, and V8's breakpoints in them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::inspector::Inspector;
use super::pairing::{self, Kinship, Pairing};
use super::pause::Location;
use crate::image::Image;
use crate::messages::say;

/// A script may compile the module more than once.
pub struct Scripts {
    image: Arc<Image>,
    /// By V8's id for the script.
    pairings: BTreeMap<String, Pairing>,
    /// V8's id for each.
    breakpoints: BTreeMap<Location, String>,
}

impl Scripts {
    pub fn new(image: Arc<Image>) -> Scripts {
        Scripts { image, pairings: BTreeMap::new(), breakpoints: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.pairings.is_empty()
    }

    /// Takes on a script if it is a module with our code.
    pub fn consider(&mut self, inspector: &mut Inspector, script: &str) -> Result<()> {
        let source = inspector.call("Debugger.getScriptSource", json!({ "scriptId": script }))?;
        let Some(bytes) = source["bytecode"].as_str() else { return Ok(()) };
        let bytes = data_encoding::BASE64.decode(bytes.as_bytes())?;
        let loaded = Image::new(&self.image.path, bytes);
        // What we can't read is not made from our module.
        match loaded.and_then(|loaded| pairing::compare(&self.image, &loaded)) {
            Ok(Kinship::Paired(pairing)) => _ = self.pairings.insert(script.to_owned(), pairing),
            Ok(Kinship::Differs(function)) => say!(
                "warning: the script runs a module that is like {}, but `{function}` differs, so \
                 it can't be debugged. If it is from an earlier build, run wasm-bindgen again",
                self.image.path.display()
            ),
            Ok(Kinship::Unrelated) | Err(_) => {}
        }
        Ok(())
    }

    pub fn pairing(&self, location: &Location) -> Option<&Pairing> {
        self.pairings.get(&location.script)
    }

    /// The instruction of ours at a location.
    pub fn pc(&self, location: &Location) -> Option<u64> {
        let pc = self.pairing(location)?.pc_at(location.offset)?;
        // V8 may pause on the declarations of locals.
        (self.image.function_at(pc)?.entry <= pc).then_some(pc)
    }

    /// Every location of some instructions of ours.
    pub fn locations(&self, addresses: &BTreeSet<u64>) -> BTreeSet<Location> {
        self.at_offsets(|pairing| {
            addresses.iter().filter_map(|&pc| pairing.offset_of(pc)).collect()
        })
    }

    /// The locations at which JavaScript can enter by calling an export.
    pub fn exports(&self) -> BTreeSet<Location> {
        self.at_offsets(|pairing| pairing.exports.clone())
    }

    fn at_offsets(&self, offsets: impl Fn(&Pairing) -> Vec<u64>) -> BTreeSet<Location> {
        let locations = self.pairings.iter().flat_map(|(script, pairing)| {
            offsets(pairing).into_iter().map(|offset| Location { script: script.clone(), offset })
        });
        locations.collect()
    }

    /// Leaves V8 with exactly these breakpoints.
    pub fn set_breakpoints(
        &mut self,
        inspector: &mut Inspector,
        wanted: BTreeSet<Location>,
    ) -> Result<()> {
        for (_, id) in self.breakpoints.extract_if(.., |location, _| !wanted.contains(location)) {
            inspector.send("Debugger.removeBreakpoint", json!({ "breakpointId": id }));
        }
        for location in wanted {
            if let Entry::Vacant(entry) = self.breakpoints.entry(location) {
                let Location { script, offset } = entry.key();
                let place = json!({ "scriptId": script, "lineNumber": 0, "columnNumber": offset });
                let set = inspector.call("Debugger.setBreakpoint", json!({ "location": place }))?;
                let id = set["breakpointId"].as_str().context("node set no breakpoint")?;
                entry.insert(id.to_owned());
            }
        }
        Ok(())
    }
}
