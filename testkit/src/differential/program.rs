//! A program that varloc and llc each compile from the same IR.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::jobs::ensure_same_text;
use crate::toolkit::{Entry, Llvm, cxx, setjmp};
use crate::{Build, Command, Level, Target, WasmEh, code_bytes, files_ending_in};

/// `llc -O0` is not a safe reference: it has miscompiled optimised IR.
const REFERENCE_LEVEL: Level = Level::O2;
pub(super) const REFERENCE_CPU_SECONDS: u32 = 120;

/// One source file, and the cached files that follow from it.
pub struct Unit {
    name: String,
    target: Target,
    is_cxx: bool,
    /// Whether its `longjmp` throws a wasm exception.
    has_wasm_setjmp: bool,
    llvm: Llvm,
    /// What writes the IR.
    front_end: Command,
    /// What writes it as bitcode, unless that is in the entry already.
    to_bitcode: Option<Command>,
    entry: Entry,
    /// An archive of its language's libraries.
    runtime: Option<PathBuf>,
}

impl Unit {
    /// `source` as clang compiles it with `flags`. Of its headers, only those in its own folder may ever change.
    pub(super) fn new(source: &Path, target: Target, llvm: Llvm, flags: &[&str]) -> Result<Self> {
        let [clang, to_bitcode] = [llvm.clang_to_ir(target), llvm.clang_to_bitcode(target)]
            .map(|clang| clang.args(cxx::clang_args(source, target)).args(flags));
        let name =
            source.file_stem().context("a source file has a name")?.to_string_lossy().into_owned();
        let entry = Entry::new(&name, (clang.to_string(), contents_with_headers(source)?))?;
        Ok(Self {
            name,
            target,
            is_cxx: cxx::is_source(source),
            has_wasm_setjmp: setjmp::is_asked_for(flags),
            llvm,
            front_end: clang.arg(source),
            to_bitcode: Some(to_bitcode.arg(source)),
            entry,
            runtime: None,
        })
    }

    /// The IR that another `front_end` has left in `entry`, as `NAME.ll` and `NAME.bc`.
    pub(super) fn of_ir(
        name: &str,
        target: Target,
        front_end: &Command,
        entry: &Entry,
        runtime: Option<&Path>,
    ) -> Self {
        Self {
            name: name.into(),
            target,
            is_cxx: false,
            has_wasm_setjmp: false,
            llvm: Llvm::V22,
            front_end: front_end.clone(),
            to_bitcode: None,
            entry: entry.clone(),
            runtime: runtime.map(Path::to_owned),
        }
    }

    /// The file of its IR, which is made on first use.
    pub fn ir(&self) -> Result<PathBuf> {
        self.entry.output_of(&format!("{}.ll", self.name), || Ok(self.front_end.clone()))
    }

    /// The same IR as bitcode.
    pub fn bitcode(&self) -> Result<PathBuf> {
        let clang = || self.to_bitcode.clone().context("the front end wrote no bitcode");
        self.entry.output_of(&format!("{}.bc", self.name), clang)
    }

    /// The text of the very module that is in [`Unit::bitcode`]. [`Unit::ir`] comes from another run
    /// of clang, perhaps in another checkout that shares the cache, so its paths may differ.
    pub(super) fn text_of_bitcode(&self) -> Result<PathBuf> {
        if self.to_bitcode.is_none() {
            return self.ir();
        }
        let disassemble = || Ok(self.llvm.tool("llvm-dis").arg(self.bitcode()?));
        self.entry.output_of(&format!("{}-of-bitcode.ll", self.name), disassemble)
    }

    fn stripped_ir(&self) -> Result<PathBuf> {
        let strip = || Ok(self.llvm.tool("opt").args(["-strip-debug", "-S"]).arg(self.ir()?));
        self.entry.output_of(&format!("{}-stripped.ll", self.name), strip)
    }

    /// llc, set to compile this unit's IR.
    pub fn llc(&self) -> Command {
        let exceptions = self.is_cxx.then(|| WasmEh::default().llc_args(self.target));
        let setjmp = ["-exception-model=wasm", setjmp::OPTION, WasmEh::default().llvm_option()];
        let setjmp = self.has_wasm_setjmp.then_some(setjmp).into_iter().flatten();
        self.llvm.llc(self.target).args(exceptions.into_iter().flatten()).args(setjmp)
    }

