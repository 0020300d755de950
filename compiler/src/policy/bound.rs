//! A tool's policy once it has been checked against the tool's schema: plain data to compile.

pub use argwall_core::image::layout::MOST_LOOKUPS;

use std::time::Duration;

use argwall_core::message::has_secret_name;
use argwall_core::tool_policy::RecordUse;

use super::{Repairs, RuleMode, Segment, UnknownFields};
use crate::guard::FieldGuard;
use crate::rule::Rule;
use crate::schema::{Graph, Types};

/// The field that `confirm = true` asks for.
pub const CONFIRM: &str = "confirm";

/// The parts of a tool's policy that depend on its schema.
#[derive(Clone, Debug, Default)]
pub struct BoundPolicy {
    /// One for each path, in the order of the file. Paths may overlap, as `a/*` and `a/0` do.
    pub fields: Vec<FieldPolicy>,
    /// The rules of all matching tables in the order of the file, then those of `spends` and
    /// `approval`.
    pub rules: Vec<BoundRule>,
    /// In the order of the file, which is also how rules number them.
    pub lookups: Vec<Lookup>,
    /// The field that must be `true`.
    pub confirm: Option<AddedField>,
    /// The field that holds the idempotency key. A derived key has none.
    pub idempotency_key: Option<AddedField>,
    /// The names in `ignore_fields` that the schema does not declare, and so are dropped.
    pub ignored: Vec<String>,
    /// The names that the policy, or the schema of the member itself, makes secret.
    pub secret_names: Vec<String>,
    /// The marks that a call puts on its caller, and for how long.
    pub marks: Vec<(String, Duration)>,
    /// The marks that its rules can see: all of the policy's, or none if no rule reads them.
    pub marks_read: Vec<String>,
    /// Whether it is checked again, on the values that the tool's model makes of a call.
    pub is_checked_again: bool,
}

impl BoundPolicy {
    /// Every compiled expression of the tool.
    pub fn programs(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().flat_map(BoundRule::programs).chain(self.lookup_programs())
    }

    fn lookup_programs(&self) -> impl Iterator<Item = &Rule> {
        self.lookups.iter().flat_map(Lookup::programs)
    }

    fn enforced_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_observed()).map(|rule| &rule.rule)
    }

    /// How the record of the lookup at `index` is read by its `visible`, by later lookups, and by the
    /// rules that are not only observed.
    pub fn record_use(&self, index: usize) -> RecordUse {
        let is_in_any = |mask: fn(&Rule) -> u32| {
            let later = self.lookups[index + 1..].iter().flat_map(Lookup::programs);
            (self.lookups[index].visible.iter().chain(later).chain(self.enforced_rules()))
                .any(|rule| mask(rule) >> index & 1 != 0)
        };
        if !is_in_any(|rule| rule.lookups) {
            RecordUse::Existence
        } else if !is_in_any(|rule| rule.lookups_as_text) {
            RecordUse::Data
        } else if is_in_any(|rule| rule.lookups_as_data) {
            RecordUse::DataOrText
        } else {
            RecordUse::Text
        }
    }

    /// Every path into the arguments that a guard, a lookup or a rule that is not only observed
    /// reads.
    pub fn read_paths(&self) -> impl Iterator<Item = &[Segment]> {
        let guarded = self.fields.iter().filter(|field| !field.guards.is_empty());
        (guarded.map(|field| &field.path))
            .chain(self.enforced_rules().chain(self.lookup_programs()).flat_map(|rule| &rule.reads))
            .chain(self.lookups.iter().map(|lookup| &lookup.by))
            .map(Vec::as_slice)
    }

    /// The paths that authorization rests on: those of `deny` rules and lookups.
    pub fn authorizing_paths(&self) -> impl Iterator<Item = &[Segment]> {
        let denying = self.rules.iter().filter(|rule| rule.deny && !rule.is_observed());
        (denying.map(|rule| &rule.rule).chain(self.lookup_programs()).flat_map(|rule| &rule.reads))
            .chain(self.lookups.iter().map(|lookup| &lookup.by))
            .map(Vec::as_slice)
    }

    /// Whether what the policy asks of a member with this name must not be told.
    pub fn is_secret_name(&self, name: &str) -> bool {
        has_secret_name(name.as_bytes()) || self.secret_names.iter().any(|secret| secret == name)
    }

    /// The same for a field, or for what lies inside one.
    pub fn is_secret(&self, path: &[Segment]) -> bool {
        path.iter().any(|step| matches!(step, Segment::Name(name) if self.is_secret_name(name)))
    }

    pub(super) fn find_secret_names(&mut self, graph: &Graph) {
        let last_name = |field: &FieldPolicy| {
            field.path.iter().rfind(|step| matches!(step, Segment::Name(_))).map(Segment::text)
        };
        let members = graph.nodes.iter().flat_map(|node| &node.properties);
        let by_schema =
            members.filter(|(_, schema)| graph[*schema].secret).map(|(name, _)| name.clone());
        self.secret_names = self
            .fields
            .iter()
            .filter(|field| field.secret)
            .filter_map(last_name)
            .chain(by_schema)
            .collect();
    }

    /// Takes out the default messages that would quote a rule on a secret.
    pub(super) fn unquote_secrets(&mut self) {
        for at in 0..self.rules.len() {
            let rule = &self.rules[at];
            if !rule.message_is_explicit
                && !rule.deny
                && rule.rule.reads.iter().any(|path| self.is_secret(path))
            {
                self.rules[at].message = "must keep a rule of the server's".into();
            }
        }
    }
}

