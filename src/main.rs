//! The binary: all of it is in the library.

fn main() -> std::process::ExitCode {
    beacon_sandbox::main()
}
