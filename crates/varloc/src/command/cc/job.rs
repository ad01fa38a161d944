//! One command of the driver's plan.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

use super::response::{self, os_string, quoted};
use crate::command::backend::request::is_among;
use crate::command::process;

/// A program and its arguments.
#[derive(Clone)]
pub struct Job {
    words: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// clang generates code and writes an object.
    Object,
    /// clang generates code and writes it as text.
    Assembly,
    /// clang does anything else: it preprocesses, assembles, or writes IR or a precompiled header.
    Clangs,
    /// Rewrites a linked module, which would leave its locations wrong.
    WasmOpt,
    /// Any other program, which is nearly always the linker.
    Tool,
}

impl Job {
    /// Reads a job from the start of `text`, if one is there: a line of words, each after a space
    /// and in quotes, with a backslash before a special character.
    pub fn parse(text: &mut &[u8]) -> Option<Self> {
        let mut rest = *text;
        let mut words = Vec::new();
        while let Some(quoted) = rest.strip_prefix(b" \"") {
            let (mut word, mut bytes) = (Vec::new(), quoted.iter());
            loop {
                match bytes.next()? {
                    b'"' => break,
                    b'\\' => word.push(*bytes.next()?),
                    &byte => word.push(byte),
                }
            }
            words.push(os_string(word));
            rest = bytes.as_slice();
        }
        if words.is_empty() {
            return None;
        }
        *text = rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n"))?;
        Some(Job { words })
    }

    pub fn kind(&self) -> Kind {
        match self.arguments().first().and_then(|word| word.to_str()) {
            Some("-cc1") if self.has("-emit-obj") => Kind::Object,
            Some("-cc1") if self.has("-S") => Kind::Assembly,
            Some("-cc1" | "-cc1as") => Kind::Clangs,
            _ if self.program().file_stem() == Some("wasm-opt".as_ref()) => Kind::WasmOpt,
            _ => Kind::Tool,
        }
    }

    pub fn program(&self) -> &Path {
        Path::new(&self.words[0])
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.words[1..]
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments().iter().any(|word| word == flag)
    }

    pub fn push(&mut self, word: impl Into<OsString>) {
        self.words.push(word.into());
    }

    /// Removes each `FLAG` and `FLAG=VALUE`.
    pub fn remove(&mut self, flag: &str) {
        self.words.retain(|word| !word.to_str().is_some_and(|word| is_among(&[flag], word)));
    }

    /// The word after the last `flag`.
    pub fn value(&self, flag: &str) -> Option<&OsStr> {
        self.index_of_value(flag).map(|index| &*self.words[index])
    }

    fn index_of_value(&self, flag: &str) -> Option<usize> {
        self.words.windows(2).rposition(|pair| pair[0] == flag).map(|index| index + 1)
    }

    /// The file that a job of clang's reads: the word after `-x LANGUAGE`, or else the last.
    pub fn input(&self) -> &Path {
        let after_language = self.index_of_value("-x").and_then(|index| self.words.get(index + 1));
        Path::new(after_language.unwrap_or(&self.words[self.words.len() - 1]))
    }

    pub fn output(&self) -> Result<PathBuf> {
        self.path("-o").context("clang's plan names no output")
    }

    /// The file that the word after `flag` names.
    pub fn path(&self, flag: &str) -> Option<PathBuf> {
        let name = self.value(flag)?;
        let folder = self.value("-working-directory").filter(|_| name != "-");
        Some(Path::new(folder.unwrap_or_default()).join(name))
    }

    pub fn with_output(&self, output: &Path) -> Self {
        self.with_file("-o", output)
    }

    /// The same job with another file in `FLAG FILE` or `FLAG=FILE`, if it has that flag.
    pub fn with_file(&self, flag: &str, file: &Path) -> Self {
        let mut job = self.clone();
        if let Some(index) = self.index_of_value(flag) {
            job.words[index] = file.into();
        }
        let joined = format!("{flag}=");
        for word in &mut job.words {
            if word.as_encoded_bytes().starts_with(joined.as_bytes()) {
                *word = [joined.as_ref(), file.as_os_str()].into_iter().collect();
            }
        }
        job
    }

    pub fn with_ir_as_input(mut self, ir: &Path) -> Self {
        if let Some(index) = self.index_of_value("-x") {
            self.words.splice(index..self.words.len().min(index + 2), ["ir".into(), ir.into()]);
        }
        self
    }

    /// Whether the job's input is IR, and so may have been optimised already.
    pub fn reads_ir(&self) -> bool {
        self.value("-x").is_some_and(|language| language == "ir")
    }

    /// The same job up to the back end, whose IR it writes to `ir` as bitcode.
    pub fn stopped_at_ir(&self, ir: &Path) -> Self {
        let mut job = self.with_output(ir);
        for word in job.words.iter_mut().filter(|word| *word == "-emit-obj" || *word == "-S") {
            *word = "-emit-llvm-bc".into();
        }
        job
    }

    /// The same job for one that writes bitcode, but with text as its output.
    pub fn writing_text(&self) -> Self {
        let mut job = self.clone();
        job.words
            .iter_mut()
            .filter(|it| *it == "-emit-llvm-bc")
            .for_each(|it| *it = "-emit-llvm".into());
        job
    }

    pub fn run(&self, stdin: Stdio, scratch: &Path) -> Result<()> {
        let run = |command: &mut Command| Ok((process::status(command)?, Vec::new()));
        self.run_by(run, stdin, scratch)?.0
    }

    /// As [`Self::run`], but keeps back what the job writes on standard error.
    pub fn run_quietly(&self, stdin: Stdio, scratch: &Path) -> Result<(Result<()>, Vec<u8>)> {
        self.run_by(process::status_and_errors, stdin, scratch)
    }

    /// Arguments that are too long for the system go through a file in `scratch`.
    fn run_by(
        &self,
        run: impl Fn(&mut Command) -> io::Result<(ExitStatus, Vec<u8>)>,
        stdin: Stdio,
        scratch: &Path,
    ) -> Result<(Result<()>, Vec<u8>)> {
        let mut command = Command::new(self.program());
        let ended = match run(command.args(self.arguments()).stdin(stdin)) {
            Err(error) if error.kind() == ErrorKind::ArgumentListTooLong => {
                let word = response::write(&scratch.join("arguments"), self.arguments())?;
                run(Command::new(self.program()).arg(word))
            }
            ended => ended,
        };
        let (status, messages) = ended.with_context(|| process::cannot_start(&command))?;
        Ok((process::check(&command, status), messages))
    }
}

/// As the driver shows a job. CMake finds the system's libraries in this.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |word: &OsString| {
            !word.is_empty() && !word.as_encoded_bytes().iter().any(|byte| b" \"\\$".contains(byte))
        };
        self.words.iter().enumerate().try_for_each(|(index, word)| {
            match index > 0 && is_plain(word) {
                true => write!(f, " {}", word.display()),
                false => f.write_str(&String::from_utf8_lossy(&quoted(std::slice::from_ref(word)))),
            }
        })
    }
}
