//! The fuzz target for streamed answers.

use super::chunks::ChunkJoiner;
use super::events::{Event, EventSplitter, Framing};

/// A stream reads the same, in whatever chunks it arrives.
pub fn events(body: &[u8]) {
    Framing::of_text(&String::from_utf8_lossy(body));
    let read = |framing, chunk: usize| {
        let (mut seen, mut chunks) = (Vec::new(), ChunkJoiner::default());
        let mut take = |event: &Event| {
            chunks.add(event);
            seen.push((
                event.kind().to_owned(),
                event.data.to_owned(),
                event.error().cloned(),
            ));
        };
        let mut splitter = EventSplitter::new(framing);
        for end in (0..body.len()).step_by(chunk).chain([body.len()]) {
            splitter.advance(&body[..end], &mut take);
        }
        let is_whole = splitter.finish(body, &mut take);
        (seen, chunks.joined(), is_whole)
    };
    for framing in [Framing::Sse, Framing::Lines] {
        assert_eq!(read(framing, usize::MAX), read(framing, 1 + body.len() % 7));
    }
}
