//! Reads Beacon's log, parsing it on several cores while still visiting its events in order.
//!
//! The calling thread reads the file and gives blocks of lines to the worker threads in turn. The
//! visitor, which is the caller's closure, travels from one block to the next through channels: a
//! worker parses its block, waits for the visitor, calls it for each line, and sends it on. Parsed
//! events therefore never move between threads, which would cost more than a second core gains.

use std::borrow::Cow;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::{self, Scope};

use super::json::replace_lone_surrogates;
use super::json_lines::{MAX_LOG_LINE_BYTES, NumberedLine, for_each_file_line, for_each_text_line};
use super::logged::LoggedEvent;
use crate::base::error::Result;
use crate::base::host::cpu_count;

/// The most text in one block, unless a single line is longer.
const MAX_BLOCK_BYTES: usize = 128 * 1024;
const MAX_BLOCK_LINES: usize = 512;
/// The most worker threads. Visiting takes about a third of the time and cannot run in parallel, so
/// further workers would only wait.
const MAX_WORKERS: usize = 3;

/// The event on a line of the log, or a message that says why the line is not a valid event.
pub type ParsedLogLine<'a> = Result<LoggedEvent<'a>, String>;

/// Where to read Beacon's log from.
#[derive(Clone, Debug)]
pub enum BeaconLog {
    /// A file, which is streamed on each pass and never held in memory.
    File(PathBuf),
    /// The text of a log, such as a copy that was damaged on purpose to test the judge (the code
    /// that checks a saved run).
    InMemory(Arc<str>),
}

impl BeaconLog {
    /// Calls `visit` for each line that is not blank, in order, though not always on the same
    /// thread. Fails only if the file cannot be read.
    pub fn for_each_event(
        &self,
        mut visit: impl FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>) + Send,
    ) -> Result<()> {
        match self {
            Self::File(path) => for_each_event_in_file(path, visit),
            Self::InMemory(text) => {
                for_each_text_line(text, |line| {
                    let fixed_text = replace_lone_surrogates(&line.text);
                    visit(&line, &LoggedEvent::parse(&fixed_text));
                });
                Ok(())
            }
        }
    }
}

fn for_each_event_in_file<V>(path: &Path, visitor: V) -> Result<()>
where
    V: FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>) + Send,
{
    thread::scope(|scope| {
        // Dropping the pool closes the workers' queues, which lets the scope end.
        let mut pool = LogWorkerPool::start(scope, visitor);
        let mut block = LogLineBlock::default();

        for_each_file_line(path, MAX_LOG_LINE_BYTES, |line| {
            if !block.has_room_for(&line) {
                pool.submit(mem::replace(&mut block, LogLineBlock::preallocated()));
            }
            block.push(&line);
        })?;
        pool.submit(block);
        Ok(())
    })
}

/// Consecutive lines of the log, which one worker parses.
#[derive(Default)]
struct LogLineBlock {
    /// The text of all the lines, concatenated so that it needs only one allocation.
    text: String,
    lines: Vec<LogBlockLine>,
}

/// One line of a [`LogLineBlock`].
struct LogBlockLine {
    /// The line's number and length. Its `text` is empty.
    metadata: NumberedLine<'static>,
    /// The offset in the block's text at which this line ends and the next begins.
    end_offset: usize,
}

impl LogLineBlock {
    fn preallocated() -> Self {
        Self {
            text: String::with_capacity(MAX_BLOCK_BYTES),
            lines: Vec::new(),
        }
    }

    fn has_room_for(&self, line: &NumberedLine<'_>) -> bool {
        self.lines.len() < MAX_BLOCK_LINES && self.text.len() + line.text.len() <= MAX_BLOCK_BYTES
    }

    fn push(&mut self, line: &NumberedLine<'_>) {
        self.text.push_str(&line.text);
        self.lines.push(LogBlockLine {
            metadata: NumberedLine {
                text: Cow::default(),
                ..*line
            },
            end_offset: self.text.len(),
        });
    }

    /// Returns the lines, each with its text borrowed from the block.
    fn numbered_lines(&self) -> Vec<NumberedLine<'_>> {
        let mut numbered_lines = Vec::with_capacity(self.lines.len());
        let mut start_offset = 0;
        for line in &self.lines {
            numbered_lines.push(NumberedLine {
                text: Cow::Borrowed(&self.text[start_offset..line.end_offset]),
                ..line.metadata
            });
            start_offset = line.end_offset;
        }
        numbered_lines
    }
}

