//! `init`: from an installation to gated agents, with one question.

use std::io::{self, Write};

use clap::ValueEnum;

use super::client_file::{ClientFile, shown};
use super::clients::{ClientApp, ClientScope};
use super::presets::Preset;
use super::setting::Setting;
use super::update::{ClientConnection, FileUpdate, left_alone};
use super::{doctor, setup};
use crate::admin::context::{Context, Listing, PROGRAM};
use crate::admin::review::{self, Document, Tone};
use crate::base::{Failure, NAME};
use crate::gate::Operator;
use crate::state::RootArgs;
use crate::{command, sandbox};

#[derive(clap::Args)]
pub(in crate::admin) struct InitArgs {
    /// The configuration to write, if there is none yet [default: review]
    #[arg(long)]
    preset: Option<Preset>,
    /// A client to connect; may be repeated [default: all that are installed]
    #[arg(long = "client", value_name = "NAME")]
    clients: Vec<ClientApp>,
    /// Do not ask before writing
    #[arg(short, long)]
    yes: bool,
}

/// Everything that `init` would write, and what it tells the person about it.
#[derive(Default)]
struct InitPlan {
    configuration: Option<(ClientFile, String)>,
    connections: Vec<ClientConnection<'static>>,
    /// The clients that cannot be connected.
    left_out: Vec<&'static str>,
    description: Document,
}

pub(super) fn run(args: &InitArgs, roots: &RootArgs) -> Result<(), Failure> {
    Operator::verify()?;
    let new_project = Context::of_new_project(roots)?;
    let here = Context::inspect_or_here(roots);
    let mut plan = InitPlan::default();
    plan.add_configuration(args.preset, &new_project)?;
    let clients = chosen_clients(args, &new_project)?;
    if clients.is_empty() {
        let warning = "No agent was found. To connect one anyway, add --client NAME.";
        plan.description.push(Tone::Warning, warning);
        plan.description.blank();
    }
    for client in clients {
        let is_optional = !client.starts_in_project() && !args.clients.contains(&client);
        plan.add_client(client, roots, is_optional);
    }
    plan.describe_sandbox(&new_project)?;
    review::print(&plan.description)?;

    if plan.configuration.is_some() || !plan.connections.is_empty() {
        if !args.yes && !review::ask_yes_or_no("Write this?")? {
            let message = "Cancelled: nothing was written. To write without asking, pass --yes.";
            return Err(Failure::Refused(message.into()));
        }
        plan.save(roots)?;
    }
    // Outside a project, as in the home folder, an empty one stands in.
    let context = if roots.names_workspace() { here } else { here.or(Ok(new_project)) };
    doctor::report(&Listing { json: false }, context)?;
    if !plan.left_out.is_empty() {
        return Err(Failure::Refused(format!("Not connected: {}.", plan.left_out.join(", "))));
    }
    let mut next = Document::default();
    next.blank();
    next.push(Tone::Heading, "Start your agent in any project, and approve its requests in:");
    next.push(Tone::Plain, format!("  {PROGRAM} console"));
    Ok(review::print(&next)?)
}

fn chosen_clients(args: &InitArgs, context: &Context) -> Result<Vec<ClientApp>, Failure> {
    let view = context.view()?;
    let is_installed = |client: &ClientApp| {
        client.program().is_some_and(|program| command::find_program(program, &view).is_ok())
            || client.user_folder().is_ok_and(|folder| folder.is_dir())
            || client.servers_file(ClientScope::User).is_ok_and(|file| file.path.exists())
    };
    let is_chosen = |client: &ClientApp| match args.clients.is_empty() {
        true => is_installed(client),
        false => args.clients.contains(client),
    };
    Ok(ClientApp::value_variants().iter().copied().filter(is_chosen).collect())
}

