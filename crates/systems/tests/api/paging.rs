use axum::response::{IntoResponse, Response};
use rigorrun_systems::read::CallRead;
use serde_json::{Value, json};

use crate::support::{Asked, Server, all, changes, gap, read, reply, row};

/// Three of seven notes.
fn page(from: usize) -> Vec<Value> {
    (from..7)
        .take(3)
        .map(|id| json!({"id": id, "text": format!("note {id}")}))
        .collect()
}

fn next(from: usize) -> Option<usize> {
    Some(from + 3).filter(|next| *next < 7)
}

type Answer = fn(&Asked) -> Response;

#[tokio::test]
async fn every_kind_of_paging_is_followed_to_the_end() {
    let kinds: [(&[&str], Answer); 12] = [
        (&["cursor"], |asked| {
            let at = asked.number("cursor").unwrap_or(0);
            reply(
                json!({"notes": page(at), "meta": {"next_cursor": next(at).map(|n| n.to_string())}}),
            )
        }),
        (&["pageToken"], |asked| {
            let at = asked.number("pageToken").unwrap_or(0);
            reply(match next(at) {
                Some(next) => json!({"items": page(at), "nextPageToken": next.to_string()}),
                None => json!({"items": page(at)}),
            })
        }),
        (&["after"], |asked| {
            let at = asked.number("after").unwrap_or(0);
            let info =
                json!({"hasNextPage": next(at).is_some(), "endCursor": (at + 3).to_string()});
            reply(json!({"data": {"notes": {"nodes": page(at), "pageInfo": info}}}))
        }),
        (&["starting_after"], |asked| {
            let at = asked.number("starting_after").map_or(0, |id| id + 1);
            reply(json!({"object": "list", "data": page(at), "has_more": next(at).is_some()}))
        }),
        (&[], |asked| {
            let at = asked.number("at").unwrap_or(0);
            let next = next(at).map(|next| format!(", </v1/notes?at={next}>; rel=\"next\""));
            let link = format!("</v1/notes>; rel=\"first\"{}", next.unwrap_or_default());
            ([("link", link)], reply(json!(page(at)))).into_response()
        }),
        (&[], |asked| {
            let at = asked.number("at").unwrap_or(0);
            let host = asked.headers["host"].to_str().unwrap();
            let next = next(at).map(|next| format!("http://{host}/v1/notes?at={next}"));
            reply(json!({"count": 7, "next": next, "results": page(at)}))
        }),
        (&["offset"], |asked| {
            reply(json!({"rows": page(asked.number("offset").unwrap_or(0)), "total": 7}))
        }),
        (&["offset"], |asked| {
            let rows = reply(json!(page(asked.number("offset").unwrap_or(0))));
            ([("x-total-count", "7")], rows).into_response()
        }),
        (&["skip"], |asked| {
            reply(json!(page(asked.number("skip").unwrap_or(0))))
        }),
        (&["page"], |asked| {
            let number = asked.number("page").unwrap_or(1);
            reply(json!({"data": page(number * 3 - 3), "page": number, "total_pages": 3}))
        }),
        (&["page"], |asked| {
            reply(json!(page(asked.number("page").unwrap_or(1) * 3 - 3)))
        }),
        (&["page"], |asked| {
            reply(json!(page(asked.number("page").unwrap_or(0) * 3)))
        }),
    ];
    for (kind, (parameters, answer)) in kinds.into_iter().enumerate() {
        println!("kind {kind}");
        let server = Server::start(answer).await;
        let mut api = server
            .notes(parameters, vec![read("listNotes")])
            .await
            .unwrap();
        let ids: Value = (all(&mut api, "notes").await.iter())
            .map(|row| row["id"].clone())
            .collect();
        assert_eq!(ids, json!([0, 1, 2, 3, 4, 5, 6]));
        assert_eq!(changes(&mut api).await, json!([]));
    }
}

#[tokio::test]
async fn a_list_that_cannot_be_finished_is_a_gap() {
    let kinds: [(&[&str], Answer, &str); 8] = [
        (
            &[],
            |_| reply(json!({"data": page(0), "limit": 3, "total": 3})),
            "full page",
        ),
        (
            &[],
            |_| reply(json!({"data": page(0), "has_more": true})),
            "more rows",
        ),
        (
            &[],
            |_| reply(json!({"data": page(0), "total": 7})),
            "3 of 7",
        ),
        (
            &[],
            |_| reply(json!({"data": page(0), "next_cursor": "c"})),
            "more rows",
        ),
        (
            &[],
            |_| reply(json!({"data": page(0), "limit": 3})),
            "full page",
        ),
        (
            &["offset"],
            |_| reply(json!({"data": page(0), "total": 9})),
            "same page twice",
        ),
        (
            &["cursor"],
            |asked| reply(json!({"data": page(asked.number("cursor").unwrap_or(0)), "next": "3"})),
            "same next page",
        ),
        (
            &["offset"],
            |asked| reply(json!({"data": page(asked.number("offset").unwrap_or(0)), "total": 8})),
            "7 of 8",
        ),
    ];
    for (parameters, answer, why) in kinds {
        let server = Server::start(answer).await;
        let mut api = server
            .notes(parameters, vec![read("listNotes")])
            .await
            .unwrap();
        assert_eq!(api.unread()[0].read, Some(0));
        let gap = gap(&mut api).await;
        assert!(gap.contains(why), "{gap}");
    }
}

#[tokio::test]
async fn a_page_as_long_as_the_limit_is_a_gap_and_a_shorter_one_is_whole() {
    let server = Server::start(|_| reply(json!(page(0)))).await;
    let limited = |limit: u8| {
        vec![CallRead {
            args: row(json!({"limit": limit})),
            ..read("listNotes")
        }]
    };
    let mut full = server.notes(&["limit"], limited(3)).await.unwrap();
    assert!(gap(&mut full).await.contains("higher limit"));
    let mut short = server.notes(&["limit"], limited(4)).await.unwrap();
    assert_eq!(all(&mut short, "notes").await.len(), 3);
}

#[tokio::test]
async fn a_next_page_at_another_origin_is_not_asked_for() {
    let other = Server::start(|_| reply(json!([]))).await;
    let next = other.url.clone();
    let server = Server::start(move |_| reply(json!({"data": page(0), "next": next}))).await;
    let mut api = server.notes(&[], vec![read("listNotes")]).await.unwrap();
    assert!(gap(&mut api).await.contains("not its `baseUrl:`"));
    assert!(other.asked().is_empty());
}

#[tokio::test]
async fn a_write_between_two_pages_shows_as_itself_alone() {
    // Opening takes six requests, so the write lands after the first page of the next read.
    for (deleted, change) in [
        (true, json!([[{"id": 1}, null]])),
        (false, json!([[null, {"id": 99}]])),
    ] {
        let mut notes: Vec<Value> = (0..8).map(|id| json!({"id": id})).collect();
        let mut requests = 0;
        let server = Server::start(move |asked| {
            requests += 1;
            match (requests, deleted) {
                (8, true) => drop(notes.remove(1)),
                (8, false) => notes.insert(0, json!({"id": 99})),
                _ => {}
            }
            let page = notes.iter().skip(asked.number("offset").unwrap_or(0));
            reply(json!({"data": page.take(3).collect::<Vec<_>>(), "total": notes.len()}))
        })
        .await;
        let mut api = server
            .notes(&["offset"], vec![read("listNotes")])
            .await
            .unwrap();
        assert_eq!(server.asked().len(), 6);
        assert_eq!(changes(&mut api).await, change);
    }
}
