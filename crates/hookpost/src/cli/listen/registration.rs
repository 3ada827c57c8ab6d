//! The pull endpoint that `hookpost listen` adds for itself.

use crate::cli::client::{Client, has_code};
use crate::cli::record::{Record, field};
use crate::cli::terminal;
use anyhow::{Context, Result};
use hookpost_core::ids::{AppId, EndpointId};
use hookpost_server::paths::{CONSOLE_PREFIX, PULL_PREFIX};
use hookpost_service::apps::AppFields;
use hookpost_service::endpoints::{EndpointFields, EndpointView};
use hookpost_service::error::Code;
use http::Method;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const REMOVE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Registration {
    client: Client,
    app: AppId,
    fields: EndpointFields,
    pub endpoint: Arc<Endpoint>,
    /// The first endpoint was created after this.
    pub began_at: SystemTime,
}

pub struct Endpoint {
    pub id: EndpointId,
    /// It has the endpoint's access token.
    client: Client,
}

impl Endpoint {
    /// Calls one of the routes for its consumers.
    pub async fn call<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.client.post(&format!("{PULL_PREFIX}/{}/{route}", self.id), body).await
    }
}

impl Registration {
    /// Creates the app if necessary, and then the endpoint.
    pub async fn create(client: Client, app: AppId, fields: EndpointFields) -> Result<Self> {
        let began_at = SystemTime::now();
        // The endpoint comes first, because a token that is limited to one app can't create apps.
        let endpoint = match create_endpoint(&client, &app, &fields).await {
            Err(error) if has_code(&error, Code::NoApp) => {
                let new_app = AppFields { app_id: Some(app.clone()), ..AppFields::default() };
                match client.post::<IgnoredAny>(&format!("{CONSOLE_PREFIX}/apps"), &new_app).await {
                    Err(error) if !has_code(&error, Code::Exists) => return Err(error),
                    _ => create_endpoint(&client, &app, &fields).await?,
                }
            }
            created => created?,
        };
        Ok(Self { client, app, fields, endpoint, began_at })
    }

    /// Creates another endpoint in place of one that is gone.
    pub async fn renew(&mut self) -> Result<()> {
        self.endpoint = create_endpoint(&self.client, &self.app, &self.fields).await?;
        Ok(())
    }

    pub async fn remove(&self) -> Result<()> {
        let id = &self.endpoint.id;
        let path = format!("{CONSOLE_PREFIX}/apps/{}/endpoints/{id}", self.app);
        let removing =
            tokio::time::timeout(REMOVE_TIMEOUT, self.client.call(Method::DELETE, &path));
        match removing.await.context("the server did not answer").flatten() {
            Err(error) if !has_code(&error, Code::NoEndpoint) && !has_code(&error, Code::NoApp) => {
                Err(error.context(format!("can't remove the endpoint {id}, so it stays until --delete-after-idle has passed")))
            }
            Err(_) => Ok(()),
            Ok(_) => {
                terminal::print(format_args!("Removed the endpoint {id}."));
                Ok(())
            }
        }
    }
}

async fn create_endpoint(
    client: &Client,
    app: &AppId,
    fields: &EndpointFields,
) -> Result<Arc<Endpoint>> {
    let created: Record =
        client.post(&format!("{CONSOLE_PREFIX}/apps/{app}/endpoints"), fields).await?;
    let (id, token) = (created.get(field!(EndpointView.endpoint_id)))
        .zip(created.get(field!(EndpointView.access_token)).flatten())
        .context("the response has no endpoint id or no token; check --url")?;
    Ok(Endpoint { id, client: client.with_token(&token, "the endpoint's creation".into())? }.into())
}
