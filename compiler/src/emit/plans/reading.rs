//! Reads schemas as formulas, for a value of one kind.

use argwall_core::image::layout::Assertion;
use argwall_core::image::plan::counter;
use foldhash::{HashMap, HashSet};

use super::formula::{Formula, Formulas};
use super::schemas::{Child, Schemas, unnamed};
use crate::emit::facts::type_of;
use crate::emit::nodes::literals;
use crate::emit::writer::count;
use crate::schema::{NodeId, SchemaNode, Types};

/// Schemas that lie deeper than this in `allOf`, unions and the like are left to the evaluator.
const DEEPEST: usize = 64;
/// The work that one reading may take.
pub(super) const MOST_WORK: usize = 400_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueKind {
    /// `null`, `false` or `true`, from 0.
    Literal(u8),
    Number,
    String,
    Array,
    Object,
}

impl ValueKind {
    pub(super) fn types(self) -> Types {
        match self {
            Self::Literal(0) => Types::NULL,
            Self::Literal(_) => Types::BOOLEAN,
            Self::Number => Types::NUMBER,
            Self::String => Types::STRING,
            Self::Array => Types::ARRAY,
            Self::Object => Types::OBJECT,
        }
    }
}

/// Something about a value that is known once it has been read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fact<'a> {
    /// It passes the node's assertion at this position.
    Keyword(NodeId, usize),
    Whole,
    Plain,
    /// It has at least so many children.
    AtLeast(u32),
    Has(&'a str),
    /// The first proves that its items differ. Without that, only the evaluator can say the second.
    HashesDiffer,
    ItemsDiffer,
    /// Each child passes what the node applies to it.
    Children(NodeId),
    /// No child gives the evaluator more to do under what the node applies to it.
    Settled(NodeId),
    /// Each key passes this schema.
    Keys(NodeId),
    /// Some item passes this schema.
    Contains(NodeId),
    /// At least so many do, and that is more than one.
    Counted(NodeId, u64),
    /// Each child that this [`ChildCoverage`] covers just when the formula holds passes its schema.
    Uncovered(usize, Formula),
    /// What only the evaluator can say of the node.
    Unknown(NodeId),
}

