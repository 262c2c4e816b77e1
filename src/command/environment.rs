//! A child's environment, built from an allow-list.
//! Clients hand their API keys to the server, and no child may see them.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::ffi::OsString;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::base::{CHILD_MARKER, Code, Digest, Platform, Result, abridge, is_listed_in};
use crate::config::{ConfiguredTarget, Settings, is_name};
use crate::sys::PLATFORM;

/// Exact names, never prefixes: `CARGO_HOME` is harmless, and `CARGO_REGISTRY_TOKEN` is not.
const ALLOWED: &str = "\
    HOME USER LOGNAME SHELL TZ TMPDIR TMP TEMP XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME LOCALE_ARCHIVE \
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_JOBS CARGO_BUILD_TARGET CARGO_INCREMENTAL CARGO_NET_OFFLINE \
    RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE \
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_ROOT PYENV_VERSION PYTHONPATH PYTHONUSERBASE PYTHONUTF8 \
    PYTHONIOENCODING UV_CACHE_DIR UV_PYTHON_INSTALL_DIR \
    NODE_PATH NVM_DIR NVM_BIN FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL DENO_DIR NPM_CONFIG_PREFIX \
    GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOFLAGS GOTOOLCHAIN \
    JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME GRADLE_USER_HOME SDKMAN_DIR ANDROID_HOME ANDROID_SDK_ROOT \
    DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH \
    SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET HOMEBREW_PREFIX WSL_DISTRO_NAME WSL_INTEROP";

/// In upper case, since Windows compares names without case.
const ALLOWED_ON_WINDOWS: &str = "\
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH COMPUTERNAME \
    APPDATA LOCALAPPDATA PROGRAMDATA ALLUSERSPROFILE PUBLIC PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 \
    COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE PSMODULEPATH \
    INCLUDE LIB LIBPATH VCINSTALLDIR VSINSTALLDIR WINDOWSSDKDIR";

/// They change how a program reports or what it builds for, and never which code it loads.
const HARMLESS: &str = "\
    CI NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM TERM COLUMNS LINES TZ DEBUG VERBOSE \
    LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME \
    RUST_BACKTRACE RUST_LIB_BACKTRACE RUST_LOG RUST_TEST_THREADS RUST_TEST_NOCAPTURE \
    CARGO_TERM_COLOR CARGO_INCREMENTAL CARGO_BUILD_JOBS NODE_ENV NODE_NO_WARNINGS \
    PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8 PYTHONFAULTHANDLER \
    GOOS GOARCH CGO_ENABLED GOMAXPROCS";

/// These values are harmless, though others of the same variables would run a program.
const HARMLESS_ASSIGNMENTS: &str = "\
    PAGER=cat GIT_PAGER=cat GIT_EDITOR=true GIT_SEQUENCE_EDITOR=true GIT_TERMINAL_PROMPT=0";

/// Without a locale, programs count the bytes of `é` as two characters.
const UTF8_LOCALE: &str =
    if matches!(PLATFORM, Platform::Macos) { "en_US.UTF-8" } else { "C.UTF-8" };

/// Nobody is there to scroll, type or save.
const UNATTENDED: [(&str, &str); 8] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// What a command leaves running is ended, so git must finish its housekeeping before it exits.
pub(super) const GIT_IN_FOREGROUND: [(&str, &str); 2] =
    [("gc.autoDetach", "false"), ("maintenance.autoDetach", "false")];

/// Whether `NAME=value` needs no listing for the sake of its value.
pub(super) fn is_harmless_assignment(assignment: &str) -> bool {
    is_listed_in(HARMLESS_ASSIGNMENTS, assignment)
}

/// What a command takes from the server's environment, fixed when it is worked out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Inherited {
    allowed: BTreeMap<String, String>,
    /// `execution.env-pass` is often for secrets, so only a digest of its variables is stored.
    passed: Option<Digest>,
}

impl Inherited {
    pub(super) fn capture(settings: &Settings) -> Self {
        let mut allowed = allowed(env::vars_os(), PLATFORM);
        for name in
            settings.execution.targets.iter().filter_map(ConfiguredTarget::password_variable)
        {
            allowed.remove(&canonical_name(name, PLATFORM));
        }
        let path = env::join_paths(&settings.execution.search_path).unwrap_or_default();
        allowed.insert("PATH".to_owned(), path.to_string_lossy().into_owned());
        Self { allowed, passed: digest(settings) }
    }

    pub(super) fn is_current(&self, settings: &Settings) -> bool {
        self.passed == digest(settings)
    }

    pub(super) fn with(
        &self,
        settings: &Settings,
        supplied: &BTreeMap<String, String>,
    ) -> Vec<(OsString, OsString)> {
        let mut all = BTreeMap::new();
        let mut set = |name: &str, value: OsString| {
            all.insert(canonical_name(name, PLATFORM), (name.into(), value))
        };
        for (name, value) in UNATTENDED
            .into_iter()
            .chain(self.allowed.iter().map(|(name, value)| (&**name, &**value)))
        {
            set(name, value.into());
        }
        if PLATFORM != Platform::Windows && self.allowed.get("LANG").is_none_or(String::is_empty) {
            set("LANG", UTF8_LOCALE.into());
        }
        for (name, value) in
            passed(settings).chain(supplied.iter().map(|(name, value)| (&**name, value.into())))
        {
            set(name, value);
        }
        set(CHILD_MARKER, "1".into());
        all.into_values().collect()
    }
}

