//! The way in: parse, check, build, then refuse a schema that would never finish.

use argwall_core::json::Json;

use super::dialect::Dialect;
use super::index::Index;
use super::{
    Graph, NodeId, Note, NoteKind, ReadOptions, SchemaError, SchemaNode, Strictness, Types,
    Unreadable,
};
use super::{build, resources};

/// Reads the schema `text`, of at most 4 MiB, 256 levels and 200,000 subschemas.
///
/// Every subschema of each document in use is checked. References are followed only where the
/// root can reach them. Patterns are not checked here.
pub fn read(text: &[u8], options: &ReadOptions<'_>) -> Result<Graph, SchemaError> {
    read_with_notes(text, options).map(|(graph, _)| graph)
}

/// [`read`], with a note for each place that [`Strictness::Standard`] would refuse.
pub fn read_with_notes(
    text: &[u8],
    options: &ReadOptions<'_>,
) -> Result<(Graph, Vec<Note>), SchemaError> {
    let dialect = options.dialect.map(|name| Dialect::named(name, options.resources)).transpose();
    let dialect = dialect.map_err(|fault| SchemaError::at("", Json::NULL.root(), fault))?;
    let document = resources::parse("", text)?;
    let mut index = Index::new(options.resources, dialect.unwrap_or(Dialect::DEFAULT));
    index.is_lenient = options.reading != Strictness::Standard;
    let root = index.load("", &document)?;
    let (mut graph, mut notes) = build::graph(index, root, options)?;
    for (id, error) in endless_references(&graph) {
        if options.reading == Strictness::Standard {
            return Err(error);
        }
        let (place, unreadable) = (error.place.clone(), Unreadable(Types::ANY));
        graph[id] =
            SchemaNode { place, unreadable, secret: graph[id].secret, ..SchemaNode::default() };
        notes.push(error.into_note(NoteKind::Unreadable));
    }
    Ok((graph, notes))
}

/// The schemas that close a cycle in which all apply to the same value, by a depth-first search.
fn endless_references(graph: &Graph) -> Vec<(NodeId, SchemaError)> {
    let mut found = Vec::new();
    #[derive(Clone, Copy, PartialEq)]
    enum SearchState {
        NotYet,
        OnPath,
        Done,
    }
    let (mut states, mut path) = (vec![SearchState::NotYet; graph.nodes.len()], Vec::new());
    for start in (0..graph.nodes.len()).map(NodeId) {
        if states[start.0] == SearchState::NotYet {
            states[start.0] = SearchState::OnPath;
            path.push((start, graph[start].in_place()));
        }
        while let Some((id, edges)) = path.last_mut() {
            match edges.next().map(|next| (next, states[next.0])) {
                None => {
                    states[id.0] = SearchState::Done;
                    path.pop();
                }
                Some((next, SearchState::NotYet)) => {
                    states[next.0] = SearchState::OnPath;
                    path.push((next, graph[next].in_place()));
                }
                Some((next, SearchState::OnPath)) => {
                    let message = format!(
                        "leads back to {} without moving into a property or an item, so a check \
                         would never end",
                        graph[next].place
                    );
                    found.push((*id, SchemaError { place: graph[*id].place.clone(), message }));
                    states[id.0] = SearchState::Done;
                    path.pop();
                }
                Some((_, SearchState::Done)) => {}
            }
        }
    }
    found
}
