//! Starts servers, and talks to them.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Output, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use ergscope_harness::*;

/// Makes a test for each kind of storage from a function that takes a [`Team`].
#[macro_export]
macro_rules! on_both_storages {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                super::$test(&$crate::team::Team::single(&[]));
            }
        )+}
        mod replicas {$(
            #[test]
            fn $test() {
                super::$test(&ergscope_harness::need!($crate::team::Team::replicas()));
            }
        )+}
    };
}

pub struct Replica {
    child: Child,
    pub url: String,
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A running team server: one process on SQLite, or several replicas on PostgreSQL and S3.
pub struct Team {
    pub replicas: Mutex<Vec<Replica>>,
    pub sandbox: Sandbox,
    /// The admin's token.
    pub admin: String,
    /// The folder in the bucket, if the objects are in S3.
    pub prefix: Option<String>,
    args: Vec<String>,
    http: Client,
    next_replica: AtomicUsize,
}

pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes)
            .unwrap_or_else(|_| panic!("{}: {}", self.status, text(&self.bytes)))
    }

    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", text(&self.bytes));
        self.json()
    }
}

pub fn send(request: RequestBuilder) -> reqwest::Result<Reply> {
    let response = request.send()?;
    Ok(Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        bytes: response.bytes()?.into(),
    })
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

impl Team {
    pub fn single(args: &[&str]) -> Self {
        Self::start(Sandbox::new(), args, 1, None)
    }

    pub fn replicas() -> Result<Self, String> {
        let (sandbox, prefix) = Self::shared_storage()?;
        Ok(Self::start(sandbox, &[], 2, Some(prefix)))
    }

    /// A new database and a new folder in the bucket, as variables of the sandbox.
    pub fn shared_storage() -> Result<(Sandbox, String), String> {
        let service = |name| {
            std::env::var(name).map_err(|_| format!("PostgreSQL and S3 from scripts/with-services ({name})"))
        };
        let postgres = service("TEST_POSTGRES")?;
        let s3 = service("TEST_S3")?;
        let psql = program("psql")?;
        let mut sandbox = Sandbox::new();
        let name = format!(
            "t{}",
            &blake3::hash(sandbox.folder.path().as_os_str().as_encoded_bytes()).to_hex()[..12]
        );
        succeeded(
            sandbox.run(&psql, &[&format!("{postgres}/postgres"), "-c", &format!("CREATE DATABASE {name}")]),
        );
        sandbox.env.extend([
            ("ERGSCOPE_DATABASE", format!("{postgres}/{name}")),
            ("ERGSCOPE_OBJECTS", format!("s3://captures/{name}")),
            ("AWS_ENDPOINT", s3),
            ("AWS_ACCESS_KEY_ID", "test".into()),
            ("AWS_SECRET_ACCESS_KEY", "test-secret".into()),
        ]);
        Ok((sandbox, name))
    }

    pub fn start(sandbox: Sandbox, args: &[&str], replicas: usize, prefix: Option<String>) -> Self {
        #[expect(deprecated, reason = "the binary's own provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(300))
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        let args = args.iter().map(|arg| (*arg).to_owned()).collect();
        let mut team = Self {
            replicas: Mutex::default(),
            sandbox,
            admin: String::new(),
            prefix,
            args,
            http,
            next_replica: AtomicUsize::new(0),
        };
        for number in 0..replicas {
            let (replica, token) = team.launch(number, "127.0.0.1:0");
            assert!(number == 0 || token.is_none(), "the token is printed once");
            team.admin.extend(token);
            team.replicas.lock().unwrap().push(replica);
        }
        team
    }

    fn launch(&self, number: usize, address: &str) -> (Replica, Option<String>) {
        let log = std::fs::File::options().create(true).append(true).open(self.sandbox.path("log")).unwrap();
        let mut command = self
            .sandbox
            .command(ERGSCOPE, &["serve", "--data", &format!("data{number}"), "--listen", address]);
        let mut child = command.args(&self.args).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut out = BufReader::new(child.stdout.take().unwrap());
        let mut url = String::new();
        out.read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{}", self.log());
        let token = text(out.buffer()).trim().strip_prefix("Admin token: ").map(str::to_owned);
        (Replica { child, url: url.trim().to_owned() }, token)
    }

    /// Kills the last replica with SIGKILL. It takes no more requests until [`Team::revive`].
    pub fn kill_last(&self) -> String {
        self.replicas.lock().unwrap().pop().unwrap().url.clone()
    }

    pub fn revive(&self) {
        let number = self.replicas.lock().unwrap().len();
        let (replica, _) = self.launch(number, "127.0.0.1:0");
        self.replicas.lock().unwrap().push(replica);
    }

    pub fn stop_gracefully(&self) -> std::process::ExitStatus {
        let mut replica = self.replicas.lock().unwrap().pop().unwrap();
        succeeded(self.sandbox.run("sh", &["-c", &format!("kill {}", replica.child.id())]));
        replica.child.wait().unwrap()
    }

