//! Who is calling, from what an adapter can see of a request.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use argwall_compiler::document::quote;
use argwall_core::admit::{FORMER_CLAIM, LOCAL_ID, TOKEN_CLAIM, hash_claims};
use argwall_core::json::{Type, raw};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::raw_json::{into_text, member, members, unless_null, with_members};
use crate::{Document, Limits};

/// What an adapter can see of the sender of a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Credentials<'a> {
    /// The request came over a network, and so not from the one caller on stdio or in memory.
    pub is_remote: bool,
    /// The JSON of the claims that the application gives in place of the token's; `null` for nobody.
    pub given: Option<&'a [u8]>,
    /// The access token, if the server has verified one.
    pub token: Option<VerifiedToken<'a>>,
    /// The session's id, if the server itself issued it.
    pub session: Option<&'a str>,
}

/// An access token, and what its verifier says of it.
#[derive(Clone, Copy, Default)]
pub struct VerifiedToken<'a> {
    /// The token as it was sent.
    pub text: &'a str,
    /// Its subject, if the verifier has a field for that.
    pub subject: Option<&'a str>,
    /// The client that it was issued to. All the users of an application share it.
    pub client_id: Option<&'a str>,
    /// The JSON array of its scopes.
    pub scopes: Option<&'a [u8]>,
    /// The JSON object of the verifier's other claims.
    pub claims: Option<&'a [u8]>,
}

impl std::fmt::Debug for VerifiedToken<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VerifiedToken").field("subject", &self.subject).finish_non_exhaustive()
    }
}

/// The requests to which a server shows one list of tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Audience(u64);

impl Audience {
    /// For a server that cannot tell its callers apart, or whose tools are checked one by one with
    /// [`Catalog::with_tool`](super::Catalog::with_tool).
    pub const EVERYONE: Self = Self(0);
}

/// The caller of one request. Clones are cheap.
#[derive(Clone, Debug)]
pub struct ResolvedCaller {
    claims: Option<Arc<Document>>,
    audience: Audience,
}

impl ResolvedCaller {
    /// The claims are the application's if it gives any, and else the token's. If they have no `id`,
    /// the token still tells callers apart. A request with
    /// neither a network nor a token is from the local caller. The session is added to a remote one.
    pub fn of(credentials: &Credentials<'_>) -> Self {
        let Credentials { is_remote, given, token, session } = *credentials;
        let is_remote = is_remote || token.is_some();
        let claims = match (given, token) {
            (None, Some(token)) => Some(token.caller_claims()),
            (Some(given), Some(token)) if is_object(given) && !is_named(member(given, "id")) => {
                Some(with_members(
                    given,
                    &[(TOKEN_CLAIM, token.holder().as_deref().map(str::as_bytes))],
                ))
            }
            (given, _) => unless_null(given).map(<[u8]>::to_vec),
        };
        if claims.as_ref().is_some_and(|claims| !is_object(claims)) {
            return Self::unreadable();
        }
        let (name, default) = if is_remote { ("session", session) } else { ("id", Some(LOCAL_ID)) };
        let is_unset = |claims: &[u8]| !is_named(member(claims, name));
        let claims = match default.filter(|_| claims.as_deref().is_none_or(is_unset)) {
            Some(default) => {
                let change = (name, Some(quote(default).into_bytes()));
                Some(with_members(&claims.unwrap_or_default(), &[(change.0, change.1.as_deref())]))
            }
            None => claims,
        };
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let audience = Audience(KEYS.hash_one((&claims, token.map(|token| token.text))));
        match claims.map(|claims| Document::parse(&claims, &Limits::DEFAULT)).transpose() {
            Ok(claims) => Self { claims: claims.map(Arc::new), audience },
            Err(_) => Self::unreadable(),
        }
    }

