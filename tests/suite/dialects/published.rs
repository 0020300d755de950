//! The schemas of the official test suite and of real servers.

use std::fs;
use std::path::{Path, PathBuf};

use argwall_compiler::Document;
use argwall_compiler::document::to_text;
use argwall_core::Limits;
use argwall_tests::outside_data;

use super::*;

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { json_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

/// Reads the member `key` of each entry in a file's list, and counts them.
fn read_each(file: &Path, key: &str, options: &ReadOptions<'_>) -> usize {
    let document = Document::parse(&fs::read(file).unwrap(), &Limits::DEFAULT).unwrap();
    let list = document.root().get("tools").unwrap_or(document.root());
    let schemas: Vec<_> = list.children().filter_map(|entry| entry.get(key)).map(to_text).collect();
    for text in &schemas {
        let graph = read(text.as_bytes(), options);
        let graph = graph.unwrap_or_else(|error| panic!("{}: {error}\n{text}", file.display()));
        assert_eq!(reachable(&graph), graph.nodes.len(), "{text}");
        assert_eq!(Ok(graph), read(text.as_bytes(), options), "{text}");
    }
    schemas.len()
}

fn reachable(graph: &Graph) -> usize {
    let (mut seen, mut pending) = (std::collections::HashSet::new(), vec![graph.root]);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(graph[id].in_place().chain(graph[id].inside()));
        }
    }
    seen.len()
}

#[test]
fn every_suite_schema_is_read() {
    let Some(suite) = outside_data("json-schema-test-suite") else { return };
    let (remotes, mut resources) = (suite.join("remotes"), Resources::default());
    for file in json_files(&remotes) {
        let path = file.strip_prefix(&remotes).unwrap().to_string_lossy().replace('\\', "/");
        let uri = format!("http://localhost:1234/{path}");
        resources.insert(&uri, &fs::read(&file).unwrap()).unwrap();
    }
    for (folder, dialect) in [
        ("draft4", DRAFT_4),
        ("draft6", DRAFT_6),
        ("draft7", DRAFT_7),
        ("draft2019-09", DRAFT_2019),
        ("draft2020-12", DRAFT_2020),
    ] {
        let options = ReadOptions { dialect: Some(dialect), ..options(&resources) };
        let files = json_files(&suite.join("tests").join(folder));
        let count: usize = files.iter().map(|file| read_each(file, "schema", &options)).sum();
        assert!(count > 150, "{folder} has {count} schemas");
    }
}

#[test]
fn every_corpus_schema_is_read() {
    let Some(corpus) = outside_data("corpus") else { return };
    let (files, resources) = (json_files(&corpus), Resources::default());
    for key in ["inputSchema", "outputSchema"] {
        let count: usize =
            files.iter().map(|file| read_each(file, key, &options(&resources))).sum();
        assert!(count > 100, "{count} of {key}");
    }
}
