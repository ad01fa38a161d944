//! The steps from a module to a file.

use varloc_source::Program;
use varloc_target::Format;

use crate::dwarf::Sections;
use crate::dwarf::describe::Description;
use crate::dwarf::index::Index;
use crate::module::definitions::Definitions;
use crate::{Error, Function, FunctionDebug, Module, Options, elf, entries, exceptions, wasm};

/// Writes files for one source program. Threads may share it.
#[derive(Debug)]
pub struct Emitter<'a> {
    index: Index<'a>,
    options: Options,
}

/// The two files of split DWARF.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SplitObject {
    /// The object, for the linker.
    pub object: Vec<u8>,
    /// The `.dwo` file, for debuggers.
    pub dwo: Vec<u8>,
}

impl<'a> Emitter<'a> {
    /// An emitter for code that comes from `program`. With an empty program it writes no DWARF.
    pub fn new(program: &'a Program, options: Options) -> Result<Self, Error> {
        Ok(Emitter { index: Index::new(program)?, options: options.suited_to(program) })
    }

    /// Gives a function whose code is final its debug information.
    ///
    /// Most of the work on DWARF is done here, so call it for several functions in parallel. The
    /// function must then go into a file that this same emitter writes.
    pub fn describe(&self, function: &mut Function, debug: &FunctionDebug) -> Result<(), Error> {
        let Some(subprogram) = self.index.subprogram(debug.subprogram) else {
            let symbol = debug.subprogram.to_string();
            return Err(Error::Invalid { symbol, problem: "has code, but is not a function" });
        };
        let invalid = |problem| Err(Error::Invalid { symbol: subprogram.name.clone(), problem });
        let (size, target) = (function.instruction_size(), self.options.target);
        let mut offsets = debug.rows.iter().map(|row| row.offset).chain([size]);
        if !debug.rows.is_sorted_by_key(|row| row.offset) {
            return invalid("has line rows that are out of order");
        } else if !offsets
            .all(|at| at.is_multiple_of(target.description().instruction_alignment.into()))
        {
            return invalid("has a line row or an end inside an instruction");
        } else if !debug.suits(target) {
            return invalid("names a place that only another target has");
        }
        function.description =
            Some(Description::new(&self.index, &self.options, debug, size)?.into());
        Ok(())
    }

    /// A relocatable object, for `wasm-ld`, `ld.lld` or GNU `ld`.
    ///
    /// With [`Options::split_dwarf`], which should then be the object's own name, the split unit stays
    /// in sections of the object. ELF's linkers skip those.
    pub fn object(&self, module: Module) -> Result<Vec<u8>, Error> {
        self.object_without(module, |_| {})
    }

    /// A relocatable object, and the `.dwo` file that [`Options::split_dwarf`] names.
    pub fn split_object(&self, module: Module) -> Result<SplitObject, Error> {
        let mut split = Vec::new();
        let object = self.object_without(module, |dwarf| split.append(&mut dwarf.split))?;
        let dwo = match self.options.format() {
            Format::Wasm => wasm::dwo(split),
            Format::Elf => elf::dwo(split, self.options.compression)?,
        };
        Ok(SplitObject { object, dwo })
    }

    /// An object that lacks the debug sections that `take` removes.
    fn object_without(
        &self,
        mut module: Module,
        take: impl FnOnce(&mut Sections),
    ) -> Result<Vec<u8>, Error> {
        if self.options.format() == Format::Wasm {
            wasm::register_destructors(&mut module, &self.options);
        }
        let (definitions, mut dwarf) = self.resolve(&mut module)?;
        take(&mut dwarf);
        match self.options.format() {
            Format::Wasm => wasm::object(&module, &definitions, dwarf),
            Format::Elf => {
                // The relocations can use their memory.
                module.functions.iter_mut().for_each(|function| function.description = None);
                elf::object(&module, &definitions, dwarf, &self.options)
            }
        }
    }

    /// A WebAssembly module that runs with no linker.
    ///
    /// It has its own memory, stack and table, and imports the functions that it does not define.
    /// It exports `memory`, and each function that is neither local nor hidden or that has an
    /// export name. Its constructors run when it is instantiated. Of undefined data it supplies
    /// `__heap_base`, `__data_end` and `__dso_handle`.
    pub fn wasm_module(&self, mut module: Module) -> Result<Vec<u8>, Error> {
        if self.options.format() != Format::Wasm {
            return Err(Error::Unrepresentable("a finished module except for wasm32".into()));
        }
        wasm::register_destructors(&mut module, &self.options);
        let start = wasm::call_constructors(&mut module);
        let (definitions, dwarf) = self.resolve(&mut module)?;
        wasm::finished(&module, &definitions, dwarf, start, self.options.stack_size)
    }

    /// Checks a module and writes its DWARF.
    fn resolve(&self, module: &mut Module) -> Result<(Definitions, Sections), Error> {
        exceptions::add_tables(module, &self.options)?;
        let code = module.functions.iter_mut().map(|function| &mut function.relocations);
        for relocations in code.chain(module.data.iter_mut().map(|data| &mut data.relocations)) {
            relocations.sort_by_key(|relocation| relocation.offset);
        }
        let definitions = Definitions::new(module, self.options.target)?;
        let dwarf = entries::write(&self.index, &self.options, module, &definitions)?;
        Ok((definitions, dwarf))
    }
}
