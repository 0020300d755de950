//! The guards of a field. What makes a root, host or domain valid is [`FieldGuard::validate`]'s to say.

use std::path::Path;
use std::sync::Arc;

use super::reader::{PolicyReader, ReadResult, TableReader};
use super::tree::{KeyedValue, PolicyValue};
use super::written::Written;
use crate::error::{Mistake, SourceText};
use crate::guard::{FieldGuard, SafeAs};

const ROLES: [(&str, SafeAs); 3] = [
    ("operand", SafeAs::Operand),
    ("shell-word", SafeAs::ShellWord),
    ("sql-identifier", SafeAs::SqlIdentifier),
];

/// Reads the guard keys of a field's table. Relative roots start at `folder`.
pub(super) fn read(
    reader: &PolicyReader,
    keys: &mut TableReader<'_>,
    folder: Option<&Path>,
) -> Vec<Written<FieldGuard>> {
    let names = |item: &KeyedValue| reader.filled_list(item, |name| reader.text(name));
    let path = keys.setting("path", |item| {
        guard(reader, item, |keys| FieldGuard::Path {
            roots: (keys.require("roots", |item| {
                reader.filled_list(item, |item| root(reader, item, folder))
            }))
            .unwrap_or_default(),
            rewrite: keys.get("rewrite", |item| reader.boolean(item)).unwrap_or(true),
        })
    });
    let url = keys.setting("url", |item| {
        guard(reader, item, |keys| FieldGuard::Url {
            hosts: keys.get("hosts", names).unwrap_or_default(),
            schemes: keys.get("schemes", names).unwrap_or_default(),
        })
    });
    let email = keys.setting("email", |item| {
        guard(reader, item, |keys| FieldGuard::Email {
            domains: keys.require("domains", names).unwrap_or_default(),
        })
    });
    let safe_as =
        keys.setting("safe_as", |item| reader.word(item, "role", &ROLES).map(FieldGuard::SafeAs));
    [path, url, email, safe_as].into_iter().flatten().collect()
}

fn guard<'a>(
    reader: &'a PolicyReader,
    item: &'a KeyedValue,
    read: impl FnOnce(&mut TableReader<'a>) -> FieldGuard,
) -> ReadResult<FieldGuard> {
    let earlier = reader.mistake_count();
    let guard = reader.table(item, read)?;
    // After a mistake the lists have gaps, and validating them would only echo it.
    let Some(error) = guard.validate().err().filter(|_| reader.mistake_count() == earlier) else {
        return Ok(guard);
    };
    let list = item.member(error.key).unwrap_or(item);
    let entry = if let PolicyValue::List(entries) = &list.value {
        error.index.and_then(|at| entries.get(at))
    } else {
        None
    };
    Err(reader.mistake(&entry.unwrap_or(list).span, error.message))
}

/// A root made absolute. One that already is, by the rules of any system, stays as written, since
/// an image may be compiled for another machine.
fn root(reader: &PolicyReader, item: &KeyedValue, folder: Option<&Path>) -> ReadResult<String> {
    let text = reader.text(item)?;
    if text == "~" || text.starts_with("~/") {
        return Err(reader
            .mistake(&item.span, "`~` is not expanded in a root")
            .with_help("write the folder in full"));
    }
    if matches!(text.as_bytes(), [b'/' | b'\\', ..] | [_, b':', ..]) {
        return Ok(text);
    }
    let unplaced = |cause: &str| {
        reader.mistake(&item.span, format!("cannot make this root absolute: {cause}"))
    };
    let absolute = std::path::absolute(folder.unwrap_or(Path::new(".")).join(text));
    let absolute = absolute.map_err(|error| unplaced(&error.to_string()))?;
    absolute.into_os_string().into_string().map_err(|_| unplaced("its folder's name is not UTF-8"))
}

/// Guards add up, but a path can be forwarded in only one form.
pub(super) fn conflict(
    guards: &[&Written<FieldGuard>],
    source: &Arc<SourceText>,
) -> Option<Mistake> {
    let mut paths = guards.iter().filter_map(|guard| match guard.value {
        FieldGuard::Path { rewrite, .. } => Some((rewrite, &guard.span)),
        _ => None,
    });
    let (first, _) = paths.next()?;
    let (_, span) = paths.find(|(rewrite, _)| *rewrite != first)?;
    Some(source.mistake(span, "two `path` guards on one field disagree on `rewrite`"))
}
