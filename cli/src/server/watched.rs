//! Ends a server's output at a message that is not JSON. rmcp would drop it, and wait in vain.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use serde_json::Value;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::process::ChildStdout;

const MOST_LINE_BYTES: usize = 64 << 20;

pub struct WatchedOutput {
    output: ChildStdout,
    line: Vec<u8>,
    cause: Arc<OnceLock<String>>,
}

impl WatchedOutput {
    /// `cause` is given what is wrong with the message.
    pub fn new(output: ChildStdout, cause: Arc<OnceLock<String>>) -> Self {
        Self { output, line: Vec::new(), cause }
    }

    fn watch(&mut self, bytes: &[u8]) -> Result<(), String> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if self.line.len() > MOST_LINE_BYTES {
                return Err(format!("it has no end within {MOST_LINE_BYTES} bytes"));
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                // Any other line is stray output, which clients pass over.
                if line.starts_with(b"{") && line.windows(9).any(|word| word == br#""jsonrpc""#) {
                    serde_json::from_slice::<Value>(&line).map_err(|error| error.to_string())?;
                }
            }
        }
        Ok(())
    }
}

impl AsyncRead for WatchedOutput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.output).poll_read(task, buffer))?;
        Poll::Ready(self.watch(&buffer.filled()[before..]).map_err(|cause| {
            buffer.set_filled(before);
            io::Error::other(self.cause.get_or_init(|| cause).clone())
        }))
    }
}
