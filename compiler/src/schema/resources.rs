//! The documents that a schema may refer to: the caller's, and the official metaschemas.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use argwall_core::json::Value;

use super::error::{SchemaError, place};
use super::{limits, uri};
use crate::Document;

/// Schema documents by URI. Each is parsed once, and checked only when a schema refers to it.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    documents: BTreeMap<String, Arc<Document>>,
}

impl Resources {
    /// Adds the JSON `text` under `uri`, in place of any document already there.
    pub fn insert(&mut self, uri: &str, text: &[u8]) -> Result<(), SchemaError> {
        let (address, fragment) = uri::split_fragment(uri);
        let address = uri::resolve("", address);
        let document = parse(&address, text)?;
        if address.is_empty() || !fragment.is_empty() {
            let message = "a document needs a URI that is not empty and has no fragment";
            return Err(SchemaError::at(&address, document.root(), message));
        }
        self.documents.insert(address, Arc::new(document));
        Ok(())
    }

    /// The document at `address`, a URI in normal form, with the URI that it is kept under.
    pub(super) fn get(&self, address: &str) -> Option<(&str, &Document)> {
        match self.documents.get_key_value(address) {
            Some((address, document)) => Some((address, document)),
            None => official(address),
        }
    }

    /// The caller's documents, in the order of their URIs.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Document)> {
        self.documents.iter().map(|(address, document)| (address.as_str(), &**document))
    }
}

/// Parses the schema document at `address`.
pub(super) fn parse(address: &str, text: &[u8]) -> Result<Document, SchemaError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    Document::parse(text, &limits::DOCUMENT).map_err(|error| SchemaError {
        place: place(address, argwall_core::json::Json::NULL.root()),
        message: format!("the schema cannot be read: {error}"),
    })
}

/// The URI that a document gives itself, as spelt and without its fragment.
pub(super) fn declared_address(root: Value<'_>) -> Option<&str> {
    Some(uri::split_fragment(root.get("$id").or_else(|| root.get("id"))?.as_str()?).0)
}

/// What follows the host in a URI of the JSON Schema project, under either scheme.
pub(super) fn official_path(address: &str) -> Option<&str> {
    let rest = address.strip_prefix("https://").or_else(|| address.strip_prefix("http://"))?;
    rest.strip_prefix("json-schema.org/")
}

fn official(address: &str) -> Option<(&'static str, &'static Document)> {
    static METASCHEMAS: LazyLock<Vec<Document>> = LazyLock::new(|| {
        let lines = include_str!("metaschemas/official.jsonl").lines();
        lines.map(|line| parse("", line.as_bytes()).expect("a bundled metaschema")).collect()
    });
    let path = official_path(address)?;
    METASCHEMAS.iter().find_map(|document| {
        let address = declared_address(document.root())?;
        (official_path(address)? == path).then_some((address, document))
    })
}
