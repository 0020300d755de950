//! `argwall lint`: what makes tools hard for a model to call, or unsafe to let it call.

mod findings;
mod names;
mod rules;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::json;

use crate::output::{BAD, BufferedStdout, CommandResult, FAINT, STRONG, WARN, counted, excerpt};
use crate::setup::read_policy;
use crate::survey::Input;
use findings::Finding;
use rules::{LintRule, Severity};

/// The fields that a line of the short report names.
const SHOWN_DETAILS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The policy, so that what it already covers is not reported
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Turn rules off
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    allow: Vec<LintRule>,
    /// Run only these rules, and list all that they find
    #[arg(long, value_name = "RULE,...", value_delimiter = ',', hide_possible_values = true)]
    only: Vec<LintRule>,
    /// List every finding, not only the first few of each rule
    #[arg(long)]
    all: bool,
    /// Print every finding as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

/// The findings of each rule, one for each tool. Rules sort from the gravest.
type Groups<'a> = BTreeMap<LintRule, Vec<Finding<'a>>>;

pub fn run(args: &Args) -> CommandResult {
    let tools = args.input.survey(&read_policy(args.policy.as_deref())?)?;
    // A tool that is turned off is never listed or called.
    let open: Vec<_> = tools.iter().filter(|tool| tool.policy.allow).collect();
    let is_on = |rule: &&LintRule| {
        !args.allow.contains(rule) && (args.only.is_empty() || args.only.contains(rule))
    };
    let rules = LintRule::value_variants().iter().filter(is_on);
    let mut groups: Groups<'_> =
        rules.map(|&rule| (rule, findings::of(rule, &open, &tools))).collect();
    groups.retain(|_, findings| !findings.is_empty());

    let [errors, warnings, notes] =
        [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
            let groups = groups.iter().filter(|(rule, _)| rule.advice().severity == severity);
            groups.map(|(_, findings)| findings.len()).sum::<usize>()
        });
    let mut out = BufferedStdout::new(args.json);
    if args.json {
        let findings: Vec<_> = groups
            .iter()
            .flat_map(|(rule, findings)| findings.iter().map(|finding| to_json(*rule, finding)))
            .collect();
        let report = json!({"tools": open.len(), "errors": errors, "warnings": warnings, "notes": notes, "findings": findings});
        out.json(report.to_string().as_bytes())?;
    } else {
        for (rule, findings) in &groups {
            write_group(*rule, findings, args.all || !args.only.is_empty(), &mut out)?;
        }
        let counts =
            [counted(errors, "error"), counted(warnings, "warning"), counted(notes, "note")];
        writeln!(out, "{STRONG}{}: {}{STRONG:#}", counted(open.len(), "tool"), counts.join(", "))?;
    }
    out.finish(errors == 0)
}

fn to_json(rule: LintRule, finding: &Finding<'_>) -> serde_json::Value {
    let advice = rule.advice();
    json!({
        "rule": rule.name(),
        "severity": advice.severity.name(),
        "tool": finding.tool.name,
        "details": finding.details,
        "reason": advice.reason,
        "mend": advice.mend,
    })
}

fn write_group(
    rule: LintRule,
    findings: &[Finding<'_>],
    is_full: bool,
    out: &mut BufferedStdout,
) -> io::Result<()> {
    let (advice, name) = (rule.advice(), rule.name());
    let (style, most_tools) = match advice.severity {
        Severity::Error => (BAD, 10),
        Severity::Warning => (WARN, 5),
        Severity::Note => (STRONG, 2),
    };
    let (most_tools, most_details) =
        if is_full { (usize::MAX, usize::MAX) } else { (most_tools, SHOWN_DETAILS) };
    let (severity, tools) = (advice.severity.name(), counted(findings.len(), "tool"));
    writeln!(out, "{style}{severity}[{name}]{style:#} {tools}: {}", advice.reason)?;
    writeln!(out, "  {FAINT}mend:{FAINT:#} {}", advice.mend)?;
    for Finding { tool, details } in findings.iter().take(most_tools) {
        let mut shown: Vec<_> =
            details.iter().take(most_details).map(|detail| excerpt(detail, 300)).collect();
        if details.len() > shown.len() {
            shown.push(format!("and {} more", details.len() - shown.len()));
        }
        let colon = if shown.is_empty() { "" } else { ": " };
        writeln!(out, "  - {}{colon}{}", excerpt(&tool.name, 128), shown.join(", "))?;
    }
    if findings.len() > most_tools {
        writeln!(
            out,
            "  {FAINT}and {} more; see --only {name}{FAINT:#}",
            findings.len() - most_tools
        )?;
    }
    writeln!(out)
}
