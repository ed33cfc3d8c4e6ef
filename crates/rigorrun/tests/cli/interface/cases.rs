//! The list of cases.

use super::Interface;
use crate::support::*;

#[test]
fn a_broken_file_hides_no_other_case_and_placeholders_are_words() {
    let sandbox = Sandbox::new();
    sandbox.run(&["stripe", "init", "--twin", "--yes"]).exits(0);
    sandbox.write(".rigorrun/stripe/cases/a.yaml", "id: [");
    sandbox.write(".rigorrun/stripe/cases/z.yaml.txt", "");
    let page = Interface::open(&sandbox).page("/projects/stripe/cases");
    for part in [
        "a.yaml:1",
        "z.yaml.txt",
        "The same item, a second time",
        "In order ORD-‹a made-up code› the milk jug",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert!(!page.contains("{{"), "{page}");
}
