//! A signal ends varloc's child and then varloc, and leaves no temporary file.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::thread;

use anyhow::{Context, Result, bail};
use testkit::{Build, Command, Rust, Target, project};

const SIGNALS: [(&str, i32); 3] = [("HUP", 1), ("INT", 2), ("TERM", 15)];

/// A folder with a named pipe, which holds up the program that reads it for as long as we like.
struct Gate(Build);

impl Gate {
    fn new(name: &str, pipe: &str) -> Result<(Self, PathBuf)> {
        let build = Build::new(&format!("signals-{name}"), Target::Aarch64)?;
        let pipe = build.dir().join(pipe);
        build.step(&Command::new("mkfifo").arg(&pipe))?;
        Ok((Self(build), pipe))
    }

    /// Sends `signal` to `command` alone once its child reads `pipe`, and then calls `proceed`.
    fn signal(
        &self,
        command: &Command,
        pipe: &Path,
        signal: &str,
        proceed: impl FnOnce(File) -> Result<Option<File>>,
    ) -> Result<ExitStatus> {
        let command = command.clone().env("TMPDIR", self.0.dir());
        // A shell's background jobs, which we may be one of, ignore SIGINT.
        let command = command.under(["env", "--default-signal"]);
        let mut varloc = command.spawn()?;
        let pipe = pipe.to_owned();
        let opening = thread::spawn(|| File::options().write(true).open(pipe));
        if varloc.wait_until(|| opening.is_finished())?.is_some() {
            bail!("it ended too soon: {:?}", varloc.wait()?);
        }
        let writer = opening.join().expect("opening does not panic")?;
        assert!(self.temporaries()? > 0);
        let id = varloc.id();
        let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children"))?;
        let child =
            Path::new("/proc").join(children.split_whitespace().next().context("no child")?);

        Command::new("sh").args(["-c", &format!("kill -s {signal} {id}")]).run()?;
        let _still_open = proceed(writer)?;
        let status = varloc.wait()?.status;
        assert!(!child.exists(), "{signal}: the child is still running");
        assert_eq!(self.temporaries()?, 0, "{signal}");
        Ok(status)
    }

    fn temporaries(&self) -> Result<usize> {
        let names = fs::read_dir(self.0.dir())?.flatten().map(|entry| entry.file_name());
        Ok(names.filter(|name| name.as_encoded_bytes().starts_with(b".varloc")).count())
    }
}

#[test]
fn while_clang_compiles_or_the_linker_links() -> Result<()> {
    for (input, arguments) in [("x.c", "x.c"), ("x.rsp", "-Wl,@x.rsp -fuse-ld=lld")] {
        let (gate, pipe) = Gate::new("cc", input)?;
        let earlier = gate.0.write("a.out", "an earlier output")?;
        let cc = gate.0.driver("cc")?.args(arguments.split(' '));
        for (name, number) in SIGNALS {
            let status = gate.signal(&cc, &pipe, name, |writer| Ok(Some(writer)))?;
            assert_eq!(status.signal(), Some(number), "{arguments}: {status}");
            assert_eq!(fs::read_to_string(&earlier)?, "an earlier output");
        }
    }
    Ok(())
}

/// The test stands in for cargo, which would not pass a signal on.
#[test]
fn while_rustc_compiles() -> Result<()> {
    let (gate, pipe) = Gate::new("cargo", "x.rs")?;
    let wrapper =
        Rust::get()?.provide(Command::new(project::varloc()?).env("VARLOC_CARGO", "0"))?;
    let wrapper = (wrapper.dir(gate.0.dir()).args(["rustc", "x.rs", "--crate-name=x"])).args([
        "--emit=link",
        "--out-dir=.",
        "--target",
        Target::Aarch64.rust_triple(),
    ]);
    let status = gate.signal(&wrapper, &pipe, "TERM", |writer| Ok(Some(writer)))?;
    assert_eq!(status.signal(), Some(15));
    Ok(())
}

#[test]
fn a_signal_that_is_ignored_stays_so() -> Result<()> {
    let (gate, pipe) = Gate::new("nohup", "x.c")?;
    let cc = gate.0.driver("cc")?.arg("x.c").under(["env", "--ignore-signal=HUP"]);
    let status = gate.signal(&cc, &pipe, "HUP", |mut writer| {
        writer.write_all(b"int main(void) { return 0; }")?;
        Ok(None)
    })?;
    assert!(status.success(), "{status}");
    assert_eq!(gate.0.run(&gate.0.dir().join("a.out"))?, "");
    Ok(())
}
