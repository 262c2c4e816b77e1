//! The globs of file rules and path grants. Each is compiled only when a path holds its plain text,
//! so start-up pays nothing and five hundred rules cost little more than five.

use std::sync::OnceLock;

use globset::{ErrorKind, Glob, GlobBuilder, GlobSet};

use super::folding::fold;
use super::rules::Ruling;
use crate::base::Platform;

/// One glob of a file rule or a path grant.
#[derive(Debug)]
pub(crate) struct FileRule {
    pub pattern: String,
    pub action: Ruling,
    pub reason: Option<String>,
    as_written: LazyGlobs,
    /// For the folded path. Only rules that restrict have them.
    folded: Option<LazyGlobs>,
}

#[derive(Debug)]
struct LazyGlobs {
    globs: Vec<Glob>,
    required_text: String,
    compiled: OnceLock<Result<GlobSet, globset::Error>>,
}

impl LazyGlobs {
    fn new(patterns: &[String]) -> Result<Self, String> {
        let build = |text: String| {
            GlobBuilder::new(&text)
                .literal_separator(true)
                .case_insensitive(crate::sys::PLATFORM != Platform::Linux)
                .build()
                .map_err(|error| error.kind().to_string())
        };
        let spellings = patterns.iter().flat_map(|pattern| glob_spellings(pattern));
        Ok(Self {
            globs: spellings.map(build).collect::<Result<_, _>>()?,
            required_text: required_text(&patterns[0]),
            compiled: OnceLock::new(),
        })
    }

    /// There is no answer if a glob is too large to compile.
    fn matches(&self, path: &str, ascii_lowercase_path: &str) -> Option<bool> {
        if !ascii_lowercase_path.contains(&self.required_text) {
            return Some(false);
        }
        let set = self.compiled.get_or_init(|| GlobSet::new(&self.globs));
        Some(set.as_ref().ok()?.is_match(path))
    }
}

impl FileRule {
    /// The error says what is wrong with the pattern.
    pub(crate) fn new(
        pattern: &str,
        action: Ruling,
        reason: Option<String>,
    ) -> Result<Self, String> {
        let is_literal = |text: &str| !text.contains(['*', '?', '[', '{']);
        let body = pattern.trim_start_matches("./").trim_end_matches('/');
        if pattern.starts_with(['/', '~'])
            || pattern.contains(":/")
            || body.split('/').any(|part| part == "..")
        {
            return Err("write it relative to the workspace, such as src/**".into());
        }
        if pattern.starts_with('!') {
            return Err("there is no negation; add a later rule with another action".into());
        }
        if pattern.contains('\\') {
            return Err("separate folders with /, on every platform".into());
        }
        if body.is_empty() || body == "." {
            return Err("write ** for the whole workspace".into());
        }

        // A bare name reaches every depth, unless that would allow more than the person named.
        let anchored = pattern.contains('/') || (action == Ruling::Allow && is_literal(body));
        let body = if anchored { body.to_owned() } else { format!("**/{body}") };
        let last = body.rsplit('/').next().unwrap_or_default();
        // A folder and what it holds go together, whichever of the two was written.
        let is_name = |text: &str| !text.contains(['*', '?', '{']);
        let names_folder =
            is_literal(last) || pattern.ends_with('/') || action != Ruling::Allow && is_name(last);
        let companion = match body.strip_suffix("/**") {
            Some(folder) => is_name(folder).then(|| folder.to_owned()),
            None => names_folder.then(|| format!("{body}/**")),
        };
        let patterns: Vec<String> = std::iter::once(body).chain(companion).collect();
        let folded: Vec<String> = patterns.iter().map(|text| fold(text)).collect();
        Ok(Self {
            pattern: pattern.to_owned(),
            action,
            reason,
            as_written: LazyGlobs::new(&patterns)?,
            folded: if action == Ruling::Allow { None } else { LazyGlobs::new(&folded).ok() },
        })
    }

    /// How decisions cite this rule.
    pub(crate) fn name(&self) -> String {
        format!("filesystem.rules[{}]", self.pattern)
    }

    /// A glob too large to compile must not open anything up.
    fn matches(&self, path: &str, ascii_lowercase: &str, folded: &str) -> bool {
        self.as_written.matches(path, ascii_lowercase).unwrap_or(self.action != Ruling::Allow)
            || self
                .folded
                .as_ref()
                .is_some_and(|globs| globs.matches(folded, folded) != Some(false))
    }
}

/// File rules in the order written.
#[derive(Debug, Default)]
pub(crate) struct FileRules(pub Vec<FileRule>);

impl FileRules {
    /// The last rule that matches a workspace-relative path.
    pub(crate) fn last_match(&self, path: &str) -> Option<&FileRule> {
        let (ascii_lowercase, folded) = (path.to_ascii_lowercase(), fold(path));
        self.0.iter().rfind(|rule| rule.matches(path, &ascii_lowercase, &folded))
    }

    pub(crate) fn denies(&self, path: &str) -> bool {
        self.last_match(path).is_some_and(|rule| rule.action == Ruling::Deny)
    }

    pub(crate) fn has_deny_rule(&self) -> bool {
        self.0.iter().any(|rule| rule.action == Ruling::Deny)
    }
}

