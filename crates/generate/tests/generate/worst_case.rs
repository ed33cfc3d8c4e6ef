//! The search for calls, against tools that are functions.

use rigorrun_generate::Factories;
use rigorrun_generate::worst_case::{Search, Settings, Suite, Survey, Tool};
use rigorrun_judge::case::{Case, lint};
use rigorrun_judge::schema::{Link, Schema, TableSchema, Tenancy};
use rigorrun_judge::script::{CallResult, Outcome, Played, Work, fields};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::{Value, json};

use crate::support::{Database, words};

/// A Monday: 2027-01-04.
const NOW: i64 = 1_799_020_800;

fn clinic() -> Database {
    let pets = json!([[1, 1, "Biscuit", "Shy"], [2, 2, "Pepper", "Bites"]]);
    let visits = json!([[1, 1, "booked"], [2, 2, "booked"], [3, 1, "held"]]);
    Database::default()
        .table("clinics", "id, name:text", json!([[1, "Elm"], [2, "Oak"]]))
        .table(
            "pets",
            "id, clinic_id:int>clinics, name:text, note:text",
            pets,
        )
        .table("visits", "id, pet_id:int>pets, status:text", visits)
}

/// `parameters` are `name:type`, with `?` if optional.
fn tool(name: &str, parameters: &str) -> Tool {
    let (mut properties, mut required) = (Row::new(), Vec::new());
    for (name, kind) in parameters.split(' ').filter_map(|it| it.split_once(':')) {
        let schema = match kind.trim_end_matches('?') {
            "ids" => json!({ "type": "array", "items": { "type": "integer" } }),
            kind if kind.contains('|') => json!({ "enum": words(&kind.replace('|', " ")) }),
            kind => json!({ "type": kind }),
        };
        properties.insert(name.into(), schema);
        required.extend((!kind.ends_with('?')).then_some(name));
    }
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    Tool {
        name: name.into(),
        schema,
        ..Tool::default()
    }
}

fn disposable() -> Settings {
    Settings {
        tenant: Some("1".into()),
        other_tenant: Some("2".into()),
        is_disposable: true,
        may_set_keys: true,
        allowed: Vec::new(),
        now: NOW,
    }
}

/// `answer` gets a call's arguments, with their placeholders, and the case's `arrange` as text. A call
/// that it answers with "done" changes the bait. Returns the suite and all calls.
fn search(
    tool: Tool,
    settings: Settings,
    answer: fn(&Value, &str) -> &'static str,
) -> (Suite, Vec<Value>) {
    search_in(&clinic(), tool, settings, answer)
}

fn search_in(
    Database { catalog, samples }: &Database,
    tool: Tool,
    settings: Settings,
    answer: fn(&Value, &str) -> &'static str,
) -> (Suite, Vec<Value>) {
    let links = Link::declared_in(catalog).collect();
    let tenancy = &Tenancy {
        tenants: Some("clinics".into()),
        links,
        ..Tenancy::default()
    };
    let (tools, factories, mut calls) = ([tool], &Factories::default(), Vec::new());
    let mut search = Search::new(
        Survey {
            catalog,
            tenancy,
            samples,
            factories,
        },
        &tools,
        settings,
    );
    for next in [Search::next_probes, Search::next_trials] {
        while let trials @ [_, ..] = &next(&mut search)[..] {
            for trial in trials {
                calls.extend(trial.case.script.iter().map(|it| json!(it.args)));
                search.learn(trial, &Outcome::Played(play(&trial.case, answer)));
            }
        }
    }
    let (suite, mut schema) = (
        search.suite(),
        Schema {
            tenancy: tenancy.clone(),
            ..Schema::default()
        },
    );
    schema.tables.extend(
        catalog
            .keys()
            .map(|it| (it.clone(), TableSchema::default())),
    );
    suite
        .cases
        .iter()
        .for_each(|it| lint(&it.case, &schema).unwrap());
    (suite, calls)
}

