fn main() -> std::process::ExitCode {
    forgecrew::main()
}