    /// The one caller of a server on stdio or in memory.
    pub fn local() -> &'static Self {
        static LOCAL: LazyLock<ResolvedCaller> =
            LazyLock::new(|| ResolvedCaller::of(&Credentials::default()));
        &LOCAL
    }

    /// A caller who could not be found out, as when the application's function for it failed. Its
    /// calls are `unavailable`, and it is shown no list.
    pub fn unreadable() -> Self {
        let no_object = Document::parse(b"false", &Limits::DEFAULT).expect("`false` is JSON");
        Self { claims: Some(Arc::new(no_object)), audience: Audience(1) }
    }

    pub(super) fn is_readable(&self) -> bool {
        self.claims().is_none_or(|claims| claims.root().kind() == Type::Object)
    }

    /// What a [`Call`](crate::Call) takes as its caller; `None` for nobody.
    pub fn claims(&self) -> Option<&Document> {
        self.claims.as_deref()
    }

    /// The JSON object of the claims that handlers and lookups are shown: all but argwall's own.
    pub fn shown_claims(&self) -> Vec<u8> {
        let claims =
            self.claims().filter(|_| self.is_readable()).map_or(&b"{}"[..], Document::text);
        with_members(claims, &[(FORMER_CLAIM, None), (TOKEN_CLAIM, None)])
    }

    /// The requests with the same claims, token and session.
    pub fn audience(&self) -> Audience {
        self.audience
    }

    /// A hash of who it is, for binding a session or a task to it. A new session or other scopes do
    /// not change it, nor does a new token if that has a subject. Any other claim does.
    pub fn name(&self) -> Vec<u8> {
        let claims = self.claims().map_or(&[][..], Document::text);
        let claims = with_members(claims, &["scopes", "scope", "scp"].map(|name| (name, None)));
        let hash = Document::parse(&claims, &Limits::MAX).map(|claims| hash_claims(&claims.json()));
        hash.map_or(claims, Vec::from)
    }
}

fn is_named(claim: Option<&[u8]>) -> bool {
    !matches!(claim, None | Some(b"null" | b"\"\""))
}

