//! Reads a request's project and form, as arguments of a handler.

use std::collections::HashMap;

use axum::Form;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::Method;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;

use crate::error::{WebError, WebResult};
use crate::form::FormData;
use crate::project::ProjectRef;
use crate::work;

type Names = Path<HashMap<String, String>>;

async fn project_named(Path(names): Names) -> WebResult<ProjectRef> {
    let id = names.get("id").map_or("", String::as_str);
    let folder = (rigorrun_project::all()?.into_iter())
        .find(|folder| rigorrun_project::id_of(folder) == id)
        .ok_or_else(|| WebError::missing(format!("There is no project “{id}” here.")))?;
    Ok(work::call(async || Ok(ProjectRef::at(folder))).await?)
}

impl<S: Send + Sync> FromRequestParts<S> for ProjectRef {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, WebError> {
        project_named(Names::from_request_parts(parts, state).await?).await
    }
}

/// Shows the error of a project's page beside that project's steps.
pub async fn keep_navigation(
    names: Result<Names, PathRejection>,
    request: Request,
    next: Next,
) -> Response {
    let is_a_page = request.method() == Method::GET;
    let response = next.run(request).await;
    let problem = response.extensions().get::<WebError>().cloned();
    if let (true, Some(problem), Ok(names)) = (is_a_page, problem, names)
        && let Ok(project) = project_named(names).await
    {
        return problem.page(Some(&project));
    }
    response
}

impl<S: Send + Sync> FromRequest<S> for FormData {
    type Rejection = WebError;

    async fn from_request(request: Request, state: &S) -> Result<Self, WebError> {
        Ok(Self(Form::from_request(request, state).await?.0))
    }
}
