//! Fetches the records of lookups that have `key`, `tool` or a `*`.
//!
//! A round asks for every next lookup whose key is known. Its records are judged before any key is
//! made from them, so nothing is fetched on the strength of a record that the caller may not see.

use std::collections::HashMap;

use argwall_compiler::Document;
use argwall_compiler::document::to_text;
use argwall_compiler::policy::MOST_LOOKUPS;
use argwall_core::json::{Json, Type, Value};
use argwall_core::tool_policy::{LookupKey, RecordUse, StagedLookup};
use argwall_core::{Buffer, Check, Context, Limits, Tool, message};

/// The most items in the list of one lookup.
const MOST_ITEMS: usize = 10_000;
/// The most different keys among them, each of which costs the server a fetch.
const MOST_KEYS: usize = 256;
/// For the JSON of a key or a tool's arguments, and for the records of a list together.
const LIMITS: Limits = Limits { bytes: Limits::DEFAULT.bytes, ..Limits::MAX };

/// One record that a check is waiting for.
#[derive(Clone, Copy, Debug)]
pub struct LookupRequest<'a> {
    /// The lookup's name, which is also that of its function.
    pub name: &'a str,
    /// The value to look up.
    pub key: Value<'a>,
    /// Whether the key is one of a list's. Each different one is asked for once.
    pub is_item: bool,
    /// For a list, the index of the first item that has the key.
    pub first_item: usize,
    /// The call that gives the record, if the policy names a tool for it.
    pub tool: Option<ToolRequest<'a>>,
}

/// A call to a tool of the same server, to be made as the same caller.
#[derive(Clone, Copy, Debug)]
pub struct ToolRequest<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// The JSON text of an object.
    pub arguments: &'a str,
    /// What the policy does with the record.
    pub record_use: RecordUse,
}

/// Why the lookups end before the rules.
pub(crate) enum Unanswered {
    /// The check holds its refusal.
    Refused,
    /// The lookup at this index is past a limit.
    TooMany(usize),
}

#[derive(Debug)]
struct RequestedKey {
    value: Document,
    /// The first item that has it, if it is of a list.
    item: Option<usize>,
    tool_arguments: Option<String>,
}

/// A lookup of the current round.
#[derive(Debug)]
struct Asked {
    /// None if there is nothing to look up.
    keys: Vec<RequestedKey>,
    /// For a list, which of the keys each item has.
    items: Option<Vec<Option<usize>>>,
}

#[derive(Debug, Default)]
pub(crate) struct Rounds {
    /// One for each lookup of the earlier rounds.
    records: Vec<Option<Document>>,
    asked: Vec<Asked>,
}

type Views<'a> = heapless::Vec<Json<'a>, MOST_LOOKUPS>;

/// `records`, then nulls up to `index`, and there `last`.
fn views<'a>(
    records: &'a [Option<Document>],
    index: usize,
    last: Option<&'a Document>,
) -> Views<'a> {
    let earlier = (0..index).map(|at| records.get(at).and_then(Option::as_ref));
    let all = earlier.chain([last]).take(MOST_LOOKUPS);
    all.map(|record| record.map_or(Json::NULL, Document::json)).collect()
}

/// Gathers JSON text up to just past the limit, which parsing then refuses.
fn bounded(text: &mut Vec<u8>) -> impl FnMut(&[u8]) {
    move |piece| {
        if text.len() <= LIMITS.bytes as usize {
            text.extend_from_slice(piece);
        }
    }
}

