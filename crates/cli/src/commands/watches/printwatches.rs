//! `printwatches`

use clap::ValueEnum;
use serde_json::json;

use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::Text;

#[derive(Clone, Copy, Eq, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

/// Turn the printing of watch events on or off
#[derive(clap::Args)]
pub(crate) struct PrintWatches {
    /// With neither, print which it is
    #[arg(value_name = "STATE", ignore_case = true)]
    switch: Option<Switch>,
}

impl Command for PrintWatches {
    const EXAMPLES: &[(&str, &str)] = &[("printwatches off", "Keep the watches, and drop their events")];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        if let Some(switch) = self.switch {
            ctx.watches.set_printing(switch == Switch::On);
        }
        let is_on = ctx.watches.is_printing();
        let text = |text: &mut Text<'_>| {
            if self.switch.is_none() {
                text.line(if is_on { "printwatches is on" } else { "printwatches is off" });
            }
        };
        ctx.out.emit(|| json!({ "printwatches": is_on }), text).await?;
        Ok(Exit::OK)
    }
}
