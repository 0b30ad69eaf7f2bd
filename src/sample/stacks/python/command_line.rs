//! Finds what a `python` command line runs.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PythonScriptOrModule {
    pub script: Option<String>,
    pub module: Option<String>,
}

/// `arguments` begin with the interpreter's own name. Code from `-c` or from standard input has neither name.
pub fn program_of(arguments: &[Vec<u8>]) -> PythonScriptOrModule {
    let mut words = arguments.iter().skip(1).map(|word| String::from_utf8_lossy(word).into_owned());
    let script = |word: Option<String>| PythonScriptOrModule {
        script: word.filter(|word| !word.is_empty() && word != "-"),
        module: None,
    };
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            None | Some("") => return script(Some(word)),
            Some("-") => return script(words.next()),
            Some("-check-hash-based-pycs") => drop(words.next()),
            Some(long) if long.starts_with('-') => {}
            // Short options can be joined, and the first that takes a value takes the rest of the word or the next word.
            Some(letters) => {
                let Some(at) = letters.find(['c', 'm', 'W', 'X']) else { continue };
                let (option, rest) = letters[at..].split_at(1);
                let value = if rest.is_empty() { words.next() } else { Some(rest.into()) };
                match option {
                    "c" => break,
                    "m" => return PythonScriptOrModule { script: None, module: value.filter(|name| !name.is_empty()) },
                    _ => {}
                }
            }
        }
    }
    PythonScriptOrModule::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_script_or_the_module_behind_any_options() {
        for (line, script, module) in [
            ("python train.py -m x", Some("train.py"), None),
            ("python -u -X perf -Wignore::ImportWarning a/train.py", Some("a/train.py"), None),
            ("python --check-hash-based-pycs never -- -odd.py", Some("-odd.py"), None),
            ("python -m torch.distributed.run train.py", None, Some("torch.distributed.run")),
            ("python -Bumpytest", None, Some("pytest")),
            ("python -Ic pass train.py", None, None),
            ("python - train.py", None, None),
            ("python -m ", None, None),
            ("python ", None, None),
        ] {
            let program = program_of(&line.split(' ').map(Vec::from).collect::<Vec<_>>());
            assert_eq!((program.script.as_deref(), program.module.as_deref()), (script, module), "{line}");
        }
    }
}
