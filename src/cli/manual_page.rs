//! One page for `man`, made from the same text as `--help`.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::args::Cli;

pub fn text() -> Result<String> {
    let (mut root, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    root.build();
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut page = String::from_utf8(page)? + ".SH COMMANDS\n";
    add_commands(&root, &mut page)?;
    Ok(
        page + ".SH SEE ALSO\nThe whole manual is in share/doc/outrider, beside this page's share/man.\n"
    )
}

fn add_commands(parent: &Command, page: &mut String) -> Result<()> {
    for command in parent.get_subcommands().filter(|it| !it.is_hide_set()) {
        let (man, mut part) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        *page += &format!(".SS {}\n", command.get_bin_name().unwrap_or_default());
        for line in String::from_utf8(part)?.lines() {
            // Its own headings would end the section of commands.
            page.extend([if line.starts_with(".SH") { ".PP" } else { line }, "\n"]);
        }
        add_commands(command, page)?;
    }
    Ok(())
}
