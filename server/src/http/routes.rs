//! The table of routes. `aide` reads each handler's parameters and reply from its signature, so the OpenAPI
//! description cannot drift from the code.

use aide::axum::ApiRouter;
use aide::axum::routing::{delete_with, get_with, patch_with, post_with, put_with};
use aide::openapi::OpenApi;
use aide::operation::OperationHandler;
use aide::{OperationInput, OperationOutput};
use axum::handler::Handler;
use axum::http::header::CONTENT_TYPE;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::failure::Failure;

pub struct Routes<S> {
    router: ApiRouter<S>,
    /// The paths whose routes need no token.
    public_paths: Vec<&'static str>,
}

/// Declares a method of [`Routes`] that adds a route for one HTTP method.
macro_rules! http_method {
    ($name:ident, $route_with:ident) => {
        pub fn $name<H, I, O, T>(&mut self, path: &str, summary: &str, handler: H)
        where
            H: Handler<T, S> + OperationHandler<I, O>,
            I: OperationInput,
            O: OperationOutput,
            T: 'static,
        {
            let route = $route_with(handler, |operation| operation.summary(summary));
            self.router = std::mem::replace(&mut self.router, ApiRouter::new()).api_route(path, route);
        }
    };
}

impl<S: Clone + Send + Sync + 'static> Default for Routes<S> {
    fn default() -> Self {
        Self { router: ApiRouter::new(), public_paths: Vec::new() }
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    http_method!(get, get_with);
    http_method!(post, post_with);
    http_method!(put, put_with);
    http_method!(patch, patch_with);
    http_method!(delete, delete_with);

    /// Says in the description that the routes of this path need no token.
    pub fn describe_as_public(&mut self, path: &'static str) {
        self.public_paths.push(path);
    }

    /// Returns the router, which also serves its own description.
    pub fn finish(self) -> Router<S> {
        let mut api = OpenApi::default();
        let router = self.router.finish_api_with(&mut api, |api| {
            api.title("Ergscope")
                .version(crate::VERSION)
                .description("Routes marked x-internal serve the viewer of the same build, and may change.")
                .security_requirement("token")
                .default_response_with::<Json<ergscope_api::Failure>, _>(|reply| reply.description("Why not"))
        });

        let mut description = json!(api);
        description["servers"] = json!([{ "url": "../.." }]);
        description["components"]["securitySchemes"] =
            json!({ "token": { "type": "http", "scheme": "bearer" } });
        for (path, methods) in description["paths"].as_object_mut().into_iter().flatten() {
            for (_, operation) in methods.as_object_mut().into_iter().flatten() {
                complete(operation, path, self.public_paths.contains(&path.as_str()));
            }
        }

        let description = ([(CONTENT_TYPE, "application/json")], description.to_string());
        let unknown_route = async || Failure::not_found("there is no such route");
        router.route("/api/v1/openapi.json", axum::routing::get(description)).fallback(unknown_route)
    }
}

/// Adds to the description of an operation what its handler's signature does not tell.
fn complete(operation: &mut Value, path: &str, is_public: bool) {
    operation["x-internal"] = path.starts_with("/api/viewer/").into();
    if is_public {
        operation["security"] = json!([]);
    }

    let names_in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names_in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let in_query = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = in_path.chain(in_query).collect();

    // A handler that builds its own response sends a file, a picture or postcard.
    if operation["responses"].get("200").is_none() {
        operation["responses"]["200"] =
            json!({ "description": "Done", "content": { "application/octet-stream": {} } });
    }
}
