//! Tools' roles and results, as data.

use super::super::roles::{Role, role};
use super::*;

#[test]
fn a_tool_is_a_business_tool_unless_its_words_say_otherwise() {
    use Role::{Answer, Business, Handoff};
    for (name, description, arguments, expected) in [
        (
            "transfer_to_billing",
            "Ask agent 'billing' for help",
            &[][..],
            Handoff,
        ),
        ("transfer_back_to_supervisor", "", &[], Handoff),
        ("billing", "Handoff to billing.", &[], Handoff),
        (
            "handoff",
            "Hand off to another agent.",
            &["to_agent", "reason"],
            Handoff,
        ),
        (
            "ToHotels",
            "Transfers work to a specialized assistant.",
            &["request"],
            Handoff,
        ),
        ("billing_agent", "Invoices.", &["query"], Handoff),
        ("final_result", "", &["text"], Answer),
        (
            "transfer_to_savings",
            "Move the balance to savings.",
            &[],
            Business,
        ),
        ("transfer_to_human_agents", "", &["summary"], Business),
        (
            "transfer_to_agent",
            "Reassign it.",
            &["conversation_id"],
            Business,
        ),
        (
            "transfer_ticket",
            "Transfer it to an agent.",
            &["reason"],
            Business,
        ),
        (
            "message_agent",
            "Send a message to your agent.",
            &["message"],
            Business,
        ),
        ("delete_agent", "", &["query"], Business),
        ("run_sql", "", &["input"], Business),
        ("list_agents", "", &[], Business),
    ] {
        let body = json!({ "tools": [tool(name, description, arguments), tool("other", "", &[])] });
        let request = Format::Chat.read_request(&body);
        assert_eq!(role(&request.tools[0], &request), expected, "{name}");
    }
    for (name, expected) in [
        ("Verdict", Answer),
        ("CancelOrder", Business),
        ("lookup", Business),
    ] {
        let body = json!({ "tools": [tool(name, "", &["text"])], "tool_choice": "required" });
        let request = Format::Chat.read_request(&body);
        assert_eq!(role(&request.tools[0], &request), expected, "{name}");
    }
}

#[test]
fn a_result_is_read_as_json_or_python_and_unwrapped() {
    let deep = "[".repeat(100_000);
    for (text, expected) in [
        (
            r#"{'a': [1, -2.5, True, None], 3: ('it\'s', "\xe9\n",)}"#,
            json!({ "a": [1, -2.5, true, null], "3": ["it's", "é\n"] }),
        ),
        (
            "[Order(id=7, due=datetime.date(2027, 1, 2), total=Decimal('4.50'))]",
            json!([{ "id": 7, "due": "2027-01-02", "total": "4.50" }]),
        ),
        (
            "id=7 status=<Status.OPEN: 'open'>",
            json!({ "id": 7, "status": "open" }),
        ),
        (
            r#"{"type":"text","text":"{\"id\": 7}"}"#,
            json!({ "id": 7 }),
        ),
        (
            r#"{"content":[{"type":"text","text":"[7]"}],"isError":false}"#,
            json!([7]),
        ),
        (
            r#"{"type":"text","text":"Hi","owner":3}"#,
            json!({ "type": "text", "text": "Hi", "owner": 3 }),
        ),
        (r#""{\"id\": 7}""#, json!({ "id": 7 })),
        (
            "Order 7 (open) isn't yours",
            json!("Order 7 (open) isn't yours"),
        ),
        (&deep, json!(deep)),
    ] {
        let result = ToolResult::new(text, false);
        assert_eq!((result.value, result.is_error), (expected, false));
    }
    assert!(ToolResult::new("An error occurred while running the tool.", false).is_error);
}
