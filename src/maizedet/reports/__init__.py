"""Tables and pictures for people. Never imports torch."""
