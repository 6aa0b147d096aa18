mod annotate;
mod export;
mod import;
mod list;
mod log;
mod prove;
mod retain;
mod summary;
mod target;
mod verify;

use std::process::ExitCode;

use target::Target;

use crate::terminal::print;

/// Read, verify and maintain the record of what agents were given
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Log(log::Args),
    List(list::Args),
    Summary(summary::Args),
    Verify(verify::Args),
    /// Print the signed head, to keep where the database's operators cannot reach
    Checkpoint,
    Prove(prove::Args),
    Annotate(annotate::Args),
    Export(export::Args),
    Retain(retain::Args),
    Import(import::Args),
}

impl Args {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let target = &self.target;
        match self.action {
            Action::Verify(args) => return args.run(&target.read()?).await,
            Action::List(args) => args.run(&target.read()?).await,
            Action::Summary(args) => args.run(&target.read()?).await,
            Action::Checkpoint => prove::checkpoint(&target.read()?).await,
            Action::Prove(args) => args.run(&target.read()?).await,
            Action::Export(args) => args.run(&target.read()?).await,
            Action::Log(args) => target.write(async |log, by| args.run(log, by).await).await,
            Action::Annotate(args) => target.write(async |log, by| args.run(log, by).await).await,
            Action::Retain(args) => target.write(async |log, by| args.run(log, by).await).await,
            Action::Import(args) => target.write(async |log, by| args.run(log, by).await).await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string(value)?)
}
