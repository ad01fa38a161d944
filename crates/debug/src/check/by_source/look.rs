//! Stops the program at each statement, and reads what a debugger would show there.
//!
//! So that one loop doesn't take all the time, a place stops no more once it has had its share. All
//! copies of a place fall silent together: the twin can't tell which copy a moment belongs to.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::sight::{Event, Frame, Layout, Reading, Sight, Stop, Subject, Value, heap};
use super::stops::{self, Line, Meaning};
use crate::bits;
use crate::dwarf::{DebugInfo, EntryId, Evaluator, Expression, Failure, Scalar, Shown, Variable};
use crate::image::{Image, Target};
use crate::machine::{self, Observer, Stopped, Then};
use crate::source::{PlaceId, RoutineId, Source};

/// Each place may stop at least this often.
const LEAST_SHARE: u32 = 10;
/// How much is read at a stop.
const MAX_MACHINE_FRAMES: usize = 8;
const MAX_SCALARS: usize = 64;
const MAX_BYTES: u64 = 512;
const MAX_POINTEES: usize = 8;
/// The globals that the function names are read at each stop, and the others take turns.
const NAMED_GLOBALS: usize = 32;
const OTHER_GLOBALS: usize = 32;
/// Members whose content is the back end's own business: those of `jmp_buf` and `va_list`.
const PRIVATE_MEMBERS: [&str; 3] = ["__jmpbuf", "__gr_offs", "__vr_offs"];

/// What happens at one address.
#[derive(Default)]
struct Breakpoint {
    /// The places that start there, each with the number of frames that it hides.
    places: Vec<(PlaceId, usize)>,
    astray: Vec<Line>,
    /// If it is a call of a library function: the last byte, where a debugger looks a caller up.
    call: Option<u64>,
}

/// A frame of the source at one address, and where its variables are.
struct FramePlan {
    routine: RoutineId,
    line: u64,
    variables: Vec<(Arc<Subject>, Option<Expression>)>,
}

pub(super) struct Looker {
    source: Arc<Source>,
    info: Arc<DebugInfo>,
    reader: Reader,
    breakpoints: BTreeMap<u64, Breakpoint>,
    /// How often each place has stopped, and how often it may.
    hits: Vec<u32>,
    share: u32,
    plans: FxHashMap<u64, Arc<[FramePlan]>>,
    globals: Vec<(Arc<Subject>, Option<Expression>)>,
    global_ids: FxHashSet<EntryId>,
    /// The index in `globals` of each of the twin's objects.
    global_of: FxHashMap<usize, usize>,
    next_global: usize,
    events: SyncSender<Event>,
}

struct Reader {
    info: Arc<DebugInfo>,
    target: Target,
    layouts: FxHashMap<EntryId, Arc<Layout>>,
    /// A hash of what each variable last showed.
    last_shown: FxHashMap<EntryId, u64>,
}

impl Looker {
    pub(super) fn new(
        image: &Image,
        info: DebugInfo,
        source: Arc<Source>,
        budget: u32,
        events: SyncSender<Event>,
    ) -> Result<Looker> {
        let breakpoints = breakpoints(image, &info, &source)?;
        let places: FxHashSet<_> = breakpoints.values().flat_map(|it| &it.places).collect();
        let share = (budget / places.len().max(1) as u32).max(LEAST_SHARE);

        let (info, (layouts, last_shown)) = (Arc::new(info), Default::default());
        let mut reader =
            Reader { info: Arc::clone(&info), target: image.target, layouts, last_shown };
        let (mut globals, mut global_of) = (Vec::new(), FxHashMap::default());
        for variable in &info.statics {
            let objects = source.global(&variable.name, &variable.file, variable.line);
            if let Some(subject) = reader.subject(variable, objects).filter(|_| !objects.is_empty())
            {
                global_of.extend(objects.iter().map(|&object| (object, globals.len())));
                globals.push((subject, variable.location.fixed().cloned()));
            }
        }
        Ok(Looker {
            hits: vec![0; source.places.len()],
            global_ids: globals.iter().map(|(subject, _)| subject.id).collect(),
            source,
            info,
            reader,
            breakpoints,
            share,
            plans: FxHashMap::default(),
            globals,
            global_of,
            next_global: 0,
            events,
        })
    }

    pub(super) fn breakpoints(&self) -> Vec<u64> {
        self.breakpoints.keys().copied().collect()
    }

