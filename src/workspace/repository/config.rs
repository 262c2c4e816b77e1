//! Git's configuration: the system's, the person's and one repository's, with what they include.

use std::env;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

use super::layout::{RepositoryLayout, read_git_file};
use crate::config::resolve_path;
use crate::workspace::wildmatch::wildmatch;

const MAX_INCLUDE_DEPTH: usize = 10;
/// Files that include each other many times over would otherwise take for ever.
const MAX_INCLUDES: usize = 1000;

#[derive(Default)]
pub(crate) struct GitConfig {
    settings: Vec<GitSetting>,
    /// Every file that is read or included, under any condition, and whether or not it exists.
    pub files: Vec<PathBuf>,
}

struct GitSetting {
    /// Such as `core.hookspath`: in lower case, but for a subsection.
    key: String,
    value: String,
    /// False in a file whose `includeIf` condition does not hold at present.
    is_in_force: bool,
}

impl GitConfig {
    pub(in crate::workspace) fn read(repository: Option<&RepositoryLayout>) -> Self {
        let mut files = Vec::new();
        if env::var_os("GIT_CONFIG_NOSYSTEM").is_none() {
            files.push(env::var_os("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()).into());
        }
        match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(global) => files.push(global.into()),
            None => {
                files.extend(user_folder().map(|folder| folder.join("config")));
                files.extend(home().map(|home| home.join(".gitconfig")));
            }
        }
        if let Some(RepositoryLayout { git_dir, common_dir, .. }) = repository {
            files.extend([common_dir.join("config"), git_dir.join("config.worktree")]);
        }
        let mut config = Self::default();
        for file in files {
            config.add_file(file, repository, &|_| true, true, 0);
        }
        config
    }

    /// These files and what they include. One that is not trusted is listed, but not read.
    pub(crate) fn read_trusted(
        files: impl Iterator<Item = PathBuf>,
        is_trusted: &dyn Fn(&Path) -> bool,
    ) -> Self {
        let mut config = Self::default();
        files.for_each(|file| config.add_file(file, None, is_trusted, true, 0));
        config
    }

    fn add_file(
        &mut self,
        file: PathBuf,
        repository: Option<&RepositoryLayout>,
        is_trusted: &dyn Fn(&Path) -> bool,
        is_in_force: bool,
        depth: usize,
    ) {
        if depth > MAX_INCLUDE_DEPTH || depth > 0 && self.files.len() > MAX_INCLUDES {
            return;
        }
        let bytes = read_git_file(&file).filter(|_| is_trusted(&file)).unwrap_or_default();
        let folder = file.parent().unwrap_or(&file).to_owned();
        self.files.push(file);
        for (key, value) in parse(&String::from_utf8_lossy(&bytes)) {
            let condition =
                key.strip_prefix("includeif.").and_then(|key| key.strip_suffix(".path"));
            if key == "include.path" || condition.is_some() {
                let holds = |condition| repository.is_some_and(|r| holds(condition, r, &folder));
                let is_in_force = is_in_force && condition.is_none_or(holds);
                let included = resolve_path(&value, &folder);
                self.add_file(included, repository, is_trusted, is_in_force, depth + 1);
            } else {
                self.settings.push(GitSetting { key, value, is_in_force });
            }
        }
    }

    /// The value that git uses now.
    pub(in crate::workspace) fn get(&self, key: &str) -> Option<&str> {
        let last = self.settings.iter().rfind(|setting| setting.is_in_force && setting.key == key);
        last.map(|setting| setting.value.as_str())
    }

    /// Every value that `key` is given, under any condition.
    pub(crate) fn possible_values(&self, key: &str) -> impl Iterator<Item = &str> {
        let settings = self.settings.iter().filter(move |setting| setting.key == key);
        settings.map(|setting| setting.value.as_str())
    }

    pub(in crate::workspace) fn is_true(&self, key: &str) -> bool {
        let value = self.get(key).unwrap_or_default();
        ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    pub(in crate::workspace) fn excludes_file(&self, top: &Path) -> Option<PathBuf> {
        match self.get("core.excludesfile") {
            Some(path) => Some(resolve_path(path, top)),
            None => Some(user_folder()?.join("ignore")),
        }
    }
}

fn home() -> Option<PathBuf> {
    env::var_os("HOME").map(PathBuf::from).or_else(dirs::home_dir)
}

fn user_folder() -> Option<PathBuf> {
    let named = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
    Some(named.map(PathBuf::from).or_else(|| Some(home()?.join(".config")))?.join("git"))
}

/// Whether the condition of an `includeIf` in `folder` holds.
fn holds(condition: &str, repository: &RepositoryLayout, folder: &Path) -> bool {
    let Some((kind, pattern)) = condition.split_once(':') else {
        return false;
    };
    let slashed = |path: &Path| path.to_string_lossy().replace('\\', "/");
    let rest = if pattern.ends_with('/') { "/**" } else { "" };
    let stem = pattern.trim_end_matches('/');
    let matches = |pattern: &str, text: &str| {
        let (pattern, text) = (format!("{pattern}{rest}"), text.to_owned());
        match kind {
            "gitdir/i" => {
                wildmatch(pattern.to_lowercase().as_bytes(), text.to_lowercase().as_bytes())
            }
            _ => wildmatch(pattern.as_bytes(), text.as_bytes()),
        }
    };
    let text_of = |path: PathBuf| String::from_utf8(read_git_file(&path)?).ok();
    match kind {
        "gitdir" | "gitdir/i" => {
            let is_rooted = pattern.starts_with(['~', '/']) || pattern.starts_with("./");
            let pattern = if is_rooted || Path::new(pattern).is_absolute() {
                slashed(&resolve_path(stem, folder))
            } else {
                format!("**/{stem}")
            };
            let real = dunce::canonicalize(&repository.git_dir).unwrap_or_default();
            matches(&pattern, &slashed(&repository.git_dir)) || matches(&pattern, &slashed(&real))
        }
        "onbranch" => text_of(repository.git_dir.join("HEAD")).is_some_and(|head| {
            head.trim().strip_prefix("ref: refs/heads/").is_some_and(|branch| matches(stem, branch))
        }),
        "hasconfig" => {
            let own = parse(&text_of(repository.common_dir.join("config")).unwrap_or_default());
            let urls =
                own.iter().filter(|(key, _)| key.starts_with("remote.") && key.ends_with(".url"));
            let pattern = stem.strip_prefix("remote.*.url:");
            pattern.is_some_and(|pattern| urls.into_iter().any(|(_, url)| matches(pattern, url)))
        }
        _ => false,
    }
}

/// Each key with its value, in order. What git would refuse is passed over.
fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n");
    let (mut input, mut section, mut found) = (text.chars().peekable(), String::new(), Vec::new());
    while let Some(first) = input.next() {
        match first {
            '#' | ';' => while input.next_if(|&c| c != '\n').is_some() {},
            '[' => section = parse_section(&mut input),
            _ if first.is_ascii_alphabetic() => {
                let mut key = format!("{section}.{}", first.to_ascii_lowercase());
                while let Some(c) = input.next_if(|&c| c.is_ascii_alphanumeric() || c == '-') {
                    key.push(c.to_ascii_lowercase());
                }
                while input.next_if(|&c| c == ' ' || c == '\t').is_some() {}
                let has_value = input.next_if_eq(&'=').is_some();
                found.push((key, if has_value { parse_value(&mut input) } else { "true".into() }));
            }
            _ => {}
        }
    }
    found
}

fn parse_section(input: &mut Peekable<Chars>) -> String {
    let (mut section, mut is_quoted) = (String::new(), false);
    while let Some(c) = input.next() {
        match (c, is_quoted) {
            ('\n', _) | (']', false) => break,
            ('"', false) => (is_quoted, section) = (true, format!("{section}.")),
            ('"', true) => is_quoted = false,
            ('\\', true) => section.extend(input.next()),
            (_, true) => section.push(c),
            (' ' | '\t', false) => {}
            (_, false) => section.push(c.to_ascii_lowercase()),
        }
    }
    section
}

fn parse_value(input: &mut Peekable<Chars>) -> String {
    // `kept` leaves out the unquoted spaces at the end.
    let (mut value, mut kept, mut is_quoted) = (String::new(), 0, false);
    while let Some(c) = input.next() {
        match c {
            '\n' => break,
            '#' | ';' if !is_quoted => {
                while input.next_if(|&c| c != '\n').is_some() {}
                break;
            }
            ' ' | '\t' if !is_quoted => {
                if !value.is_empty() {
                    value.push(c);
                }
                continue;
            }
            '"' => is_quoted = !is_quoted,
            '\\' => match input.next() {
                Some('\n') | None => continue,
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some(other) => value.push(other),
            },
            _ => value.push(c),
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_setting_is_read() {
        let text = "\u{feff}# a\r\n[Core] HooksPath = \"my \"ho\\\r\noks ; b\r\n\tbare\n\
                    [includeIf \"gitdir:A\\\"]\"]\npath=\"a#b\"  \n";
        let expected = [
            ("core.hookspath", "my hooks"),
            ("core.bare", "true"),
            ("includeif.gitdir:A\"].path", "a#b"),
        ];
        assert_eq!(super::parse(text), expected.map(|(key, value)| (key.into(), value.into())));
    }
}
