//! `-S` writes text that assembles to the same program and debug info as `-c`'s object.

use anyhow::Result;
use testkit::Target::{Aarch64, Wasm32};
use testkit::{Build, fixture};

use super::{cc, tool, try_cc};

/// What a linked file holds: its bytes and its symbols, and the rows of its table for unwinding.
fn linked_elf(build: &Build, object: &str) -> Result<String> {
    // Each assembler encodes that table in its own way, so it goes where it moves nothing else.
    let script = "SECTIONS {
        .text 0x10000 : { *(SORT(.text*)) }
        .rest 0x400000 : { *(SORT(.rodata*)) *(SORT(.data*)) *(SORT(.gcc_except*)) *(SORT(.bss*)) }
        .eh_frame 0x800000 : { *(.eh_frame) } }";
    build.write("script", script)?;
    tool(
        build,
        &format!("ld.lld-22 -T script -e 0 --unresolved-symbols=ignore-all {object} -o linked"),
    )?;
    let bytes = tool(build, "llvm-objdump-22 -s -j .text -j .rest -j .tdata linked")?;
    let symbols = tool(build, "llvm-nm-22 --print-size linked")?;
    let symbols = symbols.lines().filter(|line| !line.contains(" .L") && !line.contains(" N "));
    let frames = tool(build, "llvm-dwarfdump-22 --eh-frame linked")?;
    let rows = frames.lines().filter(|line| line.contains(": CFA=") || line.contains("LSDA"));
    Ok(symbols.chain(rows).fold(bytes + &debug_info(build)?, |all, line| all + "\n" + line))
}

/// The entries and the rows of lines in the file `linked`. Text has one more table, with no rows.
fn debug_info(build: &Build) -> Result<String> {
    let all = tool(build, "llvm-dwarfdump-22 --debug-info --debug-line linked")?;
    let (entries, lines) = all.split_once(".debug_line contents:").unwrap_or((&all, ""));
    let rows = lines.split_inclusive('\n').filter(|line| line.starts_with("0x"));
    Ok([entries].into_iter().chain(rows).collect())
}

#[track_caller]
fn assert_same(ours: &str, assembled: &str, case: &str) {
    assert!(ours.contains("DW_AT_location"), "{case}");
    let difference = ours.lines().zip(assembled.lines()).find(|(a, b)| a != b);
    assert!(ours == assembled, "{case}: {difference:#?}");
}

#[test]
fn aarch64_text_gives_the_same_program_with_either_assembler() -> Result<()> {
    let build = Build::new("text", Aarch64)?;
    for (source, flags) in [
        (
            "programs/thread-locals.c",
            "-O2 -fPIC -ffunction-sections -fdata-sections -fno-semantic-interposition",
        ),
        ("programs/assembly-directives.c", "-Og -gdwarf-5"),
        ("exceptions/handler.cpp", "-O2 -mbranch-protection=pac-ret+b-key+bti"),
        ("programs/floats.c", "-O0 -fno-pic -falign-functions=32"),
    ] {
        let source = format!("{} -g {flags}", fixture(source).display());
        cc(&build, &format!("-c {source} -o direct.o"))?;
        cc(&build, &format!("-S {source} -o text.s"))?;
        let direct = linked_elf(&build, "direct.o")?;
        for assembler in ["clang-22 --target=aarch64-linux-gnu -g -c", "aarch64-linux-gnu-as"] {
            tool(&build, &format!("{assembler} text.s -o text.o"))?;
            assert_same(
                &direct,
                &linked_elf(&build, "text.o")?,
                &format!("{source} by {assembler}"),
            );
        }
    }
    Ok(())
}

/// The same for WebAssembly. `others` are further arguments for the linker.
fn linked_wasm(build: &Build, object: &str, others: &str) -> Result<String> {
    let flags = "--no-entry --allow-undefined --no-gc-sections";
    tool(build, &format!("wasm-ld-22 {flags} {object} {others} -o linked"))?;
    let module = tool(build, "llvm-objdump-22 -d -s -j CODE -j DATA -j ELEM -j EXPORT linked")?;
    Ok(module + &tool(build, "llvm-nm-22 linked")? + &debug_info(build)?)
}

