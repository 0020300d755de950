//! A tool's policy checked against the tool's schema.

use super::merge::{Merger, PolicyOrigin};
use super::path::{self, FoundField, describe};
use super::tables::ToolTable;
use super::written::Pointer;
use super::{AddedField, BoundPolicy, CONFIRM, Segment, ToolPolicy, Usage};
use crate::CompileError;
use crate::schema::{Graph, SchemaNode, Shape, Types};
use crate::spans::Span;

/// Binds one tool, and gathers mistakes. What it returns after recording one is never used.
pub(super) struct Binder<'a> {
    policy: &'a ToolPolicy,
    pub(super) graph: &'a Graph,
    pub(super) root: Shape<'a>,
    pub(super) merger: Merger<'a>,
    pub(super) is_converted: bool,
}

impl ToolPolicy {
    /// Checks fields, rules and lookups against `graph`, the tool's input schema, and notes in
    /// `usage` what applied.
    pub fn bind(&self, graph: &Graph, usage: &mut Usage) -> Result<BoundPolicy, CompileError> {
        self.bind_with(graph, false, usage)
    }

    /// [`bind`](Self::bind), where `is_converted` says that a model may change the values.
    pub(crate) fn bind_with(
        &self,
        graph: &Graph,
        is_converted: bool,
        usage: &mut Usage,
    ) -> Result<BoundPolicy, CompileError> {
        let root = Shape::root(graph);
        usage.bound(&self.name, root.names());
        let merger = Merger { tool: &self.name, source: &self.origin.source, mistakes: Vec::new() };
        let mut binder = Binder { policy: self, graph, root, merger, is_converted };
        let (confirm, idempotency_key) = (binder.confirm(), binder.idempotency_key());
        let added: Vec<_> = [(&confirm, Types::BOOLEAN), (&idempotency_key, Types::STRING)]
            .into_iter()
            .filter_map(|(field, types)| Some((field.as_ref()?, types)))
            .filter(|(field, _)| !field.declared)
            .map(|(field, types)| (field.name.as_str(), types))
            .collect();
        let fields = binder.fields(&added, usage);
        let ignored =
            self.ignore_fields.iter().filter(|name| !binder.root.declares(name)).cloned().collect();
        let mut bound = BoundPolicy { fields, ignored, ..BoundPolicy::default() };
        bound.find_secret_names(graph);
        binder.add_rules(&added, &mut bound);
        bound.unquote_secrets();
        (bound.confirm, bound.idempotency_key) = (confirm, idempotency_key);
        binder.check_ignored(&bound);
        CompileError::unless_empty(binder.merger.mistakes).map(|()| bound)
    }
}

impl<'a> Binder<'a> {
    pub(super) fn tables(&self) -> impl Iterator<Item = &'a ToolTable> + use<'a> {
        self.policy.origin.tables.iter().map(|table| &**table)
    }

    pub(super) fn origin(&self) -> &'a PolicyOrigin {
        &self.policy.origin
    }

    pub(super) fn report(&mut self, span: &Span, message: String, help: &str) {
        self.merger.mistakes.push(self.merger.source.mistake(span, message).with_help(help));
    }

    /// A field that the tool must have.
    pub(super) fn locate(&mut self, pointer: &Pointer) -> Option<FoundField<'a>> {
        let report = |missing: path::Missing| {
            let message =
                format!("`{}` has no field `{}`", self.merger.tool, pointer.value.join("/"));
            self.merger
                .mistakes
                .push(missing.advise(self.merger.source.mistake(&pointer.span, message)));
        };
        path::follow(&self.root, &pointer.value).map_err(report).ok()
    }

    /// The shape of a top-level field, if the schema declares it.
    fn declared(&self, name: &str) -> Option<Shape<'a>> {
        self.root.member(name).filter(|_| self.root.declares(name))
    }

    fn confirm(&mut self) -> Option<AddedField> {
        let written = self.policy.origin.confirm.as_ref().filter(|written| written.value)?;
        let shape = self.declared(CONFIRM);
        if shape.as_ref().is_some_and(|shape| !self.may_be_true(shape)) {
            let message =
                format!("`{}` declares a `{CONFIRM}` that cannot be true", self.merger.tool);
            self.report(&written.span, message, "make that field a boolean, or rename it");
        }
        Some(AddedField { name: CONFIRM.into(), declared: shape.is_some() })
    }

    fn may_be_true(&self, shape: &Shape<'_>) -> bool {
        let admits_true = |node: &SchemaNode| {
            node.types.meets(Types::BOOLEAN)
                && node.constant.iter().all(|json| json == "true")
                && node.choices.iter().all(|choices| choices.iter().any(|json| json == "true"))
        };
        // A schema that only passes the question on, as a `$ref` or a union does, has no say.
        let mut deciding = shape
            .nodes()
            .map(|id| &self.graph[id])
            .filter(|node| node.types != Types::ANY || node.in_place().next().is_none());
        shape.declared_types().meets(Types::BOOLEAN) && deciding.any(admits_true)
    }

    fn idempotency_key(&mut self) -> Option<AddedField> {
        let written = self.policy.origin.idempotency.as_ref()?;
        let name = written.value.as_ref()?.key.clone()?;
        let types = self.declared(&name).map(|shape| shape.declared_types());
        let help = "name a string field, or a new one for argwall to add";
        if name == CONFIRM && self.policy.confirm {
            let message = format!("`{CONFIRM}` cannot also be the idempotency key");
            self.report(&written.span, message, help);
        } else if let Some(types) = types.filter(|types| !types.meets(Types::STRING)) {
            let (tool, types) = (self.merger.tool, describe(types));
            let message = format!(
                "the idempotency key must be a string, but `{name}` of `{tool}` is {types}"
            );
            self.report(&written.span, message, help);
        }
        Some(AddedField { name, declared: types.is_some() })
    }

    /// A field that is dropped first could never pass, or never fail, what else is asked of it.
    fn check_ignored(&mut self, bound: &BoundPolicy) {
        let Some(written) = &self.policy.origin.ignore_fields else { return };
        let guarded = bound
            .fields
            .iter()
            .filter(|field| !field.guards.is_empty() || !field.schema.is_empty());
        let paths = (guarded.map(|field| &field.path))
            .chain(bound.lookups.iter().map(|lookup| &lookup.by))
            .chain(bound.programs().flat_map(|rule| &rule.reads));
        let added = bound.confirm.iter().chain(&bound.idempotency_key).map(|added| &added.name);
        let needed: Vec<_> = paths
            .filter_map(|path| {
                if let Some(Segment::Name(name)) = path.first() { Some(name) } else { None }
            })
            .chain(added)
            .collect();
        for name in bound.ignored.iter().filter(|name| needed.contains(name)) {
            let message = format!(
                "`ignore_fields` drops `{name}`, which the policy of `{}` needs",
                self.merger.tool
            );
            self.report(
                &written.span,
                message,
                "leave that name out of `ignore_fields` for this tool",
            );
        }
    }
}
