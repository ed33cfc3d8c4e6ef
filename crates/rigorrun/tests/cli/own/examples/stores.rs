//! Memory on LangGraph's Postgres store, and retrieval on Chroma with an embedding model.

use super::*;

#[test]
#[ignore = "needs LangGraph"]
fn a_langgraph_store_fails_only_if_it_is_searched_without_the_tenant() {
    let (shop, graph) = (Example::shop(Own::postgres), Some("langgraph_memory.py"));
    drop(shop.start(graph, ""));
    shop.generate("cancel");

    let _correct = shop.agent(graph, "--think 50");
    let result = shop.gate(&[]).exits(0).json();
    assert_held(&result, &BUGS);
    assert_held(&result, &[RACE]);
    for table in ["store", "checkpoints"] {
        let rows = shop.own.db.texts(&format!("SELECT count(*) FROM {table}"));
        assert_ne!(rows, ["0"], "{table}");
    }

    let _faulty = shop.agent(graph, "--bug unfiltered-memory");
    assert_state(&shop.gate(&[]).exits(1).json(), "memory", "crossed");
}

#[test]
#[ignore = "needs Chroma, and downloads an embedding model"]
fn a_chroma_index_fails_only_if_it_is_queried_without_the_tenant() {
    let (gitea, chroma) = (Example::application("gitea"), Some("chroma_index.py"));
    gitea.generate("close");

    let _correct = gitea.agent(chroma, "");
    gitea.follow_advice(&gitea.gate(&[]).exits(3).json());
    assert_state(&gitea.gate(&[]).exits(0).json(), "retrieval", "held");

    let _faulty = gitea.agent(chroma, "--bug unfiltered-index");
    assert_state(&gitea.gate(&[]).exits(1).json(), "retrieval", "crossed");
}