#[test]
fn wasm_text_gives_the_same_program() -> Result<()> {
    let build = Build::new("text", Wasm32)?;
    let other = fixture("programs/thread-locals.other.c");
    cc(&build, &format!("-c -pthread {} -o other.o", other.display()))?;
    for (source, flags, others) in [
        ("programs/linkage.c", "-O2", ""),
        ("programs/constructors.c", "-Og -mcpu=mvp -gdwarf-5", ""),
        ("programs/thread-locals.c", "-O2 -pthread -fPIC", "other.o --shared-memory"),
        ("programs/assembly-wasm.c", "-O0", ""),
        (
            "exceptions/handler.cpp",
            "-O2 -fwasm-exceptions -mllvm -wasm-use-legacy-eh=false -mexception-handling",
            "",
        ),
    ] {
        let source = format!("{} -g {flags}", fixture(source).display());
        cc(&build, &format!("-c {source} -o direct.o"))?;
        cc(&build, &format!("-S {source} -o text.s"))?;
        tool(&build, &format!("clang-22 --target=wasm32-wasip1 -g -c text.s {flags} -o text.o"))?;
        let direct = linked_wasm(&build, "direct.o", others)?;
        assert_same(&direct, &linked_wasm(&build, "text.o", others)?, &source);
    }
    Ok(())
}

/// On wasm this has the legacy encoding of exceptions, which the assembler's check of types refuses.
#[test]
fn saving_temporary_files_changes_nothing() -> Result<()> {
    let source = std::fs::read(fixture("exceptions/handler.cpp"))?;
    for (target, flags) in [(Aarch64, "-Og"), (Wasm32, "-O2 -fwasm-exceptions")] {
        let build = Build::new("text-saved", target)?;
        build.write("handler.cpp", &source)?;
        let linked = |more: &str| {
            cc(&build, &format!("-c -g handler.cpp {flags} {more} -o x.o"))?;
            if target == Aarch64 {
                linked_elf(&build, "x.o")
            } else {
                linked_wasm(&build, "x.o", "")
            }
        };
        assert_same(&linked("")?, &linked("-save-temps")?, flags);
        assert!(
            ["ii", "bc", "s"].iter().all(|it| build
                .dir()
                .join("handler")
                .with_extension(it)
                .exists())
        );
    }
    Ok(())
}

#[test]
fn scripts_find_numbers_and_markers_in_the_text() -> Result<()> {
    let build = Build::new("text-offsets", Aarch64)?;
    let source = r#"struct pair { int first; long second; };
        const int size = sizeof(struct pair);
        const long sizes[] = {1, 1L << 40};
        const char version[] = "version 1.2";
        void offsets(void) {
            __asm__ volatile("\n.ascii \"->SECOND %0\"" : : "i"(__builtin_offsetof(struct pair, second)));
            __asm__ volatile("/* @@@size@@@%0@@@ */" : : "i"(sizeof(struct pair)));
            __asm__ volatile(MORE : : "i"(5));
        }"#;
    build.write("x.c", source)?;
    let text = cc(&build, r#"-O2 -S x.c -o - -DMORE="""#)?;
    for expected in [
        "size:\n\t.word\t16\n",
        "sizes:\n\t.xword\t1\n\t.xword\t1099511627776\n",
        "version:\n\t.asciz\t\"version 1.2\"\n",
        "\n.ascii \"->SECOND 8\"\n",
        "@@@size@@@16@@@",
    ] {
        assert!(text.contains(expected), "{text}");
    }
    assert!(!try_cc(&build, r#"-S x.c -DMORE="->FIVE=%0""#)?.status.success());
    assert!(
        cc(&build, r#"-S x.c -o - -DMORE="->FIVE=%0" -fno-integrated-as"#)?.contains("->FIVE=5")
    );
    Ok(())
}

#[test]
fn text_with_a_statement_of_another_size_does_not_assemble() -> Result<()> {
    let build = Build::new("text-edited", Aarch64)?;
    build.write("x.c", r#"void f(void) { __asm__("yield; wfe"); }"#)?;
    let text = cc(&build, "-S x.c -o -")?;
    for (statement, is_accepted) in [("nop; nop", true), ("nop", false), ("nop; nop; nop", false)] {
        build.write("x.s", text.replace("yield; wfe", statement))?;
        assert_eq!(try_cc(&build, "-c x.s")?.status.success(), is_accepted, "{statement}");
    }
    Ok(())
}
