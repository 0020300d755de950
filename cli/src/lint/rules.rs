//! The rules: how grave each is, why, and the mend.

use clap::ValueEnum;

/// From the gravest, which is the order of a report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum LintRule {
    BrokenSchema,
    UnreadablePart,
    BrokenOutputSchema,
    RootNotObject,
    RootUnion,
    InvalidDefault,
    OptionalRead,
    UnknownLookupTool,
    LookupArguments,
    UnguardedField,
    RawSql,
    UnguardedDestructive,
    NonstandardSchema,
    Lookaround,
    ArrayWithoutItems,
    NameSyntax,
    ModeSwitch,
    MissingDescription,
    LongDescription,
    GenericName,
    DestructiveHint,
    NoIdempotency,
    NullDefault,
    InconsistentVerb,
    NotVerbNoun,
    UndescribedField,
    UnboundedText,
    UnboundedArray,
    TooManyFields,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Calls or clients fail.
    Error,
    Warning,
    Note,
}

pub struct Advice {
    pub severity: Severity,
    pub reason: &'static str,
    pub mend: &'static str,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl LintRule {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no rule is skipped").get_name().to_owned()
    }

    pub fn advice(self) -> Advice {
        use Severity::{Error, Note, Warning};
        let (severity, reason, mend) = match self {
            Self::BrokenSchema => (
                Error,
                "the schema does not compile, so no call can be checked.",
                "correct the schema, or hand in what it refers to with --resource.",
            ),
            Self::UnreadablePart => (
                Error,
                "a part of the schema cannot be read, so calls that send a value there are refused.",
                "correct that part, or hand in what it refers to with --resource.",
            ),
            Self::BrokenOutputSchema => (
                Error,
                "the output schema cannot be enforced, so results are not checked.",
                "correct the schema, or hand in what it refers to with --resource.",
            ),
            Self::RootNotObject => (
                Error,
                "MCP requires an input schema to say \"type\": \"object\", and clients drop the list if not.",
                "add \"type\": \"object\" at the root.",
            ),
            Self::RootUnion => (
                Error,
                "some model APIs refuse every request if a tool has anyOf, oneOf or allOf at its root.",
                "make one tool for each branch, or move the union under a property.",
            ),
            Self::InvalidDefault => (
                Error,
                "a default fails its own schema, so a model that copies it is refused.",
                "correct the default or the schema.",
            ),
            Self::OptionalRead => (
                Error,
                "a rule reads an optional field, and so a call that leaves it out is refused, or put to a person.",
                "write `!has(args.FIELD) || ...` or `args.?FIELD.orValue(0)`, or make the field required.",
            ),
            Self::UnknownLookupTool => (
                Error,
                "a lookup names a tool that the server does not have, so no call that needs its record can run.",
                "correct the lookup's `tool`.",
            ),
            Self::LookupArguments => (
                Error,
                "a lookup leaves out a field that its tool requires, so it never finds a record.",
                "say what the tool takes, as in `arguments = \"{'id': key}\"`.",
            ),
            Self::UnguardedField => (
                Warning,
                "an injected instruction could aim this field anywhere.",
                "give it a `path`, `url`, `email` or `safe_as` guard; `argwall init` proposes them.",
            ),
            Self::UnguardedDestructive => (
                Warning,
                "nothing slows a mistaken or looping call that destroys things.",
                "set `confirm = true`, `approval = true` or a `rate` in the policy, or `allow = false`.",
            ),
            Self::RawSql => (
                Warning,
                "the caller writes SQL, and no schema or pattern can make SQL safe.",
                "connect with a database role that may do only what is meant, or make one tool for each query.",
            ),
            Self::NonstandardSchema => (
                Warning,
                "this is not valid JSON Schema. argwall enforces what it means, but a client may drop the tool.",
                "write what it was read as, or update the generator.",
            ),
            Self::Lookaround => (
                Warning,
                "some model APIs refuse every request if a pattern looks ahead or behind.",
                "simplify the pattern, and keep the strict one in the policy's `schema`.",
            ),
            Self::ArrayWithoutItems => (
                Warning,
                "some model APIs refuse an array that does not say what it holds.",
                "add `items`.",
            ),
            Self::NameSyntax => (
                Warning,
                "clients refuse long tool names, and those with unusual characters.",
                "use up to 64 letters, digits, `_` and `-`.",
            ),
            Self::ModeSwitch => (
                Warning,
                "one tool does several things, so no schema, scope or confirmation fits them all.",
                "make one tool for each action.",
            ),
            Self::MissingDescription => (
                Warning,
                "the model has only the name to choose this tool by.",
                "say what it does and when to use it.",
            ),
            Self::LongDescription => (
                Warning,
                "clients cut a description at 1,024 or 2,048 characters, and some model APIs refuse a longer one.",
                "put what matters first, and move details into the descriptions of the fields.",
            ),
            Self::GenericName => (
                Warning,
                "the name does not say what the tool acts on, and may clash with another server's.",
                "name the action and its object, as in `search_orders`.",
            ),
            Self::DestructiveHint => (
                Note,
                "the server says that the tool may destroy data, and it has no confirmation or rate.",
                "set a `rate` in the policy, and `confirm = true` if the loss would matter.",
            ),
            Self::NoIdempotency => (
                Note,
                "a retry after a timeout would do the work twice.",
                "set `idempotency = { key = \"idempotencyKey\" }` in the policy.",
            ),
            Self::NullDefault => (
                Note,
                "the default is null, which the schema does not admit.",
                "drop the default, admit null, or set `repair = [\"containers\", \"urls\", \"nulls\"]`.",
            ),
            Self::InconsistentVerb => (
                Note,
                "the server has several verbs for one action, so the model guesses names wrongly.",
                "keep to the verb that most tools use.",
            ),
            Self::NotVerbNoun => (
                Note,
                "a name that is not verb_noun is harder to choose by.",
                "put the action before its object, as in `list_pods`.",
            ),
            Self::UndescribedField => (
                Note,
                "the model has to guess what these fields take.",
                "describe each, with its unit or an example.",
            ),
            Self::UnboundedText => (
                Note,
                "only the limit on a whole call bounds these strings.",
                "add `maxLength`, in the tool or the policy's `schema`, or lower `limits.bytes`.",
            ),
            Self::UnboundedArray => (
                Note,
                "only the limit on a whole call bounds these arrays.",
                "add `maxItems`, in the tool or the policy's `schema`, or lower `limits.values`.",
            ),
            Self::TooManyFields => (
                Note,
                "the schema has so many fields that only the outermost were examined.",
                "split the tool.",
            ),
        };
        Advice { severity, reason, mend }
    }
}
