//! Reads the two schemas of a tool, as leniently as its policy allows.

use foldhash::HashSet;

use super::patterns::Patterns;
use crate::adapter::Adapted;
use crate::catalog::ToolEntry;
use crate::policy::ToolPolicy;
use crate::schema::{
    self, Graph, Note, NoteKind, ReadOptions, Resources, SchemaError, Strictness, Types,
};

/// Reads schemas, and keeps what is wrong with them. Each place starts with its schema's key.
pub(super) struct ToolSchemas<'a> {
    pub(super) entry: &'a ToolEntry<'a>,
    pub(super) adapted: Adapted<'a>,
    pub(super) policy: &'a ToolPolicy,
    pub(super) resources: &'a Resources,
    pub(super) notes: Vec<Note>,
}

/// `error`, with a place that starts at the tool.
pub(super) fn under(key: &str, error: SchemaError) -> SchemaError {
    SchemaError { place: format!("{key}{}", error.place), ..error }
}

impl ToolSchemas<'_> {
    /// The graph of the arguments. An error if no call at all could be checked.
    pub(super) fn input(&mut self, patterns: &mut Patterns) -> Result<Graph, SchemaError> {
        let Some(text) = self.adapted.input_schema.or(self.entry.input_schema) else {
            return Err(SchemaError {
                place: String::new(),
                message: "it has no `inputSchema`".into(),
            });
        };
        let options = self.options(self.adapted.input_schema.is_some());
        let (graph, notes) =
            read(text, &options, patterns).map_err(|error| under("inputSchema", error))?;
        if let Some(note) = fault_of_every_call(&graph, &notes) {
            return Err(under("inputSchema", note.to_error()));
        }
        self.keep("inputSchema", notes);
        Ok(graph)
    }

    /// The graph of the result, if there is a schema and all of it can be read.
    pub(super) fn output(&mut self, patterns: &mut Patterns) -> Option<Graph> {
        let text = self.adapted.output_schema.or(self.entry.output_schema)?;
        let options = self.options(self.adapted.output_schema.is_some());
        let options = ReadOptions { formats: false, nullable: true, ..options };
        let whole = read(text, &options, patterns).and_then(|(graph, notes)| {
            match notes.iter().find(|note| note.kind == NoteKind::Unreadable) {
                Some(note) => Err(note.to_error()),
                None => Ok((graph, notes)),
            }
        });
        let (graph, notes) = whole.map_err(|error| self.leave_results_unchecked(error)).ok()?;
        self.keep("outputSchema", notes);
        Some(graph)
    }

    /// The handler has run by the time that a result is checked, so a fault of the schema must not
    /// cost the caller its result.
    pub(super) fn leave_results_unchecked(&mut self, error: SchemaError) {
        self.keep("outputSchema", vec![error.into_note(NoteKind::ResultsUnchecked)]);
    }

    fn options(&self, is_adapted: bool) -> ReadOptions<'_> {
        let options = ReadOptions::for_tool(self.resources, self.policy.standard);
        if is_adapted { ReadOptions { reading: Strictness::Adapter, ..options } } else { options }
    }

    fn keep(&mut self, key: &str, notes: Vec<Note>) {
        let placed = |note: Note| Note { place: format!("{key}{}", note.place), ..note };
        self.notes.extend(notes.into_iter().map(placed));
    }
}

fn read(
    text: &[u8],
    options: &ReadOptions<'_>,
    patterns: &mut Patterns,
) -> Result<(Graph, Vec<Note>), SchemaError> {
    let (mut graph, mut notes) = schema::read_with_notes(text, options)?;
    if options.reading != Strictness::Standard {
        patterns.compile_leniently(&mut graph, &mut notes)?;
    }
    Ok((graph, notes))
}

/// The note of an unreadable part that applies to the arguments themselves, whatever they hold.
fn fault_of_every_call<'n>(graph: &Graph, notes: &'n [Note]) -> Option<&'n Note> {
    let unreadable = || notes.iter().filter(|note| note.kind == NoteKind::Unreadable);
    unreadable().next()?;
    let (mut pending, mut seen) = (vec![graph.root], HashSet::default());
    while let Some(id) = pending.pop() {
        let node = &graph[id];
        if node.unreadable.0.meets(Types::OBJECT) {
            let is_elsewhere = |note: &Note| !note.place.starts_with(&node.place);
            return unreadable()
                .min_by_key(|note| (is_elsewhere(note), note.place.matches('/').count()));
        }
        let condition = node.conditional.map(|conditional| conditional.condition);
        let parts = node.all_of.iter().copied().chain(node.not).chain(condition);
        pending.extend(parts.filter(|part| seen.insert(*part)));
    }
    None
}
