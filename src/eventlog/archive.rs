//! Tells an archive from a log by its first bytes, once any compression is undone.

use std::io::{self, Read};

/// A tar file's mark stands within its first header.
const HEAD_LENGTH: u64 = 262;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArchiveKind {
    Zip,
    Tar,
}

/// The kind of archive that `bytes` are, if any, and all of `bytes` again.
pub fn sniff(mut bytes: impl Read, is_at_start: bool) -> (Option<ArchiveKind>, impl Read) {
    let mut head = Vec::new();
    let error = bytes.by_ref().take(if is_at_start { HEAD_LENGTH } else { 0 }).read_to_end(&mut head).err();
    let kind = match head.as_slice() {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(ArchiveKind::Zip),
        // A line of JSON has no zero byte, and a tar header is padded with them.
        head if head.get(257..) == Some(b"ustar") && head.contains(&0) => Some(ArchiveKind::Tar),
        _ => None,
    };
    (kind, io::Cursor::new(head).chain(Interruption(error)).chain(bytes))
}

/// Gives an error that was met while looking ahead, in its place.
struct Interruption(Option<io::Error>);

impl Read for Interruption {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
