//! What a user asks for is done: programs show it when they run, and linkers in what they make.

mod code;
mod conventions;
mod errors;
mod hardening;
mod instruments;
mod machine;
mod objects;
mod profiles;

use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Command, Output, Target, fixture};

/// A folder in which `varloc cc` and other tools run. Their arguments are parted by spaces.
struct Folder(Build);

impl Folder {
    /// Starts with `fixtures/requests`, and these other files.
    fn new(name: &str, target: Target, files: &[(&str, &str)]) -> Result<Self> {
        let build = Build::new(&format!("requests-{name}"), target)?.on_newest_processor();
        build.copy_in(&fixture("requests"))?;
        files.iter().try_for_each(|(name, text)| build.write(name, text).map(drop))?;
        Ok(Self(build))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.dir().join(name)
    }

    fn try_cc(&self, args: &str) -> Result<Output> {
        self.0.try_step(&self.0.driver("cc")?.arg("--varloc-verify").args(args.split_whitespace()))
    }

    /// Requires success in silence.
    #[track_caller]
    fn cc(&self, args: &str) -> Result<()> {
        let output = self.try_cc(args)?;
        assert_eq!(output.stderr, "", "{args}");
        output.success().map(drop)
    }

    fn clang(&self, args: &str) -> Result<String> {
        self.tool(&format!("clang-22 {} {args}", self.0.target().clang_args().join(" ")))
    }

    fn tool(&self, line: &str) -> Result<String> {
        let mut words = line.split_whitespace();
        let command = Command::new(words.next().unwrap_or_default()).args(words);
        self.0.step(&command.dir(self.0.dir()))
    }

    fn try_run(&self, program: &str) -> Result<Output> {
        self.0.try_step(&self.0.runner(&self.path(program), &[])?)
    }

    /// Builds `a.out`, and gives what it prints.
    #[track_caller]
    fn output_of(&self, args: &str) -> Result<String> {
        let linker = if self.0.target() == Target::Aarch64 { "-fuse-ld=lld" } else { "" };
        self.cc(&format!("{linker} {args} -o a.out"))?;
        Ok(self.try_run("a.out")?.success()?.trim_end().into())
    }

    /// What clang's build of the same prints.
    fn clangs_output_of(&self, args: &str) -> Result<String> {
        let linker = if self.0.target() == Target::Aarch64 { "-fuse-ld=lld" } else { "" };
        self.clang(&format!("{linker} {args} -o peer"))?;
        Ok(self.try_run("peer")?.success()?.trim_end().into())
    }

    /// Compiles `x.c`, and disassembles it.
    #[track_caller]
    fn code_of(&self, flags: &str) -> Result<String> {
        self.cc(&format!("{flags} -c x.c"))?;
        self.tool("llvm-objdump-22 --disassemble --reloc --no-show-raw-insn --no-leading-addr x.o")
    }

    /// The section of each symbol of an ELF file.
    fn section_of(&self, file: &str, symbol: &str) -> Result<String> {
        let table = self.tool(&format!("llvm-objdump-22 --syms {file}"))?;
        let row = table.lines().find(|row| row.ends_with(&format!(" {symbol}")));
        let before_size = row.and_then(|row| row.split('\t').next());
        Ok(before_size.and_then(|it| it.rsplit(' ').next()).unwrap_or("nowhere").into())
    }
}
