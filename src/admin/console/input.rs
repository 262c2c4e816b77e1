//! Routes each key to the popup that has the keyboard, or else to its binding.

use std::time::Instant;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::actions::{ConsoleAction, StateAction, YES};
use super::history::LogEnd;
use super::keys::{BINDINGS, KeyPress, motion};
use super::model::{Model, Popup, Tab};

const PROMPT_CHARS: usize = 500;

impl Model {
    pub(super) fn input(&mut self, event: Event, at: Instant) -> Option<ConsoleAction> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key, at),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) => {
                self.edit(|typed| typed.push_str(&text.replace(char::is_control, " ")))
            }
            _ => None,
        }
    }

    fn key(&mut self, key: KeyEvent, at: Instant) -> Option<ConsoleAction> {
        use KeyCode::{Backspace, Char, Enter, Esc, PageDown, PageUp};
        self.message = None;
        if key.code != Esc {
            self.stopping = None;
        }
        // AltGr reaches a Windows console as both.
        let code = match (key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT), key.code) {
            (KeyModifiers::CONTROL, Char('c')) => return Some(ConsoleAction::Quit),
            (KeyModifiers::CONTROL, Char('l')) => return Some(ConsoleAction::Repaint),
            (KeyModifiers::CONTROL, Char('u')) if self.is_typing() => {
                return self.edit(String::clear);
            }
            (KeyModifiers::CONTROL, Char('u')) => PageUp,
            (KeyModifiers::CONTROL, Char('d')) => PageDown,
            (KeyModifiers::CONTROL, Char('h')) => Backspace,
            (KeyModifiers::CONTROL, Char('j')) => Enter,
            (KeyModifiers::CONTROL | KeyModifiers::ALT, Char(_)) => return None,
            (_, code) => code,
        };
        if self.areas.is_too_small {
            return if code == Char('q') { Some(ConsoleAction::Quit) } else { None };
        }
        if self.popup.is_some() {
            return self.popup_key(code, at);
        }
        let starts_selection = key.modifiers.contains(KeyModifiers::SHIFT) && !self.is_selecting();
        if starts_selection && motion(code).is_some() {
            self.toggle_selection();
        }
        let binding =
            BINDINGS.iter().find(|key| key.works_in(self.tab) && key.codes.contains(&code));
        (binding?.handle)(self, KeyPress { code, at })
    }

    fn popup_key(&mut self, code: KeyCode, at: Instant) -> Option<ConsoleAction> {
        use KeyCode::{Backspace, Char, Enter, Esc};
        let mut popup = self.popup.take()?;
        match (&mut popup, code) {
            (Popup::Dialog(dialog), _) => {
                let key = if code == Enter { Some(YES) } else { code.as_char() };
                match dialog.choices.iter().find(|choice| Some(choice.key) == key) {
                    Some(choice) if self.accepts_choice(at) => {
                        if self.tab == Tab::Requests {
                            self.decided(at);
                        }
                        return Some(choice.action.clone().into());
                    }
                    None if matches!(code, Esc | Enter | Char('q' | 'n' | '?')) => return None,
                    _ => {}
                }
                if let Some(motion) = motion(code) {
                    dialog.body.scroll(motion);
                }
            }
            (Popup::Reason { .. }, Esc) | (Popup::Filter, Enter) => return None,
            (Popup::Reason { requests, text }, Enter) => {
                self.decided(at);
                let reason = Some(text.trim().to_owned()).filter(|reason| !reason.is_empty());
                return Some(
                    StateAction::Reject { requests: std::mem::take(requests), reason }.into(),
                );
            }
            (Popup::Filter, Esc) => return self.clear_filter(),
            _ => {}
        }
        self.popup = Some(popup);
        match code {
            Char(c) => self.edit(|text| text.push(c)),
            Backspace => self
                .edit(|text| text.truncate(text.floor_char_boundary(text.len().saturating_sub(1)))),
            _ => None,
        }
    }

    fn is_typing(&self) -> bool {
        matches!(self.popup, Some(Popup::Reason { .. } | Popup::Filter))
    }

    /// Changes the text being typed, if any is.
    fn edit(&mut self, change: impl FnOnce(&mut String)) -> Option<ConsoleAction> {
        let text = match &mut self.popup {
            Some(Popup::Reason { text, .. }) => text,
            Some(Popup::Filter) => &mut self.filter,
            _ => return None,
        };
        change(text);
        *text = text.chars().take(PROMPT_CHARS).collect();
        match self.popup {
            Some(Popup::Filter) => Some(self.seek(LogEnd::Newer)),
            _ => None,
        }
    }
}
