//! Rewrites a function so that it can pause at each moment, with its variables in reach.
//!
//! ```text
//!                                  %twin.frame = call ptr @__twin_enter(i32 1)
//! %x = alloca i32                  %x = call ptr @__twin_alloca(…)
//!   #dbg_declare(ptr %x, …)        store ptr %x, ptr (the frame's first home)
//! store i32 1, ptr %x, !dbg !7     call void @__twin_at(…)
//!                                  store i32 1, ptr %x
//! ```

use std::fmt::Display;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::metadata::{Metadata, Position};
use super::model::{Piece, Place, Site, Timing};
use crate::ir::text::{Operand, size_of, unquote, words};
use crate::ir::{Expression, Function, Instruction, Junk, Op, Record, RecordKind};

/// Where a frame's homes start, and what each takes.
pub(super) const HOMES: u64 = 24;
pub(super) const HOME_BYTES: u64 = 8;

/// What a function needs to know of its module's symbols, each with its `@`.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    /// The number of each object that is a variable of the source.
    pub(super) variables: FxHashMap<&'a str, usize>,
    /// The functions without a body whose calls no compiler adds.
    pub(super) external: FxHashSet<&'a str>,
    /// The groups of attributes, such as `#3`, whose functions may hold nothing but assembly.
    pub(super) naked: FxHashSet<&'a str>,
}

pub(super) struct Rewriter<'a, 'module> {
    metadata: &'a mut Metadata<'module>,
    symbols: &'a Symbols<'module>,
    text: String,
    junk: Junk,
    /// For each home, the addresses that records give it, unless it is fixed.
    homes: Vec<Vec<&'module str>>,
    /// The home that each record sets, by its text.
    records: FxHashMap<&'module str, (usize, &'module str)>,
    /// The homes that have the same address throughout, by that address.
    fixed: FxHashMap<&'module str, Vec<usize>>,
    /// That of the block's last moment.
    position: Option<Position>,
    /// Whether anything was stored or called since then.
    has_acted: bool,
}

impl<'a, 'module> Rewriter<'a, 'module> {
    pub(super) fn rewrite(
        metadata: &'a mut Metadata<'module>,
        symbols: &'a Symbols<'module>,
        function: &'module Function<'module>,
    ) -> Result<String> {
        let (text, junk, homes, records, fixed, position, has_acted) = Default::default();
        let mut rewriter =
            Rewriter { metadata, symbols, text, junk, homes, records, fixed, position, has_acted };
        if words(&function.signature.text).iter().any(|word| symbols.naked.contains(word)) {
            let lines = function.blocks[0].lines.iter().filter(|line| !line.starts_with('#'));
            lines.for_each(|line| rewriter.copy(&Instruction::parse(line)));
            return Ok(format!("{} {{\n{}}}\n", function.signature.text, rewriter.text));
        }
        rewriter.find_homes(function);
        for parameter in function.signature.parameters.iter().filter_map(|it| Operand::parse(it)) {
            rewriter.set_fixed_homes(parameter.value);
        }
        rewriter.blocks(function)?;

        // A compiler may inline such a function, and then it has stops.
        let mut text = function.signature.text.replacen(" available_externally ", " internal ", 1);
        if text != function.signature.text {
            text = text.replacen(" internal hidden ", " internal ", 1);
        }
        text += " {\n";
        if !function.blocks[0].label.is_empty() {
            text += &format!("{}:\n", function.blocks[0].label);
        }
        text += &format!("  %twin.frame = call ptr @__twin_enter(i32 {})\n", rewriter.homes.len());
        text.extend([&rewriter.junk.definitions, &rewriter.text, "}\n"]);
        Ok(text)
    }

    fn line(&mut self, line: impl Display) {
        self.text += &format!("  {line}\n");
    }

