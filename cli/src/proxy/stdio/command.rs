//! A server that the proxy starts, and speaks to through pipes.

use std::ffi::OsString;
use std::io::Read;
use std::process::{ChildStdin, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use argwall::Level;
use argwall::server::Snapshot;
use argwall::server::jsonrpc::{RpcError, SalvagedId};

use super::ends::{Ends, LifeEvent, ServerInput};
use super::lines::{Line, LineReader, LineWriter};
use crate::output::Failure;
use crate::server::process;

impl ServerInput for LineWriter<ChildStdin> {
    fn send(&mut self, message: &[u8], _: Option<&Snapshot>) -> bool {
        Self::send(self, message)
    }
}

/// Gives a function that sends a signal to the server, and to all that it has started.
pub fn start(ends: &Arc<Ends>, command: &[OsString]) -> Result<Box<dyn Fn(i32)>, Failure> {
    // The store's URL may hold a password, and the server is someone else's code.
    let mut server = process::start(command, Stdio::inherit(), &["ARGWALL_STORE"])?;
    let (input, output) = server.stdin.take().zip(server.stdout.take()).expect("both were piped");
    *ends.server.lock().unwrap() = Some(Box::new(LineWriter::new(input)));
    let ((refusals, refused), pid) = (sync_channel::<Vec<u8>>(64), server.id());
    ends.spawn_thread(move |ends| read(ends, output, &refusals));
    ends.spawn_thread(move |ends| refused.iter().for_each(|message| ends.to_server(&message)));
    ends.spawn_thread(move |ends| {
        ends.tell(LifeEvent::Exited(server.wait().map_or(1, process::exit_code)))
    });
    Ok(Box::new(move |signal| process::signal_group(pid, signal)))
}

/// This thread never writes to the server, nor waits for one that does, so the server's output drains
/// whenever the client reads. `refusals` leads to a thread that may.
fn read(ends: &Arc<Ends>, output: impl Read, refusals: &SyncSender<Vec<u8>>) {
    let mut reader = LineReader::new(output, ends.most_line_bytes);
    while let Some(line) = reader.next() {
        match line {
            Line::Whole([]) => {}
            Line::Whole(message) => ends.pass_from_server(message),
            Line::Outline(outline) => {
                let text =
                    format!("The server sent a message of over {} bytes.", ends.most_line_bytes);
                ends.relay.log.note(Level::Error, "bad_message", &text);
                match SalvagedId::of(outline, |_| false) {
                    SalvagedId::Response(id) => {
                        ends.pass_from_server(&RpcError::internal(text).response(Some(id)))
                    }
                    // A server that reads none of them loses the later ones.
                    SalvagedId::Request(id) => {
                        _ = refusals.try_send(RpcError::invalid(text).response(Some(id)))
                    }
                    SalvagedId::Nothing => {}
                }
            }
        }
    }
    ends.tell(LifeEvent::OutputEnded);
}
