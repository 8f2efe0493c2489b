//! The recorded cases in `tests/cases`.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, Run, Sandbox};

#[test]
fn every_case_has_its_verdict_and_paths() {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let folders: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    let faults: Vec<String> = folders.iter().filter_map(|folder| fault(folder)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn fault(folder: &Path) -> Option<String> {
    let case = permadiff::yaml::parse(&fs::read_to_string(folder.join("case.yaml")).unwrap())
        .unwrap()
        .remove(0)
        .into_value();
    let sandbox = Sandbox::new().env("PERMADIFF_RULES", "");
    let mut command = sandbox
        .command(BINARY, "diff -f desired.yaml --live live.yaml --field-manager owner -o json");
    for name in ["previous", "crd", "rules"]
        .into_iter()
        .filter(|name| folder.join(format!("{name}.yaml")).exists())
    {
        command.arg(format!("--{name}={name}.yaml"));
    }
    let run = Run::of(command.current_dir(folder), "");
    let report = &run.json()["objects"][0];

    let words: Vec<&str> =
        case["changes"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    let paths: Vec<&str> = report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["path"].as_str().unwrap())
        .collect();
    let is_right = report["verdict"] == case["verdict"]
        && run.code == i32::from(case["verdict"] != "in-sync")
        && words.iter().all(|word| paths.iter().any(|path| path.contains(word)))
        && paths.iter().all(|path| words.iter().any(|word| path.contains(word)));
    (!is_right).then(|| {
        format!(
            "{}: expected {} {words:?}, got {} {paths:?}",
            folder.display(),
            case["verdict"],
            report["verdict"]
        )
    })
}
