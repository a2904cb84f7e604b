//! `/cost`: spending by model and by agent, with the share of the input that caches served.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{HINTS, List, SCOPES, column, label};
use crate::state::Spend;
use crate::tui::context::Context;
use crate::tui::frame::{Frame, put_lines, split_top};
use crate::tui::keymap::{Action, Scope};
use crate::tui::layer::{Flow, Hint, Input, Layer};
use crate::tui::text::{self, Line, Span};
use crate::tui::theme::Theme;

const FIGURES_WIDTH: usize = 33;
const WIDEST_NAME: usize = 56;
const WIDEST_BAR: usize = 40;

#[derive(Default)]
pub struct CostView {
    list: List,
}

struct Table<'a> {
    names: usize,
    bars: usize,
    total: Spend,
    theme: &'a Theme,
}

impl Table<'_> {
    /// Of the money, or of the tokens where some prices are unknown.
    fn share(&self, spend: &Spend) -> f64 {
        match self.total.cost() {
            Some(total) if total > 0.0 => spend.priced_usd / total,
            _ => spend.tokens() as f64 / self.total.tokens().max(1) as f64,
        }
    }

    fn figures(
        &self,
        name: Line,
        [input, cached, output, cost]: [&str; 4],
        style: ratatui::style::Style,
    ) -> Line {
        let mut row = column(name, self.names);
        row.push_span(Span::styled(format!("{input:>7}{cached:>8}{output:>8}{cost:>10}"), style));
        row
    }

    fn heading(&self, title: &'static str) -> Line {
        let title = Span::styled(title, self.theme.accent.bold()).into();
        let mut row = self.figures(title, ["input", "cached", "output", "cost"], self.theme.muted);
        let by_cost = self.total.cost().is_some_and(|total| total > 0.0);
        row.push_span(Span::styled(
            if by_cost { "  share" } else { "  of tokens" },
            self.theme.muted,
        ));
        row
    }

    /// A share of `full` fills the bar.
    fn row(&self, name: Line, spend: &Spend, full: f64) -> Line {
        let cached = format!("{}%", spend.cached_tokens * 100 / spend.input_tokens.max(1));
        let cost = match (spend.unpriced, spend.priced_usd) {
            (true, 0.0) => "unknown".to_owned(),
            (true, known) => format!("${known:.2}+?"),
            (false, cost) => format!("${cost:.3}"),
        };
        let (input, output) = (text::tokens(spend.input_tokens), text::tokens(spend.output_tokens));
        let mut row = self.figures(name, [&input, &cached, &output, &cost], self.theme.text);
        let share = self.share(spend);
        row.push_span(Span::styled(format!("  {:>3.0}% ", share * 100.0), self.theme.muted));
        row.push_span(Span::styled(
            "▆".repeat((share / full * self.bars as f64).round() as usize),
            self.theme.accent,
        ));
        row
    }
}

impl Layer for CostView {
    fn scopes(&self) -> &'static [Scope] {
        SCOPES
    }

    fn draw(&mut self, area: Rect, buf: &mut Buffer, cx: &mut Context) {
        let (theme, state) = (&cx.theme, &cx.state);
        let mut frame = Frame::titled("Cost", theme);
        let limit = state.controls.max_cost_usd.map(|limit| format!(" of ${limit:.2}"));
        frame.status =
            Line::styled(state.spend.cost_label() + &limit.unwrap_or_default(), theme.title);
        if state.spend.unpriced {
            frame.note = Line::styled(
                "set input_price and output_price for a model that has none",
                theme.muted,
            );
        }
        let inner = Frame::inner(area);
        let spare = usize::from(inner.width).saturating_sub(FIGURES_WIDTH + 7);
        let names = (spare * 3 / 4).clamp(8, WIDEST_NAME);
        let table = Table {
            names,
            bars: spare.saturating_sub(names).min(WIDEST_BAR),
            total: state.spend,
            theme,
        };

        let mut agents: Vec<_> =
            state.agents.iter().map(|it| (table.share(&it.spend()), it.id)).collect();
        agents.sort_by(|a, b| b.0.total_cmp(&a.0));
        let dearest = agents.first().map_or(0.0, |(share, _)| *share).max(f64::EPSILON);
        self.list.set(agents.into_iter().map(|(_, id)| id).collect());
        Frame { totals: self.list.position(theme), ..frame }.draw(area, buf, theme);
        if state.spend.tokens() == 0 {
            return put_lines(
                buf,
                inner,
                &[Span::styled("Nothing has been spent yet.", theme.muted).into()],
            );
        }

        let mut models: BTreeMap<&str, Spend> = BTreeMap::new();
        for (model, spend) in state.agents.iter().flat_map(|agent| &agent.spend_by_model) {
            let sum = models.entry(model).or_default();
            *sum = [*sum, *spend].into_iter().sum();
        }
        let mut models: Vec<_> = models.into_iter().collect();
        models.sort_by(|a, b| table.share(&b.1).total_cmp(&table.share(&a.1)));
        let mut rows = vec![table.heading("By model")];
        let shown = models.iter().take(usize::from(inner.height / 3).max(1));
        rows.extend(shown.map(|(model, spend)| {
            let short = model.split_once('/').filter(|_| text::width(model) >= names);
            let name = text::cut_start(short.map_or(model, |(_, name)| name), names - 1);
            table.row(name.into(), spend, 1.0)
        }));
        if models.len() > 1 {
            rows.push(table.row(Line::styled("all", theme.title), &state.spend, 1.0));
        }
        rows.extend([Line::default(), table.heading("By agent")]);
        let (top, rest) = split_top(inner, rows.len() as u16);
        put_lines(buf, top, &rows);

        self.list.draw(rest, buf, theme, |agent| {
            table.row(label(agent, cx), &state[agent].spend(), dearest)
        });
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> Flow {
        self.list.act(action, cx)
    }

    fn input(&mut self, input: &Input, _cx: &mut Context) -> Flow {
        self.list.input(input)
    }

    fn hints(&self, _cx: &Context) -> Vec<Hint> {
        HINTS.into()
    }
}