    pub fn process_id(&self) -> u32 {
        self.replicas.lock().unwrap()[0].child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.sandbox.path("log")).unwrap()
    }

    /// The URL of each replica in turn, as a load balancer would choose them.
    pub fn url(&self) -> String {
        let replicas = self.replicas.lock().unwrap();
        replicas[self.next_replica.fetch_add(1, Ordering::Relaxed) % replicas.len()].url.clone()
    }

    /// `line` is a method and a path, as in `GET api/v1/library`. An empty token is none.
    pub fn request_at(&self, url: &str, token: &str, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = self.http.request(method.parse().unwrap(), format!("{url}{path}"));
        if token.is_empty() { request } else { request.bearer_auth(token) }
    }

    pub fn request(&self, token: &str, line: &str) -> RequestBuilder {
        self.request_at(&self.url(), token, line)
    }

    pub fn call(&self, token: &str, line: &str, body: Value) -> Reply {
        send(self.request(token, line).json(&body)).unwrap()
    }

    pub fn get(&self, route: &str) -> Value {
        self.call(&self.admin, &format!("GET api/v1/{route}"), Value::Null).ok()
    }

    pub fn as_admin(&self, method: &str, route: &str, body: Value) -> Value {
        self.call(&self.admin, &format!("{method} api/v1/{route}"), body).ok()
    }

    pub fn token(&self, name: &str, grants: Value) -> String {
        string(&self.as_admin("POST", "tokens", json!({ "name": name, "grants": grants }))["secret"])
    }

    /// Uploads a file in three chunks, each to the server that `url` gives. Returns the first reply that is no
    /// success, or else the last.
    pub fn upload_via(
        &self,
        url: impl Fn() -> String,
        file: &[u8],
        mut about: Value,
    ) -> reqwest::Result<Reply> {
        about["bytes"] = file.len().into();
        about["name"] = about.get("name").cloned().unwrap_or("a.ergs".into());
        about["project"] = about.get("project").cloned().unwrap_or("game".into());
        let mut last = send(self.request_at(&url(), &self.admin, "POST api/v1/uploads").json(&about))?;
        while last.status == 200 {
            let id = string(&last.json()["id"]);
            let received = number(&last.json()["received"]) as usize;
            if received == file.len() {
                return send(self.request_at(
                    &url(),
                    &self.admin,
                    &format!("POST api/v1/uploads/{id}/finish"),
                ));
            }
            let chunk =
                file[received..file.len().min(received + file.len().div_ceil(3).min(8 << 20))].to_vec();
            last = send(
                self.request_at(&url(), &self.admin, &format!("PUT api/v1/uploads/{id}?offset={received}"))
                    .body(chunk),
            )?;
        }
        Ok(last)
    }

    pub fn try_upload(&self, file: &[u8], about: Value) -> Reply {
        self.upload_via(|| self.url(), file, about).unwrap()
    }

    /// Uploads a file, requires success, and returns the capture's id.
    pub fn upload(&self, file: &[u8], about: Value) -> String {
        string(&self.try_upload(file, about).ok()["capture"])
    }

    /// The names of the captures that the library lists for this query.
    pub fn names(&self, query: &str) -> Vec<String> {
        self.get(&format!("library?limit=1000&{query}"))["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| string(&row["name"]))
            .collect()
    }

    /// The commit of each point in the series of generated captures on a branch of the project `game`.
    pub fn series_commits(&self, branch: &str) -> Vec<String> {
        let key = format!("branch={branch}&scenario=classified-game&device=classified+GPU&timing=erg");
        let series = self.get(&format!("projects/game/series?{key}"));
        series["points"].as_array().unwrap().iter().map(|point| string(&point["commit"])).collect()
    }

    pub fn download(&self, id: &str) -> Vec<u8> {
        self.call(&self.admin, &format!("GET api/v1/captures/{id}/file"), Value::Null).bytes
    }

    /// Runs a command that is set up for this server.
    pub fn cli(&self, args: &str) -> Output {
        let mut command = self.sandbox.ergscope_command(args);
        command.env("ERGSCOPE_SERVER", self.url()).env("ERGSCOPE_TOKEN", &self.admin).output().unwrap()
    }

    /// The names of all stored objects.
    pub fn objects(&self) -> Vec<String> {
        let Some(prefix) = &self.prefix else {
            let root = self.sandbox.path("data0/objects");
            return files_under(&root)
                .iter()
                .map(|file| file.strip_prefix(&root).unwrap().display().to_string())
                .collect();
        };
        let listing = self.bucket(&format!("?list-type=2&max-keys=10000&prefix={prefix}/"));
        text(&listing)
            .split("<Key>")
            .skip(1)
            .map(|rest| rest.split_once("</Key>").unwrap().0[prefix.len() + 1..].to_owned())
            .collect()
    }

    /// Reads from the bucket without signing the request, which the test bucket allows.
    pub fn bucket(&self, path: &str) -> Vec<u8> {
        let found =
            send(self.http.get(format!("{}/captures/{path}", std::env::var("TEST_S3").unwrap()))).unwrap();
        assert_eq!(found.status, 200, "{}", text(&found.bytes));
        found.bytes
    }
}

/// A server on loopback that keeps each request, and answers all alike.
pub struct Mock {
    pub url: String,
    requests: std::sync::Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub fn start(reply: &'static str) -> Self {
        Self::with_status("200 OK", reply)
    }

    pub fn with_status(status: &'static str, reply: &'static str) -> Self {
        use std::io::{Read, Write};
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}/", listener.local_addr().unwrap()), requests: Default::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let mut request = String::new();
                while reader.read_line(&mut request).unwrap() > 2 {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                requests.lock().unwrap().push(request);
                write!(
                    &stream,
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}",
                    reply.len()
                )
                .unwrap();
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
