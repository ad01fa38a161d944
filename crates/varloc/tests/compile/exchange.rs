//! One module exports its small functions, and another inlines them.

use std::sync::Arc;

use varloc::{Emit, Exports, Import, Message, Options, Passes, Target};
use varloc_mir::text::excerpt;

use crate::options_for;

const LIBRARY: &str = r#"mir 1
target aarch64
data @name private constant mergeable bytes="lib.rs"
data @place private constant mergeable size=8 relocations=[pointer offset=0 to=@name]
data @counter local size=4
function @_ZN5panic (i64)
function @native ()

function @_ZN5twice (i32) -> i32 { subprogram=!twice
entry(%x: i32):
    #assign !x = %x
    #assign !unshared = @counter
    %sum: i32 = add %x, %x at 2
    return %sum at 2
}

function @_ZN4fail () {
entry:
    call (i64) @_ZN5panic, @place
    return
}

function @_ZN5count () {
entry:
    store i32 @counter, 1
    return
}

function @_ZN7wrapper () {
entry:
    call () @native
    return
}

function @_ZN6hidden () hidden {
entry:
    return
}

function @getpid () {
entry:
    return
}

function @_ZN4weak () weak {
entry:
    return
}

!library = unit rust
!lib = namespace
!u32 = base bits=32 unsigned
!twice = subprogram in=!lib line=1 unit=!library
!x = variable argument=1 type=!u32 in=!twice
!unshared = variable in=!twice
!unused = variable in=!twice
"#;

const PROGRAM: &str = r#"mir 1
target aarch64
data @name private constant bytes="main.rs"
function @_ZN5twice (i32) -> i32
function @_ZN4fail ()

function @main (i32) -> i32 { subprogram=!main
entry(%a: i32):
    store i64 @name, 0
    call () @_ZN4fail at 8
    %b: i32 = call (i32) -> i32 @_ZN5twice, %a at 9
    return %b at 9
}

!program = unit rust
!lib = namespace
!main = subprogram in=!lib line=7 unit=!program
"#;

fn optimising() -> Options {
    let mut options = options_for(Target::Aarch64);
    options.optimise = true;
    options
}

fn exports() -> Exports {
    let (mut options, mut exports) = (optimising(), Exports::default());
    options.exports = true;
    let keep = |message: Message<'_>| match message {
        Message::Exports(own) => exports = own.clone(),
        other => panic!("{other}"),
    };
    varloc::compile_with_log(LIBRARY.as_bytes(), &options, keep).unwrap();
    exports
}

fn optimised_with_imports(program: &str) -> String {
    let mut options = optimising();
    let Exports { names, mir } = exports();
    options.imports = [Import { names, digest: 0, read: Arc::new(move || Ok(mir.clone())) }].into();
    options.emit = Emit::Mir(Passes::Through("optimise".into()));
    String::from_utf8(varloc::compile(program.as_bytes(), &options).unwrap()).unwrap()
}

#[test]
fn only_a_function_that_means_the_same_elsewhere_is_exported() {
    assert_eq!(exports().names, ["_ZN5twice", "_ZN4fail"]);
}

#[test]
fn an_import_is_inlined_with_its_variables_and_constants() {
    let mir = optimised_with_imports(PROGRAM);
    let has = |text: &str| mir.lines().filter(|line| line.contains(text)).count();
    assert_eq!((has("call "), has("@_ZN5panic, @place")), (2, 1), "{mir}");
    assert_eq!((has("\"main.rs\""), has("\"lib.rs\""), has("to=@name.")), (1, 1, 1), "{mir}");
    assert_eq!(
        (has("#assign !x inlined="), has("!unused = "), has("@counter")),
        (1, 1, 0),
        "{mir}"
    );
    assert_eq!((has("= unit "), has("= namespace"), has(" {")), (1, 1, 1), "{mir}");
}

#[test]
fn a_body_is_left_out_if_its_callee_has_a_local_namesake() {
    let mir = optimised_with_imports(&format!("{PROGRAM}data @_ZN5panic local size=4\n"));
    assert!(mir.contains("call () @_ZN4fail"), "{mir}");
}

#[test]
fn an_excerpt_has_only_what_its_functions_need() {
    let Exports { mir, .. } = exports();
    let [twice, fail] = ["_ZN5twice", "_ZN4fail"].map(|name| excerpt(&mir, |it| it == name));
    assert!(twice.contains("!unused = ") && !twice.contains("@place"), "{twice}");
    assert!(fail.contains("lib.rs") && !fail.contains('!'), "{fail}");
}
