//! The doctor's pane: showing a fix, and running it.

use super::context::Update;
use crate::doctor::{Fix, Repair};
use crate::problem::Result;
use crate::progress;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Errand, Work};
use crate::tui::state::{Dialog, Intent, Output, Purpose};

impl Update<'_> {
    pub(super) fn on_doctor(&mut self, action: Action) {
        let doctor = &mut self.state.doctor;
        match action {
            Action::Move(motion) => doctor.cursor.step(motion, doctor.checks.len()),
            Action::Enter => self.offer_fix(),
            Action::Examine => self.ask_for(Work::Examine),
            Action::Copy => match doctor.selected().and_then(|check| check.fix.as_ref()).map(Fix::to_string) {
                Some(fix) => self.copy(fix),
                None => self.tell("This check needs no fix."),
            },
            _ => {}
        }
    }

    pub(super) fn fix_gravest(&mut self) {
        match self.state.doctor.gravest() {
            Some(index) => {
                self.state.doctor.cursor.index = index;
                self.offer_fix();
            }
            None => self.tell("The doctor has found nothing to fix."),
        }
    }

    fn offer_fix(&mut self) {
        let Some(check) = self.state.doctor.selected().cloned() else { return };
        let mut body = Row::labelled(Row::of(check.status, check.status).fit(6), Role::Text, &check.detail);
        if let Some(fix) = &check.fix {
            body.push(Row::default());
            body.extend(Row::labelled(Row::of(Role::Accent, "fix").fit(6), Role::Strong, &fix.to_string()));
            body.push(Row::default());
            let [settings, again] =
                [keys::name(Scope::Anywhere, Action::Choose), keys::name(Scope::Doctor, Action::Examine)];
            body.push(match fix {
                Fix::Automatic(_) => Row::of(Role::Text, "Do that now?"),
                Fix::Interactive(_) => Row::of(Role::Text, "Run that now? It gets the terminal until it ends."),
                Fix::Advice(_) => Row::of(
                    Role::Muted,
                    format!(
                        "This one is yours to do. Then {again} on Doctor checks again; {settings} opens the settings."
                    ),
                ),
            });
        }
        let purpose = match check.fix {
            Some(Fix::Automatic(repair)) => Purpose::Ask(Intent::Repair(repair)),
            Some(Fix::Interactive(command)) => Purpose::Ask(Intent::Shell(command)),
            advice => Purpose::Tell(advice.as_ref().map(Fix::to_string)),
        };
        self.state.dialogs.push_back(Dialog::new(Role::Focus, check.name, body, purpose));
    }

    pub(super) fn repair(&mut self, repair: Repair) {
        let body = Row::lines(Role::Strong, &repair.to_string());
        self.state.dialogs.push_front(Dialog::new(Role::Focus, "Fixing", body, Purpose::Repairing(Output::default())));
        self.ask_for(Work::Repair(repair));
    }

    pub(super) fn repairing(&mut self, news: progress::Update) {
        if let Some(Dialog { purpose: Purpose::Repairing(output), .. }) = self.state.dialogs.front_mut() {
            output.take(news);
        }
    }

    pub(super) fn repaired(&mut self, result: Result<()>) {
        let dialog = self.state.dialogs.pop_front_if(|dialog| matches!(dialog.purpose, Purpose::Repairing(_)));
        let Some(Dialog { purpose: Purpose::Repairing(output), .. }) = dialog else { return };
        match result {
            Ok(()) => self.state.toast = Some(Row::of(Role::Pass, "The fix is done.")),
            Err(problem) => {
                let mut body = Row::problem(&problem);
                body.extend((!output.rows.is_empty()).then(Row::default).into_iter().chain(output.all()));
                self.state.dialogs.push_front(Dialog::new(Role::Fail, "The fix failed", body, Purpose::Tell(None)));
            }
        }
        self.ask_for(Work::Examine);
    }

    pub(super) fn came_back(&mut self, errand: &Errand, result: Result<()>) {
        let (title, next) = match errand {
            Errand::Edit(_) => ("The editor failed", Work::LoadSuite),
            Errand::Shell(_) => ("The fix failed", Work::Examine),
        };
        result.err().iter().for_each(|problem| self.complain(title, problem));
        self.ask_for(next);
    }
}
