//! The `curl` commands that show how to call the API on this server.

use crate::console::request::PageRequest;
use crate::console::url::encode_segment;
use crate::console::view::components::code_block;
use crate::paths::{PUBLISH_PREFIX, TENANT_HEADER};
use maud::Markup;

/// A request to show as a command.
pub struct Example<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub needs_token: bool,
    pub needs_tenant: bool,
    /// The JSON of its body.
    pub body: Option<String>,
}

impl Example<'_> {
    /// Renders the command for the tab's tenant. `{appId}` in the path becomes `app`, and any other
    /// parameter becomes a variable of the shell.
    pub fn render(self, req: &PageRequest, app: &str) -> Markup {
        let path = self.path.replace("{appId}", &encode_segment(app)).replace('{', "${");
        let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let method = Some(self.method.to_uppercase()).filter(|method| method != "GET");
        let method = method.map(|method| format!("-X {method} ")).unwrap_or_default();
        let tenant = encode_segment(req.cx.url.tab_tenant());
        let lines = [
            Some(format!("curl {method}{}{path}", quote(&req.browser.base_url))),
            self.needs_token.then(|| "-H \"Authorization: Bearer $HOOKPOST_TOKEN\"".into()),
            self.needs_tenant.then(|| format!("-H '{TENANT_HEADER}: {tenant}'")),
            self.body.map(|body| {
                format!("-H 'Content-Type: application/json' \\\n  -d {}", quote(&body))
            }),
        ];
        code_block(&req.cx, &Vec::from_iter(lines.into_iter().flatten()).join(" \\\n  "))
    }
}

/// Renders a command that publishes an event to the app.
pub fn publish_example(req: &PageRequest, app: &str) -> Markup {
    let path = &format!("{PUBLISH_PREFIX}/apps/{{appId}}/events");
    let body = Some(r#"{"eventType":"order.paid","data":{"id":1}}"#.into());
    Example { method: "post", path, needs_token: true, needs_tenant: true, body }.render(req, app)
}
