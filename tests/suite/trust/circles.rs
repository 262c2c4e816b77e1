//! Reads the source to check that no modules of one folder import each other in a circle.
//!
//! A name counts as imported from the file that defines it, even if it is taken through a
//! re-export. What a folder's `mod.rs` itself defines is shared by its files, and is no edge.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::source::{Sources, product_sources};

type ModulePath = Vec<String>;
type Edges = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// For each module, every path that it names, made absolute.
fn imports(sources: &Sources) -> BTreeMap<ModulePath, Vec<ModulePath>> {
    let named = Regex::new(r"\buse\s+([^;]+);|\b((?:crate|super|self)(?:::\w+)+)").unwrap();
    let imports_of = |(file, code): (&String, &String)| {
        let file = file.trim_end_matches(".rs").trim_end_matches("/mod");
        let module: ModulePath = file.split('/').map(str::to_owned).collect();
        let trees = named.captures_iter(code).map(|found| found.extract::<1>().1[0].to_owned());
        let paths = trees.flat_map(|tree| expand(&tree)).map(|path| absolute(&module, &path));
        (module.clone(), paths.collect())
    };
    sources.iter().map(imports_of).collect()
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), Vec::new(), String::new());
    for character in tree.chars().chain([',']) {
        match character {
            '{' => prefixes.push(path.clone()),
            ',' | '}' => {
                paths.push(path.split(" as ").next().unwrap().replace([' ', '\n'], ""));
                if character == '}' {
                    prefixes.pop();
                }
                path = prefixes.last().cloned().unwrap_or_default();
            }
            _ => path.push(character),
        }
    }
    paths.retain(|path| !path.is_empty() && !path.ends_with("::"));
    paths
}

fn absolute(module: &ModulePath, path: &str) -> ModulePath {
    let mut absolute = module.clone();
    for name in path.split("::") {
        match name {
            "crate" => absolute.clear(),
            "super" => drop(absolute.pop()),
            "self" => {}
            _ => absolute.push(name.to_owned()),
        }
    }
    absolute
}

/// The module that defines what `path` names.
fn defining_module(path: &[String], imports: &BTreeMap<ModulePath, Vec<ModulePath>>) -> ModulePath {
    let length = (0..=path.len()).rev().find(|&length| imports.contains_key(&path[..length]));
    let (module, rest) = path.split_at(length.unwrap_or(0));
    let mut imported = imports.get(module).into_iter().flatten();
    let is_from_a_child = |other: &&ModulePath| {
        other.last() == rest.first() && other.starts_with(module) && other.len() > module.len() + 1
    };
    match imported.find(is_from_a_child) {
        Some(re_exported)
            if re_exported != path && imports.contains_key(&re_exported[..=module.len()]) =>
        {
            defining_module(re_exported, imports)
        }
        _ => module.to_vec(),
    }
}

/// Which modules each imports, among those of its own folder.
fn edges(sources: &Sources) -> Edges {
    let (imports, mut edges) = (imports(sources), Edges::new());
    for (module, paths) in &imports {
        for other in paths.iter().map(|path| defining_module(path, &imports)) {
            if let Some(depth) = module.iter().zip(&other).position(|(ours, theirs)| ours != theirs)
            {
                edges
                    .entry(module[..=depth].to_vec())
                    .or_default()
                    .insert(other[..=depth].to_vec());
            }
        }
    }
    edges
}

/// Each import that is part of a circle.
fn circles(sources: &Sources) -> Vec<String> {
    let edges = edges(sources);
    let reaches = |start: &ModulePath, goal: &ModulePath| {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![start]);
        while let Some(module) = unvisited.pop() {
            unvisited
                .extend(edges.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(goal)
    };
    let all = edges.iter().flat_map(|(from, imported)| imported.iter().map(move |to| (from, to)));
    let circular = all.filter(|(from, to)| reaches(to, from));
    circular.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect()
}

#[test]
fn the_source_has_no_circle_of_imports() {
    let circles = circles(&product_sources());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_however_its_imports_are_spelt() {
    for (back_to_a, is_circle) in [
        ("use super::a::A;", true),
        ("use super::{Shared, a::{self, A}};", true),
        ("use super::A as Other;", true),
        ("fn f() { crate::top::A::new() }", true),
        ("use super::Shared;", false),
        ("use std::a::A;", false),
    ] {
        let files = [
            ("top/mod.rs", "pub use a::A; pub struct Shared;"),
            ("top/a.rs", "use super::b::deep::B;"),
            ("top/b/deep.rs", ""),
            ("top/b/mod.rs", back_to_a),
        ];
        let sources = files.map(|(file, code)| (file.to_owned(), code.to_owned())).into();
        assert_eq!(circles(&sources).len(), if is_circle { 2 } else { 0 }, "{back_to_a}");
    }
}
