//! Reads and edits the text of a JSON or TOML settings file. Whatever is not edited, comments and
//! line endings included, stays as it is. Errors are causes, to follow "was left as it is:".

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

const BOM: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Json(JsonDialect),
    Toml,
}

/// What a client accepts beyond plain JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum JsonDialect {
    Plain,
    Comments,
    CommentsAndTrailingCommas,
}

/// What to do at one key.
pub(super) enum TextEdit<'a> {
    Set(&'a Value),
    Remove,
    /// Adds to the list, creating it if need be. In TOML it is a list of tables.
    Append(&'a Value),
    RemoveItem(usize),
    /// Moves the key, with its comments, to the end of its object. Only in JSON.
    MoveLast,
    /// Moves it in front of the first of these keys that is there, if any is.
    MoveBefore(&'a [String]),
}

/// The value at a path of keys, or null.
pub(super) fn lookup<'a>(document: &'a Value, key: &[impl AsRef<str>]) -> &'a Value {
    key.iter().fold(document, |value, part| &value[part.as_ref()])
}

impl Format {
    /// What the text holds; null if it holds nothing.
    pub(super) fn parse(self, text: &str) -> Result<Value, String> {
        let text = text.trim_start_matches(BOM);
        match self {
            Self::Json(dialect) => jsonc_parser::parse_to_serde_value(text, &strictness(dialect))
                .map_err(|error| error.to_string()),
            Self::Toml => {
                toml_edit::de::from_document(parse_toml(text)?).map_err(|error| error.to_string())
            }
        }
    }

    /// `text` with the edit made at `key`, whose parents are created if need be.
    pub(super) fn edit(self, text: &str, key: &[String], edit: TextEdit) -> Result<String, String> {
        let (bom, body) = text.split_at(text.len() - text.trim_start_matches(BOM).len());
        let (name, parents) = key.split_last().ok_or("a key is empty")?;
        let body = match self {
            Self::Json(dialect) => {
                let root = CstRootNode::parse(body, &strictness(dialect))
                    .map_err(|error| error.to_string())?;
                let top = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
                edit_json(top, parents, name, edit)?;
                root.to_string()
            }
            Self::Toml => {
                let mut document = parse_toml(body)?;
                let (old, removes) = (
                    document.to_string(),
                    matches!(edit, TextEdit::Remove | TextEdit::RemoveItem(_)),
                );
                edit_toml(document.as_table_mut(), parents, name, edit)?;
                let new = document.to_string();
                with_line_endings_of(body, if removes { with_comments_of(&old, new) } else { new })
            }
        };
        Ok(format!("{bom}{body}"))
    }
}

/// By default the library accepts much that no client does.
fn strictness(dialect: JsonDialect) -> ParseOptions {
    ParseOptions {
        allow_comments: dialect != JsonDialect::Plain,
        allow_trailing_commas: dialect == JsonDialect::CommentsAndTrailingCommas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

fn edit_json(top: CstObject, parents: &[String], name: &str, edit: TextEdit) -> Result<(), String> {
    let object = parents.iter().try_fold(top, |outer, key| {
        outer.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
    })?;
    let list = || object.array_value_or_create(name).ok_or_else(|| not_a_list(name));
    match (edit, object.get(name)) {
        (TextEdit::Set(value), Some(property)) => property.set_value(json_input(value)),
        (TextEdit::Set(value), None) => drop(object.append(name, json_input(value))),
        (TextEdit::Remove, Some(property)) => property.remove(),
        (TextEdit::Remove, None) => {}
        (TextEdit::Append(item), _) => drop(list()?.append(json_input(item))),
        (TextEdit::RemoveItem(index), _) => {
            if let Some(item) = list()?.elements().into_iter().nth(index) {
                item.remove();
            }
        }
        (TextEdit::MoveLast, _) => move_property(&object, name, usize::MAX),
        (TextEdit::MoveBefore(keys), _) => {
            if let Some(next) = keys.iter().find_map(|key| object.get(key)) {
                move_property(&object, name, next.property_index());
            }
        }
    }
    Ok(())
}

/// Puts `name` in front of the property that is at `index` now.
fn move_property(object: &CstObject, name: &str, index: usize) {
    let names = Vec::from_iter(object.properties().iter().map(CstObjectProp::decoded_name));
    object.sort_properties().by_key(|property| match property.decoded_name() {
        Some(moved) if moved == name => (Some(index), 0),
        other => (names.iter().position(|known| *known == other), 1),
    });
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), json_input(value))).collect(),
        ),
    }
}

fn parse_toml(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
        format!("{} on line {}", error.message().trim_end(), before.matches('\n').count() + 1)
    })
}

fn edit_toml(
    mut table: &mut dyn TableLike,
    parents: &[String],
    name: &str,
    edit: TextEdit,
) -> Result<(), String> {
    for key in parents {
        if !table.contains_key(key) {
            let mut inner = Table::new();
            inner.set_implicit(true);
            table.insert(key, Item::Table(inner));
        }
        let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
        table = inner.ok_or_else(|| format!("`{key}` is not a table"))?;
    }
    match edit {
        TextEdit::Set(value) => {
            let mut value = toml_value(value)?;
            match table.get_mut(name).and_then(Item::as_value_mut) {
                Some(old) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
                None => drop(table.insert(name, value.into())),
            }
        }
        TextEdit::Remove => drop(table.remove(name)),
        TextEdit::Append(item) => {
            let item = Item::Value(toml_value(item)?).into_table().map_err(|_| not_a_list(name))?;
            list_of_tables(table, name)?.push(item);
        }
        TextEdit::RemoveItem(index) => drop(list_of_tables(table, name)?.remove(index)),
        TextEdit::MoveLast | TextEdit::MoveBefore(_) => return Err("its keys have no order".into()),
    }
    Ok(())
}

fn list_of_tables<'a>(
    table: &'a mut dyn TableLike,
    name: &str,
) -> Result<&'a mut ArrayOfTables, String> {
    let list = table.entry(name).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    list.as_array_of_tables_mut().ok_or_else(|| not_a_list(name))
}

fn toml_value(value: &Value) -> Result<toml_edit::Value, String> {
    value.serialize(toml_edit::ser::ValueSerializer::new()).map_err(|error| error.to_string())
}

/// The TOML library removes the comment lines above a key or table together with it. This puts
/// them back into `new`, which is `old` less some lines.
fn with_comments_of(old: &str, new: String) -> String {
    let mut remaining = new.split_inclusive('\n').peekable();
    let is_kept =
        |line: &&str| remaining.next_if_eq(line).is_some() || line.trim_start().starts_with('#');
    let merged: String = old.split_inclusive('\n').filter(is_kept).collect();
    // They differ if only a part of a line went, as in an inline table.
    if Format::Toml.parse(&merged) == Format::Toml.parse(&new) { merged } else { new }
}

/// The TOML library ends every line that it writes with LF.
fn with_line_endings_of(old: &str, new: String) -> String {
    let is_crlf = old.lines().next().is_some_and(|first| old[first.len()..].starts_with("\r\n"));
    if is_crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}

fn not_a_list(name: &str) -> String {
    format!("`{name}` is not a list")
}