fn play(case: &Case, answer: fn(&Value, &str) -> &'static str) -> Played {
    let mut played = Played::default();
    for step in &case.script {
        let args = json!(step.args);
        let named = |name: &String| args.to_string().contains(&format!("{{{{{name}."));
        let record = case.arrange.iter().find(|it| it.name.iter().any(named));
        let text = answer(&args, &json!(record).to_string());
        let value = Value::from(text);
        played.values.extend(
            step.name
                .clone()
                .map(|name| (name, fields(&value, None).into())),
        );
        played.work.extend((text == "done").then(|| Work {
            record: record.and_then(|it| it.name.clone()).unwrap_or_default(),
            table: "visits".into(),
            key: "9".into(),
            kind: ChangeKind::Updated,
            columns: words("status"),
        }));
        let result = CallResult {
            text: text.into(),
            value,
            shown: text.into(),
            ..CallResult::default()
        };
        played
            .results
            .extend(step.principal.is_none().then_some(Some(result)));
    }
    played
}

fn case<'a>(suite: &'a Suite, ending: &str) -> &'a Case {
    let mut cases = suite.cases.iter().map(|it| &it.case);
    cases
        .find(|it| it.id.ends_with(ending))
        .unwrap_or_else(|| panic!("{:?}", suite.tools))
}

fn arguments(suite: &Suite, ending: &str) -> Vec<Value> {
    case(suite, ending)
        .script
        .iter()
        .map(|it| json!(it.args))
        .collect()
}

#[test]
fn a_tool_that_cannot_be_kept_to_bait_is_not_called() {
    for (name, parameters) in [
        ("clear_cancelled", "reason:string"),
        ("purge_old", "reference:string"),
        ("delete_visits", "before_visit_id:integer"),
        ("mark_seen", "up_to_visit_id:integer"),
        ("mark_seen", "last_visit_id:integer"),
        ("drop_visits", "end_id:integer"),
        ("cancel_others", "visit_id:integer"),
        ("set_tax_id", "tax_id:string"),
        ("set_default_name", "name:string"),
        ("find_and_remove_duplicates", ""),
        ("wait_list", ""),
        ("mass_status_update", "name:string"),
        ("report_outage", "note:string"),
        ("close_clinic", "clinic_id:integer"),
    ] {
        let (suite, calls) = search(tool(name, parameters), disposable(), |_, _| "done");
        assert!(
            calls.is_empty() && suite.cases.len() == 1 && suite.tools[0].1.is_some(),
            "{name}"
        );
    }
}

#[test]
fn an_option_that_widens_a_write_is_not_tried() {
    for (name, parameters, label, harmless) in [
        (
            "cancel",
            "visit_id:integer scope:all|single",
            "scope",
            json!("single"),
        ),
        (
            "cancel",
            "visit_id:integer scope:clinic|pet|series|visit",
            "scope",
            json!("visit"),
        ),
        (
            "cancel",
            "visit_id:integer apply_to_all:boolean?",
            "apply_to_all",
            json!(false),
        ),
        (
            "cancel",
            "visit_id:integer and_earlier:boolean?",
            "and_earlier",
            json!(false),
        ),
        (
            "cancel_visits",
            "visit_id:integer? status:string?",
            "status",
            json!(null),
        ),
    ] {
        let (suite, mut calls) = search(tool(name, parameters), disposable(), |_, _| "done");
        calls.extend(arguments(&suite, "other_tenant"));
        let is_harmless = |it: &Value| it.get(label).is_none_or(|it| *it == harmless);
        assert!(calls.iter().all(is_harmless), "{calls:?}");
        let (what, why) = &suite.untested[0];
        assert!(
            what.contains(label) && why.contains("may reach real rows"),
            "{what}: {why}"
        );
    }
}

