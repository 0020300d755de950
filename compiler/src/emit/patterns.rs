//! The compiled patterns that the tools of an image share.

use argwall_core::Budget;
use foldhash::HashMap;

use crate::pattern::{self, Engine, Pattern, PatternError, PatternSyntax};
use crate::schema::{Graph, Note, NoteKind, SchemaError, SchemaNode, Types};

#[derive(Default)]
pub(super) struct Patterns {
    compiled: HashMap<PatternSyntax, HashMap<String, Pattern>>,
    is_compact: bool,
}

impl Patterns {
    pub(super) fn new(is_compact: bool) -> Self {
        Self { is_compact, ..Self::default() }
    }

    /// One of the patterns of `node`, which has been compiled.
    pub(super) fn of(&self, node: &SchemaNode, source: &str) -> &Pattern {
        &self.compiled[&node.pattern_syntax][source]
    }

    fn try_compile(
        &mut self,
        node: &SchemaNode,
        source: &str,
        effort: &mut Budget,
    ) -> Result<&Pattern, PatternError> {
        let fastest = if self.is_compact { Engine::Table } else { Engine::Runs };
        let known = self.compiled.entry(node.pattern_syntax).or_default();
        if !known.contains_key(source) {
            known.insert(
                source.to_owned(),
                pattern::compile_for(fastest, node.pattern_syntax, source, effort)?,
            );
        }
        Ok(&known[source])
    }

    /// Compiles one of the patterns of `node`, unless that has been done.
    pub(super) fn compile(
        &mut self,
        node: &SchemaNode,
        source: &str,
        effort: &mut Budget,
    ) -> Result<&Pattern, SchemaError> {
        self.try_compile(node, source, effort).map_err(|error| unusable(node, source, &error))
    }

    /// Compiles every pattern of `graph`. One that fails is taken out, and its node marked.
    pub(super) fn compile_leniently(
        &mut self,
        graph: &mut Graph,
        notes: &mut Vec<Note>,
    ) -> Result<(), SchemaError> {
        let mut effort = Budget::new(pattern::SCHEMA_EFFORT);
        for node in &mut graph.nodes {
            let mut failed = Types::NONE;
            let keys = node.pattern_properties.iter().map(|(source, _)| (source, Types::OBJECT));
            for (source, types) in node.pattern.iter().map(|own| (own, Types::STRING)).chain(keys) {
                match self.try_compile(node, source, &mut effort) {
                    Ok(pattern) if pattern.is_foreign => notes.push(Note {
                        kind: NoteKind::Nonstandard,
                        place: node.place.clone(),
                        message: format!(
                            "the pattern `{}` is not ECMA-262; read as other languages mean it",
                            shown(source)
                        ),
                    }),
                    Ok(_) => {}
                    Err(error) if error.is_out_of_effort() => {
                        return Err(unusable(node, source, &error));
                    }
                    Err(error) => {
                        notes.push(unusable(node, source, &error).into_note(NoteKind::Unreadable));
                        failed = failed | types;
                    }
                }
            }
            node.pattern.take_if(|_| failed.meets(Types::STRING));
            node.pattern_properties.retain(|_| !failed.meets(Types::OBJECT));
            node.unreadable.0 = node.unreadable.0 | failed & node.types;
        }
        Ok(())
    }
}

fn shown(source: &str) -> String {
    crate::error::printable(&super::descriptions::cut(source, 80))
}

fn unusable(node: &SchemaNode, source: &str, error: &PatternError) -> SchemaError {
    let message = format!("cannot use the pattern `{}`: {error}", shown(source));
    SchemaError { place: node.place.clone(), message }
}