    /// What `varloc compile` needs to be told of this unit's IR.
    pub fn varloc_args(&self) -> &'static [&'static str] {
        if self.has_wasm_setjmp { &["--wasm-setjmp", "exceptions"] } else { &[] }
    }

    fn reference_object(&self) -> Result<PathBuf> {
        let llc = || Ok(self.llc().arg(REFERENCE_LEVEL.flag()).arg(self.ir()?));
        self.entry.output_of(&format!("{}.llc.o", self.name), llc)
    }

    /// What `varloc compile --stats` prints.
    pub(super) fn statistics(&self, level: Level) -> Result<String> {
        let object = tempfile::NamedTempFile::new()?;
        let varloc = Command::varloc("compile")?.args(["--stats", level.flag()]);
        varloc.arg(self.stripped_ir()?).arg("-o").arg(object.path()).output()?.messages()
    }

    /// Compiles with varloc, and checks all that can be checked of one object.
    fn compile(&self, build: &Build, level: Level) -> Result<PathBuf> {
        let ir = self.ir()?;
        build.log(format_args!("# {} -o {}", self.front_end, ir.display()))?;
        let object =
            build.varloc(&ir, &[&[level.flag(), "--verify"], self.varloc_args()].concat())?;
        build.verify(&object)?;
        // -Og keeps values alive for their variables' sake, so there debug info does change the code.
        if level != Level::Og {
            let stripped = build
                .varloc(&self.stripped_ir()?, &[&[level.flag()], self.varloc_args()].concat())?;
            build.explain(ensure_same_code(&object, &stripped))?;
        }
        Ok(object)
    }
}

/// The contents of a source file, and of the headers in its folder.
pub(super) fn contents_with_headers(source: &Path) -> Result<Vec<Vec<u8>>> {
    let mut files = files_ending_in(source.parent().context("a source file is in a folder")?, "h")?;
    files.push(source.into());
    Ok(files.iter().map(fs::read).collect::<Result<_, _>>()?)
}

pub(super) fn ensure_same_code(with: &Path, without: &Path) -> Result<()> {
    let same = code_bytes(with)? == code_bytes(without)?;
    ensure!(
        same,
        "debug info changes the code: compare {} with {}",
        with.display(),
        without.display()
    );
    Ok(())
}

/// The units that link into one program.
pub struct Program {
    /// Tells this program from every other of its target.
    pub name: String,
    /// What it is built for.
    pub target: Target,
    /// Its source files. The one with `main` is last if the others are a library.
    pub units: Vec<Unit>,
}

impl Program {
    pub(super) fn has_wasm_setjmp(&self) -> bool {
        self.units.iter().any(|unit| unit.has_wasm_setjmp)
    }

    pub(super) fn is_cxx(&self) -> bool {
        self.units.iter().any(|unit| unit.is_cxx)
    }

