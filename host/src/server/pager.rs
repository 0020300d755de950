//! Reads a list of tools page by page.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, Instant};

use argwall_core::json::raw;

use crate::raw_json::{members, string, unless_null};

/// A list that goes on past either of these is given up on.
const MOST_PAGES: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;
/// SDKs send a `ttlMs` of 0 by default; taken at its word, it would put a list before every call.
const LEAST_TTL: Duration = Duration::from_secs(1);

/// Gathers the pages of one `tools/list`. Ask for the first with no cursor.
///
/// ```
/// let mut pager = argwall::server::Pager::new();
/// assert_eq!(pager.feed(br#"{"tools": [{"name": "a"}], "nextCursor": "2"}"#).as_deref(), Some("2"));
/// assert_eq!(pager.feed(br#"{"tools": [{"name": "b"}]}"#), None);
/// assert_eq!(pager.finish().unwrap(), br#"[{"name": "a"},{"name": "b"}]"#);
/// ```
#[derive(Debug)]
pub struct Pager {
    /// A JSON array, still open.
    tools: Vec<u8>,
    cursors: HashSet<String>,
    /// The page that is awaited is that of the cursor `""`.
    awaits_empty_cursor: bool,
    outcome: Option<Result<(), String>>,
    pub(super) ttl: Option<Duration>,
    pub(super) started: Instant,
    /// How many changes the server had announced when the reading began.
    pub(super) changes: u64,
}

impl Default for Pager {
    fn default() -> Self {
        Self::new()
    }
}

impl Pager {
    /// A pager for a list that is read once. A server's comes from
    /// [`ServerTools::pager`](super::ServerTools::pager).
    pub fn new() -> Self {
        Self {
            tools: vec![b'['],
            cursors: HashSet::new(),
            awaits_empty_cursor: false,
            outcome: None,
            ttl: None,
            started: Instant::now(),
            changes: 0,
        }
    }

    /// Takes the JSON of a `tools/list` result. Gives the cursor to ask with next, or `None` once
    /// the list has ended or cannot be read.
    pub fn feed(&mut self, page: &[u8]) -> Option<String> {
        let [tools, cursor, ttl] = members(page, ["tools", "nextCursor", "ttlMs"]);
        let tools: Result<Vec<_>, _> = raw::items(tools.unwrap_or_default()).collect();
        let Ok(tools) = tools else {
            self.fail("its answer to tools/list has no array of `tools`");
            return None;
        };
        for tool in tools {
            self.tools.extend_from_slice(if self.tools.len() > 1 { b"," } else { b"" });
            self.tools.extend_from_slice(tool.value);
        }
        self.ttl = self.ttl.into_iter().chain(unless_null(ttl).map(read_ttl)).min();

        let cursor = cursor.and_then(string).map(String::from);
        self.awaits_empty_cursor = false;
        self.outcome = match &cursor {
            None => Some(Ok(())),
            // The empty string is a cursor, but some servers mean the end by it, and then start over.
            Some(cursor) if self.cursors.contains(cursor) && self.cursors.contains("") => {
                Some(Ok(()))
            }
            Some(cursor) if self.has_room() && self.cursors.insert(cursor.clone()) => {
                self.awaits_empty_cursor = cursor.is_empty();
                None
            }
            Some(_) => Some(Err("its list of tools does not end".into())),
        };
        cursor.filter(|_| self.outcome.is_none())
    }

    /// Has the list read again after a second, for a server whose changes the adapter cannot hear of.
    pub fn expire_soon(&mut self) {
        self.expire_within(LEAST_TTL);
    }

    /// Has the list read again after `lifetime`, unless its `ttlMs` is shorter.
    pub fn expire_within(&mut self, lifetime: Duration) {
        self.ttl = Some(self.ttl.map_or(lifetime, |ttl| ttl.min(lifetime)));
    }

    /// Whether the reading has ended without a list.
    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Some(Err(_)))
    }

    fn has_room(&self) -> bool {
        self.cursors.len() + 1 < MOST_PAGES && self.tools.len() <= MOST_BYTES
    }

    /// Ends the reading, because the server gave no page.
    pub fn fail(&mut self, cause: impl fmt::Display) {
        // A server that refuses the empty cursor meant the end by it.
        self.outcome = Some(if self.awaits_empty_cursor { Ok(()) } else { Err(cause.to_string()) });
    }

    /// The JSON array of the tools of all pages, or why there is none.
    pub fn finish(mut self) -> Result<Vec<u8>, String> {
        self.outcome.unwrap_or_else(|| Err("its list of tools was not read to the end".into()))?;
        self.tools.push(b']');
        Ok(self.tools)
    }
}

/// A time that is negative or unreadable promises nothing.
fn read_ttl(json: &[u8]) -> Duration {
    let milliseconds = serde_json::from_slice::<f64>(json).unwrap_or(0.0).max(0.0);
    Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or(Duration::MAX).max(LEAST_TTL)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tools are read from a server that has one on each page, and these next cursors.
    fn read(
        next: impl Fn(Option<&str>) -> Result<Option<&'static str>, ()>,
    ) -> Result<usize, String> {
        let (mut pager, mut cursor) = (Pager::new(), None::<String>);
        loop {
            cursor = match next(cursor.as_deref()) {
                Ok(next) => pager.feed(
                    serde_json::json!({"tools": [{}], "nextCursor": next}).to_string().as_bytes(),
                ),
                Err(()) => {
                    pager.fail("bad cursor");
                    None
                }
            };
            if cursor.is_none() {
                return pager.finish().map(|tools| raw::items(&tools).count());
            }
        }
    }

    #[test]
    fn follows_the_empty_cursor_and_survives_servers_that_end_with_it() {
        assert_eq!(read(|cursor| Ok(cursor.is_none().then_some(""))), Ok(2));
        assert_eq!(read(|_| Ok(Some(""))), Ok(2));
        assert_eq!(read(|cursor| Ok(Some(if cursor == Some("2") { "" } else { "2" }))), Ok(3));
        assert_eq!(read(|cursor| if cursor.is_none() { Ok(Some("")) } else { Err(()) }), Ok(1));
    }

    #[test]
    fn gives_up_on_a_circle_or_a_failed_page() {
        assert_eq!(read(|_| Ok(Some("a"))), Err("its list of tools does not end".into()));
        let second_fails = |cursor: Option<&str>| cursor.map_or(Ok(Some("a")), |_| Err(()));
        assert_eq!(read(second_fails), Err("bad cursor".into()));
    }

    #[test]
    fn every_number_is_a_time_to_live() {
        for (ttl, seconds) in [("-1", 1), ("500.0", 1), ("0", 1), ("6e4", 60), ("\"soon\"", 1)] {
            let mut pager = Pager::new();
            pager.feed(format!(r#"{{"tools": [], "ttlMs": {ttl}}}"#).as_bytes());
            assert_eq!(pager.ttl, Some(Duration::from_secs(seconds)), "{ttl}");
        }
    }
}
