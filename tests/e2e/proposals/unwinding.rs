//! `setjmp`, and exceptions that are not plain C++'s.

use anyhow::Result;
use testkit::{Build, Command, Target, WasmEh, project, setjmp};

use super::{LEVELS, clang, object, source, varloc};

const JUMPS: &str = "40 41 41 42 4 160 161 161 63 1307 12 -1 ";

fn on_one_line(printed: &str) -> String {
    printed.replace('\n', " ")
}

/// Calls `check` with a build and a compiler for each level, in each encoding by turns.
fn with_wasm_exceptions(name: &str, check: impl Fn(&Build, Command) -> Result<()>) -> Result<()> {
    let encodings = [WasmEh::Legacy, WasmEh::Exnref];
    let both_at_o2 = [("-O2", WasmEh::Exnref)];
    for (level, encoding) in LEVELS.into_iter().zip(encodings.into_iter().cycle()).chain(both_at_o2)
    {
        let build = Build::new(name, Target::Wasm32)?.with_wasm_eh(encoding);
        let compiler = varloc(&build, level)?.args(setjmp::clang_args()?);
        check(&build, compiler.args(["-mllvm", encoding.llvm_option()]))?;
    }
    Ok(())
}

#[test]
fn longjmp_returns_to_the_right_call_of_the_right_activation() -> Result<()> {
    with_wasm_exceptions("jumps", |build, compiler| {
        let files = [source("jumps.c"), source("print.c"), setjmp::source()?];
        let objects = files.iter().map(|file| object(build, compiler.clone(), file));
        // Our own build of the run time comes first, so the other gives only the tag.
        let objects: Vec<_> = objects.chain([setjmp::runtime()]).collect::<Result<_>>()?;
        let printed = build.run(&build.link(&objects, &["-Wl,--allow-multiple-definition"])?)?;
        assert_eq!(on_one_line(&printed), format!("{JUMPS}5000 "), "{compiler}");
        Ok(())
    })
}

/// clang 22 crashes on such cleanups, and destroys the object in `mixed` twice.
#[test]
fn exceptions_run_the_cleanups_of_c_and_jumps_spare_live_objects() -> Result<()> {
    with_wasm_exceptions("cleanups", |build, compiler| {
        let compiler = compiler.args(["-fexceptions", "-fwasm-exceptions"]);
        let files = ["cleanups.c", "unwinding.cpp", "print.c"];
        let objects = files.iter().map(|file| object(build, compiler.clone(), &source(file)));
        let objects: Vec<_> = objects.chain([setjmp::runtime()]).collect::<Result<_>>()?;
        let printed = build.run(&build.link_cxx(&objects, &[])?)?;
        assert_eq!(on_one_line(&printed), "10 11 2 20 42 10 11 12 4 21 42 30 ", "{compiler}");
        Ok(())
    })
}

#[test]
fn variables_are_true_after_a_longjmp() -> Result<()> {
    let build = Build::new("jumps-checked", Target::Wasm32)?;
    let text = std::fs::read_to_string(source("jumps.c"))?.replace("5000", "3");
    build.copy_in(&source(""))?;
    build.write("jumps.c", text)?;
    for level in ["-Og", "-O2"] {
        let check =
            Command::varloc_debug("check")?.env("VARLOC", project::varloc()?).dir(build.dir());
        let flags = setjmp::clang_args()?.into_iter().map(|flag| format!("--cflag={flag}"));
        let check = check.args(["jumps.c", "print.c", level, "--strict"]).args(flags);
        build.step(&check.arg("--link-flag").arg(setjmp::runtime()?))?;
    }
    Ok(())
}

#[test]
fn emscriptens_javascript_catches_exceptions_and_jumps() -> Result<()> {
    const TARGET: &str = "--target=wasm32-unknown-emscripten -D__wasm_exception_handling__ -w";
    const JUMP: &str = "-mllvm -enable-emscripten-sjlj";
    const THROW: &str = "-mllvm -enable-emscripten-sjlj -mllvm -enable-emscripten-cxx-exceptions";
    let build = Build::new("emscripten", Target::Wasm32)?;
    let headers = [setjmp::clang_args()?.remove(2), "-isystem/usr/include/wasm32-wasi".into()];
    let library = object(&build, clang(TARGET), &source("emscripten.c"))?;
    let run = |compiler: Command, file| -> Result<String> {
        let objects = [object(&build, compiler.args(&headers), &source(file))?, library.clone()];
        let link =
            Command::new("wasm-ld-22").args(&objects).args(["--no-entry", "--import-undefined"]);
        let link = link.args(["--export-all", "--export-table", "--export=__stack_pointer"]);
        let module = build.make(link.arg("--fatal-warnings"), &objects[0], "wasm")?;
        Ok(on_one_line(&build.run_as_emscripten(&module)?))
    };
    for (file, flags, expected) in [
        ("jumps.c", JUMP, JUMPS),
        ("handlers.cpp", THROW, "100 5 101 6 -1 102 -2 9 3 104 "),
        ("emscripten-abi.c", "", "16384 24 1000 1002 "),
    ] {
        assert_eq!(run(clang(&format!("{TARGET} {flags} -O1")), file)?, expected, "{file}");
        for level in LEVELS {
            let compiler = varloc(&build, &format!("{TARGET} {flags} {level}"))?;
            assert_eq!(run(compiler, file)?, expected, "{file} {level}");
        }
    }
    Ok(())
}

#[test]
fn emscripten_exports_what_is_marked_as_used() -> Result<()> {
    let build = Build::new("emscripten-used", Target::Wasm32)?;
    let text = "__attribute__((used)) const char script[] = \"{}\";
        __attribute__((used)) int kept(void) { return 1; } int dropped(void) { return 2; }";
    let file = build.write("used.c", text)?;
    for (system, expected) in [("emscripten", &["kept", "script"][..]), ("unknown", &[])] {
        let flags = format!("--target=wasm32-unknown-{system} -O2");
        for compiler in [clang(&flags), varloc(&build, &flags)?] {
            let object = object(&build, compiler, &file)?;
            let link = Command::new("wasm-ld-22").arg("--no-entry").arg(&object);
            let module = build.make(link, &object, "wasm")?;
            let yaml = build.step(&Command::new("obj2yaml-22").arg(module))?;
            let exports = yaml.split("- Type:").find(|it| it.contains("Exports:")).unwrap_or("");
            let found = ["dropped", "kept", "script"].into_iter().filter(|it| exports.contains(it));
            assert_eq!(found.collect::<Vec<_>>(), expected, "{system}");
        }
    }
    Ok(())
}
