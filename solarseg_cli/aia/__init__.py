"""The instrument: its constants and headers, and how its files become one aligned observation."""