/// A block for a worker to parse, with the channels through which the visitor `V` comes and goes.
struct LogBlockTask<V> {
    block: LogLineBlock,
    /// Delivers the visitor once the previous block has been visited.
    visitor_from_previous: Receiver<V>,
    visitor_to_next: Sender<V>,
}

impl<V: FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>)> LogBlockTask<V> {
    fn parse_and_visit(self) {
        let lines = self.block.numbered_lines();
        let fixed_texts: Vec<Cow<'_, str>> = lines
            .iter()
            .map(|line| replace_lone_surrogates(&line.text))
            .collect();
        let events: Vec<ParsedLogLine<'_>> = fixed_texts
            .iter()
            .map(|text| LoggedEvent::parse(text))
            .collect();

        // The visitor never arrives if an earlier block panicked. The thread scope reports that.
        let Ok(mut visitor) = self.visitor_from_previous.recv() else {
            return;
        };
        for (line, event) in lines.iter().zip(&events) {
            visitor(line, event);
        }
        // After the last block, there may be nobody left to receive the visitor.
        let _ = self.visitor_to_next.send(visitor);
    }
}

/// The worker threads, as seen from the thread that reads the file.
struct LogWorkerPool<V> {
    /// The queue of each worker. There is at least one.
    queues: Vec<SyncSender<LogBlockTask<V>>>,
    submitted_count: usize,
    /// Delivers the visitor once every block submitted so far has been visited.
    visitor_after_last_block: Receiver<V>,
}

impl<V: FnMut(&NumberedLine<'_>, &ParsedLogLine<'_>) + Send> LogWorkerPool<V> {
    fn start<'scope>(scope: &'scope Scope<'scope, '_>, visitor: V) -> Self
    where
        V: 'scope,
    {
        let mut queues = Vec::new();
        for _ in 0..cpu_count().get().min(MAX_WORKERS) {
            // A queue of one block keeps the reader from running far ahead of the workers.
            let (queue, tasks) = sync_channel::<LogBlockTask<V>>(1);
            scope.spawn(move || {
                for task in tasks {
                    task.parse_and_visit();
                }
            });
            queues.push(queue);
        }

        let (visitor_to_first, visitor_after_last_block) = channel();
        // Sending cannot fail, because the receiver is still here.
        let _ = visitor_to_first.send(visitor);
        Self {
            queues,
            submitted_count: 0,
            visitor_after_last_block,
        }
    }

    /// Gives a block to the next worker in turn, waiting while that worker's queue is full.
    fn submit(&mut self, block: LogLineBlock) {
        let (visitor_to_next, visitor_after_block) = channel();
        let visitor_from_previous =
            mem::replace(&mut self.visitor_after_last_block, visitor_after_block);

        let queue = &self.queues[self.submitted_count % self.queues.len()];
        self.submitted_count += 1;
        // Sending fails only if the worker has panicked, which the thread scope reports.
        let _ = queue.send(LogBlockTask {
            block,
            visitor_from_previous,
            visitor_to_next,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes a log whose lines vary in length, and have their line number as their message.
    fn write_log(line_count: usize) -> tempfile::NamedTempFile {
        let mut text = String::new();
        for number in 1..=line_count {
            let padding = "é".repeat(number % 7 * number % 900);
            text += &format!("{{\"message\":\"{number}\",\"padding\":\"{padding}\"}}\n");
        }

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file
    }

    #[test]
    fn every_line_is_visited_once_and_in_order() {
        for line_count in [0, 1, MAX_BLOCK_LINES, 5000] {
            let mut visited_numbers = Vec::new();
            for_each_event_in_file(write_log(line_count).path(), |line, event| {
                let message = event.as_ref().unwrap().text("message");
                assert_eq!(message, line.number.to_string());
                visited_numbers.push(line.number);
            })
            .unwrap();
            assert_eq!(visited_numbers, Vec::from_iter(1..=line_count));
        }
    }

    #[test]
    #[should_panic(expected = "a scoped thread panicked")]
    fn a_panic_in_the_visitor_reaches_the_caller() {
        let log = write_log(5000);
        let _ = for_each_event_in_file(log.path(), |line, _| assert_ne!(line.number, 700));
    }
}