    /// `pc` is where the innermost frame is looked up.
    fn look(&mut self, program: &mut dyn Stopped, pc: u64) -> Sight {
        let mut frames: Vec<Frame> = Vec::new();
        for number in 0..MAX_MACHINE_FRAMES {
            let caller = || Some(program.frame(number)?.pc - 1);
            let Some(pc) = Some(pc).filter(|_| number == 0).or_else(caller) else { break };
            for &FramePlan { routine, line, ref variables } in self.plan(pc).iter() {
                let depth = if frames.is_empty() { 2 } else { 1 };
                let read = |it| self.reader.value(program, (number, pc), it, depth);
                frames.push(Frame { routine, line, values: variables.iter().map(read).collect() });
            }
        }

        let named = frames.iter().take(2).flat_map(|it| &self.source.routines[it.routine].objects);
        let named = named.filter_map(|object| self.global_of.get(object).copied());
        let others = (0..self.globals.len()).cycle().skip(self.next_global).take(OTHER_GLOBALS);
        let mut chosen: Vec<usize> = named.take(NAMED_GLOBALS).chain(others).collect();
        self.next_global = (self.next_global + OTHER_GLOBALS) % self.globals.len().max(1);
        chosen.sort_unstable();
        chosen.dedup();
        let read = |index: usize| self.reader.value(program, (0, pc), &self.globals[index], 1);
        // A global that the linker has dropped has an address where there is no memory.
        let globals = chosen.into_iter().map(read).filter(|it| it.reading.is_ok()).collect();

        let mut allocations = [0; 4];
        // The heap is mapped when it is first used.
        program.memory(heap(self.reader.target).start, &mut allocations).ok();
        Sight { pc, frames, globals, allocations }
    }

    /// The frames of the source's functions at `pc`, innermost first.
    fn plan(&mut self, pc: u64) -> Arc<[FramePlan]> {
        let Looker { source, info, reader, global_ids, .. } = self;
        let make = || {
            let Some(function) = info.function_at(pc) else { return Arc::default() };
            let mut frames = vec![(source.routine(&function.name, function.line), 0, Vec::new())];
            for scope in function.scopes_at(pc) {
                if let Some(call) = &scope.inlined {
                    frames[0].1 = call.line;
                    frames.insert(0, (source.routine(&call.name, call.defined_at), 0, Vec::new()));
                }
                let locals = scope.variables.iter().filter(|it| !global_ids.contains(&it.id));
                frames[0].2.extend(locals.filter_map(|variable| {
                    Some((reader.subject(variable, &[])?, variable.location.at(pc).cloned()))
                }));
            }
            frames[0].1 = info.lines.at(pc).map_or(0, |row| row.line);
            let known = |(routine, line, variables): (Option<_>, _, _)| {
                Some(FramePlan { routine: routine?, line, variables })
            };
            frames.into_iter().filter_map(known).collect()
        };
        Arc::clone(self.plans.entry(pc).or_insert_with(make))
    }
}

impl Observer for Looker {
    fn stopped(&mut self, program: &mut dyn Stopped) -> Result<Then> {
        let pc = program.instruction().pc;
        let mut breakpoint = self.breakpoints.remove(&pc).unwrap_or_default();
        let mut events: Vec<_> =
            breakpoint.astray.drain(..).map(|it| Event::Astray(pc, it)).collect();
        breakpoint.places.retain(|&(place, _)| self.hits[place] < self.share);
        let mut at_start = None;
        for &(place, hidden) in &breakpoint.places {
            let sight = match breakpoint.call.filter(|_| self.source.places[place].callee.is_some())
            {
                Some(last_byte) => Arc::new(self.look(program, last_byte)),
                None => {
                    Arc::clone(at_start.get_or_insert_with(|| Arc::new(self.look(program, pc))))
                }
            };
            events.push(Event::Stop(Stop { place, sight, hidden, ordinal: self.hits[place] }));
            self.hits[place] += 1;
        }
        if breakpoint.places.is_empty() {
            program.mute()?;
        }
        self.breakpoints.insert(pc, breakpoint);
        // The judge hangs up only when it has failed.
        let is_heard = events.into_iter().all(|event| self.events.send(event).is_ok());
        Ok(if is_heard { Then::Resume } else { Then::Kill })
    }
}

