//! Which record a keyed call has, and whether it may be shown that record.
//!
//! A record's fingerprint is a stored format. The first release stored the hash of the arguments.
//! It now has four parts, so that a record also says whose claims it was made under:
//!
//! | bytes | hold |
//! |---|---|
//! | 0 to 11 | the hash of the arguments |
//! | 12 to 15 | for a derived key, a bit for the name of each field that was sent as null |
//! | 16 to 27 | the hash of the claims |
//! | 28 to 31 | [`FORM`] |

use super::caller::{FORMER_CLAIM, hash_claims};
use super::{CallerState, IdempotencyKey, Objection};
use crate::check::CanonicalForm;
use crate::format::is_uuid;
use crate::json::{Json, Value};
use crate::state::{CallerClaims, Digest, Fingerprint, Record};
use crate::{Check, Sink, Tool};

const FORM: [u8; 4] = *b"awl2";

/// The hashes of a keyed call.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallKey {
    key: Digest,
    fingerprint: Digest,
    /// The fingerprint that the first release gave these arguments.
    arguments: Digest,
    /// The policy's `identity` says who is calling, whatever the other claims are.
    is_named_by_identity: bool,
    pub(super) continuation: bool,
}

impl CallKey {
    /// `None` for a call that lacks its key, which only comes this far if it is to be let through.
    // Not inlined, so that the hashers' stack is not held while rules run.
    #[inline(never)]
    pub(super) fn of(
        tool: Tool<'_>,
        check: &mut Check<'_>,
        (caller, claims): (&CallerClaims<'_>, &Json<'_>),
        continuation: bool,
    ) -> Result<Option<Self>, Objection> {
        let sent = match tool.key_name() {
            None if caller.is_identified() => None,
            None => return Err(Objection::Unidentified),
            Some(name) => {
                let mut members = check.arguments().children();
                let key = members.find(|member| member.key_bytes() == Some(name));
                let Some((key, digest)) = key.and_then(|key| Some((key, hash_key(key)?))) else {
                    return Ok(None);
                };
                if caller.id.is_none() && !key.as_bytes().is_some_and(is_uuid) {
                    return Err(Objection::KeyNotUuid);
                }
                Some(digest)
            }
        };
        let mut hash = |form| {
            let mut hash = Fingerprint::new();
            let nulls = check.write_canonical(form, &mut hash).map_err(|_| Objection::TooCostly)?;
            Ok((hash.finish(), nulls))
        };
        let (arguments, _) = hash(CanonicalForm::Forwarded)?;
        let (meant, nulls) =
            if sent.is_some() { (arguments, 0) } else { hash(CanonicalForm::Meant)? };
        let (nulls, claims_hash) = (nulls.to_le_bytes(), hash_claims(claims));
        let parts = meant.iter().take(12).chain(&nulls).chain(claims_hash.iter().take(12));
        let mut fingerprint = [0; 32];
        fingerprint.iter_mut().zip(parts.chain(&FORM)).for_each(|(slot, byte)| *slot = *byte);
        let is_named_by_identity = tool.is_named_by_identity(claims);
        let key = sent.unwrap_or(meant);
        Ok(Some(Self { key, fingerprint, arguments, is_named_by_identity, continuation }))
    }

