//! Runs the twin twice, side by side, and reads its frames and its memory while it pauses.

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::function::{HOME_BYTES, HOMES};
use super::model::{PlaceId, ScopeId, Source, Timing, Variable};
use crate::bits;
use crate::image::Image;
use crate::machine::{self, Plan, Poke, Puppet};
use crate::twin::Table;

/// Offsets in the structures of `runtime.c`.
const CLOCK: u64 = 0;
const CURRENT: u64 = 8;
const OBJECT_COUNT: u64 = 16;
const OBJECTS: u64 = 24;
const OBJECT_BYTES: u64 = 16;
const WATCHED: u64 = OBJECTS + (OBJECT_BYTES << 21);
const SITE: u64 = 8;

/// Memory is fetched in aligned blocks, which never straddle a page.
const BLOCK: usize = 2048;
/// What each run has in uninitialised memory.
const JUNK: Both<u8> = [0, 0xff];

/// Something of each run.
pub type Both<T> = [T; 2];

/// The start of an object, as each run has it.
pub struct Bytes {
    /// Its content.
    pub content: Both<Vec<u8>>,
    /// Its address, if it is all in one place.
    pub address: Option<Both<u64>>,
}

/// A call that has not returned.
#[derive(Clone, Copy)]
pub struct Frame {
    /// The innermost scope that it is in.
    pub scope: ScopeId,
    /// The line that it is on.
    pub line: u64,
    /// The offset of the run time's record of it.
    record: u64,
}

/// An object whose address differs between the runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    /// The global with this number.
    Global(usize),
    /// The stack object with this index.
    Stack(u64),
}

/// A pointer into a live object, or just past it.
#[derive(Clone, Copy)]
pub struct Pointer {
    /// The object.
    pub object: Object,
    /// How far into it the pointer is.
    pub offset: u64,
    /// How many of its bytes follow.
    pub room: u64,
}

struct Run {
    puppet: Box<dyn Puppet>,
    /// The address of the run time's structures.
    space: u64,
    /// Of each global object.
    starts: Vec<u64>,
    /// Where in `fetched` each block is that was read in this pause, unless it is unmapped.
    blocks: FxHashMap<u64, Option<usize>>,
    fetched: Vec<u8>,
}

/// The twin, at one moment.
pub struct Runs<'a> {
    source: &'a Source,
    runs: Both<Run>,
    pointer_bytes: usize,
    /// The start, end and number of each global object in the first run. Sorted.
    globals: Vec<(u64, u64, usize)>,
    /// The keys that the twin pauses for. Sorted.
    watched: Vec<usize>,
    /// The frames that have been asked for, and the address of the next record in the first run.
    frames: Vec<Frame>,
    next_record: u64,
}

impl Run {
    /// Returns whether the memory is mapped.
    fn read(&mut self, mut address: u64, mut buffer: &mut [u8]) -> bool {
        while !buffer.is_empty() {
            let within = (address % BLOCK as u64) as usize;
            let fetch = |&start: &u64| {
                let at = self.fetched.len();
                self.fetched.resize(at + BLOCK, 0);
                self.puppet.memory(start, &mut self.fetched[at..]).ok().map(|()| at)
            };
            let block = self.blocks.entry(address - within as u64).or_insert_with_key(fetch);
            let Some(at) = *block else { return false };
            let (filled, rest) = buffer.split_at_mut(buffer.len().min(BLOCK - within));
            filled.copy_from_slice(&self.fetched[at + within..][..filled.len()]);
            (address, buffer) = (address.wrapping_add(filled.len() as u64), rest);
        }
        true
    }

