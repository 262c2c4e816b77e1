//! The model and its view, with a made-up clock and no terminal.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::style::{Color, Modifier};

use super::actions::{ConsoleAction, Dialog, ReversalTarget, StateAction};
use super::history::LogEnd;
use super::list::{ItemId, ListItem};
use super::model::{DetailFacts, Model, TABS, Tab};
use super::{paint, view};
use crate::admin::review::{Document, Tone};
use crate::base::Timestamp;

struct TestConsole {
    model: Model,
    now: Instant,
}

impl TestConsole {
    /// A console that has shown these items for a while. An id in capitals is no longer open.
    fn showing(tab: Tab, ids: &str) -> Self {
        let mut console = Self { model: Model::default(), now: Instant::now() };
        console.model.tab = tab;
        console.set(ids);
        console.wait(5000);
        console
    }

    fn set(&mut self, ids: &str) -> bool {
        let item = |id: char| ListItem {
            id: key(id),
            is_active: id.is_lowercase(),
            title: id.into(),
            ..ListItem::default()
        };
        self.model.set_items(self.model.tab, ids.chars().map(item).collect(), self.now)
    }

    fn read(&mut self, tone: Tone, lines: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let mut document = Document::default();
        lines.into_iter().for_each(|line| document.push(tone, line));
        self.model.detail.open(document, false);
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += Duration::from_millis(milliseconds);
        self
    }

    fn press(&mut self, code: KeyCode) -> Option<ConsoleAction> {
        self.model.input(Event::Key(code.into()), self.now)
    }

    /// Returns the last key's action.
    fn keys(&mut self, keys: &str) -> Option<ConsoleAction> {
        let code = |c| match c {
            '\n' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            c => KeyCode::Char(c),
        };
        keys.chars().fold(None, |_, c| self.press(code(c)))
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> Option<ConsoleAction> {
        self.model.input(
            Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }),
            self.now,
        )
    }

    fn draw(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| view::draw(frame, &mut self.model, Timestamp::now()))
            .unwrap()
            .buffer
            .clone()
    }

    fn screen(&mut self) -> String {
        self.draw(80, 24).content.iter().map(|cell| cell.symbol()).collect()
    }
}

fn key(id: char) -> ItemId {
    ItemId { workspace: 0, name: id.to_lowercase().collect() }
}

fn approval(ids: &str) -> Option<ConsoleAction> {
    Some(ConsoleAction::State(StateAction::Approve {
        requests: ids.chars().map(key).collect(),
        sandboxed: false,
    }))
}

#[test]
fn a_request_that_has_just_arrived_takes_no_key() {
    for keys in ["a", "s", "g", "r\n"] {
        let mut console = TestConsole::showing(Tab::Requests, "");
        assert!(console.set("a"), "a new request is news");
        assert_eq!(console.wait(300).keys(keys), None);
        assert!(console.wait(300).keys(keys).is_some());
    }
}

#[test]
fn the_time_that_a_request_takes_to_draw_does_not_count() {
    let mut console = TestConsole::showing(Tab::Requests, "");
    console.set("a");
    let drawn = console.wait(2000).now;
    console.model.drawn(drawn);
    assert_eq!(console.wait(300).keys("a"), None);
    assert_eq!(console.wait(300).keys("a"), approval("a"));
}

#[test]
fn a_request_that_slid_under_the_cursor_takes_no_key() {
    let mut console = TestConsole::showing(Tab::Requests, "ab");
    assert!(!console.set("b"));
    assert_eq!(console.wait(300).keys("a"), None);
    assert_eq!(console.wait(300).keys("a"), approval("b"));
}

#[test]
fn an_arrival_elsewhere_neither_moves_the_cursor_nor_delays_a_key() {
    let mut console = TestConsole::showing(Tab::Requests, "b");
    console.set("abc");
    assert_eq!(console.keys("a"), approval("b"));
}

#[test]
fn moving_onto_a_list_that_has_just_shifted_takes_no_key() {
    assert_eq!(TestConsole::showing(Tab::Requests, "abc").keys("ja"), approval("b"));
    let mut console = TestConsole::showing(Tab::Requests, "abc");
    console.set("ac");
    assert_eq!(console.wait(100).keys("ja"), None);
}

#[test]
fn a_key_held_down_approves_only_one_request() {
    let mut console = TestConsole::showing(Tab::Requests, "abc");
    assert_eq!(console.keys("a"), approval("a"));
    console.set("bcA");
    console.wait(630);
    assert!((0..200).all(|_| console.wait(30).keys("a").is_none()));
    assert_eq!(console.wait(200).keys("a"), approval("b"));
}

