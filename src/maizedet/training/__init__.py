"""From a config and data to a finished run folder."""
