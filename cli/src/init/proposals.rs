//! The settings that `init` proposes for one tool.
//!
//! A setting is on only if it needs nothing from the user and should leave everyday calls alone.
//! Each is tried against the tool's schema, so the policy loads with any of them uncommented.

use argwall::{Guard, Policy};
use argwall_compiler::error::is_unsafe;
use argwall_compiler::policy::{CONFIRM, Segment, Usage};

use super::Answers;
use crate::survey::{Danger, Risk, SurveyedField, SurveyedTool};

pub struct Proposal {
    pub comment: String,
    /// One line of TOML.
    pub setting: String,
    pub is_on: bool,
}

fn proposal(is_on: bool, setting: impl Into<String>, comment: impl Into<String>) -> Proposal {
    Proposal { comment: comment.into(), setting: setting.into(), is_on }
}

pub fn of(tool: &SurveyedTool, answers: &Answers) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    if let Some(fault) = &tool.fault {
        let cause = fault.mistakes()[0].message();
        let comment = format!(
            "Hides the tool and refuses every call, since its schema does not compile: {cause}"
        );
        proposals.push(proposal(true, "allow = false", comment));
    } else {
        proposals.extend(tool.danger().into_iter().flat_map(|danger| brakes(tool, danger)));
        if tool.repeats_its_effect() {
            let comment = "Makes a retry safe. Refuses calls without the key, and keeps results in argwall.db.";
            proposals.push(proposal(false, r#"idempotency = { key = "idempotencyKey" }"#, comment));
        }
        proposals
            .extend(tool.risky_fields().map(|(field, risk)| guard(tool, field, risk, answers)));
        proposals.retain(|proposal| binds(tool, &proposal.setting));
    }
    if tool.name.contains('*') {
        for proposal in &mut proposals {
            proposal.is_on = false;
            proposal.comment +=
                " Off, since the * in this tool's name would match other tools too.";
        }
    }
    proposals
}

fn brakes(tool: &SurveyedTool, danger: Danger) -> [Proposal; 3] {
    let asks_itself = tool.top_fields().any(|field| field.words.has(CONFIRM));
    // A tool that runs code is called all day, and the hint is also put on every click and edit.
    let (is_plain, rate) = if danger == Danger::Name { (true, 10) } else { (false, 60) };
    let mut comment = format!("This tool {}.", danger.describe());
    comment += " Refuses calls without \"confirm\": true.";
    if asks_itself {
        comment += " Off, since the tool has a confirmation of its own.";
    }
    [
        proposal(is_plain && !asks_itself, "confirm = true", comment),
        proposal(
            false,
            "approval = true",
            "Asks a person about each call. Off, since it denies every call where nobody can be asked.",
        ),
        proposal(
            true,
            format!("rate = \"{rate}/min\""),
            format!("Refuses a caller's calls beyond {rate} a minute."),
        ),
    ]
}

fn guard(tool: &SurveyedTool, field: &SurveyedField, risk: Risk, answers: &Answers) -> Proposal {
    let list = |given: &[String], example: &str| match given {
        [] => string(example),
        _ => given.iter().map(|entry| string(entry)).collect::<Vec<_>>().join(", "),
    };
    let (setting, effect) = match risk {
        Risk::Path => (
            format!("path.roots = [{}]", list(&answers.roots, ".")),
            "Refuses paths outside the roots. A relative one is forwarded joined to the first.",
        ),
        Risk::Recipient => (
            format!("email.domains = [{}]", list(&answers.domains, "example.com")),
            "Refuses all but one bare address at these domains.",
        ),
        Risk::Url => {
            ("url = {}".into(), "Refuses all but http(s) URLs on public hosts: no localhost.")
        }
        Risk::Operand => {
            (r#"safe_as = "operand""#.into(), "Refuses a leading dash and control characters.")
        }
        Risk::SqlName => (
            r#"safe_as = "sql-identifier""#.into(),
            "Refuses all but one plain name: no dots or spaces.",
        ),
    };
    let doubt = match risk {
        Risk::Path if answers.roots.is_empty() => Some("it needs your folders"),
        Risk::Path if has_other_base(tool, field) => {
            Some("the server may start a relative path elsewhere")
        }
        Risk::Recipient if answers.domains.is_empty() => Some("it needs your domains"),
        Risk::Url
            if field.words.ends_in("uri uris")
                || field.about.has("relative data localhost local empty websocket") =>
        {
            Some("the field may take other URLs")
        }
        Risk::Url if !tool.requests(field) => {
            Some("the server may only store it, perhaps as a template")
        }
        Risk::Operand if field.words.is("arg args") => Some("the field may be meant for options"),
        _ if field.text.as_ref().is_some_and(|text| text.is_mixed) => {
            Some("the field takes more than strings")
        }
        _ if field.default.as_ref().is_some_and(|default| !accepts(&setting, default)) => {
            Some("it refuses the field's default, and so calls that leave the field out")
        }
        _ => None,
    };
    let off = doubt.map(|doubt| format!(" Off, since {doubt}.")).unwrap_or_default();
    let comment = format!("Looks like {}. {effect}{off}", risk.describe());
    proposal(doubt.is_none(), format!("fields.{}.{setting}", key(&pointer(&field.path))), comment)
}

/// As the `files` of a tool that also takes a `repo_path` have.
fn has_other_base(tool: &SurveyedTool, field: &SurveyedField) -> bool {
    let is_base =
        |field: &SurveyedField| field.text.is_some() && field.words.has("repo cwd workdir root");
    field.about.has("relative") && field.about.has("against root")
        || !is_base(field) && tool.top_fields().any(is_base)
}

/// Whether a field with the guard `setting` accepts the JSON `value`.
fn accepts(setting: &str, value: &str) -> bool {
    let tools = r#"[{"name": "t", "inputSchema": {"properties": {"f": {}}}}]"#;
    let policy = Policy::from_toml(&format!("tools.t.fields.f.{setting}"), None, None);
    let guard = policy.and_then(|policy| Guard::builder().policy(policy).build(tools));
    guard.is_ok_and(|guard| guard.is_valid("t", &format!(r#"{{"f":{value}}}"#)))
}

fn binds(tool: &SurveyedTool, setting: &str) -> bool {
    let policy = Policy::from_toml(&format!("{}\n{setting}", table(tool)), None, None);
    let policy = policy.and_then(|policy| policy.for_tool(&tool.name)).ok();
    policy
        .zip(tool.graph.as_ref())
        .is_some_and(|(policy, graph)| policy.bind(graph, &mut Usage::default()).is_ok())
}

/// The heading of the tool's table.
pub fn table(tool: &SurveyedTool) -> String {
    format!("[tools.{}]", key(&tool.name))
}

fn pointer(path: &[Segment]) -> String {
    let segments = path.iter().map(|segment| segment.text().replace('~', "~0").replace('/', "~1"));
    segments.collect::<Vec<_>>().join("/")
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if is_bare { name.to_owned() } else { string(name) }
}

/// A TOML string that is also safe to print.
pub fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_unsafe(c) => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
