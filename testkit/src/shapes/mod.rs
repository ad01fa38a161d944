//! The shapes of function that make back ends quadratic, as IR of any size.
//!
//! [`SourceShape`] has those for the optimiser.

mod joins;
mod sources;
mod text;

use clap::ValueEnum;

pub use self::sources::SourceShape;
use self::text::{FUNCTION, INT, Text};
use crate::Target;

/// The most code for one instruction of a shape, with its share of the copies and spills.
const BYTES_PER_INSTRUCTION: usize = 32;

/// A family of functions, each of which can be made in any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Shape {
    /// One block of 200,000 instructions.
    LongBlock,
    /// 50,000 blocks, in diamonds and early exits.
    ManyBlocks,
    /// 20,000 variables that live across 5,000 blocks.
    LiveVariables,
    /// 100,000 records on one value.
    ManyRecords,
    /// A structure in 20,000 fragments.
    ManyFragments,
    /// A switch of 20,000 cases, which fall through.
    Switch,
    /// Inlined calls 2,000 deep.
    DeepInlining,
    /// Loops 2,000 deep.
    DeepLoops,
    /// Structures 2,000 deep.
    DeepTypes,
    /// 5,000 blocks that each lead to eight others at random.
    Irreducible,
    /// A loop round a switch of 1,200 cases, with 600 variables.
    Interpreter,
    /// One of 1,000 cases, after `live-variables` has spent the budget for exact lifetimes.
    LateInterpreter,
    /// The same as `interpreter`, with a computed `goto`.
    ComputedGoto,
    /// The same as `interpreter`, after a call of `setjmp`.
    Setjmp,
    /// 1,000 states that lead to each other at random, with 500 variables.
    StateMachine,
    /// 5,000 checks that jump to one exit, which uses none of 200 variables.
    Checks,
    /// 1,000 checks that jump to one clean-up, which uses a variable for each.
    CleanUp,
    /// 5,000 checks that each jump to their own rung of a clean-up, with 100 variables.
    Ladder,
    /// 1,000 calls that unwind to one pad, which uses 500 variables.
    Invokes,
}

impl Shape {
    /// IR for the shape, at this many hundredths of its full size.
    pub fn ir(self, percent: usize, target: Target) -> String {
        self.text(percent, target).finish()
    }

    /// The most bytes of code that are in proportion to that IR's instructions.
    pub fn most_code(self, percent: usize, target: Target) -> usize {
        BYTES_PER_INSTRUCTION * self.text(percent, target).instructions
    }

    fn text(self, percent: usize, target: Target) -> Text {
        let (write, size): (fn(&mut Text, usize), usize) = match self {
            Self::LongBlock => (long_block, 200_000),
            Self::ManyBlocks => (many_blocks, 50_000),
            Self::LiveVariables => (live_variables, 20_000),
            Self::ManyRecords => (many_records, 100_000),
            Self::ManyFragments => (many_fragments, 20_000),
            Self::Switch => (switch, 20_000),
            Self::DeepInlining => (deep_inlining, 2_000),
            Self::DeepLoops => (deep_loops, 2_000),
            Self::DeepTypes => (deep_types, 2_000),
            Self::Irreducible => (irreducible, 5_000),
            Self::Interpreter => (joins::interpreter, 1_200),
            Self::LateInterpreter => (late_interpreter, 8_000),
            Self::ComputedGoto => (joins::computed_goto, 1_200),
            Self::Setjmp => (joins::setjmp, 1_200),
            Self::StateMachine => (joins::state_machine, 1_000),
            Self::Checks => (joins::checks, 5_000),
            Self::CleanUp => (joins::clean_up, 1_000),
            Self::Ladder => (joins::ladder, 5_000),
            Self::Invokes => (joins::invokes, 1_000),
        };
        let mut text = Text::new(target);
        write(&mut text, size * percent / 100);
        text
    }
}

/// Each step reads a recent value and one that may be from long ago.
fn long_block(text: &mut Text, size: usize) {
    let (variables, mut random) = (text.variables(50), fastrand::Rng::with_seed(1));
    text.inst("%s0 = add i32 %x, 1");
    for step in 1..=size / 4 {
        let far = if step % 16 == 0 { random.usize(..step) } else { step.saturating_sub(5) };
        text.next_line();
        text.inst(format!("%l{step} = load i32, ptr %p"));
        text.inst(format!("%m{step} = mul i32 %l{step}, %s{far}"));
        text.inst(format!("%s{step} = add i32 %m{step}, %s{}", step - 1));
        text.assign(variables[step % variables.len()], format!("%s{step}"));
        text.inst(match step % 8 {
            0 => format!("call void @output(i32 %s{step})"),
            _ => format!("store i32 %s{step}, ptr %p"),
        });
    }
    text.inst(format!("ret i32 %s{}", size / 4));
}

