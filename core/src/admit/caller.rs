//! Reads who is calling out of the caller object.

use super::Objection;
use crate::json::{Json, TokenId, Type, Value};
use crate::state::{CallerClaims, Digest, Fingerprint};
use crate::{Image, Sink};

/// The `id` of the one caller of a server on stdio or in memory.
pub const LOCAL_ID: &str = "local";
/// The claim that tells apart callers whose tokens name no subject.
pub const TOKEN_CLAIM: &str = "argwall/token";
/// The claim with the `id` and `tenant` that the first release gave this caller, if it gave others.
/// Records under that name stop a call, but may be another caller's and are not shown.
pub const FORMER_CLAIM: &str = "argwall/former";

/// Claims that a new token, login or session changes for the same caller.
const PASSING_CLAIMS: &str = "exp iat nbf jti nonce auth_time at_hash c_hash sid session \
    session_state expires_at expiresAt expires_in origin_jti event_id uti aio rh fva argwall/former";

/// The claims that the policy's `identity` names; empty where it names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NamedClaims<'a> {
    id: &'a [u8],
    tenant: &'a [u8],
}

impl<'a> Image<'a> {
    /// Its policy's `identity`, if there is one.
    #[inline]
    pub fn identity(self) -> Option<NamedClaims<'a>> {
        let header = self.header().ok()?;
        (header.id_claim.is_some() || header.tenant_claim.is_some()).then(|| NamedClaims {
            id: self.text(header.id_claim),
            tenant: self.text(header.tenant_claim),
        })
    }
}

impl NamedClaims<'_> {
    /// Whether `claims` has every claim that it names, so that those alone say who is calling.
    pub(super) fn is_complete_in(self, claims: &Json<'_>) -> bool {
        let has = |name| matches!(named(claims.root(), name), Ok(Some(text)) if !text.is_empty());
        has(if self.id.is_empty() { b"id" } else { self.id })
            && (self.tenant.is_empty() || has(self.tenant))
    }
}

/// A number stands for its spelling, and null is absent. Any other type is refused: read as absent,
/// it would merge callers.
#[inline]
fn text(claim: Value<'_>) -> Result<Option<&str>, Objection> {
    if claim.kind() == Type::Null {
        return Ok(None);
    }
    let text = claim.as_bytes().or_else(|| claim.number_text());
    text.and_then(|text| core::str::from_utf8(text).ok()).map(Some).ok_or(Objection::BadCaller)
}

fn named<'a>(claims: Value<'a>, name: &[u8]) -> Result<Option<&'a str>, Objection> {
    claims.children().find(|claim| claim.key_bytes() == Some(name)).map_or(Ok(None), text)
}

impl<'a> CallerClaims<'a> {
    /// The caller with these claims: an object, or `null` for no caller. An empty `id` or `session`
    /// names nobody.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn read(claims: Value<'a>, identity: Option<NamedClaims<'_>>) -> Result<Self, Objection> {
        let mut caller = Self::default();
        if !matches!(claims.kind(), Type::Object | Type::Null) {
            return Err(Objection::BadCaller);
        }
        for member in claims.children() {
            let claim = match member.key_bytes() {
                Some(b"tenant") => &mut caller.tenant,
                Some(b"id") => &mut caller.id,
                Some(b"session") => &mut caller.session,
                Some(name) if name == TOKEN_CLAIM.as_bytes() => &mut caller.token,
                _ => continue,
            };
            *claim = text(member)?;
        }
        let filled = |text: Option<&'a str>| text.filter(|text| !text.is_empty());
        let NamedClaims { id, tenant } = identity.unwrap_or_default();
        if !tenant.is_empty() {
            caller.tenant = named(claims, tenant)?;
        }
        if !id.is_empty() {
            // A caller that lacks the claim must not pass for one whose claim is this caller's `id`.
            caller.token = filled(caller.id).or(caller.token);
            caller.id = filled(named(claims, id)?).or(caller.id.filter(|id| *id == LOCAL_ID));
        }
        (caller.id, caller.session) = (filled(caller.id), filled(caller.session));
        caller.token = filled(caller.token).filter(|_| caller.id.is_none());
        Ok(caller)
    }
}

/// A hash of the claims that stay the same from one token to the next. It is a stored format.
///
/// It is the sum of the hashes of each scalar with its path, so the order of members, and of the
/// scalars in a list of scopes or groups, does not matter.
#[inline(never)]
pub fn hash_claims(claims: &Json<'_>) -> Digest {
    let (mut sum, mut id) = ([0_u64; 4], claims.token(TokenId::ROOT).first_child());
    while id != TokenId::NONE {
        let (token, key) = (claims.token(id), claims.key(claims.token(id)));
        let counts = PASSING_CLAIMS.as_bytes().split(|byte| *byte == b' ').all(|name| name != key);
        if counts && token.first_child() != TokenId::NONE {
            id = token.first_child();
            continue;
        }
        if counts && !token.is_container() && token.kind() != Type::Null {
            for (total, word) in sum.iter_mut().zip(hash_scalar(claims, id).as_chunks().0) {
                *total = total.wrapping_add(u64::from_le_bytes(*word));
            }
        }
        let later = [id].into_iter().chain(claims.ancestors(id)).map(|id| claims.token(id).next);
        id = { later }.find(|next| *next != TokenId::NONE).unwrap_or(TokenId::NONE);
    }
    let mut hash = Fingerprint::new();
    sum.iter().for_each(|word| hash.put(&word.to_le_bytes()));
    hash.finish()
}

fn hash_scalar(claims: &Json<'_>, id: TokenId) -> Digest {
    let mut hash = Fingerprint::new();
    let mut part = |kind: u8, bytes: &[u8]| {
        hash.put(&[kind]);
        hash.put(&(bytes.len() as u32).to_le_bytes());
        hash.put(bytes);
    };
    let value = claims.value(id);
    match value.as_bool() {
        Some(truth) => part(b'b', &[truth.into()]),
        None => part(b't', claims.text(claims.token(id))),
    }
    part(b'k', value.key_bytes().unwrap_or_default());
    for holder in claims.ancestors(id).map(|id| claims.value(id)) {
        match holder.index() {
            Some(index) => part(b'i', &(index as u32).to_le_bytes()),
            None => part(b'k', holder.key_bytes().unwrap_or_default()),
        }
    }
    hash.finish()
}
