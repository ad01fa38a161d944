//! Code that LLVM has instrumented: for coverage, for profiles, and for the sanitizers.

use anyhow::Result;
use testkit::Target;

use super::Folder;

const COUNTED: &str = "volatile int sink, limit = 10;
static void odd(int i) { sink += i; }
int main(void) {
  for (int i = 0; i < limit; i++)
    if (i % 2 && i > 2) odd(i);
}";

#[test]
fn counters_count_as_in_clangs_unoptimised_build() -> Result<()> {
    let folder = Folder::new("counters", Target::Aarch64, &[("x.c", COUNTED)])?;
    folder.clang("-c counters.c")?;
    for (flags, part) in [
        ("-fprofile-instr-generate -fcoverage-mapping", "entered 4"),
        ("-fprofile-generate", "entered 4"),
        ("--coverage", "4"),
        ("-fsanitize-coverage=trace-pc-guard,pc-table", "code code"),
    ] {
        // Linking without the flags leaves out the libraries.
        folder.clang(&format!("-O0 {flags} -c x.c -o peer.o"))?;
        let expected = folder.clangs_output_of("peer.o counters.o")?;
        folder.cc(&format!("-O2 -g {flags} -c x.c"))?;
        assert_eq!(folder.clangs_output_of("x.o counters.o")?, expected, "{flags}");
        assert!(expected.contains(part), "{flags}: {expected}");
    }
    Ok(())
}

#[test]
fn a_profile_and_a_coverage_map_are_read_on_both_targets() -> Result<()> {
    for target in Target::ALL {
        let source = "int f(int x) { return x ? 1 : 2; }";
        let folder = Folder::new("coverage-map", target, &[("x.c", source)])?;
        folder.cc("-O2 -g -fprofile-instr-generate -fcoverage-mapping -c x.c")?;
        let ir = folder.clang("-fprofile-instr-generate -S -emit-llvm x.c -o -")?;
        let record = ir.lines().find(|line| line.starts_with("@__profd_f")).unwrap_or_default();
        let hash =
            record.split("i64 ").nth(2).and_then(|it| it.split(',').next()).unwrap_or_default();
        folder.0.write("x.proftext", format!("f\n{hash}\n2\n70\n30\n"))?;
        folder.tool("llvm-profdata-22 merge x.proftext -o x.profdata")?;
        if target == Target::Aarch64 {
            let shown = folder.tool("llvm-cov-22 show x.o --instr-profile x.profdata")?;
            assert!(shown.contains("70|int f(int x)"), "{shown}");
        }
        folder.cc("-O2 -fprofile-use=x.profdata -c x.c")?;
    }
    Ok(())
}

/// GCC's run-time libraries are built from the same source as clang's.
#[test]
#[ignore = "takes minutes"]
fn the_sanitizers_find_each_fault_and_no_other() -> Result<()> {
    let folder = Folder::new("sanitizers", Target::Aarch64, &[])?;
    // Each run takes qemu a second or two, to map the shadow memory.
    let address = [("global", "global-buffer-overflow"), ("variable", "dynamic-stack-buffer")];
    for (sanitizer, library, faults) in [
        ("address", "asan", &address[..]),
        ("hwaddress", "hwasan", &[("local", "tag-mismatch")]),
        ("undefined", "ubsan", &[("overflow", "signed integer overflow")]),
    ] {
        folder
            .cc(&format!("-O2 -g -fsanitize={sanitizer} -fno-sanitize-recover=all -c faults.c"))?;
        assert_eq!(folder.output_of(&format!("faults.o -l{library}"))?, "0", "{sanitizer}");
        for (fault, report) in faults {
            let output = folder.0.try_step(&folder.0.runner(&folder.path("a.out"), &[fault])?)?;
            assert!(
                !output.status.success() && output.stderr.contains(report),
                "{fault}: {}",
                output.stderr
            );
        }
    }
    Ok(())
}

/// `thread` and `memory` have no library that runs under qemu.
#[test]
fn the_sanitizers_checks_compile_and_leave_an_array_its_location() -> Result<()> {
    let folder = Folder::new("sanitizer-checks", Target::Aarch64, &[])?;
    for (sanitizer, routine) in [
        ("address", "__asan_report_load4"),
        ("hwaddress", "__hwasan_"),
        ("undefined", "__ubsan_handle_add_overflow"),
        ("thread", "__tsan_read4"),
        ("memory", "__msan_warning"),
    ] {
        folder.cc(&format!("-O2 -g -fsanitize={sanitizer} -c faults.c"))?;
        assert!(folder.tool("llvm-nm-22 --undefined-only faults.o")?.contains(routine));
        let array = folder.tool("llvm-dwarfdump-22 --name=local faults.o")?;
        assert!(array.contains("DW_AT_location"), "{sanitizer}: {array}");
    }
    Ok(())
}
