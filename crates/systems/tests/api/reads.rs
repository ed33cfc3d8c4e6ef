use std::sync::{Arc, Mutex};

use rigorrun_systems::api::Api;
use rigorrun_systems::read::CallRead;
use rigorrun_systems::source::{Filter, Source};
use serde_json::{Value, json};

use crate::support::{Server, all, changes, gap, read, reply, row};

/// An API whose one answer the test replaces.
struct Notes {
    api: Api,
    answer: Arc<Mutex<Value>>,
}

impl Notes {
    async fn open(first: Value, read: CallRead) -> Self {
        let answer = Arc::new(Mutex::new(first));
        let shared = Arc::clone(&answer);
        let server = Server::start(move |_| reply(shared.lock().unwrap().clone())).await;
        let api = server.notes(&[], vec![read]).await.unwrap();
        Self { api, answer }
    }

    async fn inferred(first: Value) -> Self {
        Self::open(first, read("listNotes")).await
    }

    fn answering(&mut self, answer: Value) -> &mut Api {
        *self.answer.lock().unwrap() = answer;
        &mut self.api
    }

    fn key(&self) -> &[String] {
        &self.api.catalog()["notes"].key
    }
}

fn keyed(key: &[&str]) -> CallRead {
    CallRead {
        key: key.iter().map(|&column| column.into()).collect(),
        ..read("listNotes")
    }
}

#[tokio::test]
async fn rows_are_compared_by_key_in_any_order() {
    let (a, b, c) = (
        json!({"id": 1, "t": "a"}),
        json!({"id": 2, "t": "b"}),
        json!({"id": 3, "t": "c"}),
    );
    let mut notes = Notes::inferred(json!([a, b])).await;
    assert_eq!(
        changes(notes.answering(json!([{"t": "b", "id": 2}, a]))).await,
        json!([])
    );
    let edited = json!({"id": 2, "t": "B"});
    assert_eq!(
        changes(notes.answering(json!([c, edited]))).await,
        json!([[b, edited], [a, null], [null, c]])
    );
}

#[tokio::test]
async fn a_bad_answer_is_never_rows_deleted_or_later_created() {
    let good = json!({"notes": [{"id": 1}, {"id": 2}]});
    let bad = [
        json!("Try again later."),
        json!(null),
        json!({}),
        json!({"message": "Slow down"}),
        json!({"notes": null}),
        json!({"notes": [], "error": "the index is down"}),
        json!({"notes": [], "ok": false}),
        json!({"notes": [{"id": 1}, {"id": 1}]}),
        json!({"notes": [{"id": 1}, {"text": "no key"}]}),
        json!({"notes": [{"id": 1}], "truncated": true}),
    ];
    for rows in [None, Some("$.notes"), Some("$.notes[*]")] {
        let read = CallRead {
            rows: rows.map(Into::into),
            ..read("listNotes")
        };
        let mut notes = Notes::open(good.clone(), read).await;
        for bad in &bad {
            println!("{rows:?} {bad}");
            gap(notes.answering(bad.clone())).await;
            assert!(notes.api.select("notes", &Filter::All, 9).await.is_err());
            assert!(
                gap(notes.answering(good.clone()))
                    .await
                    .contains("the read before")
            );
            assert_eq!(changes(&mut notes.api).await, json!([]));
        }
        let emptied = changes(notes.answering(json!({"notes": []}))).await;
        assert_eq!(emptied, json!([[{"id": 1}, null], [{"id": 2}, null]]));
    }
}

#[tokio::test]
async fn an_empty_list_gets_its_key_when_rows_appear() {
    let mut notes = Notes::inferred(json!({"notes": [], "total": 0})).await;
    assert!(notes.key().is_empty());
    let note = json!({"org_id": 7, "noteId": "n1"});
    assert_eq!(
        changes(notes.answering(json!({"notes": [note], "total": 1}))).await,
        json!([[null, note]])
    );
    assert_eq!(notes.key(), ["noteId"]);
}

#[tokio::test]
async fn an_empty_list_that_is_left_out_is_not_taken_for_an_object() {
    let mut notes = Notes::inferred(json!({"notes": null, "total": 0})).await;
    gap(notes.answering(json!({"notes": [{"id": 1}]}))).await;
    assert_eq!(all(&mut notes.api, "notes").await, [row(json!({"id": 1}))]);
}

