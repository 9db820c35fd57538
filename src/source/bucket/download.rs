//! Streams an object, and resumes where a connection broke.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{Error, GetOptions, GetRange, ObjectStore};

use super::RUNTIME;
use super::errors::{brief, is_archived};
use crate::source::SourceError;

/// Breaks in a row with no byte between them. Any number of breaks with progress is survived.
const MAX_BREAKS: u32 = 3;

pub struct Download<'a> {
    store: &'a dyn ObjectStore,
    path: Path,
    /// Of the version that the download began with, so that two versions are never joined.
    e_tag: Option<String>,
    offset: u64,
    size: u64,
    body: BoxStream<'static, object_store::Result<Bytes>>,
    received: Bytes,
}

impl<'a> Download<'a> {
    pub fn start(store: &'a dyn ObjectStore, path: Path, offset: u64) -> Result<Self, SourceError> {
        let body = futures::stream::empty().boxed();
        let mut download = Self { store, path, e_tag: None, offset, size: 0, body, received: Bytes::new() };
        download.request().map_err(source_error)?;
        Ok(download)
    }

    fn request(&mut self) -> object_store::Result<()> {
        let range = (self.offset > 0).then_some(GetRange::Offset(self.offset));
        let options = GetOptions { range, if_match: self.e_tag.clone(), ..GetOptions::default() };
        let response = RUNTIME.block_on(self.store.get_opts(&self.path, options))?;
        (self.e_tag, self.size) = (response.meta.e_tag.clone(), response.meta.size);
        self.body = response.into_stream();
        Ok(())
    }
}

pub fn source_error(error: Error) -> SourceError {
    match error {
        Error::NotFound { .. } => SourceError::BadLog("it has gone since it was listed".into()),
        _ if is_archived(&error) => SourceError::Archived,
        Error::Unauthenticated { .. } => SourceError::Down(brief(&error)),
        Error::PermissionDenied { .. } => SourceError::Forbidden(brief(&error)),
        _ => SourceError::unavailable(brief(&error)),
    }
}

impl Read for Download<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut breaks = 0;
        while self.received.is_empty() && self.offset < self.size {
            match RUNTIME.block_on(self.body.next()) {
                Some(Ok(bytes)) => {
                    self.offset += bytes.len() as u64;
                    self.received = bytes;
                }
                _ if breaks < MAX_BREAKS => {
                    breaks += 1;
                    self.request().map_err(|error| io::Error::other(brief(&error)))?;
                }
                Some(Err(error)) => return Err(io::Error::other(brief(&error))),
                None => return Err(io::Error::other("the download keeps ending early")),
            }
        }
        (&mut self.received).reader().read(out)
    }
}
