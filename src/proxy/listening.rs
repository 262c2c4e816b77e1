//! Accepts a command's connections, on sockets that its sandbox made and handed out.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use super::address::Destination;
use super::decisions::{Decisions, ProxyEvent};
use super::{connection, relay, upstream};
use crate::base::lock;
use crate::sys::confine;

/// For one command. Each takes two threads and two descriptors.
const MOST_CONNECTIONS: usize = 128;

/// One command's proxy. Dropping it closes its listeners and its connections to other hosts.
pub(crate) struct Proxy(Arc<SharedProxy>);

#[derive(Default)]
struct SharedProxy {
    decisions: Decisions,
    connections: AtomicUsize,
    sockets: Mutex<OpenSockets>,
}

#[derive(Default)]
struct OpenSockets {
    listeners: Vec<Arc<TcpListener>>,
    streams: Vec<Weak<TcpStream>>,
    is_closed: bool,
}

impl Proxy {
    /// `receive` waits for the listeners: the proxy's own, and then one for each service on this
    /// machine's loopback that is listed, at that service's port.
    pub(crate) fn start(
        receive: impl FnOnce() -> Vec<TcpListener> + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(SharedProxy::default());
        let proxy = Self(shared.clone());
        thread::Builder::new().spawn(move || {
            let mut listeners = receive().into_iter();
            let own = listeners.next();
            for service in listeners {
                let shared = shared.clone();
                let _ =
                    thread::Builder::new().spawn(move || accept(&shared, service, serve_service));
            }
            if let Some(own) = own {
                accept(&shared, own, serve_proxy);
            }
        })?;
        Ok(proxy)
    }

    /// It never blocks. The loop is woken when there is one.
    pub(crate) fn next_event(&self) -> Option<ProxyEvent> {
        self.0.decisions.next_event()
    }

    /// Once the command has ended, a request that it was left to repeat and did not is a refusal.
    pub(crate) fn report_unrepeated_requests(&self) {
        self.0.decisions.report_unrepeated_requests();
    }

    /// Why the proxy itself has refused connections so far.
    pub(crate) fn blocked_causes(&self) -> Vec<String> {
        self.0.decisions.blocked_causes()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.decisions.close();
        let mut sockets = lock(&self.0.sockets);
        sockets.is_closed = true;
        sockets.listeners.drain(..).for_each(|listener| confine::stop_listening(&listener));
        for stream in sockets.streams.drain(..).filter_map(|stream| stream.upgrade()) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl SharedProxy {
    fn track(&self, stream: &Arc<TcpStream>) {
        let mut sockets = lock(&self.sockets);
        if sockets.is_closed {
            let _ = stream.shutdown(Shutdown::Both);
        }
        sockets.streams.retain(|stream| stream.strong_count() > 0);
        sockets.streams.push(Arc::downgrade(stream));
    }
}

fn accept(shared: &Arc<SharedProxy>, listener: TcpListener, serve: fn(&SharedProxy, TcpStream)) {
    let listener = Arc::new(listener);
    lock(&shared.sockets).listeners.push(listener.clone());
    while !lock(&shared.sockets).is_closed {
        let Ok((client, _)) = listener.accept() else {
            // It has been closed, or descriptors have run out for now.
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        if shared.connections.load(Ordering::SeqCst) >= MOST_CONNECTIONS {
            let cause = format!("one command may hold {MOST_CONNECTIONS} connections at most");
            shared.decisions.note_blocked(None, &cause);
            connection::refuse(&client, "503 Service Unavailable", &cause);
            continue;
        }
        shared.connections.fetch_add(1, Ordering::SeqCst);
        let for_thread = shared.clone();
        let started = thread::Builder::new().spawn(move || {
            serve(&for_thread, client);
            for_thread.connections.fetch_sub(1, Ordering::SeqCst);
        });
        if started.is_err() {
            shared.connections.fetch_sub(1, Ordering::SeqCst);
        }
    }
    lock(&shared.sockets).listeners.retain(|other| !Arc::ptr_eq(other, &listener));
}

fn serve_proxy(shared: &SharedProxy, client: TcpStream) {
    let client = Arc::new(client);
    shared.track(&client);
    connection::serve(&client, &shared.decisions, |far| shared.track(far));
}

/// Commands that share a loopback share these ports too, so the connection may be another
/// command's. It lasts until one side closes it.
fn serve_service(shared: &SharedProxy, client: TcpStream) {
    let Ok(port) = client.local_addr().map(|address| address.port()) else {
        return;
    };
    let destination = Destination { host: "localhost".into(), port };
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    match upstream::connect_to_any(&addresses) {
        Ok(service) => {
            shared.decisions.note_reached(&destination);
            relay::relay(&client, &service);
        }
        Err(_) => {
            let cause = format!("nothing listens at {destination} on this machine");
            shared.decisions.note_blocked(Some(&destination), &cause);
        }
    }
}
