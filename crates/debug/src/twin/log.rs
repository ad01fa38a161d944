//! Reads the log of one run of the twin. `runtime.c` writes it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::Tick;

const CHUNK_MARK: &[u8] = b"\0varloc\0";
const HEADER_BYTES: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A function, whose number is the site, is entered.
    Enter,
    /// A site logs its operands.
    Note,
    /// A home is at the address in the payload.
    Home,
    /// The site `cause` has written the payload at `offset` in a home.
    Write,
    Call,
    Resume,
    Land,
    Return,
    Unwind,
    /// The start and size of a stack object, whose serial number is the site. Other events of the
    /// same tick may point into it.
    Object,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [Enter, Note, Home, Write, Call, Resume, Land, Return, Unwind, Object]
};

pub(super) struct Event {
    pub(super) kind: Kind,
    pub(super) tick: Tick,
    pub(super) site: u32,
    pub(super) cause: u32,
    pub(super) offset: u32,
    payload: Range<u32>,
}

/// The events of one run, by activation.
pub struct Log {
    /// What the program itself wrote to standard error.
    pub errors: Vec<u8>,
    /// Whether the program ended in a way that let the twin write all of it.
    pub is_whole: bool,
    /// For each function, the events of its first activations, in the order of their entries.
    functions: Vec<Vec<Vec<Event>>>,
    bytes: Vec<u8>,
}

impl Log {
    /// Picks the log out of the standard error of a twin with this many functions.
    pub fn parse(bytes: Vec<u8>, functions: usize) -> Result<Log> {
        ensure!(u32::try_from(bytes.len()).is_ok(), "the twin's log is too long; lower --steps");
        let mut log = Log { errors: Vec::new(), is_whole: false, functions: Vec::new(), bytes };
        log.functions.resize_with(functions, Vec::new);
        let mut activations = Vec::new();
        let mut position = 0;
        while let Some(&byte) = log.bytes.get(position) {
            if log.bytes[position..].starts_with(CHUNK_MARK) {
                let start = position + CHUNK_MARK.len();
                let end = log.read_chunk(start, &mut activations);
                position = end.context("the twin's log is damaged")?;
                log.is_whole = log.bytes[start..position].iter().all(|&byte| byte == 0);
            } else {
                log.errors.push(byte);
                position += 1;
            }
        }
        Ok(log)
    }

    /// Returns where the chunk ends. `activations` has the function and ordinal of each so far.
    fn read_chunk(&mut self, start: usize, activations: &mut Vec<(usize, usize)>) -> Option<usize> {
        let bytes = &self.bytes;
        let word =
            |position: usize| Some(u32::from_le_bytes(*bytes.get(position..)?.first_chunk()?));
        let mut position = start + 4;
        let end = position + word(start)? as usize;
        while position < end {
            let field = |index: usize| word(position + 4 * index);
            let payload = position + HEADER_BYTES..position + HEADER_BYTES + field(6)? as usize;
            bytes.get(payload.clone())?;
            let event = Event {
                kind: *KINDS.get(field(0)? as usize)?,
                tick: field(2)?,
                site: field(3)?,
                cause: field(4)?,
                offset: field(5)?,
                payload: payload.start as u32..payload.end as u32,
            };
            if event.kind == Kind::Enter {
                let earlier = self.functions.get_mut(event.site as usize)?;
                activations.push((event.site as usize, earlier.len()));
                earlier.push(Vec::new());
            }
            let &(function, ordinal) = activations.get(field(1)? as usize)?;
            self.functions[function][ordinal].push(event);
            position = payload.end;
        }
        Some(end)
    }

    /// How many activations of a function were logged.
    pub fn activations(&self, function: usize) -> usize {
        self.functions[function].len()
    }

    /// How many ticks of a function were logged.
    pub fn ticks(&self, function: usize) -> u64 {
        let last_events = self.functions[function].iter().filter_map(|events| events.last());
        last_events.map(|event| u64::from(event.tick)).sum()
    }

    pub(super) fn events(&self, function: usize, ordinal: usize) -> &[Event] {
        &self.functions[function][ordinal]
    }

    pub(super) fn payload(&self, event: &Event) -> &[u8] {
        &self.bytes[event.payload.start as usize..event.payload.end as usize]
    }
}
