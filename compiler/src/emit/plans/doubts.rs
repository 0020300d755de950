//! When a container that passes its schemas still gives the evaluator something to do: a default to
//! offer, or an unknown field to refuse.
//!
//! Both depend on which branches match. More matching schemas can only declare more names, so a
//! member that is unknown under them all is unknown under some one of them, with those that are sure
//! to match. Asking each in turn therefore misses nothing.

use foldhash::HashMap;

use super::Undeclared;
use super::formula::Formula;
use super::reading::{ChildCoverage, Fact, KindAnalysis, ValueKind};
use crate::emit::prepare::NodeOrigin;
use crate::emit::tags;
use crate::schema::NodeId;

impl<'a> KindAnalysis<'_, 'a> {
    /// When nothing is in doubt under `visits`. With `is_sure`, those are of the schemas that are
    /// sure to match, and of no others.
    pub(super) fn is_settled(
        &mut self,
        visits: &[(NodeId, Formula)],
        is_sure: bool,
    ) -> Option<Formula> {
        let (schemas, mut parts) = (self.schemas, Vec::new());
        for &(id, when) in visits {
            let mut needs = Vec::new();
            if schemas.node(id).inside().any(|inner| schemas.may_doubt(inner)) {
                needs.push(self.formulas.fact(Fact::Settled(id)));
                needs.extend(
                    self.unevaluated(id).map(|rest| Formula::constant(!schemas.may_doubt(rest))),
                );
            }
            let defaults =
                schemas.prepared.defaults.get(&id).filter(|_| self.kind == ValueKind::Object);
            needs.extend(defaults.into_iter().flatten().map(|(name, _)| self.has(name)));
            let needs = self.formulas.all(needs);
            parts.push(self.formulas.implies(when, needs));
        }
        let mut when_any = |wanted: fn((bool, bool)) -> bool| {
            let found =
                visits.iter().filter(|(id, _)| wanted(schemas.prepared.closes_and_opens(*id)));
            self.formulas.any(found.map(|&(_, when)| when))
        };
        let is_closed = match schemas.treatment.undeclared {
            _ if self.kind != ValueKind::Object => Formula::FALSE,
            Undeclared::None => Formula::FALSE,
            Undeclared::All => Formula::constant(is_sure),
            Undeclared::Closed => {
                let (closes, opens) = (when_any(|it| it.0), when_any(|it| it.1));
                self.formulas.all([closes, !opens])
            }
        };
        if is_closed != Formula::FALSE {
            let all_declared = self.all_declared(visits)?;
            parts.push(self.formulas.implies(is_closed, all_declared));
        }
        Some(self.formulas.all(parts))
    }

    /// When every member is declared by one of `visits` that matches.
    fn all_declared(&mut self, visits: &[(NodeId, Formula)]) -> Option<Formula> {
        let prepared = self.schemas.prepared;
        let (mut names, mut conditions) = (Vec::new(), HashMap::<&str, Vec<Formula>>::default());
        for &(id, when) in visits {
            let node = &prepared.graph[id];
            // The names of a condition are known to the schema whichever way it goes.
            let condition = node.conditional.map(|it| tags::parts(&prepared.graph, it.condition));
            for part in [id].into_iter().chain(condition.into_iter().flatten()) {
                let (node, declares) =
                    (&prepared.graph[part], prepared.origins[part.0] != NodeOrigin::Policy);
                self.spend(
                    node.properties.len() + node.required.len() + node.dependent_schemas.len(),
                )?;
                let named =
                    node.properties.iter().filter(|_| declares).chain(&node.dependent_schemas);
                for name in named.map(|(name, _)| name).chain(&node.required) {
                    let all = conditions.entry(name).or_default();
                    names.extend(all.is_empty().then_some(name.as_str()));
                    all.push(when);
                }
            }
        }
        let declared: Vec<(&'a str, Formula)> = names
            .into_iter()
            .map(|name| (name, self.formulas.any(conditions[name].iter().copied())))
            .collect();
        self.coverages.push(ChildCoverage::Declared(declared.iter().copied().collect()));
        let (coverage, classes) =
            (self.coverages.len() - 1, declared.iter().map(|&(_, when)| when));
        let classes = classes.filter(|&when| when != Formula::TRUE).chain([Formula::FALSE]);
        let parts: Vec<_> = classes.map(|when| self.unless_covered(coverage, when)).collect();
        Some(self.formulas.all(parts))
    }
}
