//! Masks secrets in command lines and messages.
//!
//! One pass over the text with no regular expression, since every tool call pays for it. Only the
//! secret is replaced: the rest of a command must stay readable in the log.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::names::{opaque_runs, sounds_secret};
use super::tokens::token_prefix_length;

pub(crate) const MASK: &str = "***";

/// How many characters after a well-known prefix make a token.
const TOKEN_BODY: usize = 12;

pub(crate) const QUOTES: [char; 2] = ['"', '\''];

/// Programs and subcommands, with the options that take a secret although their names do not say so.
const SECRET_OPTIONS: &[(&str, &str)] = &[
    ("7z 7za rar unrar", "-p"),
    ("curl", "-b -E --cert"),
    ("htpasswd", "-b"),
    ("ipmitool mosquitto_pub mosquitto_sub sqlcmd bcp unzip zip", "-P"),
    ("ldapsearch ldapadd ldapmodify ldapdelete", "-w"),
    ("login sshpass twine useradd usermod cqlsh", "-p"),
    ("mariadb mariadb-dump mysql mysqladmin mysqldump", "-p"),
    ("mongo mongodump mongoexport mongoimport mongorestore mongosh", "-p"),
    ("openssl", "-k -K -iv -hmac -macopt -passin -passout"),
    ("redis-cli valkey-cli", "-a"),
    ("secret", "--body -b --from-literal --value"),
    ("put-parameter", "--value"),
    ("security", "-w -p"),
    ("smbclient", "-U"),
    ("ssh-keygen", "-N -P"),
];

static OPTIONS_BY_PROGRAM: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let each = |&(programs, options): &(&'static str, _)| {
        programs.split(' ').map(move |name| (name, options))
    };
    SECRET_OPTIONS.iter().flat_map(each).collect()
});

/// Masks every long word that looks generated, but for ToolHub's own ids.
pub(crate) fn opaque_words(text: &str) -> String {
    let (mut out, mut from) = (String::with_capacity(text.len()), 0);
    for run in opaque_runs(text) {
        let is_own_id = text[run.clone()].split_once('_').is_some_and(|(kind, digits)| {
            matches!(kind, "req" | "trc" | "chg" | "g") && digits.len() == 32
        });
        if !is_own_id {
            out.extend([&text[from..run.start], MASK]);
            from = run.end;
        }
    }
    out + &text[from..]
}

/// Masks a shell line or a message.
pub(crate) fn text(text: &str) -> String {
    let mut masker = CommandMasker::default();
    masker.scan(text, false, drop)
}

/// Where the parts of a shell line are that [`text`] masks.
pub(crate) fn secret_places(line: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    CommandMasker::default().scan(line, false, |place| places.push(place));
    places
}

/// Masks the words of one command in order, remembering when the next is an option's value.
#[derive(Default)]
pub(crate) struct CommandMasker {
    next: NextWord,
    /// The program that has [`SECRET_OPTIONS`], if this command's has, and those options.
    program: Option<(&'static str, &'static str)>,
}

/// What the previous word says about this one.
#[derive(Clone, Copy, Default, PartialEq)]
enum NextWord {
    #[default]
    Anything,
    Secret,
    /// `name:password`, as after curl's `-u`.
    Login,
    /// A setting's name, as in `npm config set NAME VALUE`.
    Setting,
    /// A shell line, as after `-c`.
    Script,
}

impl CommandMasker {
    /// Masks one element of an argv, in which a space ends nothing.
    pub(crate) fn word(&mut self, word: &str) -> String {
        let whole = self.next != NextWord::Script;
        self.scan(word, whole, drop)
    }

    fn scan(&mut self, text: &str, whole: bool, mut on_secret: impl FnMut(Range<usize>)) -> String {
        let mut out = String::with_capacity(text.len());
        let mut rest = text;
        while !rest.is_empty() {
            let whole = whole && out.is_empty();
            let value = |rest: &str| {
                if whole { rest.len() } else { value_length(rest) }
            };
            let gap =
                if rest.starts_with("\\\n") { 2 } else { span(rest, |c| c == ' ' || c == '\t') };
            let (keep, hide) = match self.next {
                NextWord::Secret | NextWord::Login if gap > 0 && !whole => (gap, 0),
                NextWord::Secret if !rest.starts_with("--") => {
                    self.next = NextWord::Anything;
                    (0, value(rest))
                }
                NextWord::Login if !rest.starts_with('-') => {
                    self.next = NextWord::Anything;
                    let login = &rest[..value(rest)];
                    match login.split_once(':') {
                        Some((name, password)) if !password.starts_with("//") => {
                            (name.len() + 1, password.len())
                        }
                        _ => (0, 0),
                    }
                }
                _ => self.step(&out, rest, value),
            };
            out.push_str(&rest[..keep]);
            if hide > 0 {
                out.push_str(MASK);
                let start = text.len() - rest.len() + keep;
                on_secret(start..start + hide);
            }
            rest = &rest[keep + hide..];
        }
        out
    }

