"""The web interface: `views` handle requests, `forms` read input, and `presenters` prepare data for pages."""
