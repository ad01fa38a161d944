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

use std::fmt::Display;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::instrument::is_helper;
use super::records::Records;
use super::{Site, Twin, Write, operand_bytes};
use crate::image::Target;
use crate::ir::text::{Operand, type_bits, words};
use crate::ir::{Flow, Function, Instruction, Module};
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
    /// The values that stand for `undef`, by type.
    junk: Vec<(String, String)>,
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
        let flow = Flow::new(function);
        let (records, variables) = Records::new(twin, module, function);
        let number = twin.functions.len();
        twin.functions.push(super::Function { symbol: symbols[name], variables });

        let code = Code { twin, text: String::new(), temporaries: 0 };
        let mut rewriter = Rewriter { code, symbols, records, junk: Vec::new() };
        rewriter.arguments(function);
        rewriter.blocks(function, &flow).with_context(|| format!("in {name}"))?;

        *out += &format!("{} {{\n", function.signature.text);
        if !function.blocks[0].label.is_empty() {
            *out += &format!("{}:\n", function.blocks[0].label);
        }
        *out += &format!("  %twin.frame = call i32 @__twin_enter(i32 {number})\n");
        for (ty, name) in &rewriter.junk {
            *out += &format!("  {name} = load {ty}, ptr @__twin_junk\n");
        }
        out.extend([&rewriter.code.text, "}\n"]);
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

    fn blocks(&mut self, function: &'a Function<'a>, flow: &Flow) -> Result<()> {
        let terminators = function.blocks.iter().filter_map(|block| block.lines.last());
        let invokes =
            terminators.map(|line| Instruction::parse(line)).filter(|i| i.opcode == "invoke");
        let resumed: FxHashSet<&str> =
            invokes.filter_map(|invoke| invoke.labels().next()).collect();

        for (number, block) in function.blocks.iter().enumerate() {
            if number > 0 {
                self.code.text += &format!("{}:\n", block.label);
            }
            let mut started = false;
            for (index, line) in block.lines.iter().enumerate() {
                let instruction = (!line.starts_with('#')).then(|| Instruction::parse(line));
                let must_lead = instruction.as_ref().is_some_and(|i| {
                    matches!(
                        i.opcode,
                        "phi" | "landingpad" | "catchpad" | "cleanuppad" | "catchswitch"
                    )
                });
                if !must_lead && !std::mem::replace(&mut started, true) {
                    if resumed.contains(block.label) {
                        self.code.line("call void @__twin_resume(i32 %twin.frame, i32 -1)");
                    }
                    if flow.is_loop_header(number) {
                        self.code.note(Site::Loop, &[]);
                    }
                }
                match instruction {
                    Some(instruction) => {
                        self.instruction(&instruction)
                            .with_context(|| format!("can't read `{line}`"))?;
                    }
                    None => self.records.log((number, index), flow, &mut self.code),
                }
            }
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        match instruction.opcode {
            "alloca" => self.alloca(instruction)?,
            "call" | "invoke" | "callbr" => self.call(instruction)?,
            "store" => {
                self.copy(instruction);
                let mut value = words(instruction.items.first()?).into_iter();
                let ty = value.find(|word| !matches!(*word, "atomic" | "volatile"))?;
                let ordered = instruction.items[0].starts_with("atomic");
                let address = instruction.items.get(1)?;
                if ordered {
                    self.code.log("rescan", Site::Write(Write::Plain), "");
                } else {
                    self.stored(instruction, address, &size_of(ty));
                }
            }
            "atomicrmw" | "cmpxchg" | "va_arg" | "landingpad" => {
                self.copy(instruction);
                self.code.log("rescan", Site::Write(Write::Plain), "");
            }
            "ret" => {
                self.code.line("call void @__twin_leave(i32 %twin.frame)");
                self.copy(instruction);
            }
            _ => self.copy(instruction),
        }
        Some(())
    }

    fn alloca(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (name, ty) = (instruction.result?, instruction.items.first()?);
        let size = match instruction.items.get(1).filter(|item| item.starts_with('i')) {
            Some(count) => self.code.compute(format_args!("getelementptr {ty}, ptr null, {count}")),
            None => size_of(ty),
        };
        let align = instruction.items.iter().find_map(|item| item.strip_prefix("align "))?;
        self.code.line(format_args!(
            "{name} = call ptr @__twin_alloca(i32 %twin.frame, ptr {size}, i32 {align})"
        ));
        self.records.homes_at(name, &mut self.code);
        Some(())
    }

    fn call(&mut self, instruction: &Instruction<'a>) -> Option<()> {
        let (callee, arguments) = instruction.call().unwrap_or_default();
        let returns_here = instruction.opcode == "call";
        if let Some(intrinsic) = callee.strip_prefix("@llvm.") {
            return self.intrinsic(instruction, intrinsic, &arguments);
        }
        if words(instruction.items.first()?).contains(&"asm")
            || (callee.starts_with('@') && is_helper(callee))
        {
            self.copy(instruction);
            if returns_here {
                self.code.log("rescan", Site::Write(Write::Plain), "");
            }
            return Some(());
        }
        let write = if SAVES_REGISTERS.contains(&callee) { Write::Opaque } else { Write::Plain };
        let site = Site::Call { callee: self.symbols.get(callee).copied(), write };
        let site = self.code.log("call", site, "");
        self.copy(instruction);
        if returns_here {
            self.code.line(format_args!("call void @__twin_resume(i32 %twin.frame, i32 {site})"));
        }
        Some(())
    }

    fn intrinsic(
        &mut self,
        instruction: &Instruction<'a>,
        name: &str,
        arguments: &[&str],
    ) -> Option<()> {
        let argument = |index: usize| Operand::parse(arguments.get(index)?);
        match name.split('.').next()? {
            "lifetime" => {
                let object = argument(arguments.len().checked_sub(1)?)?;
                self.code.log("forget", Site::Write(Write::Plain), &format!(", {object}"));
            }
            "stacksave" => {
                self.code.line(format_args!("{} = call ptr @__twin_save()", instruction.result?))
            }
            "stackrestore" => {
                self.code.line(format_args!("call void @__twin_restore({})", argument(0)?))
            }
            "memcpy" | "memmove" | "memset" => {
                self.copy(instruction);
                let size = self.code.compute(format_args!("inttoptr {} to ptr", argument(2)?));
                self.stored(instruction, &argument(0)?.to_string(), &size);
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
        Some(())
    }

    fn stored(&mut self, instruction: &Instruction<'a>, address: &str, size: &str) {
        let write = instruction.assignment.map_or(Write::Plain, |id| self.records.linked_write(id));
        self.code.log("store", Site::Write(write), &format!(", {address}, ptr {size}"));
    }

    /// Writes an instruction as it is, but with bytes that differ between the runs for `undef`.
    fn copy(&mut self, instruction: &Instruction<'a>) {
        let mut text = instruction.items.join(", ");
        if text.contains("undef") || text.contains("poison") {
            text = self.define_undefined(instruction, text);
        }
        let result = instruction.result.map(|name| format!("{name} = ")).unwrap_or_default();
        self.code.line(format_args!("{result}{} {text}", instruction.opcode));
    }

    fn define_undefined(&mut self, instruction: &Instruction<'a>, mut text: String) -> String {
        let pointer_bits = self.code.twin.target.pointer_bits();
        let is_scalar = |ty: &&str| {
            !ty.starts_with('<') && type_bits(ty, pointer_bits).is_some_and(|w| w <= 512)
        };
        if instruction.opcode == "phi" {
            if let Some(ty) = words(instruction.items[0]).into_iter().find(is_scalar) {
                let junk = format!("[ {},", self.junk(ty));
                text = text.replace("[ undef,", &junk).replace("[ poison,", &junk);
            }
            return text;
        }
        let call = instruction.call().filter(|_| matches!(instruction.opcode, "call" | "invoke"));
        let operands = call.map_or_else(|| instruction.items.clone(), |(_, arguments)| arguments);
        for operand in operands {
            if let [before @ .., "undef" | "poison"] = &words(operand)[..]
                && let Some(ty) = before.iter().copied().find(is_scalar)
            {
                text = replace_operand(
                    &text,
                    operand,
                    &format!("{} {}", before.join(" "), self.junk(ty)),
                );
            }
        }
        text
    }

    fn junk(&mut self, ty: &str) -> String {
        let name = format!("%twin.junk.{ty}");
        if !self.junk.iter().any(|(known, _)| known == ty) {
            self.junk.push((ty.to_owned(), name.clone()));
        }
        name
    }
}

/// Leaves alone the same text inside a constant aggregate, where no instruction's result may stand.
fn replace_operand(text: &str, operand: &str, replacement: &str) -> String {
    let outside_constants = |&(start, _): &(usize, &str)| {
        let count = |brackets: [char; 3]| text[..start].matches(brackets).count();
        count(['<', '[', '{']) == count(['>', ']', '}'])
    };
    match text.match_indices(operand).find(outside_constants) {
        Some((start, _)) => [&text[..start], replacement, &text[start + operand.len()..]].concat(),
        None => text.to_owned(),
    }
}

fn size_of(ty: &str) -> String {
    format!("getelementptr ({ty}, ptr null, i32 1)")
}
