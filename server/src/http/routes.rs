//! One list of routes, from which both the router and the OpenAPI description are made.

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

pub struct Routes<S> {
    router: Router<S>,
    paths: Value,
    schemas: SchemaGenerator,
    /// The path and method of the route that is being described.
    last: (&'static str, String),
}

fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into())
}

fn bytes() -> Value {
    json!({ "application/octet-stream": {} })
}

impl<S: Clone + Send + Sync + 'static> Default for Routes<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub fn new() -> Self {
        Self {
            router: Router::new(),
            paths: json!({}),
            schemas: settings().into_generator(),
            last: Default::default(),
        }
    }

    pub fn add<T: 'static>(
        &mut self,
        method: Method,
        path: &'static str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> &mut Self {
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
        self.last = (path, method.as_str().to_lowercase());
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Vec<_> = names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect();
        let failure = self.json::<ergscope_api::Failure>();
        *self.operation() = json!({
            "summary": summary,
            "x-internal": path.starts_with("/api/viewer/"),
            "parameters": parameters,
            "responses": {
                "200": { "description": "Done", "content": bytes() },
                "default": { "description": "Why not", "content": failure },
            },
        });
        self
    }

    pub fn get<T: 'static>(
        &mut self,
        path: &'static str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> &mut Self {
        self.add(Method::GET, path, summary, handler)
    }

    pub fn post<T: 'static>(
        &mut self,
        path: &'static str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> &mut Self {
        self.add(Method::POST, path, summary, handler)
    }

    pub fn delete<T: 'static>(
        &mut self,
        path: &'static str,
        summary: &str,
        handler: impl Handler<T, S>,
    ) -> &mut Self {
        self.add(Method::DELETE, path, summary, handler).reply::<()>()
    }

    fn operation(&mut self) -> &mut Value {
        &mut self.paths[self.last.0][&self.last.1]
    }

    fn json<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } })
    }

    pub fn query<T: JsonSchema>(&mut self) -> &mut Self {
        let inline = settings().with(|settings| settings.inline_subschemas = true);
        let schema = inline.into_generator().into_root_schema_for::<T>().to_value();
        let required =
            |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameters = fields.map(|(name, field)| json!({ "name": name, "in": "query", "required": required(name), "schema": field }));
        if let Some(known) = self.operation()["parameters"].as_array_mut() {
            known.extend(parameters);
        }
        self
    }

    pub fn body<T: JsonSchema>(&mut self) -> &mut Self {
        self.operation()["requestBody"] = json!({ "required": true, "content": self.json::<T>() });
        self
    }

    pub fn raw_body(&mut self) -> &mut Self {
        self.operation()["requestBody"] = json!({ "required": true, "content": bytes() });
        self
    }

    pub fn reply<T: JsonSchema>(&mut self) -> &mut Self {
        self.operation()["responses"]["200"]["content"] = self.json::<T>();
        self
    }

    /// Says that the route needs no token.
    pub fn public(&mut self) -> &mut Self {
        self.operation()["security"] = json!([]);
        self
    }

    /// The router, which also serves its own description.
    pub fn finish(mut self) -> Router<S> {
        let description = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Ergscope",
                "version": crate::VERSION,
                "description": "Routes marked x-internal serve the viewer of the same build, and may change.",
            },
            "servers": [{ "url": "../.." }],
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        let description = ([("content-type", "application/json")], description.to_string());
        let unknown = async || crate::http::Failure::not_found("there is no such route");
        self.router.route("/api/v1/openapi.json", axum::routing::get(description)).fallback(unknown)
    }
}
