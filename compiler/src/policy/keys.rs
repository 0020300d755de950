//! Every key of a policy, and how its value is read. `docs/argwall.schema.json` mirrors this file.

use std::sync::Arc;

use argwall_core::Limits;
use argwall_core::image::layout::MOST_RATES;

use super::reader::{PolicyReader, ReadResult, TableReader};
use super::rule_keys::{RuleKeyReader, duration};
use super::settings::StoreText;
use super::tables::{FieldTable, InheritedKeys, ToolTable};
use super::tightening::Tightening;
use super::tree::{KeyedValue, PolicyValue};
use super::written::Written;
use super::{
    IdempotencySetting, IdentityClaims, Mode, Policy, Rate, Repairs, UnknownFields, UnknownTool,
    guards, path,
};
use crate::CompileError;
use crate::sort;

/// Fills `policy`, which has only its source and folder, from `tree`, the parsed `text`.
pub(super) fn read(
    tree: &KeyedValue,
    text: &str,
    mut policy: Policy,
) -> Result<Policy, CompileError> {
    let reader = PolicyReader::new(&policy.source);
    if !matches!(tree.value, PolicyValue::Table(_)) {
        return Err(reader.mistake(&tree.span, "a policy must be an object").into());
    }
    let folder = policy.folder.clone();
    let rules = RuleKeyReader { reader: &reader, text };
    let context = KeyReader { reader: &reader, rules, folder: folder.as_deref() };
    reader.keep(reader.table(tree, |keys| context.top(keys, &mut policy)));
    CompileError::unless_empty(reader.into_mistakes()).map(|()| policy)
}

struct KeyReader<'a> {
    reader: &'a PolicyReader,
    rules: RuleKeyReader<'a>,
    folder: Option<&'a std::path::Path>,
}

