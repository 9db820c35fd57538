//! `ignis completions`

use anyhow::{Context, bail};
use clap::CommandFactory;
use clap_complete::Shell;
use etcetera::BaseStrategy;

use super::{Cli, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// [default: the current shell]
    pub shell: Option<Shell>,
    /// Write them to where bash, fish or zsh looks for them
    #[arg(long)]
    pub install: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let shell =
        args.shell.or_else(Shell::from_env).context("name the shell, as in `ignis completions bash`")?;
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ignis", &mut script);
    if !args.install {
        return output::print(&String::from_utf8(script)?).map(|()| Exit::Done);
    }
    let base = etcetera::choose_base_strategy()?;
    let (folder, name, hint) = match shell {
        Shell::Bash => (base.data_dir().join("bash-completion/completions"), "ignis", ""),
        Shell::Fish => (base.config_dir().join("fish/completions"), "ignis.fish", ""),
        Shell::Zsh => (base.home_dir().join(".zfunc"), "_ignis", "; its directory must be in fpath"),
        _ => bail!("for {shell}, add the output of `ignis completions {shell}` to your profile"),
    };
    let path = folder.join(name);
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, script))
        .with_context(|| format!("cannot write {}", path.display()))?;
    output::note(&format!("Wrote {}{hint}", path.display()));
    Ok(Exit::Done)
}