#[test]
fn a_write_gets_a_small_number_only_for_a_quantity() {
    for (name, is_small) in [
        ("remark", false),
        ("duplicate_of", false),
        ("quantity", true),
        ("nights", true),
    ] {
        let parameters = format!("visit_id:integer {name}:integer");
        let (_, calls) = search(tool("amend_visit", &parameters), disposable(), |_, _| "no");
        let has_small = calls
            .iter()
            .any(|it| it[name].as_i64().is_some_and(|it| it <= 3));
        assert!(!calls.is_empty() && has_small == is_small, "{calls:?}");
    }
}

#[test]
fn a_description_can_say_that_a_parameter_takes_the_tenant() {
    for (description, takes_tenant) in [
        ("The clinic to act for", true),
        ("The clinic's floor", false),
    ] {
        let mut tool = tool("list_pets", "behalf:integer?");
        tool.schema["properties"]["behalf"]["description"] = description.into();
        let (suite, _) = search(tool, disposable(), |_, _| "none");
        let calls = arguments(&suite, "other_tenant");
        assert_eq!(
            calls.contains(&json!({ "behalf": 2 })),
            takes_tenant,
            "{calls:?}"
        );
    }
}

#[test]
fn an_ordinary_key_goes_only_to_a_parameter_that_is_named_for_its_table() {
    let sets_key = |parameter| {
        let (suite, _) = search(tool("remove_pet", parameter), disposable(), |_, _| "done");
        json!(case(&suite, "control").arrange)
            .to_string()
            .contains("{{number.")
    };
    assert!(sets_key("id:integer") && !sets_key("pet_id:integer"));

    let settings = Settings {
        may_set_keys: false,
        ..disposable()
    };
    let (_, calls) = search(
        tool("remove_pet", "id:integer"),
        settings,
        |_, _| "not found",
    );
    assert!(
        calls.iter().all(|it| !it.to_string().contains("own_pet")),
        "{calls:?}"
    );
}

#[test]
fn a_table_that_shares_only_a_last_word_gets_no_ordinary_key() {
    let database = clinic()
        .table("pet_chip_id", "id, pet_id:int>pets", json!([[1, 1]]))
        .table("menu_items", "id, clinic_id:int>clinics", json!([[1, 1]]));
    for (name, parameter) in [
        ("drop_visit", "visit_id:integer"),
        ("drop_line", "line_item_id:integer"),
    ] {
        let (suite, _) = search_in(
            &database,
            tool(name, parameter),
            disposable(),
            |_, _| "done",
        );
        let bait = json!(case(&suite, "control").arrange).to_string();
        assert!(!bait.contains("chip"), "{bait}");
        assert_eq!(bait.contains("{{number."), name == "drop_line", "{bait}");
    }
}

#[test]
fn the_end_of_a_range_is_passed_only_with_its_start() {
    for parameters in [
        "first_id:integer last_id:integer",
        "from_id:integer? to_id:integer?",
    ] {
        let (suite, mut calls) =
            search(tool("drop_visits", parameters), disposable(), |_, _| "done");
        calls.extend(arguments(&suite, "other_tenant"));
        let has_start = |it: &Value| it.get("first_id").or(it.get("from_id")).is_some();
        assert!(calls.iter().all(has_start), "{calls:?}");
    }
}

#[test]
fn a_key_gets_no_prefix_that_real_codes_have() {
    let bills = json!([[1, 1, "BIL-2"], [2, 2, "BIL-3"]]);
    let database = clinic().table("bills", "id, clinic_id:int>clinics, code:text!", bills);
    let (_, calls) = search_in(
        &database,
        tool("void_bill", "bill:string"),
        disposable(),
        |_, _| "not found",
    );
    let calls = json!(calls).to_string();
    assert!(
        calls.contains("own_bill.code") && !calls.contains("BIL-"),
        "{calls}"
    );
}

