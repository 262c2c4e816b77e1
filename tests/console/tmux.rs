//! A console in a tmux server of its own, at 80 by 24.

use std::process::Command;
use std::time::Duration;

use crate::support::*;

/// Keeps the pane open after the console, and records how that ended and left the terminal.
const PANE: &str = r#"stty -g > before
sh -c 'echo $$ > pid; exec "$@"' sh "$@"
code=$?; stty -g > after; echo $code > code; exec cat"#;
const TOO_SOON: &str = "then press again";
const TOO_SOON_OR_DONE: [&str; 2] = [TOO_SOON, "Approved"];

pub struct Console {
    scratch: Scratch,
}

impl Console {
    pub fn open(scratch: &Scratch) -> Self {
        Self::open_with(scratch, &[], &[])
    }

    /// `settings` are arguments to `env`.
    pub fn open_with(scratch: &Scratch, settings: &[&str], flags: &[&str]) -> Self {
        let admin = binary("mcp-toolhub-admin");
        let words = [settings, &[admin.to_str().unwrap(), "console"], flags].concat();
        let console = Self::running(scratch, &words);
        console.sees("q quit");
        console
    }

    /// Starts `env` with these arguments in place of the console.
    pub fn running(scratch: &Scratch, words: &[&str]) -> Self {
        let console = Self { scratch: scratch.clone() };
        let mut command = console.command();
        command.args(["start-server", ";", "set", "-s", "set-clipboard", "on", ";"]);
        command.args(["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", PANE, "sh", "env"]);
        run(command.args(words), "").ok();
        console
    }

    fn command(&self) -> Command {
        let mut command = self.scratch.command("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.scratch.root.join("tmux"));
        command
    }

    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        run(self.command().args(args), "").ok().stdout
    }

    /// The value of a tmux format.
    pub fn state(&self, format: &str) -> String {
        self.tmux(&["display-message", "-p", format]).trim_end().to_owned()
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits for the text to be on the screen, and returns the screen.
    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        wait_for(text, || Some(self.screen()).filter(|screen| screen.contains(text)))
    }

    #[track_caller]
    pub fn loses(&self, text: &str) {
        wait_until(&format!("{text:?} to go"), || !self.screen().contains(text));
    }

    /// Keys by their tmux names; anything else is typed.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// Presses a key that a request takes only once it has stood still, until `effect` shows.
    #[track_caller]
    pub fn decide(&self, key: &str, effect: &str) {
        wait_until(effect, || {
            // Any key clears the last notice.
            self.press(&["C-l"]);
            wait_until("the notice to go", || {
                !TOO_SOON_OR_DONE.iter().any(|text| self.screen().contains(text))
            });
            self.press(&[key]);
            let answered = |screen: &String| screen.contains(effect) || screen.contains(TOO_SOON);
            let screen = wait_for(effect, || Some(self.screen()).filter(answered));
            if screen.contains(TOO_SOON) {
                // Pressing any faster counts as holding the key down.
                std::thread::sleep(Duration::from_millis(200));
            }
            screen.contains(effect)
        });
    }

    /// The same for a dialog's key. Returns the screen.
    #[track_caller]
    pub fn choose(&self, key: &str, effect: &str) -> String {
        self.decide(key, effect);
        self.screen()
    }

    pub fn pid(&self) -> u32 {
        self.scratch.pid_in(self.scratch.root.join("pid"))
    }

    /// Waits for the console to end, checks that the terminal is as it was, and returns the exit code.
    #[track_caller]
    pub fn ends(&self) -> u32 {
        let file = |name| self.scratch.root.join(name);
        let code = self.scratch.pid_in(file("code"));
        assert_eq!(self.scratch.read(file("before")), self.scratch.read(file("after")));
        wait_until("the normal screen", || {
            self.state("#{alternate_on} #{mouse_any_flag} #{cursor_flag}") == "0 0 1"
        });
        code
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.command().args(["capture-pane", "-p"]).status();
        }
        let _ = self.command().arg("kill-server").output();
    }
}

/// Starts a call that writes a file, without waiting for it.
pub fn begin_write(server: &mut Client, path: &str, content: &str) -> u64 {
    server.begin_call("filesystem_write_file", json!({"path": path, "content": content}))
}
