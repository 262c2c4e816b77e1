//! Tells credentials from what tools need beside them. Git's and cargo's settings are shown with
//! every line in place and valid, so the tools behave as they do outside.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::layout::{Layer, Layout};
use crate::base::limits::MIB;
use crate::masking::HIDDEN_FILE;
use crate::secrets;

/// Parts of the names of keys whose values are, or may hold, credentials.
const SECRET_KEYS: [&str; 8] =
    ["token", "pass", "secret", "extraheader", "helper", "cookie", "apikey", "_auth"];

/// Hides the values of the secret file at a canonical path. A dotenv or ini file keeps its keys and
/// its plain settings.
pub(super) fn mask(layout: &mut Layout, path: &Path) {
    match secrets::stand_in(path) {
        Some(text) if layout.shows(path) => layout.set(path, Layer::Text(text)),
        _ => layout.conceal(path),
    }
}

/// Shows the settings file at a canonical path, without its credentials.
pub(super) fn show_without(layout: &mut Layout, path: &Path) {
    if !fs::symlink_metadata(path).is_ok_and(|about| about.is_file()) {
        return;
    }
    let Some(text) = read_small(path) else {
        return layout.conceal(path);
    };
    let mut scrubbed = scrub(&text);
    if scrubbed != text {
        scrubbed.extend(["\n", HIDDEN_FILE]);
    }
    if scrubbed != text || !layout.shows(path) {
        layout.set(path, Layer::Text(scrubbed.into_bytes()));
    }
}

/// Whether a `.pem` file holds nothing but certificates and comments. Every virtualenv has such a
/// file, and its HTTP libraries do not load without it.
pub(super) fn is_certificate_bundle(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "pem")
        && read_small(path).is_some_and(|text| only_certificates(&text))
}

fn only_certificates(pem: &str) -> bool {
    let (mut inside, mut any) = (false, false);
    for line in pem.lines().map(str::trim) {
        match line {
            "-----BEGIN CERTIFICATE-----" if !inside => (inside, any) = (true, true),
            "-----END CERTIFICATE-----" => inside = false,
            _ if line.contains("-----") => return false,
            _ if inside || line.is_empty() || line.starts_with('#') => {}
            _ => return false,
        }
    }
    any
}

fn read_small(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let length = File::open(path).ok()?.take(MIB as u64).read_to_end(&mut bytes).ok()?;
    (length < MIB).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn scrub(settings: &str) -> String {
    let (mut scrubbed, mut in_secret) = (String::new(), false);
    for line in settings.split_inclusive('\n') {
        let line = without_logins(line);
        let secret_key = line
            .match_indices('=')
            .map(|(at, _)| &line[..at])
            .find(|before| ends_in_secret_key(before));
        match secret_key {
            _ if in_secret => scrubbed.push('\n'),
            Some(key) => {
                let unclosed = key.contains('{') && !key.contains('}');
                scrubbed.extend([key, "= \"\"", if unclosed { " }\n" } else { "\n" }]);
            }
            None => scrubbed.push_str(&line),
        }
        in_secret = (in_secret || secret_key.is_some()) && line.trim_end().ends_with('\\');
    }
    scrubbed
}

fn ends_in_secret_key(text: &str) -> bool {
    let key = text
        .trim_end()
        .rsplit([' ', '\t', ']', '.', '{', ',', '"', '?', '&'])
        .next()
        .unwrap_or_default();
    // Inside a quoted value or a section's name, cutting the line would leave the quote open.
    text.matches('"').count().is_multiple_of(2)
        && SECRET_KEYS.iter().any(|part| key.to_lowercase().contains(part))
}

/// Takes `user:password@` and `token@` out of every URL, but leaves `ssh://git@`.
fn without_logins(line: &str) -> String {
    let mut parts = line.split("://");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ', '"', '\n']).next().unwrap_or_default();
        let login = authority
            .rfind('@')
            .filter(|&at| !kept.ends_with("ssh") || authority[..at].contains(':'));
        kept.extend(["://", &part[login.map_or(0, |at| at + 1)..]]);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::scrub;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        for (given, shown) in [
            ("\turl = https://me:p@ss@host/a@b.git\n", "\turl = https://host/a@b.git\n"),
            ("[url \"https://fake42@host/\"]\r\n", "[url \"https://host/\"]\r\n"),
            ("[http] extraHeader = AUTHORIZATION: basic ZmFrZQ==\n", "[http] extraHeader = \"\"\n"),
            ("helper = !echo \\\n password=fake42\nx = 1\n", "helper = \"\"\n\nx = 1\n"),
            ("registry = { token = \"fake42\" }\n", "registry = { token = \"\" }\n"),
        ] {
            assert_eq!(scrub(given), shown);
        }
        let plain =
            "[branch \"token-fix\"]\n\tmerge = refs/heads/token-fix\n\turl = ssh://git@host/a\n";
        assert_eq!(scrub(plain), plain);
    }
}