/// The environment for a program that the server starts on its own account.
pub(crate) fn child_environment(settings: &Settings) -> Vec<(OsString, OsString)> {
    Inherited::capture(settings).with(settings, &BTreeMap::new())
}

/// Gives git these settings, after any that `env` gives it already.
pub(crate) fn add_git_settings(env: &mut Vec<(OsString, OsString)>, settings: &[(&str, &str)]) {
    let given = env.extract_if(.., |(name, _)| name == "GIT_CONFIG_COUNT").last();
    let given: u16 = given.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
    for (number, (key, value)) in (usize::from(given)..).zip(settings) {
        env.push((format!("GIT_CONFIG_KEY_{number}").into(), key.into()));
        env.push((format!("GIT_CONFIG_VALUE_{number}").into(), value.into()));
    }
    env.push(("GIT_CONFIG_COUNT".into(), (usize::from(given) + settings.len()).to_string().into()));
}

/// Whether the agent may set it with no rule that lists it.
pub(crate) fn is_harmless_variable(name: &str) -> bool {
    is_listed_in(HARMLESS, name)
}

pub(super) fn check_supplied(supplied: &BTreeMap<String, String>) -> Result<()> {
    let is_usable = |name: &String| is_name(name) && !name.eq_ignore_ascii_case(CHILD_MARKER);
    match supplied.keys().find(|name| !is_usable(name)) {
        None => Ok(()),
        Some(name) => Err(Code::InvalidArguments.error(format!(
            "`{}` cannot be set in `env`. A name is letters, digits and underscores, starts with no digit, and is not {CHILD_MARKER}.",
            abridge(name)
        ))),
    }
}

/// The spelling under which two names are the same variable.
pub(super) fn canonical_name(name: &str, platform: Platform) -> String {
    if platform == Platform::Windows { name.to_ascii_uppercase() } else { name.to_owned() }
}

fn allowed(
    all: impl Iterator<Item = (OsString, OsString)>,
    platform: Platform,
) -> BTreeMap<String, String> {
    static NAMES: LazyLock<[HashSet<&str>; 2]> =
        LazyLock::new(|| [ALLOWED, ALLOWED_ON_WINDOWS].map(|list| list.split(' ').collect()));
    let is_listed = |name: &str| {
        NAMES[0].contains(name) || (platform == Platform::Windows && NAMES[1].contains(name))
    };
    let text = all.filter_map(|(name, value)| {
        Some((canonical_name(name.to_str()?, platform), value.into_string().ok()?))
    });
    let holds_login = |name: &str, value: &str| {
        name.to_ascii_uppercase().ends_with("_PROXY") && value.contains('@')
    };
    text.filter(|(name, value)| is_listed(name) && !holds_login(name, value)).collect()
}

/// PATH is always handed on, and naming it must not bring its relative entries back.
fn passed(settings: &Settings) -> impl Iterator<Item = (&str, OsString)> {
    let names =
        settings.execution.env_pass.iter().filter(|name| !name.eq_ignore_ascii_case("PATH"));
    names.filter_map(|name| Some((name.as_str(), env::var_os(name)?)))
}

fn digest(settings: &Settings) -> Option<Digest> {
    let sorted: BTreeMap<_, _> = passed(settings).collect();
    if sorted.is_empty() { None } else { Some(Digest::of(format!("{sorted:?}"))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(pairs: &[(&str, &str)], platform: Platform) -> Vec<String> {
        allowed(pairs.iter().map(|&(name, value)| (name.into(), value.into())), platform)
            .into_keys()
            .collect()
    }

    #[test]
    fn only_listed_names_are_inherited() {
        let names = [
            "HOME",
            "CARGO_HOME",
            "CARGO_REGISTRY_TOKEN",
            "CARGO",
            "OME",
            "home",
            "LD_PRELOAD",
            "APPDATA",
            "WSL_INTEROP",
        ];
        assert_eq!(
            kept(&names.map(|name| (name, "x")), Platform::Linux),
            ["CARGO_HOME", "HOME", "WSL_INTEROP"]
        );
    }

    #[test]
    fn a_proxy_with_a_login_is_withheld() {
        let pairs =
            [("http_proxy", "http://proxy:3128"), ("https_proxy", "http://me:pw@proxy:3128")];
        assert_eq!(kept(&pairs, Platform::Linux), ["http_proxy"]);
    }

    #[test]
    fn windows_names_have_no_case() {
        let pairs = [("SystemRoot", "x"), ("ProgramFiles(x86)", "x"), ("OpenAI_Api_Key", "x")];
        assert_eq!(kept(&pairs, Platform::Windows), ["PROGRAMFILES(X86)", "SYSTEMROOT"]);
    }
}
