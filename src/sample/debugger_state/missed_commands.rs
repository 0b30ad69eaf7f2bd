//! Notices that a stepping command was too quick to be seen at any tick.
//!
//! Each command that runs the program ends with one stop, and gdb counts those stops.

use crate::debugger::gdb_command_text::kind_of;
use crate::recording::ObservedCommand;

#[derive(Default)]
pub struct MissedCommandDetector {
    /// What gdb's counter will be once the commands that were seen have ended.
    expected_stops: Option<u64>,
    latest_serial: Option<u64>,
    has_found: bool,
}

impl MissedCommandDetector {
    /// Takes gdb's count of stops and its command at a tick. Returns true the first time that a command is missing.
    pub fn finds_first(&mut self, stops: u64, command: Option<&ObservedCommand>) -> bool {
        let expected = self.expected_stops.get_or_insert(stops);
        if let Some(command) = command.filter(|command| kind_of(&command.text).runs_program())
            && self.latest_serial.replace(command.serial) != Some(command.serial)
        {
            *expected = expected.wrapping_add(1);
        }
        let is_first = stops > *expected && !self.has_found;
        self.has_found |= is_first;
        is_first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings<const COUNT: usize>(ticks: [(u64, Option<u64>); COUNT]) -> [bool; COUNT] {
        let mut detector = MissedCommandDetector::default();
        ticks.map(|(stops, serial)| {
            let command =
                serial.map(|serial| ObservedCommand { serial, text: "next".into(), nested: None, place: None });
            detector.finds_first(stops, command.as_ref())
        })
    }

    #[test]
    fn only_a_stop_without_a_command_counts() {
        assert_eq!(findings([(4, None), (4, Some(0)), (5, Some(0)), (5, Some(1)), (6, None)]), [false; 5]);
        assert_eq!(findings([(4, Some(0)), (5, None), (6, None), (9, None)]), [false, false, true, false]);
    }
}
