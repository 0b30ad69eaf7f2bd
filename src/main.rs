fn main() -> std::process::ExitCode {
    dbgprof::main()
}
