//! Changes to a few files that a cache is likely to miss. The library's tests use them too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
pub enum OutsideChange {
    Write(String, &'static str),
    /// The same size, in place, with the time of modification put back.
    Overwrite(String, &'static str),
    WriteThroughLaterLink(String, &'static str),
    WriteThroughMap(String, &'static str),
    Rename(String, String),
    /// Neither is written, or loses its last name.
    SwapFiles(String, String),
    Delete(String),
    Chmod(String),
    HardLink(String, String),
    FillNewFolder,
    SwapFolders,
    SwapForLink,
    Rule(&'static str, &'static str),
}

/// All of one length, so that an overwrite keeps the size.
const WORDS: [&str; 5] = [
    "alpha             \n",
    "omega            \r\n",
    "DELTA             \n",
    "bin\0a             \n",
    "AGE-SECRET-KEY-1 a\n",
];
const FOLDERS: [&str; 5] = ["", "a/", "b/", "a/c/", "b/dist/"];
const NAMES: [&str; 4] = ["x.rs", "y.txt", ".env", ".mcp.json"];

/// Writes the files that the changes work on.
pub fn fill(root: &Path) {
    for (at, folder) in FOLDERS.iter().enumerate() {
        for (name, word) in NAMES.iter().zip(WORDS.iter().cycle().skip(at)) {
            OutsideChange::Write(format!("{folder}{name}"), word).make(root);
        }
    }
}

/// At least one strategy for each kind of change.
pub fn every_kind() -> Vec<BoxedStrategy<OutsideChange>> {
    use OutsideChange::*;
    let path =
        || (select(&FOLDERS), select(&NAMES)).prop_map(|(folder, name)| format!("{folder}{name}"));
    let write = |change: fn(_, _) -> _| {
        (path(), select(&WORDS)).prop_map(move |(path, word)| change(path, word)).boxed()
    };
    let rule = |files: &'static [&str], rules: &'static [&str]| {
        (select(files), select(rules)).prop_map(|(file, rule)| Rule(file, rule)).boxed()
    };
    let ignored = &["*.rs \n", "c/   \n", "!x.rs\n", "*.txt\n", "dist \n", "dist \n", "new  \n"];
    vec![
        write(Write),
        write(Overwrite),
        write(Overwrite),
        write(WriteThroughLaterLink),
        write(WriteThroughMap),
        (path(), path()).prop_map(|(from, to)| Rename(from, to)).boxed(),
        (path(), path()).prop_map(|(one, other)| SwapFiles(one, other)).boxed(),
        path().prop_map(Delete).boxed(),
        path().prop_map(Chmod).boxed(),
        (path(), path()).prop_map(|(from, to)| HardLink(from, to)).boxed(),
        Just(FillNewFolder).boxed(),
        Just(SwapFolders).boxed(),
        Just(SwapForLink).boxed(),
        rule(&[".gitignore"], ignored),
        rule(&["a/.gitignore", "b/.gitignore", "a/.ignore"], ignored),
        rule(&[".git/info/exclude", "../.gitignore"], ignored),
        rule(&[".gitattributes", "a/.gitattributes"], &["* text \n", "* -text\n", "* -diff\n"]),
    ]
}

impl OutsideChange {
    /// A change that the state of the tree rules out fails, and is then simply none.
    pub fn make(&self, root: &Path) {
        let _ = self.try_to_make(root);
    }

    fn try_to_make(&self, root: &Path) -> io::Result<()> {
        let at = |path: &str| root.join(path);
        let write = |path: &str, word| {
            fs::create_dir_all(at(path).parent().unwrap()).and_then(|()| fs::write(at(path), word))
        };
        let swap = |one: &str, other: &str| {
            let moves = [(one, "t"), (other, one), ("t", other)];
            moves.iter().try_for_each(|(from, to)| fs::rename(at(from), at(to)))
        };
        match self {
            Self::Write(path, word) => write(path, *word),
            Self::Overwrite(path, word) => overwrite_keeping_mtime(&at(path), word),
            Self::WriteThroughLaterLink(path, word) => {
                fs::hard_link(at(path), at("../link"))?;
                overwrite_keeping_mtime(&at("../link"), word)?;
                fs::remove_file(at("../link"))
            }
            Self::WriteThroughMap(path, word) => {
                (&mut map(&at(path))?[..]).write_all(word.as_bytes())
            }
            Self::Rename(from, to) => fs::rename(at(from), at(to)),
            Self::Delete(path) => fs::remove_file(at(path)),
            Self::Chmod(path) => fs::set_permissions(at(path), fs::Permissions::from_mode(0o755)),
            Self::HardLink(from, to) => {
                fs::remove_file(at(to)).and_then(|()| fs::hard_link(at(from), at(to)))
            }
            Self::FillNewFolder => {
                let _ = fs::remove_dir_all(at("new"));
                write("new/deep/x.rs", WORDS[0])
            }
            Self::SwapFiles(one, other) => swap(one, other),
            Self::SwapFolders => swap("a", "b"),
            Self::SwapForLink => {
                fs::rename(at("a/c"), at("moved")).and_then(|()| symlink("../moved", at("a/c")))
            }
            Self::Rule(file, rule) => {
                overwrite_keeping_mtime(&at(file), rule).or_else(|_| fs::write(at(file), rule))
            }
        }
    }
}

fn overwrite_keeping_mtime(path: &Path, text: &str) -> io::Result<()> {
    let modified = fs::metadata(path)?.modified()?;
    let mut file = File::options().write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_modified(modified)
}

#[allow(unsafe_code)]
pub fn map(path: &Path) -> io::Result<memmap2::MmapMut> {
    // SAFETY: only the test uses the file, and it does not shorten it.
    unsafe { memmap2::MmapMut::map_mut(&File::options().read(true).write(true).open(path)?) }
}
