"""What an agent writes during a session, without an episode: notes, claims and files."""
