//! The tools as the chat API takes them.

use std::collections::HashSet;

use argwall::CompiledTool;
use argwall::server::json::{members, unless_null, with_members};
use argwall_compiler::document::quote;

/// The API's limits on a request's functions, and on the name of one.
const MOST_FUNCTIONS: usize = 128;
const LONGEST_NAME: usize = 64;
/// How many tools are offered in a conversation about one, so that the model has a choice to get wrong.
const NEIGHBOURS: usize = 8;

struct ChatFunction {
    tool: String,
    name: String,
    json: String,
}

pub struct Functions(Vec<ChatFunction>);

impl Functions {
    pub fn of(tools: &[&CompiledTool]) -> Self {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let mut taken: HashSet<_> = tools.iter().map(|tool| tool.name.clone()).collect();
        let function = |tool: &&CompiledTool| {
            let mut name = tool.name.replace(|letter| !is_allowed(letter), "_");
            if name != tool.name || name.len() > LONGEST_NAME {
                name.truncate(LONGEST_NAME - 6);
                let numbered = (2..).map(|number| format!("{name}_{number}"));
                let free = [name.clone()]
                    .into_iter()
                    .chain(numbered)
                    .find(|name| taken.insert(name.clone()));
                name = free.expect("the numbers do not end");
            }
            let [description, schema] =
                members(tool.listed.as_bytes(), ["description", "inputSchema"]).map(unless_null);
            let quoted = quote(&name);
            let parts = [
                ("name", Some(quoted.as_bytes())),
                ("description", description),
                ("parameters", schema),
            ];
            let json = format!(
                r#"{{"type":"function","function":{}}}"#,
                String::from_utf8_lossy(&with_members(b"", &parts))
            );
            ChatFunction { tool: tool.name.clone(), name, json }
        };
        Self(tools.iter().map(function).collect())
    }

    /// The names that the model knows, in the tools' order.
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|function| &*function.name).collect()
    }

    pub fn tool_at(&self, index: usize) -> &str {
        &self.0[index].tool
    }

    /// The tool that the model means by `name`, or else that name.
    pub fn tool_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|function| function.name == name).map_or(name, |function| &function.tool)
    }

    /// The JSON of the functions for a conversation about the tool at `target`, or about any.
    pub fn offered(&self, target: Option<usize>) -> Vec<&str> {
        let (start, count) =
            target.map_or((0, MOST_FUNCTIONS), |target| (target - target % NEIGHBOURS, NEIGHBOURS));
        self.0[start..].iter().take(count).map(|function| &*function.json).collect()
    }
}
