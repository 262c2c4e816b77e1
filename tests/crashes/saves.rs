//! An editor's save survives, between whichever two calls of a change it comes.

use std::fs;

use crate::faults::{Victim, outcome};
use crate::intercept::Response;
use crate::support::{Scratch, json};

#[test]
fn a_save_at_any_point_of_a_change_survives() {
    let in_place: fn(&Scratch) = |scratch| drop(scratch.write("f", "own\n"));
    let by_rename: fn(&Scratch) = |scratch| {
        fs::rename(scratch.write(scratch.root.join("saved"), "own\n"), scratch.path("f")).unwrap();
    };
    let prepare = || {
        let scratch = Scratch::allowing_everything();
        scratch.write("f", "old\n");
        scratch.serve().finish();
        scratch
    };
    for change in [
        json!({"path": "f", "old_text": "old", "new_text": "new"}),
        json!({"op": "delete", "path": "f"}),
    ] {
        let victim = Victim::call("filesystem_edit", json!({"changes": [change]}));
        let mut conflicts = 0;
        let points = victim.points(&prepare());
        // The file has been read by the time that the journal is written.
        let is_journal = |path: &String| path.contains("current.log");
        let first = points.iter().position(|point| point.call.arguments.iter().any(is_journal));
        for point in first.unwrap()..points.len() {
            for save in [in_place, by_rename] {
                let (scratch, mut count) = (prepare(), 0);
                let ran = victim.run(&scratch, |_| {
                    if count == point {
                        save(&scratch);
                    }
                    count += 1;
                    Response::Proceed
                });
                assert!(count > point && scratch.exists("f"), "{count} {point} {points:#?}");
                conflicts += usize::from(outcome(&ran).unwrap() == "CONFLICT");
                assert_eq!(
                    (scratch.read("f"), scratch.tree().len()),
                    ("own\n".into(), 1),
                    "{:?}",
                    points[point]
                );
            }
        }
        assert!(conflicts > 0);
    }
}
