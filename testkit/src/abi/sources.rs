//! Writes a caller and a callee that check every scalar that passes between them.

use std::fmt::{self, Write};

use fastrand::Rng;

use super::types::{Class, Extensions, Scalar, Type, Types};
use crate::Target;

const FUNCTIONS: u32 = 20;

const HEADER: &str = "#include <stdarg.h>
#include <stdint.h>
uint64_t opaque(uint64_t value);
void expect(const char *what, int64_t actual, int64_t expected);
void call_all(void);
";

/// The unit that judges, which a trusted compiler builds. It prints the number of checks that passed.
pub(super) const JUDGE: &str = r#"#include "abi.h"
#include <stdio.h>
static int passed;
uint64_t opaque(uint64_t value) { return value; }
void expect(const char *what, int64_t actual, int64_t expected) {
  if (actual == expected)
    passed++;
  else
    printf("%s: %lld, not %lld\n", what, (long long)actual, (long long)expected);
}
int main(void) {
  call_all();
  printf("%d checks passed\n", passed);
}
"#;

/// The C that one seed gives.
#[derive(Default)]
pub(super) struct Sources {
    /// `abi.h`, which the others include.
    pub(super) header: String,
    pub(super) caller: String,
    pub(super) callee: String,
    pub(super) checks: usize,
}

impl Sources {
    pub(super) fn generate(seed: u32, target: Target) -> Result<Self, fmt::Error> {
        let mut types = Types { random: Rng::with_seed(seed.into()), definitions: Vec::new() };
        let include = "#include \"abi.h\"\n";
        let mut sources =
            Self { caller: include.into(), callee: include.into(), ..Self::default() };
        for index in 0..FUNCTIONS {
            let signature = Signature::generate(&mut types, target);
            sources.add(&format!("f{index}"), &signature, &mut types.random)?;
        }
        let calls: String = (0..FUNCTIONS).map(|index| format!("  call_f{index}();\n")).collect();
        write!(sources.caller, "\nvoid call_all(void) {{\n{calls}}}\n")?;
        sources.header.insert_str(0, &(HEADER.to_owned() + &types.definitions.concat()));
        Ok(sources)
    }

    fn add(&mut self, name: &str, signature: &Signature, random: &mut Rng) -> fmt::Result {
        let Signature { result, arguments, named } = signature;
        let variadic = *named < arguments.len();
        let mut parameters: Vec<_> =
            (0..*named).map(|i| format!("{} a{i}", arguments[i].name)).collect();
        parameters.extend(variadic.then(|| "...".into()));
        let prototype = format!("{} {name}({})", result.name, parameters.join(", "));
        writeln!(self.header, "{prototype};")?;

        writeln!(self.caller, "\nvoid call_{name}(void) {{")?;
        writeln!(self.callee, "\n{prototype} {{")?;
        if variadic {
            writeln!(self.callee, "  va_list rest;\n  va_start(rest, a{});", named - 1)?;
        }
        for (i, argument) in arguments.iter().enumerate() {
            if i >= *named {
                writeln!(self.callee, "  {0} a{i} = va_arg(rest, {0});", argument.name)?;
            }
            self.checks +=
                pass(name, &format!("a{i}"), argument, random, &mut self.caller, &mut self.callee)?;
        }
        if variadic {
            writeln!(self.callee, "  va_end(rest);")?;
        }
        let names: Vec<_> = (0..arguments.len()).map(|i| format!("a{i}")).collect();
        let function = if random.bool() {
            name.into()
        } else {
            format!("((__typeof__({name}) *volatile){{{name}}})")
        };
        writeln!(self.caller, "  {} result = {function}({});", result.name, names.join(", "))?;
        self.checks += pass(name, "result", result, random, &mut self.callee, &mut self.caller)?;
        writeln!(self.callee, "  return result;\n}}")?;
        writeln!(self.caller, "}}")
    }
}

/// Writes code that defines a variable on one side and checks it on the other, and counts the checks.
fn pass(
    function: &str,
    variable: &str,
    ty: &Type,
    random: &mut Rng,
    from: &mut String,
    to: &mut String,
) -> Result<usize, fmt::Error> {
    writeln!(
        from,
        "  {} {variable};\n  __builtin_memset(&{variable}, 0xa5, sizeof {variable});",
        ty.name
    )?;
    let leaves = ty.leaves(variable, random);
    for (path, Scalar { name, class, bytes }) in &leaves {
        let (low, high) = (random.u64(..), random.u64(..));
        let value = |hide: &str| match class {
            Class::Bool => format!("(_Bool){hide}({})", low & 1),
            Class::Pointer => format!("(void *)(uintptr_t){hide}({low:#x}u)"),
            Class::Real => format!(
                "({name}){}0x1.{high:016x}{low:012x}p{}L",
                ["", "-"][low as usize & 1],
                high % 50
            ),
            Class::Integer if *bytes > 8 => {
                format!("({name})((__uint128_t){high:#x}u << 64 | {hide}({low:#x}u))")
            }
            // Truncating a value that the optimiser can't see leaves rubbish in the register's other bits.
            Class::Integer => format!("({name}){hide}({low:#x}u)"),
        };
        writeln!(from, "  {path} = {};", value("opaque"))?;
        // Widening a narrow integer shows whether the two sides agree on who extends it.
        if matches!(class, Class::Bool | Class::Integer) && *bytes <= 8 {
            writeln!(to, "  expect(\"{function} {path}\", {path}, {});", value(""))?;
        } else {
            writeln!(to, "  expect(\"{function} {path}\", {path} == {}, 1);", value(""))?;
        }
    }
    Ok(leaves.len())
}

struct Signature {
    result: Type,
    arguments: Vec<Type>,
    /// How many of the arguments have a parameter; the rest are variable.
    named: usize,
}

impl Signature {
    fn generate(types: &mut Types, target: Target) -> Self {
        // The interesting arguments are those that come as the registers run out.
        let mut arguments = Vec::new();
        for filler in [Types::integer_filler, Types::real_filler] {
            let count = if types.random.bool() { types.random.u32(4..10) } else { 0 };
            arguments.extend((0..count).map(|_| filler(types)));
        }
        types.random.shuffle(&mut arguments);
        let variadic = types.random.u32(..3) == 0;
        // With these among variable arguments, clang disagrees with GCC or with itself.
        let may_use =
            Extensions { vectors: !variadic || target != Target::Wasm32, attributes: !variadic };
        arguments.extend((0..types.random.u32(1..8)).map(|_| types.any(may_use)));

        let named = if variadic {
            types.random.u32(1..=arguments.len() as u32) as usize
        } else {
            arguments.len()
        };
        // C also wants the last named parameter to be of a promoted type.
        let promote =
            |(i, ty): (_, Type)| if variadic && i + 1 >= named { ty.promoted() } else { ty };
        Self {
            result: types.any(Extensions { vectors: true, attributes: true }),
            arguments: arguments.into_iter().enumerate().map(promote).collect(),
            named,
        }
    }
}
