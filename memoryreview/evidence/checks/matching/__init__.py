"""What the checks that read a proposal's words and sources have in common."""
