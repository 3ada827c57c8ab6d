//! Builds the OpenAPI document, and adds the parts that many operations have in common.

use crate::paths::TENANT_HEADER;
use crate::web::reply::ErrorBody;
use crate::web::state::Routes;
use axum::routing::{MethodRouter, get};
use bytes::Bytes;
use hookpost_core::ids::{Cursor, TenantId};
use hookpost_service::idempotency;
use http::header::CONTENT_TYPE;
use std::sync::{Arc, LazyLock};
use utoipa::PartialSchema;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Required, ResponseBuilder};

const SECURITY_SCHEME: &str = "accessToken";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Hookpost", description = "Send signed webhooks, and track their delivery."),
    components(schemas(ErrorBody, Cursor))
)]
struct Base;

/// Documents that each of the routes requires an access token.
pub fn with_token_security(mut routes: Routes) -> Routes {
    for (_, operation) in operations(routes.get_openapi_mut()) {
        operation.security = Some(vec![SecurityRequirement::new(SECURITY_SCHEME, [""; 0])]);
    }
    routes
}

/// Documents that each of the routes requires an access token and the tenant header.
pub fn with_tenant_header(mut routes: Routes) -> Routes {
    for (_, operation) in operations(routes.get_openapi_mut()) {
        add_parameter::<TenantId>(operation, TENANT_HEADER, ParameterIn::Header);
    }
    with_token_security(routes)
}

/// Documents that each `POST` accepts an idempotency key, unless its path is an exception.
pub fn with_idempotency_key(mut routes: Routes, is_exception: fn(&str) -> bool) -> Routes {
    let paths = routes.get_openapi_mut().paths.paths.iter_mut();
    for operation in
        paths.filter(|(path, _)| !is_exception(path)).filter_map(|(_, it)| it.post.as_mut())
    {
        let key =
            ParameterBuilder::new().name(idempotency::HEADER).parameter_in(ParameterIn::Header);
        operation
            .parameters
            .get_or_insert_default()
            .push(key.schema(Some(String::schema())).build().into());
    }
    routes
}

type Generator = Box<dyn FnOnce() -> Bytes + Send>;

/// The OpenAPI document. It is generated on first use, so that it does not slow down startup.
#[derive(Clone)]
pub struct Document(Arc<LazyLock<Bytes, Generator>>);

impl Document {
    pub fn new(routes: OpenApi) -> Self {
        let generate = || {
            let mut spec = serde_json::to_value(complete(routes)).expect("a spec is valid JSON");
            super::glossary::add_to(&mut spec);
            Bytes::from(format!("{spec:#}\n"))
        };
        Self(Arc::new(LazyLock::new(Box::new(generate))))
    }

    pub fn json(&self) -> Bytes {
        Bytes::clone(&self.0)
    }

    pub fn route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let document = self.clone();
        get(move || std::future::ready(([(CONTENT_TYPE, "application/json")], document.json())))
    }
}

fn complete(routes: OpenApi) -> OpenApi {
    let mut spec = <Base as utoipa::OpenApi>::openapi().merge_from(routes);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components.get_or_insert_default().add_security_scheme(SECURITY_SCHEME, bearer);
    let error = ResponseBuilder::new()
        .description("The request failed.")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Error"))))
        .build();

    for (path, operation) in operations(&mut spec) {
        for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            add_parameter::<String>(operation, name, ParameterIn::Path);
        }
        let responses = &mut operation.responses.responses;
        for (status, response) in responses.iter_mut() {
            if let RefOr::T(response) = response
                && response.description.is_empty()
            {
                response.description =
                    status.parse::<http::StatusCode>().unwrap_or_default().to_string();
            }
        }
        responses.insert("default".into(), error.clone().into());
    }
    spec
}

fn add_parameter<T: PartialSchema>(operation: &mut Operation, name: &str, location: ParameterIn) {
    let parameter =
        ParameterBuilder::new().name(name).parameter_in(location).required(Required::True);
    operation
        .parameters
        .get_or_insert_default()
        .push(parameter.schema(Some(T::schema())).build().into());
}

fn operations(spec: &mut OpenApi) -> impl Iterator<Item = (&str, &mut Operation)> {
    spec.paths.paths.iter_mut().flat_map(|(path, item)| {
        let methods =
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        methods.into_iter().flatten().map(move |operation| (path.as_str(), operation))
    })
}
