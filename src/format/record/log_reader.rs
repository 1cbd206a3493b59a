//! Reading Beacon's log on several cores, and visiting its events in order.
//!
//! A worker parses a block of lines, waits until the visitor is handed to it, and hands it on. Events
//! thus never change threads, which would cost more than the second core gains.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use super::json::replace_lone_surrogates;
use super::json_lines::{MAX_LOG_LINE_BYTES, NumberedLine, for_each_file_line, for_each_text_line};
use super::logged::LoggedEvent;
use crate::base::error::Result;
use crate::base::host::cpu_count;

const BLOCK_BYTES: usize = 1 << 17;
const BLOCK_LINES: usize = 512;
/// Visiting takes about a third of the time and cannot be shared, so more would only wait.
const MOST_WORKERS: usize = 3;

/// The event on a line, or why there is none.
pub type ParsedLogLine<'a> = Result<LoggedEvent<'a>, String>;

/// Beacon's log. One in a file is streamed, and never held.
#[derive(Clone, Debug)]
pub enum BeaconLog {
    File(PathBuf),
    /// A damaged copy that was made to test the judge.
    InMemory(Arc<str>),
}

impl BeaconLog {
    /// Visits each line that is not blank, in order, though not always on the same thread.
    pub fn for_each_event(
        &self,
        mut visit: impl FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>) + Send,
    ) -> Result<()> {
        match self {
            Self::File(path) => return each_event(path, visit),
            Self::InMemory(text) => for_each_text_line(text, |line| {
                visit(
                    &line,
                    &LoggedEvent::parse(&replace_lone_surrogates(&line.text)),
                )
            }),
        }
        Ok(())
    }
}

/// Some lines that one worker parses.
#[derive(Default)]
struct LogLineBlock {
    text: String,
    /// Each without its text, and with the place where that ends.
    lines: Vec<(NumberedLine<'static>, usize)>,
}

impl LogLineBlock {
    fn has_room_for(&self, line: &NumberedLine<'_>) -> bool {
        self.lines.len() < BLOCK_LINES && self.text.len() + line.text.len() <= BLOCK_BYTES
    }

    fn push(&mut self, line: &NumberedLine<'_>) {
        self.text.push_str(&line.text);
        self.lines.push((
            NumberedLine {
                text: Cow::default(),
                ..*line
            },
            self.text.len(),
        ));
    }

    /// If the block before it panicked, the visitor never comes.
    fn visit<V: FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>)>(
        &self,
        visitor: &Receiver<V>,
        next: &Sender<V>,
    ) {
        let mut start = 0;
        let with_text = |(line, end): &(NumberedLine<'_>, usize)| NumberedLine {
            text: self.text[std::mem::replace(&mut start, *end)..*end].into(),
            ..*line
        };
        let lines: Vec<NumberedLine<'_>> = self.lines.iter().map(with_text).collect();
        let mended: Vec<Cow<'_, str>> = lines
            .iter()
            .map(|line| replace_lone_surrogates(&line.text))
            .collect();
        let parsed: Vec<ParsedLogLine<'_>> =
            mended.iter().map(|text| LoggedEvent::parse(text)).collect();
        if let Ok(mut visit) = visitor.recv() {
            lines
                .iter()
                .zip(&parsed)
                .for_each(|(line, event)| visit(line, event));
            let _ = next.send(visit);
        }
    }
}

fn each_event<V: FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>) + Send>(
    path: &Path,
    visit: V,
) -> Result<()> {
    std::thread::scope(|scope| {
        let start_worker = |_| {
            let (inbox, blocks) = sync_channel::<(LogLineBlock, Receiver<V>, Sender<V>)>(1);
            scope.spawn(|| {
                blocks
                    .into_iter()
                    .for_each(|(block, visitor, next)| block.visit(&visitor, &next))
            });
            inbox
        };
        let workers: Vec<_> = (0..cpu_count().get().min(MOST_WORKERS))
            .map(start_worker)
            .collect();
        let (first, mut visitor) = channel();
        let _ = first.send(visit);
        let mut turns = workers.iter().cycle();
        let mut deal = |block| {
            let (next, following) = channel();
            let _ = turns.next().map(|worker| {
                worker.send((block, std::mem::replace(&mut visitor, following), next))
            });
        };
        let mut block = LogLineBlock::default();
        for_each_file_line(path, MAX_LOG_LINE_BYTES, |line| {
            if !block.has_room_for(&line) {
                let fresh = LogLineBlock {
                    text: String::with_capacity(BLOCK_BYTES),
                    lines: Vec::new(),
                };
                deal(std::mem::replace(&mut block, fresh));
            }
            block.push(&line);
        })?;
        deal(block);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_of(lines: usize) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = |n: usize| {
            format!(
                "{{\"message\":\"{n}\",\"padding\":\"{}\"}}\n",
                "é".repeat(n % 7 * n % 900)
            )
        };
        std::fs::write(&file, (1..=lines).map(line).collect::<String>()).unwrap();
        file
    }

    #[test]
    fn every_line_is_visited_once_and_in_order() {
        for lines in [0, 1, BLOCK_LINES, 5000] {
            let mut seen = Vec::new();
            each_event(log_of(lines).path(), |line, event| {
                seen.push((
                    line.number,
                    event.as_ref().unwrap().text("message").parse().unwrap(),
                ));
            })
            .unwrap();
            assert_eq!(seen, Vec::from_iter((1..=lines).zip(1..=lines)));
        }
    }

    #[test]
    #[should_panic(expected = "a scoped thread panicked")]
    fn a_panic_in_the_visitor_is_neither_a_hang_nor_a_shorter_log() {
        let _ = each_event(log_of(5000).path(), |line, _| assert_ne!(line.number, 700));
    }
}
