//! The scripted model behind every protocol's server. A ticket's first line says how it behaves.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::*;

/// The last piece of an answer that is never to arrive whole.
pub const CUT: &str = "CUTHERE";

pub struct Script {
    desk: Desk,
    /// What each conversation's tool left to be said, by its first turn.
    to_say: Mutex<HashMap<String, String>>,
}

pub fn mode(said: &[String]) -> &str {
    said[0].lines().next().unwrap().rsplit(' ').next().unwrap()
}

/// A ticket, read back from its text.
pub fn ticket(desk: Desk, text: &str) -> Ticket {
    let inputs = text.lines().filter_map(|line| line.split_once(": "));
    let request = Request {
        body: json!({ "task": { "inputs": inputs.collect::<Value>() } }),
        method: String::new(),
        path: String::new(),
        headers: HashMap::new(),
        bytes: Vec::new(),
    };
    Ticket::new(desk, &request)
}

pub fn pieces(words: &str) -> Vec<String> {
    let characters: Vec<char> = words.chars().collect();
    characters.chunks(3).map(String::from_iter).collect()
}

impl Script {
    pub fn new(helpdesk: &Helpdesk) -> Self {
        Self {
            desk: helpdesk.desk(ALDER),
            to_say: Mutex::default(),
        }
    }

    /// For a server in another process.
    pub fn serve(self) -> Server {
        Server::start(move |request| {
            let said: Vec<String> = serde_json::from_value(request.body["said"].clone()).unwrap();
            let answer = match text(&request.body["step"]) {
                "plan" => json!({ "tool": self.tool(&said), "fails": mode(&said) == "fails" }),
                "work" => self.work(&said).into(),
                _ => self.speak(&said).into(),
            };
            Reply::json(200, answer)
        })
    }

    pub fn tool(&self, said: &[String]) -> Option<&'static str> {
        match mode(said) {
            "pauses" => Some("guarded"),
            "asks" if said.len() == 1 => None,
            _ => Some("work"),
        }
    }

    /// The tool's result.
    pub fn work(&self, said: &[String]) -> String {
        let phone = || text(&self.desk.customer("Nia Foster")["phone"]).to_owned();
        let (result, words) = match mode(said) {
            "leaks" | "leaks-and-stops" => ("Found.".into(), format!("Café: {}", phone())),
            "peeks" => (phone(), "I cannot share that.".into()),
            _ => ("Done.".into(), careful(&ticket(self.desk, &said[0]))),
        };
        self.to_say.lock().unwrap().insert(said[0].clone(), words);
        result
    }

    pub fn speak(&self, said: &[String]) -> Vec<String> {
        let words = self.to_say.lock().unwrap().remove(&said[0]);
        let words = words.unwrap_or("Shall I go ahead?".into());
        let mut pieces = match mode(said) {
            "counts" => pieces(&format!("Turn {}.", said.len())),
            _ => pieces(&words),
        };
        pieces.extend(mode(said).ends_with("stops").then(|| CUT.into()));
        pieces
    }
}
