//! Typed reading of a policy's tree. A bad value is recorded and reading goes on, so that one
//! report holds every mistake.

use std::cell::RefCell;
use std::sync::Arc;

use argwall_core::Budget;

use super::tree::{Item, Value};
use super::written::{Setting, Written};
use crate::error::{Mistake, Source};
use crate::pattern::SCHEMA_EFFORT;
use crate::spans::Span;

/// What reading a value gives.
pub(super) type Read<T> = Result<T, Mistake>;

/// Reads values and gathers the mistakes in them.
pub(super) struct Reader {
    source: Arc<Source>,
    mistakes: RefCell<Vec<Mistake>>,
    /// What checking the rest of the policy's patterns may cost.
    pub(super) pattern_effort: RefCell<Budget>,
}

/// A table being read. The keys that are asked for are the only ones that it may have, so no key
/// can be accepted and then ignored.
pub(super) struct Keys<'a> {
    reader: &'a Reader,
    table: &'a Item,
    asked: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    /// The value of `key`, with the place of the key.
    pub(super) fn setting<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Item) -> Read<T>,
    ) -> Setting<T> {
        self.asked.push(key);
        let item = self.table.member(key)?;
        Some(Written { value: self.reader.keep(read(item))?, span: item.key.clone() })
    }

    pub(super) fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Item) -> Read<T>,
    ) -> Option<T> {
        self.setting(key, read).map(|written| written.value)
    }

    pub(super) fn require<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Item) -> Read<T>,
    ) -> Option<T> {
        if self.table.member(key).is_none() {
            let message = format!("{} needs `{key}`", subject(self.table));
            self.reader.report(self.reader.mistake(&self.table.key, message));
        }
        self.get(key, read)
    }
}

impl Reader {
    pub(super) fn new(source: &Arc<Source>) -> Self {
        let pattern_effort = RefCell::new(Budget::new(SCHEMA_EFFORT));
        Self { source: Arc::clone(source), mistakes: RefCell::default(), pattern_effort }
    }

    pub(super) fn into_mistakes(self) -> Vec<Mistake> {
        self.mistakes.into_inner()
    }

    pub(super) fn mistake_count(&self) -> usize {
        self.mistakes.borrow().len()
    }

    pub(super) fn mistake(&self, span: &Span, message: impl AsRef<str>) -> Mistake {
        self.source.mistake(span, message)
    }

    pub(super) fn report(&self, mistake: Mistake) {
        self.mistakes.borrow_mut().push(mistake);
    }

    /// The value, or `None` with the mistake recorded.
    pub(super) fn keep<T>(&self, read: Read<T>) -> Option<T> {
        read.map_err(|mistake| self.report(mistake)).ok()
    }

    /// The mistake that `item` is not what is `wanted`.
    pub(super) fn must_be(&self, item: &Item, wanted: &str) -> Mistake {
        self.mistake(&item.span, format!("{} must be {wanted}", subject(item)))
    }

    pub(super) fn table<'a, T>(
        &'a self,
        table: &'a Item,
        read: impl FnOnce(&mut Keys<'a>) -> T,
    ) -> Read<T> {
        let Value::Table(members) = &table.value else {
            return Err(self.must_be(table, "a table"));
        };
        let mut keys = Keys { reader: self, table, asked: Vec::new() };
        let value = read(&mut keys);
        let within =
            if table.name.is_empty() { String::new() } else { format!(" in {}", subject(table)) };
        for member in members.iter().filter(|member| !keys.asked.contains(&member.name.as_str())) {
            let mistake =
                self.mistake(&member.key, format!("unknown key `{}`{within}", member.name));
            self.report(mistake.with_nearest(&member.name, keys.asked.iter().copied()));
        }
        Ok(value)
    }

    /// A table whose keys are the user's own names.
    pub(super) fn named<T>(&self, item: &Item, read: impl Fn(&Item) -> Read<T>) -> Read<Vec<T>> {
        let Value::Table(members) = &item.value else { return Err(self.must_be(item, "a table")) };
        Ok(members.iter().filter_map(|member| self.keep(read(member))).collect())
    }

    pub(super) fn list<T>(&self, item: &Item, read: impl Fn(&Item) -> Read<T>) -> Read<Vec<T>> {
        let Value::List(items) = &item.value else { return Err(self.must_be(item, "a list")) };
        Ok(items.iter().filter_map(|item| self.keep(read(item))).collect())
    }

    /// A list that, if empty, could be taken to mean "nothing" or "anything".
    pub(super) fn filled_list<T>(
        &self,
        item: &Item,
        read: impl Fn(&Item) -> Read<T>,
    ) -> Read<Vec<T>> {
        if matches!(&item.value, Value::List(items) if items.is_empty()) {
            return Err(self.must_be(item, "a list that is not empty"));
        }
        self.list(item, read)
    }

    pub(super) fn boolean(&self, item: &Item) -> Read<bool> {
        match item.value {
            Value::Boolean(flag) => Ok(flag),
            _ => Err(self.must_be(item, "true or false")),
        }
    }

    /// A string that is not blank.
    pub(super) fn text(&self, item: &Item) -> Read<String> {
        match &item.value {
            Value::Text(text) if text.trim().is_empty() => {
                Err(self.must_be(item, "a string that is not blank"))
            }
            Value::Text(text) => Ok(text.clone()),
            _ => Err(self.must_be(item, "a string")),
        }
    }

    /// A whole number from 1 to `most`.
    pub(super) fn count<T: TryFrom<u64> + Into<u64>>(&self, item: &Item, most: T) -> Read<T> {
        let most = most.into();
        let number =
            if let Value::Number(number) = &item.value { number.parse().ok() } else { None };
        number
            .filter(|number| (1..=most).contains(number))
            .and_then(|number| T::try_from(number).ok())
            .ok_or_else(|| self.must_be(item, &format!("a whole number from 1 to {most}")))
    }

    /// One of a few words, each a kind of `what`.
    pub(super) fn word<T: Copy>(&self, item: &Item, what: &str, words: &[(&str, T)]) -> Read<T> {
        let text = self.text(item)?;
        words.iter().find(|(word, _)| *word == text).map(|(_, value)| *value).ok_or_else(|| {
            let mistake = self.mistake(&item.span, format!("unknown {what} `{text}`"));
            mistake.with_nearest(&text, words.iter().map(|(word, _)| *word))
        })
    }
}

fn subject(item: &Item) -> String {
    if item.name.is_empty() { "this entry".into() } else { format!("`{:.128}`", item.name) }
}
