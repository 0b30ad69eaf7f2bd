//! Sentences with code in them.

use crate::report::escape::code_pieces;

pub enum ProsePiece {
    Words(String),
    /// A name or an option between backticks.
    Code(String),
    /// A whole command or setting. It gets a button that copies it.
    Copyable(String),
}

pub type TextWithCodeSpans = Vec<ProsePiece>;

pub fn prose(sentence: &str) -> TextWithCodeSpans {
    let piece = |(is_code, text): (bool, String)| match is_code {
        false => ProsePiece::Words(text),
        true if text.contains([' ', '=']) => ProsePiece::Copyable(text),
        true => ProsePiece::Code(text),
    };
    code_pieces(sentence).into_iter().map(piece).collect()
}