    /// What isn't mapped reads as zero.
    fn number(&mut self, address: u64, size: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size]);
        bits::from_bytes(&bytes) as u64
    }

    /// Returns whether the run pauses again.
    fn wait(&mut self) -> Result<bool> {
        self.blocks.clear();
        self.fetched.clear();
        if let Some(space) = self.puppet.wait()? {
            self.space = space;
            return Ok(true);
        }
        let ending = self.puppet.ending()?;
        if let Err(cause) = ending.status {
            let errors = String::from_utf8_lossy(&ending.errors);
            let said = errors.lines().rfind(|line| !line.starts_with("qemu")).unwrap_or_default();
            bail!("the twin, which llc built, died: {said}\n{cause}");
        }
        Ok(false)
    }
}

impl<'a> Runs<'a> {
    /// Runs both builds of the twin up to their first function.
    pub fn start(source: &'a Source, builds: Both<(&Image, Plan)>) -> Result<Runs<'a>> {
        let start = |(image, plan): &(&Image, Plan)| {
            let mut run = Run {
                puppet: machine::puppet(image, plan)?,
                space: 0,
                starts: Table::Starts.read(&source.modules, image)?,
                blocks: FxHashMap::default(),
                fetched: Vec::new(),
            };
            ensure!(run.wait()?, "no function of the inputs ran, so nothing was checked");
            Ok(run)
        };
        let (runs, image) = ([start(&builds[0])?, start(&builds[1])?], builds[0].0);
        let ends = Table::Ends.read(&source.modules, image)?;
        let extents = runs[0].starts.iter().zip(ends).enumerate();
        let mut globals: Vec<_> = extents.map(|(number, (&a, z))| (a, z, number)).collect();
        globals.sort_unstable();
        let pointer_bytes = image.target.pointer_bytes();
        let (watched, frames, next_record) = Default::default();
        Ok(Runs { source, runs, pointer_bytes, globals, watched, frames, next_record })
    }

    /// Runs to the next moment that has one of these sorted [`Timing::key`]s. `None` if the twin
    /// ends first.
    pub fn advance(&mut self, keys: &[usize]) -> Result<Option<(PlaceId, Timing)>> {
        let lacking = |keys: &[usize], key: &usize| keys.binary_search(key).is_err();
        let dropped = self.watched.iter().filter(|key| lacking(keys, key)).map(|&key| (key, 0));
        let added = keys.iter().filter(|key| lacking(&self.watched, key)).map(|&key| (key, 1));
        let changes: Vec<(usize, u32)> = dropped.chain(added).collect();
        keys.clone_into(&mut self.watched);
        for run in &mut self.runs {
            let poke = |&(key, word): &(usize, u32)| Poke {
                address: run.space + WATCHED + 4 * key as u64,
                word,
            };
            run.puppet.resume(&changes.iter().map(poke).collect::<Vec<_>>())?;
        }
        let mut clocks = [None; 2];
        for (run, clock) in self.runs.iter_mut().zip(&mut clocks) {
            *clock = run.wait()?.then(|| run.number(run.space + CLOCK, 8));
        }
        ensure!(
            clocks[0] == clocks[1],
            "the program's path depends on addresses or on uninitialised memory{}",
            self.backtrace()
        );
        if clocks[0].is_none() {
            return Ok(None);
        }
        let first = &mut self.runs[0];
        self.frames.clear();
        self.next_record = first.number(first.space + CURRENT, self.pointer_bytes);
        let site = self.source.sites.get(first.number(self.next_record + SITE, 4) as usize);
        let site = site.context("the program has overwritten its twin's records")?;
        Ok(Some((site.place, site.timing)))
    }

    /// Where the runs last agreed.
    fn backtrace(&self) -> String {
        let describe = |frame: &Frame| {
            let routine = &self.source.routines[self.source.scopes[frame.scope].routine];
            format!(", after line {} of {}", frame.line, routine.name)
        };
        self.frames.first().map(describe).unwrap_or_default()
    }

    /// The frame with a number, counted from the innermost.
    pub fn frame(&mut self, number: usize) -> Option<Frame> {
        let (first, source) = (&mut self.runs[0], self.source);
        while self.frames.len() <= number && self.next_record != 0 {
            let record = self.next_record.wrapping_sub(first.space);
            let site = source.sites.get(first.number(self.next_record + SITE, 4) as usize);
            let innermost = site.map(|site| (site.scope, source.places[site.place].line));
            let calls = std::iter::successors(innermost, |&(scope, _)| source.scopes[scope].caller);
            self.frames.extend(calls.map(|(scope, line)| Frame { scope, line, record }));
            self.next_record = first.number(self.next_record, self.pointer_bytes);
        }
        self.frames.get(number).copied()
    }

    /// The first `length` bytes of a variable, unless the twin can't follow it.
    pub fn variable(&mut self, frame: Frame, variable: &Variable, length: usize) -> Option<Bytes> {
        let mut bytes = Bytes { content: JUNK.map(|junk| vec![junk; length]), address: None };
        let size = self.pointer_bytes;
        for piece in &variable.pieces {
            let address = self.runs.each_mut().map(|run| {
                let home = run.space + frame.record + HOMES + HOME_BYTES * piece.home as u64;
                piece.offsets.iter().try_fold(home, |address, &offset| {
                    let pointer = Some(run.number(address, size)).filter(|&it| it != 0)?;
                    Some(pointer.wrapping_add_signed(offset))
                })
            });
            let [Some(first), Some(second)] = address else { continue };
            let range = piece.bytes.start.min(length)..piece.bytes.end.min(length);
            let Some(read) = self.memory([first, second], range.len()) else { continue };
            for (whole, part) in bytes.content.iter_mut().zip(&read.content) {
                whole[range.clone()].copy_from_slice(part);
            }
            bytes.address = read.address.filter(|_| range.len() == length);
        }
        variable.is_followed.then_some(bytes)
    }

    /// The first `length` bytes of the global object with a number.
    pub fn global(&mut self, object: usize, length: usize) -> Option<Bytes> {
        self.memory(self.runs.each_ref().map(|run| run.starts[object]), length)
    }

    /// Some memory, unless it is unmapped.
    pub fn memory(&mut self, address: Both<u64>, length: usize) -> Option<Bytes> {
        let mut content = [vec![0; length], vec![0; length]];
        let is_mapped = (0..2).all(|run| self.runs[run].read(address[run], &mut content[run]));
        is_mapped.then_some(Bytes { content, address: Some(address) })
    }

    /// The object that a value points into in both runs.
    pub fn resolve(&mut self, value: Both<u64>) -> Option<Pointer> {
        let after = self.globals.partition_point(|&(start, ..)| start <= value[0]);
        if let Some(&(start, end, number)) = self.globals[..after].last()
            && value[0] <= end
        {
            let (offset, room) = (value[0] - start, end - value[0]);
            let is_same = value[1] == self.runs[1].starts[number] + offset;
            return is_same.then_some(Pointer { object: Object::Global(number), offset, room });
        }

        let size = self.pointer_bytes;
        let record = |run: &Run, index| run.space + OBJECTS + OBJECT_BYTES * index;
        let [first, second] = &mut self.runs;
        let (mut low, mut high) = (0, first.number(first.space + OBJECT_COUNT, 4));
        while low < high {
            let middle = low.midpoint(high);
            if first.number(record(first, middle), size) <= value[0] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let index = low.checked_sub(1)?;
        let offset = value[0] - first.number(record(first, index), size);
        let room = first.number(record(first, index) + 8, 4).checked_sub(offset)?;
        let is_live = first.number(record(first, index) + 12, 4) != 0;
        let is_same = value[1] == second.number(record(second, index), size) + offset;
        (is_live && is_same).then_some(Pointer { object: Object::Stack(index), offset, room })
    }
}

impl Bytes {
    /// Whether all is as the runs left it when they made it uninitialised.
    pub fn is_undefined(&self) -> bool {
        self.content.iter().zip(JUNK).all(|(bytes, junk)| bytes.iter().all(|&byte| byte == junk))
    }
}
