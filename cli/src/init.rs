//! `argwall init`: a starting policy, in which each line says what it would refuse.

mod proposals;

use std::io::Write;
use std::path::PathBuf;

use argwall::Policy;
use argwall_compiler::guard::FieldGuard;

use crate::output::{BufferedStdout, CommandResult, Failure, counted, printable};
use crate::setup::write_whole;
use crate::survey::Input;
use proposals::{Proposal, string};

const HEAD: &str = r#"# A starting policy from `argwall init`. It is guessed from names, descriptions and annotations,
# so read it before you use it. Each setting says what it refuses. Those that are commented out
# need a value from you, or could refuse everyday calls.
#
# Whatever is written here, argwall checks each call against its tool's schema, refuses fields that
# the schema does not declare, and allows a caller 600 calls a minute.

# To try the policy on real traffic, change nothing and log what would have been refused:
# mode = "observe"

# Many models and clients send null for each optional field that they mean to leave out. "nulls"
# drops such a null where the schema would refuse it. The other two repairs are the defaults.
repair = ["containers", "urls", "nulls"]
"#;

#[derive(clap::Args)]
pub struct Args {
    /// Write the policy to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// A folder that file paths must stay in; turns the path guards on. May be repeated
    #[arg(long, value_name = "FOLDER")]
    root: Vec<PathBuf>,
    /// A domain that mail may go to; turns the email guards on. May be repeated
    #[arg(long, value_name = "DOMAIN")]
    domain: Vec<String>,
    #[command(flatten)]
    input: Input,
}

/// What only the user knows.
pub struct Answers {
    roots: Vec<String>,
    domains: Vec<String>,
}

impl Answers {
    fn of(args: &Args) -> Result<Self, Failure> {
        // In a policy a relative root starts at the policy's folder, which may be any.
        let absolute = |root: &PathBuf| match std::path::absolute(root) {
            Ok(root) => Ok(root.to_string_lossy().into_owned()),
            Err(error) => Err(Failure::cannot("use the root", root, error)),
        };
        let roots: Vec<_> = args.root.iter().map(absolute).collect::<Result<_, _>>()?;
        let given = [
            (!roots.is_empty()).then(|| FieldGuard::Path { roots: roots.clone(), rewrite: true }),
            (!args.domain.is_empty()).then(|| FieldGuard::Email { domains: args.domain.clone() }),
        ];
        for guard in given.iter().flatten() {
            guard.validate().map_err(|error| Failure::new(error.message))?;
        }
        Ok(Self { roots, domains: args.domain.clone() })
    }
}

pub fn run(args: &Args) -> CommandResult {
    if let Some(path) = args.output.as_ref().filter(|path| path.is_file() && !args.force) {
        return Err(Failure::cannot("write", path, "it exists; pass --force to replace it"));
    }
    let (answers, tools) = (Answers::of(args)?, args.input.survey(&Policy::default())?);
    let (mut text, mut on, mut off) = (HEAD.to_owned(), 0, 0);
    for tool in &tools {
        let proposals = proposals::of(tool, &answers);
        if !proposals.is_empty() {
            text += &format!("\n{}\n", proposals::table(tool));
        }
        for Proposal { comment, setting, is_on } in proposals {
            *if is_on { &mut on } else { &mut off } += 1;
            text += &format!("{}{}{setting}\n", wrapped(&comment), if is_on { "" } else { "# " });
        }
    }

    let mut out = BufferedStdout::new(false);
    match &args.output {
        Some(path) => write_whole(path, text.as_bytes())?,
        None => out.write_all(text.as_bytes())?,
    }
    out.flush()?;
    let place = args.output.as_ref().map(|path| format!(" in {}", string(&path.to_string_lossy())));
    let _ = writeln!(
        std::io::stderr(),
        "{}: {} on and {off} commented out{}. Those that are on refuse calls that the server takes today; each says which.",
        counted(tools.len(), "tool"),
        counted(on, "setting"),
        place.unwrap_or_default(),
    );
    out.finish(true)
}

/// `text` as comment lines of about 100 characters, which nothing in it can end.
fn wrapped(text: &str) -> String {
    let (mut lines, mut start) = ("#".to_owned(), 0);
    for word in printable(text).split(' ') {
        if lines.len() - start + word.len() >= 100 {
            start = lines.len() + 1;
            lines += "\n#";
        }
        lines.extend([" ", word]);
    }
    lines + "\n"
}