    /// Gives each piece of each variable a home.
    fn find_homes(&mut self, function: &'module Function<'module>) {
        for line in function.blocks.iter().flat_map(|block| &block.lines) {
            let Some(record) = Record::parse(line) else { continue };
            let Some(variable) = self.metadata.variable(&record) else { continue };
            let Expression { ops, fragment, is_value } = &record.expression;
            let offsets: Option<Vec<_>> =
                ops.split(|op| *op == Op::Deref).map(Expression::offset).collect();
            let bits = fragment.clone().unwrap_or(0..u64::MAX - 7);
            let (RecordKind::Declare, [address], Some(offsets), false, 0) = (
                &record.kind,
                &record.operands[..],
                offsets,
                is_value,
                (bits.start | bits.end) % 8,
            ) else {
                variable.is_followed = false;
                continue;
            };
            let bytes = (bits.start / 8) as usize..(bits.end / 8) as usize;
            let same = variable.pieces.iter().find(|it| it.bytes == bytes && it.offsets == offsets);
            let home = same.map_or(self.homes.len(), |piece| piece.home);
            if home == self.homes.len() {
                variable.pieces.push(Piece { bytes, home, offsets });
                self.homes.push(Vec::new());
            }
            variable.is_followed &= !address.is_undefined();
            self.homes[home].push(address.value);
            self.records.insert(line, (home, address.value));
        }
        let lines = function.blocks.iter().flat_map(|block| &block.lines);
        let allocas = lines.filter_map(|line| Some(line.split_once(" = alloca ")?.0));
        let parameters = function.signature.parameters.iter().filter_map(|it| Operand::parse(it));
        let objects: FxHashSet<&str> = allocas.chain(parameters.map(|it| it.value)).collect();
        for (home, addresses) in self.homes.iter_mut().enumerate() {
            if objects.contains(addresses[0]) && addresses.iter().all(|it| *it == addresses[0]) {
                self.fixed.entry(addresses[0]).or_default().push(home);
                addresses.clear();
            }
        }
    }

    /// A jump may pass a declaration by, so a home is set as soon as its memory exists.
    fn set_fixed_homes(&mut self, address: &str) {
        for home in self.fixed.remove(address).unwrap_or_default() {
            self.set_home(home, address);
        }
    }

    fn set_home(&mut self, home: usize, address: &str) {
        let (name, offset) = (self.temporary(), HOMES + HOME_BYTES * home as u64);
        self.line(format_args!("{name} = getelementptr i8, ptr %twin.frame, i32 {offset}"));
        self.line(format_args!("store ptr {address}, ptr {name}"));
    }

    fn temporary(&self) -> String {
        format!("%twin.{}", self.text.len())
    }

    fn blocks(&mut self, function: &'module Function<'module>) -> Result<()> {
        for (number, block) in function.blocks.iter().enumerate() {
            if number > 0 {
                self.text += &format!("{}:\n", block.label);
            }
            self.position = None;
            let mut has_left = false;
            for line in &block.lines {
                if line.starts_with('#') {
                    if !has_left {
                        self.record(line);
                    }
                    continue;
                }
                let instruction = Instruction::parse(line);
                let leads = ["phi", "landingpad", "catchpad", "cleanuppad", "catchswitch"];
                if has_left || leads.contains(&instruction.opcode) {
                    self.copy(&instruction);
                    continue;
                }
                self.moments(&instruction);
                self.instruction(&instruction).with_context(|| format!("can't read `{line}`"))?;
                has_left = instruction.is_musttail;
            }
        }
        Ok(())
    }

    fn record(&mut self, line: &'module str) {
        let Some(&(home, address)) = self.records.get(line) else { return };
        if !self.homes[home].is_empty() {
            self.set_home(home, address);
        } else if Record::parse(line).is_some_and(|record| self.metadata.resets(&record)) {
            self.lifetime(address, "start");
        }
    }

    /// Fills a stack object with junk, as its life is at its `start` or its `end`.
    fn lifetime(&mut self, object: &str, when: &str) {
        let is_live = u8::from(when == "start");
        self.line(format_args!(
            "call void @__twin_lifetime(ptr %twin.frame, ptr {object}, i32 {is_live})"
        ));
    }

