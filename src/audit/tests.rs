//! The log's parts together, on real files.

use std::fs;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::reader::{LIVE, rotated_name};
use super::*;

struct Fixture {
    _folder: TempDir,
    state: StateRoot,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { state: StateRoot::at(folder.path()), _folder: folder }
    }

    fn with_events(count: usize, rotate_bytes: u64) -> Self {
        let fixture = Self::new();
        let mut writers = [fixture.writer(rotate_bytes), fixture.writer(rotate_bytes)];
        for number in 0..count {
            writers[number / 3 % 2].append(event(number)).unwrap();
        }
        fixture
    }

    fn writer(&self, rotate_bytes: u64) -> Audit {
        let mut audit = Audit::new(self.state.clone());
        audit.rotate_bytes = rotate_bytes;
        audit
    }

    fn log(&self) -> AuditReader {
        AuditReader::new(self.state.clone())
    }

    fn text(&self) -> String {
        fs::read_to_string(self.state.join(LIVE)).unwrap()
    }

    fn set_text(&self, text: impl AsRef<[u8]>) {
        fs::write(self.state.join(LIVE), text).unwrap();
    }

    fn first_break(&self) -> Option<(String, u64)> {
        verify(&self.log(), false).unwrap().first_break.map(|found| (found.file, found.line))
    }

    fn stored(&self, event: Event) -> Value {
        let audited = &[
            Audited::Subject("path"),
            Audited::Program("program"),
            Audited::Words("args"),
            Audited::Environment("env"),
        ];
        self.writer(u64::MAX).append(Event { audited, ..event }).unwrap();
        recent(&self.state, 1).unwrap().remove(0)
    }
}

fn event(number: usize) -> Event {
    Event { tool: number.to_string(), ..Event::default() }
}

fn numbers(lines: impl Iterator<Item = Result<LogLine>>) -> Vec<usize> {
    let number = |line: LogLine| line.event().unwrap()["tool"].as_str().unwrap().parse().unwrap();
    lines.map(|line| number(line.unwrap())).collect()
}

#[test]
fn racing_writers_make_one_chain_across_rotations() {
    let fixture = Fixture::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut audit = fixture.writer(20_000);
                (0..100).for_each(|number| audit.append(event(number)).unwrap());
            });
        }
    });
    let report = verify(&fixture.log(), false).unwrap();
    assert_eq!((report.chained, report.breaks), (400, 0));
    assert!(report.files > 3);
}

#[test]
fn every_place_reads_both_ways_across_files() {
    let fixture = Fixture::with_events(20, 700);
    let log = fixture.log();
    for (number, line) in log.after(log.start().unwrap()).enumerate() {
        let line = line.unwrap();
        assert_eq!(numbers(log.before(line.start)), Vec::from_iter((0..number).rev()));
        assert_eq!(numbers(log.after(line.end())), Vec::from_iter(number + 1..20));
    }
    assert_eq!(numbers(log.before(log.end().unwrap())).len(), 20);
}

#[test]
fn a_place_stays_true_when_its_file_is_rotated() {
    let fixture = Fixture::with_events(2, u64::MAX);
    let end = fixture.log().end().unwrap();
    let mut audit = fixture.writer(700);
    (2..12).for_each(|number| audit.append(event(number)).unwrap());
    assert_eq!(numbers(fixture.log().after(end)), Vec::from_iter(2..12));
}

#[test]
fn writer_and_reader_go_on_after_the_file_is_removed() {
    let fixture = Fixture::new();
    let mut audit = fixture.writer(u64::MAX);
    (0..3).for_each(|number| audit.append(event(number)).unwrap());
    let end = fixture.log().end().unwrap();
    fixture.state.remove(LIVE).unwrap();
    audit.append(event(3)).unwrap();
    assert_eq!(numbers(fixture.log().after(end)), [3]);
}

#[test]
fn a_write_torn_at_any_byte_is_kept_and_the_chain_goes_on() {
    let fixture = Fixture::with_events(2, u64::MAX);
    let whole = fixture.text();
    for cut in 1..whole.len() {
        fixture.set_text(&whole[..cut]);
        assert_eq!(fixture.first_break(), None, "cut at {cut}");
        fixture.writer(u64::MAX).append(event(7)).unwrap();
        assert_eq!(fixture.first_break(), None, "cut at {cut}");
        assert!(fixture.text().starts_with(&whole[..cut]));
        assert_eq!(recent(&fixture.state, 1).unwrap()[0]["tool"], "7");
    }
}

#[test]
fn a_change_to_any_byte_breaks_the_chain_there() {
    let fixture = Fixture::with_events(3, u64::MAX);
    let whole = fixture.text().into_bytes();
    let length = whole.len() / 3;
    for at in (length..whole.len()).filter(|&at| whole[at] != b'\n') {
        let mut changed = whole.clone();
        changed[at] = b'#';
        fixture.set_text(changed);
        assert_eq!(
            fixture.first_break(),
            Some((LIVE.into(), 1 + (at / length) as u64)),
            "byte {at}"
        );
    }
}

