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

/// The name and the data of each member.
pub fn members(archive: &[u8]) -> Result<Vec<(&[u8], &[u8])>> {
    let mut members = Vec::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let member = member?;
        members.push((member.name(), member.data(archive)?));
    }
    Ok(members)
}

/// The archive with new data, which has an item for each of its [`members`]. `None` keeps the member.
/// New data must define the symbols that the old did, so the index needs only new offsets.
pub fn with_data(archive: &[u8], data: &[Option<Vec<u8>>]) -> Result<Vec<u8>> {
    ensure!(u32::try_from(archive.len()).is_ok(), "it is larger than 4 GiB");
    let file = ArchiveFile::parse(archive).ok();
    let file = file.filter(|file| file.kind() == ArchiveKind::Gnu && !file.is_thin());
    let file = file.context("it is not an archive in GNU's format")?;

    let mut new = Vec::with_capacity(archive.len());
    // Where each replaced member ends, in the old archive and in the new.
    let mut ends = vec![(0, 0)];
    let mut copied = 0;
    for (member, data) in file.members().zip(data) {
        let Some(data) = data else { continue };
        let (start, size) = member?.file_range();
        new.extend(&archive[copied..start as usize]);
        let header = new.len() - HEADER_BYTES;
        new[header..][SIZE].copy_from_slice(format!("{:<10}", data.len()).as_bytes());
        new.extend(data);
        new.resize(new.len().next_multiple_of(2), b'\n');
        copied = (start + size).next_multiple_of(2) as usize;
        ends.push((copied, new.len()));
    }
    new.extend(archive.get(copied..).unwrap_or_default());
    ensure!(u32::try_from(new.len()).is_ok(), "it would be larger than 4 GiB");

    // The index is the first member. It has a count, then for each symbol the start of its member.
    let offsets = new[MAGIC.len() + HEADER_BYTES..].as_chunks_mut().0.iter_mut().skip(1);
    for (offset, symbol) in offsets.zip(file.symbols()?.into_iter().flatten()) {
        let old = symbol?.offset().0 as usize;
        let (old_end, new_end) = ends[ends.partition_point(|&(end, _)| end <= old) - 1];
        *offset = ((new_end + old - old_end) as u32).to_be_bytes();
    }
    Ok(new)
}