/// Each statement, and each call of a function that has no stops of its own to see its caller from.
fn breakpoints(
    image: &Image,
    info: &DebugInfo,
    source: &Source,
) -> Result<BTreeMap<u64, Breakpoint>> {
    let is_ours =
        |pc| info.function_at(pc).is_some_and(|it| source.routine(&it.name, it.line).is_some());
    let mut all: BTreeMap<u64, Breakpoint> = BTreeMap::new();
    for function in info.functions.iter().filter(|it| is_ours(it.range.start)) {
        let Some(code) = image.function_at(function.range.start) else { continue };
        for row in stops::rows(info, function).filter(|row| row.range.start >= code.entry) {
            let pc = row.range.start;
            match stops::meaning(source, function, row, pc, None) {
                Meaning::Place { place, hidden } => {
                    let places = &mut all.entry(pc).or_default().places;
                    if places.last() != Some(&(place, hidden)) {
                        places.push((place, hidden));
                    }
                }
                Meaning::Astray => all.entry(pc).or_default().astray.push(stops::line(row)),
                Meaning::Unknown => {}
            }
        }
        for call in machine::calls(image, code)?.into_iter().filter(|call| !is_ours(call.callee)) {
            let last_byte = call.code.end - 1;
            let (Some(row), Some(callee)) =
                (info.lines.at(last_byte), image.function_at(call.callee))
            else {
                continue;
            };
            let place = |name| match stops::meaning(source, function, row, last_byte, Some(name)) {
                Meaning::Place { place, hidden: 0 } => Some(place),
                _ => None,
            };
            // Two functions may have been merged into one.
            let places: Vec<_> = image.names_at(callee.range.start).filter_map(place).collect();
            if let [place] = places[..] {
                let breakpoint = all.entry(call.code.start).or_default();
                breakpoint.places.push((place, 0));
                breakpoint.call = Some(last_byte);
            }
        }
    }
    Ok(all)
}

impl Reader {
    fn subject(&mut self, variable: &Variable, objects: &[usize]) -> Option<Arc<Subject>> {
        let &Variable { id, ref name, line, ty, .. } = variable;
        let (name, layout, objects) = (name.clone(), self.layout(ty?), objects.to_vec());
        Some(Arc::new(Subject { id, name, line, layout, objects }))
    }

    fn layout(&mut self, ty: EntryId) -> Arc<Layout> {
        let make = || {
            let mut scalars = self.info.types.scalars(ty, MAX_SCALARS, None);
            scalars.retain(|scalar| {
                scalar.bits().end <= MAX_BYTES * 8
                    && !PRIVATE_MEMBERS.iter().any(|name| scalar.path.contains(name))
            });
            Arc::new(Layout { span: Scalar::span(&scalars).max(1), scalars })
        };
        Arc::clone(self.layouts.entry(ty).or_insert_with(make))
    }

    /// Reads a variable, and follows pointers `depth` times.
    fn value(
        &mut self,
        program: &mut dyn Stopped,
        (frame, pc): (usize, u64),
        (subject, location): &(Arc<Subject>, Option<Expression>),
        depth: u32,
    ) -> Value {
        let mut shown = Shown::default();
        let mut evaluator = Evaluator::new(&self.info, self.target, program, frame, pc);
        let read = location.as_ref().ok_or(Failure::Unavailable);
        let read = read.and_then(|it| evaluator.read(it, subject.layout.span, &mut shown));
        let mut hasher = FxHasher::default();
        let layout = Arc::clone(&subject.layout);
        let reading = read.map(|()| self.follow(program, layout, shown, depth, &mut hasher));
        let hash = hasher.finish();
        let is_fresh = reading.is_ok() && self.last_shown.insert(subject.id, hash) != Some(hash);
        Value { subject: Arc::clone(subject), location: location.clone(), reading, is_fresh }
    }

    fn follow(
        &mut self,
        program: &mut dyn Stopped,
        layout: Arc<Layout>,
        shown: Shown,
        depth: u32,
        hasher: &mut FxHasher,
    ) -> Reading {
        shown.bytes.hash(hasher);
        let mut pointees = Vec::new();
        for (index, scalar) in layout.scalars.iter().enumerate().take_while(|_| depth > 0) {
            let Some(ty) = scalar.pointee.filter(|_| pointees.len() < MAX_POINTEES) else {
                continue;
            };
            let address = bits::extract(&shown.bytes, scalar.offset, scalar.width) as u64;
            let layout = self.layout(ty);
            if address == 0 || layout.scalars.is_empty() || !scalar.is_part_of(&shown) {
                continue;
            }
            let mut pointee = Shown { bytes: vec![0; layout.span], ..Shown::default() };
            if program.memory(address, &mut pointee.bytes).is_ok() {
                pointees.push((index, self.follow(program, layout, pointee, depth - 1, hasher)));
            }
        }
        Reading { layout, shown, pointees }
    }
}
