"""What stands between the network and Django, so that no request can stall another."""