    /// Reads one name, or the gap before one: the bytes to keep, and the bytes to hide after them.
    fn step(&mut self, before: &str, text: &str, value: impl Fn(&str) -> usize) -> (usize, usize) {
        let (name, after) = text.split_at(span(text, is_name_char));
        if name.is_empty() {
            let gap = span(text, |c| !is_name_char(c));
            if ["; ", "| ", "&& "].iter().any(|end| text[..gap].contains(end)) {
                self.program = None;
            }
            return (gap, 0);
        }
        let previous = std::mem::take(&mut self.next);
        if let Some(length) = token_length(text) {
            return (0, length);
        }
        if let Some(url) = after.strip_prefix("://") {
            return match (credentials_length(url), webhook_path(url)) {
                (0, Some(path)) => (name.len() + 3 + path.start, path.len()),
                (_, Some(path)) => (name.len() + 3, path.end),
                (login, None) => (name.len() + 3, login),
            };
        }
        if let Some(length) = self.secret_option_length(name) {
            let attached = &text[length..];
            let closing_quote =
                usize::from(before.ends_with(QUOTES) && attached.starts_with(QUOTES));
            if attached[closing_quote..].is_empty() || attached[closing_quote..].starts_with(' ') {
                self.next = NextWord::Secret;
                return (length + closing_quote, 0);
            }
            let equals = usize::from(attached.starts_with('='));
            return (length + equals, value(&attached[equals..]));
        }
        let secret = sounds_secret(name);
        let opens_word = |c: char| {
            before.strip_suffix(c).is_some_and(|rest| rest.is_empty() || rest.ends_with(' '))
        };
        let quote = QUOTES.into_iter().find(|&quote| opens_word(quote));
        if secret {
            let operator = after.trim_start_matches(['\\', '"', '\'']).trim_start_matches(' ');
            let given = operator.get(1..).unwrap_or("").trim_start_matches(' ');
            let keep = text.len() - given.len();
            if operator.starts_with('=') && !operator.starts_with("==") {
                // In `'NAME=a b&c'` the value runs to the closing quote, unless that is a script's.
                let quote =
                    quote.filter(|_| previous != NextWord::Script && !after.starts_with(QUOTES));
                let quoted = quote.and_then(|quote| given.find(quote)).unwrap_or(0);
                return (keep, value(given).max(quoted));
            }
            // `src/token:12` is a place in a file, and `/password:x` an option.
            let in_path = before.ends_with('/') && !opens_word('/');
            if operator.starts_with(':') && !operator.starts_with("::") && !in_path {
                let header = span(given, |c| !matches!(c, '"' | '\'' | '\n'));
                return (keep, if header == 0 { value_length(given) } else { header });
            }
        }
        if name.starts_with("-u") && after.starts_with(':') {
            self.next = NextWord::Login;
            return ("-u".len(), 0);
        }
        let after = quote.and_then(|quote| after.strip_prefix(quote)).unwrap_or(after);
        let keep = text.len() - after.len();
        let ends_in_u = name.starts_with('-') && !name.starts_with("--") && name.ends_with('u');
        if ends_in_u || matches!(name, "--user" | "--proxy-user") {
            self.next = NextWord::Login;
            return (keep + usize::from(after.starts_with('=')), 0);
        }
        if after.is_empty() || after.starts_with([' ', '\t']) {
            self.next = match name {
                "-c" | "-lc" | "-ec" => NextWord::Script,
                "set" | "config" => NextWord::Setting,
                "Bearer" => NextWord::Secret,
                // In SQL.
                "PASSWORD" | "password" | "BY" if after.starts_with(" '") => NextWord::Secret,
                _ if secret && (name.starts_with('-') || previous == NextWord::Setting) => {
                    NextWord::Secret
                }
                _ if name.starts_with('-') && previous == NextWord::Setting => previous,
                _ => NextWord::Anything,
            };
        } else if previous == NextWord::Setting {
            self.next = previous;
        }
        let named = OPTIONS_BY_PROGRAM.get_key_value(name).map(|(&name, &options)| (name, options));
        // A later word, as in `curl host/login`, is an argument and starts no other program.
        if named.is_some() && !matches!(self.program, Some(("curl" | "openssl", _))) {
            self.program = named;
        }
        (keep, 0)
    }

