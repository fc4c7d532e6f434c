from django.core.signing import Signer

from memoryreview.lib.signer import signer


def test_it_signs_as_djangos_does_so_old_receipts_stay_valid():
    ours, theirs = signer("salt", "secret"), Signer(salt="salt", key="secret")
    for value in ("r1.abc", "", "爬山"):
        assert ours.sign(value) == theirs.sign(value)
        assert ours.unsign(theirs.sign(value)) == value
