//! What a sandboxed command's result says of the network.

use serde::{Deserialize, Serialize};

/// How many hosts a result names.
const HOSTS_SHOWN: usize = 10;

/// The hosts that a command reached for and did not get, each with its request if it has a live one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RefusedHosts(Vec<(String, Option<String>)>);

#[derive(Serialize)]
pub(super) struct RefusedHostFields<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused_hosts: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<&'a str>,
}

impl RefusedHosts {
    pub(super) fn note(&mut self, address: String, request_id: Option<&str>) {
        self.forget(&address);
        if self.0.len() < HOSTS_SHOWN {
            self.0.push((address, request_id.map(str::to_owned)));
        }
    }

    pub(super) fn forget(&mut self, address: &str) {
        self.0.retain(|(known, _)| known != address);
    }

    pub(super) fn request_id(&self) -> Option<&str> {
        self.0.iter().find_map(|(_, request_id)| request_id.as_deref())
    }

    pub(super) fn fields(&self) -> RefusedHostFields<'_> {
        let refused_hosts = self.0.iter().map(|(address, _)| address.as_str()).collect();
        RefusedHostFields { refused_hosts, request_id: self.request_id() }
    }

    pub(super) fn sentence(&self) -> Option<String> {
        let name = |(address, request_id): &(String, Option<String>)| match request_id {
            Some(request_id) => format!("{address} (request {request_id})"),
            None => address.clone(),
        };
        let hosts = self.0.iter().map(name).reduce(|list, next| format!("{list}, {next}"))?;
        let next = match self.request_id() {
            Some(_) => {
                " Ask the user to decide that in the ToolHub console or with `mcp-toolhub-admin \
                 approve`, then run the same command again. It need not leave the sandbox."
            }
            None => "",
        };
        Some(format!("The sandbox did not let it reach {hosts}.{next}"))
    }
}
