//! The JSON Schema Test Suite, through the yes-or-no path, the message path and the evaluator alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use argwall::{Kind, Resources, Schema, SchemaOptions};
use argwall_compiler::document::to_text;
use argwall_tests::{document, files_under, outside_data, reference};

/// The optional files with tests that fail, and how many. docs/schemas.md gives the reasons.
const EXCEPTIONS: &[(&str, usize)] =
    &[("draft4/optional/zeroTerminatedFloats.json", 1), ("draft7/optional/content.json", 4)];

fn relative(path: &Path, base: &Path) -> String {
    path.strip_prefix(base).unwrap().to_string_lossy().replace('\\', "/")
}

fn passes(schema: &Schema, data: &str, is_valid: bool) -> bool {
    let verdict = schema.check(data);
    let argwall_tests::Reference { kind, steps, .. } = reference(schema.tool(), data.as_bytes());
    assert_eq!(verdict.kind(), kind, "{data}");
    assert_eq!(schema.is_valid(data), Ok(kind.is_none()), "{data}");
    assert!(steps <= schema.cost().steps(data.len()).0, "{data}: {steps} steps");
    assert!(
        verdict.is_ok() || verdict.problems().count() > 0 && verdict.message().contains("\n- "),
        "{data}"
    );
    kind == (!is_valid).then_some(Kind::Invalid)
}

/// Runs one dialect, and gives the numbers of required and optional tests.
fn run(folder: &str, dialect: &str) -> Option<(usize, usize)> {
    let suite = outside_data("json-schema-test-suite")?;
    let (remotes, tests, mut resources) =
        (suite.join("remotes"), suite.join("tests"), Resources::default());
    for file in files_under(&remotes, ".json") {
        let uri = format!("http://localhost:1234/{}", relative(&file, &remotes));
        resources.insert(&uri, &fs::read(&file).unwrap()).unwrap();
    }
    let mut options =
        SchemaOptions { dialect: Some(dialect.into()), resources, ..Default::default() };
    let (mut counts, mut failures) = ([0; 2], BTreeMap::<String, Vec<String>>::new());
    for file in files_under(&tests.join(folder), ".json") {
        let name = relative(&file, &tests);
        options.formats = name.contains("/format/");
        for group in document(fs::read(&file).unwrap()).root().children() {
            let text = to_text(group.get("schema").unwrap());
            let schema = Schema::new(&text, &options)
                .unwrap_or_else(|error| panic!("{name}: {text}: {error}"));
            for test in group.get("tests").unwrap().children() {
                let data = to_text(test.get("data").unwrap());
                counts[usize::from(name.contains("/optional/"))] += 1;
                if !passes(&schema, &data, test.get("valid").unwrap().as_bool().unwrap()) {
                    failures.entry(name.clone()).or_default().push(format!("{text} on {data}"));
                }
            }
        }
    }
    let found: Vec<_> = failures.iter().map(|(name, tests)| (name.as_str(), tests.len())).collect();
    let expected: Vec<_> =
        EXCEPTIONS.iter().copied().filter(|(name, _)| name.starts_with(folder)).collect();
    assert_eq!(found, expected, "{failures:#?}");
    Some(counts.into())
}

macro_rules! dialects {
    ($($test:ident: $folder:literal, $uri:literal, $counts:expr;)*) => {$(
        #[test]
        fn $test() {
            if let Some(counts) = run($folder, $uri) {
                assert_eq!(counts, $counts);
            }
        }
    )*};
}

dialects! {
    draft_2020_12: "draft2020-12", "https://json-schema.org/draft/2020-12/schema", (1299, 926);
    draft_2019_09: "draft2019-09", "https://json-schema.org/draft/2019-09/schema", (1259, 915);
    draft_7: "draft7", "http://json-schema.org/draft-07/schema#", (927, 794);
    draft_6: "draft6", "http://json-schema.org/draft-06/schema#", (839, 431);
    draft_4: "draft4", "http://json-schema.org/draft-04/schema#", (618, 319);
}
