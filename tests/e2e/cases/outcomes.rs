//! The expected values that debuggers do not show, and why.

use std::collections::BTreeMap;

use testkit::{Level, Target};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    #[default]
    Right,
    Unavailable,
    Wrong,
}

impl Outcome {
    /// Text that is no number at all says that there is no value.
    pub fn of(shown: &str, expected: &str) -> Self {
        let shown = match shown.split_whitespace().next().unwrap_or_default() {
            "true" => "1",
            "false" => "0",
            number => number,
        };
        let is_right = match (shown.parse::<i128>(), expected.parse::<i128>(), shown.parse::<f64>())
        {
            (Ok(shown), Ok(expected), _) => shown == expected,
            (.., Ok(shown)) => expected.parse() == Ok(shown),
            _ => return Outcome::Unavailable,
        };
        if is_right { Outcome::Right } else { Outcome::Wrong }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Optimiser {
    Varloc,
    Llvm,
}

#[derive(Clone, Copy)]
enum Builds {
    All,
    At(Level),
    On(Target),
    Only(Target, Level),
}

use Builds::{All, At, On, Only};
use Level::O2;
use Target::{Aarch64, Wasm32};

/// The start of a file's name, some builds of it, and values as `STOP:VARIABLE`.
type Entry = (&'static str, Builds, &'static str);

/// After varloc's optimiser no value is wrong, and at `-Og` none is missing.
const UNAVAILABLE: &[Entry] = &[
    // Paths bring different values, and no code needs them in one place.
    ("assignment-in-a-block", At(O2), "1:kind 2:status 3:tries"),
    ("parameter-reused", At(O2), "2:pass 3:column"),
    // The call of `stop` destroys the only register that it could be worked out from.
    ("bits-nobody", Only(Aarch64, O2), "3:shifted"),
    ("pointer-to", Only(Aarch64, O2), "1:by"),
    // One member was only ever on the operand stack.
    ("bit-fields", Only(Wasm32, O2), BIT_FIELDS[1]),
];

/// LLVM's optimiser leaves the IR wrong about these, and gives no sign of it.
const WRONG_AFTER_LLVM: &[Entry] = &[
    // The arm that assigns is gone, and its record with it.
    ("assignment-in-a-block", At(O2), "1:kind 2:status 3:tries"),
    // The store to a global is deleted, and globals have no records.
    ("global-kept", At(O2), "2:phase"),
    // The record names a value that is the same only where the program uses it.
    ("value-simplified", At(O2), "1:slot 2:quarter 3:lane"),
];

const UNAVAILABLE_AFTER_LLVM: &[Entry] = &[
    // The IR has lost the signedness of the comparison.
    ("signed-expression", At(O2), "1:below 2:below"),
    ("unsigned-compare", At(O2), "1:larger 2:larger"),
    // Some of the memory will not be read, so a store to it may have been deleted.
    ("aligned-local", At(O2), "1:block[0] 1:block[3] 1:plain[1] 2:block[3] 2:plain[0]"),
    ("aligned-local", At(O2), "2:sized[0] 2:sized[4]"),
    ("struct-pieces", Only(Wasm32, O2), "2:p.kind 2:p.low 2:p.high 2:p.size 2:p.stamp"),
    ("struct-pieces", Only(Wasm32, O2), "3:p.kind 3:p.low 3:p.high 3:p.size 3:p.stamp"),
    ("dead-stores", At(O2), "1:handle 2:handle 3:table[1] 3:table[2]"),
    ("dead-stores", At(O2), "4:table[0] 4:table[4] 4:table[11] 4:table[23]"),
    ("pointer-to", At(O2), "1:r->low 1:r->high 2:span.low 2:span.high 2:view->low 2:view->high"),
    ("stale-memory.rs", All, "2:span.low 3:span.low 5:span.low 11:span.low 14:span.low"),
    ("stale-memory.rs", All, "15:span.rest[1]"),
    ("stale-memory.zig", All, "2:span.low 3:span.low 3:view->low 5:span.low"),
    // The memory is written before the source assigns, or is another variable's too.
    ("stale-memory.rs", All, "7:span.low 9:second.high 10:first.high 10:second.high"),
    // The record's value is out of date, and nothing gives the variable's address.
    ("stale-memory.zig", All, "7:count"),
    // A record computes with a zero that stands for bits which the code does not need.
    ("bits-nobody", At(O2), "3:word"),
    ("bit-fields", On(Wasm32), BIT_FIELDS[0]),
    // The IR has no value for the variable, or for one of its members.
    ("bit-fields", On(Aarch64), BIT_FIELDS[0]),
    ("bit-fields", On(Aarch64), BIT_FIELDS[1]),
    ("bits-nobody", At(O2), "3:shifted"),
    ("parameter-reused", All, "1:pass"),
    ("parameter-reused", At(O2), "2:pass"),
    ("static-shrunk", All, "1:stats.opened 1:stats.errors 1:stats.bytes"),
    ("static-shrunk", All, "2:stats.opened 2:stats.errors 2:stats.bytes"),
    ("unused-arguments", At(O2), "1:ignored 1:note 2:ignored"),
    // The call of `stop` destroys the only register that holds it.
    ("parameter-reused", Only(Aarch64, O2), "3:column"),
    ("pointer-to", Only(Aarch64, O2), "1:by"),
    // That call is a tail call, which removes the frame.
    ("unused-arguments", Only(Aarch64, O2), "2:used 2:also_used"),
];

const BIT_FIELDS: [&str; 2] = [
    "1:h.version 1:h.skew 1:h.length 1:h.id 1:h.flags 1:h.hops",
    "2:h.version 2:h.skew 2:h.length 2:h.id 2:h.flags 2:h.hops",
];

/// The values of one build that are not right.
pub fn of(
    file: &str,
    optimiser: Optimiser,
    target: Target,
    level: Level,
) -> BTreeMap<&'static str, Outcome> {
    let applies = |&&(name, builds, _): &&Entry| {
        file.starts_with(name)
            && match builds {
                All => true,
                At(its) => its == level,
                On(its) => its == target,
                Only(its_target, its_level) => (its_target, its_level) == (target, level),
            }
    };
    let values = |list: &'static [Entry], outcome| {
        let values = list.iter().filter(applies).flat_map(|(.., values)| values.split(' '));
        values.map(move |value| (value, outcome))
    };
    let (wrong, unavailable) = match optimiser {
        Optimiser::Varloc => (&[][..], UNAVAILABLE),
        Optimiser::Llvm => (WRONG_AFTER_LLVM, UNAVAILABLE_AFTER_LLVM),
    };
    values(wrong, Outcome::Wrong).chain(values(unavailable, Outcome::Unavailable)).collect()
}
