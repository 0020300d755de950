//! Typed reading of a policy's tree. A bad value is recorded and reading goes on, so that one
//! report holds every mistake.

use std::cell::RefCell;
use std::sync::Arc;

use argwall_core::Budget;

use super::tree::{KeyedValue, PolicyValue};
use super::written::{Setting, Written};
use crate::error::{Mistake, SourceText};
use crate::pattern::SCHEMA_EFFORT;
use crate::spans::Span;

/// What reading a value gives.
pub(super) type ReadResult<T> = Result<T, Mistake>;

/// Reads values and gathers the mistakes in them.
pub(super) struct PolicyReader {
    source: Arc<SourceText>,
    mistakes: RefCell<Vec<Mistake>>,
    /// What checking the rest of the policy's patterns may cost.
    pub(super) pattern_effort: RefCell<Budget>,
}

/// A table being read. The keys that are asked for are the only ones that it may have, so no key
/// can be accepted and then ignored.
pub(super) struct TableReader<'a> {
    reader: &'a PolicyReader,
    table: &'a KeyedValue,
    asked: Vec<&'static str>,
}

impl<'a> TableReader<'a> {
    /// The value of `key`, with the place of the key.
    pub(super) fn setting<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a KeyedValue) -> ReadResult<T>,
    ) -> Setting<T> {
        self.asked.push(key);
        let item = self.table.member(key)?;
        Some(Written { value: self.reader.keep(read(item))?, span: item.key.clone() })
    }

    pub(super) fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a KeyedValue) -> ReadResult<T>,
    ) -> Option<T> {
        self.setting(key, read).map(|written| written.value)
    }

    pub(super) fn require<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a KeyedValue) -> ReadResult<T>,
    ) -> Option<T> {
        if self.table.member(key).is_none() {
            let message = format!("{} needs `{key}`", subject(self.table));
            self.reader.report(self.reader.mistake(&self.table.key, message));
        }
        self.get(key, read)
    }
}

impl PolicyReader {
    pub(super) fn new(source: &Arc<SourceText>) -> Self {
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
    pub(super) fn keep<T>(&self, read: ReadResult<T>) -> Option<T> {
        read.map_err(|mistake| self.report(mistake)).ok()
    }

    /// The mistake that `item` is not what is `wanted`.
    pub(super) fn must_be(&self, item: &KeyedValue, wanted: &str) -> Mistake {
        self.mistake(&item.span, format!("{} must be {wanted}", subject(item)))
    }

    pub(super) fn table<'a, T>(
        &'a self,
        table: &'a KeyedValue,
        read: impl FnOnce(&mut TableReader<'a>) -> T,
    ) -> ReadResult<T> {
        let PolicyValue::Table(members) = &table.value else {
            return Err(self.must_be(table, "a table"));
        };
        let mut keys = TableReader { reader: self, table, asked: Vec::new() };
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
    pub(super) fn named<T>(
        &self,
        item: &KeyedValue,
        read: impl Fn(&KeyedValue) -> ReadResult<T>,
    ) -> ReadResult<Vec<T>> {
        let PolicyValue::Table(members) = &item.value else {
            return Err(self.must_be(item, "a table"));
        };
        Ok(members.iter().filter_map(|member| self.keep(read(member))).collect())
    }

    pub(super) fn list<T>(
        &self,
        item: &KeyedValue,
        read: impl Fn(&KeyedValue) -> ReadResult<T>,
    ) -> ReadResult<Vec<T>> {
        let PolicyValue::List(items) = &item.value else {
            return Err(self.must_be(item, "a list"));
        };
        Ok(items.iter().filter_map(|item| self.keep(read(item))).collect())
    }

    /// A list that, if empty, could be taken to mean "nothing" or "anything".
    pub(super) fn filled_list<T>(
        &self,
        item: &KeyedValue,
        read: impl Fn(&KeyedValue) -> ReadResult<T>,
    ) -> ReadResult<Vec<T>> {
        if matches!(&item.value, PolicyValue::List(items) if items.is_empty()) {
            return Err(self.must_be(item, "a list that is not empty"));
        }
        self.list(item, read)
    }

    pub(super) fn boolean(&self, item: &KeyedValue) -> ReadResult<bool> {
        match item.value {
            PolicyValue::Boolean(flag) => Ok(flag),
            _ => Err(self.must_be(item, "true or false")),
        }
    }

    /// A string that is not blank.
    pub(super) fn text(&self, item: &KeyedValue) -> ReadResult<String> {
        match &item.value {
            PolicyValue::Text(text) if text.trim().is_empty() => {
                Err(self.must_be(item, "a string that is not blank"))
            }
            PolicyValue::Text(text) => Ok(text.clone()),
            _ => Err(self.must_be(item, "a string")),
        }
    }

    /// A whole number from 1 to `most`.
    pub(super) fn count<T: TryFrom<u64> + Into<u64>>(
        &self,
        item: &KeyedValue,
        most: T,
    ) -> ReadResult<T> {
        let most = most.into();
        let number =
            if let PolicyValue::Number(number) = &item.value { number.parse().ok() } else { None };
        number
            .filter(|number| (1..=most).contains(number))
            .and_then(|number| T::try_from(number).ok())
            .ok_or_else(|| self.must_be(item, &format!("a whole number from 1 to {most}")))
    }

    /// One of a few words, each a kind of `what`.
    pub(super) fn word<T: Copy>(
        &self,
        item: &KeyedValue,
        what: &str,
        words: &[(&str, T)],
    ) -> ReadResult<T> {
        let text = self.text(item)?;
        words.iter().find(|(word, _)| *word == text).map(|(_, value)| *value).ok_or_else(|| {
            let mistake = self.mistake(&item.span, format!("unknown {what} `{text}`"));
            mistake.with_nearest(&text, words.iter().map(|(word, _)| *word))
        })
    }
}

fn subject(item: &KeyedValue) -> String {
    if item.name.is_empty() { "this entry".into() } else { format!("`{:.128}`", item.name) }
}
