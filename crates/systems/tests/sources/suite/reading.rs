//! What every source does.

use rigorrun_judge::value::Row;
use rigorrun_systems::source::Filter;
use serde_json::{Value, json};

use super::Fixture;
use crate::support::{changed, matches, refusal, selected};

pub async fn a_created_row_is_reported_once_and_then_selected<F: Fixture>() {
    let (system, mut source) = F::start().await;
    let source = &mut *source;
    assert_eq!(changed(source).await, json!([]));
    system.add(1, "kettle").await;
    assert_eq!(selected(source, F::TABLE, Filter::All).await, json!([]));

    let changes = changed(source).await;
    let created = &changes[0][2];
    assert_eq!(changes, json!([[F::TABLE, null, created]]));
    assert_eq!(
        json!([created["id"], created[F::TEXT]]),
        json!([1, "kettle"])
    );
    assert_eq!(
        selected(source, F::TABLE, Filter::All).await,
        json!([created])
    );
    assert_eq!(source.catalog()[F::TABLE].key, ["id"]);
    assert_eq!(changed(source).await, json!([]));
}

pub async fn filters_select_by_value_by_text_and_by_age<F: Fixture>() {
    let (system, mut source) = F::start().await;
    for (id, text) in (1..).zip(["Red Kettle", "100% wool", "lamp"]) {
        system.add(id, text).await;
    }
    source.advance().await.unwrap();
    for (values, count) in [
        (json!([1, "1", "2", 9]), 2),
        (json!(["01", "x", null]), 0),
        (json!([]), 0),
    ] {
        let found = matches(&mut *source, F::TABLE, "id", values.clone()).await;
        assert_eq!(found, count, "{values}");
    }
    let pairs = vec![vec![json!(1), json!("lamp")], vec![json!(3), json!("lamp")]];
    for (filter, limit, id) in [
        (Filter::In(vec!["id".into(), F::TEXT.into()], pairs), 9, 3),
        (Filter::Contains("d kETT".into()), 9, 1),
        (Filter::Contains("%".into()), 9, 2),
        (
            Filter::Mentions(vec!["l_mp".into(), "r%e".into(), "0% WOOL".into()]),
            9,
            2,
        ),
        (Filter::All, 1, 3),
    ] {
        let rows = source.select(F::TABLE, &filter, limit).await.unwrap();
        let ids: Value = rows.iter().map(|row: &Row| row["id"].clone()).collect();
        assert_eq!(ids, json!([id]));
    }
    assert!(refusal(source.select("nothing", &Filter::All, 1).await).contains("`nothing`"));
}

pub async fn a_rebase_skips_what_changed<F: Fixture>() {
    let (system, mut source) = F::start().await;
    source.release().await;
    system.add(1, "kettle").await;
    source.rebase().await.unwrap();
    assert_eq!(matches(&mut *source, F::TABLE, "id", json!([1])).await, 1);
    assert_eq!(changed(&mut *source).await, json!([]));
}
