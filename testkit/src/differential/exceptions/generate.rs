//! Writes random C++ functions of nested `try`, `catch`, destructors and loops.
//!
//! Every function has the variables `a`, `b`, `wide` and `real`, which its statements mix and note,
//! so a value that is lost on an exceptional edge changes the trace. Every loop is counted, and a
//! function calls only those before it, so every program ends.

use std::fmt::{Display, Write};
use std::ops::RangeInclusive;

use fastrand::Rng;

const FUNCTIONS: RangeInclusive<u32> = 1..=3;
const STATEMENTS_IN_A_FUNCTION: RangeInclusive<u32> = 6..=28;
const STATEMENTS_IN_A_BLOCK: RangeInclusive<u32> = 1..=3;
const MAX_DEPTH: usize = 6;
const MAX_LOOP_DEPTH: u32 = 2;

/// Each handler's parameter, and a number that it gives. One that hides another comes after it.
const HANDLERS: [(&str, &str); 5] = [
    ("const Large &thrown", "unsigned(thrown.more)"),
    ("Small thrown", "thrown.value"),
    ("int thrown", "thrown"),
    ("const char *thrown", "*thrown"),
    ("...", "1"),
];

/// The C++ for the programs of these seeds, with a `main` that runs each.
pub(super) fn source(seeds: RangeInclusive<u32>) -> String {
    let mut text = include_str!("runtime.h").to_owned();
    let mut main = String::new();
    for seed in seeds {
        let mut writer = Writer { random: Rng::with_seed(seed.into()), text, ids: 0, budget: 0 };
        writer.line(0, format_args!("\nnamespace seed{seed} {{"));
        let count = writer.random.u32(FUNCTIONS);
        (0..count).for_each(|number| writer.function(number));
        text = writer.text + "}\n";
        main += &format!("  run({seed}, seed{seed}::f{});\n", count - 1);
    }
    text + "\nint main() {\n" + &main + "}\n"
}

/// What a statement is inside.
#[derive(Clone, Copy)]
struct Place {
    function: u32,
    depth: usize,
    loops: u32,
    in_handler: bool,
    /// The label after an enclosing statement.
    exit: Option<u32>,
}

struct Writer {
    random: Rng,
    text: String,
    ids: u32,
    /// How many more statements the function may have before it only closes what is open.
    budget: u32,
}

impl Writer {
    fn line(&mut self, depth: usize, line: impl Display) {
        writeln!(self.text, "{:1$}{line}", "", 2 * depth).expect("a string takes any text");
    }