#[test]
fn removed_reordered_and_inserted_lines_are_found() {
    let fixture = Fixture::with_events(4, u64::MAX);
    let text = fixture.text() + "{\"tool\":\"forged\"}\n";
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    for (order, broken) in
        [(&[1, 2, 3][..], 1), (&[0, 2, 3], 2), (&[0, 1, 3, 2], 3), (&[0, 4, 1], 2), (&[0, 0], 2)]
    {
        fixture.set_text(order.iter().map(|&index| lines[index]).collect::<String>());
        assert_eq!(fixture.first_break(), Some((LIVE.into(), broken)), "{order:?}");
    }
}

#[test]
fn a_missing_file_is_a_break_unless_it_is_the_oldest_and_excused() {
    let fixture = Fixture::with_events(20, 700);
    fixture.state.remove(&rotated_name(1)).unwrap();
    assert_eq!(fixture.first_break(), Some((rotated_name(2), 1)));
    assert_eq!(verify(&fixture.log(), true).unwrap().breaks, 0);
    fixture.state.remove(&rotated_name(3)).unwrap();
    assert_eq!(verify(&fixture.log(), true).unwrap().first_break.unwrap().file, rotated_name(4));
}

#[test]
fn the_chain_starts_after_unchained_lines() {
    let fixture = Fixture::new();
    let long = json!({"tool": "old", "note": "x".repeat(100_000)});
    fixture.set_text(format!("{{\"tool\":\"old\"}}\r\n\n{long}\n"));
    fixture.writer(u64::MAX).append(event(0)).unwrap();
    let report = verify(&fixture.log(), false).unwrap();
    assert_eq!((report.unchained, report.chained, report.breaks), (3, 1, 0));
    assert_eq!(recent(&fixture.state, 9).unwrap().len(), 3);
}

#[test]
fn a_newer_log_is_left_alone() {
    let fixture = Fixture::new();
    fixture.set_text("{\"v\":2}\n");
    let mut audit = fixture.writer(u64::MAX);
    assert!(audit.append(event(0)).unwrap_err().message.contains("version 2"));
    assert!(audit.check_writable().is_err());
    assert_eq!(fixture.text(), "{\"v\":2}\n");
    fixture.set_text("");
    audit.check_writable().unwrap();
    assert!(fixture.text().contains("were not recorded"));
}

#[test]
fn content_is_dropped_under_any_name_and_from_the_error() {
    let stored = Fixture::new().stored(Event {
        arguments: Some(json!({"contnet": "PRIVATE", "changes": [{"path": "a", "old_text": "PRIVATE", "all": true}]})),
        error: Some("NO_MATCH: The nearest text is PRIVATE".into()),
        ..Event::default()
    });
    let changes = json!([{"path": "a", "old_text": "<7 bytes>", "all": true}]);
    assert_eq!(stored["arguments"], json!({"contnet": "<7 bytes>", "changes": changes}));
    assert_eq!(stored["error"], "NO_MATCH");
}

#[test]
fn a_command_keeps_its_words_but_no_secret_or_folder() {
    let env = json!({"API_KEY": "k", "URL": "pg://a:b@h", "CI": "1"});
    let stored = Fixture::new().stored(Event {
        arguments: Some(
            json!({"args": ["-px", "--token", "t", "db"], "program": "/opt/bin/mysql", "env": env}),
        ),
        error: Some("SECRET_FILE: Denied: x --token t".into()),
        ..Event::default()
    });
    let env = json!({"API_KEY": "***", "URL": "pg://***@h", "CI": "1"});
    assert_eq!(
        stored["arguments"],
        json!({"args": ["-p***", "--token", "***", "db"], "program": "mysql", "env": env})
    );
    assert_eq!(stored["error"], "SECRET_FILE: Denied: x --token ***");
}

#[test]
fn huge_arguments_make_a_small_line() {
    let wide = Value::from_iter((0..5000).map(|n| (format!("{n:0900}"), json!([[[[[n]]]]]))));
    for arguments in
        [json!({"args": vec!["é".repeat(9000); 500]}), json!({"x": vec![vec![1; 99]; 99]}), wide]
    {
        let event =
            Event { tool: "t".repeat(1 << 20), arguments: Some(arguments), ..Event::default() };
        assert!(Fixture::new().stored(event).to_string().len() < 8000);
    }
}

#[test]
fn events_wait_in_order_while_another_process_holds_the_lock() {
    let fixture = Fixture::new();
    let mut audit = fixture.writer(u64::MAX);
    audit.append(event(0)).unwrap();
    let lock = fixture.state.lock("audit.lock").unwrap();
    let queued: Vec<_> = (1..100).map(|number| audit.enqueue(event(number))).collect();
    assert!(queued.iter().all(|event| event.result().is_none()) && audit.retry_at().is_some());
    assert!(audit.flush(Duration::ZERO).unwrap_err().message.contains("suspended"));
    drop(lock);
    audit.flush(Duration::from_secs(60)).unwrap();
    assert!(
        queued.iter().all(|event| event.result() == Some(Ok(()))) && audit.retry_at().is_none()
    );
    let log = fixture.log();
    assert_eq!(numbers(log.after(log.start().unwrap())), Vec::from_iter(0..100));
    assert_eq!(fixture.first_break(), None);
}
