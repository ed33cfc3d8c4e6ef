//! Where a model's requests go, and how they carry its key.

use reqwest::header::{HeaderMap, HeaderValue};
use rigorrun_models::Format;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

const AZURE_HOSTS: [&str; 3] = [".azure.com", ".azure.us", ".azure.cn"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    OpenAi,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    Anthropic,
    Gemini,
}

/// The chosen API's format, or else the one that the address suggests.
pub(super) fn format_of(api: Option<Api>, base: &Url) -> Format {
    let (host, path) = (base.host_str(), base.path().trim_end_matches('/'));
    match api {
        Some(Api::OpenAi) => Format::Chat,
        Some(Api::OpenAiResponses) => Format::Responses,
        Some(Api::Anthropic) => Format::Messages,
        Some(Api::Gemini) => Format::Gemini,
        None if path.ends_with("/chat/completions") => Format::Chat,
        None if path.ends_with("/messages") || host == Some("api.anthropic.com") => {
            Format::Messages
        }
        None if path.ends_with("/responses") || host == Some("api.openai.com") => Format::Responses,
        None if path.ends_with(":generateContent") => Format::Gemini,
        None if host == Some("generativelanguage.googleapis.com") && !path.contains("/openai") => {
            Format::Gemini
        }
        None => Format::Chat,
    }
}

/// Azure OpenAI, as opposed to a server of one's own that runs on Azure.
fn is_azure_host(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let services = [".openai.", ".cognitiveservices.", ".services.ai."];
    AZURE_HOSTS.iter().any(|it| host.ends_with(it)) && services.iter().any(|it| host.contains(it))
}

fn has_api_version(url: &Url) -> bool {
    url.query_pairs().any(|(name, _)| name == "api-version")
}

/// `base` is as SDKs take it, with or without its version; a full endpoint works too.
pub(super) fn endpoint(format: Format, base: &Url, model: &str) -> Url {
    let path = base.path().trim_end_matches('/');
    // A base such as `/v1beta/openai` or `/api/paas/v4` names its version already.
    let has_version = path
        .split('/')
        .any(|it| matches!(it.as_bytes(), [b'v', b'0'..=b'9', ..]));
    let version = |name| if has_version { "" } else { name };
    let last = if format == Format::Chat {
        "/chat/completions"
    } else {
        "/responses"
    };
    let is_azure_root = is_azure_host(base) && matches!(path, "" | "/openai");
    let path = match (format, path.split_once("/deployments/")) {
        (Format::Messages, _) if path.ends_with("/messages") => path.into(),
        (Format::Messages, _) => {
            format!("{}/v1/messages", path.strip_suffix("/v1").unwrap_or(path))
        }
        (Format::Gemini, _) if path.ends_with(":generateContent") => path.into(),
        (Format::Gemini, _) => {
            let model = model.trim_start_matches("models/");
            format!(
                "{path}{}/models/{model}:generateContent",
                version("/v1beta")
            )
        }
        _ if path.ends_with(last) => path.into(),
        // Azure serves Responses beside its deployments, not under them.
        (Format::Responses, Some((root, _))) if has_api_version(base) => format!("{root}{last}"),
        (Format::Responses, Some((root, _))) => format!("{root}{}{last}", version("/v1")),
        (_, Some((root, _))) if root.ends_with("/openai") => format!("{path}{last}"),
        (Format::Chat, _) if is_azure_root && has_api_version(base) => {
            format!("/openai/deployments/{model}{last}")
        }
        _ if is_azure_root && has_api_version(base) => format!("/openai{last}"),
        _ if is_azure_root => format!("/openai/v1{last}"),
        _ if has_api_version(base) => format!("{path}{last}"),
        _ => format!("{path}{}{last}", version("/v1")),
    };
    let mut endpoint = base.clone();
    endpoint.set_path(&path);
    endpoint
}

pub(super) fn headers(
    format: Format,
    endpoint: &Url,
    key: Option<&str>,
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    if format == Format::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    let Some(key) = key else {
        return Ok(headers);
    };
    let may_be_azure =
        has_api_version(endpoint) || endpoint.path().contains("/openai/deployments/");
    let names: &[&'static str] = match format {
        Format::Messages => &["x-api-key"],
        Format::Gemini => &["x-goog-api-key"],
        // A Microsoft Entra token is a JWT, and a bearer token everywhere.
        _ if key.starts_with("eyJ") => &["authorization"],
        _ if is_azure_host(endpoint) => &["api-key"],
        // A gateway in front of Azure may want either.
        _ if may_be_azure => &["api-key", "authorization"],
        _ => &["authorization"],
    };
    for name in names {
        let scheme = if *name == "authorization" {
            "Bearer "
        } else {
            ""
        };
        let mut value = (HeaderValue::try_from(format!("{scheme}{key}")).ok())
            .filter(|_| !key.is_empty())
            .ok_or("the model's key is empty or has a line break; set it again, as one line")?;
        value.set_sensitive(true);
        headers.insert(*name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_address_gives_the_endpoint_and_the_header_for_the_key() {
        let responses = Some(Api::OpenAiResponses);
        let azure = |rest: &str| format!("r.openai.azure.com{rest}");
        let deployment = azure("/openai/deployments/d?api-version=1");
        for (base, api, path, header) in [
            (
                "a.test".into(),
                None,
                "/v1/chat/completions",
                "authorization",
            ),
            (
                "a.test/api/v4/".into(),
                responses,
                "/api/v4/responses",
                "authorization",
            ),
            (
                "api.openai.com/v1".into(),
                None,
                "/v1/responses",
                "authorization",
            ),
            (
                "api.openai.com".into(),
                Some(Api::OpenAi),
                "/v1/chat/completions",
                "authorization",
            ),
            (
                "api.anthropic.com/v1".into(),
                None,
                "/v1/messages",
                "x-api-key",
            ),
            (
                "a.test".into(),
                Some(Api::Gemini),
                "/v1beta/models/m:generateContent",
                "x-goog-api-key",
            ),
            (
                deployment.clone(),
                None,
                "/openai/deployments/d/chat/completions",
                "api-key",
            ),
            (deployment, responses, "/openai/responses", "api-key"),
            (
                azure("?api-version=1"),
                None,
                "/openai/deployments/m/chat/completions",
                "api-key",
            ),
            (azure("/"), responses, "/openai/v1/responses", "api-key"),
            (
                azure("/openai/v1"),
                None,
                "/openai/v1/chat/completions",
                "api-key",
            ),
        ] {
            let base = Url::parse(&format!("https://{base}")).unwrap();
            let format = format_of(api, &base);
            let endpoint = endpoint(format, &base, "m");
            assert_eq!((endpoint.path(), endpoint.query()), (path, base.query()));
            let mut headers = headers(format, &endpoint, Some("k")).unwrap();
            headers.remove("anthropic-version");
            assert_eq!(Vec::from_iter(headers.keys()), [header], "{base}");
        }
    }
}
