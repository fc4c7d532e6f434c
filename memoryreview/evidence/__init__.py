"""What a reviewer is told about a proposal: checks and replays. Nothing here decides."""