impl InitPlan {
    fn add_configuration(
        &mut self,
        preset: Option<Preset>,
        context: &Context,
    ) -> Result<(), Failure> {
        if let Some(file) = context.config()?.file() {
            self.description.push(Tone::Heading, format!("Configuration: {}", shown(file)));
            self.description.push(Tone::Plain, "  It is kept as it is, so no preset applies.");
            if let Some(preset) = preset {
                self.description.push(Tone::Warning, format!("  {}", preset.how_to_switch()));
            }
            self.description.blank();
            return Ok(());
        }
        let no_home = || Failure::Usage("There is no home directory. Set HOME.".into());
        let path = dirs::config_dir().ok_or_else(no_home)?.join(NAME).join("config.yaml");
        let file = ClientFile::read(&path).map_err(|error| left_alone(&path, error))?;
        let text = preset.unwrap_or(Preset::Review).configuration();
        self.description.push(Tone::Heading, format!("Configuration: {}", shown(&path)));
        text.lines().for_each(|line| self.description.push(Tone::Added, format!("+ {line}")));
        self.description.blank();
        self.configuration = Some((file, text));
        Ok(())
    }

    /// A desktop client that was merely found `is_optional`: it may well serve another workspace.
    fn add_client(&mut self, client: ClientApp, roots: &RootArgs, is_optional: bool) {
        let name = setup::DEFAULT_NAME;
        let connection =
            ClientConnection { client, scope: ClientScope::User, name, follows_links: false };
        self.description.push(Tone::Heading, client.title());
        match plan_connection(&connection, roots) {
            Ok((updates, notes)) => {
                self.describe_updates(&updates);
                for note in notes {
                    self.description.push(Tone::Warning, format!("  {note}"));
                }
                if let Ok(Some(step)) = setup::remaining_step(&connection, true) {
                    self.description.push(Tone::Warning, format!("  {step}"));
                }
                if !updates.is_empty() {
                    self.connections.push(connection);
                }
            }
            Err(failure) => {
                let retry = format!("{PROGRAM} setup {} --write --exclusive", client.word());
                self.description.push(Tone::Warning, format!("  {failure}"));
                self.description.push(Tone::Warning, format!("  To try it alone: {retry}"));
                if !is_optional {
                    self.left_out.push(client.title());
                }
            }
        }
        self.description.blank();
    }

    fn describe_updates(&mut self, updates: &[FileUpdate]) {
        if updates.is_empty() {
            self.description.push(Tone::Plain, "  It is connected already.");
        }
        for update in updates {
            self.description.push(Tone::Plain, format!("  {}", shown(&update.location.path)));
            for line in Setting::grouped(&update.added) {
                self.description.push(Tone::Added, format!("+   {line}"));
            }
        }
    }

    fn describe_sandbox(&mut self, context: &Context) -> Result<(), Failure> {
        if let Err(why) = sandbox::availability(&context.view()?) {
            self.description.push(Tone::Warning, format!("There is no sandbox: {why}."));
            let effect = "Until there is one, every command still asks, and once approved runs \
                          with your full rights. The sandbox needs Linux: WSL 2 or a virtual \
                          machine will do.";
            self.description.push(Tone::Plain, effect);
            self.description.blank();
        }
        Ok(())
    }

    fn save(&self, roots: &RootArgs) -> Result<(), Failure> {
        if let Some((file, text)) = &self.configuration {
            // Another program may have made one since it was looked for.
            let created = match file.text {
                None => file.replace(text),
                Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
            };
            created.map_err(|error| left_alone(&file.path, error))?;
            writeln!(io::stdout(), "Wrote {}.", shown(&file.path))?;
        }
        // Planned afresh, since a running client may have saved its file while the person read.
        for connection in &self.connections {
            connection.save(&plan_connection(connection, roots)?.0)?;
        }
        Ok(writeln!(io::stdout())?)
    }
}

/// The updates, and what to tell the person about the entry that they replace.
fn plan_connection(
    connection: &ClientConnection,
    roots: &RootArgs,
) -> Result<(Vec<FileUpdate>, Vec<String>), Failure> {
    let old = connection.current_entry()?;
    let (entry, notes) = setup::new_entry(connection, roots, None, &old)?;
    setup::check_replaceable(connection, &old, &entry)?;
    Ok((connection.plan(&entry, true)?, notes))
}
