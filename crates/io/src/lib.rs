//! Input and output that several crates need, each written once.

pub mod address;
pub mod child;
pub mod cookies;
pub mod gzip;
pub mod http;
pub mod limited;
pub mod listen;
pub mod log;
pub mod mcp;
pub mod private_file;
pub mod private_network;
pub mod random;
pub mod redact;
pub mod retry_after;
pub mod tls;
pub mod websocket;
