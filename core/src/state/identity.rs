//! Who a piece of state belongs to, and the hashes that name it.
//!
//! A [`Subject`] is written as one letter and then its parts, each with its length in front, so two
//! subjects never share an encoding. Shared stores keep hashes of it: it is a stored format.

use core::hash::Hasher;

use sha2::{Digest as _, Sha256};
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::Sink;

/// A SHA-256 hash.
pub type Digest = [u8; 32];

/// Names a slot in a table. It must be evenly spread, as those of a [`KeyHasher`] are.
pub type Key = u128;

/// SHA-256 of all that is put into it.
#[derive(Clone, Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    /// The hash of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The hash.
    pub fn finish(self) -> Digest {
        self.0.finalize().into()
    }
}

impl Sink for Fingerprint {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

/// The claims of a caller that state is keyed on. An absent claim differs from an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallerClaims<'a> {
    /// Whom `id` belongs to.
    pub tenant: Option<&'a str>,
    /// Absent for an unidentified caller.
    pub id: Option<&'a str>,
    /// Tells apart verified callers that have no `id`. It changes when their token is renewed, so
    /// it keys their rates but not their records.
    pub token: Option<&'a str>,
    /// The transport's session.
    pub session: Option<&'a str>,
}

/// Which of a caller's rates is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RateScope {
    /// All of the caller's calls.
    Overall,
    /// Its calls to one tool.
    Tool,
    /// Its calls to one tool in one session.
    Session,
}

impl CallerClaims<'_> {
    /// Whether it can be told from every other caller, across its sessions.
    #[inline]
    pub fn is_identified(&self) -> bool {
        self.id.is_some() || self.token.is_some()
    }

    /// Whether a rate of this scope applies. Callers with neither id nor session cannot be told
    /// apart, and one of them must not use up the overall rate of all.
    #[inline]
    pub fn has_rate(&self, scope: RateScope) -> bool {
        match scope {
            RateScope::Overall => self.is_identified() || self.session.is_some(),
            RateScope::Tool => true,
            RateScope::Session => self.session.is_some(),
        }
    }
}

/// One piece of a caller's state.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// The caller itself, across its sessions: what a quota is counted for.
    Owner,
    /// The calls counted towards a rate.
    Rate {
        /// Which rate.
        scope: RateScope,
        /// Empty for [`RateScope::Overall`].
        tool: &'a str,
        /// Policies that share a store and differ in period must not expire each other's calls.
        period_ms: u64,
    },
    /// The amounts spent from a budget. A new session must not bring a new one.
    Budget {
        /// The budget.
        name: &'a str,
        /// As for a rate.
        period_ms: u64,
    },
    /// A mark.
    Mark {
        /// The mark.
        name: &'a str,
    },
    /// An idempotency record. It outlives the session, as a retry often comes in a new one.
    Record {
        /// The tool.
        tool: &'a str,
        /// The idempotency key.
        key: &'a [u8],
    },
}

impl Subject<'_> {
    /// The name of this state in a store that several processes share.
    pub fn digest(&self, caller: &CallerClaims) -> Digest {
        let mut hash = Fingerprint::new();
        self.write(caller, &mut |bytes| hash.put(bytes));
        hash.finish()
    }

    #[inline]
    fn write(&self, caller: &CallerClaims, out: &mut impl FnMut(&[u8])) {
        out(match self {
            Self::Owner => b"c",
            Self::Rate { scope: RateScope::Overall, .. } => b"o",
            Self::Rate { scope: RateScope::Tool, .. } => b"t",
            Self::Rate { scope: RateScope::Session, .. } => b"s",
            Self::Budget { .. } => b"b",
            Self::Mark { .. } => b"m",
            Self::Record { .. } => b"r",
        });
        let mut part = |part: Option<&[u8]>| match part {
            Some(bytes) => {
                out(&(bytes.len() as u64).to_le_bytes());
                out(bytes);
            }
            None => out(&[0xff; 8]),
        };
        part(caller.tenant.map(str::as_bytes));
        part(caller.id.map(str::as_bytes));
        let (name, period_ms, is_by_session) = match *self {
            Self::Owner => return,
            Self::Record { tool, key } => {
                part(Some(tool.as_bytes()));
                return part(Some(key));
            }
            Self::Rate { scope, tool, period_ms } => {
                (tool, period_ms, scope == RateScope::Session || !caller.is_identified())
            }
            Self::Budget { name, period_ms } => (name, period_ms, false),
            Self::Mark { name } => (name, 0, !caller.is_identified()),
        };
        part(caller.session.filter(|_| is_by_session).map(str::as_bytes));
        part(Some(name.as_bytes()));
        out(&period_ms.to_le_bytes());
        if let Some(token) = caller.token {
            out(token.as_bytes());
        }
    }
}

/// Derives table keys with SipHash under a secret, so no caller can aim at another's slot.
#[derive(Clone)]
pub struct KeyHasher(SipHasher13);

impl KeyHasher {
    /// `secret` must be random.
    pub fn new(secret: &[u8; 16]) -> Self {
        Self(SipHasher13::new_with_key(secret))
    }

    /// The key of a piece of `caller`'s state.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn key(&self, caller: &CallerClaims, subject: &Subject) -> Key {
        let mut hash = self.0;
        subject.write(caller, &mut |bytes| hash.write(bytes));
        hash.finish128().as_u128()
    }

    /// The key of something that already has an unambiguous name.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn key_of(&self, name: &[u8]) -> Key {
        self.0.hash(name).as_u128()
    }
}

/// Spreads the low bits of `key` over `0..length`, without a division.
#[inline]
pub(super) fn spread(key: Key, length: usize) -> usize {
    ((u64::from(key as u32) * u64::from(length as u32)) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn fingerprint_is_sha256_of_the_pieces() {
        let mut hash = Fingerprint::new();
        hash.text("a");
        hash.text("bc");
        assert_eq!(hash.finish()[..6], [0xba, 0x78, 0x16, 0xbf, 0x8f, 0x01]);
    }

    #[test]
    fn the_encoding_is_the_documented_one() {
        let mut bytes = Vec::<u8>::new();
        let caller = CallerClaims { tenant: None, id: Some("al"), token: None, session: Some("s") };
        Subject::Record { tool: "t", key: b"k" }.write(&caller, &mut |piece| bytes.extend(piece));
        let expected = b"r\xff\xff\xff\xff\xff\xff\xff\xff\x02\0\0\0\0\0\0\0al\
            \x01\0\0\0\0\0\0\0t\x01\0\0\0\0\0\0\0k";
        assert_eq!(bytes, expected);
    }

    #[test]
    fn moving_text_between_parts_changes_the_key() {
        let texts = ["", "a", "aa", "a:", "\0"];
        let claims = || texts.map(Some).into_iter().chain([None]);
        let hasher = KeyHasher::new(&[7; 16]);
        let mut seen = HashSet::new();
        for (tenant, id) in claims().flat_map(|tenant| claims().map(move |id| (tenant, id))) {
            for (tool, last) in texts.iter().flat_map(|tool| texts.map(|last| (*tool, last))) {
                let caller = CallerClaims { tenant, id, token: None, session: Some(last) };
                let record = Subject::Record { tool, key: last.as_bytes() };
                let rate = Subject::Rate { scope: RateScope::Session, tool, period_ms: 1 };
                assert!(seen.insert(hasher.key(&caller, &record)));
                assert!(seen.insert(hasher.key(&caller, &rate)));
            }
        }
    }
}