/// The JSON string of a hash of `secret`.
fn digest_of(secret: &[u8]) -> String {
    quote(&Sha256::digest(secret).into_iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn is_object(json: &[u8]) -> bool {
    raw::members(json).all(|part| part.is_ok())
}

impl VerifiedToken<'_> {
    /// The claims of a JWT. Its signature is not checked again: the server has verified this very text.
    fn payload(&self) -> Option<Vec<u8>> {
        let parts: Vec<_> = self.text.split('.').take(4).collect();
        let [header, payload, _signature] = parts[..] else { return None };
        let decode = |part: &str| URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok();
        member(&decode(header)?, "alg")?;
        decode(payload).filter(|payload| {
            Document::parse(payload, &Limits::DEFAULT).is_ok() && is_object(payload)
        })
    }

    /// What tells its holder from others, where the application's own claims name nobody: a hash of its
    /// subject and tenant, or else of the token.
    fn holder(&self) -> Option<String> {
        let claims = self.caller_claims();
        let [id, tenant, digest] = members(&claims, ["id", "tenant", TOKEN_CLAIM]);
        let of_subject = id.map(|id| digest_of(&[id, b",", tenant.unwrap_or_default()].concat()));
        of_subject.or(digest.map(|digest| into_text(digest.into())))
    }

    /// The token's own claims, under those of its verifier, under those that argwall reads.
    fn caller_claims(&self) -> Vec<u8> {
        let (payload, verified) =
            (self.payload().unwrap_or_default(), self.claims.unwrap_or_default());
        let verified_parts: Vec<_> = raw::members(verified).flatten().collect();
        let is_restated = |key: &[u8]| verified_parts.iter().any(|part| part.key == key);
        let parts = raw::members(&payload).flatten().filter(|part| !is_restated(part.key));
        let parts = parts.chain(verified_parts.iter().copied());
        let parts: Vec<_> =
            parts.map(|part| [b"\"", part.key, b"\":", part.value].concat()).collect();
        let claims = [b"{", &*parts.join(&b','), b"}"].concat();

        let [subject, client_id] = [self.subject, self.client_id].map(|text| text.map(quote));
        let [sub, spelt_out] = members(verified, ["sub", "subject"]);
        let is_named = |id: &&[u8]| is_named(Some(id));
        let ids = [subject.as_deref().map(str::as_bytes), sub, spelt_out];
        let verified_id = ids.into_iter().flatten().find(is_named);
        let id = verified_id.or(member(&payload, "sub").filter(is_named));
        // The first release read nothing of the token itself, and kept records under this name.
        let [tenant, verified_tenant] = [&claims[..], verified].map(|all| member(all, "tenant"));
        let former = ((id, tenant) != (verified_id, verified_tenant))
            .then(|| with_members(b"{}", &[("id", verified_id), ("tenant", verified_tenant)]));
        let digest =
            (id.is_none() && !self.text.is_empty()).then(|| digest_of(self.text.as_bytes()));
        with_members(
            &claims,
            &[
                ("id", id),
                ("scopes", self.scopes.or(Some(b"[]"))),
                ("clientId", client_id.as_deref().map(str::as_bytes)),
                ("session", None),
                (FORMER_CLAIM, former.as_deref()),
                (TOKEN_CLAIM, digest.as_deref().map(str::as_bytes)),
            ],
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn claims(credentials: Credentials<'_>) -> Value {
        let caller = ResolvedCaller::of(&credentials);
        caller.claims().map_or(Value::Null, |claims| serde_json::from_slice(claims.text()).unwrap())
    }

    fn with_token(token: VerifiedToken<'_>) -> Value {
        claims(Credentials { token: Some(token), ..Credentials::default() })
    }

    #[test]
    fn only_a_request_with_no_network_and_no_token_is_local() {
        let remote = Credentials { is_remote: true, ..Credentials::default() };
        let given = Some(&br#"{"scopes": ["a"]}"#[..]);
        assert_eq!(claims(Credentials::default()), json!({"id": "local"}));
        assert_eq!(
            claims(Credentials { given, ..Credentials::default() }),
            json!({"id": "local", "scopes": ["a"]})
        );
        assert_eq!(claims(remote), Value::Null);
        assert_eq!(
            claims(Credentials { given, session: Some("s"), ..remote }),
            json!({"scopes": ["a"], "session": "s"})
        );
        assert_eq!(claims(Credentials { given: Some(b"[]"), ..remote }), json!(false));
    }

    #[test]
    fn the_subject_is_the_verifiers_or_else_the_jwts() {
        let part = |json: &str| URL_SAFE_NO_PAD.encode(json);
        let payload =
            r#"{"sub": "ada", "org": "n", "id": "x", "session": "x", "scopes": ["admin"]}"#;
        let text = &format!("{}.{}.c2ln", part(r#"{"alg": "RS256"}"#), part(payload));
        let token = VerifiedToken { text, ..VerifiedToken::default() };
        assert_eq!(
            with_token(token),
            json!({"id": "ada", "sub": "ada", "org": "n", "scopes": [], FORMER_CLAIM: {}})
        );
        let verified =
            with_token(VerifiedToken { claims: Some(br#"{"subject": 7, "org": "s"}"#), ..token });
        assert_eq!((&verified["id"], &verified["org"]), (&json!(7), &json!("s")));
    }

    #[test]
    fn a_name_outlasts_a_token_and_differs_with_the_claims() {
        let name = |text, claims: &str, scopes: &str| {
            let (claims, scopes) = (Some(claims.as_bytes()), Some(scopes.as_bytes()));
            let token = Some(VerifiedToken { text, claims, scopes, ..VerifiedToken::default() });
            ResolvedCaller::of(&Credentials { token, ..Credentials::default() }).name()
        };
        let ada = name("a", r#"{"sub": "ada", "org": 1, "exp": 1}"#, "[]");
        assert_eq!(ada, name("b", r#"{"exp": 2, "org": 1, "sub": "ada"}"#, r#"["more"]"#));
        assert_ne!(ada, name("a", r#"{"sub": "ada", "org": 2, "exp": 1}"#, "[]"));
        assert_ne!(name("a", "{}", "[]"), name("b", "{}", "[]"));
    }

    #[test]
    fn given_claims_with_no_id_do_not_merge_the_holders_of_tokens() {
        let of = |given: &str, text, subject| {
            let token = Some(VerifiedToken { text, subject, ..VerifiedToken::default() });
            claims(Credentials { given: Some(given.as_bytes()), token, ..Credentials::default() })
        };
        let role = r#"{"role": "user"}"#;
        assert_ne!(of(role, "a", None), of(role, "b", None));
        assert_ne!(of(role, "a", Some("ada")), of(role, "b", Some("bob")));
        assert_eq!(of(role, "a", Some("ada")), of(role, "renewed", Some("ada")));
        assert_eq!(of(r#"{"id": "ada"}"#, "a", None), json!({"id": "ada"}));
    }

    #[test]
    fn tokens_with_no_subject_are_told_apart_and_not_kept() {
        let [a, b] = ["one.two.three", "other"].map(|text| {
            with_token(VerifiedToken { text, client_id: Some("app"), ..VerifiedToken::default() })
        });
        assert_eq!((a.get("id"), &a["clientId"]), (None, &json!("app")));
        assert_ne!(a[TOKEN_CLAIM], b[TOKEN_CLAIM]);
        assert!(!b.to_string().contains("other"));
    }
}