impl Rounds {
    pub(crate) fn requests<'a>(
        &'a self,
        tool: Tool<'a>,
    ) -> impl Iterator<Item = LookupRequest<'a>> {
        let lookups = (self.records.len()..).map_while(move |index| tool.staged_lookup(index));
        lookups.zip(&self.asked).flat_map(|(lookup, asked)| {
            asked.keys.iter().map(move |key| LookupRequest {
                name: lookup.name,
                key: key.value.root(),
                is_item: key.item.is_some(),
                first_item: key.item.unwrap_or(0),
                tool: (lookup.tool.zip(key.tool_arguments.as_deref())).map(|(name, arguments)| {
                    ToolRequest { name, arguments, record_use: lookup.record_use }
                }),
            })
        })
    }

    /// Takes an answer for each request, and starts the next round that has any. If there is none,
    /// it runs the check to its end and gives false.
    pub(crate) fn advance<'r>(
        &mut self,
        (tool, check): (Tool<'_>, &mut Check<'_>),
        context: &Context<'_>,
        mut answers: impl Iterator<Item = Option<&'r Document>>,
    ) -> Result<bool, Unanswered> {
        loop {
            for asked in std::mem::take(&mut self.asked) {
                let record = self.judge(check, context, &asked, &mut answers)?;
                self.records.push(record);
            }
            let first = self.records.len();
            let is_ready = |lookup: &StagedLookup<'_>| usize::from(lookup.waits_for) >> first == 0;
            for index in first.. {
                let Some(lookup) = tool.staged_lookup(index).filter(is_ready) else { break };
                let asked = self.ask(check, context, index, lookup.tool.is_some())?;
                self.asked.push(asked);
            }
            if self.asked.is_empty() {
                check.end_lookups();
                check.run(&Context { records: &views(&self.records, first, None), ..*context });
                return Ok(false);
            }
            if self.asked.iter().any(|asked| !asked.keys.is_empty()) {
                return Ok(true);
            }
        }
    }

    fn ask(
        &self,
        check: &mut Check<'_>,
        context: &Context<'_>,
        index: usize,
        is_for_tool: bool,
    ) -> Result<Asked, Unanswered> {
        let parse =
            |text: &[u8]| Document::parse(text, &LIMITS).or(Err(Unanswered::TooMany(index)));
        let (records, mut text) = (&views(&self.records, index, None), Vec::new());
        let form = check.write_lookup_key(
            index,
            &Context { records, ..*context },
            &mut bounded(&mut text),
        );
        let key = |value, item| RequestedKey { value, item, tool_arguments: None };
        let mut asked = Asked { keys: Vec::new(), items: None };
        match form.ok_or(Unanswered::Refused)? {
            LookupKey::Absent => {}
            LookupKey::One => asked.keys.push(key(parse(&text)?, None)),
            LookupKey::Each => {
                let (list, mut places) = (parse(&text)?, HashMap::new());
                let items = asked.items.insert(Vec::new());
                for (item, value) in list.root().children().enumerate() {
                    let text = (value.kind() != Type::Null).then(|| to_text(value));
                    if let Some(text) = text.as_ref().filter(|text| !places.contains_key(*text)) {
                        places.insert(text.clone(), asked.keys.len());
                        asked.keys.push(key(parse(text.as_bytes())?, Some(item)));
                    }
                    items.push(text.map(|text| places[&text]));
                    if items.len() > MOST_ITEMS || places.len() > MOST_KEYS {
                        return Err(Unanswered::TooMany(index));
                    }
                }
            }
        }
        // The arguments of all the keys share one limit.
        text.clear();
        for key in asked.keys.iter_mut().filter(|_| is_for_tool) {
            let (records, start) = (&views(&self.records, index, Some(&key.value)), text.len());
            let context = Context { records, ..*context };
            let written =
                check.write_lookup_arguments(index, key.item, &context, &mut bounded(&mut text));
            written.ok_or(Unanswered::Refused)?;
            if text.len() > LIMITS.bytes as usize {
                return Err(Unanswered::TooMany(index));
            }
            key.tool_arguments = Some(String::from_utf8_lossy(&text[start..]).into_owned());
        }
        Ok(asked)
    }

    /// The record that rules read for the next lookup.
    fn judge<'r>(
        &self,
        check: &mut Check<'_>,
        context: &Context<'_>,
        asked: &Asked,
        answers: &mut impl Iterator<Item = Option<&'r Document>>,
    ) -> Result<Option<Document>, Unanswered> {
        let (index, mut found) = (self.records.len(), Vec::new());
        for key in &asked.keys {
            let record = answers.next().flatten();
            let context = Context { records: &views(&self.records, index, record), ..*context };
            check.judge_lookup_record(index, key.item, &context).ok_or(Unanswered::Refused)?;
            found.extend(record);
        }
        let Some(items) = &asked.items else { return Ok(found.first().copied().cloned()) };
        let mut text = Vec::new();
        let mut put = bounded(&mut text);
        put(b"[");
        for (place, key) in items.iter().enumerate() {
            put(if place == 0 { b"" } else { b"," });
            put(key.map_or(b"null", |key| found[key].text()));
        }
        put(b"]");
        drop(put);
        Document::parse(&text, &LIMITS).map(Some).or(Err(Unanswered::TooMany(index)))
    }
}

/// The refusal for [`Unanswered::TooMany`].
pub(crate) fn too_many(tool: Tool<'_>, index: usize) -> String {
    let room = &mut [0; message::MESSAGE_BYTES];
    let name = Buffer::render(room, |out| message::write_name(tool.name(), out));
    let lookup = tool.staged_lookup(index).map_or("", |lookup| lookup.name);
    format!(
        "The arguments for {name} need too much to be looked up for {lookup:.64}: the limits are \
         {MOST_KEYS} different keys, {MOST_ITEMS} items and {} bytes. Send fewer items, in several \
         calls if need be.",
        LIMITS.bytes
    )
}