/// What the policy says of one field.
#[derive(Clone, Debug)]
pub struct FieldPolicy {
    /// Where it is; never empty.
    pub path: Vec<Segment>,
    /// Whether the schema names it. If not, it is a member of a map or of a free-form object.
    pub declared: bool,
    /// The types that the tool's schema may admit there.
    pub types: Types,
    /// The same for the value that holds each segment, so the first is that of the arguments.
    pub ancestors: Vec<Types>,
    /// Schemas that the value must also match.
    pub schema: Vec<Graph>,
    /// What each of them asks, in words.
    pub schema_summaries: Vec<String>,
    /// Added to any problem with it.
    pub hint: Option<String>,
    /// Whether the policy makes it a secret.
    pub secret: bool,
    /// The repairs for it and for what it holds, in place of the tool's.
    pub repair: Option<Repairs>,
    /// The same for unknown fields.
    pub unknown_fields: Option<UnknownFields>,
    /// The same for whether formats are asserted.
    pub formats: Option<bool>,
    /// All must pass. Those of the tool's own table come first.
    pub guards: Vec<FieldGuard>,
}

/// A rule, and what is said when it fails.
#[derive(Clone, Debug)]
pub struct BoundRule {
    /// Its `name`, if it has one.
    pub name: Option<String>,
    /// Where the policy has it, as in `tools.refund.rules[0]`.
    pub place: String,
    /// Its own mode; with none, the tool's applies.
    pub mode: Option<RuleMode>,
    /// What it is for.
    pub role: RuleRole,
    /// The compiled `check`, amount or `when`.
    pub rule: Rule,
    /// The field to blame. It has no [`Segment::Any`].
    pub field: Option<Vec<Segment>>,
    /// The policy's message, or a default.
    pub message: String,
    /// What gives the message in its place, if it can.
    pub message_expression: Option<Rule>,
    /// Whether the policy gave the message.
    pub message_is_explicit: bool,
    /// Whether a failure is `denied` rather than `invalid`.
    pub deny: bool,
}

/// What a rule's value decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleRole {
    /// Whether the call is refused.
    Check,
    /// How much the call spends from this budget.
    Spend(SpendingBudget),
    /// Whether a person must approve the call.
    Approval,
}

/// A sliding total that tools spend from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpendingBudget {
    /// Its name.
    pub name: String,
    /// The most that may be spent in one period.
    pub limit: u64,
    /// That period.
    pub period: Duration,
    /// Whether the callers of a tenant share it.
    pub by_tenant: bool,
}

impl BoundRule {
    /// Its compiled expressions.
    pub fn programs(&self) -> impl Iterator<Item = &Rule> {
        [&self.rule].into_iter().chain(&self.message_expression)
    }

    /// Whether it must change nothing that the client or the handler sees.
    pub fn is_observed(&self) -> bool {
        self.mode == Some(RuleMode::Observe)
    }
}

/// A record that the host fetches for the rules.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The host's function, and the variable that rules read.
    pub name: String,
    /// The field that a missing record is reported on, and with no `key`, whose value is looked up.
    pub by: Vec<Segment>,
    /// What gives the value to look up.
    pub key: Option<Rule>,
    /// The tool that answers it, and what gives that tool's arguments.
    pub tool: Option<(String, Rule)>,
    /// What must hold for the record to count as found.
    pub visible: Option<Rule>,
}

impl Lookup {
    /// Its compiled expressions.
    pub fn programs(&self) -> impl Iterator<Item = &Rule> {
        self.key.iter().chain(self.tool.iter().map(|(_, rule)| rule)).chain(&self.visible)
    }

    /// Whether its key takes more than reading one field.
    pub fn is_staged(&self) -> bool {
        self.key.is_some() || self.tool.is_some() || self.by.contains(&Segment::Any)
    }
}

/// A top-level field that the policy requires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddedField {
    /// Its name.
    pub name: String,
    /// Whether the tool declares it. If not, it is taken out before the call is forwarded.
    pub declared: bool,
}
