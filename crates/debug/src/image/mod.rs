//! A finished program's file, as far as both formats are alike.
//!
//! Code addresses are those of the DWARF throughout: virtual addresses in ELF, and offsets into
//! the code section's payload in wasm.

mod elf;
mod wasm;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// An instruction set with its ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// WebAssembly with WASI
    #[value(alias = "wasm32-wasi", alias = "wasm32-unknown-wasi", alias = "wasm32-wasip1")]
    Wasm32,
    /// AArch64 Linux
    #[value(alias = "aarch64-linux-gnu", alias = "aarch64-unknown-linux-gnu")]
    Aarch64,
}

impl Target {
    /// The size of a pointer, and of DWARF's generic type.
    pub fn pointer_bytes(self) -> usize {
        match self {
            Target::Wasm32 => 4,
            Target::Aarch64 => 8,
        }
    }

    /// The size of a pointer in bits.
    pub fn pointer_bits(self) -> u32 {
        self.pointer_bytes() as u32 * 8
    }
}

/// A function's code.
pub struct Code {
    /// Its symbol, or its entry in the name section.
    pub name: String,
    /// All its bytes, which in wasm start with the declarations of its locals.
    pub range: Range<u64>,
    /// Its first instruction.
    pub entry: u64,
}

/// Bytes of the file, and the address that they have.
#[derive(Clone)]
struct Extent {
    address: u64,
    file: Range<usize>,
}

/// A linked wasm module, the main module of a component, or an AArch64 executable.
pub struct Image {
    /// Where the file is.
    pub path: PathBuf,
    /// The whole module or executable.
    pub bytes: Vec<u8>,
    /// The file of the component that holds the module, and the module's place there.
    pub component: Option<(Vec<u8>, Range<usize>)>,
    /// What it runs on.
    pub target: Target,
    /// The offset of code address 0 in a wasm module.
    pub code_offset: u64,
    /// Sorted by address.
    functions: Vec<Code>,
    imported_functions: usize,
    sections: HashMap<String, Extent>,
    memory: Vec<Extent>,
    data_symbols: HashMap<String, u64>,
    /// The entry of the function in each slot of a wasm module's table.
    table: HashMap<u64, u64>,
}

impl Image {
    /// Reads a program of either target.
    pub fn open(path: &Path) -> Result<Image> {
        let file = std::fs::read(path).map_err(anyhow::Error::from);
        file.and_then(|file| Image::new(path, file)).with_context(|| path.display().to_string())
    }

    /// The same, for a file's content.
    pub fn new(path: &Path, file: Vec<u8>) -> Result<Image> {
        let (bytes, component) = match varloc_binary::main_module(&file)? {
            Some(main) => (file[main.clone()].to_vec(), Some((file, main))),
            None => (file, None),
        };
        let target = match bytes.get(..4) {
            Some(b"\0asm") => Target::Wasm32,
            Some(b"\x7fELF") => Target::Aarch64,
            _ => bail!("neither a WebAssembly module nor an ELF executable"),
        };
        let mut image = Image {
            path: path.to_owned(),
            bytes: Vec::new(),
            component,
            target,
            code_offset: 0,
            functions: Vec::new(),
            imported_functions: 0,
            sections: HashMap::new(),
            memory: Vec::new(),
            data_symbols: HashMap::new(),
            table: HashMap::new(),
        };
        match target {
            Target::Wasm32 => wasm::read(&bytes, &mut image).context("invalid module")?,
            Target::Aarch64 => elf::read(&bytes, &mut image)?,
        }
        image.functions.sort_by_key(|code| code.range.start);
        image.bytes = bytes;
        Ok(image)
    }

    /// The address and content of a section; a missing section is empty.
    pub fn section(&self, name: &str) -> (u64, &[u8]) {
        let content =
            |extent: &Extent| Some((extent.address, self.bytes.get(extent.file.clone())?));
        self.sections.get(name).and_then(content).unwrap_or((0, &[]))
    }

    /// Where a section's content is in the file.
    pub fn section_in_file(&self, name: &str) -> Option<Range<usize>> {
        self.sections.get(name).map(|extent| extent.file.clone())
    }

    /// Where an instruction of a wasm program is in its file.
    pub fn file_offset(&self, pc: u64) -> u64 {
        let module = self.component.as_ref().map_or(0, |(_, main)| main.start);
        module as u64 + self.code_offset + pc
    }

    /// Every function, in order of address.
    pub fn functions(&self) -> &[Code] {
        &self.functions
    }

    /// The function that holds a code address.
    pub fn function_at(&self, pc: u64) -> Option<&Code> {
        let after = self.functions.partition_point(|code| code.range.start <= pc);
        self.functions[..after].last().filter(|code| code.range.contains(&pc))
    }

    /// Every name of the function that starts at an address.
    pub fn names_at(&self, start: u64) -> impl Iterator<Item = &str> {
        let rest =
            &self.functions[self.functions.partition_point(|code| code.range.start < start)..];
        rest.iter().take_while(move |code| code.range.start == start).map(|code| &*code.name)
    }

    /// The function with an index in a wasm module, unless it is imported.
    pub fn function_with_index(&self, index: u32) -> Option<&Code> {
        self.functions.get((index as usize).checked_sub(self.imported_functions)?)
    }

    /// The entry of the function that a C function pointer points to.
    pub fn entry_of(&self, pointer: u64) -> Option<u64> {
        match self.target {
            Target::Wasm32 => self.table.get(&pointer).copied(),
            Target::Aarch64 => Some(pointer),
        }
    }

    /// Each slot of a wasm module's table that holds one of its functions, with that function's entry.
    pub fn table(&self) -> impl Iterator<Item = (u64, u64)> {
        self.table.iter().map(|(&slot, &entry)| (slot, entry))
    }

    /// The address of a data symbol, which a wasm module must export.
    pub fn data_symbol(&self, name: &str) -> Option<u64> {
        self.data_symbols.get(name).copied()
    }

    /// The integer of `size` bytes that is at `address` when the program starts.
    pub fn initial_word(&self, address: u64, size: usize) -> Option<u64> {
        self.memory.iter().find_map(|extent| {
            let offset = usize::try_from(address.checked_sub(extent.address)?).ok()?;
            let bytes = self.bytes.get(extent.file.clone())?.get(offset..)?.get(..size)?;
            Some(crate::bits::from_bytes(bytes) as u64)
        })
    }
}