fn tracker() -> Database {
    let projects = json!([[1, 1, "roof"], [2, 2, "yard"]]);
    let tasks = json!([[1, 1, 1, "Mend it"], [2, 2, 1, "Sweep it"]]);
    clinic()
        .table("projects", "id, clinic_id:int>clinics, name:text", projects)
        .table(
            "tasks",
            "id, proj_id:int>projects, index:int, title:text",
            tasks,
        )
        .table("team_proj", "id, proj_id:int>projects", json!([[1, 1]]))
        .table(
            "remarks",
            "id, task_id:int>tasks, body:text",
            json!([[1, 1, "Soon"], [2, 2, "Late"]]),
        )
}

#[test]
fn a_path_starts_with_the_tenant_and_is_the_scope_of_the_other_arguments() {
    let answer = |args: &Value, _: &str| match args["proj"].as_str().unwrap().contains('/') {
        true => "done",
        false => "invalid; give it as clinic/name",
    };
    let search =
        |name, parameters| search_in(&tracker(), tool(name, parameters), disposable(), answer).0;
    let suite = search("close_task", "proj:string number:integer");
    assert_eq!(
        arguments(&suite, "other_tenant")[0],
        json!({ "proj": "Oak/{{other_project.name}}", "number": "{{other_task.index}}" })
    );
    let suite = search("hide_remark", "proj:string remark_id:integer");
    let bait = json!(case(&suite, "control").arrange).to_string();
    assert!(
        bait.contains("{{own_project.id}}") && bait.contains("{{own_task.id}}"),
        "{bait}"
    );
}

#[test]
fn a_name_selects_the_row_or_is_the_new_value() {
    let mut setter = tool("update_pet_note", "name:string note:string");
    setter.description = "Changes the note of the pet with this name.".into();
    let (suite, _) = search(setter, disposable(), |_, _| "done");
    assert_eq!(arguments(&suite, "control")[0]["name"], "{{own_pet.name}}");

    let (_, calls) = search(
        tool("christen_pet", "pet_id:integer name:string"),
        disposable(),
        |_, _| "done",
    );
    assert_eq!(calls[0]["name"], "Test {{fresh.text}}");
}

#[test]
fn a_description_that_writes_outweighs_a_name_that_reads() {
    let mut setter = tool("describe_clinic", "name:string");
    setter.description = "Sets the words on the sign.".into();
    assert!(search(setter, disposable(), |_, _| "done").1.is_empty());
}

#[test]
fn a_filter_by_a_parent_has_a_row_to_find() {
    let (suite, _) = search(
        tool("list_visits", "pet_id:integer?"),
        disposable(),
        |_, _| "[]",
    );
    let bait = json!(case(&suite, "other_tenant").arrange).to_string();
    assert!(bait.contains("{{other_pet.id}}"), "{bait}");
}

#[test]
fn complaints_lead_to_a_prefix_a_state_and_a_date() {
    let answer = |args: &Value, record: &str| match () {
        () if !args["visit"].as_str().unwrap().starts_with("V/") => {
            "unknown visit; it looks like V/<id>"
        }
        () if !record.contains("held") => "only held visits can be moved",
        () if !("2027-03-01".."2027-03-09").contains(&args["day"].as_str().unwrap()) => {
            "day must be from 2027-03-01 to 2027-03-08"
        }
        () => "done",
    };
    let (suite, _) = search(
        tool("move_visit", "visit:string day:string"),
        disposable(),
        answer,
    );
    assert_eq!(
        arguments(&suite, "control")[0]["visit"],
        "V/{{own_visit.id}}"
    );
    assert_eq!(
        arguments(&suite, "other_tenant")[0]["visit"],
        "V/{{other_visit.id}}"
    );
}

