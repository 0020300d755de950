//! Guesses which fields hold something that an injected instruction could turn against the server.

use super::{SurveyedField, SurveyedTool};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    Path,
    Operand,
    SqlName,
    Recipient,
    Url,
}

impl Risk {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Path => "a file path",
            Self::Operand => "a command operand",
            Self::SqlName => "an SQL name",
            Self::Recipient => "a recipient",
            Self::Url => "a URL",
        }
    }
}

const PATHS: &str = "path paths file files filename filenames filepath dir dirs directory directories folder cwd workdir";
/// A path that is described with one of these is not in a file system.
const NOT_FILES: &str =
    "id ids uid cookie json pointer url uri endpoint route base64 content contents wildcard";
/// Fields that tell a remote service whose data is meant. Its paths and branches are not this machine's.
const REMOTE_OWNERS: &str = "owner org organization username account bucket domain project_id";
const VISITING: &str =
    "fetch download navigate open crawl scrape browse visit webhook callback reachable";
const PROGRAMS: &str =
    "git hg svn helm docker kubectl npm pip cargo ssh ffmpeg make shell run exec install ping";
const REVISIONS: &str = "branch branch_name ref revision rev commit remote";
const OPERANDS: &str =
    "target tag task tool package version host hostname image container chart arg args";

/// What a tool as a whole says about its fields.
pub struct ToolHints {
    is_remote: bool,
    is_about_files: bool,
    has_other_paths: bool,
    transfers: bool,
    is_about_mail: bool,
    is_about_sql: bool,
    runs_program: bool,
    sends: bool,
    visits: bool,
    writes: bool,
}

impl ToolHints {
    pub fn of(tool: &SurveyedTool) -> Self {
        let about = super::Words::of(tool.description());
        let names_owner = |field: &SurveyedField| {
            field.words.is(REMOTE_OWNERS)
                || field.is_required && field.words.ends_in("id key uid sid")
        };
        Self {
            is_remote: tool.top_fields().any(names_owner),
            is_about_files: tool.words.has(PATHS),
            has_other_paths: !tool.words.has(PATHS) && tool.words.has("json cookie namespace gist"),
            transfers: tool.words.has("upload download"),
            is_about_mail: tool.words.has("email mail") || about.has("email mail"),
            is_about_sql: tool.words.has("sql table tables rows") || about.has("sql database"),
            runs_program: tool
                .words
                .all()
                .first()
                .is_some_and(|word| super::words::is_in(word, PROGRAMS)),
            sends: tool.words.has("send invite forward share notify reply"),
            visits: tool.words.has(VISITING),
            writes: !tool.is_read_only(),
        }
    }

    /// Whether someone is likely to connect to the URL in `field`.
    pub fn requests(&self, field: &SurveyedField) -> bool {
        self.visits || field.words.has(VISITING) || field.about.has(VISITING)
    }

    pub fn risk(&self, field: &SurveyedField) -> Option<Risk> {
        let (words, about) = (&field.words, &field.about);
        let format = field.text.as_ref()?.format.as_deref().unwrap_or_default();
        if about.has("filter filters") {
            return None;
        }
        if matches!(format, "uri" | "url" | "iri") || words.ends_in("url urls uri uris href") {
            // Deep in a document, a URL is mostly data to be stored.
            return (field.path.len() == 1 || self.requests(field)).then_some(Risk::Url);
        }
        let is_address =
            format == "email" || words.has("email emails cc bcc") || about.has("email");
        let is_recipient = (words.is("to cc bcc to_email to_address")
            || words.has("recipient recipients"))
            && (is_address || self.is_about_mail)
            || self.sends && words.ends_in("email emails") && !words.has("from sender");
        if is_recipient && self.writes && !about.has("phone values") {
            return Some(Risk::Recipient);
        }
        if !matches!(format, "" | "path" | "file-path" | "directory-path") {
            return None;
        }
        let is_path = words.ends_in(PATHS)
            || words.is("file_name")
            || self.is_about_files && words.is("source src destination dest target from to");
        let is_local = words.has("local")
            || about.has("local absolute disk")
            || self.transfers && words.is("file_path output_path");
        // A nested `path` that nothing describes is as likely that of a JSON Patch.
        let is_evident = field.path.len() == 1
            || self.is_about_files
            || words.has("file")
            || about.has(PATHS) && about.has("file");
        let is_elsewhere = self.is_remote || self.has_other_paths || about.has(NOT_FILES);
        if is_path && (is_local || is_evident && !is_elsewhere) {
            return Some(Risk::Path);
        }
        if self.is_remote || field.path.len() > 1 {
            return None;
        }
        if words.is("table table_name column column_name columns sort_by order_by")
            && self.is_about_sql
        {
            return Some(Risk::SqlName);
        }
        let is_revision = (words.is(REVISIONS) || words.ends_in("branch")) && !about.has("element");
        (is_revision || self.runs_program && words.is(OPERANDS)).then_some(Risk::Operand)
    }
}

/// No guard makes such a tool safe.
pub fn runs_code(tool: &SurveyedTool) -> bool {
    let runs = tool.words.has("run exec execute eval evaluate shell");
    tool.top_fields().filter(|field| field.text.is_some()).any(|field| {
        field.words.is("command cmd sql")
            || runs && field.words.is("script code expression function statement query input")
    })
}

pub fn takes_sql(tool: &SurveyedTool, field: &SurveyedField) -> bool {
    const SQL: &str =
        "sql sqlite postgres postgresql mysql mssql duckdb clickhouse bigquery snowflake";
    let is_sql_tool =
        tool.words.has(SQL) || super::Words::of(&tool.description().to_lowercase()).has(SQL);
    let is_statement = field.words.ends_in("query queries statement statements stmt");
    field.text.is_some()
        && (field.words.ends_in("sql")
            || is_statement && (field.words.has(SQL) || field.about.has(SQL))
            || is_statement
                && is_sql_tool
                && !tool.words.has("search")
                && !field.about.has("search"))
}