    /// Marks the moments just before an instruction.
    fn moments(&mut self, instruction: &Instruction<'module>) {
        let is_call = matches!(instruction.opcode, "call" | "invoke" | "callbr");
        let callee = instruction.call().filter(|_| is_call).map_or("", |(callee, _)| callee);
        let is_hint = ["@llvm.lifetime", "@llvm.fake", "@llvm.assume", "@llvm.experimental"]
            .iter()
            .any(|prefix| callee.starts_with(prefix));
        let acts = is_call && !is_hint
            || matches!(instruction.opcode, "store" | "atomicrmw" | "cmpxchg" | "va_arg");
        let is_jump = instruction.opcode == "br" && instruction.items.len() == 1;
        let decides =
            !is_jump && matches!(instruction.opcode, "br" | "switch" | "indirectbr" | "ret");

        if let Some(position) = instruction.location.and_then(|it| self.metadata.position(it)) {
            let scopes = &self.metadata.source.scopes;
            let line = |it: Position| (it.place, scopes[it.scope].caller);
            if self.position.map(line) != Some(line(position)) {
                self.moment(position, Timing::Start);
            } else if (acts || decides) && (self.has_acted || self.position != Some(position)) {
                self.moment(position, Timing::Middle);
            }
            if self.symbols.external.contains(callee) && !callee.starts_with("@llvm.") {
                let source = &mut *self.metadata.source;
                let callee = Some(unquote(&callee[1..]));
                let place =
                    source.add_place(Place { callee, ..source.places[position.place].clone() });
                self.moment(Position { place, ..position }, Timing::Start);
                self.position = Some(position);
            }
            self.note_globals(instruction, position);
        }
        self.has_acted |= acts;
    }

    fn moment(&mut self, position: Position, timing: Timing) {
        let (Position { scope, place }, sites) = (position, &mut self.metadata.source.sites);
        let (site, key) = (sites.len(), timing.key(place));
        sites.push(Site { scope, place, timing });
        self.line(format_args!("call void @__twin_at(ptr %twin.frame, i32 {site}, i32 {key})"));
        (self.position, self.has_acted) = (Some(position), false);
    }

    fn note_globals(&mut self, instruction: &Instruction<'module>, position: Position) {
        let source = &mut *self.metadata.source;
        let named = &mut source.routines[source.scopes[position.scope].routine].objects;
        let words = instruction.items.iter().flat_map(|item| item.split([' ', ',', '(', ')']));
        for object in words.filter_map(|word| self.symbols.variables.get(word)) {
            if !named.contains(object) {
                named.push(*object);
            }
        }
    }

    fn instruction(&mut self, instruction: &Instruction<'module>) -> Result<()> {
        match (instruction.opcode, instruction.call()) {
            ("alloca", _) => return self.alloca(instruction),
            ("call", Some((callee, arguments))) if callee.starts_with("@llvm.") => {
                return self.intrinsic(instruction, callee, &arguments);
            }
            (opcode, _) if opcode == "ret" || instruction.is_musttail => {
                self.line("call void @__twin_leave(ptr %twin.frame)")
            }
            _ => {}
        }
        self.copy(instruction);
        Ok(())
    }

    fn alloca(&mut self, instruction: &Instruction<'module>) -> Result<()> {
        let name = instruction.result.context("it has no result")?;
        let ty = instruction.items.first().context("it has no type")?;
        let mut size = size_of(ty);
        if let Some(count) = instruction.items.get(1).filter(|item| item.starts_with('i')) {
            size = self.temporary();
            self.line(format_args!("{size} = getelementptr {ty}, ptr null, {count}"));
        }
        let align = instruction.items.iter().find_map(|item| item.strip_prefix("align "));
        let align = align.context("it has no alignment")?;
        self.line(format_args!(
            "{name} = call ptr @__twin_alloca(ptr %twin.frame, ptr {size}, i32 {align})"
        ));
        self.set_fixed_homes(name);
        Ok(())
    }

    fn intrinsic(
        &mut self,
        instruction: &Instruction<'module>,
        name: &str,
        arguments: &[&str],
    ) -> Result<()> {
        let last = || {
            let last = arguments.last().and_then(|argument| words(argument).pop());
            last.context("it has no argument")
        };
        match name.split('.').collect::<Vec<_>>()[1..] {
            ["lifetime", when, ..] => self.lifetime(last()?, when),
            ["stacksave", ..] => {
                let result = instruction.result.context("it has no result")?;
                self.line(format_args!("{result} = call ptr @__twin_save()"));
            }
            ["stackrestore", ..] => {
                self.line(format_args!("call void @__twin_restore(ptr {})", last()?))
            }
            // These only inform the optimiser, and the last names metadata that the twin lacks.
            ["assume" | "fake", ..] | ["experimental", "noalias", ..] => {}
            _ => self.copy(instruction),
        }
        Ok(())
    }

    fn copy(&mut self, instruction: &Instruction<'module>) {
        let copy = self.junk.copy(instruction);
        self.line(copy);
    }
}
