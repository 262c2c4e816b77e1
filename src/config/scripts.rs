//! Scripts: Markdown files with `${arguments}`, served as prompts.
//! Variables are replaced first, then arguments, and no replacement is ever read again.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::field::Field;
use super::substitute::{Lookup, Substituted, from_environment, is_name, substitute};
use super::{passes_through, read_small_file, suggest, yaml};
use crate::base::{Code, Result, ToolError};

pub(crate) struct Script {
    /// The file's name without `.md`.
    pub name: String,
    pub description: Option<String>,
    /// A script that cannot be used says why when it is rendered, and does not hide the others.
    body: Result<Vec<Piece>, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Argument {
    pub name: String,
    /// Absent for a required argument.
    pub default: Option<String>,
}

/// Where the served scripts are, and the workspace that they must stay out of.
pub(crate) struct ScriptFolder {
    pub path: PathBuf,
    pub(super) workspace: PathBuf,
}

enum Piece {
    Text(String),
    Argument(Argument),
    UnsetVariable(String),
}

/// The scripts in a folder, by name. A folder that does not exist has none.
pub(crate) fn list(folder: &ScriptFolder) -> Result<Vec<Script>> {
    let failed = |error| ToolError::io("Cannot list the scripts folder", &error);
    let entries = match folder.path.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(failed)?,
    };
    let mut scripts = Vec::new();
    for entry in entries {
        let path = entry.map_err(failed)?.path();
        let is_markdown = path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("md"));
        if !is_markdown || name_of(&path).starts_with('.') || path.is_dir() {
            continue;
        }
        // An agent that could edit a script could have it spell out the server's environment.
        scripts.push(if passes_through(&path, &folder.workspace) {
            let why = "is inside the workspace, where the agent could edit it; move it outside";
            Script { name: name_of(&path), description: None, body: Err(why.to_owned()) }
        } else {
            Script::load(&path)
        });
    }
    scripts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(scripts)
}

fn name_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Script {
    pub(crate) fn load(file: &Path) -> Self {
        let source = read_small_file(file).map_err(|error| format!("cannot be read: {error}"));
        let parsed = source.and_then(|bytes| match encoding_rs::UTF_8.decode(&bytes) {
            (source, _, false) => parse(&source, &from_environment),
            (_, _, true) => Err("is not valid UTF-8; save it as UTF-8".to_owned()),
        });
        let description = parsed.as_ref().ok().and_then(|(description, _)| description.clone());
        Self { name: name_of(file), description, body: parsed.map(|(_, body)| body) }
    }

    /// In the order of first use. One use without a default makes an argument required.
    pub(crate) fn arguments(&self) -> Vec<Argument> {
        let mut arguments: Vec<Argument> = Vec::new();
        let mut places = BTreeMap::new();
        for piece in self.body.iter().flatten() {
            let Piece::Argument(used) = piece else {
                continue;
            };
            let place = *places.entry(&used.name).or_insert(arguments.len());
            match arguments.get_mut(place) {
                Some(known) if used.default.is_none() => known.default = None,
                Some(_) => {}
                None => arguments.push(used.clone()),
            }
        }
        arguments
    }

    /// An empty value counts as absent, which is how clients send a field that was left blank.
    pub(crate) fn render(&self, values: &BTreeMap<String, String>) -> Result<String> {
        let refuse =
            |why: &str| Code::InvalidArguments.error(format!("The script `{}` {why}.", self.name));
        let pieces = self.body.as_ref().map_err(|why| refuse(why))?;

        let (mut text, mut missing, mut unset) = (String::new(), BTreeSet::new(), BTreeSet::new());
        for piece in pieces {
            match piece {
                Piece::Text(literal) => text.push_str(literal),
                Piece::UnsetVariable(name) => unset.extend([name.as_str()]),
                Piece::Argument(Argument { name, default }) => {
                    match values.get(name).filter(|value| !value.is_empty()).or(default.as_ref()) {
                        Some(value) => text.push_str(value),
                        None => missing.extend([name.as_str()]),
                    }
                }
            }
        }

        let arguments = self.arguments();
        let known = || arguments.iter().map(|argument| argument.name.as_str());
        let unknown = values.keys().find(|name| !known().any(|known| known == *name));
        let listed = |what: &str, names: BTreeSet<&str>| {
            (!names.is_empty()).then(|| format!("{what}: {}", Vec::from_iter(names).join(", ")))
        };
        let faults = [
            listed("is missing required arguments", missing),
            listed("needs environment variables that are unset or empty", unset),
            unknown.map(|name| format!("has no argument `{name}`; {}", suggest(name, known()))),
        ];
        let faults: Vec<String> = faults.into_iter().flatten().collect();
        if faults.is_empty() { Ok(text) } else { Err(refuse(&faults.join(". It "))) }
    }
}