    /// The encodings of exceptions that make a difference to this program.
    pub(super) fn encodings(&self) -> &'static [WasmEh] {
        if self.is_cxx() || self.has_wasm_setjmp() {
            WasmEh::all_for(self.target)
        } else {
            &[WasmEh::Exnref]
        }
    }

    /// Links objects with the libraries of the program's language.
    pub fn link(
        &self,
        build: &Build,
        objects: &[impl AsRef<Path>],
        args: &[&str],
    ) -> Result<PathBuf> {
        let setjmp = self.has_wasm_setjmp().then(setjmp::runtime).transpose()?;
        let objects = objects.iter().map(AsRef::as_ref).chain(self.runtime());
        let objects: Vec<_> = objects.chain(setjmp.as_deref()).collect();
        // As rustc does: a program uses little of its library.
        let args = &[args, self.runtime().map(|_| "-Wl,--gc-sections").as_slice()].concat();
        if self.is_cxx() { build.link_cxx(&objects, args) } else { build.link(&objects, args) }
    }

    /// The archive that it links with, if clang's driver does not know its language's libraries.
    pub fn runtime(&self) -> Option<&Path> {
        self.units.iter().find_map(|unit| unit.runtime.as_deref())
    }

    /// What llc's build prints, or `None` if it is still running after `cpu_seconds`.
    pub(super) fn expected_within(
        &self,
        args: &[&str],
        cpu_seconds: u32,
    ) -> Result<Option<String>> {
        let units: Vec<_> = self.units.iter().map(|unit| &unit.entry).collect();
        let entry = Entry::new(&self.name, (units, args, cpu_seconds))?;
        printed_within(&entry, args, cpu_seconds, || {
            let build = Build::new(&format!("{}.llc{}", self.name, args.concat()), self.target)?;
            self.link_reference(&build).map(|program| (build, program))
        })
    }

    /// What llc's build prints.
    pub fn expected(&self, args: &[&str]) -> Result<String> {
        self.expected_within(args, REFERENCE_CPU_SECONDS)?.context("llc's build does not end")
    }

    /// Links llc's objects in `build`.
    pub(super) fn link_reference(&self, build: &Build) -> Result<PathBuf> {
        let objects = self.units.iter().map(Unit::reference_object).collect::<Result<Vec<_>>>()?;
        self.link(build, &objects, &[])
    }

    /// Fills the cache with the inputs that [`Program::compile`] needs.
    pub(super) fn prepare(&self) -> Result<()> {
        self.units
            .iter()
            .try_for_each(|unit| unit.stripped_ir().and_then(|_| unit.reference_object()).map(drop))
    }

    /// Compiles and checks every unit with varloc, in a new build.
    pub(super) fn compile(&self, level: Level, wasm_eh: WasmEh) -> Result<(Build, Vec<PathBuf>)> {
        let build = Build::new(&format!("{}.varloc-{level}", self.name), self.target)?;
        let build = build.with_wasm_eh(wasm_eh);
        let objects =
            self.units.iter().map(|unit| unit.compile(&build, level)).collect::<Result<_>>()?;
        Ok((build, objects))
    }

    /// Requires that varloc's build, linked in the usual way, prints `expected`.
    pub(super) fn check(&self, level: Level, expected: &str) -> Result<()> {
        self.encodings().iter().try_for_each(|&wasm_eh| {
            let (build, objects) = self.compile(level, wasm_eh)?;
            check_linked(&build, &self.link(&build, &objects, &[])?, &[], expected)?;
            build.remove()
        })
    }
}

/// What the program from `make` prints, or `None` if it is still running after `cpu_seconds`.
/// The answer is kept in `entry`.
pub(super) fn printed_within(
    entry: &Entry,
    args: &[&str],
    cpu_seconds: u32,
    make: impl FnOnce() -> Result<(Build, PathBuf)>,
) -> Result<Option<String>> {
    const ENDLESS: &str = "(did not end)";
    let file = entry.file("expected.txt", |path| {
        let (build, program) = make()?;
        let output = build.try_step(&build.runner(&program, args)?.cpu_limit(cpu_seconds))?;
        let printed = if output.ran_out_of_time() {
            ENDLESS.into()
        } else {
            build.explain(output.success())?
        };
        ensure!(!printed.is_empty(), "{} prints nothing to compare", program.display());
        fs::write(path, printed)?;
        build.remove()
    })?;
    Ok(Some(fs::read_to_string(file)?).filter(|printed| printed != ENDLESS))
}

/// Requires that a linked program is valid and prints `expected`.
pub fn check_linked(build: &Build, program: &Path, args: &[&str], expected: &str) -> Result<()> {
    build.verify(program)?;
    check_output(build, program, args, expected)
}

/// Requires that a linked program prints `expected`.
pub(super) fn check_output(
    build: &Build,
    program: &Path,
    args: &[&str],
    expected: &str,
) -> Result<()> {
    let expected_file = build.write("expected.txt", expected)?;
    let same = ensure_same_text(expected, &build.run_with(program, args)?);
    build.explain(same.with_context(|| {
        format!("{} does not print {}", program.display(), expected_file.display())
    }))
}
