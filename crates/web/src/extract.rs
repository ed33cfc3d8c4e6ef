//! Reads a request's project and form, as arguments of a handler.

use std::collections::HashMap;

use axum::Form;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;

use crate::error::WebError;
use crate::form::FormData;
use crate::project::ProjectRef;
use crate::work;

impl<S: Send + Sync> FromRequestParts<S> for ProjectRef {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, WebError> {
        let Path(names) = Path::<HashMap<String, String>>::from_request_parts(parts, state).await?;
        let id = names.get("id").map_or("", String::as_str);
        let folder = (rigorrun_project::all()?.into_iter())
            .find(|folder| rigorrun_project::id_of(folder) == id)
            .ok_or_else(|| WebError::missing(format!("There is no project “{id}” here.")))?;
        Ok(work::call(async || Ok(Self::at(folder))).await?)
    }
}

impl<S: Send + Sync> FromRequest<S> for FormData {
    type Rejection = WebError;

    async fn from_request(request: Request, state: &S) -> Result<Self, WebError> {
        Ok(Self(Form::from_request(request, state).await?.0))
    }
}
