//! The script that runs one command on a Windows target. Every word reaches it in Base64, as data.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::CHILD_MARKER;
use crate::command::Run;
use crate::command::split::quote_for_windows;

/// Runs the first line of stdin. The script itself would not fit `cmd.exe`'s 8,191 characters.
const BOOTSTRAP: &str = "$ProgressPreference='SilentlyContinue';\
    iex([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String([Console]::In.ReadLine())))";

/// Means the same whether the login shell is `cmd.exe` or PowerShell.
pub(super) fn shell() -> String {
    let utf16: Vec<u8> = BOOTSTRAP.encode_utf16().flat_map(u16::to_le_bytes).collect();
    format!(
        "powershell -NoProfile -NonInteractive -InputFormat None -OutputFormat Text -EncodedCommand {}",
        STANDARD.encode(utf16)
    )
}

pub(super) fn script(run: &Run, id: &str) -> String {
    let data = |text: &str| format!("(Read-Text '{}')", STANDARD.encode(text));
    let env = run.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let env = env.chain([(CHILD_MARKER, id)]).flat_map(|(name, value)| [data(name), data(value)]);
    let line: Vec<_> = run.args.iter().map(|arg| quoted(arg)).collect();
    // No quoting keeps `cmd.exe`, which reads a batch file's arguments, from acting on these.
    let fits_batch = !run.args.iter().any(|arg| arg.contains(['"', '%', '\r', '\n']));
    let script = format!(
        "{}\nInvoke-Remote '{id}' {} {} {} ${fits_batch} @({})",
        include_str!("wrapper.ps1"),
        data(&run.cwd),
        data(&run.program),
        data(&line.join(" ")),
        env.collect::<Vec<_>>().join(","),
    );
    STANDARD.encode(script) + "\n"
}

/// Quotes by the C runtime's rules, and whenever `cmd.exe` might see more than a plain word.
fn quoted(arg: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_./\:+@".contains(c);
    if !arg.is_empty() && arg.chars().all(is_plain) {
        return arg.to_owned();
    }
    quote_for_windows(arg)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_quoted_by_the_c_runtime_s_rules() {
        let cases = [
            (r"C:\dir\", r"C:\dir\"),
            ("", r#""""#),
            ("a&b", r#""a&b""#),
            (r"C:\my dir\", r#""C:\my dir\\""#),
            (r#"a\"b"#, r#""a\\\"b""#),
        ];
        for (arg, expected) in cases {
            assert_eq!(quoted(arg), expected);
        }
    }
}
