"""One module per subcommand. Each defers heavy imports to its function, to keep startup fast."""
