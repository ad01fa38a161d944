//! Each edit on a few lines of MIR, with the records that it must leave.

use varloc_mir::analysis::{Cfg, Use, User, Uses};
use varloc_mir::edit::Duplicates;
use varloc_mir::generic::{Function, Op};
use varloc_mir::pass::Options;
use varloc_mir::pipeline::{Body, Text, Unit, print};
use varloc_mir::wasm::Wasm;

fn parse(text: &str) -> Unit<Wasm> {
    let unit = Text::new(text.as_bytes(), None).and_then(|text| text.parse(&Options::default()));
    unit.unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn unit(body: &str) -> Unit<Wasm> {
    parse(&format!(
        "mir 1\ntarget wasm32\nfunction @f (i32) -> i32 {{ subprogram=!f\n{body}\n}}\n\
         !f = subprogram line=1\n!v = variable type=!int in=!f\n!int = base bits=32 signed\n"
    ))
}

fn function(unit: &mut Unit<Wasm>) -> &mut Function {
    let Body::Generic(function) = &mut unit.bodies[0] else { unreachable!() };
    function
}

/// `text` with its values and blocks numbered as they first appear.
fn renumbered(text: &str) -> String {
    let mut seen = Vec::new();
    let renumber = |piece: &str| {
        let (name, rest) = piece.split_at(piece.len() - 1);
        let Some(prefix) = ["%", "block"].into_iter().find(|it| name.starts_with(it)) else {
            return piece.to_owned();
        };
        if !seen.iter().any(|it| it == name) {
            seen.push(name.to_owned());
        }
        format!("{prefix}{}{rest}", seen.iter().take_while(|&it| it != name).count())
    };
    text.split_inclusive([' ', '\n', ',', ':', '(', ')']).map(renumber).collect()
}

#[track_caller]
fn check(before: &str, edit: impl FnOnce(&mut Function), after: &str) {
    // Reading the text back verifies it.
    let canonical = |unit: &Unit<Wasm>| renumbered(&print(&parse(&print(unit))));
    let mut edited = unit(before);
    edit(function(&mut edited));
    let (actual, expected) = (canonical(&edited), canonical(&unit(after)));
    assert!(actual == expected, "found:\n{actual}\nexpected:\n{expected}");
}

const STRAIGHT: &str = "a(%p: i32):
    %x: i32 = add %p, 1
    #assign !v = %x
    %y: i32 = mul %x, %x
    #assign !v = %y
    return %y";

#[test]
fn a_split_leaves_each_record_behind_its_instruction() {
    check(
        STRAIGHT,
        |function| _ = function.split_block(function.entry(), 1),
        "a(%p: i32):
            %x: i32 = add %p, 1
            #assign !v = %x
          ~ jump -> b
        b:
            %y: i32 = mul %x, %x
            #assign !v = %y
            return %y",
    );
}

#[test]
fn a_merge_keeps_the_order_of_both_blocks_records() {
    check(
        "a(%p: i32):
            %x: i32 = add %p, 1
            #assign !v = 7
            jump -> b(%x)
        b(%q: i32):
            #assign !v = %q
            %y: i32 = mul %q, %q
            #assign !v = %y
            return %y",
        |function| {
            function.merge_with_successor(function.entry());
            function.apply_replacements();
            function.delete_unreachable_blocks(&Cfg::new(function));
        },
        "a(%p: i32):
            %x: i32 = add %p, 1
            #assign !v = 7
            #assign !v = %q
            %y: i32 = mul %x, %x
            #assign !v = %y
            return %y
        where
            %q: i32 = replaced %x",
    );
}

#[test]
fn spliced_code_brings_its_records_and_moved_code_does_not() {
    let before = "a(%p: i32):
        %x: i32 = add %p, 1
        #assign !v = %x
        %y: i32 = mul %x, %x
        jump -> b
    b:
        %z: i32 = sub %p, 2
        #assign !v = %z
        return %y";
    check(
        before,
        |function| {
            let [a, b] = function.layout[..] else { unreachable!() };
            let rest = function.blocks[b].split_off(1);
            let code = std::mem::replace(&mut function.blocks[b], rest);
            function.splice(a, 1, code);
        },
        "a(%p: i32):
            %x: i32 = add %p, 1
            #assign !v = %x
            %z: i32 = sub %p, 2
            #assign !v = %z
            %y: i32 = mul %x, %x
            jump -> b
        b:
            return %y",
    );
    check(
        before,
        |function| {
            let [a, b] = function.layout[..] else { unreachable!() };
            let hoisted = function.blocks[b].insts.remove(0);
            function.insert_moved(a, 1, vec![hoisted]);
        },
        "a(%p: i32):
            %x: i32 = add %p, 1
            #assign !v = %x
          ~ %z: i32 = sub %p, 2
            %y: i32 = mul %x, %x
            jump -> b
        b:
            #assign !v = %z
            return %y",
    );
}

#[test]
fn a_deleted_instruction_leaves_its_record() {
    check(
        "a(%p: i32):
            %x: i32 = load i32 align=4 %p
            %y: i32 = add %x, 1
            #assign !v = %y
            return %x",
        |function| function.retain_insts(|inst| !matches!(inst.op, Op::Binary { .. })),
        "a(%p: i32):
            %x: i32 = load i32 align=4 %p
            #assign !v = %y
            return %x
        where
            %y: i32 = deleted",
    );
}

/// Copies the second block, and makes the entry's second edge lead to the copy.
fn clone_second_block(function: &mut Function) {
    let (entry, block, mut duplicates) =
        (function.entry(), function.layout[1], Duplicates::default());
    function.blocks[entry].edges[1].target = duplicates.copy(function, block);
    duplicates.repair(function);
}

#[test]
fn a_copy_names_its_own_values_even_through_origins() {
    check(
        "a(%p: i32):
            %c: i1 = cmp eq %p, 0
            branch %c -> r, r
        r:
            %x: i32 = add nsw %p, 1
            #assign !v = %twice
            return %x
        where
            %twice: i32 = add %x, %x",
        clone_second_block,
        "a(%p: i32):
            %c: i1 = cmp eq %p, 0
            branch %c -> r, s
        r:
            %x: i32 = add nsw %p, 1
            #assign !v = %twice
            return %x
        s:
            %y: i32 = add nsw %p, 1
            #assign !v = %again
            return %y
        where
            %twice: i32 = add %x, %x
            %again: i32 = add %y, %y",
    );
}

#[test]
fn after_a_copy_no_record_names_the_original_alone() {
    check(
        "a(%p: i32):
            %c: i1 = cmp eq %p, 0
            branch %c -> r, r
        r:
            %x: i32 = load i32 align=4 %p
            %unused: i32 = load i32 align=4 %x
            jump -> c
        c:
            #assign !v = %x
            #assign !v = %unused
            #assign !v = %p
            %sum: i32 = add %x, 1
            return %sum
        where
            %sum: i32 = add %x, 1",
        clone_second_block,
        "a(%p: i32):
            %c: i1 = cmp eq %p, 0
            branch %c -> r, s
        r:
            %x: i32 = load i32 align=4 %p
            %unused: i32 = load i32 align=4 %x
            jump -> c(%x)
        c(%z: i32):
            #assign !v = %z
            #assign !v lost
            #assign !v = %p
            %sum: i32 = add %z, 1
            return %sum
        s:
            %y: i32 = load i32 align=4 %p
            %ignored: i32 = load i32 align=4 %y
            jump -> c(%y)
        where
            %sum: i32 = add %z, 1",
    );
}

#[test]
fn uses_are_those_of_instructions_and_edges() {
    let mut unit = unit(
        "a(%p: i32):
            #assign !v = %p
            %x: i32 = mul %p, %p
            jump -> b(%p)
        b(%q: i32):
            return %x",
    );
    let function = function(&mut unit);
    let [a, b] = function.layout[..] else { unreachable!() };
    let (uses, [p, q]) =
        (Uses::new(function), [a, b].map(|it| function.blocks[it].params[0].value));
    let users = [User::Inst(0), User::Inst(0), User::Edge(0)];
    assert_eq!(uses.of(p), users.map(|user| Use { block: a, user }));
    assert_eq!(uses.of(q), []);
    assert!(uses.blocks(function.blocks[a].insts[0].result()).eq([b]));
}
