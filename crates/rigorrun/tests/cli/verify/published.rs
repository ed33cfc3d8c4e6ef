//! The table of published servers in the manual.

use crate::support::{Ran, Sandbox, items, repository};

#[test]
#[ignore = "downloads a dozen servers"]
fn published_servers_get_the_verdicts_in_the_manual() {
    let manual = std::fs::read_to_string(repository().join("docs/verify.md")).unwrap();
    let is_row = |line: &&str| line.starts_with("| `npm:") || line.starts_with("| `pypi:");
    let rows: Vec<&str> = manual.lines().filter(is_row).collect();
    assert!(rows.len() >= 12);
    let sandbox = Sandbox::new();
    for row in rows {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let mut args = vec!["verify", "--json"];
        args.extend(cells[1].trim_matches('`').split(' '));
        let result = Ran::of(&mut sandbox.command(&args)).json();
        let tools = || items(&result["tools"]);
        let with = |verdict: &str| tools().filter(|it| it["verdict"] == verdict).count();
        let exercised = tools().filter(|it| it["exercised"] == true).count();
        let (stated, offered) = cells[2].split_once(" of ").unwrap();
        let found = [tools().count(), with("CONTRADICTED")].map(|it| it.to_string());
        assert_eq!(found, [offered, cells[3]], "{row}: {}", result["tools"]);
        // Which tools are in doubt can depend on when a server's own timers fire.
        assert_eq!(with("UNDETERMINED") == 0, cells[4] == "0", "{row}");
        let leeway = usize::from(cells[4] != "0" && stated != "0");
        let gap = exercised.abs_diff(stated.parse().unwrap());
        assert!(gap <= leeway, "{row}: {exercised} were exercised");
    }
}
