//! MCP, OpenAPI and mail connections, against servers that the tests start.

mod busy;
mod documents;
mod http_sink;
mod mail;
mod mcp;
mod openapi;
mod paging;
mod proposals;
mod reads;
mod support;
