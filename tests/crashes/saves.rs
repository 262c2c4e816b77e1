//! An editor's save survives, between whichever two calls of a change it comes.

use std::fs;

use crate::faults::{Victim, outcome};
use crate::intercept::{Call, Response};
use crate::support::{Scratch, json};

/// The file has been read by the time of the first of these.
fn is_part_of_change(call: &Call) -> bool {
    call.arguments.iter().any(|path| path.contains("/journal/") || path.ends_with("/ws"))
}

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
        let mut points = victim.points(&prepare());
        points.retain(|point| is_part_of_change(&point.call));
        for (point, place) in points.iter().enumerate() {
            for save in [in_place, by_rename] {
                let (scratch, mut count) = (prepare(), 0);
                let ran = victim.run(&scratch, |call| {
                    if is_part_of_change(call) {
                        if count == point {
                            save(&scratch);
                        }
                        count += 1;
                    }
                    Response::Proceed
                });
                conflicts += usize::from(outcome(&ran).unwrap() == "CONFLICT");
                assert_eq!(
                    (scratch.read("f"), scratch.tree().len()),
                    ("own\n".into(), 1),
                    "{place:?}"
                );
            }
        }
        assert!(conflicts > 0);
    }
}
