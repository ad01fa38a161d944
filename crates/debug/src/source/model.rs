//! The places, scopes and variables of a program's source.
//!
//! These are named by what any compiler's DWARF says of them too: names and lines.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

/// An index into [`Source::routines`].
pub type RoutineId = usize;
/// An index into [`Source::places`].
pub type PlaceId = usize;
/// An index into [`Source::scopes`].
pub type ScopeId = usize;

/// All the modules of a program.
#[derive(Default)]
pub struct Source {
    /// Its functions.
    pub routines: Vec<Routine>,
    /// Where they may stop.
    pub places: Vec<Place>,
    /// Their bodies and blocks, once for each copy that the front end made.
    pub scopes: Vec<Scope>,
    /// Where the twin may pause, by the number that it reports.
    pub(super) sites: Vec<Site>,
    /// How many global objects each module has.
    pub(super) modules: Vec<usize>,
    /// The numbers of the objects that a variable's name, file and line may stand for.
    pub(super) globals: FxHashMap<(String, String, u64), Vec<usize>>,
    routine_ids: FxHashMap<(String, u64), RoutineId>,
    place_ids: FxHashMap<Place, PlaceId>,
    lines: FxHashSet<(String, u64)>,
}

/// A function of the source. The instances of a template are one.
pub struct Routine {
    /// Without a template's arguments.
    pub name: String,
    /// The numbers of the global objects that it names.
    pub objects: Vec<usize>,
}

/// A line of a function, or the calls of a library function on it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// The function.
    pub routine: RoutineId,
    /// The file's name, without any folder.
    pub file: String,
    /// The line.
    pub line: u64,
    /// The symbol that is called.
    pub callee: Option<String>,
}

/// How far a line has come at a moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// Control has just come to it, or to another basic block of it.
    Start,
    /// It has stored or called, and has more to do.
    Middle,
}

/// A point in the twin's code.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) scope: ScopeId,
    pub(super) place: PlaceId,
    pub(super) timing: Timing,
}

/// A function's body, or a block.
pub struct Scope {
    /// The function.
    pub routine: RoutineId,
    pub(super) parent: Option<ScopeId>,
    /// The scope and line of the call, if the front end has inlined the function.
    pub(super) caller: Option<(ScopeId, u64)>,
    pub(super) variables: Vec<Variable>,
}

/// A parameter or a local variable.
pub struct Variable {
    /// Its name.
    pub name: String,
    /// The line that declares it.
    pub line: u64,
    /// Its size in bytes, or 0 if that varies.
    pub size: usize,
    pub(super) pieces: Vec<Piece>,
    /// Whether pieces in memory are all that the IR says of it.
    pub(super) is_followed: bool,
}

/// Some bytes of a variable, and how to find them.
#[derive(PartialEq, Eq)]
pub(super) struct Piece {
    /// The range is longer than any object if it is the whole.
    pub(super) bytes: Range<usize>,
    /// Where the frame has the address to start from.
    pub(super) home: usize,
    /// What is added to the address. A pointer is loaded between each two.
    pub(super) offsets: Vec<i64>,
}

impl Timing {
    /// What the twin watches to pause at such moments of a place.
    pub fn key(self, place: PlaceId) -> usize {
        2 * place + self as usize
    }
}

impl Source {
    /// How many different [`Timing::key`]s there are.
    pub fn keys(&self) -> usize {
        2 * self.places.len()
    }

    /// The function with a name that is defined on a line.
    pub fn routine(&self, name: &str, line: u64) -> Option<RoutineId> {
        self.routine_ids.get(&(plain(name).to_owned(), line)).copied()
    }

    /// The number of a place, if the source has code there.
    pub fn place(&self, place: &Place) -> Option<PlaceId> {
        self.place_ids.get(place).copied()
    }

    /// Whether any function has code on a line.
    pub fn has_code_on(&self, file: &str, line: u64) -> bool {
        self.lines.contains(&(file.to_owned(), line))
    }

    /// The numbers of the objects that a global variable may be. A header may define several.
    pub fn global(&self, name: &str, file: &str, line: u64) -> &[usize] {
        self.globals.get(&(name.to_owned(), file.to_owned(), line)).map_or(&[], Vec::as_slice)
    }

    /// The variables that a function sees in one of its scopes, innermost first.
    pub fn variables(&self, scope: ScopeId) -> impl Iterator<Item = &Variable> {
        let scopes = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        scopes.flat_map(|scope| &self.scopes[scope].variables)
    }

    pub(super) fn add_routine(&mut self, name: &str, line: u64) -> RoutineId {
        *self.routine_ids.entry((plain(name).to_owned(), line)).or_insert_with(|| {
            self.routines.push(Routine { name: plain(name).to_owned(), objects: Vec::new() });
            self.routines.len() - 1
        })
    }

    pub(super) fn add_place(&mut self, place: Place) -> PlaceId {
        *self.place_ids.entry(place).or_insert_with_key(|place| {
            self.lines.insert((place.file.clone(), place.line));
            self.places.push(place.clone());
            self.places.len() - 1
        })
    }
}

/// Compilers spell a template's arguments differently.
fn plain(name: &str) -> &str {
    name.split('<').next().unwrap_or(name).trim_end()
}