/// The globs that together match what one means. Brackets also stand for themselves, since web
/// projects have names such as `[slug]`; only for themselves where, as in `[post-id]`, they hold no range.
pub(crate) fn glob_spellings(glob: &str) -> Vec<String> {
    if !glob.contains('[') {
        return vec![glob.to_owned()];
    }
    let literal = glob.replace('[', "[[]");
    match Glob::new(glob) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidRange(..)) => vec![literal],
        _ if Glob::new(&literal).is_err() => vec![glob.to_owned()],
        _ => vec![glob.to_owned(), literal],
    }
}

/// The longest piece of plain text that every match of a glob holds, in lower case.
fn required_text(glob: &str) -> String {
    let before = glob.split(['[', '{']).next().unwrap_or_default();
    let after = glob.rsplit([']', '}']).next().filter(|_| before != glob).unwrap_or_default();
    let pieces = [before, after].into_iter().flat_map(|text| text.split(['*', '?']));
    // `a/**/b` matches `a/b`, so a slash beside a wildcard proves nothing.
    pieces
        .map(|piece| piece.trim_matches('/'))
        .max_by_key(|piece| piece.len())
        .unwrap_or_default()
        .to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, action: Ruling, path: &str) -> bool {
        FileRules(vec![FileRule::new(pattern, action, None).unwrap()]).last_match(path).is_some()
    }

    #[test]
    fn globs_match_what_their_writer_means() {
        for (pattern, path, expected) in [
            ("src/**", "src/a/b.rs", true),
            ("src/**", "src", true),
            ("src/**", "src2/a.rs", false),
            ("src/**", "vendor/src/a.rs", false),
            ("./src/", "src/a.rs", true),
            ("src", "src/a.rs", true),
            ("src/*", "src/a/b.rs", false),
            ("src/*.rs", "src/a.rs", true),
            ("*.md", "docs/deep/a.md", true),
            ("*.md", "a.md/build.rs", false),
            ("./*.md", "docs/a.md", false),
            ("{src,tests}/**", "tests/a.rs", true),
            ("**", "any/thing", true),
        ] {
            assert_eq!(matches(pattern, Ruling::Allow, path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn a_bare_name_denies_at_any_depth_but_allows_only_at_the_top() {
        assert!(matches("Cargo.lock", Ruling::Deny, "fuzz/Cargo.lock"));
        assert!(matches("vendor", Ruling::Confirm, "web/vendor/a.js"));
        assert!(matches("Cargo.lock", Ruling::Allow, "Cargo.lock"));
        assert!(!matches("Cargo.lock", Ruling::Allow, "fuzz/Cargo.lock"));
    }

    #[test]
    fn a_rule_that_restricts_ignores_letter_case_and_composition() {
        for action in [Ruling::Deny, Ruling::Confirm] {
            assert!(matches("src/locked/**", action, "SRC/Locked/a"));
            assert!(matches("Café/**", action, "CAFE\u{301}/a"));
            assert!(matches("cafe\u{301}", action, "docs/café/a"));
            assert!(matches("*.[A-Z]", action, "a.c"));
            assert!(!matches("café/**", action, "cafe/a"));
        }
        assert!(!matches("café/**", Ruling::Allow, "CAFÉ/a"));
    }

    #[test]
    fn brackets_also_stand_for_themselves() {
        for (pattern, action, path) in [
            ("app/[slug]/**", Ruling::Deny, "app/[slug]/page.tsx"),
            ("app/[slug]/**", Ruling::Allow, "app/[slug]"),
            ("app/[slug]", Ruling::Deny, "App/[Slug]/page.tsx"),
            ("[post-id].tsx", Ruling::Confirm, "pages/[post-id].tsx"),
            ("app/[[...all]]/", Ruling::Deny, "app/[[...all]]/page.tsx"),
            ("*.[ch]", Ruling::Allow, "a.h"),
        ] {
            assert!(matches(pattern, action, path), "{pattern} on {path}");
        }
        assert!(!matches("data/[0-9]", Ruling::Allow, "data/1/a"));
    }

    #[test]
    fn a_glob_that_could_never_match_is_refused() {
        for pattern in ["/etc/**", "~/x", "../x", "C:/x", "!src/**", r"src\**", "", "src/[a"] {
            assert!(FileRule::new(pattern, Ruling::Deny, None).is_err(), "{pattern}");
        }
    }

    #[test]
    fn the_required_text_never_changes_an_answer() {
        let pieces = ["a", "B", "/", "*", "**/", "/**", "?", "[ab]", "{a,b/c}", ".x"];
        let names = ["a", "B", "b/c", "ab", "a.x", "Ba"];
        let paths: Vec<String> = names
            .iter()
            .flat_map(|a| names.iter().map(move |b| format!("{a}/{b}")))
            .chain(names.map(String::from))
            .collect();
        let mut matched = 0;
        for pattern in pieces
            .iter()
            .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| format!("{a}{b}{c}"))))
        {
            let Ok(rule) = FileRule::new(&pattern, Ruling::Deny, None) else {
                continue;
            };
            let set = GlobSet::new(&rule.as_written.globs).unwrap();
            for path in paths.iter().filter(|path| set.is_match(path)) {
                assert!(
                    path.to_ascii_lowercase().contains(&rule.as_written.required_text),
                    "{pattern} on {path}"
                );
                matched += 1;
            }
        }
        assert!(matched > 1000, "{matched}");
    }
}