impl KeyReader<'_> {
    fn top(&self, keys: &mut TableReader<'_>, policy: &mut Policy) {
        let reader = self.reader;
        let answers = [("error", UnknownTool::Error), ("result", UnknownTool::Result)];
        policy.rate = keys.get("rate", |item| self.rate(item));
        policy.store = keys.get("store", |item| self.store(item));
        policy.identity = keys.get("identity", |item| self.identity(item)).unwrap_or_default();
        policy.unknown_tool = keys
            .get("unknown_tool", |item| reader.word(item, "answer", &answers))
            .unwrap_or_default();
        policy.definitions = Arc::new(self.rules.definitions(keys));
        policy.shared = self.shared(keys);
        policy.tables = keys
            .get("tools", |item| reader.named(item, |tool| self.tool(tool)))
            .unwrap_or_default();
        keys.get("$schema", |item| reader.text(item));
    }

    fn shared(&self, keys: &mut TableReader<'_>) -> InheritedKeys {
        let reader = self.reader;
        let limits = keys.get("limits", |item| {
            reader.table(item, |keys| InheritedKeys {
                bytes: keys.setting("bytes", |item| reader.count(item, Limits::MAX.bytes)),
                depth: keys.setting("depth", |item| reader.count(item, Limits::MAX.depth)),
                values: keys.setting("values", |item| reader.count(item, Limits::MAX.values)),
                steps: keys.setting("steps", |item| reader.count(item, i64::MAX as u64)),
                ..InheritedKeys::default()
            })
        });
        let modes =
            [("enforce", Mode::Enforce), ("audit", Mode::Audit), ("observe", Mode::Observe)];
        let errors = [("masked", false), ("shown", true)];
        InheritedKeys {
            mode: keys.setting("mode", |item| reader.word(item, "mode", &modes)),
            shows_errors: keys.setting("errors", |item| reader.word(item, "setting", &errors)),
            repair: keys.setting("repair", |item| self.repair(item)),
            formats: keys.setting("formats", |item| reader.boolean(item)),
            unknown_fields: keys.setting("unknown_fields", |item| self.unknown_fields(item)),
            ignore_fields: keys.setting("ignore_fields", |item| {
                // In one order, so that globs that list the same names agree.
                let mut names = reader.list(item, |name| reader.text(name))?;
                sort::by(&mut names, Ord::cmp);
                names.dedup();
                Ok(names)
            }),
            fill_defaults: keys.setting("fill_defaults", |item| reader.boolean(item)),
            standard: keys.setting("standard", |item| reader.boolean(item)),
            ..limits.unwrap_or_default()
        }
    }

    fn tool(&self, item: &KeyedValue) -> ReadResult<Arc<ToolTable>> {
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
            rules: (keys.get("rules", |item| reader.list(item, |rule| self.rules.rule(rule))))
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            lookups: (keys
                .get("lookups", |item| reader.named(item, |lookup| self.rules.lookup(lookup))))
            .into_iter()
            .flatten()
            .flatten()
            .collect(),
            effects: self.rules.effects(keys),
            shared: self.shared(keys),
        });
        table.map(Arc::new)
    }

    fn field(&self, item: &KeyedValue) -> ReadResult<FieldTable> {
        let reader = self.reader;
        let path = path::parse(reader, &item.name, &item.key)?;
        reader.table(item, |keys| FieldTable {
            path,
            schema: keys.get("schema", |item| Tightening::read(reader, item)),
            max_bytes: keys.setting("max_bytes", |item| reader.count(item, Limits::MAX.bytes)),
            hint: keys.setting("hint", |item| reader.text(item)),
            secret: keys.setting("secret", |item| reader.boolean(item)),
            guards: guards::read(reader, keys, self.folder),
            repair: keys.setting("repair", |item| self.repair(item)),
            formats: keys.setting("formats", |item| reader.boolean(item)),
            unknown_fields: keys.setting("unknown_fields", |item| self.unknown_fields(item)),
        })
    }

    fn rate(&self, item: &KeyedValue) -> ReadResult<Option<Rate>> {
        let rate = match &item.value {
            PolicyValue::Text(text) if text == "off" => return Ok(None),
            PolicyValue::Text(text) => Rate::parse(text),
            _ => None,
        };
        rate.map(Some).ok_or_else(|| {
            let help = "the count is at least 1, and the units are s, min, h and d; \
                        to stop all calls, set `allow = false`";
            self.reader.must_be(item, r#"a rate such as "10/min", or "off""#).with_help(help)
        })
    }

    /// One rate, or a list of them in order of period.
    fn rates(&self, item: &KeyedValue) -> ReadResult<Vec<Rate>> {
        if !matches!(item.value, PolicyValue::List(_)) {
            return self.rate(item).map(Vec::from_iter);
        }
        let one = |item: &KeyedValue| {
            self.rate(item)?.ok_or_else(|| self.reader.must_be(item, r#"a rate such as "10/min""#))
        };
        let mut rates = self.reader.filled_list(item, one)?;
        sort::by_key(&mut rates, |rate| rate.period);
        if rates.len() > MOST_RATES || rates.windows(2).any(|two| two[0].period == two[1].period) {
            let wanted = format!("at most {MOST_RATES} rates, each with a period of its own");
            return Err(self.reader.must_be(item, &wanted));
        }
        Ok(rates)
    }

    fn identity(&self, item: &KeyedValue) -> ReadResult<IdentityClaims> {
        self.reader.table(item, |keys| IdentityClaims {
            id: keys.get("id", |item| self.reader.text(item)),
            tenant: keys.get("tenant", |item| self.reader.text(item)),
        })
    }

    fn idempotency(&self, item: &KeyedValue) -> ReadResult<Option<IdempotencySetting>> {
        if let PolicyValue::Boolean(on) = item.value {
            return Ok(on.then(|| IdempotencySetting::new(None, None)));
        }
        self.reader.table(item, |keys| {
            let key = keys.get("key", |item| self.reader.text(item));
            Some(IdempotencySetting::new(key, keys.get("ttl", |item| duration(self.reader, item))))
        })
    }

    /// The message never quotes the value, which may hold a password.
    fn store(&self, item: &KeyedValue) -> ReadResult<StoreText> {
        let text = self.reader.text(item)?;
        let names_a_place =
            |prefix| text.strip_prefix(prefix).is_some_and(|place: &str| !place.is_empty());
        if text == "memory" || ["sqlite:", "redis://", "rediss://"].into_iter().any(names_a_place) {
            return Ok(StoreText(text));
        }
        Err(self.reader.must_be(item, r#""memory", "sqlite:FILE" or a redis:// URL"#))
    }

    fn repair(&self, item: &KeyedValue) -> ReadResult<Repairs> {
        let words = ["containers", "numbers", "booleans", "nulls", "empty-strings", "urls"];
        let named = self
            .reader
            .list(item, |word| self.reader.word(word, "repair", &words.map(|word| (word, word))))?;
        let [containers, numbers, booleans, nulls, empty_strings, urls] =
            words.map(|word| named.contains(&word));
        Ok(Repairs { containers, numbers, booleans, nulls, empty_strings, urls })
    }

    fn unknown_fields(&self, item: &KeyedValue) -> ReadResult<UnknownFields> {
        let words = [("refuse", UnknownFields::Refuse), ("allow", UnknownFields::Allow)];
        self.reader.word(item, "setting", &words)
    }
}
