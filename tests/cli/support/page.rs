//! Uses an HTML report as its reader does, in either browser.

use super::{Sandbox, wait_until};
use serde_json::Value;

#[derive(Clone, Copy, Debug)]
pub enum NamedKey {
    ArrowRight,
    End,
}

/// Positions are in pixels from the window's top left corner.
pub trait PageDriver {
    fn navigate(&mut self, url: &str);
    fn evaluate(&mut self, expression: &str) -> Value;
    fn drag(&mut self, from: [f64; 2], to: [f64; 2]);
    fn type_text(&mut self, text: &str);
    fn press(&mut self, key: NamedKey);
    fn paste(&mut self);

    /// Opens a file of the sandbox, and returns once the flame graph is drawn.
    fn open(&mut self, sandbox: &Sandbox, page: &str) {
        self.navigate(&format!("file://{}", sandbox.path(page).display()));
        let is_drawn = format!("location.pathname.endsWith({page:?}) && document.querySelector('.frame') !== null");
        wait_until("the flame graph is drawn", || self.evaluate(&is_drawn) == true);
    }

    /// Calls a JavaScript function on the first element that fits the selector and starts with the text.
    fn with_element(&mut self, selector: &str, text: &str, function: &str) -> Value {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        self.evaluate(&format!("({function})({all}.find(element => element.textContent.startsWith({text:?})))"))
    }

    /// Scrolls to the element, and returns its left edge, its width and the height of its middle.
    fn locate(&mut self, selector: &str, text: &str) -> [f64; 3] {
        let locate = "element => { element.scrollIntoView({block: 'center'}); const box = element.getBoundingClientRect(); \
                      return [box.x, box.width, box.y + box.height / 2] }";
        serde_json::from_value(self.with_element(selector, text, locate)).unwrap()
    }

    fn click(&mut self, selector: &str, text: &str) {
        let [left, width, y] = self.locate(selector, text);
        self.drag([left + width / 2.0, y], [left + width / 2.0, y]);
    }

    /// Returns the frame's width as a share of the graph, or zero if the frame is not drawn.
    fn width(&mut self, frame: &str) -> f64 {
        let share = "frame => (frame?.offsetWidth ?? 0) / document.getElementById('graph').offsetWidth";
        self.with_element(".frame", frame, share).as_f64().unwrap()
    }

    /// The texts of all elements that fit, with `|` between them.
    fn text(&mut self, selector: &str) -> String {
        let texts =
            format!("[...document.querySelectorAll({selector:?})].map(element => element.textContent).join('|')");
        self.evaluate(&texts).as_str().unwrap().into()
    }

    /// Replaces the text of the search box, and returns the status. Only the last character is typed, since Firefox
    /// draws the page after each key.
    fn search(&mut self, text: &str) -> String {
        let (head, last) = text.split_at(text.char_indices().last().expect("there is text to type").0);
        self.with_element("#search", "", &format!("box => {{ box.focus(); box.value = {head:?} }}"));
        self.type_text(last);
        self.text("#status")
    }

    fn choose_thread(&mut self, name: &str) {
        let choose = "option => { option.selected = true; option.parentElement.dispatchEvent(new Event('change')) }";
        self.with_element("option", name, choose);
    }
}
