//! Every key of a policy, and how its value is read. `docs/argwall.schema.json` mirrors this file.

use std::sync::Arc;
use std::time::Duration;

use argwall_core::Limits;
use argwall_core::image::layout::MOST_RATES;

use super::reader::{Keys, Read, Reader};
use super::settings::{Store, parse_duration};
use super::tables::{
    Expression, FieldTable, LookupTable, Pointer, RuleTable, Shared, ToolTable, Written,
};
use super::tightening::Tightening;
use super::tree::{Item, Value};
use super::{
    Idempotency, IdentityClaims, Mode, Policy, Rate, Repairs, RuleMode, UnknownFields, UnknownTool,
    guards, path,
};
use crate::CompileError;

const LONGEST_RULE_NAME: usize = 128;

/// Names that rules already use: their variables, and the words that CEL reserves.
const TAKEN_NAMES: [&str; 24] = [
    "args",
    "caller",
    "now",
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

/// Fills `policy`, which has only its source and folder, from `tree`, the parsed `text`.
pub(super) fn read(tree: &Item, text: &str, mut policy: Policy) -> Result<Policy, CompileError> {
    let reader = Reader::new(&policy.source);
    if !matches!(tree.value, Value::Table(_)) {
        return Err(reader.mistake(&tree.span, "a policy must be an object").into());
    }
    let folder = policy.folder.clone();
    let context = KeyReader { reader: &reader, text, folder: folder.as_deref() };
    reader.keep(reader.table(tree, |keys| context.top(keys, &mut policy)));
    CompileError::unless_empty(reader.into_mistakes()).map(|()| policy)
}

struct KeyReader<'a> {
    reader: &'a Reader,
    text: &'a str,
    folder: Option<&'a std::path::Path>,
}