/// Which children some schemas account for, and so what is asked of the others.
pub(super) enum ChildCoverage<'a> {
    /// The `unevaluated*` schema of `owner`, and the schemas that may evaluate a child first.
    Evaluated { owner: NodeId, schema: NodeId, visits: Vec<(NodeId, Formula)> },
    /// When each name is declared. Any other member is unknown.
    Declared(HashMap<&'a str, Formula>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TagValue<'v> {
    Listed(&'v str),
    /// A value that no list of strings for this tag holds.
    Unlisted,
    Absent,
}

/// What has been found of a member by looking ahead.
#[derive(Clone)]
pub(super) struct KnownTag<'a, 'v> {
    /// None for an object's first key, of which only the verdicts are kept.
    pub(super) name: Option<&'a str>,
    pub(super) value: TagValue<'v>,
    /// For nodes that have the property, whether the value passes it.
    pub(super) verdicts: HashMap<NodeId, bool>,
}

/// The nodes that the evaluator may apply to a value, valid or not.
pub(super) struct AppliedNodes {
    pub(super) always: Vec<NodeId>,
    pub(super) sometimes: Vec<NodeId>,
}

pub(super) struct KindAnalysis<'s, 'a> {
    pub(super) schemas: &'s Schemas<'a>,
    pub(super) kind: ValueKind,
    pub(super) formulas: Formulas<Fact<'a>>,
    pub(super) coverages: Vec<ChildCoverage<'a>>,
    /// Some schema that the evaluator may apply is not accounted for.
    pub(super) is_cut_short: bool,
    tags: &'s [KnownTag<'a, 's>],
    known: HashMap<NodeId, Formula>,
    depth: usize,
}

impl<'s, 'a> KindAnalysis<'s, 'a> {
    pub(super) fn new(
        schemas: &'s Schemas<'a>,
        kind: ValueKind,
        tags: &'s [KnownTag<'a, 's>],
    ) -> Self {
        let (formulas, known) = (Formulas::new(), HashMap::default());
        Self {
            schemas,
            kind,
            formulas,
            coverages: Vec::new(),
            is_cut_short: false,
            tags,
            known,
            depth: 0,
        }
    }

    /// `None` once the reading has taken too long.
    pub(super) fn spend(&mut self, work: usize) -> Option<()> {
        self.formulas.work += work;
        (self.formulas.work <= MOST_WORK).then_some(())
    }

    fn admits(&self, id: NodeId) -> bool {
        self.schemas.facts[id].admits.meets(self.kind.types())
    }

    /// When the value passes the node.
    pub(super) fn passes(&mut self, id: NodeId) -> Formula {
        let id = self.schemas.canonical(id);
        if !self.admits(id) || self.schemas.is_trivial(id) {
            return Formula::constant(self.admits(id));
        }
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        if self.tags.iter().any(|tag| tag.verdicts.get(&id) == Some(&false)) {
            return Formula::FALSE;
        }
        self.depth += 1;
        let read = (self.depth <= DEEPEST).then(|| self.read(id)).flatten();
        self.depth -= 1;
        self.is_cut_short |= read.is_none();
        let formula = read.unwrap_or_else(|| self.formulas.fact(Fact::Unknown(id)));
        self.known.insert(id, formula);
        formula
    }

    /// Whether the string `text` passes the node. The reading is of strings.
    pub(super) fn text_passes(&mut self, id: NodeId, text: &str) -> Option<bool> {
        let (formula, schemas) = (self.passes(id), self.schemas);
        let terms = self.formulas.terms_in([formula]);
        Some(self.formulas.evaluate(&terms, |fact| fact.holds_for(schemas, text))?(formula))
    }

    fn read(&mut self, id: NodeId) -> Option<Formula> {
        let node = self.schemas.node(id);
        self.spend(1 + node.any_of.len() + node.one_of.len())?;
        let mut parts = Vec::new();
        match self.kind {
            ValueKind::Literal(which) => {
                let lists =
                    [node.constant.as_ref().map(std::slice::from_ref), node.choices.as_deref()];
                let has = |list: &[String]| Formula::constant(literals(list) >> which & 1 != 0);
                parts.extend(lists.into_iter().flatten().map(has));
            }
            ValueKind::Number | ValueKind::String => self.scalar_parts(id, &mut parts),
            ValueKind::Array => self.array_parts(id, node, &mut parts)?,
            ValueKind::Object => self.object_parts(id, node, &mut parts)?,
        }
        parts.extend(node.all_of.iter().map(|&part| self.passes(part)));
        for (branches, is_exclusive) in [(&node.any_of, false), (&node.one_of, true)] {
            if !branches.is_empty() {
                let candidates = self.candidates(id, is_exclusive);
                let each: Vec<_> =
                    candidates.into_iter().map(|branch| self.passes(branch)).collect();
                parts.push(if is_exclusive {
                    self.formulas.exactly_one(each)
                } else {
                    self.formulas.any(each)
                });
            }
        }
        parts.extend(node.not.map(|banned| !self.passes(banned)));
        for (outcome, condition) in self.outcomes(node) {
            let outcome = self.passes(outcome);
            parts.push(self.formulas.implies(condition, outcome));
        }
        Some(self.formulas.all(parts))
    }

    fn scalar_parts(&mut self, id: NodeId, parts: &mut Vec<Formula>) {
        if self.kind == ValueKind::Number && !self.schemas.facts[id].admits.meets(Types::FRACTION) {
            parts.push(self.formulas.fact(Fact::Whole));
        }
        let codes = match self.kind {
            ValueKind::Number => Assertion::Minimum as u8..=Assertion::MultipleOf as u8,
            _ => Assertion::MinLength as u8..=Assertion::Pattern as u8,
        };
        for (position, keyword) in self.schemas.assertions[id.0].iter().enumerate() {
            if keyword.code <= Assertion::Enum as u8 || codes.contains(&keyword.code) {
                parts.push(self.formulas.fact(Fact::Keyword(id, position)));
            }
        }
    }

    fn size_parts(&mut self, least: u64, most: Option<u64>, parts: &mut Vec<Formula>) {
        let mut at_least = |size: u64| self.formulas.fact(Fact::AtLeast(count(size).get()));
        parts.extend((least > 0).then(|| at_least(least)));
        parts.extend(most.map(|most| !at_least(most.saturating_add(1))));
    }

    fn array_parts(
        &mut self,
        id: NodeId,
        node: &'a SchemaNode,
        parts: &mut Vec<Formula>,
    ) -> Option<()> {
        self.size_parts(node.min_items, node.max_items, parts);
        let mut children = node.prefix_items.iter().chain(&node.items);
        if let Some(contains) = node.contains {
            let schema = self.schemas.canonical(contains.schema);
            let mut at_least = |items: u64| match items {
                0 => Formula::TRUE,
                1 => self.formulas.fact(Fact::Contains(schema)),
                2..=counter::MOST => self.formulas.fact(Fact::Counted(schema, items)),
                _ => Formula::FALSE,
            };
            parts.push(at_least(contains.min));
            parts.extend(contains.max.map(|most| !at_least(most.saturating_add(1))));
        }
        self.listed_parts(id, parts)?;
        if children.any(|&child| !self.schemas.is_trivial(child)) {
            parts.push(self.formulas.fact(Fact::Children(id)));
        }
        parts.extend(node.unique_items.then(|| self.is_distinct()));
        self.unevaluated_parts(id, node.unevaluated_items, parts)
    }

    pub(super) fn is_distinct(&mut self) -> Formula {
        let facts = [Fact::HashesDiffer, Fact::ItemsDiffer].map(|fact| self.formulas.fact(fact));
        self.formulas.any(facts)
    }

    fn object_parts(
        &mut self,
        id: NodeId,
        node: &'a SchemaNode,
        parts: &mut Vec<Formula>,
    ) -> Option<()> {
        self.spend(node.required.len() + node.properties.len())?;
        self.size_parts(node.min_properties, node.max_properties, parts);
        parts.extend(node.required.iter().map(|name| self.has(name)));
        let verdict = |name: &str| {
            let tag = self.tags.iter().find(|tag| tag.name == Some(name))?;
            if tag.value == TagValue::Absent { Some(true) } else { tag.verdicts.get(&id).copied() }
        };
        let open = node.properties.iter().filter(|(name, _)| verdict(name) != Some(true));
        let mut children = (open.chain(&node.pattern_properties).map(|(_, schema)| *schema))
            .chain(node.additional_properties);
        let keys = node.property_names.filter(|&keys| !self.schemas.is_trivial(keys));
        let facts = [
            children.any(|child| !self.schemas.is_trivial(child)).then_some(Fact::Children(id)),
            keys.map(|keys| Fact::Keys(self.schemas.canonical(keys))),
        ];
        parts.extend(facts.into_iter().flatten().map(|fact| self.formulas.fact(fact)));
        self.listed_parts(id, parts)?;
        self.unevaluated_parts(id, node.unevaluated_properties, parts)
    }

    /// The schemas of the containers of this kind that the node's `const` or `enum` lists. `None` for
    /// one that has no schema.
    fn listed_schemas(&self, id: NodeId, is_enum: bool) -> Vec<Option<NodeId>> {
        let values = self.schemas.listed(id, is_enum).iter();
        let fitting = values.filter(|json| type_of(json) == self.kind.types());
        fitting.map(|json| self.schemas.prepared.value_schemas.get(json).copied()).collect()
    }

    fn listed_parts(&mut self, id: NodeId, parts: &mut Vec<Formula>) -> Option<()> {
        let node = self.schemas.node(id);
        for (is_enum, is_given) in
            [(false, node.constant.is_some()), (true, node.choices.is_some())]
        {
            self.spend(self.schemas.listed(id, is_enum).len())?;
            let (mut each, schemas) =
                (vec![Formula::constant(!is_given)], self.listed_schemas(id, is_enum));
            // A size that they all have is then asked once, and needs no test.
            let sizes = schemas.iter().map(|it| it.and_then(|it| self.schemas.node(it).max_items));
            if let Some(Some(size)) = sizes.reduce(|a, b| a.filter(|_| a == b)) {
                self.size_parts(size, Some(size), parts);
            }
            for schema in schemas {
                each.push(match schema {
                    Some(schema) => self.passes(schema),
                    None => self.formulas.fact(Fact::Unknown(id)),
                });
            }
            parts.push(self.formulas.any(each));
        }
        Some(())
    }

    pub(super) fn has(&mut self, name: &'a str) -> Formula {
        match self.tags.iter().find(|tag| tag.name == Some(name)) {
            Some(tag) => Formula::constant(tag.value != TagValue::Absent),
            None => self.formulas.fact(Fact::Has(name)),
        }
    }

    /// The node's `unevaluated*` schema for this kind.
    pub(super) fn unevaluated(&self, id: NodeId) -> Option<NodeId> {
        let node = self.schemas.node(id);
        if self.kind == ValueKind::Array {
            node.unevaluated_items
        } else {
            node.unevaluated_properties
        }
    }

    fn unevaluated_parts(
        &mut self,
        owner: NodeId,
        schema: Option<NodeId>,
        parts: &mut Vec<Formula>,
    ) -> Option<()> {
        let schemas = self.schemas;
        let Some(schema) = schema.filter(|&schema| !schemas.is_trivial(schema)) else {
            return Some(());
        };
        let visits = self.visits([owner], true)?;
        let nodes = || visits.iter().map(|&(id, _)| schemas.node(id));
        let children: Vec<Child<'a>> = if self.kind == ValueKind::Array {
            nodes()
                .all(|node| node.contains.is_none_or(|contains| !contains.evaluates))
                .then_some(())?;
            let prefix = nodes().map(|node| node.prefix_items.len()).max().unwrap_or(0);
            (0..=prefix).map(Child::Item).collect()
        } else {
            let others = unnamed(&schemas.patterns_of(visits.iter().map(|&(id, _)| id)));
            let named =
                nodes().flat_map(|node| &node.properties).map(|(name, _)| Child::Named(name));
            named.chain(others.into_iter().map(|(_, child)| child)).collect()
        };
        self.coverages.push(ChildCoverage::Evaluated { owner, schema, visits });
        let coverage = self.coverages.len() - 1;
        for child in &children {
            let covered = self.covered(coverage, child)?;
            parts.push(self.unless_covered(coverage, covered));
        }
        Some(())
    }

    /// When the children that are `covered` under that formula give no fault.
    pub(super) fn unless_covered(&mut self, coverage: usize, covered: Formula) -> Formula {
        let rest = self.formulas.fact(Fact::Uncovered(coverage, covered));
        self.formulas.any([covered, rest])
    }

    /// When a coverage accounts for `child`.
    pub(super) fn covered(&mut self, coverage: usize, child: &Child<'a>) -> Option<Formula> {
        let (owner, visits) = match (&self.coverages[coverage], child) {
            (ChildCoverage::Evaluated { owner, visits, .. }, _) => (*owner, visits),
            (ChildCoverage::Declared(names), Child::Named(name)) => {
                return Some(names.get(name).copied().unwrap_or(Formula::FALSE));
            }
            (ChildCoverage::Declared(_), _) => return Some(Formula::FALSE),
        };
        let (mut conditions, work) = (Vec::new(), visits.len());
        for &(id, condition) in visits {
            let takes_the_rest = id != owner && self.unevaluated(id).is_some();
            if takes_the_rest || !self.schemas.applied_to(id, child)?.is_empty() {
                conditions.push(condition);
            }
        }
        self.spend(work)?;
        Some(self.formulas.any(conditions))
    }

    /// The branches of a union that neither the value's type nor its tag rules out. Those of the
    /// evaluator are among them.
    fn candidates(&self, id: NodeId, is_exclusive: bool) -> Vec<NodeId> {
        let (schemas, node) = (self.schemas, self.schemas.node(id));
        let tag = schemas.tags.get(&(id, is_exclusive)).filter(|_| !self.tags.is_empty());
        let is_ruled_out = |position: usize| {
            let values = schemas.only_strings(tag?.lists[position]?)?;
            match self.tags.iter().find(|known| known.name == tag.map(|tag| tag.name))?.value {
                TagValue::Listed(value) => Some(values.iter().all(|listed| listed != value)),
                TagValue::Unlisted => Some(true),
                TagValue::Absent => None,
            }
        };
        let branches = if is_exclusive { &node.one_of } else { &node.any_of };
        let fits = |&(position, branch): &(usize, NodeId)| {
            self.admits(branch) && is_ruled_out(position) != Some(true)
        };
        branches.iter().copied().enumerate().filter(fits).map(|(_, branch)| branch).collect()
    }

    /// `then`, `else` and the dependent schemas, each with when it applies, unless that is never.
    fn outcomes(&mut self, node: &'a SchemaNode) -> Vec<(NodeId, Formula)> {
        let mut outcomes = Vec::new();
        if let Some(conditional) = node.conditional {
            let holds = self.passes(conditional.condition);
            outcomes.extend(conditional.then.map(|then| (then, holds)));
            outcomes.extend(conditional.otherwise.map(|otherwise| (otherwise, !holds)));
        }
        if self.kind == ValueKind::Object {
            outcomes.extend(
                node.dependent_schemas.iter().map(|(name, schema)| (*schema, self.has(name))),
            );
        }
        outcomes.retain(|&(_, condition)| condition != Formula::FALSE);
        outcomes
    }

    /// The nodes that count as matching a value which passes `roots`, each with when it does. The
    /// conditions that hold are among them only `with_conditions`.
    pub(super) fn visits(
        &mut self,
        roots: impl IntoIterator<Item = NodeId>,
        with_conditions: bool,
    ) -> Option<Vec<(NodeId, Formula)>> {
        let mut work: Vec<_> = roots.into_iter().map(|root| (root, Formula::TRUE)).collect();
        let (mut visits, mut seen) = (Vec::new(), HashSet::default());
        while let Some((id, when)) = work.pop() {
            let id = self.schemas.canonical(id);
            self.spend(2)?;
            if when == Formula::FALSE || !self.admits(id) || !seen.insert((id, when)) {
                continue;
            }
            visits.push((id, when));
            let node = self.schemas.node(id);
            work.extend(node.all_of.iter().map(|&part| (part, when)));
            let mut inner = self.outcomes(node);
            let condition = node.conditional.filter(|_| with_conditions).map(|it| it.condition);
            inner.extend(condition.map(|condition| (condition, self.passes(condition))));
            for is_exclusive in [false, true] {
                match self.candidates(id, is_exclusive)[..] {
                    [sole] => work.push((sole, when)),
                    ref several => {
                        inner.extend(several.iter().map(|&branch| (branch, self.passes(branch))))
                    }
                }
            }
            work.extend(
                inner.into_iter().map(|(id, condition)| (id, self.formulas.all([when, condition]))),
            );
        }
        Some(visits)
    }

    /// Takes out the nodes that cannot match, whose members would otherwise each get a plan.
    pub(super) fn forget_ruled_out(&mut self, applied: &mut AppliedNodes) {
        let before = applied.sometimes.len();
        applied.sometimes.retain(|&id| self.passes(id) != Formula::FALSE);
        self.is_cut_short |= applied.sometimes.len() < before;
    }

    /// The nodes that the evaluator may apply when it is given `roots`, each with whether it always is.
    pub(super) fn applied(&mut self, mut work: Vec<(NodeId, bool)>) -> Option<AppliedNodes> {
        let (mut applied, mut seen) =
            (AppliedNodes { always: Vec::new(), sometimes: Vec::new() }, HashSet::default());
        while let Some((id, is_always)) = work.pop() {
            let id = self.schemas.canonical(id);
            self.spend(1)?;
            if !self.admits(id) || !seen.insert((id, is_always)) {
                continue;
            }
            if is_always { &mut applied.always } else { &mut applied.sometimes }.push(id);
            let node = self.schemas.node(id);
            work.extend(node.all_of.iter().map(|&part| (part, is_always)));
            for is_exclusive in [false, true] {
                let candidates = self.candidates(id, is_exclusive);
                work.extend(
                    candidates.iter().map(|&branch| (branch, is_always && candidates.len() == 1)),
                );
            }
            let tested = node.not.into_iter().chain(node.conditional.map(|it| it.condition));
            let listed = [false, true].map(|is_enum| self.listed_schemas(id, is_enum)).concat();
            work.extend(tested.chain(listed.into_iter().flatten()).map(|id| (id, false)));
            let outcomes = self.outcomes(node).into_iter();
            work.extend(outcomes.map(|(id, when)| (id, is_always && when == Formula::TRUE)));
        }
        Some(applied)
    }
}

impl Fact<'_> {
    /// Whether it holds for the string `text`.
    pub(super) fn holds_for(self, schemas: &Schemas<'_>, text: &str) -> Option<bool> {
        let Self::Keyword(id, position) = self else { return None };
        schemas.text_passes(id, schemas.assertions[id.0][position], text)
    }
}