#[tokio::test]
async fn a_key_is_asked_for_and_not_guessed() {
    let rows = json!([{"org_id": 1, "title": "a"}, {"org_id": 2, "title": "b"}]);
    let mut notes = Notes::inferred(rows.clone()).await;
    assert!(gap(&mut notes.api).await.contains("`key:`"));
    let mut notes = Notes::open(rows, keyed(&["org_id", "title"])).await;
    assert_eq!(changes(&mut notes.api).await, json!([]));
}

#[tokio::test]
async fn a_field_that_changes_between_reads_is_never_a_key() {
    let mut tick = 0;
    let server = Server::start(move |_| {
        tick += 1;
        reply(json!([{"id": tick, "sku": "kettle"}]))
    })
    .await;
    let api = server.notes(&[], vec![read("listNotes")]).await.unwrap();
    assert_eq!(api.catalog()["notes"].key, ["sku"]);
    let mut api = server.notes(&[], vec![keyed(&["id"])]).await.unwrap();
    assert!(gap(&mut api).await.contains("`id` changed"));
}

#[tokio::test]
async fn a_key_that_turns_out_to_change_is_a_gap() {
    let mut notes = Notes::open(json!([{"id": 1, "slug": "a", "n": 1}]), keyed(&["slug"])).await;
    let renamed = json!([{"id": 1, "slug": "b", "n": 2}]);
    assert!(
        gap(notes.answering(renamed))
            .await
            .contains("`slug` changed")
    );

    let at = |id: u8, text: &str| json!({"id": id, "text": text, "by": "ana"});
    let mut notes = Notes::inferred(json!([at(0, "a"), at(1, "b")])).await;
    assert!(
        gap(notes.answering(json!([at(0, "b")])))
            .await
            .contains("`id` changed")
    );
}

#[tokio::test]
async fn one_object_is_a_table_of_one_row() {
    let mut notes = Notes::inferred(json!({"theme": "dark", "tags": ["a"]})).await;
    let changed = changes(notes.answering(json!({"theme": "light", "tags": ["a"]}))).await;
    let settings = |theme| json!({"theme": theme, "tags": ["a"], "_read": 1});
    assert_eq!(changed, json!([[settings("dark"), settings("light")]]));

    let order = json!({"id": 4, "total": 4500, "items": [{"id": 1}]});
    let mut notes = Notes::inferred(order.clone()).await;
    assert_eq!(notes.key(), ["id"]);
    assert_eq!(all(&mut notes.api, "notes").await, [row(order)]);
}

#[tokio::test]
async fn several_lists_in_one_answer_need_rows() {
    let mut notes = Notes::inferred(json!({"open": [{"id": 1}], "shut": [{"id": 2}]})).await;
    assert!(gap(&mut notes.api).await.contains("($.open, $.shut)"));
}

#[tokio::test]
async fn several_reads_fill_one_table_and_may_overlap() {
    let server =
        Server::start(|asked| reply(json!([{"id": asked.number("org")}, {"id": 0}]))).await;
    let of = |org: u8| CallRead {
        args: row(json!({"org": org})),
        ..read("listNotes")
    };
    let mut api = server.notes(&["org"], vec![of(1), of(2)]).await.unwrap();
    assert_eq!(
        json!(all(&mut api, "notes").await),
        json!([{"id": 1}, {"id": 0}, {"id": 2}])
    );
}

#[tokio::test]
async fn an_error_names_its_read() {
    let server = Server::start(|_| reply(json!([]))).await;
    let wrong = [
        (read("listNote"), "nearest: listNotes"),
        (
            CallRead {
                rows: Some("notes[".into()),
                ..read("listNotes")
            },
            "not a JSONPath",
        ),
        (
            CallRead {
                args: row(json!({"typo": 1})),
                ..read("listNotes")
            },
            "takes no `typo`",
        ),
        (keyed(&["slug"]), "use the same one"),
    ];
    for (read, why) in wrong {
        let error = server
            .notes(&[], vec![keyed(&["id"]), read])
            .await
            .err()
            .unwrap();
        assert_eq!(error.read, Some(1));
        assert!(error.to_string().contains(why), "{error}");
    }
}
