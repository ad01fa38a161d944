//! Archives in GNU's format, which is the one that rustc writes for both targets.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::archive::MAGIC;
use object::read::archive::{ArchiveFile, ArchiveKind};

const HEADER_BYTES: usize = size_of::<object::archive::Header>();
/// Where a member's size is in its header.
const SIZE: Range<usize> = 48..58;

/// An archive of one object, which a linker takes only if it needs `symbol`.
pub fn of_member(name: &str, data: &[u8], symbol: &str) -> Vec<u8> {
    let member = |name: &str, data: &[u8]| {
        let header = format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, data.len());
        [header.as_bytes(), data, &b"\n"[..data.len() % 2]].concat()
    };
    let index = |start: usize| {
        let numbers = [1, start as u32].map(u32::to_be_bytes);
        member("/", &[numbers.as_flattened(), symbol.as_bytes(), b"\0"].concat())
    };
    [&MAGIC[..], &index(MAGIC.len() + index(0).len()), &member(&format!("{name}/"), data)].concat()
}

/// The name and the data of each member that `is_wanted`.
pub fn members(
    archive: &[u8],
    is_wanted: impl Fn(&str, &[u8]) -> bool,
) -> Result<Vec<(String, Vec<u8>)>> {
    let mut wanted = Vec::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let member = member?;
        let (name, data) = (String::from_utf8_lossy(member.name()), member.data(archive)?);
        if is_wanted(&name, data) {
            wanted.push((name.into(), data.into()));
        }
    }
    Ok(wanted)
}

/// The archive, with `data` in the member whose name ends in `suffix`. That must define the symbols
/// that the old member did, so the index needs only new offsets.
pub fn with_member(archive: &[u8], suffix: &str, data: &[u8]) -> Result<Vec<u8>> {
    ensure!(u32::try_from(archive.len()).is_ok(), "it is larger than 4 GiB");
    let file = ArchiveFile::parse(archive).ok();
    let file = file.filter(|file| file.kind() == ArchiveKind::Gnu && !file.is_thin());
    let file = file.context("it is not an archive in GNU's format")?;
    let members = file.members().collect::<Result<Vec<_>, _>>()?;
    let old = (members.iter().find(|member| member.name().ends_with(suffix.as_bytes())))
        .with_context(|| format!("it has no member *{suffix}"))?;
    let start = old.file_range().0 as usize;
    let old_end = start + old.data(archive)?.len().next_multiple_of(2);

    let mut new = archive[..start].to_vec();
    new[start - HEADER_BYTES..][SIZE].copy_from_slice(format!("{:<10}", data.len()).as_bytes());
    new.extend(data);
    new.resize(new.len().next_multiple_of(2), b'\n');
    let new_end = new.len();
    new.extend(archive.get(old_end..).unwrap_or_default());
    ensure!(u32::try_from(new.len()).is_ok(), "it would be larger than 4 GiB");

    // The index is the first member. It has a count, then for each symbol the start of its member.
    let offsets = new[MAGIC.len() + HEADER_BYTES..].as_chunks_mut().0.iter_mut().skip(1);
    for (offset, symbol) in offsets.zip(file.symbols()?.into_iter().flatten()) {
        if let Some(beyond) = (symbol?.offset().0 as usize).checked_sub(old_end) {
            *offset = ((new_end + beyond) as u32).to_be_bytes();
        }
    }
    Ok(new)
}