fn many_blocks(text: &mut Text, size: usize) {
    let (variables, count) = (text.variables(50), size / 3);
    text.inst("%s0 = add i32 %x, 1");
    for (before, step) in (0..count).zip(1..) {
        text.inst(format!("%c{step} = icmp ult i32 %s{before}, {step}"));
        text.inst(format!("br i1 %c{step}, label %then{step}, label %else{step}"));
        text.block(format!("then{step}"));
        text.inst(format!("%a{step} = call i32 @input()"));
        text.assign(variables[step % variables.len()], format!("%a{step}"));
        text.inst(format!("%z{step} = icmp eq i32 %a{step}, 0"));
        text.inst(format!("br i1 %z{step}, label %exit, label %join{step}"));
        text.block(format!("else{step}"));
        text.inst(format!("%b{step} = xor i32 %s{before}, %x"));
        text.assign(variables[step % variables.len()], format!("%b{step}"));
        text.inst(format!("br label %join{step}"));
        text.block(format!("join{step}"));
        text.inst(format!("%s{step} = phi i32 [%a{step}, %then{step}], [%b{step}, %else{step}]"));
    }
    text.inst(format!("ret i32 %s{count}"));
    text.block("exit");
    let exits: Vec<_> = (1..=count).map(|step| format!("[{step}, %then{step}]")).collect();
    text.inst(format!("%status = phi i32 {}", exits.join(", ")));
    text.inst("ret i32 %status");
}

fn live_variables(text: &mut Text, size: usize) {
    live_across_branches(text, size, size / 8);
    text.inst("ret i32 0");
}

fn late_interpreter(text: &mut Text, size: usize) {
    live_across_branches(text, size, size / 2);
    joins::interpreter(text, size / 8);
}

fn live_across_branches(text: &mut Text, size: usize, branches: usize) {
    for (index, variable) in text.variables(size).into_iter().enumerate() {
        text.inst(format!("%v{index} = call i32 @input()"));
        text.assign(variable, format!("%v{index}"));
    }
    for step in 0..branches {
        text.inst(format!("%less{step} = icmp ult i32 %x, %v{step}"));
        text.inst(format!("br i1 %less{step}, label %then{step}, label %join{step}"));
        text.block(format!("then{step}"));
        text.inst(format!("call void @output(i32 %v{})", 2 * step));
        text.inst(format!("br label %join{step}"));
        text.block(format!("join{step}"));
    }
    (0..size).for_each(|index| text.inst(format!("call void @output(i32 %v{index})")));
}

/// Half of the records are of one variable, and the others each of their own.
fn many_records(text: &mut Text, size: usize) {
    let variables = text.variables(size / 2);
    for (index, &variable) in variables.iter().enumerate() {
        text.assign(variable, "%x");
        let sum = format!("DW_OP_plus_uconst, {index}, DW_OP_stack_value");
        text.record("value", "i32 %x", variables[0], &sum);
        if index % 50 == 0 {
            text.next_line();
            text.inst("call void @output(i32 %x)");
        }
    }
    text.inst("ret i32 %x");
}

fn many_fragments(text: &mut Text, size: usize) {
    let elements = text.node(format!("!DISubrange(count: {size})"));
    let array = text.node(format!(
        "!DICompositeType(tag: DW_TAG_array_type, baseType: {INT}, size: {}, elements: !{{{elements}}})",
        32 * size
    ));
    let variable = text.variable(FUNCTION, array);
    for index in 0..size {
        text.next_line();
        text.inst(format!("%v{index} = call i32 @input()"));
        let fragment = format!("DW_OP_LLVM_fragment, {}, 32", 32 * index);
        text.record("value", format!("i32 %v{index}"), variable, &fragment);
    }
    (0..size).for_each(|index| text.inst(format!("call void @output(i32 %v{index})")));
    text.inst("ret i32 0");
}

fn switch(text: &mut Text, size: usize) {
    let variable = text.variable(FUNCTION, INT);
    let cases =
        (0..size).map(|case| format!("i32 {}, label %case{case} ", case + case / 5000 * 99999));
    text.inst(format!("switch i32 %x, label %case0 [ {}]", cases.collect::<String>()));
    for case in 0..size {
        text.block(format!("case{case}"));
        text.inst(match case.checked_sub(1) {
            Some(before) => {
                format!("%a{case} = phi i32 [{case}, %entry], [%b{before}, %case{before}]")
            }
            None => "%a0 = call i32 @input()".to_owned(),
        });
        text.inst(format!("%b{case} = mul i32 %a{case}, %x"));
        text.assign(variable, format!("%b{case}"));
        text.inst(format!("store i32 %b{case}, ptr %p"));
        text.inst(format!("br label %case{}", case + 1));
    }
    text.block(format!("case{size}"));
    text.inst("ret i32 0");
}

/// Each level has a variable, which it uses again on the way out.
fn deep_inlining(text: &mut Text, size: usize) {
    let mut sites = Vec::new();
    for level in 0..size {
        let callee = text.node(format!(
            r#"distinct !DISubprogram(name: "g{level}", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)"#
        ));
        let site =
            format!("distinct !DILocation(line: 1, scope: {callee}, inlinedAt: {})", text.site);
        text.site = text.node(site);
        sites.push(text.site);
        let variable = text.variable(callee, INT);
        text.inst(format!("%v{level} = call i32 @input()"));
        text.assign(variable, format!("%v{level}"));
    }
    for (level, site) in sites.into_iter().enumerate().rev() {
        text.site = site;
        text.inst(format!("call void @output(i32 %v{level})"));
    }
    text.next_line();
    text.inst("ret i32 0");
}