#[test]
fn the_cursor_leaves_a_decided_request_for_a_new_one() {
    let mut console = TestConsole::showing(Tab::Requests, "A");
    console.set("bA");
    assert_eq!(console.keys("a"), None);
    assert_eq!(console.wait(600).keys("a"), approval("b"));
}

#[test]
fn marked_requests_are_decided_together_and_no_others() {
    let mut console = TestConsole::showing(Tab::Requests, "abcd");
    console.keys(" j  j j ");
    console.set("abce");
    assert_eq!(console.wait(600).keys("a"), approval("ac"));
    assert!(console.model.marked.is_empty());
}

#[test]
fn a_reason_stays_with_the_request_that_it_was_begun_for() {
    let mut console = TestConsole::showing(Tab::Requests, "ab");
    assert_eq!(console.keys("rnot a q"), None);
    console.set("b");
    let rejection = ConsoleAction::State(StateAction::Reject {
        requests: vec![key('a')],
        reason: Some("not a q".into()),
    });
    assert_eq!(console.keys("\n"), Some(rejection));
    assert_eq!(
        console.wait(900).keys("r\n"),
        Some(ConsoleAction::State(StateAction::Reject { requests: vec![key('b')], reason: None }))
    );
}

#[test]
fn pasted_text_and_a_tiny_screen_decide_nothing() {
    let mut console = TestConsole::showing(Tab::Requests, "a");
    assert_eq!(console.model.input(Event::Paste("a".into()), console.now), None);
    console.draw(20, 5);
    assert_eq!(console.keys("a"), None);
    console.draw(80, 24);
    assert_eq!(console.keys("a"), approval("a"));
}

#[test]
fn only_two_escapes_on_one_run_within_two_seconds_stop_it() {
    let mut console = TestConsole::showing(Tab::Runs, "abC");
    assert_eq!(console.keys("\x1b"), None);
    assert_eq!(console.wait(2001).keys("\x1b"), None);
    console.set("bC");
    assert_eq!(console.keys("\x1b"), None);
    assert_eq!(
        console.wait(1999).keys("\x1b"),
        Some(ConsoleAction::State(StateAction::Stop(key('b'))))
    );
    assert_eq!(console.keys("j\x1b\x1b"), None);
}

#[test]
fn undo_and_rewind_ask_first_and_only_what_was_set_aside_is_put_back() {
    let mut console = TestConsole::showing(Tab::Changes, "aB");
    for (keys, is_rewind) in [("u", false), ("w", true)] {
        let offer = StateAction::OfferReversal(ReversalTarget { change: key('a'), is_rewind });
        assert_eq!(console.keys(keys), Some(offer.into()));
    }
    assert_eq!([console.keys("p"), console.keys("r"), console.keys("ju")], [None, None, None]);
}

#[test]
fn a_request_that_loads_slowly_takes_no_key_until_it_has_been_seen() {
    let mut console = TestConsole::showing(Tab::Requests, "a");
    console.model.drawn(console.now);
    console.model.facts.is_loading = true;
    assert_eq!(console.wait(5000).keys("a"), None);
    console.model.show_detail(Document::default(), DetailFacts::default(), true);
    console.model.drawn(console.now);
    assert_eq!(console.wait(300).keys("a"), None);
    assert_eq!(console.wait(300).keys("a"), approval("a"));
}

#[test]
fn a_dialog_that_comes_late_takes_no_key_at_once() {
    let mut console = TestConsole::showing(Tab::Grants, "a");
    let action = StateAction::Revoke(key('a'));
    let dialog = Dialog::confirming("", Document::default(), action.clone());
    console.model.open_dialog(dialog, true, console.now);
    assert_eq!(console.wait(300).keys("\n"), None);
    assert_eq!(console.wait(300).keys("\n"), Some(action.into()));
}

#[test]
fn the_footer_has_only_the_keys_that_apply_and_a_message_does_not_hide_them() {
    let mut console = TestConsole::showing(Tab::Requests, "a");
    console.model.notify("Done.", super::list::Severity::Success, console.now);
    let screen = console.screen();
    assert!(screen.contains("Done.") && screen.contains(" a approve  r reject   "), "{screen}");
    console.model.facts = DetailFacts { can_sandbox: true, can_grant: true, ..Default::default() };
    assert!(console.screen().contains(" r reject  s sandbox  g grant   "));
}

