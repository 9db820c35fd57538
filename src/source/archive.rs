//! Zips, as a History Server sends them or a laptop makes them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;
use zip::ZipArchive;

use super::{Consume, File, Log, SourceError, Storage, layout};
use crate::eventlog::{FREE_EXPANSION, MAX_EXPANSION};
use crate::units::{Bytes, Count};

pub const MAX_ENTRIES: Count = Count(100_000);
pub const MAX_SIZE: Bytes = Bytes::gib(64);

const IN_MEMORY: usize = 4 << 20;

struct Archive {
    zip: Mutex<ZipArchive<SpooledTempFile>>,
    index_by_path: HashMap<String, usize>,
}

pub fn starts_like_one(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// The sizes in a History Server's zip follow the data, and parts come in any order, so the zip
/// is copied first. The copy has no name, so it goes when the process does, however that ends.
pub fn logs_in(name: &str, bytes: &mut dyn Read) -> Result<Vec<Log>, SourceError> {
    let mut copy = SpooledTempFile::new(IN_MEMORY);
    let size = io::copy(&mut bytes.take(MAX_SIZE.0), &mut copy).map_err(|error| {
        SourceError::unavailable(format!("cannot fetch the zip: {}", crate::http::explain(&error)))
    })?;
    let refuse = |reason: String| Err(SourceError::BadLog(reason));
    if size == MAX_SIZE.0 {
        return refuse(format!("the zip is larger than the limit of {MAX_SIZE}"));
    }
    let broken = |error| SourceError::unavailable(format!("the zip is cut short or damaged: {error}"));
    let zip = ZipArchive::new(copy).map_err(broken)?;
    if Count::of(zip.len()) > MAX_ENTRIES {
        return refuse(format!("the zip has more entries than the limit of {MAX_ENTRIES}"));
    }
    let (mut files, mut index_by_path) = (Vec::new(), HashMap::new());
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(broken)?;
        let inner = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if !inner.ends_with('/') && !layout::is_clutter(inner.trim_start_matches("./")) {
            let path = format!("{name}/{inner}");
            index_by_path.insert(path.clone(), index);
            files.push(File { path, size: Bytes(entry.size()), ..File::default() });
        }
    }
    let expanded: Bytes = files.iter().map(|file| file.size).sum();
    if expanded > FREE_EXPANSION && expanded.0 / MAX_EXPANSION > size {
        return refuse(format!(
            "the zip expands to more than {MAX_EXPANSION} times its size, which is the limit"
        ));
    } else if files.is_empty() {
        return Err(SourceError::unavailable("the zip holds no log"));
    }
    let storage: Arc<dyn Storage> = Arc::new(Archive { zip: Mutex::new(zip), index_by_path });
    Ok(layout::group(files).into_iter().map(|files| Log { files, storage: storage.clone() }).collect())
}

impl Storage for Archive {
    fn read(&self, file: &File, offset: u64, consume: Consume) -> Result<(), SourceError> {
        let broken =
            |error: &dyn std::error::Error| SourceError::unavailable(format!("the zip is damaged: {error}"));
        let mut zip = self.zip.lock().unwrap_or_else(PoisonError::into_inner);
        let index = self.index_by_path.get(&file.path).copied().unwrap_or(usize::MAX);
        // An entry may not be longer than it says, which the limit above relies on. The one byte
        // more lets the reader reach the end and check the checksum.
        let mut entry =
            zip.by_index(index).map_err(|error| broken(&error))?.take(file.size.0.saturating_add(1));
        io::copy(&mut entry.by_ref().take(offset), &mut io::sink()).map_err(|error| broken(&error))?;
        consume(&mut entry);
        Ok(())
    }
}