    pub(super) fn idempotency(&self, tool: Tool<'_>) -> IdempotencyKey<'_> {
        let Self { fingerprint, continuation, .. } = *self;
        IdempotencyKey { key: &self.key, fingerprint, ttl_ms: tool.ttl_ms(), continuation }
    }

    /// Lets any record of this call answer it: its own, or one under a name that its caller or its
    /// arguments had before.
    #[inline(never)]
    pub(super) fn check_every_record(
        &mut self,
        tool: Tool<'_>,
        claims: &Json<'_>,
        state: &mut impl CallerState,
    ) -> Result<(), Objection> {
        if self.check_record(tool, None, state)? {
            return Ok(());
        }
        let name = |caller: &CallerClaims<'_>| {
            (caller.tenant, caller.id) == (state.caller().tenant, state.caller().id)
        };
        let unmapped = CallerClaims::read(claims.root(), None).ok().filter(|caller| !name(caller));
        let former =
            claims.root().get(FORMER_CLAIM).and_then(|name| CallerClaims::read(name, None).ok());
        // It may be shared with other callers, as a token's name is.
        let former = former.map(|former| CallerClaims { token: Some(""), ..former });
        let has_first_release_key = tool.key_name().is_none() && self.key != self.arguments;
        let former_names = [unmapped.as_ref(), former.as_ref()];
        for (key, is_current) in [(&self.key, true), (&self.arguments, false)] {
            if !is_current && !has_first_release_key {
                break;
            } else if !is_current {
                Self { key: *key, ..*self }.check_record(tool, None, state)?;
            }
            for caller in former_names.iter().filter(|caller| caller.is_some()) {
                Self { key: *key, is_named_by_identity: false, ..*self }
                    .check_record(tool, *caller, state)?;
            }
        }
        Ok(())
    }

    /// Lets the record under the caller's name, or under `former`, answer the call. Otherwise says
    /// whether there is one that awaits it, and takes on that record's fingerprint to claim it.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn check_record(
        &mut self,
        tool: Tool<'_>,
        former: Option<&CallerClaims<'_>>,
        state: &mut impl CallerState,
    ) -> Result<bool, Objection> {
        let name = tool.name_text()?;
        let mut record = state.peek(former, name, &self.idempotency(tool))?;
        if let Some(Record::Mismatch(stored)) = record {
            let is_shared_name = former.unwrap_or(state.caller()).token.is_some();
            self.admits(&stored, is_shared_name).map_err(Objection::Answered)?;
            let key = IdempotencyKey { fingerprint: stored, ..self.idempotency(tool) };
            record = state.peek(former, name, &key)?;
            if record == Some(Record::Awaiting) {
                self.fingerprint = stored;
            }
        }
        match record {
            None | Some(Record::Awaiting) => Ok(record.is_some()),
            Some(record) => Err(Objection::Answered(record)),
        }
    }

    /// Whether a record with another fingerprint is of this call and this caller all the same. The
    /// caller comes first, so that no answer says anything of another caller's arguments.
    fn admits(&self, stored: &Digest, is_shared_name: bool) -> Result<(), Record<()>> {
        let words = |digest: &Digest| {
            let mut words = digest.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            [(); 8].map(|()| words.next().unwrap_or(0))
        };
        let [arguments @ .., nulls, c0, c1, c2, form] = words(stored);
        let [own_arguments @ .., own_nulls, o0, o1, o2, _] = words(&self.fingerprint);
        let (is_same_caller, is_same_call) = if form == u32::from_le_bytes(FORM) {
            // A retry may add nulls or leave them out. Other nulls may clear other fields.
            let is_retry = nulls & !own_nulls == 0 || own_nulls & !nulls == 0;
            let is_same_caller = self.is_named_by_identity || [c0, c1, c2] == [o0, o1, o2];
            (is_same_caller, arguments == own_arguments && is_retry)
        } else {
            (!is_shared_name, *stored == self.arguments || *stored == self.key)
        };
        match (is_same_caller, is_same_call) {
            (true, true) => Ok(()),
            (true, false) => Err(Record::Mismatch(*stored)),
            (false, _) => Err(Record::Withheld),
        }
    }
}

/// What names the record of the key that a call has in a field.
pub fn hash_key(key: Value<'_>) -> Option<Digest> {
    let mut hash = Fingerprint::new();
    hash.put(&[key.kind() as u8]);
    match key.as_decimal() {
        Some(number) => number.write_canonical(&mut hash),
        None => hash.put(key.as_bytes().filter(|text| !text.is_empty())?),
    }
    Some(hash.finish())
}