#[test]
fn a_short_list_leaves_the_detail_the_whole_width() {
    for (requests, is_whole) in [(3, true), (30, false)] {
        let mut console = TestConsole::showing(Tab::Requests, &"x".repeat(requests));
        console.draw(160, 45);
        assert_eq!(console.model.areas.detail.width > 150, is_whole);
    }
}

#[test]
fn history_follows_its_end_until_the_person_leaves_it() {
    let mut console = TestConsole::showing(Tab::History, "");
    assert_eq!(console.keys("/x\n"), None);
    assert_eq!(console.model.filter, "x");
    console.set("abc");
    console.set("abcd");
    console.keys("k");
    console.set("abcde");
    assert_eq!(console.keys("vky"), Some(ConsoleAction::Copy("    b\n    c".into())));
    assert_eq!(console.press(KeyCode::Home), Some(ConsoleAction::Seek(LogEnd::Older)));
}

#[test]
fn every_line_is_reachable_at_80_by_24() {
    let mut console = TestConsole::showing(Tab::Requests, &"x".repeat(256));
    console.read(Tone::Added, (0..200).map(|n| format!("+{}<{n}>", " ".repeat(n % 3 * 80))));
    let mut seen = console.screen();
    for _ in 0..60 {
        console.press(KeyCode::PageDown);
        seen += &console.screen();
    }
    assert!((0..200).all(|n| seen.contains(&format!("<{n}>"))));
}

#[test]
fn the_mouse_scrolls_selects_and_copies() {
    let mut console = TestConsole::showing(Tab::Requests, "a");
    console.read(Tone::Plain, (0..99).map(|n| n.to_string()));
    console.screen();
    let top = console.model.areas.detail.y;
    console.mouse(MouseEventKind::ScrollDown, 9, top);
    console.mouse(MouseEventKind::Down(MouseButton::Left), 9, top);
    console.mouse(MouseEventKind::Drag(MouseButton::Left), 9, top + 2);
    assert_eq!(
        console.mouse(MouseEventKind::Up(MouseButton::Left), 9, top + 2),
        Some(ConsoleAction::Copy("3\n4\n5".into()))
    );
    console.mouse(MouseEventKind::Down(MouseButton::Left), console.model.areas.tabs[4].x, 0);
    assert_eq!(console.model.tab, Tab::Grants);
}

#[test]
fn a_real_escape_looks_unlike_its_spelling_even_without_colour() {
    let mut console = TestConsole::showing(Tab::Requests, "a");
    console.read(Tone::Plain, [&b"\x1b\xff"[..], br"\u001b\xff"]);
    assert_eq!(console.screen().matches(r"\u001b\xff").count(), 2);
    let mut buffer = console.draw(80, 24);
    paint::drop_colours(&mut buffer);
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    let corner = console.model.areas.detail;
    let stands_out = |row| buffer[(corner.x, corner.y + row)].modifier.contains(Modifier::REVERSED);
    assert_eq!([stands_out(0), stands_out(1)], [true, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn no_input_or_size_breaks_the_screen(
        steps in prop::collection::vec(
            ("[asgr uvy/nNjkhl?1-5\n\x1b]{0,3}", 0usize..12, 0u16..150, 0u16..30, "[a-dW-Z]{0,5}"),
            1..25,
        ),
        lines in prop::collection::vec("[a 日\t\u{301}\u{1b}\u{202e}]{0,200}", 0..30),
    ) {
        use MouseEventKind::*;
        let mut console = TestConsole::showing(TABS[lines.len() % TABS.len()], "ab");
        console.read(Tone::Field, &lines);
        console.model.problems.push("bad ".repeat(lines.len()));
        for (keys, other, x, y, ids) in steps {
            console.wait(400).keys(&keys);
            let pages = [KeyCode::PageUp, KeyCode::PageDown, KeyCode::Home, KeyCode::End];
            let clicks = [ScrollUp, ScrollDown, Down(MouseButton::Left), Drag(MouseButton::Left), Up(MouseButton::Left)];
            match other {
                0..4 => drop(console.press(pages[other])),
                4..9 => drop(console.mouse(clicks[other - 4], y, x / 5)),
                _ => drop(console.set(&ids)),
            }
            let drawn: String = console.draw(x, y).content.iter().map(|cell| cell.symbol()).collect();
            prop_assert_eq!(crate::base::escape::line(&drawn), drawn.as_str());
        }
    }
}
