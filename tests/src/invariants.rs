//! What must hold of every check, whatever the schema and input. The property tests and the
//! fuzzers both assert these.

use argwall::{Guard, Kind, Verdict};
use argwall_compiler::document::{Document, to_text};
use argwall_core::fast::FaultSites;
use argwall_core::image::checksum;
use argwall_core::image::layout::{
    Allowance, LookupRecord, RuleRecord, UNCHECKED_BYTES, tool_flag,
};
use argwall_core::json::Json;
use argwall_core::message::MESSAGE_BYTES;
use argwall_core::{Buffer, Check, Context, Image, Limits, Progress, Tool, Wanted};
use serde_json::Value;

use crate::{Reference, described, reference};

/// Checks `input` against the tool `t` by every path, and gives the verdict.
pub fn check<'a>(guard: &'a Guard, input: &'a [u8]) -> Verdict<'a> {
    let (tool, verdict) = (guard.tool("t").unwrap(), guard.check("t", input));
    let Reference { kind, message, problems, is_unchanged, steps } = reference(tool, input);
    assert_eq!(verdict.kind(), kind, "the one-pass check and the evaluator disagree");
    assert_eq!(verdict.message(), message, "the paths word it differently");
    assert_eq!(described(verdict.problems()), problems, "the paths find other problems");
    assert_eq!(guard.is_valid("t", input), verdict.is_ok(), "yes-or-no disagrees");
    assert!(kind.is_some() || verdict.is_unchanged() == is_unchanged, "one path edits the call");
    assert!(steps <= guard.tools()[0].cost.steps(input.len()).0, "{steps} steps is over the bound");
    assert!(
        !verdict.message().contains("the memory that checks have"),
        "the stated workspace is too small"
    );
    assert_ne!(kind, Some(Kind::Unavailable));
    assert_eq!(verdict.message().is_empty(), verdict.is_ok());
    assert!(verdict.message().len() <= MESSAGE_BYTES);
    assert_eq!(verdict.problems().count() > 0, kind == Some(Kind::Invalid));
    let mut json = Vec::new();
    verdict.write_json(&mut json);
    crate::document(json);
    // A default may meet a condition that brings in further defaults, so filling is left out.
    // So is a call whose added members have been taken out.
    if let Some(forwarded) = verdict
        .arguments()
        .filter(|_| !verdict.is_unchanged() && !tool.has(tool_flag::FILL_DEFAULTS))
        .filter(|_| tool.policy().is_ok_and(|policy| !policy.added.is_some()))
    {
        let again = guard.check("t", &forwarded);
        assert_eq!(again.arguments(), Some(forwarded.clone()), "checking again changes the call");
    }
    verdict
}

/// Parses `text` here and with serde_json, and gives our error, if any.
pub fn parses_like_serde_json(text: &[u8]) -> Option<String> {
    let (ours, shown) = (Document::parse(text, &Limits::DEFAULT), text.escape_ascii());
    match (&ours, serde_json::from_slice::<Value>(text)) {
        (Ok(ours), Ok(theirs)) => {
            assert_eq!(to_text(ours.root()).parse::<Value>().unwrap(), theirs, "{shown}")
        }
        (Err(ours), Ok(_)) => assert!(ours.message.starts_with("duplicate key"), "{shown}: {ours}"),
        // serde_json refuses what a double cannot hold, and stops one level of nesting sooner.
        (Ok(_), Err(theirs)) => assert!(
            ["out of range", "recursion limit"]
                .iter()
                .any(|cause| theirs.to_string().contains(cause)),
            "{shown}"
        ),
        (Err(_), Err(_)) => {}
    }
    ours.err().map(|error| error.message)
}

/// A forged image may ask for any amount of memory and steps, for a tool or for a part of its policy.
fn is_modest(image: Image<'_>, tool: Tool<'_>, input: &[u8]) -> bool {
    let allowances = tool.policy().into_iter().flat_map(|policy| {
        let rules = image.list::<RuleRecord>(policy.rules).unwrap_or_default();
        let lookups = image.list::<LookupRecord>(policy.lookups).unwrap_or_default();
        (rules.iter().map(|rule| rule.allowance))
            .chain(lookups.iter().map(|lookup| lookup.allowance))
            .chain([policy.guard_allowance])
    });
    let mut granted =
        allowances.filter(|at| at.is_some()).flat_map(|at| image.record::<Allowance>(at));
    tool.workspace_words(input.len()) < 1 << 22
        && tool.limits().steps_for(0) <= Limits::BASE_STEPS
        && granted.all(|it| it.fixed.get() <= 1 << 22 && it.per_byte.get() <= 1 << 14)
}

/// Mends the checksum of a changed image, checks `input` against its tools, and says whether it
/// loaded. It must only come back.
pub fn survives_forgery(mut image: Vec<u8>, input: &[u8]) -> bool {
    let sum = checksum(&image[UNCHECKED_BYTES..]).to_le_bytes();
    image[UNCHECKED_BYTES - sum.len()..UNCHECKED_BYTES].copy_from_slice(&sum);
    let Ok(image) = Image::load(&image) else { return false };
    for tool in image.tools().take(4).filter(|tool| is_modest(image, *tool, input)) {
        tool.accepts_as_sent(input);
        let mut memory = vec![0; tool.workspace_words(input.len())];
        let sites = &mut FaultSites::new();
        tool.answer_at_once(Wanted::Verdict, &Json::NULL, input, &mut (), sites);
        tool.conclude_from(
            sites,
            input,
            &mut memory,
            Some(&mut Buffer::new(&mut [0; MESSAGE_BYTES])),
        );
        let mut check = Check::new(tool, input, &mut memory);
        if check.run(&Context::NONE) == Progress::Lookups {
            let record = crate::document(r#"{"tenantId":"north","status":"active"}"#);
            check.run(&Context {
                records: &[record.json()],
                caller: record.json(),
                ..Context::NONE
            });
        }
        let (verdict, mut room) = (check.verdict(), [0; MESSAGE_BYTES]);
        verdict.write_message(&mut Buffer::new(&mut room));
        verdict.write_arguments(&mut Buffer::new(&mut room));
        verdict.problems().for_each(|problem| problem.write_pointer(&mut Buffer::new(&mut room)));
    }
    true
}
