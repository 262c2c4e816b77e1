//! However the console ends, the terminal is as it was and calls are no longer held.

use crate::support::*;
use crate::tmux::Console;

#[track_caller]
fn assert_detached(scratch: &Scratch) {
    // A held call would wait longer than the test's patience.
    scratch.configure("tools: {wait-seconds: 600}");
    scratch.serve().ask("filesystem_write_file", json!({"path": "a", "content": "x"}));
}

#[test]
fn quitting_restores_the_terminal() {
    for key in ["q", "C-c"] {
        let scratch = Scratch::new();
        let console = Console::open(&scratch);
        assert_eq!(console.state("#{alternate_on} #{mouse_any_flag}"), "1 1");
        console.press(&[key]);
        assert_eq!(console.ends(), 0);
        assert_detached(&scratch);
    }
}

#[test]
fn a_signal_restores_the_terminal() {
    for ending in [Signal::TERM, Signal::INT, Signal::HUP] {
        let console = Console::open(&Scratch::new());
        signal(console.pid(), ending);
        assert_eq!(console.ends(), 0);
    }
}

/// Runs twice: as the test, and in the terminal as the program that panics.
#[test]
fn a_panic_restores_the_terminal_and_stays_readable() {
    if std::env::var_os("IN_THE_TERMINAL").is_some() {
        let _screen = crate::screen::Screen::take().unwrap();
        crate::screen::input().unwrap().recv().unwrap();
        panic!("on purpose");
    }
    let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let (program, test) = (program.to_str().unwrap(), thread.name().unwrap());
    let words = ["IN_THE_TERMINAL=1", program, "--exact", test, "--nocapture"];
    let console = Console::running(&Scratch::new(), &words);
    wait_until("the console's screen", || console.state("#{alternate_on}") == "1");
    console.press(&["x"]);
    assert_eq!(console.ends(), 101);
    console.sees("on purpose");
}

#[test]
fn a_killed_console_or_one_whose_terminal_has_gone_holds_no_call() {
    for is_killed in [true, false] {
        let scratch = Scratch::new();
        let console = Console::open(&scratch);
        let pid = console.pid();
        if is_killed {
            signal(pid, Signal::KILL)
        } else {
            drop(console)
        }
        wait_until_gone(pid);
        assert_detached(&scratch);
    }
}

#[test]
fn resizing_lays_the_screen_out_again() {
    let scratch = Scratch::new();
    scratch.serve().ask("filesystem_write_file", json!({"path": "a", "content": "text"}));
    let console = Console::open(&scratch);
    for (width, height, landmark) in
        [("12", "4", "Too small."), ("160", "50", &*"─".repeat(120)), ("40", "14", "Request ─")]
    {
        console.tmux(&["resize-window", "-x", width, "-y", height]);
        console.sees(landmark);
    }
    console.press(&["End"]);
    console.sees("expires");
}

#[test]
fn no_color_leaves_only_attributes() {
    let colour = regex::Regex::new(r"\x1b\[([0-9;]*;)?(3[0-8]|4[0-8]|9[0-7]|10[0-7])[;m]").unwrap();
    for (setting, is_coloured) in [("NO_COLOR=", true), ("NO_COLOR=1", false)] {
        let console = Console::open_with(&Scratch::new(), &[setting], &[]);
        let screen = console.tmux(&["capture-pane", "-p", "-e"]);
        assert_eq!(colour.is_match(&screen), is_coloured);
        assert!(screen.contains("7m"), "the current tab is reversed: {screen:?}");
    }
}