    /// The length of the option that `name` starts with, if the program takes a secret after it.
    fn secret_option_length(&mut self, name: &str) -> Option<usize> {
        let (program, options) = self.program?;
        let is_short = name.starts_with('-') && !name.starts_with("--") && program != "openssl";
        let length = options.split(' ').find_map(|option| match option.len() {
            _ if name == option => Some(name.len()),
            2 if is_short && name.starts_with(option) => Some(2),
            // The last of several switches, as in `-sSb`.
            2 if is_short && name.len() <= 6 && name.ends_with(&option[1..]) => Some(name.len()),
            _ => None,
        })?;
        // What follows is the command that it runs.
        if program == "sshpass" {
            self.program = None;
        }
        Some(length)
    }
}

/// The path and query in what follows `://`, if that is a webhook's URL, which they authenticate.
fn webhook_path(url: &str) -> Option<Range<usize>> {
    let url = &url[..span(url, |c| !c.is_whitespace() && !QUOTES.contains(&c))];
    let hook = ["hook", "hc-ping.", "ntfy.", "/trigger/"]
        .iter()
        .filter_map(|sign| url.find(sign))
        .min()?;
    let start = hook + url[hook..].find(['/', '?'])? + 1;
    (start < url.len()).then_some(start..url.len())
}

fn token_length(text: &str) -> Option<usize> {
    if text.starts_with("-----BEGIN") && text.contains("PRIVATE KEY") {
        return Some(text.len());
    }
    let prefix = token_prefix_length(text)?;
    let length = span(text, |c| is_name_char(c) || c == '.');
    (length >= prefix + TOKEN_BODY).then_some(length)
}

/// The length of `user:password` at the start of what follows `://`.
fn credentials_length(url: &str) -> usize {
    let url = &url[..span(url, |c| !c.is_whitespace())];
    let authority = &url[..span(url, |c| c != '/')];
    // A password with a bare slash in it looks like a host whose port is no number.
    let cut_short =
        authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    authority.rfind('@').or_else(|| url.find('@').filter(|_| cut_short)).unwrap_or(0)
}

