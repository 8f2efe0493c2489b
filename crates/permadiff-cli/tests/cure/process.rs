//! A program that runs in the background, with its log in a file.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use permadiff_testkit::eventually;

use crate::sandbox::Sandbox;

pub struct Process {
    child: Child,
    log: PathBuf,
    _folder: Sandbox,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let folder = Sandbox::new();
        let log = folder.path().join("log");
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        Self { child, log, _folder: folder }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for `text` in the log, and returns the rest of that line.
    pub async fn says(&self, text: &str) -> String {
        eventually(&format!("the log has {text:?}"), async || {
            Some(self.log().split_once(text)?.1.split_once('\n')?.0.to_owned())
        })
        .await
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    #[cfg(target_os = "linux")]
    pub fn peak_mebibytes(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        kibibytes.parse::<usize>().unwrap() >> 10
    }
}

impl Drop for Process {
    /// Asks it to stop, so that a proxy stops its command too.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal("TERM");
            self.signal("CONT");
            self.exit_code();
        }
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "a process logged:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
