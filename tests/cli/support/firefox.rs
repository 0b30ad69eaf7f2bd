//! Headless Firefox, driven through Marionette: JSON messages, each after its length and a colon.

use super::job::TIMEOUT;
use super::page::PageDriver;
use super::{Sandbox, installed, wait_until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

/// Firefox chooses a free port, and looks up no host.
const PREFERENCES: &str = r#"user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
"#;

/// The sandbox ends Firefox.
pub struct Firefox {
    connection: BufReader<TcpStream>,
    sent: u64,
}

impl Firefox {
    pub fn start(sandbox: &Sandbox) -> Self {
        let profile = sandbox.path("firefox-profile");
        std::fs::create_dir(&profile).unwrap();
        std::fs::write(profile.join("user.js"), PREFERENCES).unwrap();
        let mut command = sandbox.command(which::which("firefox").unwrap_or_else(|_| installed("firefox-esr").into()));
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(&profile);
        sandbox.start(command.env("TMPDIR", sandbox.path("")));
        let port = || std::fs::read_to_string(profile.join("MarionetteActivePort")).ok()?.trim().parse::<u16>().ok();
        wait_until("Firefox listens", || port().is_some());
        let connection = TcpStream::connect(("127.0.0.1", port().unwrap())).unwrap();
        connection.set_read_timeout(Some(TIMEOUT)).unwrap();
        connection.set_nodelay(true).unwrap();
        let mut firefox = Self { connection: BufReader::new(connection), sent: 0 };
        firefox.receive();
        firefox.call("NewSession", json!({"timeouts": {"script": TIMEOUT.as_millis()}}));
        firefox.call("SetWindowRect", json!({"width": 1280, "height": 1000}));
        firefox
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).expect("Firefox gave no answer");
        let length = String::from_utf8(length).unwrap().trim_end_matches(':').parse().expect("Firefox has ended");
        serde_json::from_reader(self.connection.by_ref().take(length)).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.sent += 1;
        let message = json!([0, self.sent, format!("WebDriver:{command}"), parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{message}: {}", answer[2]);
        answer[3]["value"].take()
    }

    fn act(&mut self, device: &str, actions: Vec<Value>) {
        self.call("PerformActions", json!({"actions": [{"type": device, "id": device, "actions": actions}]}));
    }
}

impl PageDriver for Firefox {
    fn navigate(&mut self, url: &str) {
        self.call("Navigate", json!({"url": url}));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call("ExecuteScript", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        let [start, end] =
            [from, to].map(|[x, y]| json!({"type": "pointerMove", "x": x as i64, "y": y as i64, "duration": 0}));
        let [down, up] = ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        self.act("pointer", vec![start, down, end, up]);
    }

    fn type_text(&mut self, text: &str) {
        let keys = text.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.act("key", keys.collect());
    }

    /// WebDriver gives such keys characters from the private use area.
    fn press(&mut self, key: super::NamedKey) {
        self.type_text(match key {
            super::NamedKey::ArrowRight => "\u{e014}",
            super::NamedKey::End => "\u{e010}",
        });
    }

    fn paste(&mut self) {
        const CONTROL: char = '\u{e009}';
        let keys = [("keyDown", CONTROL), ("keyDown", 'v'), ("keyUp", 'v'), ("keyUp", CONTROL)];
        self.act("key", keys.map(|(kind, key)| json!({"type": kind, "value": key})).into());
    }
}
