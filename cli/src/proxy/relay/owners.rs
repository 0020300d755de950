//! Whose a session or a task is. The server cannot know, since it never learns who is calling.
//!
//! Each fact is kept in this process and, so that other replicas and a restarted proxy know it too, as a
//! finished record in a store that outlives the process.

use argwall::Level;
use argwall::server::ResolvedCaller;
use argwall::store::{CallerClaims, Claimed, IdempotencyKey, Outcome, Record, Request, StoreError};
use ring::digest::{SHA256, digest};

use super::context::NoAnswer;
use super::shared::Relay;

const STORED_MS: u64 = 24 * 3_600_000;

#[derive(Clone, Copy)]
pub enum Owned<'a> {
    Session(&'a [u8]),
    Task(&'a str),
}

impl Owned<'_> {
    /// What stands in a record's place for a tool, and for a caller. Each fact has a caller of its own, so
    /// that it counts towards nobody's quota.
    fn names(self, owner: &ResolvedCaller) -> (&'static str, String) {
        let (kind, id) = match self {
            Self::Session(id) => ("argwall/session", id),
            Self::Task(id) => ("argwall/task", id.as_bytes()),
        };
        let name = digest(
            &SHA256,
            &[kind.as_bytes(), digest(&SHA256, id).as_ref(), &owner.name()].concat(),
        );
        (kind, name.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

const KEY: IdempotencyKey<'static> =
    IdempotencyKey { key: b"owner", fingerprint: [0; 32], ttl_ms: STORED_MS, continuation: false };

impl Relay {
    fn log_store_fault(&self, error: &StoreError) {
        self.log.note(
            Level::Error,
            "fault",
            &format!("cannot share who owns a session or task: {error}"),
        );
    }

    pub async fn note_owner(&self, owned: Owned<'_>, owner: &ResolvedCaller, note: &str) {
        let Some(owners) = &self.owners else { return };
        let ((tool, name), store) = (owned.names(owner), self.catalog().gate().store().clone());
        owners.lock().unwrap().insert(name.clone(), note.into());
        let request = Request { tool, idempotency: Some(KEY), ..Request::default() };
        let write = || match store
            .claim(&CallerClaims { id: Some(&name), ..CallerClaims::default() }, &request)?
        {
            Claimed::Admitted(Some(claim)) => {
                claim.settle(Outcome::Finished(format!("={note}").as_bytes()))
            }
            _ => Ok(true),
        };
        if store.blocks()
            && let Err(error) = self.with_store(true, write).await
        {
            self.log_store_fault(&error);
        }
    }

    /// The note that was made with the fact that `owner` owns this, if it was.
    pub async fn owners_note(
        &self,
        owned: Owned<'_>,
        owner: &ResolvedCaller,
    ) -> Result<Option<Box<str>>, NoAnswer> {
        let Some(owners) = &self.owners else { return Ok(None) };
        let ((tool, name), store) = (owned.names(owner), self.catalog().gate().store().clone());
        let known = owners.lock().unwrap().get(&name).cloned();
        if known.is_some() || !store.blocks() {
            return Ok(known);
        }
        let read =
            || store.peek(&CallerClaims { id: Some(&name), ..CallerClaims::default() }, tool, &KEY);
        match self.with_store(true, read).await {
            Ok(Some(Record::Finished(note))) => Ok(str::from_utf8(&note)
                .ok()
                .and_then(|note| note.strip_prefix('='))
                .map(Box::from)),
            Ok(_) => Ok(None),
            Err(error) => {
                self.log_store_fault(&error);
                Err(NoAnswer::Unsent(
                    "The proxy cannot tell whose session or task this is. Try again later.",
                ))
            }
        }
    }
}
