//! Objects are as linkers expect them.

use anyhow::Result;
use testkit::{Target, require_in_order};

use super::Folder;

const LINKERS: [&str; 2] = ["-fuse-ld=lld", "-fuse-ld=bfd"];

#[test]
fn data_goes_in_the_section_for_its_kind() -> Result<()> {
    let source = r#"const int zeros[16] = {0};
    #pragma clang section bss="b" data="d" rodata="r" relro="p" text="t"
    int blank[1 << 20], filled = 1;
    const int fixed = 0;
    int *const pointer = &filled;
    _Thread_local int own = 1;
    int code(void) { return 3; }"#;
    let folder = Folder::new("kinds", Target::Aarch64, &[("x.c", source)])?;
    for (flag, pointers) in [("-fPIC", "p"), ("-fno-pic", "r")] {
        folder.cc(&format!("{flag} -frecord-command-line -c x.c"))?;
        let symbols = ["zeros", "blank", "filled", "fixed", "pointer", "own", "code"];
        let sections = symbols.map(|symbol| folder.section_of("x.o", symbol).unwrap());
        assert_eq!(sections, [".rodata", "b", "d", "r", pointers, ".tdata", "t"]);
        let headers = folder.tool("llvm-readelf-22 --sections x.o")?;
        let header = |name| headers.lines().find(|line| line.contains(name)).unwrap_or_default();
        assert!(header("] b ").contains("NOBITS") && header("] r ").contains(" A "), "{headers}");
    }
    let recorded = folder.tool("llvm-readelf-22 --string-dump=.GCC.command.line x.o")?;
    require_in_order(&recorded, &["-fno-pic"])
}

#[test]
fn a_variable_that_states_no_alignment_has_the_one_that_llc_gives_it() -> Result<()> {
    let types = [
        "i1",
        "i8",
        "i16",
        "i24",
        "[3 x i8]",
        "{ i8 }",
        "<{ i8, i32 }>",
        "[2 x { i16 }]",
        "[17 x i8]",
        "[2 x i64]",
    ];
    let each = types
        .iter()
        .enumerate()
        .map(|(n, ty)| format!("@v{n} = global {ty} zeroinitializer, section \"s{n}\"\n"));
    let ir: String = each.collect();
    for (target, triple) in
        [(Target::Aarch64, "aarch64-linux-gnu"), (Target::Wasm32, "wasm32-wasi")]
    {
        let text = format!("target triple = \"{triple}\"\n{ir}");
        let folder = Folder::new("alignments", target, &[("x.ll", &text)])?;
        let alignments = |object: std::path::PathBuf| {
            let yaml = folder.0.step(&testkit::Command::new("obj2yaml-22").arg(object))?;
            let lines: Vec<_> =
                yaml.lines().map(str::split_whitespace).map(Vec::from_iter).collect();
            let is_ours =
                |line: &[&str]| matches!(line, [.., "Name:", name] if name.starts_with('s'));
            let named = lines.split(|line| is_ours(line)).skip(1).take(types.len());
            let found = named.map(|rest| {
                rest.iter().find(|line| line[0].contains("Align")).map(|line| line[1].to_owned())
            });
            anyhow::Ok(found.collect::<Vec<_>>())
        };
        let theirs = alignments(folder.0.llc(&folder.path("x.ll"), &[])?)?;
        assert_eq!(theirs.iter().flatten().count(), types.len());
        assert_eq!(alignments(folder.0.varloc(&folder.path("x.ll"), &[])?)?, theirs, "{triple}");
    }
    Ok(())
}

#[test]
fn a_named_section_is_an_array_in_the_order_of_the_source() -> Result<()> {
    let source = r#"#include <stdio.h>
    struct entry { long number; const char *name; };
    #define ENTRY __attribute__((section("table"))) const struct entry
    ENTRY a = {1, "a"};
    int between = 9;
    ENTRY b = {2, 0};
    ENTRY c = {3, "c"};
    ENTRY d = {0, 0};
    extern const struct entry __start_table[], __stop_table[];
    const void *volatile used = &b;
    int main(void) {
      const struct entry *volatile start = __start_table, *volatile stop = __stop_table;
      for (const struct entry *it = start; it < stop; it++) printf("%ld%s ", it->number, it->name ? it->name : "");
      return used != start + 1 || between != 9;
    }"#;
    let aarch64 = Folder::new("order", Target::Aarch64, &[("x.c", source)])?;
    let wasm = Folder::new("order", Target::Wasm32, &[("x.c", source)])?;
    for (folder, flags) in [(&aarch64, "-fno-pic -no-pie"), (&aarch64, "-fPIE"), (&wasm, "")] {
        assert_eq!(
            folder.output_of(&format!("-O2 -g {flags} -Wl,--gc-sections x.c"))?,
            "1a 2 3c 0"
        );
    }
    Ok(())
}

