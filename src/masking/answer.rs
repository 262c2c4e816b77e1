//! Masks credentials in the results of tools that run no command: a value may have been copied
//! into another file, or be in a diff. Only known credentials go, since the agent has to be able to
//! edit what it reads, and a sample token in a test is no secret.

use serde::Serialize;
use serde_json::Value;

use super::placeholder::notice;
use super::scan::Matches;
use super::values::Secrets;
use crate::base::Answer;

#[derive(Serialize)]
struct MaskedFields {
    masked: u64,
    masked_note: String,
}

impl Secrets {
    /// Masks every text in `answer`, and adds the count if it is not 0.
    pub(crate) fn mask_answer(&self, answer: &mut Answer) {
        if !self.has_credentials() {
            return;
        }
        let mut masked = answer.fields.values_mut().map(|value| self.mask_json(value)).sum();
        for (_, json) in &mut answer.encoded {
            if !self.find_values(json.as_bytes(), true).is_empty()
                && let Ok(mut value) = serde_json::from_str(json)
            {
                masked += self.mask_json(&mut value);
                *json = value.to_string();
            }
        }
        if masked > 0 {
            let fields = MaskedFields { masked, masked_note: notice(masked) };
            *answer = std::mem::take(answer).followed_by(Answer::of(fields));
        }
    }

    /// Masks the known credentials in `text`, and counts them.
    pub(crate) fn mask_credentials(&self, text: &mut String) -> u64 {
        let matches = Matches::merging(self.find_values(text.as_bytes(), true));
        let count = matches.within(0..text.len()).len();
        if count > 0 {
            *text = String::from_utf8_lossy(&matches.mask(text.as_bytes(), 0..text.len())).into();
        }
        count as u64
    }

    fn mask_json(&self, value: &mut Value) -> u64 {
        match value {
            Value::String(text) => self.mask_credentials(text),
            Value::Array(items) => items.iter_mut().map(|item| self.mask_json(item)).sum(),
            Value::Object(fields) => fields.values_mut().map(|field| self.mask_json(field)).sum(),
            _ => 0,
        }
    }
}
