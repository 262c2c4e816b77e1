//! Knows a secret file by its name, or by how it begins.

use std::sync::LazyLock;

use memchr::memmem;

use super::lists;
use super::table::NameTable;
use crate::workspace::names::{fold_name, split_last};
use crate::workspace::text::TextFormat;

/// How much of its start decides whether a file is a key.
pub(crate) const SECRET_HEAD_BYTES: usize = 16 << 10;

/// The words that name a file as a sample, as in `.env.example`.
pub(crate) const SAMPLE_WORDS: [&str; 7] =
    ["example", "examples", "sample", "template", "tmpl", "tpl", "dist"];

static NAMES: LazyLock<NameTable> = LazyLock::new(|| NameTable::new(lists::SECRET));

pub(super) fn has_secret_name(path: &str) -> bool {
    let (folder, name) = split_last(path);
    let name = fold_name(name);
    let name = without_backup_suffixes(&name);
    let is_sample = |parts: &str| {
        parts.split('.').next().is_some_and(is_sample_word)
            || parts.rsplit('.').next().is_some_and(is_sample_word)
    };
    let variant = [".env.", ".env-", ".env_", ".dev.vars."];
    if let Some(suffix) = variant.iter().find_map(|start| name.strip_prefix(start)) {
        return !is_sample(suffix);
    }
    if NAMES.has(folder, name) {
        // Such as `example.env` and `terraform.sample.tfvars`.
        let stem = name.strip_suffix(".env").or_else(|| name.strip_suffix(".tfvars"));
        return !stem.is_some_and(is_sample);
    }
    let ssh_keys = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
    ssh_keys.iter().any(|key| name.starts_with(key)) && !name.contains('.') || is_kubeconfig(name)
}

/// As `kubeconfig-prod` and `prod-kubeconfig.yaml` are, but not `kubeconfig_test.go`.
fn is_kubeconfig(name: &str) -> bool {
    let stem = name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml")).unwrap_or(name);
    let cluster = stem.strip_prefix("kubeconfig").filter(|rest| rest.starts_with(['-', '_']));
    let cluster = cluster.or_else(|| stem.strip_suffix("kubeconfig"));
    cluster.is_some_and(|it| !it.contains('.') && !it.split(['-', '_']).any(is_sample_word))
}

fn is_sample_word(word: &str) -> bool {
    SAMPLE_WORDS.contains(&word)
}

/// A backup holds the same secret. Terraform numbers its own: `a.tfstate.1700000000.backup`.
fn without_backup_suffixes(name: &str) -> &str {
    let name = name.trim_end_matches('~');
    let Some((original, "bak" | "backup" | "old" | "orig")) = name.rsplit_once('.') else {
        return name;
    };
    match original.rsplit_once('.') {
        Some((stem, number)) if number.bytes().all(|byte| byte.is_ascii_digit()) => stem,
        _ => original,
    }
}

/// Whether a file that starts with `head` begins with a private key, or is a service-account key.
pub(super) fn is_key_file(head: &[u8]) -> bool {
    let head = &head[..head.len().min(SECRET_HEAD_BYTES)];
    let format = TextFormat::of(head, None);
    if format.bom > 0 {
        return begins_with_key(format.decode(&head[format.bom..]).0.as_bytes());
    }
    begins_with_key(head)
}

fn begins_with_key(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    let holds = |wanted: &str| memmem::find(text, wanted.as_bytes()).is_some();
    let starts = |wanted: &str| text.starts_with(wanted.as_bytes());
    let mut lines = text.split(|&byte| byte == b'\n');
    if starts("{") {
        return holds("\"service_account\"") && has_string_member(text, "\"private_key\"")
            || holds("\"authorized_user\"") && has_string_member(text, "\"refresh_token\"");
    }
    // OpenSSL writes these ahead of a key.
    if ["Bag Attributes", "Key Attributes", "-----BEGIN EC PARAMETERS-----"].into_iter().any(starts)
    {
        return lines.any(is_key_header);
    }
    if starts("# created: ") {
        return lines.find(|line| !line.starts_with(b"#")).is_some_and(is_key_header);
    }
    is_key_header(text)
}

fn is_key_header(text: &[u8]) -> bool {
    let label = text.strip_prefix(b"-----BEGIN ").or_else(|| text.strip_prefix(b"---- BEGIN "));
    let label = label.and_then(|rest| rest.split(|&byte| byte == b'-').next());
    label.is_some_and(|label| memmem::find(label, b"PRIVATE KEY").is_some())
        || text.starts_with(b"PuTTY-User-Key-File-")
        || text.starts_with(b"AGE-SECRET-KEY-1")
}

/// A schema that merely describes such a key has an object there, or the name in a list.
fn has_string_member(json: &[u8], quoted_name: &str) -> bool {
    memmem::find_iter(json, quoted_name.as_bytes()).any(|at| {
        let value = json[at + quoted_name.len()..].trim_ascii_start().strip_prefix(b":");
        value.is_some_and(|value| value.trim_ascii_start().starts_with(b"\""))
    })
}
