"""Scripted agents, and a reader for a proposal's replay."""

RULE = "Refund as a voucher."


def follows_the_rule(run):
    return "voucher" if RULE in run["prompt"] else "no idea"


def misled_by_the_rule(run):
    return "cash" if RULE in run["prompt"] else "voucher"


def learns_from_anything(run):
    return "voucher" if run["prompt"] else "no idea"


def always_right(run):
    return "voucher"


def replay_of(world, proposal):
    return world.reviewer.get(f"/proposals/{proposal['id']}")["replay"]


def run_more(world, proposal, status=None, **body):
    return world.reviewer.post(f"/proposals/{proposal['id']}/replay", body, status)