/// The description and the body. The error completes a sentence about the script.
fn parse(source: &str, lookup: Lookup) -> Result<(Option<String>, Vec<Piece>), String> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut body = source.trim_start();
    if body.starts_with("#!") {
        body = body.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
    }

    let mut description = None;
    let mut lines = body.split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    if let Some(opening) = lines.next().filter(|line| is_fence(line)) {
        let length: usize = lines.take_while(|line| !is_fence(line)).map(str::len).sum();
        let (matter, rest) = body[opening.len()..].split_at(length);
        let rest = rest
            .strip_prefix("---")
            .ok_or("has front matter with no closing ---; add that line")?;
        let lines_before = source[..source.len() - body.len()].matches('\n').count() + 1;
        description = describe(matter, lookup).map_err(|problem| {
            format!(
                "has bad front matter on line {}: {}",
                lines_before + problem.line,
                problem.message
            )
        })?;
        body = rest;
    }
    match body.trim() {
        "" => Err("has no text; write the prompt below the front matter".to_owned()),
        body => Ok((
            description,
            pieces(substitute(body, lookup).map_err(|why| format!("cannot be used: {why}"))?),
        )),
    }
}

/// Reads `description` alone, so that keys meant for other programs cannot get in the way.
fn describe(matter: &str, lookup: Lookup) -> Result<Option<String>, yaml::SettingError> {
    let mut is_inside = false;
    let own_lines = matter.lines().map(|line| {
        if line.starts_with(|c: char| !c.is_whitespace()) {
            is_inside = line
                .split(':')
                .next()
                .is_some_and(|key| key.trim_matches([' ', '"', '\'']) == "description");
        }
        if is_inside { line } else { "" }
    });
    let document = yaml::parse(&own_lines.collect::<Vec<_>>().join("\n"), &mut |value, _| {
        Ok(substitute(value, lookup)?.text)
    })?;
    Field::root(&document)
        .table(&["description"])?
        .optional("description", |field| Ok(field.word()?.trim().to_owned()))
}

/// Splits the text at its arguments. Whatever else looks like `${…}` stays as it is.
fn pieces(Substituted { text, values, missing }: Substituted) -> Vec<Piece> {
    // The values of variables are blanked out of what is searched, so they can only ever be text.
    let mut searched = text.clone().into_bytes();
    for range in values {
        searched[range].fill(b' ');
    }
    let mut pieces: Vec<Piece> = missing.into_iter().map(Piece::UnsetVariable).collect();
    let (mut copied, mut from) = (0, 0);
    for close in memchr::memchr_iter(b'}', &searched) {
        let opens = memchr::memmem::find_iter(&searched[from..close], b"${").map(|at| from + at);
        let found = opens.into_iter().find_map(|open| {
            let inner = &searched[open + 2..close];
            let length = inner
                .iter()
                .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
                .count();
            let (name, rest) = text[open + 2..close].split_at(length);
            let default = inner[length..].starts_with(b":-").then(|| rest[2..].to_owned());
            (is_name(name) && (rest.is_empty() || default.is_some()))
                .then(|| (open, Argument { name: name.to_owned(), default }))
        });
        from = close + 1;
        if let Some((open, argument)) = found {
            pieces.extend([Piece::Text(text[copied..open].to_owned()), Piece::Argument(argument)]);
            copied = from;
        }
    }
    pieces.push(Piece::Text(text[copied..].to_owned()));
    pieces
}
