//! `argwall generate`: writes the structs, the image and the dispatch of a device's tools.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use argwall_compiler::catalog;
use argwall_compiler::generate::{CNames, Firmware};
use argwall_compiler::structs::Storage;
use serde_json::{Value, json};

use crate::compile::{grouped, identifier};
use crate::output::{BufferedStdout, CommandResult, Failure, STRONG, counted, printable, warn};
use crate::setup::{CompileSettings, read_tools, refuse_input, write_whole};

/// The bytes of flash that each feature adds on a Cortex-M4, and its name.
/// `tests/firmware/feature-costs` measures them.
const FEATURE_COSTS: &str = include_str!("generate/feature-costs.txt");

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    C,
    Rust,
}

#[derive(clap::Args)]
pub struct Args {
    /// A tools/list result, its JSON-RPC envelope, or an array of tools
    #[arg(long, value_name = "FILE")]
    tools: PathBuf,
    /// C gets tools.h and tools.c, and Rust tools.rs; both get features.txt
    #[arg(long, value_enum, default_value = "c")]
    language: Language,
    /// Where the files go. It is made if need be
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// The name of the files, and the start of every name in C
    #[arg(long, value_name = "NAME", default_value = "tools", value_parser = identifier)]
    prefix: String,
    /// Print the sizes, the features and the C structs as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: CompileSettings,
}

pub fn run(args: &Args) -> CommandResult {
    let (policy, options) = args.settings.read()?;
    let text = read_tools(&args.tools)?;
    let entries = catalog::read_named(&text, Some(&args.tools.to_string_lossy()))?;
    let firmware = Firmware::compile(&entries, &policy, &options)?;
    for fault in firmware.tools.iter().flat_map(|tool| tool.compiled.faults()).flatten() {
        warn(&args.tools, fault.message());
    }
    let (c, prefix) = (firmware.to_c(&args.prefix), &args.prefix);
    let mut files = match args.language {
        Language::C => vec![(format!("{prefix}.h"), c.header), (format!("{prefix}.c"), c.source)],
        Language::Rust => vec![(format!("{prefix}.rs"), firmware.to_rust())],
    };
    files.push(("features.txt".into(), firmware.features().join(",") + "\n"));
    let files: Vec<_> =
        files.into_iter().map(|(name, text)| (args.output.join(name), text)).collect();
    for (path, _) in &files {
        refuse_input(path, args.settings.files().chain([&args.tools]))?;
    }
    fs::create_dir_all(&args.output)
        .map_err(|error| Failure::cannot("make", &args.output, error))?;
    for (path, text) in &files {
        // A file that keeps its time is not compiled again.
        if fs::read(path).ok().as_deref() != Some(text.as_bytes()) {
            write_whole(path, text.as_bytes())?;
        }
    }

    let mut out = BufferedStdout::new(args.json);
    if args.json {
        let tools = firmware.tools.iter().filter_map(|tool| {
            let (name, storage) = (&tool.compiled.name, tool.arguments.as_ref()?);
            let names = c.tools.get(name)?;
            Some(json!({"name": name, "handler": names.name, "bytes": storage.size(), "arguments": describe(storage, names)}))
        });
        let needs = firmware.needs.iter().map(|need| {
            json!({"feature": need.feature, "tool": need.tool, "reason": need.reason, "flash_bytes": cost(need.feature)})
        });
        let report = json!({
            "image_bytes": firmware.image.len(),
            "memory_bytes": firmware.sizes.memory[0],
            "call_bytes": firmware.sizes.call,
            "reads_caller": firmware.reads_caller,
            "features": firmware.features(),
            "needs": needs.collect::<Vec<_>>(),
            "tools": tools.collect::<Vec<_>>(),
        });
        out.json(report.to_string().as_bytes())?;
    } else {
        write_summary(&firmware, &mut out)?;
        for (path, _) in &files {
            writeln!(out, "Wrote {}", printable(&path.to_string_lossy()))?;
        }
    }
    out.finish(true)
}

fn cost(feature: &str) -> Option<u64> {
    let mut lines = FEATURE_COSTS.lines().filter_map(|line| line.split_once(' '));
    lines.find(|(_, name)| *name == feature)?.0.parse().ok()
}

fn write_summary(firmware: &Firmware, out: &mut BufferedStdout) -> io::Result<()> {
    let tools =
        counted(firmware.tools.iter().filter(|tool| tool.arguments.is_some()).count(), "tool");
    let [image, memory, call] =
        [firmware.image.len(), firmware.sizes.memory[0], firmware.sizes.call]
            .map(|bytes| grouped(bytes as u64));
    writeln!(
        out,
        "{STRONG}{tools}: an image of {image} bytes, and {memory} bytes of memory for calls of up to {call}{STRONG:#}\n"
    )?;
    writeln!(out, "{STRONG}{:<18}{:>7}  needed by{STRONG:#}", "feature", "flash")?;
    let flash = |feature| cost(feature).map(grouped).unwrap_or_default();
    writeln!(out, "{:<18}{:>7}  the server itself", "device", flash("device"))?;
    let mut needs: Vec<_> = firmware.needs.iter().collect();
    needs.sort_by_key(|need| std::cmp::Reverse(cost(need.feature)));
    for (position, need) in needs.iter().enumerate() {
        let is_repeated = needs[..position].iter().any(|other| other.feature == need.feature);
        let (name, flash) =
            if is_repeated { ("", String::new()) } else { (need.feature, flash(need.feature)) };
        let tool = if need.tool.is_empty() { String::new() } else { format!("{}: ", need.tool) };
        writeln!(out, "{name:<18}{flash:>7}  {}", printable(&(tool + &need.reason)))?;
    }
    writeln!(
        out,
        "\nFlash is in bytes on a Cortex-M4, for each feature alone; together they share some code."
    )?;
    writeln!(
        out,
        "Build the library with --no-default-features --features {}",
        firmware.features().join(",")
    )
}

/// A struct and its names in C, for programs that write code against it.
fn describe(storage: &Storage, names: &CNames) -> Value {
    let member = |(member, names): (&argwall_compiler::structs::StructMember, &CNames)| {
        let mut described = describe(&member.storage, names);
        described["key"] = member.name.as_str().into();
        described["field"] = names.name.as_str().into();
        described["flags"] = names.flags.clone().into();
        described["is_optional"] = member.is_optional.into();
        described["has_default"] = member.default.is_some().into();
        described
    };
    let mut described = match storage {
        Storage::Boolean => json!({"kind": "boolean"}),
        Storage::Integer { is_signed, .. } => {
            json!({"kind": if *is_signed { "signed" } else { "unsigned" }})
        }
        Storage::Double => json!({"kind": "double"}),
        Storage::Text(capacity) => json!({"kind": "text", "capacity": capacity}),
        Storage::Choice(strings) => json!({"kind": "choice", "strings": strings}),
        Storage::Array(capacity, item) => {
            json!({"kind": "array", "capacity": capacity, "item": member((item, &names.inside[0]))})
        }
        Storage::Object(members) => {
            json!({"kind": "object", "members": members.iter().zip(&names.inside).map(member).collect::<Vec<_>>()})
        }
    };
    described["type"] = names.type_name.as_str().into();
    described
}
