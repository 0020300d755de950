//! Reads the client.

use std::io::Read;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use argwall::Level;
use argwall::server::jsonrpc::{ClientMessage, ClientRequest, RpcError, SalvagedId, read_batch};
use futures_util::poll;
use tokio::runtime::Handle;

use super::batches::BatchAnswers;
use super::ends::{Ends, LifeEvent};
use super::lines::{Line, LineReader};
use crate::proxy::relay::{Disposition, Routing};

/// Runs until the end of `input`, and then closes the server's input.
pub fn read(ends: &Arc<Ends>, input: impl Read) {
    let (mut reader, conversation) =
        (LineReader::new(input, ends.most_line_bytes), &ends.context.conversation);
    while let Some(line) = reader.next() {
        if conversation.is_crowded() {
            let is_request = matches!(line, Line::Whole(text) if matches!(ClientMessage::read(text), Ok(ClientMessage::Request(_))));
            if is_request {
                Handle::current().block_on(conversation.wait_for_room(ends.relay.timeout));
            }
        }
        match line {
            Line::Whole([]) => {}
            Line::Whole(text @ [b'[', ..]) if conversation.has_batches() == Some(true) => {
                split(ends, text)
            }
            Line::Whole(text) => ends.run(pass(Arc::clone(ends), text.to_vec(), None)),
            Line::Outline(outline) => {
                let text = format!(
                    "The message is over {} bytes, and was not sent.",
                    ends.most_line_bytes
                );
                ends.relay.log.note(Level::Warn, "bad_message", &text);
                reject(ends, outline, &RpcError::invalid(text), None);
            }
        }
    }
    conversation.lose_client();
    ends.tell(LifeEvent::Hangup);
    while ends.needs_server() {
        thread::sleep(Duration::from_millis(5));
    }
    *ends.server.lock().unwrap() = None;
}

/// Answers a message that goes no further.
fn reject(ends: &Ends, text: &[u8], error: &RpcError, batch: Option<&BatchAnswers>) {
    let id = SalvagedId::of(text, |id| ends.context.conversation.is_open(id));
    let answer = error.response(id.of_request());
    match batch {
        Some(batch) => batch.add(&answer),
        None => ends.write_to_client(&answer),
    }
    // The id is the server's own, and the server is the one left waiting.
    if let SalvagedId::Response(id) = id {
        ends.to_server(&error.response(Some(id)));
    }
}

/// Few servers that agree to the revision with batches can read one, so they get its messages singly.
fn split(ends: &Arc<Ends>, text: &[u8]) {
    match read_batch(text) {
        Err(error) if ends.relay.objects_to(&error.text) => reject(ends, text, &error, None),
        Err(_) => ends.to_server(text),
        Ok(messages) if ends.relay.only_observes() => {
            Handle::current().block_on(ends.relay.observe_batch(&ends.context, &messages));
            ends.to_server(text);
        }
        Ok(messages) => {
            let batch = BatchAnswers::default();
            for message in messages {
                ends.run(pass(Arc::clone(ends), message.to_vec(), Some(batch.clone())));
            }
            ends.release(batch);
        }
    }
}

async fn pass(ends: Arc<Ends>, text: Vec<u8>, batch: Option<BatchAnswers>) {
    let (relay, context) = (&ends.relay, &ends.context);
    match ClientMessage::read(&text) {
        Err(error) if relay.objects_to(&error.text) => reject(&ends, &text, &error, batch.as_ref()),
        Err(_) => ends.to_server(&text),
        Ok(ClientMessage::Request(request)) => match relay.open(context, &request, text.len()) {
            Err(error) => reject(&ends, &text, &error, batch.as_ref()),
            Ok(None) => ends.to_server(&text),
            Ok(Some(_)) => {
                if let Some(batch) = batch {
                    ends.batches.join(request.id.clone(), batch);
                }
                return pass_request(&ends, &text, &request).await;
            }
        },
        Ok(message) => {
            if let ClientMessage::Cancellation(id) = &message {
                // An observed call is sent even if it is cancelled, and must be sent first.
                if relay.only_observes() {
                    drop(ends.call_order.lock().await);
                }
                ends.batches.leave(id).into_iter().for_each(|batch| ends.release(batch));
            }
            if relay.route(context, &text, &message) == Routing::Forward {
                ends.to_server(&text);
            }
        }
    }
    batch.into_iter().for_each(|batch| ends.release(batch));
}

async fn pass_request(ends: &Ends, text: &[u8], request: &ClientRequest<'_>) {
    let (relay, context, arrived) = (&ends.relay, &ends.context, Instant::now());
    let mut turn = if request.call.is_some() { Some(ends.call_order.lock().await) } else { None };
    let tools = match relay.tools_for(context, request, arrived).await {
        Ok(tools) => tools,
        Err(failure) => return ends.to_client(&failure.response(Some(request.id_json))),
    };
    let mut deciding = std::pin::pin!(relay.decide(context, text, request, tools.as_ref()));
    let disposition = match poll!(deciding.as_mut()) {
        std::task::Poll::Ready(disposition) => disposition,
        // It waits for a record or a person, which is no reason for other calls to.
        std::task::Poll::Pending => {
            turn = None;
            deciding.await
        }
    };
    match disposition {
        Disposition::Forward(rewritten, expectation) => {
            let start = || relay.start(context, &request.id, expectation);
            ends.to_server_if(rewritten.as_deref().unwrap_or(text), tools.as_ref(), start);
        }
        Disposition::Answer(answer) => ends.to_client(&answer),
        Disposition::Drop => {}
    }
    drop(turn);
}
