//! Sources that take calls. The fixture offers `create_note`, which takes a `text`.

use serde_json::json;

use super::Fixture;
use crate::support::{changed, refusal, row};

pub async fn a_call_is_made_once_and_an_unknown_one_is_refused<F: Fixture>() {
    let (_system, mut source) = F::start().await;
    let (callable, args) = (
        source.as_callable().unwrap(),
        row(json!({"text": "né \"x\""})),
    );
    callable.check_call("create_note").unwrap();
    assert!(refusal(callable.check_call("create_nte")).contains("create_note"));
    assert!(refusal(callable.call("create_nte", &args).await).contains("create_note"));
    let note = callable.call("create_note", &args).await.unwrap();
    assert_eq!(note, json!({"id": 1, "text": args["text"]}));
    assert_eq!(changed(&mut *source).await, json!([[F::TABLE, null, note]]));
}
