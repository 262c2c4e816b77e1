//! Hands flat text to brush-parser, once it is known to end soon and within the stack.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

use super::flatten::{MAX_NESTING, Unreadable};

const MAX_TOKENS: usize = 8192;
/// The parser recurses at most once for each of these words, on frames of up to 30 KiB.
const MAX_OPENERS: usize = 24;
const OPENERS: [&str; 9] = ["{", "if", "for", "while", "until", "[[", "!", "function", "coproc"];
/// Each nested `case` doubles the parser's work.
const MAX_CASES: usize = 4;
const MAX_SUBSCRIPTS: usize = 6;

pub(super) fn options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        tilde_expansion_at_word_start: false,
        ..ParserOptions::default()
    }
}

/// Also sets `bashism` if an operator is one.
pub(super) fn parse(text: &str, bashism: &mut Option<&'static str>) -> Result<Program, Unreadable> {
    let options = options();
    let tokens = uncached_tokenize_str(text, &options.tokenizer_options())
        .map_err(|_| Unreadable::Unsupported)?;
    check(&tokens)?;
    let has = |wanted: &&str| tokens.iter().any(|token| is_operator(token, wanted));
    *bashism = bashism.or_else(|| ["&>", "&>>", "|&", ";&", ";;&"].into_iter().find(has));
    parse_tokens(&tokens, &options).map_err(|_| Unreadable::Unsupported)
}

fn check(tokens: &[Token]) -> Result<(), Unreadable> {
    let mut parentheses = 0_usize;
    for token in tokens {
        parentheses += usize::from(is_operator(token, "("));
        parentheses = parentheses.saturating_sub(usize::from(is_operator(token, ")")));
        if parentheses > MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
    }
    let count =
        |words: &[&str]| tokens.iter().filter(|token| words.contains(&token.to_str())).count();
    let is_hard = |pair: &[Token]| {
        let (first, next) = (pair[0].to_str(), &pair[1]);
        // Arithmetic, on which the parser backtracks; and a descriptor that would overflow it.
        (first == "(" && is_operator(next, "("))
            || (first.len() > 4
                && first.bytes().all(|byte| byte.is_ascii_digit())
                && next.to_str().starts_with(['<', '>'])
                && pair[0].location().end.index == next.location().start.index)
    };
    // bash reads the operand of `=~` by other rules.
    let has_regex = count(&["[["]) > 0 && count(&["=~"]) > 0;
    if tokens.len() > MAX_TOKENS
        || count(&OPENERS) + count(&["("]) > MAX_OPENERS
        || count(&["case"]) > MAX_CASES
        || has_regex
        || tokens.iter().any(has_nested_subscripts)
        || tokens.windows(2).any(is_hard)
    {
        return Err(Unreadable::Unsupported);
    }
    Ok(())
}

/// The parser tries each word as an assignment, and recurses on `a[b[c[…`.
fn has_nested_subscripts(token: &Token) -> bool {
    let after_name =
        token.to_str().trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    after_name.starts_with('[') && after_name.matches('[').count() > MAX_SUBSCRIPTS
}

fn is_operator(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Operator(operator, _) if operator == wanted)
}
