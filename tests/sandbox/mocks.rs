//! A network of the test's own, and the servers in it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::Scratch;

pub const MIRROR_HOST: &str = "packages.test";
const INSIDE: &str = "TOOLHUB_TEST_PRIVATE_NETWORK";
/// The second address is on the loopback too, but does not count as private.
const HOSTS: &str =
    "127.0.0.1 localhost mirror.test other.test a.wild.test\n192.0.2.1 packages.test\n";

/// Runs the calling test again in namespaces of its own, which have only a loopback and [`HOSTS`].
pub fn in_private_network(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let hosts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&hosts, HOSTS).unwrap();
    let set_up = "(PATH=$PATH:/usr/sbin; ip link set lo up && ip address add 192.0.2.1 dev lo) && \
                   mount --bind \"$0\" /etc/hosts && exec \"$@\"";
    let mut again = Command::new("unshare");
    again
        .args(["-rmn", "sh", "-c", set_up])
        .arg(hosts.path())
        .arg(std::env::current_exe().unwrap());
    again
        .args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"])
        .env(INSIDE, "1");
    let ran = again.output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&ran.stderr));
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
}

/// The person's `forward`, until it is dropped.
pub struct Forward(Child);

impl Forward {
    /// Returns once it listens.
    pub fn start(scratch: &Scratch, port: u16) -> Self {
        let mut command = scratch.admin_command(&["forward", &port.to_string()]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// An HTTP server that keeps connections alive, and remembers the head of each request.
pub struct WebServer {
    heads: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    /// It answers every request with the request's own body, or else with `hello`.
    pub fn start(port: u16) -> Self {
        Self::answering_at(&format!("127.0.0.1:{port}"), |_, body| {
            Some(if body.is_empty() { b"hello\n".to_vec() } else { body })
        })
    }

    /// Serves the files in `folder` as [`MIRROR_HOST`]. A folder's own page is its file `index`.
    pub fn mirror(folder: PathBuf) -> Self {
        Self::answering_at(&format!("{MIRROR_HOST}:80"), move |path, _| {
            let file = folder.join(path.strip_prefix('/')?);
            std::fs::read(file.join("index")).or_else(|_| std::fs::read(file)).ok()
        })
    }

    /// `answer` is given the path and the body. `None` is a 404.
    fn answering_at(
        address: &str,
        answer: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let server = Self { heads: Arc::default() };
        let shared = Arc::new((server.heads.clone(), answer));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(&client, &shared.0, &shared.1));
            }
        });
        server
    }

    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn serve(
    mut client: &TcpStream,
    heads: &Mutex<Vec<String>>,
    answer: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>>,
) -> Option<()> {
    let mut input = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            input.read_line(&mut head).ok().filter(|&length| length > 0)?;
        }
        heads.lock().unwrap().push(head.clone());
        let length = head.lines().find_map(|line| {
            line.to_ascii_lowercase().strip_prefix("content-length: ")?.parse().ok()
        });
        let mut body = vec![0; length.unwrap_or(0)];
        input.read_exact(&mut body).ok()?;
        let body = answer(head.split(' ').nth(1)?, body);
        let status = if body.is_some() { "200 OK" } else { "404 Not Found" };
        let body = body.unwrap_or_default();
        let sent = if head.starts_with("HEAD ") { &[] } else { &body[..] };
        let kind = if body.starts_with(b"<") { "text/html" } else { "application/json" };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        client.write_all(&[head.as_bytes(), sent].concat()).ok()?;
    }
}
