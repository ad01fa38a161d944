//! Reading an AArch64 executable.

use anyhow::{Result, ensure};
use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol,
    SymbolKind,
};

use super::{Code, Extent, Image};

pub(super) fn read(bytes: &[u8], image: &mut Image) -> Result<()> {
    let file = ElfFile64::<LittleEndian>::parse(bytes)?;
    ensure!(file.architecture() == Architecture::Aarch64, "not an AArch64 program");
    ensure!(
        file.kind() == ObjectKind::Executable && file.section_by_name(".interp").is_none(),
        "not a static executable; link it with -static"
    );
    let extent = |address: u64, (start, size): (u64, u64)| Extent {
        address,
        file: start as usize..start.saturating_add(size) as usize,
    };
    for section in file.sections() {
        if let Some(range) = section.file_range() {
            image.sections.insert(section.name()?.to_owned(), extent(section.address(), range));
        }
    }
    image.memory.extend(file.segments().map(|s| extent(s.address(), s.file_range())));
    for symbol in file.symbols().filter(|it| it.is_definition() || it.kind() == SymbolKind::Tls) {
        let (name, entry) = (symbol.name()?.to_owned(), symbol.address());
        if symbol.kind() == SymbolKind::Text && symbol.size() > 0 {
            let range = entry..entry.saturating_add(symbol.size());
            image.functions.push(Code { name, range, entry });
        } else if symbol.is_global() {
            image.data_symbols.insert(name, entry);
        }
    }
    Ok(())
}
