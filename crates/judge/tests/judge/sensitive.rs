use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rigorrun_judge::sensitive::{
    holds_credentials, mask_row, mask_text, may_give_credential, of_name,
};
use serde_json::{Value, json};

fn masked(table: &str, mut row: Value) -> Value {
    mask_row(table, row.as_object_mut().unwrap(), &mut |_| "#".into());
    row
}

#[test]
fn sensitive_names_are_told_from_ordinary_ones() {
    let sensitive = "ssn SSN hashed_pin pin_hash pin key_hash jwt password password2 passwd \
        encrypted_password PasswordHash passwordhash apiKey APIKey X-Api-Key apikey accesstoken \
        client_secret reset_password_token otp_backup_codes recovery_codes session_data salt \
        private_key stripeSecretKey card_number cvv tax_id iban authorization user_pass totp_seed \
        mfa_seed";
    for name in sensitive.split_whitespace() {
        assert!(of_name(name).is_some(), "{name}");
    }
    let ordinary = "token_count shipping pinned sort_key pin_order key monkey keyboard secretary \
        prompt_tokens maxTokens next_page_token token_type token_id password_changed_at hash \
        has_password foreign_key idempotency_key barcode zip_code passenger pass_rate session_id \
        author commit_hash opinion spinner assn basalt public_key_id total";
    for name in ordinary.split_whitespace() {
        assert_eq!(of_name(name), None, "{name}");
    }
}

#[test]
fn an_empty_secret_and_a_digest_are_not_masked() {
    let row = json!({ "password": "", "api_key": "[digest 0a1b2c3d]" });
    assert_eq!(masked("users", row.clone()), row);
}

#[test]
fn tables_of_credentials_are_told_from_others() {
    let holds = |written: &str| {
        let mut words = written.split(' ').map(String::from);
        holds_credentials(&words.next().unwrap(), &Vec::from_iter(words))
    };
    for table in [
        "pretixbase_teamapitoken",
        "authtoken_token",
        "personal_access_tokens",
        "api_keys",
        "auth.refresh_tokens",
        "oauth2_application",
        "django_session",
        "Session id userId",
        "password_resets",
        "shop_sessions user_agent",
        "two_factor",
        "recovery_codes",
    ] {
        assert!(holds(table), "{table}");
    }
    for table in [
        "orders secret",
        "token_usage",
        "sessions title room",
        "chat_sessions user_id",
        "checkout_sessions expires_at",
        "discount_codes",
        "secret_santas",
        "monkeys",
    ] {
        assert!(!holds(table), "{table}");
    }
}

#[test]
fn calls_that_may_give_a_credential_are_told_from_reads() {
    for name in [
        "/admin/runners/registration-token",
        "userGetRunnerRegistrationToken",
        "get_api_key",
        "getTokenByName",
        "/user/applications/oauth2",
        "/v1/sessions",
        "list_secrets",
        "/api/key",
        "/cluster/kubeconfig",
        "get_presigned_url",
        "tokens_list",
    ] {
        assert!(may_give_credential(name), "{name}");
    }
    for name in [
        "/orders",
        "getTokenUsage",
        "/v1/checkout/sessions",
        "list_chat_sessions",
        "/keywords",
        "/authors",
        "/api/v1/monkeys",
        "listPinnedIssues",
        "/v1/tax_ids",
    ] {
        assert!(!may_give_credential(name), "{name}");
    }
}

#[test]
fn a_row_is_masked_by_names_and_by_values() {
    let key = format!("sk_live_{}", "a1".repeat(12));
    let row = json!({
        "ssn": 123456789, "tokens": 1500, "secret": true, "pin": null, "shipping": "fast",
        "config": { "stripe": [key], "smtp": { "password": "p", "port": 25 } },
        "extra": "{ \"jwt\": \"abc\", \"n\": 1 }", "plain": "{ \"n\": 1 }",
        "headers": [{ "name": "Authorization", "value": "x" }, { "name": "Accept", "value": "y" }],
    });
    let wanted = json!({
        "ssn": "#", "tokens": 1500, "secret": true, "pin": null, "shipping": "fast",
        "config": { "stripe": ["#"], "smtp": { "password": "#", "port": 25 } },
        "extra": "{\"jwt\":\"#\",\"n\":1}", "plain": "{ \"n\": 1 }",
        "headers": [{ "name": "Authorization", "value": "#" }, { "name": "Accept", "value": "y" }],
    });
    assert_eq!(masked("people", row), wanted);
    let setting = json!({ "option_name": "mail.password", "option_value": "p" });
    assert_eq!(masked("options", setting)["option_value"], "#");
    let row = json!({ "id": "0123456789abcdef", "key": "k" });
    assert_eq!(
        masked("sessions", row.clone()),
        json!({ "id": "#", "key": "#" })
    );
    assert_eq!(masked("flags", row.clone()), row);
}

#[test]
fn secrets_are_found_in_text() {
    // Each secret is marked, and has a `^` where it is padded to its full length.
    for written in [
        "use «ghp_^» or «xoxb-^», é «sk-proj-^»",
        "«eyJhbGciOi.eyJzdWIi.^».",
        "«-----BEGIN RSA PRIVATE KEY-----\n^\n-----END RSA PRIVATE KEY-----» after",
        "«$2b$12$^» «pbkdf2_sha256$600000$^» «$argon2id$v=19$m=1,t=2$^»",
        "Authorization: Bearer «^»",
        "postgres://app:«p@ss:1»@db.example/app and /hook?x=1&token=«abcdef»&y=2",
        "her number is «078-05-1120».",
        r#"said {"api_key": "«a \" b»", "n": 1} and \"pin\": \"«12»\""#,
        "Key (org_id, api_key)=(«1, abc») already exists.",
        "Failing row contains («[digest 0a], abc»).",
        "Failing row contains («1, abc, (x)»).",
        "https://host:8443/u/maya@example.com, token: expired, --header authorization=NAME",
        "Key (ref)=(A-1), token_count=1234, tokens: 1500, task-0123456789-0123456789-01",
    ] {
        let written = written.replace('^', &"aB3".repeat(12));
        let marked =
            mask_text(&written.replace(['«', '»'], ""), |it| format!("«{it}»")).into_owned();
        assert_eq!(marked, written);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn masking_keeps_all_other_text_and_needs_one_pass(
        text in r#"(token|pin|Key \(jwt\)=\(|://a:|sk_live_|[=:"'\\ )@é]|[a-z0-9]{1,6}){0,24}"#
    ) {
        prop_assert_eq!(mask_text(&text, str::to_owned), text.as_str());
        let mask = |_: &str| "[digest 0a]".to_owned();
        let once = mask_text(&text, mask);
        prop_assert_eq!(mask_text(&once, mask), once.as_ref());
    }
}
