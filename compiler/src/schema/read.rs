//! The way in: parse, check, build, then refuse a schema that would never finish.

use argwall_core::json::Json;

use super::dialect::Dialect;
use super::index::Index;
use super::{Graph, NodeId, Resources, SchemaError, build, resources};

/// How to read a schema.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions<'a> {
    /// The metaschema URI for a document without `$schema`; by default 2020-12.
    pub dialect: Option<&'a str>,
    /// Other documents that references may name. Nothing is fetched.
    pub resources: &'a Resources,
    /// Whether formats are asserted. A dialect that requires it has them asserted regardless.
    pub formats: bool,
    /// Whether OpenAPI's `nullable: true` admits null.
    pub nullable: bool,
}

/// Reads the schema `text`, of at most 4 MiB, 256 levels and 200,000 subschemas.
///
/// Every subschema of each document in use must be valid. References are followed only where the
/// root can reach them. Patterns are not checked here.
pub fn read(text: &[u8], options: &ReadOptions<'_>) -> Result<Graph, SchemaError> {
    let dialect = options.dialect.map(|name| Dialect::named(name, options.resources)).transpose();
    let dialect = dialect.map_err(|fault| SchemaError::at("", Json::NULL.root(), fault))?;
    let document = resources::parse("", text)?;
    let mut index = Index::new(options.resources, dialect.unwrap_or(Dialect::DEFAULT));
    let root = index.load("", &document)?;
    let graph = build::graph(index, root, options)?;
    refuse_endless_references(&graph)?;
    Ok(graph)
}

/// A depth-first search for a cycle of schemas that all apply to the same value.
fn refuse_endless_references(graph: &Graph) -> Result<(), SchemaError> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        OnPath,
        Done,
    }
    let (mut visits, mut path) = (vec![Visit::NotYet; graph.nodes.len()], Vec::new());
    for start in (0..graph.nodes.len()).map(NodeId) {
        if visits[start.0] == Visit::NotYet {
            visits[start.0] = Visit::OnPath;
            path.push((start, graph[start].in_place()));
        }
        while let Some((id, edges)) = path.last_mut() {
            match edges.next().map(|next| (next, visits[next.0])) {
                None => {
                    visits[id.0] = Visit::Done;
                    path.pop();
                }
                Some((next, Visit::NotYet)) => {
                    visits[next.0] = Visit::OnPath;
                    path.push((next, graph[next].in_place()));
                }
                Some((next, Visit::OnPath)) => {
                    let message = format!(
                        "leads back to {} without moving into a property or an item, so a check \
                         would never end",
                        graph[next].place
                    );
                    return Err(SchemaError { place: graph[*id].place.clone(), message });
                }
                Some((_, Visit::Done)) => {}
            }
        }
    }
    Ok(())
}
