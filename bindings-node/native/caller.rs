//! Who is calling a protected server.

use argwall::server::{Credentials, ResolvedCaller, VerifiedToken};
use napi::bindgen_prelude::External;
use napi_derive::napi;

use crate::step_report::text;

/// A caller; with none, the local one.
pub type CallerHandle<'a> = Option<&'a External<ResolvedCaller>>;

pub fn caller_of(handle: CallerHandle<'_>) -> &ResolvedCaller {
    match handle {
        Some(caller) => caller,
        None => ResolvedCaller::local(),
    }
}

/// [`Credentials`].
#[napi(object, object_to_js = false)]
pub struct RequestCredentials {
    pub is_remote: bool,
    pub given: Option<String>,
    pub token: Option<AccessToken>,
    pub session: Option<String>,
}

/// [`VerifiedToken`].
#[napi(object, object_to_js = false)]
pub struct AccessToken {
    pub text: String,
    pub client_id: Option<String>,
    pub scopes: Option<String>,
    pub claims: Option<String>,
}

/// With no credentials, a caller who could not be found out.
#[napi(catch_unwind)]
fn resolve_caller(credentials: Option<RequestCredentials>) -> External<ResolvedCaller> {
    let Some(RequestCredentials { is_remote, given, token, session }) = credentials else {
        return External::new(ResolvedCaller::unreadable());
    };
    let token = token.as_ref().map(|token| VerifiedToken {
        text: &token.text,
        subject: None,
        client_id: token.client_id.as_deref(),
        scopes: token.scopes.as_deref().map(str::as_bytes),
        claims: token.claims.as_deref().map(str::as_bytes),
    });
    let (given, session) = (given.as_deref().map(str::as_bytes), session.as_deref());
    External::new(ResolvedCaller::of(&Credentials { is_remote, given, token, session }))
}

#[napi]
fn claims_of(caller: &External<ResolvedCaller>) -> String {
    text(caller.shown_claims())
}

/// A text that the callers who are shown one list share.
#[napi]
fn audience_of(caller: Option<&External<ResolvedCaller>>) -> String {
    format!("{:?}", caller_of(caller).audience())
}
