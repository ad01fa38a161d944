//! Compiles a crate's codegen units.
//!
//! rustc writes one object for each unit, and in a linked crate one more for the allocator's shims.
//! As a rule those objects are only bitcode. In an incremental build rustc takes the bitcode of an
//! unchanged unit from its own cache, and varloc takes the code for that bitcode from a [`Cache`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use varloc::Exports;

use super::cache::{Cache, Compiled, Key};
use super::invocation::Invocation;
use super::{FOLDER, SETTINGS, exports, kept};
use crate::command::backend::request::Request;
use crate::command::backend::{Object, Settings};
use crate::command::{assembler, files, threads};

/// How the names of rustc's objects end.
pub const OBJECT: &str = ".rcgu.o";
/// How the name of a unit's bitcode ends, if the crate has several.
const BITCODE: &str = ".rcgu.bc";

/// A crate, and how to compile its units.
pub struct Crate<'a> {
    invocation: &'a Invocation,
    request: Request,
    settings: &'a Settings,
    cache: Option<Cache>,
}

/// What takes the place of some of rustc's files.
pub struct Code {
    /// For each file, varloc's object if the file is a unit of the crate.
    pub objects: Vec<Option<Vec<u8>>>,
    pub warnings: Vec<String>,
    pub exports: Vec<Exports>,
}

impl<'a> Crate<'a> {
    /// `scratch` is a folder that the wrapper shares with the linker, if the crate is linked.
    pub fn new(
        invocation: &'a Invocation,
        mut request: Request,
        settings: &'a Settings,
        scratch: Option<&Path>,
    ) -> Result<Self> {
        exports::exchange(invocation, settings, &mut request.options)?;
        // `cargo clean -p` removes what starts with the crate's name and a dash.
        let metadata = invocation.each_codegen("metadata").next().unwrap_or_default();
        let name = format!("{}-{metadata}-{FOLDER}", invocation.name());
        let lasting = invocation.codegen("incremental").map(Path::new);
        // A crate that is both linked and archived needs its objects twice.
        let passing = scratch.filter(|_| !invocation.archives().is_empty());
        let context = format!("{:?} {request:?}", env::var_os(SETTINGS));
        let cache = lasting.or(passing).map(|parent| Cache::new(parent.join(name), &context));
        Ok(Self { invocation, request, settings, cache })
    }

    /// Compiles the units among `files`, which are the names and the bytes of all that is in one
    /// archive or link.
    pub fn compile(&self, files: &[(&[u8], &[u8])]) -> Result<Code> {
        let irs = files.iter().map(|(name, bytes)| self.ir(&String::from_utf8_lossy(name), bytes));
        let irs = irs.collect::<Result<Vec<_>>>()?;
        let units: Vec<&[u8]> = irs.iter().flatten().map(|ir| &**ir).collect();
        ensure!(!units.is_empty(), "rustc has written no bitcode for it");
        kept::keep(self.invocation, &units)?;

        let mut compiled = self.compile_units(&units)?;
        let mut seen = HashSet::new();
        let warnings = compiled.iter_mut().flat_map(|unit| unit.warnings.drain(..));
        let warnings = warnings.filter(|warning| seen.insert(warning.clone())).collect();
        let exports = compiled.iter_mut().filter_map(|unit| unit.exports.take()).collect();
        let mut objects = compiled.into_iter().map(|unit| unit.object);
        let objects = irs.iter().map(|ir| ir.as_ref().and_then(|_| objects.next())).collect();
        Ok(Code { objects, warnings, exports })
    }

    /// The IR of the file with this `name`, if it is a unit of the crate.
    fn ir<'b>(&self, name: &str, bytes: &'b [u8]) -> Result<Option<Cow<'b, [u8]>>> {
        let Some(stem) = name.strip_suffix(OBJECT) else { return Ok(None) };
        if varloc_llvm::is_bitcode(bytes) {
            return Ok(Some(bytes.into()));
        }
        // For a fallback and in a `no_builtins` crate the object is code, with its bitcode beside it.
        let Some(unit) = stem.strip_prefix(&format!("{}.", self.invocation.stem())) else {
            return Ok(None);
        };
        let own = self.invocation.folder().join(format!("{stem}{BITCODE}"));
        if own.exists() {
            return Ok(Some(files::read(&own)?.into()));
        }
        // The bitcode of a lone unit is named for the crate. The shims have no such file.
        let Ok(lone) = fs::read(self.invocation.output("", "bc")) else { return Ok(None) };
        let source = varloc_llvm::source_name_in(&lone).context("cannot read rustc's bitcode")?;
        Ok(format!("{unit}.").contains(&format!("{source}.")).then_some(lone.into()))
    }

    fn compile_units(&self, units: &[&[u8]]) -> Result<Vec<Compiled>> {
        let mut keys = Vec::new();
        let mut kept: Vec<_> = units.iter().map(|_| None).collect();
        if let Some(cache) = &self.cache {
            keys.extend(units.iter().map(|ir| cache.key(ir)));
            cache.keep_only(&keys)?;
            kept = keys.iter().map(|key| cache.get(key)).collect();
        }
        let missing = units.iter().zip(&kept).filter(|(_, kept)| kept.is_none());
        let jobs = threads::suiting_size(missing.map(|(ir, _)| ir.len()).sum());
        let finish = |(index, kept): (usize, Option<Compiled>)| {
            kept.map_or_else(|| self.compile_unit(units[index], keys.get(index)), Ok)
        };
        // All are tried, so that the error does not depend on the threads.
        let results: Vec<_> =
            threads::run(jobs, || kept.into_par_iter().enumerate().map(finish).collect());
        results.into_iter().collect()
    }

    fn compile_unit(&self, ir: &[u8], key: Option<&Key>) -> Result<Compiled> {
        let mut request = self.request.clone();
        let has_assembly = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_assembly);
        let notice = move || flag.store(true, Ordering::Relaxed);
        request.options.assembler = Some(assembler::found_with_notice(notice));
        let object = self.settings.compile_in_pool(ir, request)?;
        let Object { bytes, warnings, exports, .. } = object;
        let compiled = Compiled { object: bytes, warnings, exports };
        // No key covers the assembler, or the files that assembly includes.
        if let Some((cache, key)) = self.cache.as_ref().zip(key)
            && !has_assembly.load(Ordering::Relaxed)
        {
            cache.put(key, &compiled)?;
        }
        Ok(compiled)
    }
}

/// Removes what rustc has written for `--emit=llvm-bc`, even if it failed part way.
pub fn remove_bitcode_files(invocation: &Invocation) {
    let start = format!("{}.", invocation.stem());
    let is_bitcode = |name: &str| {
        name.strip_prefix(&start).is_some_and(|rest| rest == "bc" || rest.ends_with(BITCODE))
    };
    let entries = fs::read_dir(invocation.folder()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_bitcode)) {
        let _ = fs::remove_file(entry.path());
    }
}
