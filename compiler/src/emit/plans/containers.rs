//! The plans of arrays and objects: which facts every valid call has, which need a bit, and what is
//! asked of each child for their sake.

use argwall_core::image::layout::{Ref, U32, U64};
use argwall_core::image::plan::fault::{STOP, UNSURE};
use argwall_core::image::plan::{Container, KeyMatch, KeyPatterns, counter, vouch};
use foldhash::{HashMap, HashSet};

use super::decisions::{self, Bit, Requirement, fail};
use super::formula::{Formula, FormulaTerm, Given};
use super::place::{Demand, Place, uncertain};
use super::reading::{AppliedNodes, ChildCoverage, Fact, KindAnalysis, ValueKind};
use super::schemas::{Child, FEW_PATTERNS, unnamed};
use super::{Plans, Undeclared};
use crate::emit::keys::{self, PlannedKey};
use crate::emit::prepare::NodeOrigin;
use crate::schema::NodeId;
use crate::sort;

/// The members that the policy requires at the root, as [`Prepared`](crate::emit::prepare::Prepared)
/// has them.
pub(super) type RequiredByPolicy<'a> = &'a [(String, NodeId, bool)];

/// A container whose plan is being made.
struct UnfinishedPlan<'d, 's, 'a> {
    reading: &'d mut KindAnalysis<'s, 'a>,
    place: &'d Place,
    applied: &'d AppliedNodes,
    added: RequiredByPolicy<'a>,
    /// The facts that children are asked about, each with the faults of a child that breaks it.
    asked: Vec<(Fact<'a>, u64)>,
    required: Vec<&'a str>,
    /// The faults of the members that must not be present, or that no bit was left for.
    unwanted: Vec<(&'a str, u64)>,
    plan: Container,
}

impl<'a> UnfinishedPlan<'_, '_, 'a> {
    /// Takes the plain facts out of `requirement`, to be checked with no test. They become `given`.
    fn take_facts(&mut self, requirement: Requirement, given: &mut Given, is_doubt: bool) -> bool {
        let (is_array, mut has_taken) = (self.reading.kind == ValueKind::Array, false);
        for part in self.reading.formulas.conjuncts(requirement.holds) {
            let FormulaTerm::Fact(fact) = self.reading.formulas.term(part) else { continue };
            let plan = &mut self.plan;
            match (fact, part.is_negated()) {
                (
                    Fact::Children(_) | Fact::Keys(_) | Fact::Settled(_) | Fact::Uncovered(..),
                    false,
                ) => {
                    self.asked.push((fact, requirement.faults));
                }
                _ if is_doubt => continue,
                (Fact::Has(name), false) => self.required.push(name),
                (Fact::Has(name), true) => self.unwanted.push((name, requirement.faults)),
                (Fact::AtLeast(size), false) if is_array => {
                    plan.min_count = U32::new(plan.min_count.get().max(size))
                }
                (Fact::AtLeast(size), true) if is_array => {
                    plan.max_count = U32::new(plan.max_count.get().min(size - 1))
                }
                _ => continue,
            }
            given.add(part);
            has_taken = true;
        }
        has_taken
    }

    /// What is left to test when the container ends. `None` if it is too much work.
    fn requirements(&mut self) -> Option<Vec<Requirement>> {
        let (mut all, mut given) = (self.place.requirements(self.reading), Given::default());
        self.plan.count_faults = all[0].faults as u8;
        while all[0].holds != Formula::FALSE && self.take_facts(all[0], &mut given, false) {
            self.reading.formulas.simplify(&given, [&mut all[0].holds]);
            self.reading.spend(0)?;
        }
        if all[0].holds == Formula::FALSE {
            self.plan.faults = all[0].faults as u8;
            return Some(Vec::new());
        }
        // The rest matters only to a call that has all that it needs.
        let mut in_valid_call = given;
        self.reading
            .formulas
            .conjuncts(all[0].holds)
            .into_iter()
            .for_each(|part| in_valid_call.add(part));
        if self.reading.schemas.treatment.has_doubts {
            self.add_doubts(&mut all, &mut in_valid_call)?;
        }
        self.reading
            .formulas
            .simplify(&in_valid_call, all.iter_mut().skip(1).map(|it| &mut it.holds));
        // Where they must differ, items that may be equal make the container unsure before any test.
        if self.reading.formulas.knows(Fact::HashesDiffer)
            && let distinct = self.reading.is_distinct()
            && self.reading.formulas.conjuncts(all[0].holds).contains(&distinct)
        {
            let given = Given::of(&[distinct]);
            self.reading.formulas.simplify(&given, all.iter_mut().map(|it| &mut it.holds));
            self.plan.is_distinct = 1;
        }
        if self.reading.schemas.treatment.repairs {
            all[0].faults = UNSURE;
        }
        Some(all)
    }

    fn add_doubts(&mut self, all: &mut Vec<Requirement>, given: &mut Given) -> Option<()> {
        let demands = &self.place.demands;
        let sure = || demands.iter().filter(|it| it.doubts & UNSURE != 0).map(|it| it.node);
        let mut visits = self.reading.visits(sure(), false)?;
        self.reading.formulas.simplify(given, visits.iter_mut().map(|(_, when)| when));
        let mut settled =
            Requirement { holds: self.reading.is_settled(&visits, true)?, faults: UNSURE };
        // Those that doubt nothing themselves may still declare a child's members.
        let matching = visits.iter().filter(|(_, when)| *when == Formula::TRUE);
        self.asked.extend(matching.map(|&(id, _)| (Fact::Settled(id), UNSURE)));
        self.reading.formulas.simplify(given, [&mut settled.holds]);
        self.take_facts(settled, given, true);
        all.insert(1, settled);
        let schemas = self.reading.schemas;
        for demand in demands.iter().filter(|it| it.doubts != 0 && it.doubts & UNSURE == 0) {
            if schemas.may_doubt(demand.node)
                && schemas.facts[demand.node].admits.meets(self.reading.kind.types())
            {
                let visits = self.reading.visits(sure().chain([demand.node]), false)?;
                all.push(Requirement {
                    holds: self.reading.is_settled(&visits, false)?,
                    faults: demand.doubts,
                });
            }
        }
        Some(())
    }

    /// Gives a [`counter`] to each schema whose items `facts` count, if there are enough.
    fn assign_counters(&mut self, facts: &[(Fact<'a>, Formula)]) -> Option<Vec<(NodeId, u64)>> {
        let mut counted: Vec<(NodeId, u64)> = Vec::new();
        for &(fact, _) in facts {
            if let Fact::Counted(schema, _) = fact
                && counted.iter().all(|(other, _)| *other != schema)
            {
                let unit = *counter::UNITS.get(counted.len())?;
                counted.push((schema, unit));
                self.asked.push((Fact::Contains(schema), unit));
                self.plan.is_counted = 1;
            }
        }
        Some(counted)
    }

    /// Gives a bit to each fact that a test needs. Members get theirs in the order returned. Once the
    /// bits run out, members are taken to be absent and children to pass, and are unsure if not.
    fn assign_bits(
        &mut self,
        requirements: &mut [Requirement],
    ) -> Option<(HashMap<Fact<'a>, Bit>, Vec<&'a str>)> {
        let (mut bits, mut members, mut given) = (HashMap::default(), Vec::new(), Given::default());
        let facts = self.reading.formulas.facts_in(requirements.iter().map(|it| it.holds));
        let counted = self.assign_counters(&facts)?;
        let taken = if counted.is_empty() { STOP } else { STOP | counter::BOTH };
        let mut spare = (0..64).map(|bit| 1 << bit).filter(|bit| bit & taken == 0);
        for (fact, formula) in facts {
            match fact {
                Fact::Contains(schema) | Fact::Counted(schema, _)
                    if let Some(&(_, unit)) = counted.iter().find(|(it, _)| *it == schema) =>
                {
                    let least = if let Fact::Counted(_, least) = fact { least } else { 1 };
                    bits.insert(fact, Bit::Counter { unit, least });
                }
                Fact::Has(name) if members.len() < 64 => {
                    bits.insert(fact, Bit::Member(1 << members.len()));
                    members.push(name);
                }
                Fact::Has(name) => {
                    self.unwanted.push((name, UNSURE));
                    given.add(!formula);
                }
                Fact::Children(_) | Fact::Keys(_) | Fact::Uncovered(..) => {
                    let bit = spare.next();
                    self.asked.push((fact, bit.unwrap_or(UNSURE)));
                    match bit {
                        Some(bit) => _ = bits.insert(fact, Bit::Fault(bit)),
                        None => given.add(formula),
                    }
                }
                Fact::Settled(_) | Fact::Contains(_) => {
                    let (bit, is_finding) = (spare.next()?, matches!(fact, Fact::Contains(_)));
                    self.asked.push((fact, bit));
                    bits.insert(fact, if is_finding { Bit::Finding(bit) } else { Bit::Fault(bit) });
                }
                Fact::HashesDiffer => {
                    let bit = spare.next()?;
                    (self.plan.is_distinct, self.plan.repeat_bit) = (1, bit.ilog2() as u8);
                    bits.insert(fact, Bit::Fault(bit));
                }
                Fact::AtLeast(_) => self.plan.tests_size = 1,
                Fact::Keyword(..)
                | Fact::Whole
                | Fact::Plain
                | Fact::ItemsDiffer
                | Fact::Counted(..)
                | Fact::Unknown(_) => {}
            }
        }
        self.reading.formulas.simplify(&given, requirements.iter_mut().map(|it| &mut it.holds));
        Some((bits, members))
    }

    /// The nodes whose children are asked about.
    fn asked_nodes(&self) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for &(fact, _) in &self.asked {
            match fact {
                Fact::Children(id) | Fact::Settled(id) => nodes.push(id),
                Fact::Uncovered(coverage, _) => {
                    if let ChildCoverage::Evaluated { visits, .. } =
                        &self.reading.coverages[coverage]
                    {
                        nodes.extend(visits.iter().map(|&(id, _)| id));
                    }
                }
                _ => {}
            }
        }
        let mut seen = HashSet::default();
        nodes.retain(|&id| seen.insert(id));
        nodes
    }

    /// What is asked of `child`, its key aside.
    fn place_of(&mut self, child: &Child<'a>) -> Option<Place> {
        let (schemas, mut place) = (self.reading.schemas, Place::default());
        let added = self
            .added
            .iter()
            .find(|(added, ..)| matches!(child, Child::Named(name) if name == added));
        if let Some(&(_, schema, is_declared)) = added {
            place.ask(schema, self.plan.count_faults.into(), UNSURE);
            if !is_declared {
                return Some(place);
            }
        }
        self.reading
            .spend(self.asked.len() + self.applied.always.len() + self.applied.sometimes.len())?;
        let mut covered = HashMap::default();
        for &(fact, faults) in &self.asked {
            match fact {
                Fact::Children(id) => schemas
                    .applied_to(id, child)?
                    .into_iter()
                    .for_each(|it| place.ask(it, faults, 0)),
                Fact::Settled(id) => schemas
                    .applied_to(id, child)?
                    .into_iter()
                    .for_each(|it| place.ask(it, 0, faults)),
                Fact::Contains(node) => {
                    place.demands.push(Demand { node, is_negated: true, faults, doubts: 0 })
                }
                Fact::Uncovered(coverage, when) => {
                    let own = *covered
                        .entry(coverage)
                        .or_insert_with(|| self.reading.covered(coverage, child));
                    let own = own.filter(|&own| {
                        own == Formula::TRUE
                            || self.reading.formulas.knows(Fact::Uncovered(coverage, own))
                    })?;
                    match self.reading.coverages[coverage] {
                        _ if own != when => {}
                        ChildCoverage::Evaluated { schema, .. } => place.ask(schema, faults, 0),
                        ChildCoverage::Declared(_) if added.is_some() => {}
                        ChildCoverage::Declared(_) => place.faults |= faults,
                    }
                }
                _ => {}
            }
        }
        self.compare_with_evaluator(child, &mut place)?;
        Some(place)
    }

    /// Says of `place` how its demands differ from what the evaluator applies to `child`.
    fn compare_with_evaluator(&self, child: &Child<'a>, place: &mut Place) -> Option<()> {
        let schemas = self.reading.schemas;
        place.vouches = self.place.vouches && !self.reading.is_cut_short;
        place.has_hidden_schemas = self.place.has_hidden_schemas || self.reading.is_cut_short;
        let always = self.applied.always.iter().map(|&id| (id, true));
        for (id, is_always) in always.chain(self.applied.sometimes.iter().map(|&id| (id, false))) {
            let node = schemas.node(id);
            let mut applied = schemas.applied_to(id, child)?;
            let is_asked = self.asked.iter().any(|&(fact, _)| fact == Fact::Children(id));
            if !is_asked && matches!(child, Child::Unnamed(_)) {
                applied.extend(
                    schemas
                        .key_patterns(id)
                        .map(|(_, schema)| schema)
                        .chain(node.additional_properties),
                );
            }
            let rest = self.reading.unevaluated(id).filter(|&rest| !schemas.node(rest).is_false());
            let asks = |schema: &NodeId| !schemas.is_trivial(*schema);
            let (is_direct, has_rest) = (applied.iter().any(asks), rest.iter().any(asks));
            place.vouches &=
                (!is_direct || is_always && is_asked) && !has_rest && node.contains.is_none();
            place.has_hidden_schemas |= is_direct && !is_asked || has_rest;
        }
        let declares = |&id: &NodeId| {
            schemas.prepared.origins[id.0] != NodeOrigin::Policy
                && matches!(child, Child::Named(name) if schemas.property(id, name).is_some())
        };
        place.is_declared = place.vouches && self.applied.always.iter().any(declares);
        place.has_hidden_schemas &= schemas.treatment.respells_integers;
        Some(())
    }
}

impl<'s, 'a> Plans<'s, 'a> {
    /// The plan of a container whose faults are the same whatever it holds.
    pub(super) fn constant_container(&mut self, faults: u64, place: &Place) -> Container {
        let inside = Place {
            vouches: place.vouches && place.demands.is_empty(),
            has_hidden_schemas: place.has_hidden_schemas,
            ..Place::default()
        };
        Container {
            keys: keys::table(self.writer, &[]).unwrap_or_default(),
            others: self.plan(inside),
            max_count: U32::new(u32::MAX),
            faults: (faults & STOP) as u8,
            vouches: place.vouch_bits(),
            tests: fail(self.writer, ValueKind::Array, faults & !STOP, Ref::NONE),
            ..Container::default()
        }
    }

    /// The plan that follows every schema of `place` at once.
    pub(super) fn container(
        &mut self,
        reading: &mut KindAnalysis<'_, 'a>,
        (place, applied): (&Place, &AppliedNodes),
        added: RequiredByPolicy<'a>,
    ) -> Option<Container> {
        let plan = Container {
            max_count: U32::new(u32::MAX),
            vouches: place.vouch_bits(),
            ..Container::default()
        };
        let mut draft = UnfinishedPlan {
            reading,
            place,
            applied,
            added,
            asked: Vec::new(),
            required: Vec::new(),
            unwanted: Vec::new(),
            plan,
        };
        let mut requirements = draft.requirements()?;
        if draft.plan.faults != 0 {
            return Some(self.constant_container(draft.plan.faults.into(), &Place::default()));
        }
        let (bits, tested) = draft.assign_bits(&mut requirements)?;
        // The tool's schema does not see a member that only the policy declares.
        for (name, ..) in added.iter().filter(|(.., is_declared)| !is_declared) {
            let counts = |&id: &NodeId| {
                let node = self.schemas.node(id);
                node.min_properties > 0 || node.max_properties.is_some()
            };
            let mut nodes = applied.always.iter().chain(&applied.sometimes);
            (!draft.reading.formulas.knows(Fact::Has(name)) && !nodes.any(counts)).then_some(())?;
        }
        draft.plan.tests = decisions::write(draft.reading, self.writer, &bits, &requirements)?;
        if self.add_outcomes(&mut draft.plan).is_none() {
            let tests = (draft.plan.tests, &bits, &requirements[..]);
            draft.plan.tests =
                self.with_shortcuts(draft.reading, applied, tests).unwrap_or(tests.0);
        }
        if draft.reading.kind == ValueKind::Array {
            self.items(&mut draft)?;
        } else {
            self.named_members(&mut draft, tested)?;
            self.other_members(&mut draft)?;
            if place.vouches && applied.sometimes.is_empty() && !draft.reading.is_cut_short {
                draft.plan.vouches |= vouch::COMPLETE;
            }
        }
        let plan = draft.plan;
        let is_irregular = plan.is_distinct | plan.is_counted != 0
            || [plan.prefix, plan.patterns, plan.names] != [Ref::NONE; 3];
        let is_simple = [plan.tests, plan.patterns, plan.names] == [Ref::NONE; 3]
            && added.is_empty()
            && (draft.reading.kind == ValueKind::Array || plan.min_count.get() == 0);
        let sole = is_simple.then(|| draft.reading.sole_node(place, applied)).flatten();
        let sole_node = sole.map_or(Ref::NONE, |id| self.schemas.written[id.0]);
        Some(Container { is_irregular: is_irregular.into(), sole_node, ..plan })
    }

    fn items(&mut self, draft: &mut UnfinishedPlan<'_, '_, 'a>) -> Option<()> {
        let nodes = draft.applied.always.iter().chain(&draft.applied.sometimes);
        let length = nodes.map(|&id| self.schemas.node(id).prefix_items.len()).max().unwrap_or(0);
        let mut plan = |index| Some(self.plan(draft.place_of(&Child::Item(index))?));
        let (prefix, others) =
            ((0..length).map(&mut plan).collect::<Option<Vec<_>>>()?, plan(usize::MAX)?);
        (draft.plan.prefix, draft.plan.others) = (self.writer.list(&prefix), others);
        Some(())
    }

    fn named_members(
        &mut self,
        draft: &mut UnfinishedPlan<'_, '_, 'a>,
        mut names: Vec<&'a str>,
    ) -> Option<()> {
        let schemas = self.schemas;
        draft.required.extend(draft.added.iter().map(|(name, ..)| name.as_str()));
        names.extend(&draft.required);
        let first_declared = names.len();
        for &id in draft.applied.always.iter().chain(&draft.applied.sometimes) {
            let node = schemas.node(id);
            let named = node.properties.iter().chain(&node.dependent_schemas).map(|(name, _)| name);
            names.extend(named.chain(&node.required).map(String::as_str));
        }
        let (mut seen, required) = (HashSet::default(), HashSet::from_iter(draft.required.clone()));
        let unwanted: HashMap<&str, u64> = draft.unwanted.iter().copied().collect();
        names.extend(draft.unwanted.iter().map(|(name, _)| name));
        draft.reading.spend(names.len())?;
        let declared = names.iter().enumerate().skip(first_declared).rev();
        let order: HashMap<&str, usize> = declared.map(|(order, &name)| (name, order)).collect();
        names.retain(|name| seen.insert(*name));
        let (mut keys, mut required_bits, mut tally) = (Vec::new(), 0, 0);
        for (position, name) in names.into_iter().enumerate() {
            let mut place = draft.place_of(&Child::Named(name))?;
            place.faults |= unwanted.get(name).unwrap_or(&0);
            for &(fact, faults) in &draft.asked {
                let Fact::Keys(schema) = fact else { continue };
                place.faults |= self
                    .texts
                    .text_passes(schema, name)
                    .map_or(UNSURE, |passes| if passes { 0 } else { uncertain(faults) });
            }
            let (bit, is_required) =
                (1_u64.unbounded_shl(position as u32), required.contains(name));
            let is_tallied = is_required && bit == 0;
            (required_bits, tally) =
                (required_bits | if is_required { bit } else { 0 }, tally + u32::from(is_tallied));
            let faults = place.take_constant_faults(schemas);
            keys.push(PlannedKey { name, bit, faults, operand: self.plan(place), is_tallied });
        }
        self.spend(4 * keys.len());
        sort::by_key(&mut keys, |key| order.get(key.name).copied().unwrap_or(usize::MAX));
        (draft.plan.keys, draft.plan.first) = keys::member_table(self.writer, &keys)?;
        (draft.plan.required, draft.plan.min_count) = (U64::new(required_bits), U32::new(tally));
        Some(())
    }

    fn other_members(&mut self, draft: &mut UnfinishedPlan<'_, '_, 'a>) -> Option<()> {
        let patterns = self.schemas.patterns_of(draft.asked_nodes().into_iter());
        let mut matches = Vec::new();
        for (programs, child) in unnamed(Some(&patterns).filter(|all| all.len() <= 64)?) {
            let place = draft.place_of(&child).unwrap_or_else(Place::unsure);
            matches.push(KeyMatch { programs: U64::new(programs), plan: self.plan(place) });
        }
        draft.plan.others = matches[0].plan;
        if matches.iter().any(|it| it.plan != draft.plan.others) || patterns.len() > FEW_PATTERNS {
            let programs: Vec<_> =
                patterns.iter().map(|it| decisions::matcher(self.writer, it)).collect();
            let patterns = KeyPatterns {
                programs: self.writer.list(&programs),
                matches: self.writer.list(&matches),
            };
            draft.plan.patterns = self.writer.record(patterns);
        }
        let mut keys = Place::default();
        for &(fact, faults) in &draft.asked {
            if let Fact::Keys(schema) = fact
                && self.texts.passes(schema) != Formula::TRUE
            {
                keys.ask(schema, uncertain(faults), 0);
            }
        }
        if !keys.demands.is_empty() {
            draft.plan.names = self.plan(keys);
        }
        Some(())
    }

    /// Whether `place` can be planned for `kind` with no reading, and if so its faults.
    pub(super) fn container_faults(&self, place: &Place, kind: ValueKind) -> Option<u64> {
        let faults = place.constant_faults(self.schemas, kind)?;
        let refuses_members =
            kind == ValueKind::Object && self.schemas.treatment.undeclared == Undeclared::All;
        (faults & STOP != 0 || !refuses_members).then_some(faults)
    }
}