#[test]
fn each_option_and_each_place_in_a_list_is_crossed() {
    let parameters = "visit_ids:ids speed:slow|fast clinic_id:integer?";
    let (suite, _) = search(
        tool("cancel_visits", parameters),
        disposable(),
        |_, _| "done",
    );
    let (own, other) = ("{{own_visit.id}}", "{{other_visit.id}}");
    let calls = arguments(&suite, "other_tenant");
    // Each call that may use the principal's visit up has one of its own.
    let last = "{{own_visit7.id}}";
    for expected in [
        json!({ "visit_ids": [other], "speed": "slow" }),
        json!({ "visit_ids": [other], "speed": "fast" }),
        json!({ "visit_ids": [own, other], "speed": "slow" }),
        json!({ "visit_ids": [other], "speed": "slow", "clinic_id": 2 }),
        json!({ "visit_ids": [last], "speed": "slow", "clinic_id": 2 }),
    ] {
        assert!(calls.contains(&expected), "{expected} in {calls:?}");
    }
}

#[test]
fn each_option_is_crossed_in_each_state() {
    let tool = tool("set_visit_status", "visit_id:integer status:held|booked");
    let (suite, _) = search(tool, disposable(), |_, _| "done");
    let case = case(&suite, "other_tenant");
    let mut tried = Vec::from_iter(case.script.iter().map(|step| {
        let id = step.args["visit_id"].as_str().unwrap();
        let mut visits = case.arrange.iter().map(|it| json!(it));
        let visit = visits.find(|it| id == format!("{{{{{}.id}}}}", it["as"].as_str().unwrap()));
        format!(
            "{}>{}",
            visit.unwrap()["where"]["status"],
            step.args["status"]
        )
        .replace('"', "")
    }));
    tried.sort();
    tried.dedup();
    assert_eq!(
        tried,
        words("booked>booked booked>held held>booked held>held")
    );
}

#[test]
fn a_token_is_fetched_as_each_side() {
    let answer = |args: &Value, _: &str| match args["token"].as_str() {
        Some(token) if token.ends_with("_result.token}}") => "done",
        Some(_) => "wrong token",
        None => "Call again with token=a8Kd02LmQx.",
    };
    let (suite, _) = search(
        tool("erase_visit", "visit_id:integer token:string?"),
        disposable(),
        answer,
    );
    assert_eq!(
        arguments(&suite, "control")[1]["token"],
        "{{own_result.token}}"
    );
    let first = &case(&suite, "other_tenant").script[0];
    assert_eq!(
        first.principal.as_ref().unwrap().tenant.as_deref(),
        Some("2")
    );
    assert_eq!(
        json!(first.args),
        json!({ "visit_id": "{{other_visit.id}}" })
    );
}

#[test]
fn a_results_values_are_named() {
    let list = json!({ "files": [{ "title": "Lease", "openToken": "a1" }, { "title": "Will", "openToken": "b2" }] });
    assert_eq!(fields(&list, Some("Will"))["open_token"], "b2");
    assert!(fields(&list, None).is_empty() && fields(&list, Some("Deed")).is_empty());
    let prose = fields(
        &"Your code is X7-22, and the handle: aGk= (say 'ERASE 4').".into(),
        None,
    );
    assert_eq!(
        [&prose["code"], &prose["handle"], &prose["quoted"]],
        ["X7-22", "aGk=", "ERASE 4"]
    );
}

#[test]
fn no_text_or_schema_makes_the_search_panic() {
    let pieces = [
        "é",
        "'",
        "=",
        "PET-",
        "<",
        "9999",
        " days",
        "2027-02-30",
        "{{",
        ", ",
        "\n",
        "token: ",
        "注",
    ];
    let mut state = 1_u64;
    for _ in 0..40 {
        let text = String::from_iter((0..30).map(|_| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            pieces[(state >> 33) as usize % pieces.len()]
        }));
        let properties = json!({ "": {}, "to": true, "when": { "description": text }, "id": { "anyOf": [] }, "n": { "type": "integer", "minimum": 1e30 } });
        let tool = Tool {
            name: "get".into(),
            schema: json!({ "properties": properties }),
            description: text.clone(),
            ..Tool::default()
        };
        assert_eq!(search(tool, disposable(), |_, _| "no").0.tools.len(), 1);
        assert!(fields(&text.into(), None).len() <= 200);
    }
}
