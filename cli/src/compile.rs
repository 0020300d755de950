//! `argwall compile`: writes an image, as bytes or as C, and reports what each tool costs.

mod c_array;

use std::io::{self, Write};
use std::path::PathBuf;

use argwall::{CompiledTool, Guard, Limits};
use argwall_compiler::Unbounded;
use serde_json::json;

use crate::output::{BufferedStdout, CommandResult, STRONG, counted, printable};
use crate::setup::{CompileSettings, refuse_input, write_whole};

pub use c_array::identifier;

/// The size of an everyday call.
const SMALL_CALL_BYTES: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// A tools/list result, its JSON-RPC envelope, or an array of tools
    #[arg(long, value_name = "FILE")]
    tools: PathBuf,
    /// Where the image goes; a name that ends in .c or .h gets a C array. May be repeated
    #[arg(short, long, value_name = "IMAGE")]
    output: Vec<PathBuf>,
    /// The name of the C array
    #[arg(long, value_name = "NAME", default_value = "tools_image", value_parser = c_array::identifier)]
    symbol: String,
    /// Leave out the one-pass check: a smaller image, the same verdicts, slower valid calls
    #[arg(long)]
    compact: bool,
    /// Print the costs as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: CompileSettings,
}

/// What no call of up to some size can exceed.
struct CallBound {
    call_bytes: usize,
    workspace_bytes: usize,
    steps: u64,
    only_budget: Option<Unbounded>,
}

struct CostRow<'a> {
    tool: &'a CompiledTool,
    small: CallBound,
    largest: CallBound,
}

pub fn run(args: &Args) -> CommandResult {
    for output in &args.output {
        refuse_input(output, args.settings.files().chain([&args.tools]))?;
    }
    let guard = args.settings.compile(&args.tools, args.compact)?;
    let rows: Vec<_> = guard.tools().iter().map(|tool| CostRow::new(&guard, tool)).collect();
    let image = guard.image_bytes();
    let workspace_bytes = rows.iter().map(|row| row.largest.workspace_bytes).max().unwrap_or(0);
    let narrow_bytes = narrow_workspace_bytes(&guard);
    for path in &args.output {
        let c = c_array::CFileKind::of(path)
            .map(|form| form.text(&args.symbol, image, workspace_bytes, narrow_bytes));
        write_whole(path, c.as_ref().map_or(image, String::as_bytes))?;
    }

    let mut out = BufferedStdout::new(args.json);
    if args.json {
        let tools: Vec<_> = rows.iter().map(CostRow::json).collect();
        let report = json!({"image_bytes": image.len(), "workspace_bytes": workspace_bytes, "narrow_workspace_bytes": narrow_bytes, "tools": tools});
        out.json(report.to_string().as_bytes())?;
    } else {
        write_table(&rows, &mut out)?;
        let (tools, image, workspace) = (
            counted(rows.len(), "tool"),
            grouped(image.len() as u64),
            grouped(workspace_bytes as u64),
        );
        writeln!(
            out,
            "\n{STRONG}{tools}: an image of {image} bytes, and a workspace of at most {workspace} bytes{STRONG:#}"
        )?;
        if let Some(bytes) = narrow_bytes {
            let bytes = grouped(bytes as u64);
            writeln!(out, "Firmware built without the feature `wide` needs {bytes} bytes")?;
        }
        for path in &args.output {
            writeln!(out, "Wrote {}", printable(&path.to_string_lossy()))?;
        }
    }
    out.finish(true)
}

/// The workspace for calls, and for results of their length, in a core without the feature `wide`, if one loads the image.
fn narrow_workspace_bytes(guard: &Guard) -> Option<usize> {
    let tools = guard.tools().iter().filter_map(|tool| guard.tool(&tool.name));
    let schemas =
        tools.flat_map(|tool| [Some(tool), tool.output()].map(|schema| Some((schema?, tool))));
    schemas.flatten().try_fold(0, |most, (schema, tool)| {
        let words = schema.narrow_workspace_words(tool.limits().bytes as usize)?;
        Some(most.max(words * size_of::<u32>()))
    })
}

impl<'a> CostRow<'a> {
    fn new(guard: &Guard, tool: &'a CompiledTool) -> Self {
        let compiled = guard.tool(&tool.name).expect("every tool is in the image");
        let limit = tool.cost.limits.bytes as usize;
        let [small, largest] = [SMALL_CALL_BYTES.min(limit), limit].map(|call_bytes| {
            let (steps, only_budget) = tool.cost.steps(call_bytes);
            let workspace_bytes = compiled.workspace_words(call_bytes) * size_of::<u32>();
            CallBound { call_bytes, workspace_bytes, steps, only_budget }
        });
        Self { tool, small, largest }
    }

    fn json(&self) -> serde_json::Value {
        let Limits { bytes, depth, values, steps } = self.tool.cost.limits;
        let mut row = self.largest.json();
        row["name"] = self.tool.name.as_str().into();
        row["image_bytes"] = self.tool.cost.image_bytes.into();
        row["limits"] = json!({"bytes": bytes, "depth": depth, "values": values, "steps": steps});
        row["small_call"] = self.small.json();
        row
    }

    fn cells(&self) -> [String; 7] {
        let steps = |bound: &CallBound| {
            grouped(bound.steps) + if bound.only_budget.is_some() { "*" } else { " " }
        };
        [
            printable(&self.tool.name),
            grouped(self.tool.cost.image_bytes as u64),
            grouped(self.small.workspace_bytes as u64),
            steps(&self.small),
            grouped(self.largest.call_bytes as u64),
            grouped(self.largest.workspace_bytes as u64),
            steps(&self.largest),
        ]
    }
}

impl CallBound {
    fn json(&self) -> serde_json::Value {
        json!({
            "call_bytes": self.call_bytes,
            "workspace_bytes": self.workspace_bytes,
            "steps": self.steps,
            "only_budget": self.only_budget.map(Unbounded::describe),
        })
    }
}

fn write_table(rows: &[CostRow<'_>], out: &mut BufferedStdout) -> io::Result<()> {
    let headings = [
        ["", "image", "1 KB call:", "", "largest", "", ""],
        ["tool", "bytes", "workspace", "steps ", "call", "workspace", "steps "],
    ];
    let headings = headings.map(|cells| cells.map(str::to_owned));
    let cells: Vec<_> = rows.iter().map(CostRow::cells).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| {
        headings
            .iter()
            .chain(&cells)
            .map(|row| row[column].chars().count())
            .fold(0, usize::max)
            .min(128)
    });
    let line = |cells: &[String; 7]| {
        let numbers =
            cells.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:1$}{2}", cells[0], widths[0], numbers.collect::<String>()).trim_end().to_owned()
    };
    for heading in &headings {
        writeln!(out, "{STRONG}{}{STRONG:#}", line(heading))?;
    }
    let mut any_budget = false;
    for (row, cells) in rows.iter().zip(&cells) {
        let reason = row.largest.only_budget.or(row.small.only_budget);
        let note = reason.map(|reason| format!("  {}", reason.describe()));
        any_budget |= reason.is_some();
        writeln!(out, "{}{}", line(cells), note.unwrap_or_default())?;
    }
    if any_budget {
        writeln!(
            out,
            "\n* Only the step budget gives this bound. A call that reaches it is refused as `limit`."
        )?;
    }
    Ok(())
}

/// 1,234,567.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
