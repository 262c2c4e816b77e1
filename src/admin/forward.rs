//! `forward`: lets the person's browser reach a port that a sandboxed command listens on.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use super::context::{Context, PROGRAM};
use crate::base::Failure;
use crate::state::RootArgs;
use crate::{proxy, sandbox};

#[derive(clap::Args)]
pub(super) struct ForwardCommand {
    /// The port in the sandbox
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The port to open on 127.0.0.1, if not the same; 0 takes a free one
    #[arg(long, value_name = "PORT")]
    local: Option<u16>,
}

/// Runs until it is interrupted. The command is looked for at each connection, so it may restart.
pub(super) fn run(
    ForwardCommand { port, local }: ForwardCommand,
    roots: &RootArgs,
) -> Result<(), Failure> {
    let context = Context::inspect(roots)?;
    sandbox::check_shared_loopback(&context.view()?).map_err(Failure::Refused)?;
    let local = local.unwrap_or(port);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local)).map_err(|error| {
        Failure::Refused(format!(
            "Cannot listen on 127.0.0.1:{local}: {error}. Choose another port with --local."
        ))
    })?;
    let address = listener.local_addr()?;
    writeln!(
        io::stdout(),
        "http://{address} leads to port {port} in the sandbox. Press Ctrl-C to stop."
    )?;
    loop {
        let (browser, state) = (listener.accept()?.0, context.state().clone());
        thread::Builder::new().spawn(move || {
            let cause = match sandbox::connect_to_command(&state, port) {
                Ok(Some(command)) => return proxy::relay(&browser, &command),
                Ok(None) => format!("No sandboxed command listens on port {port}."),
                Err(error) => error.message,
            };
            let _ = writeln!(io::stderr(), "{PROGRAM}: {cause}");
        })?;
    }
}
