//! The Cargo features that an image for a device needs, each with the first reason for it.

use argwall_core::format::Format;
use argwall_core::image::layout::{Assertion, feature};
use argwall_core::linked::FEATURES;
use argwall_core::rule::uses::{Held, Uses};

use crate::guard::FieldGuard;
use crate::policy::{BoundPolicy, ToolPolicy};
use crate::structs::{Storage, StructMember};

/// A feature of the core, and what uses it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// Its name in Cargo.
    pub feature: &'static str,
    /// The tool that needs it; empty for the whole image.
    pub tool: String,
    /// The keyword or setting, in words.
    pub reason: String,
}

#[derive(Default)]
pub(crate) struct Needs {
    /// The tool that is being written.
    pub(super) tool: String,
    pub(crate) all: Vec<Need>,
}

impl Needs {
    /// Only the evaluator, which costs the most, is noted for every tool.
    pub(super) fn add(&mut self, feature: &'static str, reason: &str) {
        let is_known = |need: &Need| {
            need.feature == feature && (feature != "evaluator" || need.tool == self.tool)
        };
        if !self.all.iter().any(is_known) {
            self.all.push(Need { feature, tool: self.tool.clone(), reason: reason.into() });
        }
    }

    pub(super) fn add_for(&mut self, assertion: Assertion, program: &[u8]) {
        let format = program.first().copied().and_then(Format::from_code);
        let (feature, reason) = match format.filter(|_| assertion == Assertion::Format) {
            None => ("patterns", "`pattern`"),
            Some(Format::Date | Format::Time | Format::DateTime) => {
                ("format-time", "a `format` of date or time")
            }
            Some(Format::Email) => ("format-email", "`format: email`"),
            Some(Format::Ipv4) => ("format-ipv4", "`format: ipv4`"),
            Some(Format::Ipv6) => ("format-ipv6", "`format: ipv6`"),
            Some(Format::Uri | Format::UriReference) => ("format-uri", "`format: uri`"),
            Some(Format::Uuid) => ("format-uuid", "`format: uuid`"),
            Some(_) => ("formats", "a rare `format`"),
        };
        self.add(feature, reason);
    }

    pub(super) fn add_policy(
        &mut self,
        policy: &ToolPolicy,
        bound: &BoundPolicy,
        arguments: &Storage,
    ) {
        let (mut members, mut uses) = (Vec::new(), Uses::default());
        gather(arguments, &mut members);
        let held = |name: &[u8]| {
            let named = members.iter().filter(|member| member.name.as_bytes() == name);
            named
                .map(|member| held_by(&member.storage))
                .max_by_key(|held| *held as u8)
                .unwrap_or(Held::Any)
        };
        bound.programs().for_each(|rule| uses.add(&rule.program, &held));
        // A container that is compared or indexed may give up any value inside it.
        let has_fractions = members.iter().any(|member| member.storage == Storage::Double);
        uses.numbers |= uses.collections && has_fractions;
        let guards = || bound.fields.iter().flat_map(|field| &field.guards);
        let needs = [
            (!policy.scopes.is_empty(), "scopes", "`scopes`"),
            (bound.fields.iter().any(|field| field.hint.is_some()), "hints", "a field's `hint`"),
            (policy.is_rated(), "rates", "`rate`"),
            (guards().next().is_some(), "guards", "a guard"),
            (
                guards().any(|guard| matches!(guard, FieldGuard::Url { .. })),
                "guard-url",
                "a `url` guard",
            ),
            (
                guards().any(|guard| matches!(guard, FieldGuard::Email { .. })),
                "guard-email",
                "an `email` guard",
            ),
            (
                guards().any(|guard| matches!(guard, FieldGuard::SafeAs { .. })),
                "guard-safe-as",
                "`safe_as`",
            ),
            (!bound.rules.is_empty(), "rules", "a rule"),
            (
                uses.numbers,
                "rule-numbers",
                "a rule with a `number` field, a fraction, division or the caller's claims",
            ),
            (uses.times, "rule-times", "a rule with times"),
            (
                uses.collections,
                "rule-collections",
                "a rule that searches, joins or compares strings or lists",
            ),
        ];
        needs
            .into_iter()
            .filter(|(holds, ..)| *holds)
            .for_each(|(_, name, reason)| self.add(name, reason));
    }

    /// Adds what the header's `features` name, if nothing has yet.
    pub(super) fn add_header(&mut self, features: u8) {
        let needs = [
            (feature::MATCHER, "matcher", "a pattern that is no table"),
            (feature::GUARDS, "guards", "a field that a rule or a guard reads"),
            (feature::FORMATS, "formats", "a rare `format`"),
            (feature::URL_REPAIR, "url-repair", "the repair `urls`"),
            (feature::RECURSIVE_GUARDS, "recursive-guards", "a guard on a recursive field"),
            (feature::EXTENDED_RULES, "extended-rules", "an extended function or key of a rule"),
        ];
        for (_, name, reason) in needs.into_iter().filter(|(bit, ..)| features & bit != 0) {
            self.add(name, reason);
        }
    }

    pub(super) fn bits(&self) -> u32 {
        let is_needed = |name: &str| self.all.iter().any(|need| need.feature == name);
        FEATURES.iter().rev().fold(0, |bits, (name, _)| bits << 1 | u32::from(is_needed(name)))
    }
}

/// Adds every member and item inside `storage`.
fn gather<'a>(storage: &'a Storage, all: &mut Vec<&'a StructMember>) {
    let inside = match storage {
        Storage::Array(_, item) => std::slice::from_ref(&**item),
        Storage::Object(members) => members,
        _ => &[],
    };
    all.extend(inside);
    inside.iter().for_each(|member| gather(&member.storage, all));
}

fn held_by(storage: &Storage) -> Held {
    match storage {
        Storage::Integer { bytes: 8, is_signed: false } | Storage::Double => Held::Any,
        Storage::Integer { .. } => Held::Integer,
        Storage::Array(_, item) if held_by(&item.storage) == Held::Any => Held::Any,
        Storage::Array(..) | Storage::Object(_) => Held::Container,
        _ => Held::Scalar,
    }
}
