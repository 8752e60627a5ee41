//! What another user of the machine can reach: the local viewer, and the files that commands keep for themselves.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use ergscope_harness::*;

const ROOT: u32 = 0;
const NOBODY: u32 = 65534;
const COLLEAGUE: u32 = 65533;
const TRACE: &str =
    r#"{"traceEvents":[{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1,"dur":5}]}"#;

/// A sandbox that every user can enter, with a capture and a `TMPDIR`.
fn shared_sandbox() -> Result<Sandbox, String> {
    program("curl")?;
    let mut sandbox = Sandbox::new();
    if sandbox.folder.path().metadata().unwrap().uid() != ROOT {
        return Err("root's right to act as other users".into());
    }
    sandbox.copy_fixture("format-1.ergs", CAPTURE);
    fs::create_dir(sandbox.path("tmp")).unwrap();
    for (name, mode) in [(".", 0o755), ("tmp", 0o1777), (CAPTURE, 0o644)] {
        fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    }
    sandbox.set_env("TMPDIR", sandbox.path("tmp").display());
    Ok(sandbox)
}

struct Server {
    child: Child,
    /// The URL that the server printed.
    url: String,
    origin: String,
}

impl Server {
    fn start(sandbox: &Sandbox, command: &mut Command) -> Self {
        let stdout = File::create(sandbox.path("stdout")).unwrap();
        let stderr = File::create(sandbox.path("stderr")).unwrap();
        let child = command.env_remove("SUDO_UID").stdout(stdout).stderr(stderr).spawn().unwrap();
        let printed = || fs::read_to_string(sandbox.path("stdout")).unwrap();
        wait_until("the URL is printed", || printed().contains('\n'));
        let url = printed().trim().to_owned();
        let origin = url.split('/').take(3).collect::<Vec<_>>().join("/");
        Self { child, url, origin }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn view(sandbox: &Sandbox) -> Command {
    sandbox.ergscope_command(&format!("view {CAPTURE} --port 0 --no-open"))
}

/// The status that `curl` gets when this user runs it.
fn status_for(user: u32, args: &[&str]) -> u16 {
    let mut curl = Command::new("curl");
    curl.args(["-q", "-sS", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}"]).args(args);
    text(&succeeded(curl.uid(user).gid(user).output().unwrap()).stdout).parse().unwrap()
}

/// The files below `folder` that `user` can open.
fn readable_by(user: u32, sandbox: &Sandbox, folder: &str) -> String {
    text(
        &sandbox
            .command("find", &[folder, "-type", "f", "-readable"])
            .uid(user)
            .gid(user)
            .output()
            .unwrap()
            .stdout,
    )
}

#[test]
fn another_user_can_neither_read_nor_publish_a_capture() {
    let mut sandbox = need!(shared_sandbox());
    let team_server = TcpListener::bind("127.0.0.1:0").unwrap();
    team_server.set_nonblocking(true).unwrap();
    sandbox.set_env("ERGSCOPE_SERVER", format!("http://{}/", team_server.local_addr().unwrap()));
    sandbox.set_env("ERGSCOPE_TOKEN", "the-owners-token");
    let server = Server::start(&sandbox, &mut view(&sandbox));
    let Server { url, origin, .. } = &server;
    let (_, id) = url.split_once("/c/").unwrap();
    let captures = format!("{origin}/api/v1/captures");
    let port = origin.rsplit(':').next().unwrap();
    let ipv6_socket = format!("::[::ffff:127.0.0.1]:{port}");
    for request in [
        &[url.as_str()][..],
        &[&format!("{url}?v=1&scope=f1")],
        &[&captures],
        &[&format!("{captures}/{id}/shaders.csv")],
        &[&captures, "--connect-to", &ipv6_socket],
        // An SSH tunnel has a port of its own.
        &[&captures, "-H", "Host: localhost:8000"],
    ] {
        assert_eq!([status_for(ROOT, request), status_for(NOBODY, request)], [200, 403], "{request:?}");
    }
    let share = format!("{origin}/api/viewer/captures/{id}/share");
    let drop_url = format!("{origin}/api/viewer/drops/1/trace.json");
    assert_eq!(status_for(NOBODY, &[&share, "-H", "X-Ergscope: 1", "--json", "{}"]), 403);
    assert_eq!(status_for(NOBODY, &[&drop_url, "-H", "X-Ergscope: 1", "-X", "PUT", "-d", TRACE]), 403);
    assert!(team_server.accept().is_err(), "the viewer called the team's server");
}

#[test]
fn the_owner_is_whoever_started_the_viewer_and_not_roots_relays() {
    let mut sandbox = need!(shared_sandbox());
    // `setpriv` keeps its rights until it has found the program, which may lie in root's home.
    let setpriv = need!(program("setpriv"));
    for (wrapper, owner, stranger) in [
        (format!("{setpriv} --reuid {NOBODY} --regid {NOBODY} --clear-groups"), NOBODY, ROOT),
        (format!("env SUDO_UID={COLLEAGUE}"), COLLEAGUE, NOBODY),
    ] {
        sandbox.wrapper = wrapper.split(' ').map(Into::into).collect();
        let server = Server::start(&sandbox, &mut view(&sandbox));
        assert_eq!([owner, stranger].map(|user| status_for(user, &[&server.url])), [200, 403], "{wrapper}");
    }
}

/// In a user namespace that maps nobody, the server and every client have the same uid.
#[test]
fn where_users_cannot_be_told_apart_only_the_sign_in_link_works() {
    let mut sandbox = need!(shared_sandbox());
    sandbox.wrapper = vec![need!(program("unshare")), "--user".into()];
    let server = Server::start(&sandbox, &mut view(&sandbox));
    assert_eq!([ROOT, NOBODY].map(|user| status_for(user, &[&server.url])), [403, 403]);
    let log = fs::read_to_string(sandbox.path("stderr")).unwrap();
    let (_, link_file) = log.trim().rsplit_once("with the link in ").unwrap();
    let link = fs::read_to_string(link_file).unwrap();
    let (credentials, _) = link.strip_prefix("http://").unwrap().split_once('@').unwrap();
    assert!(!log.contains(credentials));
    assert_eq!(readable_by(NOBODY, &sandbox, "tmp"), "");
    assert_eq!(status_for(ROOT, &[link.trim()]), 303);
    assert_eq!(status_for(ROOT, &[&server.url, "--user", credentials]), 200);
    assert_eq!(status_for(NOBODY, &[&server.url, "--user", "owner:guess"]), 403);
}

/// Another user can read the ticket on the browser's command line.
#[test]
fn the_token_of_a_live_run_is_of_no_use_to_another_user() {
    let sandbox = need!(shared_sandbox());
    let mut record = sandbox.ergscope_command("record --live --port 0 --no-open -- cat");
    let server = Server::start(&sandbox, record.stdin(Stdio::piped()));
    let (_, token) = server.url.split_once('#').unwrap();
    let exchange = format!("{}/api/viewer/live/token", server.origin);
    let body = format!(r#"{{"token":"{token}"}}"#);
    for request in [
        &[exchange.as_str(), "-H", "X-Ergscope: 1", "--json", &body][..],
        &[&format!("{}/api/v1/captures", server.origin)],
    ] {
        assert_eq!([NOBODY, ROOT].map(|user| status_for(user, request)), [403, 200], "{request:?}");
    }
}

#[test]
fn another_user_cannot_read_the_cache_or_dropped_and_piped_files() {
    let mut sandbox = need!(shared_sandbox());
    sandbox.wrapper = ["sh", "-c", "umask 0; exec \"$0\" \"$@\""].map(Into::into).into();
    fs::create_dir_all(sandbox.path("cache/ergscope/imports/older")).unwrap();
    sandbox.write("cache/ergscope/imports/older/trace.json", "From an older release");
    sandbox.write("trace.json", TRACE);
    let mut command = sandbox.ergscope_command("view trace.json - --port 0 --no-open");
    let server = Server::start(&sandbox, command.stdin(File::open(sandbox.path("trace.json")).unwrap()));
    let drop_url = format!("{}/api/viewer/drops/1/dropped.json", server.origin);
    assert_eq!(status_for(ROOT, &[&drop_url, "-H", "X-Ergscope: 1", "-X", "PUT", "-d", TRACE]), 200);
    let kept = readable_by(ROOT, &sandbox, "tmp");
    assert!(kept.contains("dropped.json") && kept.contains("standard input"), "{kept}");
    assert_eq!(readable_by(NOBODY, &sandbox, "tmp") + &readable_by(NOBODY, &sandbox, "cache"), "");
}

#[test]
fn another_user_cannot_read_a_recording_under_way_or_reach_its_socket() {
    let sandbox = need!(shared_sandbox());
    let setpriv = need!(program("setpriv"));
    let look = format!(
        "ls game.ergs.partial/manifest.json tmp/*/records && \
         {setpriv} --reuid {NOBODY} --regid {NOBODY} --clear-groups find game.ergs.partial tmp -mindepth 1 ! -type d"
    );
    let output = sandbox.run(ERGSCOPE, &["record", "-o", "game.ergs", "--", "sh", "-c", &look]);
    let seen = text(&output.stdout);
    assert!(seen.lines().count() == 2, "only the owner's two files may be listed: {seen}");
}