impl KeyReader<'_> {
    fn top(&self, keys: &mut Keys<'_>, policy: &mut Policy) {
        let reader = self.reader;
        let answers = [("error", UnknownTool::Error), ("result", UnknownTool::Result)];
        policy.rate = keys.get("rate", |item| self.rate(item));
        policy.store = keys.get("store", |item| self.store(item));
        policy.identity = keys.get("identity", |item| self.identity(item)).unwrap_or_default();
        policy.unknown_tool = keys
            .get("unknown_tool", |item| reader.word(item, "answer", &answers))
            .unwrap_or_default();
        policy.shared = self.shared(keys);
        policy.tables = keys
            .get("tools", |item| reader.named(item, |tool| self.tool(tool)))
            .unwrap_or_default();
        keys.get("$schema", |item| reader.text(item));
    }

    fn shared(&self, keys: &mut Keys<'_>) -> Shared {
        let reader = self.reader;
        let limits = keys.get("limits", |item| {
            reader.table(item, |keys| Shared {
                bytes: keys.setting("bytes", |item| reader.count(item, Limits::MAX.bytes)),
                depth: keys.setting("depth", |item| reader.count(item, Limits::MAX.depth)),
                values: keys.setting("values", |item| reader.count(item, Limits::MAX.values)),
                steps: keys.setting("steps", |item| reader.count(item, i64::MAX as u64)),
                ..Shared::default()
            })
        });
        let modes =
            [("enforce", Mode::Enforce), ("audit", Mode::Audit), ("observe", Mode::Observe)];
        let errors = [("masked", false), ("shown", true)];
        Shared {
            mode: keys.setting("mode", |item| reader.word(item, "mode", &modes)),
            shows_errors: keys.setting("errors", |item| reader.word(item, "setting", &errors)),
            repair: keys.setting("repair", |item| self.repair(item)),
            formats: keys.setting("formats", |item| reader.boolean(item)),
            unknown_fields: keys.setting("unknown_fields", |item| self.unknown_fields(item)),
            ignore_fields: keys.setting("ignore_fields", |item| {
                // In one order, so that globs that list the same names agree.
                let mut names = reader.list(item, |name| reader.text(name))?;
                names.sort();
                names.dedup();
                Ok(names)
            }),
            fill_defaults: keys.setting("fill_defaults", |item| reader.boolean(item)),
            standard: keys.setting("standard", |item| reader.boolean(item)),
            ..limits.unwrap_or_default()
        }
    }

    fn tool(&self, item: &Item) -> Read<Arc<ToolTable>> {
        let reader = self.reader;
        let table = reader.table(item, |keys| ToolTable {
            name: Written { value: item.name.clone(), span: item.key.clone() },
            allow: keys.setting("allow", |item| reader.boolean(item)),
            scopes: keys
                .get("scopes", |item| reader.list(item, |scope| reader.text(scope)))
                .unwrap_or_default(),
            rate: keys.setting("rate", |item| self.rates(item)),
            session_rate: keys.setting("session_rate", |item| self.rates(item)),
            confirm: keys.setting("confirm", |item| reader.boolean(item)),
            idempotency: keys.setting("idempotency", |item| self.idempotency(item)),
            optional: keys.get("optional", |item| reader.boolean(item)).unwrap_or(false),
            fields: keys
                .get("fields", |item| reader.named(item, |field| self.field(field)))
                .unwrap_or_default(),
            rules: (keys.get("rules", |item| reader.list(item, |rule| self.rule(rule))))
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            lookups: (keys.get("lookups", |item| reader.named(item, |lookup| self.lookup(lookup))))
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            shared: self.shared(keys),
        });
        table.map(Arc::new)
    }

    fn field(&self, item: &Item) -> Read<FieldTable> {
        let reader = self.reader;
        let path = path::parse(reader, &item.name, &item.key)?;
        reader.table(item, |keys| FieldTable {
            path,
            schema: keys.get("schema", |item| Tightening::read(reader, item)),
            hint: keys.setting("hint", |item| reader.text(item)),
            secret: keys.setting("secret", |item| reader.boolean(item)),
            guards: guards::read(reader, keys, self.folder),
            repair: keys.setting("repair", |item| self.repair(item)),
            formats: keys.setting("formats", |item| reader.boolean(item)),
            unknown_fields: keys.setting("unknown_fields", |item| self.unknown_fields(item)),
        })
    }

    /// `None` if a mistake has been recorded.
    fn rule(&self, item: &Item) -> Read<Option<RuleTable>> {
        let reader = self.reader;
        reader.table(item, |keys| {
            let check = keys.require("check", |item| self.expression(item));
            let field = keys.get("field", |item| self.one_field(item));
            let message = keys.get("message", |item| reader.text(item));
            let deny = keys.get("deny", |item| reader.boolean(item)).unwrap_or(false);
            let name = keys.setting("name", |item| self.rule_name(item));
            let modes = [
                ("enforce", RuleMode::Enforce),
                ("audit", if deny { RuleMode::Enforce } else { RuleMode::Observe }),
                ("observe", RuleMode::Observe),
            ];
            let mode = keys.get("mode", |item| reader.word(item, "mode", &modes));
            Some(RuleTable { name, mode, check: check?, field, message, deny })
        })
    }

    fn rule_name(&self, item: &Item) -> Read<String> {
        let name = self.reader.text(item)?;
        if name.len() > LONGEST_RULE_NAME || name.contains(char::is_control) {
            let wanted = format!("one line of at most {LONGEST_RULE_NAME} bytes");
            return Err(self.reader.must_be(item, &wanted));
        }
        Ok(name)
    }

    /// `None` if a mistake has been recorded.
    fn lookup(&self, item: &Item) -> Read<Option<LookupTable>> {
        let name = item.name.as_str();
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_identifier || TAKEN_NAMES.contains(&name) {
            let help = if is_identifier {
                "the name already has a meaning in rules"
            } else {
                "rules read it by name: use letters, digits and `_`, and no digit first"
            };
            let mistake =
                self.reader.mistake(&item.key, format!("a lookup cannot be named `{name}`"));
            self.reader.report(mistake.with_help(help));
        }
        self.reader.table(item, |keys| {
            let by = keys.require("by", |item| self.one_field(item));
            let visible = keys.get("visible", |item| self.expression(item));
            let name = Written { value: name.to_owned(), span: item.key.clone() };
            Some(LookupTable { name, by: by?, visible })
        })
    }

    fn expression(&self, item: &Item) -> Read<Expression> {
        let text = self.reader.text(item)?;
        let literal =
            Written { value: self.text[item.span.clone()].to_owned(), span: item.span.clone() };
        Ok(Expression { text, literal })
    }

    fn one_field(&self, item: &Item) -> Read<Pointer> {
        let pointer = path::parse(self.reader, &self.reader.text(item)?, &item.span)?;
        if pointer.value.iter().any(|segment| segment == "*") {
            let help = "name the array itself, or one item by its index";
            return Err(self.reader.must_be(item, "one field, with no `*`").with_help(help));
        }
        Ok(pointer)
    }

    fn rate(&self, item: &Item) -> Read<Option<Rate>> {
        let rate = match &item.value {
            Value::Text(text) if text == "off" => return Ok(None),
            Value::Text(text) => Rate::parse(text),
            _ => None,
        };
        rate.map(Some).ok_or_else(|| {
            let help = "the count is at least 1, and the units are s, min, h and d; \
                        to stop all calls, set `allow = false`";
            self.reader.must_be(item, r#"a rate such as "10/min", or "off""#).with_help(help)
        })
    }

    /// One rate, or a list of them in order of period.
    fn rates(&self, item: &Item) -> Read<Vec<Rate>> {
        if !matches!(item.value, Value::List(_)) {
            return self.rate(item).map(Vec::from_iter);
        }
        let one = |item: &Item| {
            self.rate(item)?.ok_or_else(|| self.reader.must_be(item, r#"a rate such as "10/min""#))
        };
        let mut rates = self.reader.filled_list(item, one)?;
        rates.sort_by_key(|rate| rate.period);
        if rates.len() > MOST_RATES || rates.windows(2).any(|two| two[0].period == two[1].period) {
            let wanted = format!("at most {MOST_RATES} rates, each with a period of its own");
            return Err(self.reader.must_be(item, &wanted));
        }
        Ok(rates)
    }

    fn identity(&self, item: &Item) -> Read<IdentityClaims> {
        self.reader.table(item, |keys| IdentityClaims {
            id: keys.get("id", |item| self.reader.text(item)),
            tenant: keys.get("tenant", |item| self.reader.text(item)),
        })
    }

    fn duration(&self, item: &Item) -> Read<Duration> {
        let duration =
            if let Value::Text(text) = &item.value { parse_duration(text) } else { None };
        duration.ok_or_else(|| {
            let mistake =
                self.reader.must_be(item, r#"a time from "1s" to "3650d", such as "24h""#);
            mistake.with_help("the units are s, min, h and d")
        })
    }

    fn idempotency(&self, item: &Item) -> Read<Option<Idempotency>> {
        if let Value::Boolean(on) = item.value {
            return Ok(on.then(|| Idempotency::new(None, None)));
        }
        self.reader.table(item, |keys| {
            let key = keys.get("key", |item| self.reader.text(item));
            Some(Idempotency::new(key, keys.get("ttl", |item| self.duration(item))))
        })
    }

    /// The message never quotes the value, which may hold a password.
    fn store(&self, item: &Item) -> Read<Store> {
        let text = self.reader.text(item)?;
        let names_a_place =
            |prefix| text.strip_prefix(prefix).is_some_and(|place: &str| !place.is_empty());
        if text == "memory" || ["sqlite:", "redis://", "rediss://"].into_iter().any(names_a_place) {
            return Ok(Store(text));
        }
        Err(self.reader.must_be(item, r#""memory", "sqlite:FILE" or a redis:// URL"#))
    }

    fn repair(&self, item: &Item) -> Read<Repairs> {
        let words = ["containers", "numbers", "booleans", "nulls", "empty-strings", "urls"];
        let named = self
            .reader
            .list(item, |word| self.reader.word(word, "repair", &words.map(|word| (word, word))))?;
        let [containers, numbers, booleans, nulls, empty_strings, urls] =
            words.map(|word| named.contains(&word));
        Ok(Repairs { containers, numbers, booleans, nulls, empty_strings, urls })
    }

    fn unknown_fields(&self, item: &Item) -> Read<UnknownFields> {
        let words = [("refuse", UnknownFields::Refuse), ("allow", UnknownFields::Allow)];
        self.reader.word(item, "setting", &words)
    }
}
