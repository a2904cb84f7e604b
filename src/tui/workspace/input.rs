//! Routes keys, pastes and the mouse: to the top layer, else to whatever has the focus.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind};

use super::Workspace;
use crate::protocol::{Level, Millis};
use crate::tui::keymap::{Action, Key, Scope};
use crate::tui::layer::{Flow, Input};
use crate::tui::panes::Focus;
use crate::tui::standing::as_meant;
use crate::tui::theme::Fed;

const RAISING_CLICK: Millis = 200;

impl Workspace {
    pub fn event(&mut self, event: Event) {
        match event {
            Event::FocusGained => {
                (self.attention.focused, self.attention.returned) = (true, self.cx.now)
            }
            Event::FocusLost => self.attention.focused = false,
            Event::Resize(..) => {}
            Event::Key(key) => match self.probe.feed(&key) {
                Fed::Pass => self.key(key),
                Fed::Swallowed => {}
                Fed::Background { light } => {
                    self.cx.themes.set_light(light);
                    _ = self.cx.set_theme(&self.cx.theme_name.clone());
                }
            },
            Event::Paste(text) => {
                self.touched();
                self.input(&Input::Paste(text));
            }
            Event::Mouse(mouse) => self.mouse(mouse),
        }
        self.settle();
    }

    /// Gives a layer the keys that waited for it. If it has closed instead, they are dropped.
    pub(super) fn catch_up(&mut self, layers_before: usize) {
        for key in std::mem::take(&mut self.typed_ahead) {
            if self.layers.len() >= layers_before {
                self.key(key);
                self.settle();
            }
        }
    }

    fn touched(&mut self) {
        (self.attention.focused, self.attention.last_input) = (true, self.cx.now);
        self.cx.toast = None;
    }

    pub(super) fn scopes(&self) -> &'static [Scope] {
        self.layers.last().map_or_else(|| self.panes.scopes(), |layer| layer.scopes())
    }

    fn is_composing(&self) -> bool {
        self.layers.is_empty() && self.panes.focus == Focus::Composer
    }

    fn is_among_text(&self) -> bool {
        self.scopes().first().is_some_and(|scope| scope.takes_text())
    }

    /// Whether this key would run its action now, rather than be text.
    pub(super) fn is_live(&self, key: Key) -> bool {
        !key.is_typing() || !self.is_among_text() || self.is_composing() && self.composer.is_empty()
    }

    fn key(&mut self, event: KeyEvent) {
        self.touched();
        let key = Key::from(event);
        let bound = self.cx.keymap.action(key, self.scopes()).filter(|_| self.is_live(key));
        if self.is_looking_up || self.layers.last().is_some_and(|layer| layer.is_loading()) {
            if !matches!(bound, Some(Action::Back | Action::Clear | Action::Suspend)) {
                return self.typed_ahead.push(event);
            }
            self.typed_ahead.clear();
        }
        self.pressed_once.take_if(|action| bound != Some(*action));
        match (bound, event.code, event.modifiers) {
            (Some(action), ..) => self.act(action),
            (None, KeyCode::Esc, _) => self.act(Action::Back),
            (None, KeyCode::Char(digit @ '0'..='9'), KeyModifiers::ALT)
                if self.layers.is_empty() =>
            {
                let id = self.panes.by_digit(digit as u32 - '0' as u32);
                self.run(Action::Jump, &id.to_string(), None);
            }
            (None, KeyCode::Char('d'), KeyModifiers::CONTROL)
                if self.is_composing() && self.composer.is_empty() =>
            {
                self.run(Action::Quit, "", None);
            }
            // Or the letters of a command would each act as a key, and `a` accepts.
            (None, KeyCode::Char('/'), _) if self.is_live(key) && !self.layers.is_empty() => {
                self.run(Action::Palette, "", None);
            }
            _ if self.is_among_text() => {
                if let Some(event) = self.cx.keymap.for_text_box(event) {
                    self.input(&Input::Key(event));
                }
            }
            _ => self.input(&Input::Key(event)),
        }
    }

    fn act(&mut self, action: Action) {
        let cx = &mut self.cx;
        let Some(layer) = self.layers.last_mut() else {
            let flow = match self.panes.focus {
                Focus::Composer => self.composer.act(action, cx),
                _ => self.panes.act(action, cx),
            };
            if flow == Flow::Ignored {
                let focused = self.panes.focused_agent();
                let action = focused.map_or(action, |id| as_meant(action, id, &self.cx.state));
                self.run(action, "", None);
            }
            return;
        };
        let over_popup = layer.is_popup();
        match (layer.act(action, cx), action) {
            (Flow::Handled, _) => {}
            (Flow::Close, _) | (Flow::Ignored, Action::Back) => _ = self.layers.pop(),
            (Flow::Ignored, Action::Clear) => self.act(Action::Back),
            (Flow::Ignored, Action::NextPane | Action::Mode) => {}
            (Flow::Ignored, Action::Suspend | Action::Help) => self.run(action, "", None),
            (Flow::Ignored, _) if action.scope() == Scope::Global && !over_popup => {
                self.run(action, "", None)
            }
            (Flow::Ignored, _) => {}
        }
    }

    fn input(&mut self, input: &Input) {
        let cx = &mut self.cx;
        if let Some(layer) = self.layers.last_mut() {
            if layer.input(input, cx) == Flow::Close {
                self.layers.pop();
            }
        } else if self.panes.focus == Focus::Composer {
            self.composer.input(input, cx);
        } else if !self.panes.input(input, cx) {
            match input {
                Input::Paste(_) => {
                    self.panes.focus_on(Focus::Composer);
                    self.composer.input(input, cx);
                }
                Input::Key(key) if Key::from(*key).is_typing() => {
                    cx.toast(
                        Level::Info,
                        format!("To type, press {} first.", cx.keymap.label(Action::Back)),
                    );
                }
                _ => {}
            }
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let pressed = matches!(mouse.kind, MouseEventKind::Down(_));
        // The click that raises the window must not turn the next words into a pane's keys.
        if pressed && self.cx.now.saturating_sub(self.attention.returned) < RAISING_CLICK {
            return;
        }
        if pressed {
            self.touched();
        }
        if !self.layers.is_empty() {
            self.input(&Input::Mouse(mouse));
        } else if pressed && self.panes.ends_above(mouse.row) {
            self.panes.focus_on(Focus::Composer);
        } else {
            self.panes.mouse(mouse, &mut self.cx);
        }
    }
}
