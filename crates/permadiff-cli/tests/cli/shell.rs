//! Usage errors, completions and man pages.

use crate::support::*;

#[test]
fn misspellings_get_a_suggestion_and_never_exit_1() {
    let sandbox = Sandbox::new();
    sandbox.run("dif -f a").fails("'diff'");
    sandbox.run("diff -f a --prevous b").fails("'--previous'");
    sandbox.run("diff -f a -o markdwn").fails("similar value exists: 'markdown'");
    sandbox.run("diff -f a --live b --server").fails("cannot be used with");
    sandbox.run("apply -f a --dry-run=client").fails("--dry-run");
    sandbox.run("").fails("Usage:");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Sandbox::new().run(&format!("completions {shell}")).exits(0).prints("allow-replace");
    }
}

#[test]
fn each_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.run("man").exits(0).prints(".TH permadiff 1");
    sandbox.run("man --dir man1").exits(0);
    assert!(
        std::fs::read_to_string(sandbox.path().join("man1/permadiff-diff.1"))
            .unwrap()
            .contains(r"\-\-live")
    );
}
