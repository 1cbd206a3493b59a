fn main() -> std::process::ExitCode {
    beacon_sandbox::main()
}
