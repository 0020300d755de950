//! Chooses what holds each value, or says what a schema needs before it can have a struct.

use super::extent::ValueRange;
use crate::Mistake;
use crate::document::quote;
use crate::schema::Types;
use crate::structs::{Storage, StructMember};

/// Offsets in a struct have 16 bits.
const LARGEST_STRUCT: usize = u16::MAX as usize;

pub(super) struct Chooser<'a> {
    pub(super) tool: &'a str,
    /// No string is longer than a call.
    pub(super) call_bytes: u64,
    pub(super) mistakes: Vec<Mistake>,
}

/// A key as TOML spells it.
fn toml_key(key: &str) -> String {
    let is_bare = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare && !key.is_empty() { key.to_owned() } else { quote(key) }
}

fn integer(least: i128, most: i128) -> Storage {
    let is_signed = least < 0;
    let holds = |bytes: &usize| {
        let bits = 8 * bytes - usize::from(is_signed);
        least >= -(1 << bits) && most < 1 << bits
    };
    Storage::Integer { bytes: [1, 2, 4].into_iter().find(holds).unwrap_or(8), is_signed }
}

impl Chooser<'_> {
    /// The struct of a tool's arguments. It means nothing if a mistake was added.
    pub(super) fn arguments(&mut self, extent: &ValueRange) -> Storage {
        if extent.is_map {
            self.refuse(&[], "is a map", "list its members under `properties`".into());
        }
        let storage = self.object(extent, &[]);
        if self.mistakes.is_empty() && storage.size() > LARGEST_STRUCT {
            let fault =
                format!("would take {} bytes, and {LARGEST_STRUCT} is the most", storage.size());
            self.refuse(
                &[],
                &fault,
                "lower a `maxItems`, or give long strings a `max_bytes` in the policy".into(),
            );
        }
        storage
    }

    fn refuse(&mut self, path: &[String], fault: &str, help: String) {
        let subject = match path {
            [] => "its arguments' object".to_owned(),
            _ => format!("the field `{}`", path.join("/")),
        };
        let message = format!("the tool `{}` can have no struct: {subject} {fault}", self.tool);
        self.mistakes.push(Mistake::new(message).with_help(help));
    }

    fn unbounded(&mut self, path: &[String], fault: &str, keyword: &str, setting: &str) -> Storage {
        let field = format!("tools.{}.fields.{}", toml_key(self.tool), toml_key(&path.join("/")));
        let help = format!("add {keyword} to its schema, or `{field}.{setting}` to the policy");
        self.refuse(path, fault, help);
        Storage::Boolean
    }

    fn object(&mut self, extent: &ValueRange, path: &[String]) -> Storage {
        // A member that can only be absent or null says nothing to a handler.
        let held = extent
            .members
            .iter()
            .filter(|named| named.extent.types.without(Types::NULL) != Types::NONE);
        let members = held.map(|named| {
            let segment = named.name.replace('~', "~0").replace('/', "~1");
            let member = self.member(&named.extent, &[path, &[segment]].concat());
            let default = named.default.clone().filter(|json| {
                !named.is_required && super::initial::of_default(&member, json).is_some()
            });
            let is_optional = !named.is_required && default.is_none();
            StructMember { name: named.name.clone(), is_optional, default, ..member }
        });
        Storage::object(members.collect())
    }

    fn member(&mut self, extent: &ValueRange, path: &[String]) -> StructMember {
        StructMember {
            name: String::new(),
            description: extent.description.clone(),
            storage: self.storage(extent, path),
            is_nullable: extent.types.meets(Types::NULL),
            is_optional: false,
            default: None,
            offset: 0,
            flags_offset: 0,
        }
    }

    fn storage(&mut self, extent: &ValueRange, path: &[String]) -> Storage {
        match extent.types.without(Types::NULL) {
            Types::BOOLEAN | Types::NONE => Storage::Boolean,
            Types::INTEGER => integer(extent.least, extent.most),
            Types::NUMBER | Types::FRACTION => Storage::Double,
            Types::STRING => match (&extent.strings, extent.text_bytes()) {
                (Some(strings), _) if !strings.is_empty() => Storage::Choice(strings.clone()),
                (_, u64::MAX) => self.unbounded(
                    path,
                    "is a string of any length",
                    "`maxLength`",
                    "max_bytes = 64",
                ),
                (_, bytes) => Storage::Text(bytes.min(self.call_bytes) as usize),
            },
            Types::ARRAY => self.array(extent, path),
            Types::OBJECT if extent.is_map || extent.members.is_empty() => {
                let help = "list its members under `properties`, or make it an array of objects";
                self.refuse(
                    path,
                    "is an object with members that have no fixed names",
                    help.into(),
                );
                Storage::Boolean
            }
            Types::OBJECT => self.object(extent, path),
            several => {
                // A string beside another type is mostly a second spelling of it.
                let kinds = [
                    (Types::FRACTION, "number"),
                    (Types::INTEGER, "integer"),
                    (Types::BOOLEAN, "boolean"),
                    (Types::ARRAY, "array"),
                ];
                let is_open = extent.types == Types::ANY;
                let kind = kinds.iter().find(|(types, _)| !is_open && several.meets(*types));
                let kind = kind.map_or("string", |(_, name)| name);
                let setting = format!("schema = {{ type = \"{kind}\" }}");
                self.unbounded(path, "has more than one type", "one `type`", &setting)
            }
        }
    }

    fn array(&mut self, extent: &ValueRange, path: &[String]) -> Storage {
        let any = ValueRange::default();
        let inner = extent.item.as_deref().unwrap_or(&any);
        let item = self.member(inner, &[path, &["*".into()]].concat());
        let distinct = match &item.storage {
            _ if !extent.is_distinct => None,
            Storage::Choice(strings) => Some(strings.len() as u64),
            Storage::Integer { .. } => inner
                .most
                .checked_sub(inner.least)
                .and_then(|span| u16::try_from(span).ok())
                .map(|span| u64::from(span) + 1),
            _ => None,
        };
        match extent
            .items
            .min(distinct.map_or(u64::MAX, |count| count + u64::from(item.is_nullable)))
        {
            u64::MAX => self.unbounded(
                path,
                "is an array of any length",
                "`maxItems`",
                "schema = { maxItems = 8 }",
            ),
            // C has no empty array, and every item takes two bytes of a call.
            items => Storage::array(items.min(self.call_bytes / 2).max(1) as usize, item),
        }
    }
}

/// A bound on the length of a valid call that spells every character as an escape, and has a little
/// space around each value.
pub(super) fn longest_text(storage: &Storage) -> u64 {
    8 + match storage {
        Storage::Boolean | Storage::Integer { .. } | Storage::Double => 24,
        Storage::Text(bytes) => 3 * *bytes as u64,
        Storage::Choice(strings) => {
            strings.iter().map(|text| 3 * text.len() as u64).fold(0, u64::max)
        }
        Storage::Array(capacity, item) => *capacity as u64 * longest_text(&item.storage),
        Storage::Object(members) => members
            .iter()
            .map(|member| member.name.len() as u64 + longest_text(&member.storage))
            .sum(),
    }
}
