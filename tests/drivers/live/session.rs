//! A workload that runs under `record --live` until it is told to end.

use std::fs::{self, File};
use std::process::{Child, Output};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use ergscope_harness::*;

pub struct LiveSession<'a> {
    pub sandbox: &'a Sandbox,
    pub child: Child,
    pub base: String,
    pub token: String,
    http: Client,
}

impl<'a> LiveSession<'a> {
    pub fn vulkan(sandbox: &'a Sandbox, args: &str) -> Self {
        Self::start(sandbox, &format!("-- ergscope-workloads {args} --frames 0 --image image"))
    }

    pub fn opengl(sandbox: &'a Sandbox) -> Self {
        Self::start(sandbox, "-- ./opengl bound 128 0 1000")
    }

    pub fn start(sandbox: &'a Sandbox, args: &str) -> Self {
        #[expect(deprecated, reason = "as in the binary")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        for leftover in ["image", "image.end", CAPTURE] {
            let _ = fs::remove_file(sandbox.path(leftover));
        }
        let line = format!("record --live --port 0 --no-open -o {CAPTURE} {args}");
        let stdout = File::create(sandbox.path("stdout")).unwrap();
        let stderr = File::create(sandbox.path("stderr")).unwrap();
        let child = sandbox.ergscope_command(&line).stdout(stdout).stderr(stderr).spawn().unwrap();
        let printed = || fs::read_to_string(sandbox.path("stdout")).unwrap();
        wait_until("the URL is printed", || printed().contains('\n'));
        let printed = printed();
        let (base, token) = printed.lines().next().unwrap().split_once("/live#").unwrap();
        let http = Client::builder().no_proxy().timeout(None).build().unwrap();
        let session = Self { sandbox, child, base: base.into(), token: token.into(), http };
        wait_until("a frame has run", || session.status()["points"][0].is_object());
        session
    }

    pub fn get(&self, route: &str) -> RequestBuilder {
        self.http.get(format!("{}/api/{route}", self.base))
    }

    pub fn post(&self, route: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{}/api/{route}", self.base)).header("x-ergscope", "1").json(body)
    }

    pub fn status(&self) -> Value {
        self.get("viewer/live").bearer_auth(&self.token).send().unwrap().json().unwrap()
    }

    /// Sends a command with the token, and returns the answer or the error.
    pub fn request(&self, request: Value) -> Value {
        self.post("viewer/live", &request).bearer_auth(&self.token).send().unwrap().json().unwrap()
    }

    /// The image of a frame that begins after this call.
    pub fn image(&self) -> Vec<u8> {
        for _ in 0..2 {
            let _ = fs::remove_file(self.sandbox.path("image"));
            wait_until("an image is written", || self.sandbox.path("image").exists());
        }
        self.sandbox.read("image")
    }

    /// Takes a capture to find the hash of the shader whose name begins with `name`.
    pub fn hash_of(&self, name: &str) -> Value {
        let id = self.request(json!({ "capture": { "frames": 2 } }))["saved"]["id"].clone();
        let route = format!("v1/captures/{}/shaders?scope=all", id.as_str().unwrap());
        let shaders: Value = self.get(&route).send().unwrap().json().unwrap();
        let found = shaders["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|shader| shader["name"].as_str().unwrap().starts_with(name));
        found.unwrap_or_else(|| panic!("no {name} in {shaders}"))["hash"].clone()
    }

    /// Opens a shader in the editor, in this form.
    pub fn draft(&self, hash: &Value, form: &str) -> Value {
        let answer = self.request(json!({ "open": { "hash": hash, "form": form } }));
        assert!(answer["draft"].is_object(), "{answer}");
        answer["draft"].clone()
    }

    /// Replaces `old` with `new` in the draft, and has the program run the result.
    pub fn apply(&self, draft: &Value, old: &str, new: &str) -> Value {
        self.request(json!({ "apply": edited(draft, old, new) }))
    }

    /// Tells the program to end, and requires success and a silent validation layer.
    pub fn end(mut self) -> Output {
        self.sandbox.write("image.end", "");
        let status = self.child.wait().unwrap();
        let stdout = self.sandbox.read("stdout");
        let stderr = self.sandbox.read("stderr");
        let output = succeeded(Output { status, stdout, stderr });
        assert_eq!(validation_messages(&output), [""; 0]);
        output
    }
}

impl Drop for LiveSession<'_> {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            signal("TERM", self.child.id());
            self.child.wait().unwrap();
        }
    }
}

pub fn edited(draft: &Value, old: &str, new: &str) -> Value {
    let text = draft["text"].as_str().unwrap();
    assert!(text.contains(old), "no {old} in {text}");
    json!({ "hash": draft["hash"], "form": draft["form"], "text": text.replacen(old, new, 1) })
}

pub fn line_of(draft: &Value, part: &str) -> usize {
    1 + draft["text"].as_str().unwrap().lines().position(|line| line.contains(part)).unwrap()
}
