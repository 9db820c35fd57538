//! Zips and tar files, as a History Server sends them or a person makes them.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;
use zip::ZipArchive;

use super::{Consume, File, Log, SourceError, Storage, layout};
use crate::eventlog::{ArchiveKind, FREE_EXPANSION, MAX_EXPANSION, ReadError};
use crate::http::explain;
use crate::units::{Bytes, Count};

const MAX_ENTRIES: Count = Count(100_000);
const MAX_SIZE: Bytes = Bytes::gib(64);
const IN_MEMORY: usize = 4 << 20;

struct Archive {
    content: Mutex<Content>,
    /// Of a zip, each file's index. Of a tar file, where its bytes begin.
    positions: HashMap<String, u64>,
}

enum Content {
    Zip(ZipArchive<SpooledTempFile>),
    Tar(SpooledTempFile),
}

struct Member {
    name: String,
    size: Bytes,
    position: u64,
}

/// The logs in an archive called `name`.
pub fn unpack(kind: ArchiveKind, name: &str, bytes: &mut dyn Read) -> Result<Vec<Log>, SourceError> {
    open(kind, name, bytes, SourceError::BadLog)
}

/// A zip that is made on request may be whole the next time.
pub(super) fn unpack_download(name: &str, bytes: &mut dyn Read) -> Result<Vec<Log>, SourceError> {
    let logs = open(ArchiveKind::Zip, name, bytes, SourceError::unavailable)?;
    if logs.is_empty() { Err(SourceError::unavailable("the zip holds no log")) } else { Ok(logs) }
}

/// The sizes in a History Server's zip follow the data, and parts come in any order, so the archive
/// is copied first. The copy has no name, so it goes when the process does, however that ends.
fn open(
    kind: ArchiveKind,
    name: &str,
    bytes: &mut dyn Read,
    damaged: fn(String) -> SourceError,
) -> Result<Vec<Log>, SourceError> {
    let noun = if kind == ArchiveKind::Zip { "zip" } else { "tar file" };
    let refuse = |reason: String| Err(SourceError::BadLog(format!("the {noun} {reason}")));
    let mut copy = SpooledTempFile::new(IN_MEMORY);
    let size = match io::copy(&mut bytes.take(MAX_SIZE.0), &mut copy)
        .map_err(io::Error::downcast::<ReadError>)
    {
        Ok(size) if size == MAX_SIZE.0 => return refuse(format!("is larger than the limit of {MAX_SIZE}")),
        Ok(size) => size,
        Err(Ok(ReadError::Transport(error))) => {
            return Err(SourceError::unavailable(format!("cannot fetch the {noun}: {}", explain(&error))));
        }
        Err(Ok(refusal)) => return refuse(format!("is refused: {refusal}")),
        Err(Err(error)) => return Err(damaged(format!("cannot fetch the {noun}: {}", explain(&error)))),
    };
    let opened = if kind == ArchiveKind::Zip { open_zip(copy) } else { open_tar(copy, size) };
    let (content, members) = match opened {
        Ok((_, members)) if Count::of(members.len()) > MAX_ENTRIES => {
            return refuse(format!("has more entries than the limit of {MAX_ENTRIES}"));
        }
        Ok(opened) => opened,
        Err(error) => return Err(damaged(format!("the {noun} is cut short or damaged: {error}"))),
    };
    let (mut files, mut positions) = (Vec::new(), HashMap::new());
    for member in members {
        let inner = member.name.replace('\\', "/");
        let inner = inner.trim_start_matches("./");
        if !inner.ends_with('/') && !layout::is_clutter(inner) {
            let path = format!("{name}/{inner}");
            positions.insert(path.clone(), member.position);
            files.push(File { path, size: member.size, ..File::default() });
        }
    }
    let expanded: Bytes = files.iter().map(|file| file.size).sum();
    if expanded > FREE_EXPANSION && expanded.0 / MAX_EXPANSION > size {
        return refuse(format!("expands to more than {MAX_EXPANSION} times its size, which is the limit"));
    }
    let storage: Arc<dyn Storage> = Arc::new(Archive { content: Mutex::new(content), positions });
    Ok(layout::group(files).into_iter().map(|files| Log { files, storage: storage.clone() }).collect())
}

fn open_zip(copy: SpooledTempFile) -> io::Result<(Content, Vec<Member>)> {
    let zip = ZipArchive::new(copy)?;
    let member = |index| {
        let entry = zip.by_index_data(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        Ok(Member { name, size: Bytes(entry.size()), position: index as u64 })
    };
    let members = (0..zip.len()).take(MAX_ENTRIES.0 as usize + 1).map(member).collect::<io::Result<_>>()?;
    Ok((Content::Zip(zip), members))
}

fn open_tar(mut copy: SpooledTempFile, size: u64) -> io::Result<(Content, Vec<Member>)> {
    copy.rewind()?;
    let mut members = Vec::new();
    for entry in tar::Archive::new(&mut copy).entries_with_seek()?.take(MAX_ENTRIES.0 as usize + 1) {
        let entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) > size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if entry.header().entry_type().is_file() {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            members.push(Member { name, size: Bytes(entry.size()), position: entry.raw_file_position() });
        }
    }
    Ok((Content::Tar(copy), members))
}

impl Storage for Archive {
    fn read(&self, file: &File, offset: u64, consume: Consume) -> Result<(), SourceError> {
        let position = self.positions.get(&file.path).copied().unwrap_or(u64::MAX);
        let mut read = || {
            match &mut *self.content.lock().unwrap_or_else(PoisonError::into_inner) {
                Content::Zip(zip) => {
                    // An entry may not be longer than it says, which the limit above relies on. The
                    // one byte more lets the reader reach the end and check the checksum.
                    let mut entry = zip.by_index(position as usize)?.take(file.size.0.saturating_add(1));
                    io::copy(&mut entry.by_ref().take(offset), &mut io::sink())?;
                    consume(&mut entry);
                }
                Content::Tar(copy) => {
                    copy.seek(SeekFrom::Start(position.saturating_add(offset)))?;
                    consume(&mut copy.take(file.size.0.saturating_sub(offset)));
                }
            }
            io::Result::Ok(())
        };
        read().map_err(|error| SourceError::unavailable(format!("the archive is damaged: {error}")))
    }
}
