//! Streaming queries.

use crate::eventlog::event::{StreamNotice, StreamProgress};
use crate::model::{Application, Stream, StreamState};
use crate::text::{RawText, mask};
use crate::units::{Count, Timestamp};

/// Beyond this many, a stopped query makes room. A running or failed one does so only beyond ten times as many.
const STREAMS_KEPT: usize = 200;

impl Application {
    pub(super) fn hear_from_stream(&mut self, notice: &StreamNotice) {
        let time = self.stream_time(notice.timestamp);
        self.stream(&notice.id, &notice.run_id, notice.name.as_ref(), time).seen_at(time);
    }

    pub(super) fn add_stream_progress(&mut self, progress: &StreamProgress) {
        let began = self.stream_time(progress.timestamp);
        let stream = self.stream(&progress.id, &progress.run_id, progress.name.as_ref(), began);
        stream.add_progress(progress, began);
        let ended = stream.last_seen;
        self.saw(Some(ended));
    }

    pub(super) fn terminate_stream(&mut self, notice: &StreamNotice) {
        self.stream(&notice.id, &notice.run_id, None, self.last_event()).terminate(notice);
    }

    fn stream_time(&mut self, time: Option<Timestamp>) -> Timestamp {
        self.saw(time);
        time.unwrap_or(self.last_event())
    }

    fn stream(
        &mut self,
        id: &RawText,
        run_id: &RawText,
        name: Option<&RawText>,
        time: Timestamp,
    ) -> &mut Stream {
        let id = mask::name(id.expose());
        let index = self.streams.iter().position(|stream| stream.id == id).unwrap_or_else(|| {
            self.make_room_for_a_stream();
            self.streams.push(Stream::new(id, time));
            self.streams.len() - 1
        });
        self.streams[index].identify(run_id, name);
        &mut self.streams[index]
    }

    fn make_room_for_a_stream(&mut self) {
        if self.streams.len() < STREAMS_KEPT {
            return;
        }
        let candidates = self.streams.iter().enumerate().filter(|(_, stream)| {
            stream.state == StreamState::Stopped || self.streams.len() >= 10 * STREAMS_KEPT
        });
        if let Some((index, _)) =
            candidates.min_by_key(|(_, stream)| (stream.state == StreamState::Failed, stream.batch_time))
        {
            self.streams.remove(index);
            self.gaps.streams_left_out += Count::ONE;
        }
    }
}
