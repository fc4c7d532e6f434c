"""Episodes: the recorded conversations that memories cite as evidence."""
