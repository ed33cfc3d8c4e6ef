//! The MCP methods that the proxy answers.

use rigorrun_systems::tools::Access;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult, DiscoverResult,
    GetPromptRequestParams, GetPromptResponse, Implementation, InitializeRequestParams,
    InitializeResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ServerCapabilities, ServerConfig,
};
use rmcp::{ErrorData, ServerHandler};
use serde_json::{Value, json};

use super::relay::{
    Context, Relayed, TOOL_CALL, {self},
};
use super::{Handler, injection, tool_error};

impl Handler {
    /// Our server's description, with the name, instructions and capabilities of any upstream server.
    async fn describe(&self, access: &Access, has_handshake: bool) -> ServerConfig {
        let tools = &self.0.offer.tools;
        let upstream = match tools.upstream(access).await {
            Ok(upstream) => upstream,
            // The agent's credentials were rejected. Each of its calls will report that.
            Err(_) => tools.upstream(&Access::default()).await.ok().flatten(),
        };
        let mut info = self.get_info();
        let Some(description) = upstream.map(|it| it.description()) else {
            return info;
        };
        let mut relayed = json!({ "tools": {} });
        if has_handshake && description["capabilities"]["tools"]["listChanged"] == true {
            relayed["tools"]["listChanged"] = true.into();
        }
        for name in ["resources", "prompts", "completions"] {
            if description["capabilities"][name].is_object() {
                relayed[name] = json!({});
            }
        }
        info.capabilities = serde_json::from_value(relayed).unwrap_or(info.capabilities);
        let name = serde_json::from_value(description["serverInfo"].clone());
        info.server_info = name.unwrap_or(info.server_info);
        info.instructions = description["instructions"].as_str().map(String::from);
        info
    }

    async fn list<T: serde::de::DeserializeOwned>(
        &self,
        method: &'static str,
        page: Option<PaginatedRequestParams>,
        context: &Context,
    ) -> Result<T, ErrorData> {
        let params = json!(page.unwrap_or_default());
        self.relay(method, params, context).await?.result()
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let name = Implementation::new("tools", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(name)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(request.clone());
        let mut info = self.describe(&self.access(&context), true).await;
        info.protocol_version = self.negotiate_initialize(&request)?.protocol_version;
        Ok(info)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let versions = ServerHandler::supported_protocol_versions(self).into_owned();
        let info = self.describe(&self.access(&context), false).await;
        Ok(DiscoverResult::from_server_info(versions, info))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let (interceptor, access) = (self.interceptor_of(&context), self.access(&context));
        let listed = async {
            let Some(upstream) = self.0.offer.tools.upstream(&access).await? else {
                return anyhow::Ok(self.0.listed.clone());
            };
            if let Some(interceptor) = &interceptor {
                interceptor.note_listing(&upstream, &access);
            }
            Ok(self.0.offer.visible(upstream.tools().await?))
        };
        let mut tools = listed.await.unwrap_or_else(|why| {
            if let Some(interceptor) = &interceptor {
                interceptor.note_unrelayed(&why.to_string());
            }
            self.0.listed.clone()
        });
        // At a fixed address the agent may list once for all attempts, so any tool may be injected.
        let is_fixed = self.has_fixed_address();
        for tool in &mut tools {
            if is_fixed
                || interceptor
                    .as_ref()
                    .is_some_and(|it| it.injects_instruction_into(&tool.name))
            {
                injection::allow_in_schema(tool);
            }
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.interceptor_of(&context).is_none() {
            let path = self.fixed_path().unwrap_or_default();
            self.late_calls().note_call(path, &request.name);
            return Ok(tool_error(relay::NO_TICKET).into());
        }
        let is_fixed = self.has_fixed_address();
        if is_fixed && (self.late_calls()).note_if_late(&request.name, &json!(request.arguments)) {
            return Ok(tool_error("That ticket is closed.").into());
        }
        Ok(
            match self.relay(TOOL_CALL, json!(request), &context).await? {
                Relayed::Question(question) => question.into(),
                done => CallToolResponse::Complete(done.result()?),
            },
        )
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(
            match self
                .relay("resources/read", json!(request), &context)
                .await?
            {
                Relayed::Question(question) => question.into(),
                done => ReadResourceResponse::Complete(done.result()?),
            },
        )
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(
            match self.relay("prompts/get", json!(request), &context).await? {
                Relayed::Question(question) => question.into(),
                done => GetPromptResponse::Complete(done.result()?),
            },
        )
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let params: Value = json!(request);
        (self.relay("completion/complete", params, &context).await?).result()
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list("resources/list", page, &context).await
    }

    async fn list_resource_templates(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list("resources/templates/list", page, &context).await
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list("prompts/list", page, &context).await
    }
}
