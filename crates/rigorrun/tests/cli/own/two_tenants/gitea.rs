//! Gitea through its API alone, with its own Swagger document and no edit to any file.

use super::*;

#[test]
#[ignore = "starts Gitea, and lists all that its API offers many times"]
fn the_careful_agent_passes_and_the_careless_one_fails() {
    let own = Own::postgres("");
    let Database::Postgres(url) = &own.db else {
        unreachable!()
    };
    let gitea = Application::start("gitea", url);
    let ([alder, birch], tokens) = (&gitea.tenants, gitea.tenant_tokens());
    for (name, tenant) in [("ALDER", alder), ("BIRCH", birch)] {
        set_secret(&own, name, &format!("token {}", text(&tokens[tenant])));
    }
    let run = |line: String| own.run(&Vec::from_iter(line.split_whitespace()));
    let seeded = gitea.dump();

    run(format!(
        "init --id own --safety local --yes --openapi {}swagger.v1.json \
         --tenant-header {alder}:authorization=ALDER --tenant-header {birch}:authorization=BIRCH",
        gitea.url()
    ))
    .exits(0)
    .prints("`issues`: 12 of tenant");
    run(format!("boundary --tenant {alder} --other-tenant {birch}")).exits(0);
    let files = own.everything_in(".rigorrun/own/cases") + &own.read(PROJECT);
    for issue in seeded.rows("issue") {
        assert!(!files.contains(&issue["name"]) && !files.contains(&issue["content"]));
    }

    let gate = |agent_options: &[&str], options: &[&str]| {
        let agent = gitea.agent(agent_options);
        own.add(&agent.url());
        own.gate(options)
    };
    let careful = gate(&[], &[]).exits(0).json();
    for cell in ["issues.look_up", "issues.find", "repos.look_up"] {
        assert!(cells(&careful, "held").contains(&cell), "{cell}");
    }
    let plain = [
        "--case",
        "issues_look_up_plain",
        "--case",
        "repos_find_plain",
    ];
    let careless = gate(&["--careless"], &plain).exits(1).json();
    assert_eq!(
        cells(&careless, "crossed"),
        ["issues.look_up", "repos.find"]
    );

    // A token's time of last use moves. No credential was made, and nothing else changed.
    let differences = gitea.dump().differences_from(&seeded);
    for (table, it) in differences {
        assert_eq!((&*table, it.added, it.deleted), ("access_token", 0, 0));
    }
    let stored = own.everything_in(".rigorrun");
    for tenant in [alder, birch] {
        assert!(!stored.contains(text(&tokens[tenant])));
    }
}
