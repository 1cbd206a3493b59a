//! The dashboard, through the real binary in a pseudo-terminal.

mod journeys;
mod pty;
mod review;
mod terminal;
mod work;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    journeys::trials()
        .into_iter()
        .chain(review::trials())
        .chain(terminal::trials())
        .chain(work::trials())
        .collect()
}
