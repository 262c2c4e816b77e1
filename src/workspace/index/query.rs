//! Works out which n-grams a text must hold to match a pattern.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind};

use super::format::{ROW_WORDS, Row};
use super::ngrams::{Ngram, PIECE_OVERLAP, ngrams};

/// The most spellings of one stretch of a pattern that are followed.
const MAX_SPELLINGS: usize = 16;
/// No more of a literal than this is looked for in the index.
const MAX_STRETCH: usize = PIECE_OVERLAP;

/// What every match of a pattern implies.
pub(in crate::workspace) struct IndexQuery {
    /// Of the file that holds the match.
    pub(super) of_file: NgramQuery,
    /// Of one piece of that file. A match can span pieces, so this asks only for `required_texts`.
    pub(super) of_piece: NgramQuery,
    /// The match, in ASCII lower case, holds one of these.
    pub required_texts: Spellings,
}

impl IndexQuery {
    pub(in crate::workspace) fn of(hir: &Hir) -> Self {
        let (of_file, required_texts) = Sequence::of(hir);
        Self { of_file, of_piece: NgramQuery::one_of(&required_texts), required_texts }
    }

    /// Whether looking for the required texts in a piece is quick, and likely to tell something.
    pub(super) fn has_telling_texts(&self) -> bool {
        self.required_texts.len() <= MAX_SPELLINGS && shortest(&self.required_texts) >= 4
    }
}

/// A condition on a text's n-grams.
pub(super) enum NgramQuery {
    Ngram(Ngram),
    All(Vec<NgramQuery>),
    Any(Vec<NgramQuery>),
}

/// Blocks by their numbers, in order, each with those of its filters that are still in question.
pub(super) type OpenBlocks = Vec<(usize, Row)>;

impl NgramQuery {
    /// Leaves in `open` the filters that meet it. `require` does so for one n-gram, and may fail.
    pub(super) fn narrow(
        &self,
        open: &mut OpenBlocks,
        require: &impl Fn(Ngram, &mut OpenBlocks) -> Option<()>,
    ) -> Option<()> {
        match self {
            Self::Ngram(ngram) => require(*ngram, open)?,
            Self::All(parts) => parts.iter().try_for_each(|part| part.narrow(open, require))?,
            Self::Any(parts) => {
                let before = open.clone();
                open.iter_mut().for_each(|(_, filters)| *filters = [0; ROW_WORDS]);
                for part in parts {
                    let mut met = before.clone();
                    part.narrow(&mut met, require)?;
                    for (block, filters) in met {
                        let at = open.partition_point(|(number, _)| *number < block);
                        open[at].1.iter_mut().zip(filters).for_each(|(word, more)| *word |= more);
                    }
                }
            }
        }
        open.retain(|(_, filters)| *filters != [0; ROW_WORDS]);
        Some(())
    }

    /// One of `spellings` must be there. What they share is asked for once.
    fn one_of(spellings: &Spellings) -> Self {
        let each: Vec<BTreeSet<Ngram>> =
            spellings.iter().map(|text| ngrams(text).collect()).collect();
        let shared = |ngram: &Ngram| each.iter().all(|ngrams| ngrams.contains(ngram));
        let own = |ngrams: &BTreeSet<Ngram>| {
            Self::All(
                ngrams.iter().copied().filter(|ngram| !shared(ngram)).map(Self::Ngram).collect(),
            )
        };
        let common = each.iter().take(1).flatten().copied().filter(shared).map(Self::Ngram);
        Self::All(common.chain([Self::Any(each.iter().map(own).collect())]).collect())
    }
}

/// Every text that a part of a pattern can match, in ASCII lower case.
type Spellings = BTreeSet<Vec<u8>>;

fn only_empty_text() -> Spellings {
    [Vec::new()].into()
}

fn shortest(spellings: &Spellings) -> usize {
    spellings.iter().map(Vec::len).min().unwrap_or(0)
}

/// Parts of a pattern that follow each other. Those with few spellings are joined into stretches.
struct Sequence {
    required: Vec<NgramQuery>,
    stretch: Spellings,
    /// Of all the stretches and choices so far, the one whose shortest spelling is longest.
    longest: Spellings,
}

impl Sequence {
    /// What every match implies, and some texts of which it holds one.
    fn of(hir: &Hir) -> (NgramQuery, Spellings) {
        let mut sequence =
            Self { required: Vec::new(), stretch: only_empty_text(), longest: only_empty_text() };
        sequence.push(hir);
        sequence.end_stretch();
        (NgramQuery::All(sequence.required), sequence.longest)
    }

    fn require(&mut self, query: NgramQuery, spellings: Spellings) {
        self.required.push(query);
        if shortest(&spellings) > shortest(&self.longest) {
            self.longest = spellings;
        }
    }

    fn push(&mut self, hir: &Hir) {
        if let Some(next) = spellings(hir) {
            self.stretch = join(&self.stretch, &next).unwrap_or_else(|| {
                self.end_stretch();
                next
            });
            return;
        }
        match hir.kind() {
            HirKind::Concat(pieces) => pieces.iter().for_each(|piece| self.push(piece)),
            HirKind::Capture(group) => self.push(&group.sub),
            // The first round follows what came before; any number of rounds may follow it.
            HirKind::Repetition(repeated) if repeated.min > 0 => {
                self.push(&repeated.sub);
                self.end_stretch();
            }
            HirKind::Alternation(choices) => {
                self.end_stretch();
                let (queries, texts): (_, Vec<_>) = choices.iter().map(Self::of).unzip();
                self.require(NgramQuery::Any(queries), texts.into_iter().flatten().collect());
            }
            _ => self.end_stretch(),
        }
    }

