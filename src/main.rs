fn main() -> std::process::ExitCode {
    ignis::cli::run()
}
