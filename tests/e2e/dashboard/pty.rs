//! The real binary in a pseudo-terminal, and what a terminal would show of it.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal};

use crate::support::{BINARY, Home};

/// Long enough for a batch on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
const END_OF_FRAME: &[u8] = b"\x1b[?2026l";

struct Master {
    pty: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

pub struct Terminal {
    /// `None` once it has been closed.
    master: Option<Master>,
    child: Box<dyn Child + Send + Sync>,
    parser: vt100::Parser,
    /// Every byte that the program has written.
    pub output: Vec<u8>,
    modes_before: String,
}

fn size(columns: u16, rows: u16) -> (PtySize, [NonZeroU16; 2]) {
    (
        PtySize {
            rows,
            cols: columns,
            ..PtySize::default()
        },
        [rows, columns].map(|n| NonZeroU16::new(n).expect("a size")),
    )
}

fn modes(pty: &dyn MasterPty) -> String {
    let modes = pty.get_termios().expect("the terminal's modes");
    format!(
        "{:?} {:?} {:?}",
        modes.input_flags, modes.output_flags, modes.local_flags
    )
}

impl Terminal {
    pub fn dashboard(home: &Home, arguments: &[&str], columns: u16, rows: u16) -> Self {
        Self::start(home, &[&[BINARY], arguments].concat(), columns, rows)
    }

    pub fn start(home: &Home, words: &[&str], columns: u16, rows: u16) -> Self {
        let (pty_size, [rows, columns]) = size(columns, rows);
        let pair = portable_pty::native_pty_system()
            .openpty(pty_size)
            .expect("a pseudo-terminal");
        let mut command = CommandBuilder::from_argv(words.iter().map(Into::into).collect());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        home.variables()
            .into_iter()
            .for_each(|(name, value)| command.env(name, value));
        command.cwd(home.path("work"));
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().expect("a reader"), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut bytes)
                && sender.send(bytes[..length].to_vec()).is_ok()
            {}
        });
        let master = Master {
            keys: pair.master.take_writer().expect("a writer"),
            pty: pair.master,
            output,
        };
        let modes_before = modes(master.pty.as_ref());
        let child = pair
            .slave
            .spawn_command(command)
            .expect("the program starts");
        let parser = vt100::Parser::new(rows, columns, 0);
        Self {
            master: Some(master),
            child,
            parser,
            output: Vec::new(),
            modes_before,
        }
    }

    fn master(&mut self) -> &mut Master {
        self.master.as_mut().expect("an open terminal")
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master()
            .keys
            .write_all(keys.as_bytes())
            .expect("the keys are taken");
        self
    }

    /// Whether anything came in that time.
    pub fn read(&mut self, wait: Duration) -> bool {
        let bytes = self.master().output.recv_timeout(wait).unwrap_or_default();
        self.parser.process(&bytes);
        self.output.extend(&bytes);
        !bytes.is_empty()
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    /// Half a frame is not looked at.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let began = Instant::now();
        while !((self.output.ends_with(END_OF_FRAME) || !self.screen().alternate_screen())
            && holds(self.screen()))
        {
            let ended = !self.read(Duration::from_millis(200))
                && matches!(self.child.try_wait(), Ok(Some(_)));
            assert!(
                !ended && began.elapsed() < PATIENCE,
                "never saw {what}:\n{}",
                self.screen().contents()
            );
        }
        self
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| screen.contents().contains(text))
    }

    pub fn pid(&self) -> Pid {
        self.child
            .process_id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .expect("a process")
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        rustix::process::kill_process(self.pid(), signal).expect("a signal");
        self
    }

    /// From now on the program's writes block.
    pub fn stop_output(&mut self) -> &mut Self {
        let name = self.master().pty.tty_name().expect("the terminal's name");
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
        let terminal =
            rustix::fs::open(name, flags, rustix::fs::Mode::empty()).expect("the terminal");
        rustix::termios::tcflow(terminal, rustix::termios::Action::OOff).expect("a stop");
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        let (pty_size, [rows, columns]) = size(columns, rows);
        self.parser.screen_mut().set_size(rows, columns);
        self.master().pty.resize(pty_size).expect("a new size");
        self
    }

    /// It closes at the program's next output, when the reader lets go too.
    pub fn close(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        let began = Instant::now();
        loop {
            let status = self.child.try_wait().expect("a status");
            match (
                self.master.is_some() && self.read(Duration::from_millis(20)),
                status,
            ) {
                (true, _) => {}
                (false, Some(status)) => return status.exit_code(),
                (false, None) => std::thread::sleep(Duration::from_millis(10)),
            }
            assert!(
                began.elapsed() < PATIENCE,
                "it never ended:\n{}",
                self.screen().contents()
            );
        }
    }

    #[track_caller]
    pub fn is_as_before(&mut self) -> &mut Self {
        let screen = self.screen();
        assert!(
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && !screen.inverse()
        );
        assert_eq!(modes(self.master().pty.as_ref()), self.modes_before);
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
