//! Finished runs.

use axum::Router;

use crate::App;

/// Under `/projects/{id}/runs`.
pub fn routes() -> Router<App> {
    Router::new()
}