    fn end_stretch(&mut self) {
        let stretch = std::mem::replace(&mut self.stretch, only_empty_text());
        let starts = stretch.into_iter().map(|text| text.into_iter().take(MAX_STRETCH).collect());
        let starts = starts.collect();
        self.require(NgramQuery::one_of(&starts), starts);
    }
}

/// `None` if there are too many.
fn spellings(hir: &Hir) -> Option<Spellings> {
    let few = |texts: &mut dyn Iterator<Item = Vec<u8>>| {
        let texts: Vec<_> = texts.take(MAX_SPELLINGS + 1).collect();
        (texts.len() <= MAX_SPELLINGS)
            .then(|| texts.iter().map(|text| text.to_ascii_lowercase()).collect())
    };
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(only_empty_text()),
        HirKind::Literal(literal) => Some([literal.0.to_ascii_lowercase()].into()),
        HirKind::Class(Class::Unicode(class)) => few(&mut class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .map(|c| c.to_string().into_bytes())),
        HirKind::Class(Class::Bytes(class)) => few(&mut class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .map(|byte| vec![byte])),
        HirKind::Capture(group) => spellings(&group.sub),
        HirKind::Concat(pieces) => pieces
            .iter()
            .try_fold(only_empty_text(), |so_far, piece| join(&so_far, &spellings(piece)?)),
        HirKind::Alternation(choices) => few(&mut choices
            .iter()
            .map(spellings)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()),
        HirKind::Repetition(repeated) if (repeated.min, repeated.max) == (0, Some(1)) => {
            few(&mut spellings(&repeated.sub)?.into_iter().chain(only_empty_text()))
        }
        HirKind::Repetition(_) => None,
    }
}

fn join(first: &Spellings, second: &Spellings) -> Option<Spellings> {
    let joined = first.iter().flat_map(|a| second.iter().map(move |b| [&a[..], b].concat()));
    let fits = first.len() * second.len() <= MAX_SPELLINGS
        && first.iter().all(|text| text.len() <= MAX_STRETCH);
    fits.then(|| joined.collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    struct IndexPattern {
        query: IndexQuery,
        regex: regex::bytes::Regex,
    }

    impl IndexPattern {
        fn new(regex: &str, ignore_case: bool) -> Self {
            let regex = format!("(?m{}){regex}", if ignore_case { "i" } else { "" });
            let hir = regex_syntax::ParserBuilder::new().utf8(false).build().parse(&regex).unwrap();
            Self { query: IndexQuery::of(&hir), regex: regex::bytes::Regex::new(&regex).unwrap() }
        }
    }

    fn may_match(pattern: &IndexPattern, text: &str) -> bool {
        let present: BTreeSet<_> = ngrams(text.as_bytes()).collect();
        let require = |ngram, open: &mut OpenBlocks| {
            open.retain(|_| present.contains(&ngram));
            Some(())
        };
        let (query, mut open) = (&pattern.query, vec![(0, [1; ROW_WORDS])]);
        query.of_file.narrow(&mut open, &require).unwrap();
        query.of_piece.narrow(&mut open, &require).unwrap();
        let lower = text.to_ascii_lowercase();
        let is_held = |text: &Vec<u8>| memchr::memmem::find(lower.as_bytes(), text).is_some();
        !open.is_empty() && query.required_texts.iter().any(is_held)
    }

    #[test]
    fn a_required_literal_rules_files_out() {
        for regex in [
            "spin_lock",
            "(?i)SPIN_LOCK",
            r"\bspin_\w+\(",
            "(spin|mutex)_lock",
            r"^\s*(spin\w+|mutex\d)",
            "(?:spin)+",
        ] {
            let pattern = IndexPattern::new(regex, false);
            assert!(may_match(&pattern, "spin_lock(a)"), "{regex}");
            assert!(!may_match(&pattern, "read_lock(a)"), "{regex}");
        }
    }

    #[test]
    fn folding_case_allows_for_letters_beyond_ascii() {
        let pattern = IndexPattern::new("kiss ÉTÉ", true);
        assert!(may_match(&pattern, "\u{212a}Iſs été"));
        assert!(!may_match(&pattern, "kiss ete"));
    }

    fn regexes() -> impl Strategy<Value = String> {
        let leaf = prop_oneof![4 => "[abkKé]{1,3}", 1 => r"\.|\\w|\\b|\^|\$|\[ab\]|\[\^a\]|\(\?-u:\[ak\]\)|"];
        leaf.prop_recursive(3, 12, 4, |inner| {
            prop_oneof![
                3 => prop::collection::vec(inner.clone(), 2..4).prop_map(|pieces| pieces.concat()),
                1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
                2 => (inner.clone(), r"\?|\*|\+|\{2\}|\{1,2\}|\{0\}").prop_map(|(a, times)| format!("(?:{a}){times}")),
                1 => inner.prop_map(|a| format!("(?i:{a})")),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_match_always_meets_the_query(
            regex in regexes(),
            ignore_case: bool,
            text in "[abkK\u{212a}éÉ ]{400}",
        ) {
            let pattern = IndexPattern::new(&regex, ignore_case);
            for found in pattern.regex.find_iter(text.as_bytes()) {
                if let Ok(found) = str::from_utf8(found.as_bytes()) {
                    prop_assert!(may_match(&pattern, found), "{}", found);
                }
            }
        }
    }
}
