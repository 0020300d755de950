//! The places where the core applies a guard, or looks out for JSON text in a string.

use super::recursion::{PathAutomaton, Recursion};
use crate::field_path::GuardSegment;
use crate::guard::FieldGuard;
use crate::policy::{BoundPolicy, Segment};
use crate::schema::{SchemaError, Shape, Types};

pub(super) struct GuardedPath<'a> {
    pub(super) path: Vec<GuardSegment>,
    /// For the root and each step, the containers that a string there must not spell.
    pub(super) types: Vec<Types>,
    /// None where a `deny` rule or a lookup reads, and no guard applies.
    pub(super) guard: Option<&'a FieldGuard>,
    /// The same path with its repeats, if a model on it is recursive.
    pub(super) automaton: Option<PathAutomaton>,
}

/// The shapes from the root down to the end of `path`, as far as the schema knows them.
pub(super) fn shapes_along<'g>(root: &Shape<'g>, path: &[Segment]) -> Vec<Shape<'g>> {
    let mut shapes = vec![root.clone()];
    for segment in path {
        let outer = &shapes[shapes.len() - 1];
        let inner =
            if let Segment::Name(name) = segment { outer.member(name) } else { outer.item() };
        let Some(inner) = inner else { break };
        shapes.push(inner);
    }
    shapes
}

pub(super) fn written(path: &[Segment]) -> Vec<GuardSegment> {
    path.iter().cloned().map(GuardSegment::Written).collect()
}

pub(super) fn places<'a>(
    root: &Shape<'_>,
    recursion: &Recursion<'_>,
    bound: &'a BoundPolicy,
) -> Result<Vec<GuardedPath<'a>>, SchemaError> {
    let mut places = Vec::new();
    for (field, guard) in bound
        .fields
        .iter()
        .flat_map(|field| field.guards.iter().map(move |guard| (field, Some(guard))))
    {
        let types: Vec<Types> = field.ancestors.iter().copied().chain([field.types]).collect();
        let mut add = |path: Vec<GuardSegment>, mut types: Vec<Types>| {
            // Text that a model parses, on the way to the field, is judged once it has been parsed.
            let holders = types.iter_mut().take(path.len()).filter(|_| bound.is_checked_again);
            holders.filter(|types| **types == Types::ANY).for_each(|types| *types = Types::STRING);
            let automaton = recursion.automaton(&path)?;
            places.push(GuardedPath { path, types, guard, automaton });
            Ok(())
        };
        add(written(&field.path), types.clone())?;
        // Many tools take one thing or a list of them. A guard written for one form holds for both.
        for (at, segment) in field.path.iter().enumerate().skip(1) {
            let (mut path, mut types, holder) = (written(&field.path), types.clone(), types[at]);
            match segment {
                Segment::Name(_) if holder.meets(Types::ARRAY) => {
                    path.insert(at, GuardSegment::Items);
                    types.insert(at, holder);
                }
                Segment::Any if holder.meets(Types::STRING | Types::OBJECT) => {
                    path.remove(at);
                    types.remove(at + 1);
                }
                _ => continue,
            }
            add(path, types)?;
        }
    }
    for path in bound.authorizing_paths() {
        // An untyped value is left alone: no SDK knows to decode it.
        let is_decodable = |types: &Types| *types != Types::ANY && types.meets(Types::STRING);
        let types = shapes_along(root, path)
            .into_iter()
            .map(|shape| Some(shape.types()).filter(is_decodable).unwrap_or(Types::NONE));
        let types: Vec<Types> = types.collect();
        if types.iter().any(|types| types.meets(Types::ARRAY | Types::OBJECT)) {
            places.push(GuardedPath {
                path: written(&path[..types.len() - 1]),
                types,
                guard: None,
                automaton: None,
            });
        }
    }
    Ok(places)
}
