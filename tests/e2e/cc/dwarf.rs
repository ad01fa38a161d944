//! The forms of DWARF that large builds ask for, as linkers, `dwp` and debuggers take them.

use std::fs;

use anyhow::Result;
use testkit::Debugger::{Gdb, Lldb};
use testkit::Target::{Aarch64, Wasm32};
use testkit::{Command, Debugger, Target, debug_sections, fixture, require_in_order};

use super::Folder;

const HEADER: &str = "#define SCALE 7
#define TWICE(x) (2 * (x))
struct pair { int a; long long b; };
int work(int n);
void stop(int *p);\n";
/// `more` needs a type on DWARF's stack on wasm, and `where` is the address of a symbol there.
const WORK: &str = "#include \"work.h\"
struct pair global = {3, 4};
static int calls = 20;
enum colour { RED, GREEN } colour = GREEN;
static inline int step(int k, long long wide) {
    int *where = &calls;
    long long more = wide * 3 + 1;
    stop(where);
    return k + (int)(wide >> 33);
}
int work(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += i & 1 ? step(i * SCALE, (long long)n << 32) : TWICE(i) + global.a;
    return sum;
}
#undef SCALE
#define SCALE 9
int unused(int n) { return work(n) + work(SCALE); }\n";
const CALLER: &str = "#include <stdio.h>
#include \"work.h\"
void stop(int *p) { ++*p; }
int main(void) { printf(\"%d\\n\", work(4)); }\n";

impl Folder {
    /// Compiles the sources above, links them as `program`, and verifies every file.
    fn with_program(name: &str, target: Target, flags: &str, link: &str) -> Result<Self> {
        let folder = Folder::new(&format!("dwarf-{name}"), target)?;
        for (name, text) in [("work.h", HEADER), ("work.c", WORK), ("caller.c", CALLER)] {
            folder.0.write(name, text)?;
        }
        folder.cc(&format!("-g -Og -ffunction-sections -c work.c caller.c {flags}"))?;
        folder.cc(&format!("work.o caller.o -Wl,--gc-sections -o program {link}"))?;
        assert_eq!(folder.run("program")?, "42\n");
        for file in ["work.o", "work.dwo", "program"].into_iter().filter(|it| folder.has(it)) {
            folder.0.verify(&folder.0.dir().join(file))?;
        }
        Ok(folder)
    }

    fn sections(&self, name: &str) -> Result<Vec<String>> {
        Ok(debug_sections(&self.read(name)?)?.into_keys().map(String::from).collect())
    }

    fn has_section(&self, file: &str, section: &str) -> Result<bool> {
        Ok(self.sections(file)?.iter().any(|name| name == section))
    }

    fn tool(&self, line: &str) -> Result<String> {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        self.0.step(&Command::new(program).args(arguments.split(' ')).dir(self.0.dir()))
    }

    /// Stops in `step`, requires its variables and its caller's, and then the answers to `questions`.
    fn debug(&self, debugger: Debugger, questions: &[(&str, &str)]) -> Result<()> {
        let start = ["b work.c:8", "continue"];
        let usual = [
            ("p k", "7"),
            ("p more", "51539607553"),
            ("p *where", "20"),
            ("up", "work.c:14"),
            ("p sum", "3"),
            ("p global.b", "4"),
        ];
        let all = || usual.iter().chain(questions);
        let commands: Vec<_> = start.into_iter().chain(all().map(|it| it.0)).collect();
        let transcript = self.0.debug(debugger, &self.0.dir().join("program"), &commands)?;
        let answer = |&(question, answer): &(&str, &str)| match (question, debugger) {
            ("up", _) => answer.to_owned(),
            (_, Gdb) => format!("= {answer}\n"),
            (_, Lldb) => format!(") {answer}\n"),
        };
        let answers: Vec<_> = all().map(answer).collect();
        require_in_order(&transcript, &answers.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

const LLD: &str = "-static -fuse-ld=lld";
const MACROS: &[(&str, &str)] = &[("p TWICE(SCALE)", "14"), ("p GIVEN", "5")];

#[test]
fn debuggers_find_a_split_unit_in_its_file_and_in_a_package() -> Result<()> {
    for (version, link, dwp) in [
        (4, "-static -fuse-ld=bfd", "aarch64-linux-gnu-dwp"),
        (5, "-static -fuse-ld=lld -Wl,--gdb-index", "llvm-dwp-22"),
    ] {
        let flags = format!("-gsplit-dwarf -gdwarf-{version} -fdebug-macro -DGIVEN=5");
        let folder = Folder::with_program(&format!("split-{version}"), Aarch64, &flags, link)?;
        assert!(!folder.has_section("work.o", ".debug_info.dwo")?);
        assert!(folder.sections("work.dwo")?.iter().all(|name| name.ends_with(".dwo")));
        folder.debug(Gdb, &[MACROS, &[("p GREEN", "GREEN")]].concat())?;

        folder.tool(&format!("{dwp} work.dwo caller.dwo -o program.dwp"))?;
        folder.tool("rm work.dwo caller.dwo")?;
        folder.debug(Lldb, &[])?;
        // gdb 13 crashes on any package of DWARF 5.
        if version == 4 {
            folder.debug(Gdb, &[])?;
        }
    }
    Ok(())
}

#[test]
fn a_split_unit_can_stay_in_its_object() -> Result<()> {
    let folder = Folder::with_program("single", Aarch64, "-gsplit-dwarf=single -gdwarf-5", LLD)?;
    assert!(!folder.has("work.dwo") && folder.has_section("work.o", ".debug_info.dwo")?);
    assert!(!folder.has_section("program", ".debug_info.dwo")?);
    folder.debug(Gdb, &[])?;
    for file in ["work.o", "program"] {
        let report = Command::varloc("report")?.arg(folder.0.dir().join(file)).output()?;
        assert!(report.stderr.contains("it has split DWARF"), "{}", report.stderr);
    }
    Ok(())
}

#[test]
fn split_and_compressed_units_pass_through_the_assembler() -> Result<()> {
    for (name, flags) in
        [("text", "-save-temps"), ("assembled", "-Dreturn=__asm__(\"nop\");return")]
    {
        let flags = format!("-gsplit-dwarf -gz -gdwarf-5 {flags}");
        let folder = Folder::with_program(name, Aarch64, &flags, LLD)?;
        assert!(folder.has_section("work.dwo", ".debug_info.dwo")?);
        assert!(!folder.has_section("work.o", ".debug_info.dwo")?);
        let headers = folder.tool("llvm-readobj-22 --sections work.o")?;
        assert!(headers.contains("SHF_COMPRESSED"), "{name}");
        folder.debug(Gdb, &[])?;
    }
    Ok(())
}

#[test]
fn lldb_reads_split_units_of_wasm() -> Result<()> {
    for (name, flags) in [("wasm-4", "-gdwarf-4 -fdebug-macro"), ("wasm-5", "-gdwarf-5 -gz")] {
        let folder = Folder::with_program(name, Wasm32, &format!("-gsplit-dwarf {flags}"), "")?;
        folder.debug(Lldb, &[])?;
        folder.tool("llvm-dwp-22 -e program -o program.dwp")?;
    }
    Ok(())
}

#[test]
fn several_units_in_one_module_stay_whole() -> Result<()> {
    let folder = Folder::new("dwarf-units", Aarch64)?;
    folder.cc("-g -fdebug-macro -c -emit-llvm main.c scale.c")?;
    folder.tool("llvm-link-22 main.bc scale.bc -o both.bc")?;
    folder.cc("-g -gsplit-dwarf -gpubnames -gdwarf-5 -c both.bc")?;
    folder.0.verify(&folder.0.dir().join("both.o"))?;
    assert_eq!(folder.units("both.o")?.len(), 2);
    assert!(folder.sections("both.dwo")?.is_empty());
    Ok(())
}

#[test]
fn debuggers_expand_macros_from_compressed_sections() -> Result<()> {
    for (version, format, link) in [(4, "zlib", "-static -fuse-ld=bfd"), (5, "zstd", LLD)] {
        let flags = format!("-gdwarf-{version} -fdebug-macro -DGIVEN=5");
        let folder = Folder::with_program(format, Aarch64, &format!("{flags} -gz={format}"), link)?;
        folder.debug(Gdb, MACROS)?;
        folder.debug(Lldb, &MACROS[1..])?;

        folder.cc(&format!("-g -Og -ffunction-sections {flags} -c caller.c -o plain.o"))?;
        folder.tool("llvm-objcopy-22 --decompress-debug-sections caller.o unpacked.o")?;
        let [packed, plain, unpacked] =
            ["caller.o", "plain.o", "unpacked.o"].map(|it| folder.read(it));
        let [packed, plain, unpacked] = [&packed?, &plain?, &unpacked?];
        assert!(debug_sections(unpacked)? == debug_sections(plain)?);
        let strings = debug_sections(packed)?[".debug_str"];
        assert_eq!(strings[0], if format == "zlib" { 1 } else { 2 });
        assert!(2 * strings.len() < debug_sections(plain)?[".debug_str"].len());
    }
    Ok(())
}

#[test]
fn macros_survive_both_encodings_of_ir_and_mir() -> Result<()> {
    let folder = Folder::new("dwarf-macros", Wasm32)?;
    folder.0.write("work.h", HEADER)?;
    folder.0.write("work.c", WORK)?;
    folder.cc("-g -fdebug-macro -DGIVEN=5 -S -emit-llvm work.c")?;
    folder.tool("llvm-as-22 work.ll")?;
    let [text, bitcode] = ["work.ll", "work.bc"].map(|name| folder.0.dir().join(name));
    let mir = folder.0.varloc(&text, &["--emit", "mir", "--stop-after", "input"])?;
    let object = folder.0.varloc(&text, &[])?;
    for input in [bitcode, mir] {
        assert!(fs::read(folder.0.varloc(&input, &[])?)? == fs::read(&object)?);
    }
    let expected = [
        "lineno: 0 macro: GIVEN 5",
        "start_file - lineno: 0",
        "start_file - lineno: 1",
        "lineno: 2 macro: TWICE(x) (2 * (x))",
        "end_file",
        "undef_indirect - lineno: 17 macro: SCALE",
        "lineno: 18 macro: SCALE 9",
        "end_file",
    ];
    require_in_order(&folder.0.dwarfdump(&object, &["--debug-macro"])?, &expected)
}

/// `llvm-dwarfdump --verify` requires `.debug_names` to have every name that it should.
#[test]
fn each_index_has_the_names_of_cxx() -> Result<()> {
    let folder = Folder::new("dwarf-names", Aarch64)?;
    folder.0.copy_in(&fixture("cxx"))?;
    let object = folder.0.dir().join("declarations.o");
    let compile = |flags: &str| {
        folder.cc(&format!("-g -O2 -std=c++20 -c declarations.cpp {flags}"))?;
        folder.0.verify(&object)
    };
    compile("-gpubnames")?;
    let names = folder.0.dwarfdump(&object, &["--debug-names"])?;
    for name in ["\"(anonymous namespace)\"", "\"Point\"", "\"hidden\"", "\"main\""] {
        assert!(names.contains(name), "{name}");
    }
    for (flags, option, expected) in [
        ("-gpubnames -gdwarf-4", "--debug-pubtypes", "\"geometry::Point\""),
        ("-ggnu-pubnames", "--debug-gnu-pubtypes", "EXTERNAL TYPE     \"geometry::Point\""),
        (
            "-gsplit-dwarf",
            "--debug-gnu-pubnames",
            "STATIC   VARIABLE \"(anonymous namespace)::hidden\"",
        ),
    ] {
        compile(flags)?;
        require_in_order(&folder.0.dwarfdump(&object, &[option])?, &[expected])?;
    }
    Ok(())
}

#[test]
fn lldb_looks_names_up_in_the_index_that_the_linker_merged() -> Result<()> {
    let link = format!("{LLD} -Wl,--debug-names");
    let folder = Folder::with_program("merged", Aarch64, "-gpubnames -gsplit-dwarf", &link)?;
    assert!(folder.has_section("program", ".debug_names")?);
    folder.debug(Lldb, &[("p (int)sizeof(struct pair)", "16")])
}

#[test]
fn a_file_with_nothing_in_it_can_be_split() -> Result<()> {
    for target in Target::ALL {
        let folder = Folder::new("dwarf-empty", target)?;
        folder.0.write("empty.c", "typedef int unused;")?;
        for flags in ["-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -gpubnames -fdebug-macro -gz"] {
            folder.cc(&format!("-g -gsplit-dwarf -c empty.c {flags}"))?;
            folder.0.verify(&folder.0.dir().join("empty.o"))?;
        }
    }
    Ok(())
}

#[test]
fn a_split_unit_with_other_locations_has_another_id() -> Result<()> {
    let folder = Folder::new("dwarf-id", Aarch64)?;
    let id = |step: u32| {
        let source =
            format!("void g(void); long f(long k) {{ long j = k + {step}; g(); return k; }}");
        folder.0.write("x.c", source)?;
        folder.cc("-O2 -g -gdwarf-5 -gsplit-dwarf -c x.c")?;
        let dump = folder.tool("llvm-dwarfdump-22 --debug-info x.dwo")?;
        let (_, id) = dump.split_once("DWO_id = ").expect("a split unit has an id");
        anyhow::Ok(id[..18].to_owned())
    };
    assert_ne!(id(1)?, id(2)?);
    Ok(())
}
