//! Finds our module's code in the module that a script has loaded.
//!
//! That is either the same file, or what wasm-bindgen made of it. wasm-bindgen reorders the functions,
//! shortens their operands, renumbers their locals, and adds functions of its own. It keeps the
//! instructions, so we pair those one by one. lldb then reads the linker's module with its DWARF
//! untouched, and each address and index is translated on its way to V8.

mod bodies;
mod outline;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{Validator, WasmFeatures};

use self::bodies::Match;
use self::outline::Outline;
use crate::image::{Code, Image};
use crate::machine::Place;

/// What a loaded module has to do with ours.
pub enum Kinship {
    Paired(Pairing),
    /// It has functions of ours, but this one differs.
    Differs(String),
    Unrelated,
}

pub struct Pairing {
    /// The offsets of the first instructions of the loaded module's exports.
    pub exports: Vec<u64>,
    code_offset: u64,
    /// None if the two are the same.
    changes: Option<Changes>,
}

/// Each map leads from our module to the loaded one, except `origins`.
#[derive(Default)]
struct Changes {
    addresses: FxHashMap<u64, u64>,
    origins: FxHashMap<u64, u64>,
    /// By the function's entry.
    locals: FxHashMap<u64, FxHashMap<u32, u32>>,
    globals: FxHashMap<u32, u32>,
}

/// V8 validates the loaded module, which need not be ours.
pub fn require_valid(image: &Image) -> Result<()> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    validator.validate_all(&image.bytes).map(drop).context("invalid module")
}

pub fn compare(ours: &Image, loaded: &Image) -> Result<Kinship> {
    let outline = Outline::read(loaded)?;
    let entry = |&index| Some(loaded.code_offset + loaded.function_with_index(index)?.entry);
    let exports = outline.exports.iter().filter_map(entry).collect();
    let mut pairing = Pairing { exports, code_offset: loaded.code_offset, changes: None };
    if ours.bytes == loaded.bytes {
        return Ok(Kinship::Paired(pairing));
    }

    let mut pairer = Pairer {
        ours,
        loaded,
        outline,
        changes: Changes::default(),
        taken: FxHashSet::default(),
        likely: Vec::new(),
    };
    let (own, named, mut differing) = (by_name(ours), by_name(loaded), None);
    for (name, old) in &own {
        if let Some(new) = named.get(name)
            && !pairer.pair(old, new)?
            && !pairer.outline.is_start(new)
        {
            differing.get_or_insert(name.clone());
        }
    }
    if pairer.taken.is_empty() {
        return Ok(Kinship::Unrelated);
    }
    if let Some(name) = differing {
        return Ok(Kinship::Differs(name));
    }
    // Functions that share a name are told apart by their callers and their slots in the table.
    let in_slot =
        |(slot, old)| Some((ours.function_at(old)?, loaded.function_at(loaded.entry_of(slot)?)?));
    pairer.likely.extend(ours.table().filter_map(in_slot));
    while let Some((old, new)) = pairer.likely.pop() {
        // Each has a namesake, so the caller has been given another callee.
        let [name, other] = [old, new].map(plain_name);
        if name != other && named.contains_key(&name) && own.contains_key(&other) {
            return Ok(Kinship::Differs(name));
        }
        pairer.pair(old, new)?;
    }
    pairing.changes = Some(pairer.changes);
    Ok(Kinship::Paired(pairing))
}

impl Pairing {
    /// Where an instruction of ours is in the loaded file, unless it was left out.
    pub fn offset_of(&self, pc: u64) -> Option<u64> {
        let pc = self.changes.as_ref().map_or(Some(&pc), |it| it.addresses.get(&pc))?;
        Some(self.code_offset + pc)
    }

    /// The instruction of ours that is at an offset in the loaded file, unless it was added.
    pub fn pc_at(&self, offset: u64) -> Option<u64> {
        let pc = offset.checked_sub(self.code_offset)?;
        self.changes.as_ref().map_or(Some(pc), |it| it.origins.get(&pc).copied())
    }

    /// The place in the loaded module for one that a function of ours has, unless it was left out.
    pub fn place(&self, function: &Code, place: Place) -> Option<Place> {
        let Some(changes) = &self.changes else { return Some(place) };
        Some(match place {
            Place::Local(index) => Place::Local(*changes.locals.get(&function.entry)?.get(&index)?),
            Place::Global(index) => Place::Global(*changes.globals.get(&index)?),
            Place::Operand(_) | Place::Register(_) => place,
        })
    }
}

struct Pairer<'a> {
    ours: &'a Image,
    loaded: &'a Image,
    /// Of the loaded module.
    outline: Outline,
    changes: Changes,
    /// The entries of the loaded functions that have been paired.
    taken: FxHashSet<u64>,
    /// Pairs to try. wasm-bindgen may have put a wrapper of its own in a function's place.
    likely: Vec<(&'a Code, &'a Code)>,
}

impl Pairer<'_> {
    /// Pairs two functions if both are free and they match. Returns whether it did.
    fn pair(&mut self, old: &Code, new: &Code) -> Result<bool> {
        if self.changes.locals.contains_key(&old.entry) || self.taken.contains(&new.entry) {
            return Ok(false);
        }
        let (before, after) = (bodies::read(self.ours, old)?, bodies::read(self.loaded, new)?);
        let is_import = |index| self.ours.function_with_index(index).is_none();
        let found = if self.outline.is_start(new) {
            bodies::find_within(&before, &after, &is_import)
        } else {
            bodies::compare(&before, &after, &is_import)
        };
        let Some(Match { addresses, mut locals, globals, callees }) = found else {
            return Ok(false);
        };
        let parameters = 0..self.outline.parameters(new);
        if parameters.clone().any(|index| *locals.entry(index).or_insert(index) != index) {
            return Ok(false);
        }
        self.taken.insert(new.entry);
        self.changes.locals.insert(old.entry, locals);
        self.changes.globals.extend(globals);
        self.changes.origins.extend(addresses.iter().map(|&(old, new)| (new, old)));
        self.changes.addresses.extend(addresses);
        let (ours, loaded) = (self.ours, self.loaded);
        let code = |(old, new)| ours.function_with_index(old).zip(loaded.function_with_index(new));
        self.likely.extend(callees.into_iter().filter_map(code));
        Ok(true)
    }
}

/// The functions that have a name to themselves, by that name as wasm-bindgen would write it.
fn by_name(image: &Image) -> BTreeMap<String, &Code> {
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    // A function without a name is known by its index, which says nothing here.
    for code in image.functions().iter().filter(|code| !code.name.starts_with("function ")) {
        functions.entry(plain_name(code)).or_default().push(code);
    }
    functions
        .into_iter()
        .filter(|(_, all)| all.len() == 1)
        .map(|(name, all)| (name, all[0]))
        .collect()
}

fn plain_name(code: &Code) -> String {
    stem(&rustc_demangle::demangle(&code.name).to_string()).to_owned()
}

/// A name without the number that wasm-bindgen adds to a second `f`, or the hash that it takes
/// from an export: `f[1]`, `f_66366009bf1202f5`.
fn stem(name: &str) -> &str {
    let numbered = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
    let numbered = numbered.filter(|(_, number)| number.parse::<u32>().is_ok());
    let hashed = name.rsplit_once('_');
    let hashed =
        hashed.filter(|(_, hash)| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok());
    numbered.or(hashed).map_or(name, |(stem, _)| stem)
}