    fn id(&mut self) -> u32 {
        self.ids += 1;
        self.ids
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.u32(..choices.len() as u32) as usize]
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b"])
    }

    fn value(&mut self) -> String {
        let (variable, constant) = (self.variable(), self.random.u32(1..100));
        match self.random.u32(..7) {
            0 => format!("(a * {constant} + b)"),
            1 => format!("cells[{variable} & 7]"),
            2 => format!("unsigned(wide >> {})", constant % 40),
            3 => "unsigned(real)".into(),
            4 => format!("{constant}u"),
            _ => variable.into(),
        }
    }

    fn condition(&mut self) -> String {
        match self.random.u32(..4) {
            0 => format!("{} % 3 == 0", self.value()),
            1 => format!("{} & 1", self.call(0)),
            _ => "coin()".into(),
        }
    }

    /// A call that may throw, perhaps of one of the first `functions`.
    fn call(&mut self, functions: u32) -> String {
        let (id, value) = (self.id(), self.value());
        match self.random.u32(..10) {
            0 => format!("risky_pointer({id}, {value})"),
            1 => format!("risky_variadic({id}, {value}, wide)"),
            2..=4 if functions > 0 => format!("f{}({value}, b)", self.random.u32(..functions)),
            _ => format!("risky({id}, {value})"),
        }
    }

    fn function(&mut self, number: u32) {
        let inlining = self.pick(&["", "[[gnu::noinline]] ", "[[gnu::always_inline]] inline "]);
        self.line(0, format_args!("{inlining}unsigned f{number}(unsigned a, unsigned b) {{"));
        self.line(1, "unsigned long long wide = a * 0x100000001ull;");
        self.line(1, "double real = b % 64;");
        self.budget = self.random.u32(STATEMENTS_IN_A_FUNCTION);
        let place = Place { function: number, depth: 1, loops: 0, in_handler: false, exit: None };
        while self.budget > 0 {
            self.statement(place);
        }
        self.line(1, "return a ^ b ^ wide >> 20 ^ unsigned(real);");
        self.line(0, "}");
    }

    /// Writes `head {`, the statement `first` unless it is empty, some more, and `}`.
    fn block(&mut self, place: Place, head: impl Display, first: &str) {
        self.line(place.depth, format!("{head} {{").trim_start());
        let inner = Place { depth: place.depth + 1, ..place };
        if !first.is_empty() {
            self.line(inner.depth, first);
        }
        for _ in 0..self.random.u32(STATEMENTS_IN_A_BLOCK) {
            self.statement(inner);
        }
        self.line(place.depth, "}");
    }

    fn statement(&mut self, place: Place) {
        self.budget = self.budget.saturating_sub(1);
        let may_nest = self.budget > 0 && place.depth < MAX_DEPTH;
        let statement = match self.random.u32(..if may_nest { 20 } else { 10 }) {
            0..=7 => self.simple(place),
            8..=9 => format!("if ({}) {}", self.condition(), self.jump(place)),
            10..=13 => return self.try_statement(place),
            14..=15 => return self.scope(place),
            16..=17 if place.loops < MAX_LOOP_DEPTH => return self.repetition(place),
            _ => return self.choice(place),
        };
        self.line(place.depth, statement);
    }

    fn simple(&mut self, place: Place) -> String {
        let (variable, value) = (self.variable(), self.value());
        match self.random.u32(..9) {
            0 => format!("note('n', {}, wide + {value});", self.id()),
            1 => format!("wide = wide * 33 + {value}, real = real / 2 + {variable} % 16;"),
            2 => format!("{variable} = a * 3 + {value};"),
            // The address is teed, and lies on the operand stack during the call.
            3..=5 => format!(
                "{{ unsigned *cell = cells + ({value} & 7), old = *cell; *cell = old - {}; }}",
                self.call(0)
            ),
            _ => format!("{variable} += {};", self.call(place.function)),
        }
    }

    fn jump(&mut self, place: Place) -> String {
        let value = self.value();
        match (self.random.u32(..9), place.exit) {
            (0..=1, _) if place.loops > 0 => self.pick(&["break;", "continue;"]).into(),
            (2, Some(label)) => format!("goto after{label};"),
            (3..=5, _) if place.in_handler => "throw;".into(),
            (6, _) => format!("throw Small{{{value}}};"),
            (7, _) => format!("throw int({value} % 100);"),
            _ => format!("return {value};"),
        }
    }

    fn try_statement(&mut self, place: Place) {
        let first = format!("{} ^= {};", self.variable(), self.call(place.function));
        self.block(place, "try", &first);
        let certain = self.random.u32(..HANDLERS.len() as u32);
        for (number, (parameter, value)) in (0..).zip(HANDLERS) {
            if number == certain || self.random.u32(..4) == 0 {
                let first = format!("note('c', {}, {} += {value});", self.id(), self.variable());
                let handler = Place { in_handler: true, ..place };
                self.block(handler, format_args!("catch ({parameter})"), &first);
            }
        }
    }

    /// A block with something to clean up, and a label after it.
    fn scope(&mut self, place: Place) {
        let id = self.id();
        let first = match self.random.u32(..8) {
            0 => format!("CatchingGuard guard{{{id}}};"),
            1 => format!("ThrowingGuard guard{{{id}}};"),
            // A handler must find the stack pointer where it was, or calls overwrite these.
            kind @ 2..=3 => {
                let count = if kind == 2 { "3" } else { "1 + a % 4" };
                format!(
                    "unsigned words[{count}]; risky_fill({id}, words, sizeof words / 4); \
                     Guard guard{{{id}, *words}};"
                )
            }
            _ => format!("Guard guard{{{id}, {}}};", self.variable()),
        };
        self.block(Place { exit: Some(id), ..place }, "", &first);
        self.line(place.depth, format_args!("after{id}:;"));
    }

    fn repetition(&mut self, place: Place) {
        let (id, value) = (self.id(), self.value());
        let inner = Place { loops: place.loops + 1, ..place };
        let head = format!("for (unsigned trips = 1 + {value} % 3; trips > 0; trips--)");
        if self.random.u32(..5) > 0 {
            return self.block(inner, head, "");
        }
        // A loop with two ways in, inside one that `break` and `continue` can mean.
        self.line(place.depth, format_args!("{head} {{"));
        let inner = Place { depth: place.depth + 1, ..inner };
        self.line(inner.depth, format_args!("bool again = true; if (coin()) goto middle{id};"));
        self.block(inner, format_args!("top{id}:"), "");
        self.block(inner, format_args!("middle{id}:"), "");
        self.line(inner.depth, format_args!("if (again) {{ again = false; goto top{id}; }}"));
        self.line(place.depth, "}");
    }

    fn choice(&mut self, place: Place) {
        if self.random.u32(..4) == 0 {
            let value = self.value();
            self.line(place.depth, format_args!("switch ({value} % 5) {{"));
            for case in 0..4 {
                let after_last = if case > 0 && self.random.bool() { "break; " } else { "" };
                self.block(place, format_args!("{after_last}case {case}:"), "");
            }
            return self.line(place.depth, "}");
        }
        let condition = self.condition();
        self.block(place, format_args!("if ({condition})"), "");
        if self.random.bool() {
            self.block(place, "else", "");
        }
    }
}
