//! gdb prints thread-local variables on AArch64, whichever linker placed them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, ensure};
use testkit::{Build, Command, Debugger, STRICT, Target, fixture, require_in_order};

const SYSROOT: &str = "/usr/aarch64-linux-gnu";

/// Stands between gdb and qemu, whose stub can't say where a thread's storage is as gdbserver does.
/// The session says so first, in a packet `Block:ADDRESS`, from what the program's C library told it.
fn relay(gdb: UnixStream, mut qemu: UnixStream) -> Result<()> {
    let (mut replies, mut to_gdb) = (qemu.try_clone()?, gdb.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut to_gdb));
    let (mut gdb, mut block) = (BufReader::new(gdb), 0);
    while let Some(&first) = gdb.fill_buf()?.first() {
        let mut packet = Vec::new();
        if first == b'$' {
            gdb.read_until(b'#', &mut packet)?;
        }
        gdb.by_ref().take(if first == b'$' { 2 } else { 1 }).read_to_end(&mut packet)?;
        let text = String::from_utf8_lossy(&packet);
        let reply = match text.split([':', ',', '#']).collect::<Vec<_>>()[..] {
            ["$Block", address, _] => {
                block = u64::from_str_radix(address, 16)?;
                "OK".to_owned()
            }
            ["$qGetTLSAddr", _, offset, ..] => {
                format!("{:x}", block + u64::from_str_radix(offset, 16)?)
            }
            _ => {
                qemu.write_all(&packet)?;
                continue;
            }
        };
        write!(gdb.get_mut(), "+${reply}#{:02x}", reply.bytes().fold(0, u8::wrapping_add))?;
    }
    Ok(())
}

/// Runs gdb's commands, going on after errors, and returns all that it printed.
fn session(build: &Build, program: &Path, commands: &[String]) -> Result<String> {
    let dir = tempfile::tempdir()?;
    let [stub, proxy] = ["stub", "proxy"].map(|name| dir.path().join(name));
    let qemu = Command::new("qemu-aarch64").args(["-L", SYSROOT, "-g"]).arg(&stub).arg(program);
    let mut qemu = qemu.spawn()?;
    qemu.wait_until(|| stub.exists())?;
    let listener = UnixListener::bind(&proxy)?;
    thread::spawn(move || relay(listener.accept()?.0, UnixStream::connect(stub)?));
    let start = [format!("set sysroot {SYSROOT}"), format!("target remote {}", proxy.display())];
    let commands = start.iter().chain(commands).flat_map(|command| ["-ex", command]);
    let gdb = Command::new("gdb-multiarch").args(["-nx", "-batch"]).args(commands).arg(program);
    let output = build.try_step(&gdb.dir(build.dir()))?;
    Ok(output.stdout + &output.stderr)
}

fn objects(build: &Build, version: &str) -> Result<[PathBuf; 2]> {
    let object = |file| {
        let flags = [STRICT, &["-O1", "-fPIC"]].concat();
        let ir = build.clang(&fixture("debuggers").join(file), &flags)?;
        build.varloc(&ir, &["--data-sections", "--dwarf-version", version])
    };
    Ok([object("thread-locals.c")?, object("thread-locals.other.c")?])
}

/// Stops in each of the two threads. The other file's variables are in the block with this number.
fn check(build: &Build, program: &Path, other_block: usize) -> Result<()> {
    build.verify(program)?;
    let select = |block| format!(r#"eval "maint packet Block:%lx", blocks[{block}]"#);
    let stop = [
        "continue",
        &select(other_block),
        "print {private, hidden}",
        "up 2",
        &select(0),
        r#"printf "%d %d %d %d %d\n", exported, zeroed, replaceable, private, inner"#,
    ]
    .map(String::from);
    let start = ["set breakpoint pending on", "set solib-search-path .", "break stop"];
    let end = ["print unused".to_owned()];
    let commands = [&start.map(String::from)[..], &stop, &stop, &end].concat();
    let expected = [
        "{71, 81}",
        "11 1 31 51 61",
        "{72, 82}",
        "12 2 32 52 62",
        // The linker dropped `unused`.
        "Cannot access memory at address 0x10",
    ];
    build.explain(require_in_order(&session(build, program, &commands)?, &expected))
}

#[test]
fn gdb_prints_each_threads_own_variables() -> Result<()> {
    for (linker, version) in [("lld", "4"), ("bfd", "5")] {
        let build = Build::new(&format!("thread-locals-{linker}"), Target::Aarch64)?;
        let [main, other] = objects(&build, version)?;
        let link = |inputs: &[&PathBuf], kind: &[&str]| {
            let clang = Command::new("clang-22").args(Target::Aarch64.clang_args()).args(inputs);
            let clang = clang.arg(format!("-fuse-ld={linker}")).arg("-Wl,--gc-sections").args(kind);
            let output = build.dir().join(kind[0].trim_start_matches('-'));
            // GNU ld complains of some relocations and succeeds, even with `--fatal-warnings`.
            let said = build.try_step(&clang.arg("-o").arg(&output))?.stderr;
            ensure!(said.is_empty(), "{said}");
            Ok(output)
        };
        check(&build, &link(&[&main, &other], &["-static"])?, 0)?;
        let library = link(&[&other], &["-shared", "-Wl,-soname,shared"])?;
        check(&build, &link(&[&main, &library], &["-pie", "-Wl,-rpath,$ORIGIN"])?, 1)?;
    }
    Ok(())
}

#[test]
fn gdb_finds_thread_locals_from_a_split_unit() -> Result<()> {
    let build = Build::new("thread-locals-split", Target::Aarch64)?;
    let sources =
        ["thread-locals.c", "thread-locals.other.c"].map(|it| fixture("debuggers").join(it));
    let cc = build.driver("cc")?.args(["-O1", "-g", "-gsplit-dwarf", "-fdata-sections", "-static"]);
    let cc = cc
        .args([
            "-fuse-ld=lld",
            "-Wl,--gc-sections",
            "--varloc-optimiser=llvm",
            "--varloc-debugger=gdb",
        ])
        .args(&sources);
    check(&build, &build.make(cc, &sources[0], "elf")?, 0)
}

/// lldb 22 would look for the thread's storage in the wrong place.
#[test]
fn lldb_stops_short_of_a_thread_local() -> Result<()> {
    let build = Build::new("thread-locals-lldb", Target::Aarch64)?;
    let program = build.link(&objects(&build, "4")?, &[])?;
    let commands = ["b stop", "continue", "target variable hidden"];
    let transcript = build.debug(Debugger::Lldb, &program, &commands)?;
    require_in_order(&transcript, &["hidden = <", "DW_OP_call2"])
}
