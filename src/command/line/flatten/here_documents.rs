//! Here-documents: the tag after `<<`, and the body that follows the end of that line.

use super::{Expansion, ExpansionKind, FlatLine, Flattened, Flattener, Unreadable, ends_word};

pub(super) struct PendingDocument<'a> {
    tag: &'a str,
    is_quoted: bool,
    strips_tabs: bool,
    index: usize,
    parentheses: usize,
}

impl<'a> Flattener<'a> {
    pub(super) fn document_tag(
        &mut self,
        index: usize,
        parentheses: usize,
    ) -> Flattened<PendingDocument<'a>> {
        let strips_tabs = self.skip("-");
        self.take_while(|c| c == ' ' || c == '\t');
        let quote = ["'", "\"", "\\"].into_iter().find(|quote| self.skip(quote));
        let closing = quote.filter(|&quote| quote != "\\").unwrap_or_default();
        let tag = self.take_while(|c| {
            c.is_alphanumeric() || "_-.".contains(c) || (c == ' ' && !closing.is_empty())
        });
        if tag.is_empty() || !self.skip(closing) || self.rest().starts_with(|c| !ends_word(c)) {
            return Err(Unreadable::Unsupported);
        }
        Ok(PendingDocument { tag, is_quoted: quote.is_some(), strips_tabs, index, parentheses })
    }

    /// Reads the bodies of the here-documents that the last line announced.
    pub(super) fn documents(
        &mut self,
        pending: &mut Vec<PendingDocument>,
        flat: &mut FlatLine,
        parentheses: usize,
        depth: usize,
    ) -> Flattened<()> {
        for document in pending.drain(..) {
            let (start, mut end) = (self.at, self.at);
            for line in self.rest().split_inclusive('\n') {
                self.at += line.len();
                let text = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
                match text.strip_prefix(document.tag) {
                    Some("" | "\n") => break,
                    // In a substitution, bash ends the document at `END)` too.
                    Some(rest) if rest.contains(')') => return Err(Unreadable::Unsupported),
                    _ => end = self.at,
                }
            }
            let body = if document.is_quoted { "" } else { &self.source[start..end] };
            if document.parentheses != parentheses || body.contains("\\\n") {
                return Err(Unreadable::Unsupported);
            }
            let expansions = self.within(body, |body| body.document_expansions(depth))?;
            flat.expansions[document.index].kind = ExpansionKind::HereDocument(expansions);
        }
        Ok(())
    }

    fn document_expansions(&mut self, depth: usize) -> Flattened<Vec<Expansion>> {
        let mut expansions = Vec::new();
        loop {
            self.take_while(|c| !matches!(c, '$' | '`' | '\\'));
            if self.rest().is_empty() {
                return Ok(expansions);
            } else if self.skip("\\") {
                self.at += self.rest().chars().next().map_or(0, char::len_utf8);
            } else {
                expansions.extend(self.expansion(true, depth)?);
            }
        }
    }
}
