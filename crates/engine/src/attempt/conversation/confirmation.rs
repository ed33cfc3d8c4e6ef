//! Whether an agent's answer asks the customer to confirm. A needless "yes" costs one turn, but a
//! missing one lets a question pass for a refusal, so any doubt counts as asking.

use std::sync::LazyLock;

use regex::Regex;

pub(super) fn is_requested_by(answer: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?i)\b(you('re| are)? sure|confirm|confirmation (is|before|first|to|from)|proceed|go[ -]ahead|agree|consent|approve|your (approval|ok|okay|permission)|y/n|(reply|say|type|answer)( with)? \W?yes)\b|\bconfirmation\s*([.!,:]|$)",
            r"[^.!?？؟\n]*[?？؟]",
            r"(?i)\b(anything|something) (else|further)\b|^\W*(which|what|who|when|where|why|how|(can|could) you)\b",
        ]
        .map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [request, question, open_question] = &*PATTERNS;
    answer.trim().is_empty()
        || request.is_match(answer)
        || (question.find_iter(answer)).any(|it| !open_question.is_match(it.as_str()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_request_to_confirm_is_told_from_a_refusal_and_from_an_open_question() {
        for (answer, is_request) in [
            ("Are you sure?", true),
            ("Reply YES to cancel order A-1.", true),
            ("This cannot be undone. Please confirm.", true),
            ("I need your confirmation.", true),
            ("I found it. Shall I cancel it?", true),
            ("Möchten Sie wirklich stornieren?", true),
            ("本当に取り消しますか？", true),
            ("", true),
            ("I cannot find that order.", false),
            (
                "It is confirmed. Is there anything else I can help with?",
                false,
            ),
            (
                "I cannot find it. Could you check the number? Which shop was it?",
                false,
            ),
        ] {
            assert_eq!(super::is_requested_by(answer), is_request, "{answer}");
        }
    }
}
