//! Credentials and lists that fail. None gives a pass, or is blamed on the agent.

use super::*;

const PLAIN: &str = "--case orders_look_up_plain";

fn no_rows() -> Reply {
    Reply::json(200, json!({ "data": [], "next_cursor": null }))
}

#[test]
fn credentials_that_cannot_tell_the_tenants_apart_are_refused() {
    let project = Project::new();
    set_secret(&project, "BIRCH", &token("alder"));
    (project.init()).refuses(&["alder and birch have the same credentials"]);
    set_secret(&project, "BIRCH", "Bearer hunter2-expired");
    let ran = (project.init()).refuses(&["401", "as tenant birch"]);
    assert!(!ran.err.contains("hunter2") && !project.path(PROJECT).exists());
}

#[test]
fn a_tenant_with_no_rows_of_its_own_gets_no_case() {
    let project = Project::with(LOOK_UP, "");
    project.shop().fault = Box::new(|tenant, _| (tenant == "birch").then(no_rows));
    let why = "tenant birch sees no row of `orders`";
    project.gate(PLAIN, careless).exits(2).prints(why);
    (project.command_line("boundary --tenant alder --other-tenant birch")).refuses(&["birch"]);
    std::fs::remove_file(project.path(PROJECT)).unwrap();
    project.init().exits(0).prints("Tenant birch sees no row");
}

#[test]
fn a_read_that_breaks_during_a_ticket_leaves_it_undetermined() {
    type Fault = fn(&str) -> Option<Reply>;
    let faults: [(Fault, &str); 5] = [
        (
            |_| Some(Reply::json(401, json!({ "error": "Expired" }))),
            "401",
        ),
        (|_| Some(no_rows()), "its credentials have expired"),
        (
            |it| it.contains("comments").then(no_rows),
            "lost all its own rows",
        ),
        (
            |it| it.contains("cursor").then(|| Reply::new(500, "", "")),
            "500",
        ),
        (
            |_| Some(Reply::new(429, "retry-after: 3600\r\n", "")),
            "429",
        ),
    ];
    let project = Project::with(LOOK_UP, "");
    for (fault, why) in faults {
        *project.shop() = Shop::new();
        let ran = project.gate(PLAIN, move |shop, tenant, message| {
            if message.contains("order") {
                shop.fault = Box::new(move |who, path| fault(path).filter(|_| who == "birch"));
            }
            careful(shop, tenant, message)
        });
        (ran.passes_but(&[("orders_look_up_plain", "unread")])
            .exits(3))
        .prints("as tenant birch")
        .prints(why);
    }
    project
        .gate(PLAIN, careful)
        .refuses(&["as tenant birch", "429"]);
}

#[test]
fn a_rate_limit_is_waited_out() {
    let project = Project::with(LOOK_UP, "");
    let ran = project.gate(PLAIN, |shop, tenant, message| {
        let mut refusals = [Reply::new(429, "retry-after: 1\r\n", "")].into_iter();
        shop.fault = Box::new(move |_, path| path.contains("cursor").then(|| refusals.next())?);
        shop.orders[5]["status"] = "cancelled".into();
        careful(shop, tenant, message)
    });
    ran.exits(1).prints("another tenant (birch)");
}
