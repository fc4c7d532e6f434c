"""Django forms. They report what was typed, and `schemas` and `review` enforce the rules."""
