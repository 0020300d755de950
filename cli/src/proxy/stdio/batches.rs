//! Gathers the answers to the requests of a batch, which the server gets one by one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use argwall::server::jsonrpc::{RequestId, ServerMessage};

/// The answers so far. Whoever still owes one holds a clone, and the last to let go sends them.
#[derive(Clone, Default)]
pub struct BatchAnswers(Arc<Mutex<Vec<Vec<u8>>>>);

impl BatchAnswers {
    pub fn add(&self, answer: &[u8]) {
        self.0.lock().unwrap().push(answer.to_vec());
    }

    /// The JSON array of the answers, if none is still owed and there are any.
    pub fn release(self) -> Option<Vec<u8>> {
        let answers = Arc::into_inner(self.0)?.into_inner().unwrap();
        (!answers.is_empty()).then(|| [b"[", &*answers.join(&b','), b"]"].concat())
    }
}

/// The batch of each request that came in one.
#[derive(Default)]
pub struct Batches(Mutex<HashMap<RequestId, BatchAnswers>>);

impl Batches {
    pub fn join(&self, id: RequestId, batch: BatchAnswers) {
        self.0.lock().unwrap().insert(id, batch);
    }

    pub fn leave(&self, id: &RequestId) -> Option<BatchAnswers> {
        self.0.lock().unwrap().remove(id)
    }

    /// [`leave`](Self::leave), for the request that `message` answers.
    pub fn awaiting(&self, message: &[u8]) -> Option<BatchAnswers> {
        if self.0.lock().unwrap().is_empty() {
            return None;
        }
        let ServerMessage::Response(response) = ServerMessage::read(message) else { return None };
        self.leave(&RequestId::read(response.id?)?)
    }
}
