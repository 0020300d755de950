//! What a report groups refusals by, and the line of policy that would allow each group.

use argwall::Kind;
use argwall_compiler::document::quote;
use argwall_core::admit::Decision::{self, Refused};

use super::events::LoggedEvent;

/// Those that say that a call or its result was refused or changed.
const REPORTED: [Decision; 11] = [
    Refused(Kind::UnknownTool),
    Refused(Kind::Denied),
    Refused(Kind::Malformed),
    Refused(Kind::Limit),
    Refused(Kind::Invalid),
    Refused(Kind::NotFound),
    Refused(Kind::Conflict),
    Refused(Kind::RateLimited),
    Refused(Kind::Unavailable),
    Decision::BadOutput,
    Decision::Rewritten,
];

fn reported(kind: &str) -> Option<Decision> {
    REPORTED.into_iter().find(|decision| decision.name() == kind)
}

/// One reason for which calls to one tool were refused.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RefusalCause {
    pub tool: String,
    pub kind: String,
    /// A problem's code, or the event's reason.
    pub code: String,
    /// The rule, the budget or the missing scopes.
    pub name: String,
    /// As a policy spells it, with `*` for each index.
    pub field: String,
}

/// A line of policy, and where it goes.
pub struct AllowingLine {
    pub place: String,
    pub line: String,
    /// When it helps, if the log cannot tell.
    pub condition: Option<&'static str>,
}

/// A key of a TOML table.
fn key(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if !name.is_empty() && name.bytes().all(is_plain) { name.into() } else { quote(name) }
}

impl RefusalCause {
    /// Each cause of an event, once.
    pub fn of(event: &LoggedEvent) -> Vec<Self> {
        if reported(&event.kind).is_none() {
            return Vec::new();
        }
        let call = Self { tool: event.tool.clone(), kind: event.kind.clone(), ..Self::default() };
        if event.problems.is_empty() {
            let name = event.budget.clone() + &event.missing_scopes.join(" ");
            return vec![Self { code: event.reason.clone(), name, ..call }];
        }
        let problems = event.problems.iter().map(|problem| {
            let is_index =
                |step: &str| !step.is_empty() && step.bytes().all(|byte| byte.is_ascii_digit());
            let steps = problem.path.split('/').skip(1);
            let steps: Vec<_> = steps.map(|step| if is_index(step) { "*" } else { step }).collect();
            let (code, name) = (problem.code.clone(), problem.rule.clone());
            Self { code, name, field: steps.join("/"), ..call.clone() }
        });
        let mut causes: Vec<_> = problems.collect();
        causes.sort();
        causes.dedup();
        causes
    }

    /// `None` where no line of policy would allow the calls.
    pub fn allowance(&self) -> Option<AllowingLine> {
        let table = format!("[tools.{}]", key(&self.tool));
        let on_tool =
            |line: &str| AllowingLine { place: table.clone(), line: line.into(), condition: None };
        let on_field = |field: &str, line: &str| match field {
            "" => on_tool(line),
            field => on_tool(&format!("fields.{}.{line}", key(field))),
        };
        let when = |condition, allowance| AllowingLine { condition: Some(condition), ..allowance };
        const OR_HIGHER: &str = "or a higher rate";
        Some(match (reported(&self.kind)?, self.code.as_str()) {
            (Refused(Kind::Invalid | Kind::Denied), "rule" | "ruleError")
                if !self.name.is_empty() =>
            {
                AllowingLine {
                    place: format!("the rule {}", self.name),
                    ..on_tool(r#"mode = "observe""#)
                }
            }
            (Refused(Kind::Invalid), "unknownField") => {
                let (holder, _) = self.field.rsplit_once('/').unwrap_or_default();
                on_field(holder, r#"unknown_fields = "allow""#)
            }
            (Refused(Kind::Invalid), "type") => {
                let line = r#"repair = ["containers", "numbers", "booleans", "nulls", "urls"]"#;
                when("if the values were quoted, or null", on_field(&self.field, line))
            }
            (Refused(Kind::Invalid), guard @ ("path" | "url" | "email" | "safeAs")) => {
                let setting = match guard {
                    "path" => "path.roots",
                    "url" => "url.hosts",
                    "email" => "email.domains",
                    _ => "safe_as",
                };
                // The log holds no values, so it cannot say what to add.
                let field = key(self.field.strip_suffix("/*").unwrap_or(&self.field));
                on_tool(&format!("# widen fields.{field}.{setting}"))
            }
            (Refused(Kind::Invalid), "format") => on_field(&self.field, "formats = false"),
            (Refused(Kind::Invalid), "required") if self.field == "confirm" => {
                when("if the policy asks for it", on_tool("confirm = false"))
            }
            (Refused(Kind::Invalid) | Decision::BadOutput, _) => when(
                "which lets every invalid call and result through",
                on_tool(r#"mode = "audit""#),
            ),
            (Refused(Kind::Denied), "approval" | "no_approver") => on_tool("approval = false"),
            (Refused(Kind::Denied), "missing_scope") => on_tool("scopes = []"),
            (Refused(Kind::Denied), "not_allowed") => on_tool("allow = true"),
            (Refused(Kind::RateLimited), "overall_rate") => when(
                OR_HIGHER,
                AllowingLine { place: "the top level".into(), ..on_tool(r#"rate = "off""#) },
            ),
            (Refused(Kind::RateLimited), "tool_rate") => {
                when(OR_HIGHER, on_tool(r#"rate = "off""#))
            }
            (Refused(Kind::RateLimited), "session_rate") => {
                when(OR_HIGHER, on_tool(r#"session_rate = "off""#))
            }
            (Refused(Kind::RateLimited), "budget") => {
                when("or a higher `limit` for the budget", on_tool(r#"mode = "audit""#))
            }
            _ => return None,
        })
    }
}
