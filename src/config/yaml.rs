//! Parses YAML into a tree that remembers its lines.
//! Scalars stay text, exactly as typed, so `3.10` and `no` mean what their key says they mean.

use std::collections::HashMap;
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError};

const MAX_DEPTH: usize = 32;

/// What is wrong with a document, and on which line.
#[derive(Debug)]
pub(super) struct SettingError {
    pub line: usize,
    pub message: String,
}

#[derive(Debug)]
pub(super) struct YamlNode {
    pub line: usize,
    pub value: YamlValue,
}

#[derive(Debug)]
pub(super) enum YamlValue {
    /// Nothing, `~` or `null`, as it was spelt.
    Null(String),
    Text(String),
    List(Vec<Rc<YamlNode>>),
    Map(Vec<YamlEntry>),
}

#[derive(Clone, Debug)]
pub(super) struct YamlEntry {
    pub key: String,
    pub line: usize,
    pub node: Rc<YamlNode>,
}

/// Rewrites each value (never a key) as it is read; it is told the line.
type Rewrite<'a> = &'a mut dyn FnMut(&str, usize) -> Result<String, String>;

/// Parses one document. An empty one is null.
pub(super) fn parse(source: &str, rewrite: Rewrite) -> Result<Rc<YamlNode>, SettingError> {
    let mut events = Parser::new_from_str(source).map(|event| {
        event
            .map(|(event, span)| (event, span.start.line()))
            .map_err(|error| syntax_problem(&error, source))
    });
    let mut builder = Builder { events: &mut events, anchors: HashMap::new(), rewrite };
    let mut root = Rc::new(YamlNode { line: 1, value: YamlValue::Null(String::new()) });
    while let Some(node) = builder.node(0, false)? {
        match (&root.value, &node.value) {
            (_, YamlValue::Null(_)) => {}
            (YamlValue::Null(_), _) => root = node,
            _ => {
                return Err(SettingError {
                    line: node.line,
                    message: "a second document starts; remove the --- above it".into(),
                });
            }
        }
    }
    Ok(root)
}

struct Builder<'a, 'source> {
    events: &'a mut dyn Iterator<Item = Result<(Event<'source>, usize), SettingError>>,
    anchors: HashMap<usize, Rc<YamlNode>>,
    rewrite: Rewrite<'a>,
}

impl Builder<'_, '_> {
    /// The next node, or `None` at the end of the enclosing collection or of the input.
    fn node(&mut self, depth: usize, is_key: bool) -> Result<Option<Rc<YamlNode>>, SettingError> {
        while let Some((event, line)) = self.events.next().transpose()? {
            let problem = |message: String| SettingError { line, message };
            if depth > MAX_DEPTH {
                return Err(problem(format!("nested more than {MAX_DEPTH} levels deep")));
            }
            if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
                return Err(problem(format!(
                    "YAML reads {} as a tag; put the value in quotes",
                    tag.original()
                )));
            }
            let value = match &event {
                Event::Alias { anchor_id, .. } => {
                    let node = self.anchors.get(anchor_id).cloned();
                    return node
                        .map(Some)
                        .ok_or_else(|| problem("an alias is inside its own anchor".into()));
                }
                Event::Scalar { value, .. } if value.contains(char::REPLACEMENT_CHARACTER) => {
                    return Err(problem("this is not valid UTF-8; save the file as UTF-8".into()));
                }
                Event::Scalar { value, .. } if is_key => YamlValue::Text(value.to_string()),
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                    if matches!(&**value, "" | "~" | "null" | "Null" | "NULL") =>
                {
                    YamlValue::Null(value.to_string())
                }
                Event::Scalar { value, .. } => {
                    YamlValue::Text((self.rewrite)(value, line).map_err(problem)?)
                }
                Event::SequenceStart { .. } => YamlValue::List(
                    std::iter::from_fn(|| self.node(depth + 1, false).transpose())
                        .collect::<Result<_, _>>()?,
                ),
                Event::MappingStart { .. } => YamlValue::Map(self.entries(depth + 1)?),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Rc::new(YamlNode { line, value });
            if let Some(id) = event.anchor_id() {
                self.anchors.insert(id, Rc::clone(&node));
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<YamlEntry>, SettingError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut lines = HashMap::new();
        while let Some(key) = self.node(depth, true)? {
            let line = key.line;
            let (YamlValue::Text(key), Some(node)) = (&key.value, self.node(depth, false)?) else {
                return Err(SettingError { line, message: "a key must be plain text".into() });
            };
            if let Some(first) = lines.insert(key.clone(), line) {
                return Err(SettingError {
                    line,
                    message: format!("`{key}` is already set on line {first}; keep one of the two"),
                });
            }
            match &node.value {
                YamlValue::List(nodes) if key == "<<" => merged.extend(nodes.iter().cloned()),
                _ if key == "<<" => merged.push(node),
                _ => entries.push(YamlEntry { key: key.clone(), line, node }),
            }
        }
        for node in merged {
            let YamlValue::Map(inherited) = &node.value else {
                return Err(SettingError {
                    line: node.line,
                    message: "`<<` can only merge a block of keys".into(),
                });
            };
            entries.extend(
                inherited
                    .iter()
                    .filter(|entry| lines.insert(entry.key.clone(), entry.line).is_none())
                    .cloned(),
            );
        }
        Ok(entries)
    }
}

/// Adds the fix for the slips that this configuration invites.
fn syntax_problem(error: &ScanError, source: &str) -> SettingError {
    let line = error.marker().line();
    let text = source.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let starts_a_value = |start: &str| {
        ["[", ", ", ": ", "- "].iter().any(|before| text.contains(&format!("{before}{start}")))
    };
    let fix = if text.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if text.starts_with("```") {
        "remove the Markdown fence around it"
    } else if source
        .lines()
        .skip(line.saturating_sub(2))
        .take(2)
        .any(|text| text.contains('\u{a0}'))
    {
        "replace the no-break space on this line or the one before with a plain one"
    } else if starts_a_value("*") {
        "put a glob that starts with * in quotes"
    } else if starts_a_value("${") {
        "inside [ ] or { }, put ${env://…} in quotes"
    } else if text.contains('"') && text.contains('\\') {
        "put a path with backslashes in single quotes"
    } else {
        "check the indentation, brackets and quotes on this line and the one before"
    };
    SettingError { line, message: format!("not valid YAML ({}); {fix}", error.info()) }
}
