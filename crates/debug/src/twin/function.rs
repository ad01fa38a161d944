//! Rewrites a function's instructions so that they log what they do.
//!
//! ```text
//! %p = alloca i32              %p = call ptr @__twin_alloca(…)
//! store i32 %v, ptr %p         store i32 %v, ptr %p
//!                              call void @__twin_store(…, ptr %p, …)
//! call void @f(ptr %p)         call void @__twin_call(…)
//!                              call void @f(ptr %p)
//!                              call void @__twin_resume(…)
//! ```

use std::borrow::Cow;
use std::fmt::Display;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::records::Records;
use super::{Site, Twin, Write, operand_bytes};
use crate::image::Target;
use crate::ir::text::{Operand, items, size_of, type_bits, words};
use crate::ir::{Cfg, Function, Instruction, Junk, Module};
use crate::machine::Place;

const SAVES_REGISTERS: [&str; 5] =
    ["@setjmp", "@_setjmp", "@sigsetjmp", "@__sigsetjmp", "@getcontext"];

/// The twin's code for one function, as it is being written.
pub(super) struct Code<'a> {
    pub(super) twin: &'a mut Twin,
    text: String,
    temporaries: usize,
}

impl Code<'_> {
    fn line(&mut self, line: impl Display) {
        self.text += &format!("  {line}\n");
    }

    /// Writes an instruction that has a result, and returns the result's name.
    pub(super) fn compute(&mut self, instruction: impl Display) -> String {
        self.temporaries += 1;
        let name = format!("%twin.{}", self.temporaries);
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    /// Calls the run time for a new site, and returns the site's number.
    pub(super) fn log(&mut self, function: &str, site: Site, more_arguments: &str) -> usize {
        let number = self.twin.sites.len();
        self.twin.sites.push(site);
        self.line(format_args!(
            "call void @__twin_{function}(i32 %twin.frame, i32 {number}{more_arguments})"
        ));
        number
    }

    /// Logs operands, each with its width.
    pub(super) fn note(&mut self, site: Site, operands: &[(Operand<'_>, u32)]) {
        let mut offset = 0;
        for (operand, width) in operands {
            let slot = format!("getelementptr (i8, ptr @__twin_operands, i32 {offset})");
            self.line(format_args!("store {operand}, ptr {slot}, align 8"));
            offset += operand_bytes(*width);
        }
        self.log("note", site, &format!(", i32 {offset}"));
    }
}

pub(super) struct Rewriter<'a> {
    code: Code<'a>,
    symbols: &'a FxHashMap<&'a str, usize>,
    records: Records<'a>,
    junk: Junk,
    /// The number of each block that ends in a `catchswitch`, by its label.
    switches: FxHashMap<&'a str, usize>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn rewrite(
        twin: &'a mut Twin,
        module: &'a Module<'a>,
        symbols: &'a FxHashMap<&'a str, usize>,
        function: &'a Function<'a>,
        out: &mut String,
    ) -> Result<()> {
        let name = function.signature.name;
        let cfg = Cfg::new(function);
        let (records, variables) = Records::new(twin, module, function);
        let number = twin.functions.len();
        twin.functions.push(super::Function { symbol: symbols[name], variables });

        let code = Code { twin, text: String::new(), temporaries: 0 };
        let mut rewriter = Rewriter {
            code,
            symbols,
            records,
            junk: Junk::default(),
            switches: FxHashMap::default(),
        };
        rewriter.arguments(function);
        rewriter.blocks(function, &cfg).with_context(|| format!("in {name}"))?;

        *out += &format!("{} {{\n", function.signature.text);
        if !function.blocks[0].label.is_empty() {
            *out += &format!("{}:\n", function.blocks[0].label);
        }
        *out += &format!("  %twin.frame = call i32 @__twin_enter(i32 {number})\n");
        out.extend([&rewriter.junk.definitions, &rewriter.code.text, "}\n"]);
        Ok(())
    }

    /// Logs the integer and pointer arguments whose place the calling convention makes plain.
    fn arguments(&mut self, function: &'a Function<'a>) {
        let target = self.code.twin.target;
        let width = |ty: &str| {
            type_bits(ty, target.pointer_bits()).filter(|w| *w <= 64 && !ty.starts_with('<'))
        };
        let signature = &function.signature;
        // On wasm a wide result may take a hidden first argument.
        let mut plain = signature.result == "void" || width(signature.result).is_some();
        let (mut operands, mut places, mut registers) = (Vec::new(), Vec::new(), 0..8);
        for (index, &parameter) in (0..).zip(&signature.parameters) {
            let Some(operand) = Operand::parse(parameter) else { continue };
            self.records.homes_at(operand.value, &mut self.code);
            plain &= width(operand.ty).is_some()
                && !(target == Target::Aarch64 && parameter.contains("byval("));
            let place = match target {
                _ if !plain || !operand.ty.starts_with(['i', 'p']) => None,
                Target::Wasm32 => (index < 64).then_some(Place::Local(index)),
                Target::Aarch64 if parameter.contains("sret(") => Some(Place::Register(8)),
                Target::Aarch64 => registers.next().map(Place::Register),
            };
            if let Some((place, width)) = place.zip(width(operand.ty)) {
                operands.push((operand, width));
                places.push((place, width));
            }
        }
        self.code.note(Site::Arguments(places), &operands);
    }

    fn blocks(&mut self, function: &'a Function<'a>, cfg: &Cfg) -> Result<()> {
        let mut resumed = FxHashSet::default();
        for (number, block) in function.blocks.iter().enumerate() {
            let Some(last) = block.lines.last().map(|line| Instruction::parse(line)) else {
                continue;
            };
            match last.opcode {
                "invoke" => resumed.extend(last.labels().next()),
                "catchswitch" => _ = self.switches.insert(block.label, number),
                _ => {}
            }
        }
        for (number, block) in function.blocks.iter().enumerate() {
            if number > 0 {
                self.code.text += &format!("{}:\n", block.label);
            }
            let parse =
                |line: &'a Cow<'_, str>| (!line.starts_with('#')).then(|| Instruction::parse(line));
            let instructions: Vec<_> = block.lines.iter().map(parse).collect();
            let mut is_pad = false;
            for instruction in instructions.iter().flatten() {
                is_pad |= self.leader(instruction, number);
            }
            if is_pad {
                self.code.twin.has_pads = true;
                self.code.log("land", Site::Write(Write::Plain), "");
            } else if resumed.contains(block.label) {
                self.code.line("call void @__twin_resume(i32 %twin.frame, i32 -1)");
            }
            if cfg.is_loop_header(number) {
                self.code.note(Site::Loop, &[]);
            }
            let mut has_left = false;
            for (index, (instruction, line)) in instructions.iter().zip(&block.lines).enumerate() {
                match instruction {
                    Some(instruction) if has_left => self.copy(instruction),
                    Some(instruction) => {
                        self.instruction(instruction, number)
                            .with_context(|| format!("can't read `{line}`"))?;
                        has_left = instruction.is_musttail;
                    }
                    None if has_left => {}
                    None => self.records.log((number, index), cfg, &mut self.code),
                }
            }
        }
        Ok(())
    }

    /// Writes an instruction that nothing may come before, and returns whether it makes a pad.
    ///
    /// A `catchswitch` moves to a block of its own, and a cleanup that leads there takes its place.
    /// That makes room for logging, and leaves it no phis, whose values llc may lose.
    fn leader(&mut self, instruction: &Instruction<'a>, block: usize) -> bool {
        match instruction.opcode {
            "phi" => {
                let operands = self.junk.operands(instruction);
                let edges = items(&operands).into_iter().map(|edge| {
                    let source = edge.strip_suffix(" ]").and_then(|edge| edge.rsplit_once(", %"));
                    match source.and_then(|(value, label)| Some((value, self.switches.get(label)?)))
                    {
                        Some((value, number)) => format!("{value}, %twin.switch.{number} ]"),
                        None => edge.to_owned(),
                    }
                });
                let (result, edges) =
                    (instruction.result.unwrap_or_default(), edges.collect::<Vec<_>>());
                self.code.line(format_args!("{result} = phi {}", edges.join(", ")));
                return false;
            }
            "catchswitch" => {
                let within =
                    words(instruction.items[0]).into_iter().take(2).collect::<Vec<_>>().join(" ");
                self.code.line(format_args!("%twin.pad.{block} = cleanuppad {within} []"));
            }
            "landingpad" | "catchpad" | "cleanuppad" => self.copy(instruction),
            _ => return false,
        }
        true
    }

    fn instruction(&mut self, instruction: &Instruction<'a>, block: usize) -> Result<()> {
        match instruction.opcode {
            "phi" | "landingpad" | "catchpad" | "cleanuppad" => {}
            "catchswitch" => {
                let label = format!("twin.switch.{block}");
                self.code
                    .line(format_args!("cleanupret from %twin.pad.{block} unwind label %{label}"));
                self.code.text += &format!("{label}:\n");
                self.copy(instruction);
            }
            "alloca" => self.alloca(instruction)?,
            "call" | "invoke" | "callbr" => self.call(instruction)?,
            "store" => {
                self.copy(instruction);
                let mut value =
                    words(instruction.items.first().context("it has no value")?).into_iter();
                let ty = value.find(|word| !matches!(*word, "atomic" | "volatile"));
                let ty = ty.context("its value has no type")?;
                let ordered = instruction.items[0].starts_with("atomic");
                let address = instruction.items.get(1).context("it has no address")?;
                if ordered {
                    self.code.log("rescan", Site::Write(Write::Plain), "");
                } else {
                    self.stored(instruction, address, &size_of(ty));
                }
            }
            "atomicrmw" | "cmpxchg" | "va_arg" => {
                self.copy(instruction);
                self.code.log("rescan", Site::Write(Write::Plain), "");
            }
            "ret" => {
                self.code.line("call void @__twin_leave(i32 %twin.frame)");
                self.copy(instruction);
            }
            "resume" => self.unwind(instruction),
            "cleanupret" if instruction.labels().next().is_none() => self.unwind(instruction),
            _ => self.copy(instruction),
        }
        Ok(())
    }

    fn unwind(&mut self, instruction: &Instruction<'a>) {
        self.code.line("call void @__twin_unwind(i32 %twin.frame)");
        self.copy(instruction);
    }

    fn alloca(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let name = instruction.result.context("it has no result")?;
        let ty = instruction.items.first().context("it has no type")?;
        let size = match instruction.items.get(1).filter(|item| item.starts_with('i')) {
            Some(count) => self.code.compute(format_args!("getelementptr {ty}, ptr null, {count}")),
            None => size_of(ty),
        };
        let align = instruction.items.iter().find_map(|item| item.strip_prefix("align "));
        let align = align.context("it has no alignment")?;
        self.code.line(format_args!(
            "{name} = call ptr @__twin_alloca(i32 %twin.frame, ptr {size}, i32 {align})"
        ));
        self.records.homes_at(name, &mut self.code);
        Ok(())
    }

    fn call(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let (callee, arguments) = instruction.call().unwrap_or_default();
        let returns_here = instruction.opcode == "call" && !instruction.is_musttail;
        if let Some(intrinsic) = callee.strip_prefix("@llvm.") {
            return self.intrinsic(instruction, intrinsic, &arguments);
        }
        let symbol = self.symbols.get(callee).copied();
        if words(instruction.items.first().context("it has no callee")?).contains(&"asm")
            || symbol.is_some_and(|symbol| !self.code.twin.symbols[symbol].is_milestone)
        {
            self.copy(instruction);
            if returns_here {
                self.code.log("rescan", Site::Write(Write::Plain), "");
            }
            return Ok(());
        }
        let write = if SAVES_REGISTERS.contains(&callee) { Write::Opaque } else { Write::Plain };
        let site = self.code.log("call", Site::Call { callee: symbol, write }, "");
        if instruction.is_musttail {
            self.code.line("call void @__twin_leave(i32 %twin.frame)");
        }
        self.copy(instruction);
        if returns_here {
            self.code.line(format_args!("call void @__twin_resume(i32 %twin.frame, i32 {site})"));
        }
        Ok(())
    }

    fn intrinsic(
        &mut self,
        instruction: &Instruction<'a>,
        name: &str,
        arguments: &[&str],
    ) -> Result<()> {
        let argument = |index: usize| {
            let argument = arguments.get(index).and_then(|argument| Operand::parse(argument));
            argument.with_context(|| format!("it has no argument {index}"))
        };
        match name.split('.').next().unwrap_or_default() {
            "lifetime" => {
                let object = argument(arguments.len().saturating_sub(1))?;
                self.code.log("forget", Site::Write(Write::Plain), &format!(", {object}"));
            }
            "stacksave" => {
                let result = instruction.result.context("it has no result")?;
                self.code.line(format_args!("{result} = call ptr @__twin_save()"))
            }
            "stackrestore" => {
                self.code.line(format_args!("call void @__twin_restore({})", argument(0)?))
            }
            "memcpy" | "memmove" | "memset" => {
                self.copy(instruction);
                let size = self.code.compute(format_args!("inttoptr {} to ptr", argument(2)?));
                self.stored(instruction, &argument(0)?.to_string(), &size);
            }
            "wasm" if name.ends_with("throw") && instruction.opcode == "call" => {
                self.unwind(instruction)
            }
            // These only inform the optimiser, and the first names metadata that the twin lacks.
            "assume" | "fake" => {}
            _ if name.starts_with("experimental.noalias") => {}
            _ => {
                self.copy(instruction);
                if instruction.opcode == "call" && arguments.iter().any(|a| a.starts_with("ptr")) {
                    // The layout of a `va_list`'s save areas is the back end's business.
                    let write = if name.starts_with("va_") { Write::Opaque } else { Write::Plain };
                    self.code.log("rescan", Site::Write(write), "");
                }
            }
        }
        Ok(())
    }

    fn stored(&mut self, instruction: &Instruction<'a>, address: &str, size: &str) {
        let write = instruction.assignment.map_or(Write::Plain, |id| self.records.linked_write(id));
        self.code.log("store", Site::Write(write), &format!(", {address}, ptr {size}"));
    }

    /// Writes an instruction as it is, but with bytes that differ between the runs for `undef`.
    fn copy(&mut self, instruction: &Instruction<'a>) {
        self.code.line(self.junk.copy(instruction));
    }
}
