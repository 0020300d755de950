//! The README and the manual: their commands, outputs, policies, rules and links.

use std::fs;
use std::path::PathBuf;

use argwall::{Guard, Policy};
use argwall_tests::{files_under, project_root};
use serde_json::json;

use crate::support::{Scratch, command, finish, run};

fn pages() -> Vec<(PathBuf, String)> {
    let mut paths = files_under(&project_root().join("docs"), ".md");
    paths.push(project_root().join("README.md"));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(project_root().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_readme_shows_what_its_command_prints() {
    let readme = page("README.md");
    let line = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let ran = run(&[&line.split(' ').collect::<Vec<_>>()], "");
    ran.gives(1, &blocks(&readme, "text").next().unwrap().lines().collect::<Vec<_>>());
    assert!(page("docs/cli.md").contains(&ran.out));
}

#[test]
fn every_command_on_a_tools_file_runs() {
    let (pages, mut count) = (pages(), 0);
    let lines = pages.iter().flat_map(|(_, page)| blocks(page, "sh")).flat_map(str::lines);
    for line in lines.filter_map(|line| line.strip_prefix("argwall ")) {
        if !line.contains("--tools") {
            continue;
        }
        // A bare file name is one of an example's, and an output goes to a new folder.
        let (scratch, mut words) = (Scratch::new(), Vec::<String>::new());
        for word in line.split_whitespace() {
            words.push(match word {
                _ if words.last().is_some_and(|option| option == "-o") => scratch.path(word),
                _ if word.starts_with("examples/") => format!("../../{word}"),
                _ => word.into(),
            });
        }
        let example = if line.starts_with("generate") { "firmware" } else { "billing" };
        let folder = project_root().join("examples").join(example);
        let ran = finish(command(&[]).args(words).current_dir(folder), b"");
        assert!(ran.status == 0 || ran.status == 1 && !line.starts_with("test"), "{line}\n{ran:?}");
        count += 1;
    }
    assert!(count >= 6, "{count}");
}

#[test]
fn every_policy_is_read() {
    let mut count = 0;
    for (path, page) in pages() {
        for policy in blocks(&page, "toml").filter(|block| !block.contains("[dependencies]")) {
            let read = Policy::from_toml(policy, None, path.parent());
            read.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            count += 1;
        }
    }
    assert!(count >= 4, "{count}");
    let policy = blocks(&page("README.md"), "toml").next().unwrap().to_owned();
    let policy = Policy::from_toml(&policy, None, Some(&project_root().join("examples/billing")));
    let builder = Guard::builder().policy(policy.unwrap()).lookups(["customer"]);
    builder.build(page("examples/billing/tools.json")).unwrap();
}

#[test]
fn the_sample_rules_compile() {
    let page = page("docs/rules.md");
    let table = page.lines().skip_while(|line| !line.starts_with("| To require")).skip(2);
    let rules: Vec<_> = (table.map_while(|row| row.split('`').nth(1)))
        .map(|rule| json!({"check": rule.replace(r"\|", "|")}))
        .collect();
    assert!(rules.len() >= 5);
    let policy =
        Policy::from_json(&json!({"tools": {"t": {"rules": rules}}}).to_string(), None, None);
    let tools = r#"[{"name": "t", "inputSchema": {"type": "object"}}]"#;
    Guard::builder().policy(policy.unwrap()).build(tools).unwrap();
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        kept.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            assert!(target.exists() && (fragment.is_empty() || has_heading()), "{path:?}: {link}");
        }
    }
}
