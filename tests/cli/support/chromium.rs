//! Headless Chromium, driven through its DevTools pipe: JSON messages that end in a zero byte.

use super::Sandbox;
use super::job::TIMEOUT;
use super::page::PageDriver;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{Receiver, channel};

/// The sandbox ends Chromium.
pub struct Chromium {
    commands: File,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
}

impl Chromium {
    pub fn start(sandbox: &Sandbox) -> Self {
        let chromium =
            ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(|name| which::which(name).ok());
        sandbox.shell("mkfifo to-browser from-browser").succeeded();
        let mut command = sandbox.command("sh");
        command.env("TMPDIR", sandbox.path("")).args(["-c", r#"exec "$@" 3< to-browser 4> from-browser"#, "sh"]);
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
        command.arg(format!("--user-data-dir={}", sandbox.path("browser-profile").display()));
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        sandbox.start(&command);
        let commands = File::options().write(true).open(sandbox.path("to-browser")).unwrap();
        let answers = BufReader::new(File::open(sandbox.path("from-browser")).unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            answers
                .split(0)
                .map_while(Result::ok)
                .map_while(|text| serde_json::from_slice(&text).ok())
                .try_for_each(|message| sender.send(message))
        });

        let mut browser = Self { commands, messages, session: None, sent: 0, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take(),
        );
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.commands.write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(TIMEOUT).expect("Chromium gave no answer");
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn press(&mut self, key: &str) {
        let text = match key {
            "Enter" => "\r",
            _ if key.len() == 1 => key,
            _ => "",
        };
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
        self.call("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
    }

    /// Asserts that nothing has reached the console, and that only pages themselves were requested.
    fn assert_quiet(&self) {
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
        assert!(requests.iter().all(|request| request["params"]["type"] == "Document"), "{requests:#?}");
    }
}

impl PageDriver for Chromium {
    fn navigate(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        self.assert_quiet();
        answer["result"]["value"].take()
    }

    fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        for (kind, [x, y], buttons) in
            [("mouseMoved", from, 0), ("mousePressed", from, 1), ("mouseMoved", to, 1), ("mouseReleased", to, 0)]
        {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": buttons, "clickCount": 1}),
            );
        }
    }

    fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    fn press(&mut self, key: super::NamedKey) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": format!("{key:?}")}));
    }

    fn paste(&mut self) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "commands": ["paste"]}));
    }
}
