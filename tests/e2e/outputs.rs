//! However a write goes wrong, each command leaves its earlier output as it was.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Result;
use testkit::{Build, Command, Output, Target};

const EARLIER: &str = "an earlier output";
const OUTPUT: &str = "folder/output";

/// Its IR is a few kilobytes, and all that is made from it but MIR is larger than [`ROOM`].
const SOURCE: &str = "char large[1 << 17] = {1};\nint main(int n, char **v) { return large[n]; }\n";
const ROOM: &str = "--fsize=65536";
const NO_ROOM: &str = "--fsize=100";

/// A command that writes [`OUTPUT`].
struct Writer {
    build: Build,
    command: Command,
    /// A limit on the size of files that only the output exceeds.
    limit: &'static str,
}

impl Writer {
    fn output(&self) -> PathBuf {
        self.build.dir().join(OUTPUT)
    }

    /// Runs the command through `wrapper`, and requires that it fails and harms nothing.
    #[track_caller]
    fn fail(&self, wrapper: &[&str]) -> Result<Output> {
        let output = self.build.try_step(&self.command.clone().under(wrapper))?;
        assert!(!output.status.success(), "{wrapper:?} {}", self.command);
        assert!(fs::read(self.output())? == EARLIER.as_bytes(), "{wrapper:?} {}", self.command);
        Ok(output)
    }

    fn files_beside_output(&self) -> Result<usize> {
        Ok(fs::read_dir(self.build.dir().join("folder"))?.count() - 1)
    }
}

fn each_writer(name: &str, test: impl Fn(&Writer) -> Result<()>) -> Result<()> {
    use Target::{Aarch64, Wasm32};
    for (target, line, limit) in [
        (Aarch64, "compile x.ll -o", ROOM),
        (Wasm32, "compile x.ll --emit module -o", ROOM),
        (Wasm32, "compile x.ll --emit mir -o", NO_ROOM),
        (Aarch64, "report x.varloc.o --html", NO_ROOM),
        (Aarch64, "cc -c x.c -o", ROOM),
        (Aarch64, "cc x.varloc.o -o", ROOM),
        (Wasm32, "c++ x.varloc.o -o", ROOM),
    ] {
        let build = Build::new(&format!("outputs-{name}"), target)?;
        build.varloc(&build.clang(&build.write("x.c", SOURCE)?, &[])?, &[])?;
        fs::create_dir(build.dir().join("folder"))?;
        build.write(OUTPUT, EARLIER)?;
        let mut words = line.split(' ');
        let command = match words.next().unwrap_or_default() {
            driver @ ("cc" | "c++") => build.driver(driver)?,
            other => Command::varloc(other)?.dir(build.dir()),
        };
        // A killed command cannot tidy up.
        let command = command.args(words).arg(OUTPUT).env("TMPDIR", build.dir());
        test(&Writer { build, command, limit })?;
    }
    Ok(())
}

/// A limit on the size of files fails a write part of the way through, as a full disk does. With its
/// signal left on, it kills the writer at that moment instead.
#[test]
fn a_full_disk_or_a_kill_in_mid_write() -> Result<()> {
    each_writer("full", |writer| {
        let limit = ["prlimit", "--core=0", writer.limit];
        let full = writer.fail(&[&["env", "--ignore-signal=XFSZ"], &limit[..]].concat())?;
        assert!(full.status.code() == Some(1) && !full.stderr.is_empty(), "{full:?}");
        assert_eq!(writer.files_beside_output()?, 0, "{full:?}");

        let killed = writer.fail(&limit)?;
        let is_link = writer.command.to_string().contains("x.varloc.o -o");
        assert!(is_link || killed.status.code().is_none(), "{killed:?}");

        writer.build.step(&writer.command)?;
        assert!(fs::read(writer.output())?.len() > 100);
        Ok(())
    })
}

#[test]
fn an_unwritable_folder() -> Result<()> {
    each_writer("unwritable", |writer| {
        let folder = writer.build.dir().join("folder");
        // Permissions bind root only without this capability.
        let is_root = fs::metadata(&folder)?.uid() == 0;
        let wrapper = ["setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override"];
        fs::set_permissions(&folder, Permissions::from_mode(0o555))?;
        let output = writer.fail(if is_root { &wrapper } else { &[] });
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        let Output { status, stderr, .. } = output?;
        assert_eq!(status.code(), Some(1));
        assert!(stderr.starts_with("error: cannot write folder/output: Permission"), "{stderr}");
        Ok(())
    })
}

/// The writing end of a pipe that nobody reads.
fn closed_pipe() -> Result<Stdio> {
    Ok(io::pipe()?.1.into())
}

#[test]
fn closed_pipes_for_messages() -> Result<()> {
    each_writer("pipe", |writer| {
        let status = || {
            let mut command = writer.command.to_std();
            anyhow::Ok(command.stdout(closed_pipe()?).stderr(closed_pipe()?).status()?)
        };
        assert!(status()?.success(), "{}", writer.command);
        let whole = fs::read(writer.output())?;
        assert!(whole.len() > 100);

        for input in ["x.c", "x.ll", "x.varloc.o"] {
            writer.build.write(input, "\u{1} spoilt")?;
        }
        let status = status()?;
        assert!(!status.success() && status.code() != Some(101), "{status}: {}", writer.command);
        assert!(fs::read(writer.output())? == whole, "{}", writer.command);
        Ok(())
    })
}

#[test]
fn a_pipe_that_closes_in_the_middle_of_the_input_or_output() -> Result<()> {
    let build = Build::new("outputs-streams", Target::Wasm32)?;
    let ir = build.clang(&build.write("x.c", SOURCE)?, &[])?;
    let earlier = build.write("x.o", EARLIER)?;
    let compile = Command::varloc("compile")?;

    let (reader, mut writer) = io::pipe()?;
    let text = fs::read(&ir)?;
    writer.write_all(&text[..text.len() / 2])?;
    drop(writer);
    let cut = compile.clone().args(["-", "-o"]).arg(&earlier).to_std().stdin(reader).output()?;
    assert_eq!((cut.status.code(), fs::read(earlier)?), (Some(1), EARLIER.into()));

    // A reader such as `head` may leave when it likes, but a full device is an error.
    let to_stdout = compile.arg(ir).args(["-o", "-"]);
    let unread = to_stdout.to_std().stdout(closed_pipe()?).output()?;
    assert!(unread.status.success() && unread.stderr.is_empty());
    let device = fs::File::options().write(true).open("/dev/full")?;
    let full = to_stdout.to_std().stdout(device).output()?;
    assert!(String::from_utf8(full.stderr)?.starts_with("error: cannot write -: No space"));
    Ok(())
}
