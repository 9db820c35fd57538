//! The compressed bytes of a file, counted.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use crate::eventlog::ReadError;

/// Marks errors of the source, which would otherwise come out of a decoder looking like damage.
struct Transport<'a>(&'a mut dyn Read);

impl Read for Transport<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => io::Error::other(ReadError::Transport(error)),
        })
    }
}

pub struct Input<'a> {
    reader: BufReader<Chain<Cursor<Vec<u8>>, Transport<'a>>>,
    offset: u64,
}

impl<'a> Input<'a> {
    /// Also returns a copy of the first bytes, enough to tell the codec by.
    pub fn new(source: &'a mut dyn Read, offset: u64) -> io::Result<(Vec<u8>, Self)> {
        let mut source = Transport(source);
        let mut head = Vec::new();
        source.by_ref().take(8).read_to_end(&mut head)?;
        let reader = BufReader::with_capacity(64 << 10, Cursor::new(head.clone()).chain(source));
        Ok((head, Self { reader, offset }))
    }

    /// The place in the file of the next byte.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

impl Read for Input<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.offset += count as u64;
        self.reader.consume(count);
    }
}