#[test]
fn groups_and_associated_sections_stay_or_go_together() -> Result<()> {
    let unit = |own: &str| {
        format!(
            r#"target triple = "aarch64-unknown-linux-gnu"
$used = comdat nodeduplicate
$unused = comdat nodeduplicate
@used = internal global i32 0, comdat
@partner_{own} = global i32 1, section "partners", comdat($used)
@unused = internal global i32 0, comdat
@orphan_{own} = global i32 1, section "partners", comdat($unused)
@note_{own} = global i32 1, section "notes", !associated !0
@stale_{own} = global i32 1, section "notes", !associated !1
define i32 @{own}() section ".text.{own}" {{
  %value = load volatile i32, ptr @used
  ret i32 %value
}}
!0 = !{{ptr @{own}}}
!1 = !{{ptr @unused}}"#
        )
    };
    let main = "int a(void), b(void); int main(void) { return a() + b(); }";
    let files = [("a.ll", &*unit("a")), ("b.ll", &unit("b")), ("main.c", main)];
    let folder = Folder::new("groups", Target::Aarch64, &files)?;
    folder.cc("-w -c a.ll b.ll main.c")?;
    for linker in LINKERS {
        folder.output_of(&format!("{linker} -Wl,--gc-sections a.o b.o main.o"))?;
        let symbols = ["partner_a", "partner_b", "orphan_a", "note_a", "note_b", "stale_b"];
        let sections = symbols.map(|symbol| folder.section_of("a.out", symbol).unwrap());
        assert_eq!(
            sections,
            ["partners", "partners", "nowhere", "notes", "notes", "nowhere"],
            "{linker}"
        );
    }
    Ok(())
}

#[test]
fn a_library_without_interposition_calls_its_own_functions() -> Result<()> {
    let library =
        "__attribute__((noinline)) int which(void) { static volatile int one = 1; return one; }
    int called(void) { return which(); }
    int (*taken(void))(void) { return which; }";
    let main = r#"int printf(const char *, ...), called(void), (*taken(void))(void);
    int which(void) { return 2; }
    int main(void) { printf("%d %d", called(), taken()()); }"#;
    let folder =
        Folder::new("interposition", Target::Aarch64, &[("x.c", library), ("main.c", main)])?;
    for (flag, shown) in
        [("-fno-semantic-interposition", "1 1"), ("-fsemantic-interposition", "2 2")]
    {
        for linker in LINKERS {
            folder.cc(&format!("-O2 -g -fPIC {flag} -shared {linker} x.c -o libx.so"))?;
            assert_eq!(folder.output_of("main.c libx.so -Wl,-rpath,$ORIGIN")?, shown, "{linker}");
        }
    }
    Ok(())
}

#[test]
fn a_pragma_links_its_library() -> Result<()> {
    let main = "#pragma comment(lib, \"m\")
    double cbrt(double), cube = 27;
    int main(void) { return cbrt(cube) < 2.9; }";
    Folder::new("library", Target::Aarch64, &[("x.c", main)])?.output_of("-static x.c").map(drop)
}

#[test]
fn constructors_and_destructors_may_return_values_on_wasm() -> Result<()> {
    let source = r#"int puts(const char *);
    __attribute__((constructor)) int first(void) { return puts("first"); }
    __attribute__((destructor)) double last(void) { return puts("last"); }
    int main(void) { puts("main"); }"#;
    let alone = "volatile int ran;
    __attribute__((constructor)) long long first(void) { return ran = 7; }";
    let folder =
        Folder::new("constructors", Target::Wasm32, &[("x.c", source), ("alone.c", alone)])?;
    assert_eq!(folder.output_of("x.c")?, "first\nmain\nlast");
    let ir = folder.0.clang(&folder.path("alone.c"), &[])?;
    folder.0.verify(&folder.0.varloc(&ir, &["--emit", "module"])?)
}

#[test]
fn lowered_atomics_never_meet_a_shared_memory() -> Result<()> {
    let folder =
        Folder::new("shared-memory", Target::Wasm32, &[("x.c", "int n; void f(void) { WORK; }")])?;
    for (work, is_refused) in [
        ("n++", false),
        ("__atomic_fetch_add(&n,1,__ATOMIC_SEQ_CST)", true),
        ("__atomic_store_n(&n,1,__ATOMIC_RELAXED)", true),
        ("__atomic_thread_fence(__ATOMIC_ACQUIRE)", true),
    ] {
        folder.cc(&format!("-O2 -DWORK={work} -c x.c"))?;
        let link = "-nostdlib -Wl,--no-entry,--shared-memory,--features=atomics x.o";
        let complaint = folder.try_cc(link)?.stderr;
        assert_eq!(complaint.contains("disallowed by x.o"), is_refused, "{work}: {complaint}");
    }
    Ok(())
}
