//! Masks credentials in results, apart from a command's output: a value may have been copied into
//! another file or a file's name, or be in a diff. Only known credentials go, since the agent has
//! to be able to edit what it reads, and a sample token in a test is no secret.

use serde::Serialize;
use serde_json::Value;

use super::placeholder::{MARKER, masked_count_sentence};
use super::values::Secrets;
use crate::base::Answer;

/// A result has been cut to size already, and has only this much room for markers that are longer
/// than their values.
const SPARE_BYTES: usize = 128;
/// Takes the marker's place once that room is used up. No credential is shorter.
const SHORT_MARKER: &str = "[masked]";

#[derive(Serialize)]
struct MaskedFields {
    masked: u64,
    masked_note: String,
}

/// The masking of one answer.
struct AnswerMasking<'a> {
    secrets: &'a Secrets,
    masked: u64,
    spare_bytes: usize,
    has_short_markers: bool,
}

impl Secrets {
    /// Masks every text in `answer` but the `spared` fields, and adds to its count.
    pub(crate) fn mask_answer(&self, answer: &mut Answer, spared: &[&str]) {
        if !self.has_credentials() {
            return;
        }
        let mut masking = AnswerMasking {
            secrets: self,
            masked: 0,
            spare_bytes: SPARE_BYTES,
            has_short_markers: false,
        };
        let fields = answer.fields.iter_mut().filter(|(name, _)| !spared.contains(&name.as_str()));
        fields.for_each(|(_, value)| masking.mask_json(value));
        for (_, json) in &mut answer.encoded {
            if !self.find_values(json.as_bytes(), true).is_empty()
                && let Ok(mut value) = serde_json::from_str(json)
            {
                masking.mask_json(&mut value);
                *json = value.to_string();
            }
        }
        let AnswerMasking { masked, has_short_markers, .. } = masking;
        if masked > 0 {
            let in_output = answer.fields.shift_remove("masked").and_then(|count| count.as_u64());
            let masked = masked + in_output.unwrap_or(0);
            let mut masked_note = masked_count_sentence(masked);
            if has_short_markers {
                masked_note += &format!(" Some read {SHORT_MARKER}.");
            }
            let fields = MaskedFields { masked, masked_note };
            *answer = std::mem::take(answer).followed_by(Answer::of(fields));
        }
    }
}

impl AnswerMasking<'_> {
    fn mask_json(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    fn mask_text(&mut self, text: &mut String) {
        let matches = self.secrets.find_credentials(text.as_bytes());
        let (mut masked, mut from) = (String::new(), 0);
        for credential in matches.within(0..text.len()) {
            masked += &text[from..text.floor_char_boundary(credential.start).max(from)];
            masked += self.marker_for(credential.len());
            from = text.ceil_char_boundary(credential.end);
        }
        if from > 0 {
            *text = masked + &text[from..];
        }
    }

    fn marker_for(&mut self, credential_bytes: usize) -> &'static str {
        self.masked += 1;
        let room = self.spare_bytes + credential_bytes;
        let marker = if room >= MARKER.len() { MARKER } else { SHORT_MARKER };
        self.has_short_markers |= marker == SHORT_MARKER;
        self.spare_bytes = room.saturating_sub(marker.len());
        marker
    }
}
