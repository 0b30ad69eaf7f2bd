//! Headless Chromium, driven through its DevTools pipe: JSON messages that end in a zero byte.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use tempfile::TempDir;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Returns once the flame graph is drawn.
    pub fn open(page: &Path) -> Self {
        let chromium =
            ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(|name| which::which(name).ok());
        let (profile, mut command) = (tempfile::tempdir().unwrap(), Command::new("sh"));
        command.args(["-c", r#"exec "$@" 3<&0 4>&1 < /dev/null > /dev/null 2>&1"#, "sh"]);
        command.arg(chromium.expect("this needs chromium; scripts/test installs it"));
        command.args([
            "--headless",
            "--remote-debugging-pipe",
            "--window-size=1280,1000",
            "--disable-gpu",
            "--no-first-run",
        ]);
        command.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ]);
        command.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (answers, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            answers
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });

        let mut browser = Self { child, messages, session: None, sent: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take(),
        );
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        while browser.evaluate("document.querySelector('.frame') !== null") == false {
            browser.assert_quiet();
        }
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect("Chromium gave no answer");
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true, "awaitPromise": true}));
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// Nothing has reached the console, and nothing but the page was asked for.
    pub fn assert_quiet(&self) {
        let named = |methods: &[&str]| {
            self.events
                .iter()
                .filter(|event| methods.iter().any(|method| event["method"] == *method))
                .collect::<Vec<_>>()
        };
        let said = named(&[
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
            "Page.javascriptDialogOpening",
        ]);
        assert!(said.is_empty(), "{said:#?}");
        let mut requests = named(&["Network.requestWillBeSent"]);
        requests.retain(|request| request["params"]["request"]["url"] != "data:,");
        assert!(requests.len() <= 1, "{requests:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It quits when its pipe closes.
        drop(self.child.stdin.take());
        if self.messages.recv_timeout(PATIENCE).is_ok() {
            while self.messages.recv_timeout(PATIENCE).is_ok() {}
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
