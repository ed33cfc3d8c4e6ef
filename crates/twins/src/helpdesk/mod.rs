//! Larch Helpdesk: a two-organisation support desk, served over MCP.

mod catalog;
mod control;
mod desk;
mod mcp;
mod overlap;
mod seed;
mod tools;
mod world;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;

use crate::control::health_and_control;
use desk::Desk;

pub const DEFAULT_PORT: u16 = 12113;
pub const ALDER_TOKEN: &str = "tok_alder_support";
pub const BIRCH_TOKEN: &str = "tok_birch_support";
pub const SERVICE_TOKEN: &str = "tok_service";

/// The twin: MCP at `/mcp`, `/health`, and a control side that needs `control_key`.
pub fn router(control_key: &str) -> Router {
    let desk = SharedDesk(Arc::new(Mutex::new(Desk::new())));
    health_and_control("helpdesk", control_key, control::router(desk.clone()))
        .route_service("/mcp", mcp::service(desk.clone()))
        .route_service("/mcp/", mcp::service(desk))
}

#[derive(Clone)]
struct SharedDesk(Arc<Mutex<Desk>>);

impl SharedDesk {
    fn lock(&self) -> MutexGuard<'_, Desk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