fn deep_loops(text: &mut Text, size: usize) {
    let mut before = "entry".to_owned();
    for (level, variable) in text.variables(size).into_iter().enumerate() {
        text.inst(format!("br label %head{level}"));
        text.block(format!("head{level}"));
        text.inst(format!("%i{level} = phi i32 [0, %{before}], [%n{level}, %latch{level}]"));
        text.assign(variable, format!("%i{level}"));
        text.inst(format!("store i32 %i{level}, ptr %p"));
        before = format!("head{level}");
    }
    text.inst(format!("br label %latch{}", size - 1));
    for level in (0..size).rev() {
        let outer = level.checked_sub(1).map_or("exit".into(), |outer| format!("latch{outer}"));
        text.block(format!("latch{level}"));
        text.inst(format!("%n{level} = add i32 %i{level}, 1"));
        text.inst(format!("%c{level} = icmp ult i32 %n{level}, %x"));
        text.inst(format!("br i1 %c{level}, label %head{level}, label %{outer}"));
    }
    text.block("exit");
    text.inst("ret i32 0");
}

/// Nested in the IR and in the debug info, with a variable of each type.
fn deep_types(text: &mut Text, size: usize) {
    let (mut inner, mut described) = ("i32".to_owned(), INT);
    for level in 0..size {
        text.globals += &format!("%t{level} = type {{ {inner} }}\n");
        inner = format!("%t{level}");
        let member = text.node(format!(
            r#"!DIDerivedType(tag: DW_TAG_member, name: "m", baseType: {described}, size: 32)"#
        ));
        described = text.node(format!(
            r#"!DICompositeType(tag: DW_TAG_structure_type, name: "t{level}", size: 32, elements: !{{{member}}})"#
        ));
        let variable = text.variable(FUNCTION, described);
        text.inst(format!("%v{level} = alloca {inner}"));
        text.record("declare", format!("ptr %v{level}"), variable, "");
    }
    (0..size).for_each(|level| text.inst(format!("call void @escape(ptr %v{level})")));
    text.inst(format!("%deepest = getelementptr {inner}, ptr %p, i32 0{}", ", i32 0".repeat(size)));
    text.inst(format!("%whole = load {inner}, ptr %deepest"));
    text.inst(format!("store {inner} %whole, ptr %v{}", size - 1));
    text.inst("ret i32 0");
}

fn irreducible(text: &mut Text, size: usize) {
    let (variables, mut random) = (text.variables(8), fastrand::Rng::with_seed(1));
    // The next block is always among the targets, so that all are reached.
    let mut targets_of = |block: usize| -> Vec<usize> {
        let others = std::iter::repeat_with(|| random.usize(..size)).take(7);
        std::iter::once(block + 1).chain(others).collect()
    };
    let targets: Vec<_> = (0..size).map(&mut targets_of).collect();
    let mut inputs = vec![Vec::new(); size + 1];
    inputs[0].push("[%x, %entry]".to_owned());
    for (block, targets) in targets.iter().enumerate() {
        targets
            .iter()
            .for_each(|&target| inputs[target].push(format!("[%b{block}, %block{block}]")));
    }
    text.inst("br label %block0");
    for (block, inputs) in inputs.iter().enumerate() {
        text.block(format!("block{block}"));
        text.inst(format!("%a{block} = phi i32 {}", inputs.join(", ")));
        let Some(targets) = targets.get(block) else { break };
        text.inst(format!("%n{block} = call i32 @input()"));
        text.inst(format!("%b{block} = add i32 %a{block}, %n{block}"));
        text.assign(variables[block % variables.len()], format!("%b{block}"));
        let cases =
            (1..targets.len()).map(|case| format!("i32 {case}, label %block{} ", targets[case]));
        text.inst(format!(
            "switch i32 %n{block}, label %block{} [ {}]",
            block + 1,
            cases.collect::<String>()
        ));
        // Each case is a branch.
        text.instructions += targets.len() - 1;
    }
    text.inst(format!("ret i32 %a{size}"));
}

/// IR whose location lists at `-O0` would grow with the square of its size, which no [`Shape`]'s do.
/// The blocks of two paths take turns, and only on one of them have the variables a value.
pub fn interleaved_paths(size: usize, target: Target) -> String {
    let mut text = Text::new(target);
    text.inst("%c = icmp eq i32 %x, 0");
    text.inst("br i1 %c, label %known0, label %unknown0");
    for step in 0..=size {
        for path in ["known", "unknown"] {
            text.block(format!("{path}{step}"));
            if (path, step) == ("known", 0) {
                text.variables(size).into_iter().for_each(|variable| text.assign(variable, "7"));
            }
            text.inst("store volatile i32 %x, ptr %p");
            text.inst(match step < size {
                true => format!("br label %{path}{}", step + 1),
                false => "ret i32 0".to_owned(),
            });
        }
    }
    text.finish()
}
