//! The twin's MCP endpoint: stateless streamable HTTP.

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::tools::ToolCall;
use super::{SharedDesk, catalog};
use crate::control::bearer;

/// The proxy knows which attempt a call is for, and pins it to that world.
const WORLD_HEADER: &str = "helpdesk-world";

pub(super) fn service(desk: SharedDesk) -> StreamableHttpService<SharedDesk, NeverSessionManager> {
    // Whoever serves the twin checks `Host`, for all its routes.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    StreamableHttpService::new(move || Ok(desk.clone()), Default::default(), config)
}

impl ServerHandler for SharedDesk {
    fn get_info(&self) -> ServerConfig {
        let name = Implementation::new("larch-helpdesk", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(name)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(catalog::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let http = context.extensions.get::<Parts>();
        let token = http.and_then(|parts| bearer(&parts.headers));
        let args = request.arguments.unwrap_or_default();
        let call = ToolCall {
            token,
            tool: &request.name,
            args: &args,
        };
        let outcome = match http.and_then(|parts| parts.headers.get(WORLD_HEADER)?.to_str().ok()) {
            Some(id) => self
                .lock()
                .in_world(id, |world| call.run(world))
                .unwrap_or(Err("that world is gone".into())),
            None => self.lock().call(&call),
        };
        Ok(CallToolResponse::Complete(match outcome {
            Ok(value) => CallToolResult::structured(value),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        }))
    }
}
