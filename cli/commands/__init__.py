"""The commands. Every module here is loaded at start-up, so it imports little."""
