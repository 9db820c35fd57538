//! Streaming queries.

use crate::application::{Application, Stream, StreamState};
use crate::text::{NAME_LIMIT, scrub};
use crate::units::Timestamp;

const STREAMS_KEPT: usize = 200;

impl Application {
    pub(super) fn stream_time(&mut self, iso: Option<&str>) -> Timestamp {
        let time = iso.and_then(Timestamp::parse_iso);
        self.saw(time);
        time.unwrap_or(self.last_event())
    }

    pub(super) fn stream(&mut self, id: &str, run_id: &str, name: Option<&str>) -> &mut Stream {
        let id = scrub(id, NAME_LIMIT);
        let index = self.streams.iter().position(|stream| stream.id == id).unwrap_or_else(|| {
            if self.streams.len() == STREAMS_KEPT {
                let stopped = self.streams.iter().position(|stream| stream.state == StreamState::Stopped);
                self.streams.remove(stopped.unwrap_or(0));
            }
            let mut stream = Stream::default();
            stream.id = id;
            self.streams.push(stream);
            self.streams.len() - 1
        });
        self.streams[index].identify(run_id, name);
        &mut self.streams[index]
    }
}
