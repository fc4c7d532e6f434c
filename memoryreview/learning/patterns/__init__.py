"""Finds patterns: groups of episodes in one family that went wrong in the same way. No model is needed.

`scan` reads each new episode once, and looks for tool errors and corrections. `store` saves what it finds,
and keeps each pattern's counts and summary current. `queries` and `rates` read them back.
"""
