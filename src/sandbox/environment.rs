//! The variables that differ inside the sandbox.

use std::ffi::OsString;

use super::system::TEMPORARY_FOLDER;
use crate::config::Sandbox;
use crate::sys::confine::PROXY_PORT;

const LOOPBACK: &str = "localhost,127.0.0.1,0.0.0.0,::1";
const UPDATE_AND_TELEMETRY_OPT_OUTS: &str = "DO_NOT_TRACK NO_UPDATE_NOTIFIER \
    PIP_DISABLE_PIP_VERSION_CHECK CHECKPOINT_DISABLE DOTNET_CLI_TELEMETRY_OPTOUT \
    NEXT_TELEMETRY_DISABLED ASTRO_TELEMETRY_DISABLED";

/// Sets each, unless the call itself supplied it. `inherited` is the server's own.
pub(super) fn adapt(
    env: &mut Vec<(OsString, OsString)>,
    inherited: &[(OsString, OsString)],
    sandbox: &Sandbox,
) {
    let mut set = |names: &str, value: &str| {
        for name in names.split(' ') {
            if env
                .iter()
                .rfind(|(key, _)| key == name)
                .is_none_or(|entry| inherited.contains(entry))
            {
                env.push((name.into(), value.into()));
            }
        }
    };
    set("TMPDIR TMP TEMP", TEMPORARY_FOLDER);
    // The overlay is a file system of its own, and a repository may begin above it.
    set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    // Its cache is on another mount, so it would warn that it cannot make hard links.
    set("UV_LINK_MODE", "copy");
    if sandbox.network {
        return;
    }
    // A tool that looks for its own update, or reports on its use, would ask the person for a host.
    set("npm_config_update_notifier", "false");
    set(UPDATE_AND_TELEMETRY_OPT_OUTS, "1");
    if sandbox.hosts.is_none() {
        // Otherwise cargo spends a long time retrying before it uses what it has.
        return set("CARGO_NET_OFFLINE", "true");
    }
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    set("http_proxy https_proxy HTTP_PROXY HTTPS_PROXY", &proxy);
    set("no_proxy NO_PROXY", LOOPBACK);
    set("NODE_USE_ENV_PROXY", "1");
    // Java reads no such variable, and announces JAVA_TOOL_OPTIONS on every start.
    let properties = ["http", "https"]
        .map(|it| format!("-D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={PROXY_PORT}"));
    for name in ["GRADLE_OPTS", "MAVEN_OPTS"] {
        let mut options =
            env.iter().rfind(|(key, _)| key == name).map(|(_, it)| it.clone()).unwrap_or_default();
        options.push(format!(" {}", properties.join(" ")));
        env.push((name.into(), options));
    }
}
