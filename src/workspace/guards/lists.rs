//! The built-in names, by kind. A test keeps `docs/guards.md` equal to them.
//!
//! A name counts at any depth. It may start with folders, and its last part may hold one `*`.

/// A heading, and names with spaces between them.
pub(super) type NameList = [(&'static str, &'static str)];

pub(super) const CONTROL: &NameList = &[
    (
        "Agents' settings and hooks",
        ".mcp.json .claude .claude.json .claude-plugin .codex .gemini .cursor .agents .agent \
         .opencode opencode.json opencode.jsonc .copilot .windsurf .devin .cline .roo .roomodes \
         .kilocode .kilo .kiro .continue .amazonq .junie .qwen .trae .augment .factory .goose .amp \
         .openhands .crush.json crush.json .aider.conf.yml .github/hooks .github/agents \
         .github/skills .github/copilot .github/mcp.json .github/lsp.json",
    ),
    (
        "Agents' instructions",
        "AGENTS.md AGENTS.override.md AGENT.md CLAUDE.md CLAUDE.local.md GEMINI.md QWEN.md WARP.md \
         .cursorrules .windsurfrules .clinerules .roorules .goosehints .rules \
         .github/copilot-instructions.md .github/instructions .github/prompts .github/chatmodes",
    ),
    (
        "Editors",
        ".vscode *.code-workspace .idea .run .zed .fleet .vs .helix .theia .nvim.lua .nvimrc .exrc \
         .vimrc .lvimrc .lazy.lua .neoconf.json .vim/coc-settings.json .dir-locals.el \
         .dir-locals-2.el *.sublime-project rust-analyzer.toml .externalToolBuilders",
    ),
    (
        "Development environments",
        ".devcontainer .devcontainer.json .gitpod.yml .gitpod .ona .replit .idx devbox.json \
         devenv.nix devenv.local.nix devenv.yaml .flox",
    ),
    (
        "Git and hook managers",
        ".gitmodules .gitconfig .lfsconfig .hg/hgrc .jj/repo/config.toml .husky .huskyrc* \
         husky.config.js .pre-commit-config.yaml .pre-commit-config.yml prek.toml lefthook.yml \
         lefthook.yaml lefthook.toml lefthook.json lefthook.jsonc lefthook-local.* .lefthook* \
         .config/lefthook* .overcommit.yml .git-hooks .simple-git-hooks.* simple-git-hooks.* \
         .lintstagedrc* lint-staged.config.* hk.pkl captainhook.json grumphp.yml .cargo-husky",
    ),
    (
        "Package managers",
        ".cargo/config .cargo/config.toml .npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases \
         .pnpmfile.* bunfig.toml pip.conf pip.ini uv.toml poetry.toml pdm.toml .pdm-plugins \
         .condarc .pixi/config.toml .bundle/config .gemrc nuget.config .mvn gradle/wrapper \
         .bazelrc .bazeliskrc",
    ),
    (
        "Shells and version managers",
        ".envrc .envrc.local .direnv .autoenv* mise.toml mise.*.toml .mise* mise/config* \
         mise/conf.d mise/tasks mise-tasks .config/mise* .rtx.toml .tool-versions .rvmrc .sdkmanrc \
         .prototools rust-toolchain rust-toolchain.toml",
    ),
    (
        "CI services",
        ".github/workflows .github/actions .github/dependabot.yml .github/dependabot.yaml \
         .gitlab-ci.yml .gitlab-ci.yaml .gitlab/ci .gitea/workflows .forgejo/workflows .circleci \
         .buildkite .travis.yml Jenkinsfile Jenkinsfile.* *.jenkinsfile azure-pipelines* \
         .azure-pipelines* bitbucket-pipelines.yml .drone.yml .woodpecker* appveyor.yml \
         .appveyor.yml .cirrus.yml .cirrus.star .semaphore .teamcity .tekton .build.yml .builds \
         cloudbuild.yaml cloudbuild.yml buildspec.yml codemagic.yaml bitrise.yml .readthedocs.yaml \
         .readthedocs.yml",
    ),
];

/// `.env.*`, SSH keys and the variants of `kubeconfig` have rules of their own.
pub(super) const SECRET: &NameList = &[
    ("Environment", "*.env .dev.vars .flaskenv .secrets .envrc.local .envrc.private"),
    (
        "Keys",
        "ssh_host_*_key *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore key.properties \
         keystore.properties *.kdbx *.keytab secring.gpg age/keys.txt",
    ),
    (
        "Logins",
        ".npmrc .netrc _netrc .pypirc .pgpass pgpass.conf .pg_service.conf .htpasswd .my.cnf \
         .mylogin.cnf .git-credentials .dockercfg .docker/config.json containers/auth.json \
         .composer/auth.json composer/auth.json pypoetry/auth.toml .m2/settings.xml \
         .m2/settings-security.xml gh/hosts.yml .authinfo .smbcredentials",
    ),
    (
        "Credentials",
        "credentials credentials.json .credentials.json credentials.toml client_secret*.json \
         secrets.yml secrets.yaml secrets.json secrets.toml .secrets.toml",
    ),
    (
        "Terraform",
        "*.tfstate *.tfvars *.tfvars.json *.tfplan .terraformrc terraform.rc credentials.tfrc.json",
    ),
    (
        "Kubernetes",
        ".kube/config kubeconfig *.kubeconfig kubeconfig.yaml kubeconfig.yml .dockerconfigjson \
         k3s.yaml talosconfig",
    ),
    (
        "Clouds and deployment",
        "application_default_credentials.json credentials.db access_tokens.db .boto .s3cfg \
         .passwd-s3fs rclone.conf accessTokens.json msal_token_cache.* local.settings.json \
         *.publishsettings .databrickscfg .vault-token .vault_pass* .vault-pass* .kamal/secrets* \
         .fly/config.yml .aws/sso/cache/*.json .wrangler/config/*.toml doctl/config.yaml \
         .huggingface/token huggingface/token kaggle.json .sentryclirc .vscode/sftp.json \
         .ftpconfig",
    ),
    (
        "Shell history",
        ".history .histfile .zhistory .*_history .rhistory fish_history ConsoleHost_history.txt",
    ),
    (
        "Agents' logins",
        ".claude.json .codex/auth.json opencode/auth.json opencode/mcp-auth.json oauth_creds.json \
         mcp-oauth-tokens.json .copilot/config.json github-copilot/hosts.json \
         github-copilot/apps.json",
    ),
];

pub(super) const DISPOSABLE: &NameList = &[("Always", "node_modules __pycache__")];

/// Files that make their folder disposable.
pub(super) const MARKERS: &NameList = &[("If it holds", "CACHEDIR.TAG pyvenv.cfg")];

pub(super) const BUILD_FOLDERS: &NameList = &[(
    "If git ignores it",
    "target dist build out obj _build .build cmake-build-* .next .nuxt .output .svelte-kit .astro \
     .angular .docusaurus .turbo .vite .parcel-cache .gradle .dart_tool .stack-work dist-newstyle \
     .zig-cache zig-out DerivedData .tox .nox .eggs *.egg-info coverage htmlcov .nyc_output \
     .pytest_cache .mypy_cache .ruff_cache",
)];
