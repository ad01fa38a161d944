//! What attributes promise about a call's use of memory. No code depends on it, only debug records.

use super::Cursor;

/// What a function may do with the memory that a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it may read it, so that the caller must have stored everything.
    pub reads: bool,
    pub writes: bool,
    /// Whether it may keep the address, and use it after it has returned.
    pub keeps: bool,
    /// Whether the memory is the function's own, so that nobody reads it after the return.
    pub is_consumed: bool,
    /// The start and end of the first run of bytes that it is sure to write before it reads them.
    pub initialised: (u32, u32),
    /// The end of the last such run.
    pub initialised_end: u32,
    /// The size of the object, if that is given.
    pub extent: Option<u32>,
}

impl Default for Access {
    fn default() -> Self {
        Access {
            reads: true,
            writes: true,
            keeps: true,
            is_consumed: false,
            initialised: (0, 0),
            initialised_end: 0,
            extent: None,
        }
    }
}

impl Access {
    /// Takes note of the parameter attribute that `text` is at.
    pub fn note(&mut self, mut text: Cursor) {
        match text.word() {
            b"writeonly" => self.reads = false,
            b"readonly" => self.writes = false,
            b"readnone" => (self.reads, self.writes) = (false, false),
            b"nocapture" => self.keeps = false,
            b"captures" => self.keeps = captures_provenance(text),
            b"dead_on_return" => self.is_consumed = true,
            b"dereferenceable" if text.eat(b'(') => self.extent = text.number().ok(),
            b"initializes" if text.eat(b'(') => {
                let mut runs = std::iter::from_fn(|| byte_range(&mut text));
                self.initialised = runs.next().unwrap_or_default();
                self.initialised_end = runs.last().unwrap_or(self.initialised).1;
            }
            _ => {}
        }
    }

    /// What two descriptions of one call say together.
    pub fn and(self, other: Access) -> Access {
        let initialised = self.initialised.max(other.initialised);
        Access {
            reads: self.reads && other.reads,
            writes: self.writes && other.writes,
            keeps: self.keeps && other.keeps,
            is_consumed: self.is_consumed || other.is_consumed,
            initialised,
            initialised_end: self.initialised_end.max(other.initialised_end),
            extent: self.extent.max(other.extent),
        }
    }

    /// The same, in a function with these effects.
    pub fn within(mut self, effects: Effects) -> Access {
        self.reads &= !effects.never_reads_arguments;
        self.writes &= !effects.never_writes_arguments;
        self
    }
}

/// Reads `(start, end)` and any comma after it.
fn byte_range(text: &mut Cursor) -> Option<(u32, u32)> {
    let start = text.eat(b'(').then(|| text.number().ok())??;
    let end = text.eat(b',').then(|| text.number().ok())??;
    text.eat(b')');
    text.eat(b',');
    Some((start, end))
}

/// Given the `(…)` of `captures`. What only the result captures comes after `ret:`.
fn captures_provenance(mut text: Cursor) -> bool {
    while text.eat(b'(') || text.eat(b',') {
        if text.word().ends_with(b"provenance") {
            return true;
        }
    }
    false
}

/// What a function promises not to do with memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effects {
    never_reads_arguments: bool,
    never_writes_arguments: bool,
    /// Whether it reads no memory of the program's but what its arguments point to.
    pub never_reads_elsewhere: bool,
}

impl Effects {
    /// Takes note of a function attribute. Those before `memory` are LLVM 15's and older.
    pub fn note(&mut self, word: &[u8], arguments: &[u8]) {
        let (of_arguments, elsewhere): (&[u8], &[u8]) = match word {
            b"readnone" | b"inaccessiblememonly" => (b"none", b"none"),
            b"readonly" => (b"read", b"read"),
            b"writeonly" => (b"write", b"write"),
            b"argmemonly" | b"inaccessiblemem_or_argmemonly" => (b"readwrite", b"none"),
            b"memory" => memory_effects(Cursor::new(arguments)),
            _ => return,
        };
        self.never_reads_arguments |= !of_arguments.starts_with(b"read");
        self.never_writes_arguments |= !of_arguments.ends_with(b"write");
        self.never_reads_elsewhere |= !elsewhere.starts_with(b"read");
    }

    /// The promises of both.
    pub fn max(self, other: Effects) -> Effects {
        Effects {
            never_reads_arguments: self.never_reads_arguments || other.never_reads_arguments,
            never_writes_arguments: self.never_writes_arguments || other.never_writes_arguments,
            never_reads_elsewhere: self.never_reads_elsewhere || other.never_reads_elsewhere,
        }
    }
}

/// Given the `(…)` of `memory`: the word for `argmem`, and the one without a label.
fn memory_effects(mut text: Cursor<'_>) -> (&[u8], &[u8]) {
    let (mut of_arguments, mut elsewhere) = (None, &b"none"[..]);
    while text.eat(b'(') || text.eat(b',') {
        match (text.word(), text.eat(b':').then(|| text.word())) {
            (effect, None) => elsewhere = effect,
            (b"argmem", effect) => of_arguments = effect,
            _ => {}
        }
    }
    (of_arguments.unwrap_or(elsewhere), elsewhere)
}
