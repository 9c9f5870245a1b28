"""The function behind each command. ``maizedet`` itself offers them all."""
