"""Projects, members, tokens and sign-in links."""
