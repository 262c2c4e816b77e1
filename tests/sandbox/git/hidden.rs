//! What git in the sandbox is shown of masked files and of the person's configuration.

use super::*;

const SECRET: &str = "TOKEN=fake-Zq81x\n";

#[test]
fn credentials_in_the_configuration_stay_hidden_and_survive_a_change_to_it() {
    let scratch = busy(AUTO);
    person(&scratch, "git remote add origin https://me:fake42@example.invalid/a.git");
    person(&scratch, "git config http.extraheader 'Authorization: fake42'");
    let mut server = scratch.serve();
    staged(&mut server, "git branch -qD side; ! grep fake42 .git/config").outcome("SUCCEEDED");
    let request = staged(&mut server, "git config a.b c").outcome("CHANGES_PENDING").request_id();
    scratch.approve(&request);
    server.resume(&request).outcome("SUCCEEDED");
    assert_eq!(
        person(&scratch, "git config a.b; git remote get-url origin; git config http.extraheader"),
        "c\nhttps://me:fake42@example.invalid/a.git\nAuthorization: fake42\n"
    );
    staged(&mut server, "git config --unset http.extraheader").outcome("CHANGES_REFUSED");
}

#[test]
fn git_passes_over_masked_files_and_records_a_plain_one_as_it_is() {
    let worktree = "git init -q -b trunk ../main; git -C ../main commit -q --allow-empty -m Start
                    git -C ../main worktree add -q -b main \"$PWD\"";
    for setup in ["true", "git init -q -b main --template=", worktree] {
        let scratch = prepared(setup, "echo legacy-peer-deps=true > .npmrc")();
        for name in [".env", "app [1]/.env.local", "deploy.key"] {
            scratch.write(name, SECRET);
        }
        let mut server = scratch.serve();
        staged(&mut server, "git add -A && git commit -qm All").outcome("SUCCEEDED");
        staged(&mut server, "echo > new; git stash -qu; git clean -qfd").outcome("SUCCEEDED");
        assert_eq!(
            person(
                &scratch,
                "git show HEAD:.npmrc; git ls-tree --name-only stash^3; git status -s"
            ),
            "legacy-peer-deps=true\nnew\n?? .env\n?? \"app [1]/\"\n?? deploy.key\n"
        );
    }
}

#[test]
fn the_persons_own_excludes_hold_and_can_be_added_to_beside_a_masked_file() {
    let scratch = prepared("true", "echo draft.md > .git/info/exclude")();
    scratch.write(".env", SECRET);
    let mut server = scratch.serve();
    assert_eq!(server.can("git status -s"), "MM b.txt\n");
    let reply = staged(&mut server, "echo more >> .git/info/exclude").outcome("CHANGES_PENDING");
    scratch.approve(&reply.request_id());
    server.resume(&reply.request_id()).outcome("SUCCEEDED");
    assert_eq!(scratch.read(".git/info/exclude"), "draft.md\nmore\n");
}

#[test]
fn excludes_that_are_a_link_show_nothing_hidden() {
    for link in ["ln -sf ~/exclude .git/info/exclude", "rm -r .git/info; ln -s ~ .git/info"] {
        let scratch = prepared("true", link)();
        scratch.write(scratch.home.join("exclude"), "private\n");
        scratch.write(".env", SECRET);
        let mut server = scratch.serve();
        server.can("! grep private .git/info/exclude ~/exclude");
        staged(&mut server, "git add -A").outcome("CHANGES_REFUSED");
    }
}

#[test]
fn no_stand_in_lands_in_git() {
    let scratch = busy(AUTO);
    scratch.write(".env", SECRET);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    for script in [
        "git add -f .env",
        "git add -fN .env",
        "git -c filter.upper.clean='tr a-z A-Z' -c core.attributesFile=/tmp/rules add -f .env",
        "git stash -qa",
        "echo PORT=1 >> .env; git stash -qa",
        "git checkout -qb x; git add -f .env; git commit -qm Env; git rm -q --cached .env",
        "cp .env copy; git add copy; rm copy",
    ] {
        let reply =
            staged(&mut server, &format!("echo '.env filter=upper' > /tmp/rules; {script}"));
        reply.outcome("CHANGES_REFUSED").says("record .env,").says("`sandboxed: false`");
        assert_eq!(everything(&scratch), before, "{script}");
    }

    let scratch = Scratch::with_config(AUTO);
    scratch.write(".env", SECRET);
    let reply = staged(&mut scratch.serve(), "git init -q && git add -A && git commit -qm First");
    reply.outcome("CHANGES_REFUSED").says("record .env,");
}

#[test]
fn what_the_persons_configuration_points_to_is_there() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        r#"set_in() { file=$1; shift; git config --file ~/$file "$@"; }
           set_in .gitconfig include.path .local.inc; set_in .local.inc user.name Local
           set_in .local.inc "includeIf.gitdir:$PWD/.path" '~/.work'
           set_in .work user.email work@example.org; set_in .work github.token fake42
           set_in .work core.excludesFile '~/.ignored'; echo draft.md > ~/.ignored
           set_in .work core.attributesFile ~/.marks; echo 'a.txt mine' > ~/.marks
           set_in .work core.hooksPath '~/hooks'; mkdir ~/hooks; ln -s ../check ~/hooks/pre-commit"#,
    );
    scratch.script(scratch.home.join("check"), "touch hooked");
    let printed = scratch.serve().can(
        "git add -A; git commit -qm All; git check-attr -a a.txt; ! grep fake42 ~/.work && ! touch ~/hooks/x",
    );
    assert_eq!(printed, "a.txt: mine: set\n");
    assert_eq!(
        person(&scratch, "git show --format='%an %ae' --name-only; git status -s"),
        "Local work@example.org\n\nb.txt\n?? hooked\n"
    );
}

#[test]
fn what_the_workspaces_configuration_points_to_stays_hidden() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        r#"for name in one two three four; do echo '# private' > ~/$name; done
           git config core.excludesFile ~/one; git config include.path ~/two
           git config --global include.path "$PWD/shared.inc"
           git config --file shared.inc core.attributesFile ~/three
           git config --file shared.inc include.path ~/four"#,
    );
    assert_eq!(scratch.serve().can("cat ~/one ~/two ~/three ~/four || true"), "");
}