/// The length of the shell word that `text` starts with. A quote that is never closed belongs to
/// an enclosing string, unless it opens the word.
fn value_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' | b'\'' => match memchr::memchr(byte, &bytes[at + 1..]) {
                Some(length) => at += length + 2,
                None if at == 0 => return text.len(),
                None => break,
            },
            b'\\' if bytes.get(at + 1) == Some(&b' ') => at += 2,
            b',' | b'}' if bytes[..at].ends_with(b"\"") => break,
            b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' => break,
            _ => at += 1,
        }
    }
    at
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The length in bytes of the start of `text` whose characters all pass.
fn span(text: &str, passes: impl Fn(char) -> bool) -> usize {
    text.find(|c| !passes(c)).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn argv(words: &[&str]) -> Vec<String> {
        let mut masker = CommandMasker::default();
        words.iter().map(|word| masker.word(word)).collect()
    }

    #[test]
    fn secrets_in_a_line_are_masked_and_the_rest_stays() {
        for (line, masked) in [
            ("deploy --token abc --fast", "deploy --token *** --fast"),
            ("deploy --api-key='a b' now", "deploy --api-key=*** now"),
            ("DB_PASS=x;make", "DB_PASS=***;make"),
            ("git clone https://me:p@ss@host/a@b", "git clone https://***@host/a@b"),
            ("psql postgres://me:a/b@host/db", "psql postgres://***@host/db"),
            ("curl -H 'Authorization: Basic eDp5' u", "curl -H 'Authorization: ***' u"),
            ("curl -u me:pw u", "curl -u me:*** u"),
            ("curl -sSu me:pw u", "curl -sSu me:*** u"),
            ("curl -ume:pw u", "curl -ume:*** u"),
            ("docker run -e 'DB_PASS=a&b c' x", "docker run -e 'DB_PASS=***' x"),
            ("sh -c 'TOKEN=x make all'", "sh -c 'TOKEN=*** make all'"),
            (r#"deploy "--token" "x" now"#, r#"deploy "--token" *** now"#),
            ("deploy --token \\\n  x now", "deploy --token \\\n  *** now"),
            ("sign /password:x", "sign /password:***"),
            ("git config --global github.token x", "git config --global github.token ***"),
            ("gh secret set A --body x", "gh secret set A --body ***"),
            (r#"psql -c "ALTER USER a PASSWORD 'x'""#, r#"psql -c "ALTER USER a PASSWORD ***""#),
            ("curl --user=me:pw u", "curl --user=me:*** u"),
            ("curl h/?access_token=x&page=2", "curl h/?access_token=***&page=2"),
            (r#"post {"apiKey": "x", "n": 1}"#, r#"post {"apiKey": ***, "n": 1}"#),
            ("openssl enc -k x -K y -keyout a", "openssl enc -k *** -K *** -keyout a"),
            ("curl h/login -b id=x -sSb 'a=1; b=2' u", "curl h/login -b *** -sSb *** u"),
            ("curl --cookie=id=x -bid=y u", "curl --cookie=*** -b*** u"),
            ("curl 'https://hooks.example/a/b?c' -v", "curl 'https://hooks.example/***' -v"),
            (
                "curl https://chat.example/api/webhooks/1/x",
                "curl https://chat.example/api/webhooks/***",
            ),
            ("docker login -p x && docker run -p 80", "docker login -p *** && docker run -p 80"),
            (
                "kubectl create secret a --from-literal=b=x",
                "kubectl create secret a --from-literal=***",
            ),
            ("mysql -phunter2 db", "mysql -p*** db"),
            ("sshpass -p x ssh -p 22 h", "sshpass -p *** ssh -p 22 h"),
            ("npm config set //r.io/:_authToken x", "npm config set //r.io/:_authToken ***"),
            ("echo ghp_0123456789abcdef done", "echo *** done"),
            ("echo eyJhbGciOiJI.eyJzdWIi.c2ln done", "echo *** done"),
            ("echo -----BEGIN RSA PRIVATE KEY-----\nabc", "echo ***"),
        ] {
            assert_eq!(text(line), masked);
        }
    }

    #[test]
    fn ordinary_commands_are_left_alone() {
        for line in [
            "git commit --author me -m 'fix the token parser'",
            "cargo test -p core auth::login",
            "npm view https://registry.example:8443/@scope/name",
            "git push -u origin main",
            "docker login --password-stdin --username me",
            "cat src/token.rs sk-learn",
            "code -g src/token:12",
            "git config --global user.name me",
            "set -eu; make",
            "grep -rn 'password' src",
        ] {
            assert_eq!(text(line), line);
        }
    }

    #[test]
    fn long_opaque_words_are_masked_and_names_are_not() {
        for word in
            ["3896bcb0dd6eec89ba15f9c9", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "Zq81x-aB3d-9kLm-77Qp"]
        {
            assert_eq!(opaque_words(&format!("send {word} now")), "send *** now");
        }
        let line = "cargo test --target x86_64-unknown-linux-gnu a_long_name_of_a_test \
                    src/components/UserProfileCard req_472b4ccf732344e6b38e1e229d118065";
        assert_eq!(opaque_words(line), line);
    }

    #[test]
    fn an_argument_is_masked_whole_unless_it_is_a_script() {
        assert_eq!(argv(&["--password", "a b", "c"]), ["--password", "***", "c"]);
        assert_eq!(argv(&["--password=a b;c", "d"]), ["--password=***", "d"]);
        assert_eq!(argv(&["-u", "me:a b"]), ["-u", "me:***"]);
        assert_eq!(argv(&["sh", "-c", "TOKEN=x make all"]), ["sh", "-c", "TOKEN=*** make all"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

        #[test]
        fn any_text_ends_and_a_later_secret_is_masked(
            noise in r#"(--token|-u|-p|mysql|set|key|://|config|[ :=@/\\;é\n-]){0,12}"#
        ) {
            let masked = text(&format!("{noise} ; x ; x --password=hunter2"));
            prop_assert!(!masked.contains("hunter2"), "{masked}");
            argv(&[&noise, &format!("'{noise}"), &noise]);
        }
    }
}
