//! A route: its path, its parameters, what it returns, and its handler.

use axum::http::Method;
use serde_json::Value;

use super::account::Account;
use super::error::Result;
use super::kinds::Kind;
use super::params::Schema;
use super::search;

/// Routes of Stripe's that would otherwise be taken for an id.
const NOT_IDS: [&str; 3] = ["create_preview", "preview", "upcoming"];

pub(super) type Handler = fn(&mut Account, &Call) -> Result;

/// A request that has passed its route's checks.
pub(super) struct Call<'a> {
    pub kind: &'static Kind,
    pub path: &'a str,
    /// The path's `{id}`, if it has one.
    pub id: &'a str,
    pub params: Value,
    pub version: &'a str,
}

pub(super) struct Route {
    method: Method,
    /// Under `/v1/`. `{id}` is the object; `{parent}` is the one that it belongs to.
    segments: Vec<&'static str>,
    pub kind: &'static Kind,
    pub parent: Option<&'static Kind>,
    pub returns_list: bool,
    pub schema: Schema,
    pub handler: Handler,
}

#[derive(Default)]
pub(super) struct PathIds<'a> {
    pub id: &'a str,
    pub parent: &'a str,
}

impl Route {
    pub fn under(self, parent: &'static Kind) -> Self {
        Self {
            parent: Some(parent),
            ..self
        }
    }

    pub fn matches<'a>(&self, method: &Method, segments: &[&'a str]) -> Option<PathIds<'a>> {
        if self.method != method || self.segments.len() != segments.len() {
            return None;
        }
        let mut ids = PathIds::default();
        for (&pattern, &segment) in self.segments.iter().zip(segments) {
            match pattern {
                "{id}" if !NOT_IDS.contains(&segment) => ids.id = segment,
                "{parent}" => ids.parent = segment,
                literal if literal == segment => {}
                _ => return None,
            }
        }
        Some(ids)
    }
}

/// Makes the routes that return one kind of object.
pub(super) struct Routes(pub &'static Kind);

impl Routes {
    pub fn get(&self, path: &'static str, handler: Handler) -> Route {
        self.route(Method::GET, path, "", handler)
    }

    pub fn post(&self, path: &'static str, params: &str, handler: Handler) -> Route {
        self.route(Method::POST, path, params, handler)
    }

    pub fn delete(&self, path: &'static str, params: &str, handler: Handler) -> Route {
        self.route(Method::DELETE, path, params, handler)
    }

    pub fn list(&self, path: &'static str, filters: &str, handler: Handler) -> Route {
        let params = format!("limit:int starting_after ending_before {filters}");
        Route {
            returns_list: true,
            ..self.route(Method::GET, path, &params, handler)
        }
    }

    /// Must come before the route that retrieves by id.
    pub fn search(&self, path: &'static str) -> Route {
        Route {
            returns_list: true,
            ..self.route(Method::GET, path, "!query limit:int page", search::search)
        }
    }

    pub fn route(
        &self,
        method: Method,
        path: &'static str,
        params: &str,
        handler: Handler,
    ) -> Route {
        Route {
            method,
            segments: path.split('/').collect(),
            kind: self.0,
            parent: None,
            returns_list: false,
            schema: Schema::parse(&format!("{params} expand:texts")),
            handler,
        }
    }
}
