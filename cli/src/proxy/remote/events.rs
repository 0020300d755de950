//! Reads the events of a response as they come.

use super::event_text::{Splitter, StreamEvent};
use super::pool::ServerBody;
use crate::proxy::relay::NoAnswer;

pub struct EventStream {
    body: ServerBody,
    splitter: Splitter,
    most_bytes: usize,
}

impl EventStream {
    pub(super) fn new(body: ServerBody, most_bytes: usize) -> Self {
        Self { body, splitter: Splitter::default(), most_bytes }
    }

    /// An event that the end of the stream cuts off is dropped, as any client would drop it. Nothing is lost
    /// if this future is.
    pub async fn next(&mut self) -> Result<Option<StreamEvent>, NoAnswer> {
        loop {
            if let Some(event) = self.splitter.next_event() {
                return if event.0.len() > self.most_bytes {
                    Err(NoAnswer::TOO_LONG)
                } else {
                    Ok(Some(event))
                };
            }
            if self.splitter.buffer.len() > self.most_bytes {
                return Err(NoAnswer::TOO_LONG);
            }
            let Some(chunk) = self.body.chunk().await.map_err(|_| NoAnswer::BROKEN)? else {
                return Ok(None);
            };
            self.splitter.buffer.extend_from_slice(&chunk);
        }
    }
}
