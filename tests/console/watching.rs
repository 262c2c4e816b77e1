//! Large and hostile things on the screen, the history, and faults.

use crate::support::*;
use crate::tmux::Console;

#[test]
fn neither_a_diff_nor_output_can_draw_on_the_screen() {
    let scratch = Scratch::with_config("execution: {default-action: allow, sandboxed: false}");
    let mut server = scratch.serve();
    let hostile = "<\u{1b}]2;taken\u{7}\u{1b}[2J\u{202e}>";
    server.ask("filesystem_write_file", json!({"path": "a\u{200b}b", "content": hostile}));
    let console = Console::open(&scratch);
    assert!(console.sees(r"+<\u001b]2;taken\u0007\u001b[2J\u202e>").contains(r"a\u200bb"));
    server.call("shell_run", json!({"program": "echo", "args": [hostile]})).ok();
    for (tab, landmark) in [("2", "completed"), ("3", "shell_run")] {
        console.press(&[tab]);
        let screen = console.sees(landmark);
        assert!(screen.contains(r"\u202e") && !screen.contains('\u{202e}'), "{screen}");
    }
    assert_ne!(console.state("#{pane_title}"), "taken");
}

#[test]
fn the_ends_of_a_huge_diff_and_a_full_queue_are_in_reach() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let lines: String = (0..50_000).map(|n| format!("line {n}\n")).collect();
    let contents = [lines, "w".repeat(2 << 20) + "\nlast\n"]
        .into_iter()
        .chain((2..256).map(|n| format!("small {n}")));
    for (number, content) in contents.enumerate() {
        server.ask(
            "filesystem_write_file",
            json!({"path": format!("f{number}"), "content": content}),
        );
    }
    let console = Console::open(&scratch);
    console.sees("1 of 256");
    console.press(&["End"]);
    console.sees("+line 49999");
    console.press(&["Home"]);
    console.sees("+line 0");
    console.press(&["Down"]);
    console.sees("+www");
    console.press(&["Right"]);
    console.sees("from column 17");
    console.press(&["Left", "End"]);
    console.loses("from column");
    console.sees("+last");
    console.press(&["-N", "254", "Down"]);
    console.sees("+small 255");
}

#[test]
fn history_reaches_both_ends_filters_and_copies() {
    let scratch = Scratch::new();
    let event = |n| {
        format!(
            "{}\n",
            json!({"timestamp": "2025-01-01T00:00:00Z", "tool": "filesystem_read_file", "action": "read", "arguments": {"path": format!("old-{n}.")}})
        )
    };
    scratch.write(scratch.state.join("audit.jsonl"), (0..30_000).map(event).collect::<String>());
    let console = Console::open(&scratch);
    console.press(&["3"]);
    console.sees("old-29999.");
    scratch.serve().call("filesystem_read_file", json!({"path": "fresh"}));
    console.sees("fresh");
    console.press(&["Home"]);
    console.sees("old-0.");
    console.press(&["/", "OLD-77.", "Enter"]);
    console.sees("old-77.");
    console.press(&["y"]);
    console.sees("Copied 1 line");
    assert_eq!(
        console.tmux(&["show-buffer"]),
        "01-01 00:00:00  read  filesystem_read_file  old-77."
    );
}

#[test]
fn an_invalid_configuration_is_reported_until_it_is_mended() {
    let scratch = Scratch::with_config("tools: {}");
    let console = Console::open(&scratch);
    scratch.configure("toosl: {}");
    console.sees("toosl");
    scratch.configure("tools: {}");
    console.loses("Invalid configuration");
}
