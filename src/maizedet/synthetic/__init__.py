"""Generated rows and drives, for trying the tools. Never imports torch."""
